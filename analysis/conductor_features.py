"""Descriptors of (Al,Ga,In)₂O₃ cells. All are per atom, so the choice of cell drops out."""

from itertools import combinations_with_replacement

import numpy as np
from pymatgen.analysis.ewald import EwaldSummation
from pymatgen.core import Structure
from pymatgen.optimization.neighbors import find_points_in_spheres

from ..materials.crystal import Crystal
from ..materials.errors import InputError, LimitError
from ..materials.soap import soap_vectors

METALS, OXYGEN = (13, 31, 49), 8
IONIC_RADII = np.array([0.535, 0.62, 0.8])  # Å, Shannon, six-fold
# Distances are in units of the cube root of the volume per atom, in which a bond is about 0.88.
BOND, REACH, SPACING = 1.16, 2.1, 2.2
METAL_COORDINATIONS, OXYGEN_COORDINATIONS = (4, 5, 6), (2, 3, 4, 5)
RADIAL_POINTS = np.linspace(0.7, REACH - 0.1, 14)
MAX_ATOMS = 500


def check_chemistry(crystal: Crystal) -> None:
    amounts = crystal.amounts
    metals, oxygen = amounts[list(METALS)].sum(), amounts[OXYGEN]
    if metals + oxygen < amounts.sum() - 1e-6 or abs(2 * oxygen - 3 * metals) > 1e-6:
        raise InputError(
            "This model knows only (Al,Ga,In)2O3. Use the general one for other chemistry."
        )
    if (crystal.occupancies != 1).any():
        raise InputError("This model needs an ordered cell, with one element on every site.")
    if len(crystal.numbers) > MAX_ATOMS:
        raise LimitError(f"This model takes cells of up to {MAX_ATOMS} atoms.")


def conductor_features(crystal: Crystal) -> dict[str, np.ndarray]:
    count = len(crystal.numbers)
    spacing = (crystal.volume / count) ** (1 / 3)
    kinds = np.searchsorted(METALS, crystal.numbers)
    kinds[crystal.numbers == OXYGEN] = len(METALS)
    shares = np.bincount(kinds, minlength=4)[:3] / (0.4 * count)
    lattice = np.ascontiguousarray(crystal.lattice / spacing)
    points = np.ascontiguousarray(crystal.positions % 1 @ lattice)
    centres, others, _, distances = find_points_in_spheres(
        points, points, REACH, np.ones(3, np.int64), lattice
    )
    apart = distances > 1e-6
    centres, others, distances = centres[apart], others[apart], distances[apart]
    overall = np.array([*shares, spacing, spacing / (1.4 + shares @ IONIC_RADII)])

    bonded = ((kinds[centres] == 3) != (kinds[others] == 3)) & (distances < BOND)
    grams = _n_grams(kinds, centres[bonded], others[bonded])
    bells = np.exp(-(((distances[:, None] - RADIAL_POINTS) / 0.08) ** 2))
    radial = [
        bells[(kinds[centres] == a) & (kinds[others] == b)].sum(axis=0) / count
        for a, b in combinations_with_replacement(range(4), 2)
    ]
    scaled = Crystal.ordered(lattice * SPACING, crystal.numbers, crystal.positions)
    spectra = soap_vectors(
        scaled, np.arange(count), (OXYGEN, *METALS), cutoff=5.5, radial=4, angular=4, sigma=0.5
    )
    by_kind = np.concatenate([spectra[kinds < 3].mean(axis=0), spectra[kinds == 3].mean(axis=0)])
    return {
        "overall": overall,
        "grams": grams,
        "radial": np.concatenate(radial),
        "soap": by_kind,
        "extremes": _extremes(scaled, kinds, centres, others, distances),
    }


def _extremes(
    crystal: Crystal,
    kinds: np.ndarray,
    centres: np.ndarray,
    others: np.ndarray,
    distances: np.ndarray,
) -> np.ndarray:
    """Band edges sit on the most exposed oxygen and metal sites, which averages hide."""
    oxygen = kinds == 3
    structure = Structure(crystal.lattice, crystal.numbers.tolist(), crystal.positions)
    charges = np.where(oxygen, -2, 3)
    ewald = EwaldSummation(structure.add_oxidation_state_by_site(charges.tolist()), acc_factor=5)
    potentials = 2 * ewald.total_energy_matrix.sum(axis=0) / charges
    unlike = oxygen[centres] != oxygen[others]
    sizes = np.append(IONIC_RADII, 0)[kinds]
    valences = np.exp((1.15 + sizes[centres] + sizes[others] - SPACING * distances) / 0.37) * unlike
    crowding = np.exp(-SPACING * distances / 0.5) * ~unlike
    values = []
    for per_site in (
        potentials,
        *(np.bincount(centres, pairs, len(kinds)) for pairs in (valences, crowding)),
    ):
        for own in (per_site[oxygen], per_site[~oxygen]):
            values += [own.min(), own.mean(), own.max(), own.std()]
    return np.array([*values, potentials[oxygen].min() - potentials[~oxygen].max()])


def _n_grams(kinds: np.ndarray, centres: np.ndarray, others: np.ndarray) -> np.ndarray:
    """How often each kind of site, bond and oxygen bridge occurs. A site's kind is its element and
    its coordination number (Sutton et al. 2019)."""
    count, metal_kinds = len(kinds), len(METALS) * len(METAL_COORDINATIONS)
    bonds = np.bincount(centres, minlength=count)
    labels = np.where(
        kinds == 3,
        metal_kinds + np.searchsorted(OXYGEN_COORDINATIONS[:-1], bonds),
        kinds * len(METAL_COORDINATIONS) + np.searchsorted(METAL_COORDINATIONS[:-1], bonds),
    )
    one_hot = np.eye(metal_kinds + len(OXYGEN_COORDINATIONS))[labels]
    around = np.zeros_like(one_hot)
    np.add.at(around, centres, one_hot[others])
    metals_around = around[kinds == 3, :metal_kinds]
    pairs = one_hot[kinds == 3, metal_kinds:].T @ metals_around
    bridges = (metals_around.T @ metals_around - np.diag(metals_around.sum(axis=0)))[
        np.triu_indices(metal_kinds)
    ]
    return np.concatenate([one_hot.sum(axis=0), pairs.ravel() / 3, bridges / 6]) / count
