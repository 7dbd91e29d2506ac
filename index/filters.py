"""Conditions that a match must meet. They apply before any top k is cut."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ..materials.crystal import CRYSTAL_SYSTEMS
from ..materials.elements import MAX_Z, atomic_number
from ..materials.errors import InputError
from ..materials.spacegroups import parse_spacegroup
from .entry import PROPERTY_UNITS
from .generation import Generation

TRACE = 0.04  # the share of atoms that may be of elements outside `elements`

Range = tuple[float | None, float | None]
Condition = tuple[str, np.ndarray]  # in words, and the rows that meet it


@dataclass(frozen=True)
class Filters:
    source: str | None = None
    elements: Sequence[str] = ()  # those that the sample may contain
    require_elements: Sequence[str] = ()
    exclude_elements: Sequence[str] = ()
    crystal_system: str | None = None
    spacegroup: int | str | None = None
    ranges: Mapping[str, Range] = field(default_factory=dict)  # a missing value meets no range

    def listed(self) -> np.ndarray:
        """By atomic number, the elements that the sample may contain. None is set if any may be."""
        symbols = (*self.elements, *self.require_elements) if self.elements else ()
        return np.isin(np.arange(MAX_Z + 1), [atomic_number(symbol) for symbol in symbols])

    def conditions(self, generation: Generation) -> Iterator[Condition]:
        if self.source:
            sources = generation.rows_by("source")
            if self.source.lower() not in sources:
                raise InputError(
                    f"Unknown source {self.source[:20]!r}. The catalogue has {', '.join(sources)}."
                )
            yield f"source {self.source}", generation.mask(sources[self.source.lower()])
        if self.elements:
            allowed = share_of(generation, [*self.elements, *self.require_elements])
            yield f"only the elements {', '.join(self.elements)}", allowed >= 1 - TRACE
        for symbol in self.require_elements:
            yield f"with {symbol}", share_of(generation, [symbol]) > 0
        if self.exclude_elements:
            words = f"without {', '.join(self.exclude_elements)}"
            yield words, share_of(generation, self.exclude_elements) == 0
        if self.crystal_system:
            yield self.crystal_system, in_system(generation, self.crystal_system)
        if self.spacegroup is not None:
            number = parse_spacegroup(self.spacegroup)
            yield f"space group {number}", generation["spacegroup"] == number
        for name, bounds in self.ranges.items():
            yield range_in_words(name, bounds), in_range(generation, name, bounds)


def meet_all(
    generation: Generation, conditions: Sequence[Condition]
) -> tuple[np.ndarray, list[str]]:
    """The rows that meet every condition. If none does, a warning says where the last ones fell."""
    mask = np.ones(len(generation), bool)
    for place, (words, rows) in enumerate(conditions):
        mask &= rows
        if not mask.any():
            others = " and ".join(repr(earlier) for earlier, _ in conditions[:place])
            together = f" together with {others}" if rows.any() else ""
            return mask, [f"Nothing in the catalogue meets {words!r}{together}."]
    return mask, []


def share_of(generation: Generation, symbols: Sequence[str]) -> np.ndarray:
    """The share of each entry's atoms that are of these elements."""
    return generation.fractions[sorted({atomic_number(symbol) for symbol in symbols})].sum(axis=0)


def in_system(generation: Generation, system: str) -> np.ndarray:
    groups = CRYSTAL_SYSTEMS.get(system.lower())
    if not groups:
        raise InputError(
            f"Unknown crystal system {system[:20]!r}. Use {', '.join(CRYSTAL_SYSTEMS)}."
        )
    return (generation["spacegroup"] >= groups.start) & (generation["spacegroup"] < groups.stop)


def in_range(generation: Generation, name: str, bounds: Range) -> np.ndarray:
    if name not in PROPERTY_UNITS:
        raise InputError(f"Unknown property {name[:30]!r}. Use {', '.join(PROPERTY_UNITS)}.")
    low, high = bounds
    values = generation[name]
    return (values >= (-np.inf if low is None else low)) & (
        values <= (np.inf if high is None else high)
    )


def range_in_words(name: str, bounds: Range) -> str:
    limits = [
        f"{sign} {limit:g}" for sign, limit in zip("≥≤", bounds, strict=True) if limit is not None
    ]
    return f"{name} {' and '.join(limits)} {PROPERTY_UNITS.get(name, '')}"
