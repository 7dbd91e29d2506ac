"""What differs between two materials, in sentences that each rest on a computed fact."""

from dataclasses import dataclass

import numpy as np
from pymatgen.core import Element
from scipy.optimize import linear_sum_assignment

from ..materials.crystal import StandardCell
from ..materials.elements import element_table
from ..materials.framework import Framework
from ..materials.oxidation import guess_oxidation_states
from ..materials.spacegroups import spacegroup_symbols
from .similarity import pettifor_order

SHELL = 1.22  # neighbours count out to this many times the nearest one's distance
NOTABLE_VOLUME, NOTABLE_COORDINATION, NOTABLE_FRACTION = 0.03, 0.5, 0.03


@dataclass(frozen=True)
class Profile:
    fractions: dict[str, float]
    charges: dict[str, float]
    coordination: dict[str, float]
    volume_per_atom: float
    spacegroup: int

    @classmethod
    def of(cls, cell: StandardCell, amounts: np.ndarray) -> "Profile":
        symbols, framework = element_table().symbols, Framework.of(cell)
        distances = framework.neighbours.distances
        counts = (distances < SHELL * distances[:, :1]).sum(axis=1)
        # The neighbour list ends at 13, so a full one is only a lower bound.
        counts = np.where(counts == distances.shape[1], np.nan, counts)
        coordination = {
            symbols[z]: float(np.average(counts[own], weights=framework.multiplicities[own]))
            for z in set(framework.elements.tolist())
            if (own := framework.elements == z).any()
        }
        return cls(
            {symbols[z]: float(amounts[z] / amounts.sum()) for z in np.flatnonzero(amounts)},
            guess_oxidation_states(amounts),
            coordination,
            cell.crystal.volume / amounts.sum(),
            cell.spacegroup,
        )

    def d_electrons(self, symbol: str) -> float | None:
        element = Element(symbol)
        if symbol not in self.charges or not 3 <= element.group <= 12 or element.block != "d":
            return None
        return min(max(element.group - self.charges[symbol], 0), 10)

    @property
    def valence_electrons(self) -> float:
        groups = {symbol: Element(symbol).group for symbol in self.fractions}
        return sum(f * (groups[s] - 10 * (groups[s] > 12)) for s, f in self.fractions.items())


def differences(own: Profile, other: Profile) -> list[str]:
    """The sentences speak of `other`, against `own`."""
    swaps = _substitutions(own, other)
    shared = [symbol for symbol in own.fractions if symbol in other.fractions]
    sentences = [f"{new} takes the place of {old}." for old, new in swaps]
    paired = {symbol for pair in swaps for symbol in pair} | set(shared)
    sentences += [f"It has no {symbol}." for symbol in own.fractions if symbol not in paired]
    sentences += [
        f"It also contains {symbol}." for symbol in other.fractions if symbol not in paired
    ]
    changed = [s for s in shared if abs(own.fractions[s] - other.fractions[s]) >= NOTABLE_FRACTION]
    sentences += [
        f"{s} makes up {other.fractions[s]:.0%} of the atoms, against {own.fractions[s]:.0%}."
        for s in changed[:2]
    ]
    if not sentences:
        same = all(abs(own.fractions[s] - other.fractions[s]) < 1e-4 for s in shared)
        sentences.append(
            "It has the same formula." if same else "Its composition is slightly different."
        )
    for old, new in [*swaps, *zip(shared, shared, strict=True)]:
        sentences += _site_differences(own, other, old, new)
    if (
        not (own.charges and other.charges)
        and abs(own.valence_electrons - other.valence_electrons) > 0.05
    ):
        sentences.append(
            f"It has {other.valence_electrons:.2f} valence electrons an atom, "
            f"against {own.valence_electrons:.2f}."
        )
    if own.spacegroup != other.spacegroup:
        symbols = spacegroup_symbols()
        sentences.append(
            f"Its space group is {symbols[other.spacegroup]}, against {symbols[own.spacegroup]}."
        )
    growth = other.volume_per_atom / own.volume_per_atom - 1
    if abs(growth) >= NOTABLE_VOLUME:
        sentences.append(
            f"Its volume per atom is {abs(growth):.0%} {'larger' if growth > 0 else 'smaller'}."
        )
    return sentences


def _substitutions(own: Profile, other: Profile) -> list[tuple[str, str]]:
    """Pairs the elements that only one has, by chemical nearness and like amounts."""
    lost, gained = (
        [s for s in a.fractions if s not in b.fractions] for a, b in ((own, other), (other, own))
    )
    if not lost or not gained:
        return []
    places = {element_table().symbols[z]: place for place, z in enumerate(pettifor_order()[0])}
    costs = [
        [
            abs(places[old] - places[new]) + 100 * abs(own.fractions[old] - other.fractions[new])
            for new in gained
        ]
        for old in lost
    ]
    return [(lost[i], gained[j]) for i, j in zip(*linear_sum_assignment(costs), strict=True)]


def _site_differences(own: Profile, other: Profile, old: str, new: str) -> list[str]:
    sentences, before = [], "" if old == new else f" for {old}"
    if own.charges and other.charges and own.charges[old] != other.charges[new]:
        sentences.append(
            f"The formal charge of {new} is {other.charges[new]:+.3g}, "
            f"against {own.charges[old]:+.3g}{before}."
        )
    electrons = own.d_electrons(old), other.d_electrons(new)
    if electrons[1] is not None and electrons[0] != electrons[1]:
        against = "" if electrons[0] is None else f", against {electrons[0]:.3g}{before}"
        sentences.append(f"The formal d-electron count of {new} is {electrons[1]:.3g}{against}.")
    counts = own.coordination.get(old, np.nan), other.coordination.get(new, np.nan)
    if abs(counts[0] - counts[1]) >= NOTABLE_COORDINATION:
        sentences.append(
            f"{new} has {counts[1]:.3g} nearest neighbours, against {counts[0]:.3g}{before}."
        )
    return sentences
