"""How far apart two materials are: in composition, in local structure and in volume."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from ..materials.crystal import Crystal, StandardCell
from ..materials.elements import MAX_Z, element_table
from ..materials.package_data import query_package
from ..materials.soap import soap_vectors
from .results import Distances

WEIGHTS = {"composition": 0.3, "structure": 0.5, "volume": 0.2}
# The distances at which each part reaches 1 - 1/e: steps on the Pettifor scale, and ln V.
PETTIFOR_SCALE, VOLUME_SCALE, SOAP_SCALE = 10.0, 0.4, 0.5
SITE_SPACING = 2.4  # Å; cells are scaled to it, since volume is a part of its own
MATCHED_SITES = 120
OTHER, ANION = 1, 2  # sites by role, so that any two chemistries can be compared


@cache
def pettifor_order() -> tuple[np.ndarray, np.ndarray]:
    """Atomic numbers along the modified Pettifor scale (Glawe et al. 2016), and the steps."""
    query = (
        "SELECT atomic_number, glawe_number FROM elements "
        f"WHERE atomic_number <= {MAX_Z} ORDER BY 2"
    )
    numbers, places = np.array(
        [tuple(r) for r in query_package("mendeleev", "mendeleev/elements.db", query)]
    ).T
    return numbers, np.diff(places)


def earth_movers_distances(fractions: np.ndarray, own: np.ndarray) -> np.ndarray:
    """From `own` to each column of `fractions` (atomic number, n). On a line, it is the area
    between the two running sums."""
    numbers, steps = pettifor_order()
    running, total = np.zeros((2, fractions.shape[1]), np.float32)
    for number, step in zip(numbers, steps, strict=False):
        running += fractions[number] - np.float32(own[number])
        total += int(step) * np.abs(running)
    return total


@dataclass(frozen=True, eq=False)
class LocalStructure:
    spectra: np.ndarray  # unit length, one for each orbit, on which SOAP is constant
    shares: np.ndarray  # of the sites
    volume_per_atom: float

    @classmethod
    def of(cls, cell: StandardCell) -> "LocalStructure":
        crystal = cell.crystal
        first_rows, _ = crystal.sites
        strengths = np.array(element_table().electronegativities)[crystal.numbers[first_rows]]
        roles = np.where(strengths > (strengths.max() + strengths.min()) / 2, ANION, OTHER)
        scale = SITE_SPACING / (crystal.volume / len(first_rows)) ** (1 / 3)
        plain = Crystal.ordered(crystal.lattice * scale, roles, crystal.positions[first_rows])
        centres = np.unique(cell.orbits[first_rows], return_index=True)[1]
        spectra = soap_vectors(
            plain, centres, (OTHER, ANION), cutoff=4.5, radial=5, angular=6, sigma=0.35
        )
        # Roots keep the few large, isotropic terms from drowning the angular ones.
        spectra = np.sign(spectra) * np.sqrt(np.abs(spectra))
        spectra /= np.linalg.norm(spectra, axis=1, keepdims=True)
        shares = cell.multiplicities / cell.multiplicities.sum()
        return cls(spectra, shares, crystal.volume / crystal.occupancies.sum())

    def distance(self, other: "LocalStructure") -> float:
        """The mean distance between paired sites. The Hungarian method needs equal numbers, so each
        side deals its orbits out, by their shares, to the same number of places."""
        costs = cdist(self.spectra, other.spectra)[np.ix_(self._dealt(), other._dealt())]
        return float(costs[linear_sum_assignment(costs)].mean())

    def _dealt(self) -> np.ndarray:
        """The orbit at each place, in an order that does not depend on the file's."""
        order = np.argsort(self.spectra.sum(axis=1))
        places = (np.arange(MATCHED_SITES) + 0.5) / MATCHED_SITES
        return order[np.searchsorted(np.cumsum(self.shares[order]), places)]


def distances_between(a: LocalStructure, b: LocalStructure, earth_movers: float) -> Distances:
    raw = {
        "composition": earth_movers / PETTIFOR_SCALE,
        "structure": a.distance(b) / SOAP_SCALE,
        "volume": abs(np.log(a.volume_per_atom / b.volume_per_atom)) / VOLUME_SCALE,
    }
    parts = {name: round(float(-np.expm1(-value)), 4) for name, value in raw.items()}
    return Distances(**parts, total=round(sum(WEIGHTS[name] * parts[name] for name in parts), 4))
