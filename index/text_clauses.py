"""The pieces of meaning in a text query, each as the catalogue rows that it selects or favours."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from ..materials.chemistry import (
    ANION_FAMILIES,
    ANIONS,
    ELEMENT_GROUPS,
    MIXED_ANIONS,
    NON_METALS,
    OXYANIONS,
)
from ..materials.composition import composition_distance
from ..materials.elements import HYDROGEN, element_table
from ..materials.spacegroups import spacegroup_symbols
from .filters import in_range, range_in_words, share_of
from .generation import Generation
from .text_quantities import Quantity
from .text_salts import find_salts

Kind = Literal[
    "element", "group", "class", "type", "name", "formula", "symmetry", "quantity", "phrase"
]

SAME_FORMULA, NEAR_FORMULA = 0.002, 0.06  # shares of atoms that differ
GAP_SCALES = {
    "band_gap": " (PBE, well below measured gaps)",
    "experimental_band_gap": " (predicted, on the scale of measured gaps)",
}
NAMED_BOOST, MILD_BOOST = 6.0, 2.0


def stem(word: str) -> str:
    """One spelling for the plural, British and American forms of a word."""
    word = word.lower().replace("sulph", "sulf").replace("caesium", "cesium")
    word = word.replace("aluminum", "aluminium")
    return re.sub(r"(?<=\w\w[^siu])s$", "", re.sub(r"(?<=\w{3})ies$", "y", word))


@dataclass(frozen=True, eq=False)
class Clause:
    kind: Kind
    meaning: str
    mask: np.ndarray | None = None  # the rows that meet it, if it is a constraint
    boost: np.ndarray | float = 0.0  # added to the rank score
    order: tuple[str, bool] | None = None  # a property, and whether the largest comes first
    elements: tuple[str, ...] = ()  # those that it names
    known: np.ndarray | bool = True  # where a value is missing, neither it nor its opposite holds
    predicted: np.ndarray | bool = False  # where it rests on a predicted value
    words: str = ""
    negated: bool = False
    plural: bool = False
    count: float | None = None  # from a prefix, as in disulfide
    charge: int | None = None  # from a Roman numeral, as in iron(III)
    ion: tuple[str, int] | None = None  # the formula and charge of a class's plain salts

    def opposite(self) -> "Clause":
        mask = None if self.mask is None else ~self.mask & self.known
        meaning = self.meaning.replace("contains", "lacks", 1)
        meaning = meaning if meaning.startswith("lacks") else f"not ({self.meaning})"
        return replace(
            self,
            meaning=meaning,
            mask=mask,
            boost=0.0,
            order=None,
            negated=True,
            words=f"no {self.words}",
        )

    def either(self, other: "Clause") -> "Clause":
        both = self.mask is not None and other.mask is not None
        return Clause(
            "group" if self.kind == "element" else self.kind,
            f"{self.meaning} or {other.meaning.removeprefix('contains ')}",
            self.mask | other.mask if both else None,  # type: ignore[operator]
            np.maximum(self.boost, other.boost),
            predicted=self.predicted | other.predicted,
            words=f"{self.words} or {other.words}",
            plural=True,
        )


class ClauseMaker:
    def __init__(self, generation: Generation) -> None:
        self.generation, self.table = generation, element_table()

    def share(self, *symbols: str) -> np.ndarray:
        return share_of(self.generation, symbols)

    @cached_property
    def minerals(self) -> dict[str, np.ndarray]:
        """Rows by mineral name, also without suffixes such as -(Ce) and -2H."""
        names: dict[str, list[np.ndarray]] = {}
        for name, rows in self.generation.rows_by("phase_name").items():
            for spelling in {name.lower(), name.lower().split("-")[0]} - {""}:
                names.setdefault(stem(spelling), []).append(rows)
        return {name: np.concatenate(parts) for name, parts in names.items()}

    @cached_property
    def types(self) -> dict[str, np.ndarray]:
        names: dict[str, list[np.ndarray]] = {}
        for joined, rows in self.generation.rows_by("structure_types").items():
            for name in filter(None, joined.split("|")):
                names.setdefault(name, []).append(rows)
        return {name: np.concatenate(parts) for name, parts in names.items()}

    def element(self, symbol: str) -> Clause:
        share = self.share(symbol)
        # A trace meets the constraint, but is not what was asked for.
        boost = MILD_BOOST * (share > 0.02)
        return Clause("element", f"contains {symbol}", share > 0, boost, elements=(symbol,))

    def group(self, name: str) -> Clause:
        members = ELEMENT_GROUPS[name]
        return Clause("group", f"contains {' or '.join(members)}", self.share(*members) > 0)

    def only(self, symbols: Sequence[str], hydrogen: bool = False) -> Clause:
        inside = self.share(*symbols, *["H"] * hydrogen) > 1 - 1e-4
        complete = self.generation["element_count"] == len(set(symbols))
        mask = inside & (self.generation["element_count"] >= min(len(set(symbols)), 2))
        meaning = f"only {', '.join(dict.fromkeys(symbols))}"
        return Clause("formula", meaning, mask, NAMED_BOOST * complete, elements=tuple(symbols))

    def compound_class(self, name: str) -> Clause:
        if name in OXYANIONS:
            centre, ratio = OXYANIONS[name]
            share, oxygen = self.share(centre), self.share("O")
            mask = (share > 0) & (oxygen >= ratio * share) & (self.generation["element_count"] > 2)
            boost = MILD_BOOST * (share > 0.03)
            return Clause("class", f"{name} ({centre} with O)", mask, boost, elements=(centre, "O"))
        if name in MIXED_ANIONS:
            return self._mixed_anions(name)
        anions = ANION_FAMILIES.get(name) or tuple(s for s, n in ANIONS.items() if n == name)
        mask = np.zeros(len(self.generation), bool)
        for anion in anions:
            mask |= self._leads(anion)
        # In WB2 or PtTe2 the metal is the more electronegative, which makes the name a convention.
        strict = np.isin(self.generation["anion"], [self.table.numbers[s] for s in anions])
        meaning = f"{name} (the anion is {' or '.join(anions)})"
        return Clause(
            "class",
            meaning,
            mask,
            NAMED_BOOST * strict,
            elements=anions if len(anions) == 1 else (),
        )

    def ion(self, name: str, formula: str, charge: int) -> Clause:
        """The salts of an ion, or the wider class of that name if there is one."""
        if name in OXYANIONS or name in MIXED_ANIONS:
            return replace(self.compound_class(name), ion=(formula, charge))
        salts = find_salts(self.generation, formula, charge)
        meaning = f"a salt of {formula} with charge {charge}"
        return Clause("class", meaning, salts.mask, elements=salts.elements, ion=(formula, charge))

    def _leads(self, anion: str) -> np.ndarray:
        strengths = {s: self.table.electronegativities[self.table.numbers[s]] for s in ANIONS}
        stronger = [symbol for symbol in ANIONS if strengths[symbol] > strengths[anion]]
        alone = self.share(*stronger) == 0
        return (self.share(anion) > 0) & alone & (self.generation["element_count"] > 1)

    def _mixed_anions(self, name: str) -> Clause:
        first, seconds = MIXED_ANIONS[name]
        a, b = self.share(first), self.share(*seconds)
        mask = (a > 0) & (b > 0)
        if name.startswith("oxy") and seconds != ("F",):
            mask &= (a < 2.9 * b) | (self.share(*NON_METALS) < 0.66)  # not a nitrate or sulfate
        simple = self.share(*(NON_METALS - {first, *seconds})) == 0
        elements = (first, *seconds) if len(seconds) == 1 else (first,)
        meaning = f"{name} ({first} with {' or '.join(seconds)})"
        return Clause("class", meaning, mask, MILD_BOOST * simple, elements=elements)

    def formula(self, amounts: np.ndarray) -> Clause:
        generation, symbols = self.generation, self.table.symbols
        present = [symbols[z] for z in np.flatnonzero(amounts)]
        heavy = [symbol for symbol in present if symbol != "H"] or present
        rows = np.flatnonzero(self.share(*present, "H") > 1 - 1e-4)
        rows = rows[
            (generation.fractions[[self.table.numbers[s] for s in heavy]][:, rows] > 0).all(axis=0)
        ]
        fractions = generation.fractions[:, rows].T
        distances = composition_distance(fractions, amounts)
        hydrogen_error = np.abs(fractions[:, HYDROGEN] - amounts[HYDROGEN] / amounts.sum())
        unlocated = (fractions[:, HYDROGEN] == 0) & ~generation["from_dft"][rows]
        distances += hydrogen_error * ~unlocated
        exact = (distances <= SAME_FORMULA).any()
        ordinary = bool((amounts == np.rint(amounts)).all())
        kept = distances <= (SAME_FORMULA if exact or ordinary else NEAR_FORMULA)
        boost = np.zeros(len(generation), np.float32)
        boost[rows] = -300 * distances - MILD_BOOST * (unlocated & (hydrogen_error > 0))
        spelled = "".join(
            s + (f"{n:g}" if (n := amounts[self.table.numbers[s]]) != 1 else "")
            for s in self._in_order(present)
        )
        meaning = f"formula {spelled}" if exact or ordinary else f"formula near {spelled}"
        return Clause(
            "formula", meaning, generation.mask(rows[kept]), boost, elements=tuple(present)
        )

    def _in_order(self, symbols: list[str]) -> list[str]:
        return sorted(symbols, key=lambda s: self.table.electronegativities[self.table.numbers[s]])

    def mineral(self, name: str) -> Clause:
        rows = self.minerals[name]
        return Clause("name", f"mineral {name}", self.generation.mask(rows))

    def structure_type(self, name: str) -> Clause:
        return Clause(
            "type", f"structure type {name}", self.generation.mask(self.types.get(name, []))
        )

    def spacegroups(self, *numbers: int) -> Clause:
        names = " or ".join(f"{spacegroup_symbols()[n]} ({n})" for n in numbers)
        return Clause("symmetry", f"space group {names}", self.among(numbers))

    def among(self, spacegroups: Sequence[int]) -> np.ndarray:
        return np.isin(self.generation["spacegroup"], spacegroups)

    def quantity(self, quantity: Quantity) -> Clause:
        name, generation = quantity.name, self.generation
        clause = Clause(
            "quantity",
            range_in_words(name, quantity.bounds) + GAP_SCALES.get(name, ""),
            in_range(generation, name, quantity.bounds),
            known=np.isfinite(generation[name]),
            predicted=generation.is_predicted(name),
        )
        if quantity.descending is None:
            return clause
        end = "highest" if quantity.descending else "lowest"
        meaning = f"{end} {name} first{GAP_SCALES.get(name, '')}"
        return replace(clause, meaning=meaning, order=(name, quantity.descending))
