"""Scores text search on the model-labelled queries of text_queries.txt, with the full catalogue.

python benchmarks/text_queries.py
"""

from pathlib import Path

from matclip.api import Library, results
from pymatgen.core import Composition


def meets(match: results.Match, demand: str) -> bool:
    """One demand: =NaCl, #225, +Fe/Co (has one), -Pb, @perovskite, or band_gap:1:2."""
    composition, sign, rest = Composition(match.formula), demand[0], demand[1:]
    if sign == "=":
        wanted = [Composition(formula).fractional_composition for formula in rest.split("/")]
        return any(composition.fractional_composition.almost_equals(w, 0.02, 0.01) for w in wanted)
    if sign == "#":
        return str(match.spacegroup_number) in rest.split("/")
    if sign in "+-":
        return any(symbol in composition for symbol in rest.split("/")) == (sign == "+")
    if sign == "@":
        return rest.replace("_", " ") in [*match.structure_types, match.crystal_system]
    name, low, high = demand.split(":")
    value = match.properties[name].value
    return value is not None and float(low or "-inf") <= value <= float(high or "inf")


if __name__ == "__main__":
    library, passed = Library(), []
    for line in Path(__file__).with_suffix(".txt").read_text(encoding="utf-8").splitlines():
        if line.startswith("#"):
            continue
        query, demands = line.split(" => ")
        matches = library.search_text(query, top_k=1 if "=" in demands else 5).matches
        passed.append(bool(matches) and all(meets(m, d) for m in matches for d in demands.split()))
        if not passed[-1]:
            print("miss:", query, [(m.formula, m.spacegroup_number) for m in matches])
    print(f"{sum(passed)} of {len(passed)} queries")
