"""Compares how atoms are arranged, whichever elements they are."""

import zlib
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from .crystal import StandardCell
from .elements import HYDROGEN, element_table
from .neighbours import NEIGHBOURS, Neighbours, find_neighbours
from .spacegroups import unhanded

SAME_FRAMEWORK = 0.1  # mean relative difference of neighbour distances, on the worst site
PEROVSKITE_ANIONS = (1, 7, 8, 9, 16, 17, 34, 35, 53)
HALOGENS, CARBON_AND_NITROGEN = (9, 17, 35, 53), (6, 7)
CORNER_SHARING_COSINE = np.cos(np.radians(132))

Signature = tuple[int, tuple[tuple[int, int], ...]]


@dataclass(frozen=True, eq=False)
class Framework:
    """One row for each orbit. A mixed site counts as its main element."""

    spacegroup: int
    elements: np.ndarray
    multiplicities: np.ndarray
    neighbours: Neighbours
    spacing: float  # cube root of the volume per site, in Å

    @classmethod
    def of(cls, cell: StandardCell) -> "Framework":
        crystal = cell.crystal
        # Hydrogen bound to C, N or O is often not located, so it cannot be part of the comparison.
        if crystal.amounts[HYDROGEN] and crystal.amounts[6:9].any():
            rows = crystal.numbers != HYDROGEN
            orbits = np.unique(cell.orbits[rows], return_inverse=True)[1]
            crystal = crystal.select(rows)
            cell = StandardCell(crystal, cell.spacegroup, cell.to_conventional, orbits)
        by_occupancy = np.argsort(-crystal.occupancies, kind="stable")
        main_rows = by_occupancy[np.unique(cell.orbits[by_occupancy], return_index=True)[1]]
        return cls(
            unhanded(cell.spacegroup),
            crystal.numbers[main_rows],
            cell.multiplicities,
            find_neighbours(cell),
            (crystal.volume / cell.multiplicities.sum()) ** (1 / 3),
        )

    @property
    def roles(self) -> np.ndarray:
        """For each orbit, its multiplicity and how many sites its element has in all."""
        totals = np.bincount(self.elements, self.multiplicities).astype(int)
        return np.column_stack([self.multiplicities, totals[self.elements]])

    @property
    def signature(self) -> Signature:
        """Equal for two structures of one type. Equal signatures still need `distance`."""
        return self.spacegroup, tuple(sorted(map(tuple, self.roles.tolist())))

    @property
    def anion_sites(self) -> int:
        """How many sites the most electronegative element has."""
        electronegativities = np.array(element_table().electronegativities)[self.elements]
        return int(self.roles[electronegativities.argmax(), 1])

    @property
    def signature_code(self) -> int:
        return zlib.crc32(repr(self.signature).encode())

    def site_distances(self, other: "Framework") -> np.ndarray:
        """For every pair of orbits, the mean relative difference of neighbour distances."""
        a, b = (np.log(f.neighbours.distances[:, :NEIGHBOURS] / f.spacing) for f in (self, other))
        return cdist(a, b, "cityblock") / NEIGHBOURS

    def distance(self, other: "Framework") -> float:
        if self.signature != other.signature:
            return np.inf
        costs = self.site_distances(other) + (self.roles[:, None] != other.roles).any(axis=-1)
        return float(costs[linear_sum_assignment(costs)].max())

    def perovskite_centres(self) -> set[int]:
        """The elements in the octahedra if this is ABX₃ with corners shared, however tilted."""
        organic = np.isin(self.elements, CARBON_AND_NITROGEN)
        organic &= np.isin(self.elements, HALOGENS).any() and 7 in self.elements
        anions = np.isin(self.elements, PEROVSKITE_ANIONS) & ~organic
        anion_count = self.multiplicities[anions].sum()
        cation_count = self.multiplicities[~anions & ~organic].sum()
        if not anion_count or 3 * cation_count != (1 if organic.any() else 2) * anion_count:
            return set()
        centres: set[int] = set()
        for orbit in np.flatnonzero(anions):
            around = self.neighbours.orbits[orbit]
            bridged = np.flatnonzero(~anions[around] & ~organic[around])[:2]
            if len(bridged) < 2:
                return set()
            first, second = self.neighbours.vectors[orbit, bridged]
            if first @ second > CORNER_SHARING_COSINE * np.prod(
                self.neighbours.distances[orbit, bridged]
            ):
                return set()
            centres.update(around[bridged].tolist())
        rows = sorted(centres)
        octahedral = anions[self.neighbours.orbits[rows, :6]].all()
        if not octahedral or 3 * self.multiplicities[rows].sum() != anion_count:
            return set()
        return set(self.elements[rows].tolist())
