"""Nearest neighbours of each orbit of equivalent sites."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from .crystal import StandardCell

NEIGHBOURS = 12
CUTOFF = 8.0  # Å
SAME_SITE = 0.6  # Å; anything closer is the other half of a split site, not a neighbour


@dataclass(frozen=True, eq=False)
class Neighbours:
    """Nearest first, one more than `NEIGHBOURS`. Missing ones lie at `CUTOFF`, with no vector."""

    distances: np.ndarray  # (orbits, 13) in Å
    orbits: np.ndarray  # (orbits, 13) the orbit that each neighbour belongs to
    vectors: np.ndarray  # (orbits, 13, 3) in Å


def find_neighbours(cell: StandardCell) -> Neighbours:
    crystal = cell.crystal
    first_rows, _ = crystal.sites
    site_orbits = cell.orbits[first_rows]
    centres = np.unique(site_orbits, return_index=True)[1]
    plane_densities = np.linalg.norm(np.linalg.inv(crystal.lattice), axis=0)
    radius = min(CUTOFF, 1.8 * (crystal.volume / len(first_rows)) ** (1 / 3))
    distances, sites, vectors = _nearest(
        crystal.lattice, crystal.positions[first_rows], centres, plane_densities, radius
    )
    return Neighbours(distances, site_orbits[sites], vectors)


# Not vesin: training builds its graphs on hosts that have only numba.
@njit(cache=True, nogil=True, fastmath=True)
def _nearest(
    lattice: np.ndarray,
    positions: np.ndarray,
    centres: np.ndarray,
    plane_densities: np.ndarray,
    first_radius: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    distances = np.empty((len(centres), NEIGHBOURS + 1))
    sites = np.zeros((len(centres), NEIGHBOURS + 1), np.int64)
    vectors = np.zeros((len(centres), NEIGHBOURS + 1, 3))
    offset, low, high = np.empty(3), np.empty(3, np.int64), np.empty(3, np.int64)
    for n, centre in enumerate(centres):
        radius = first_radius
        while True:
            distances[n] = radius
            for site in range(len(positions)):
                for axis in range(3):
                    offset[axis] = positions[site, axis] - positions[centre, axis]
                    reach = distances[n, -1] * plane_densities[axis]
                    low[axis] = np.ceil(-reach - offset[axis])
                    high[axis] = np.floor(reach - offset[axis])
                for i in range(low[0], high[0] + 1):
                    for j in range(low[1], high[1] + 1):
                        for k in range(low[2], high[2] + 1):
                            u, v, w = offset[0] + i, offset[1] + j, offset[2] + k
                            x = u * lattice[0, 0] + v * lattice[1, 0] + w * lattice[2, 0]
                            y = u * lattice[0, 1] + v * lattice[1, 1] + w * lattice[2, 1]
                            z = u * lattice[0, 2] + v * lattice[1, 2] + w * lattice[2, 2]
                            distance = np.sqrt(x * x + y * y + z * z)
                            if SAME_SITE < distance < distances[n, -1]:
                                _insert(distances[n], sites[n], vectors[n], distance, site, x, y, z)
            if distances[n, -1] < radius or radius >= CUTOFF:
                break
            radius = min(CUTOFF, 1.4 * radius)
    return distances, sites, vectors


@njit(cache=True, nogil=True, inline="always")
def _insert(
    distances: np.ndarray,
    sites: np.ndarray,
    vectors: np.ndarray,
    distance: float,
    site: int,
    x: float,
    y: float,
    z: float,
) -> None:
    slot = len(distances) - 1
    while slot and distances[slot - 1] > distance:
        distances[slot], sites[slot] = distances[slot - 1], sites[slot - 1]
        for axis in range(3):
            vectors[slot, axis] = vectors[slot - 1, axis]
        slot -= 1
    distances[slot], sites[slot] = distance, site
    vectors[slot, 0], vectors[slot, 1], vectors[slot, 2] = x, y, z
