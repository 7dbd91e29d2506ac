"""Recognises structure types against a library of examples."""

import gzip
import json
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import gemmi
import numpy as np
from pymatgen.core import Structure

from ..materials.asymmetric_unit import Site, expand, lattice_of, parse_operations
from ..materials.conditions import is_ambient
from ..materials.crystal import Crystal, StandardCell
from ..materials.elements import HYDROGEN, atomic_number
from ..materials.framework import SAME_FRAMEWORK, Framework, Signature
from ..materials.package_data import package_file
from ..materials.pymatgen_bridge import from_pymatgen
from ..materials.symmetry import EXACT_TOLERANCE, standardize
from .sources.amcsd import amcsd_deposit, amcsd_rows

AFLOW_FILE = "pymatgen/analysis/prototypes/aflow_prototypes.json.gz"


@dataclass(frozen=True, eq=False)
class Example:
    crystal: Crystal
    names: list[str]
    swapped_names: list[str]  # when cations and anions have changed places

    @cached_property
    def framework(self) -> Framework:
        return Framework.of(standardize(self.crystal, EXACT_TOLERANCE))


def structure_types(cell: StandardCell) -> list[str]:
    """The names that apply, most specific first."""
    framework = Framework.of(cell)
    if centres := framework.perovskite_centres():
        return ["double perovskite", "perovskite"] if len(centres) == 2 else ["perovskite"]
    examples = _examples(int(framework.multiplicities.sum())).get(framework.signature, [])
    distances = [framework.distance(example.framework) for example in examples]
    if not examples or min(distances) > SAME_FRAMEWORK:
        return []
    nearest = examples[distances.index(min(distances))]
    same_way = nearest.framework.anion_sites == framework.anion_sites
    return nearest.names if same_way else nearest.swapped_names


def type_names() -> set[str]:
    """Every name that does not come from a formula."""
    others = {spec.get(key) for spec in _specs().values() for key in ("family", "anti")}
    return {"perovskite", "double perovskite", *_specs(), *filter(None, others)}


@cache
def _specs() -> dict[str, dict[str, Any]]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


@cache
def _examples(site_count: int) -> dict[Signature, list[Example]]:
    """Finding every example's symmetry takes seconds, so only those of a fitting size get it."""
    examples: dict[Signature, list[Example]] = defaultdict(list)
    for example in _library():
        numbers = example.crystal.numbers[example.crystal.sites[0]]
        if not len(numbers) % site_count or not np.sum(numbers != HYDROGEN) % site_count:
            examples[example.framework.signature].append(example)
    return dict(examples)


@cache
def _library() -> list[Example]:
    library = []
    for name, spec, crystal in _example_crystals():
        names = [name, *([spec["family"]] if "family" in spec else [])]
        swapped = [spec["anti"]] if spec.get("anti") else [] if "anti" in spec else names
        library.append(Example(crystal, names, swapped))
    return library


def _example_crystals() -> Iterator[tuple[str, dict[str, Any], Crystal]]:
    specs = _specs()
    minerals = {row["mineral"]: row for row in amcsd_rows()[::-1] if is_ambient(row["pub_title"])}
    for name, spec in specs.items():
        for mineral in spec.get("minerals", []):
            yield name, spec, amcsd_deposit(minerals[mineral]).crystal
        for cell in spec.get("cells", []):
            yield name, spec, crystal_from_notation(cell)
    named = {label: name for name, spec in specs.items() for label in spec.get("aflow", [])}
    path = package_file("pymatgen", AFLOW_FILE)
    for prototype in json.loads(gzip.decompress(path.read_bytes())):
        structure = Structure.from_dict(prototype["snl"])
        formula = structure.composition.reduced_formula
        name = named.get(f"{formula} {prototype['tags']['aflow'].split('_')[2]}")
        if name:
            yield name, specs[name], from_pymatgen(structure)
        elif formula != "CaTiO3":
            yield f"{formula} type", {}, from_pymatgen(structure)


def crystal_from_notation(notation: str) -> Crystal:
    """Builds "F m -3 m | 5.64 5.64 5.64 90 90 90 | Na 0 0 0; Cl .5 .5 .5"."""
    group, cell, atoms = notation.split("|")
    triplets = tuple(op.triplet() for op in gemmi.SpaceGroup(group.strip()).operations())
    sites = [
        Site(atomic_number(symbol), [float(x) for x in position])
        for symbol, *position in map(str.split, atoms.split(";"))
    ]
    return expand(lattice_of([float(x) for x in cell.split()]), parse_operations(triplets), sites)
