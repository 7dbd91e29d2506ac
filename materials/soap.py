"""SOAP power spectra, through DScribe."""

from functools import cache
from typing import Any

import numpy as np

from .crystal import Crystal


@cache
def _descriptor(
    species: tuple[int, ...], cutoff: float, radial: int, angular: int, sigma: float
) -> Any:
    from dscribe.descriptors import SOAP

    return SOAP(
        species=list(species), r_cut=cutoff, n_max=radial, l_max=angular, sigma=sigma, periodic=True
    )


def soap_vectors(
    crystal: Crystal,
    centres: np.ndarray,
    species: tuple[int, ...],
    *,
    cutoff: float,
    radial: int,
    angular: int,
    sigma: float,
) -> np.ndarray:
    """One vector for each row in `centres`. Every atom must be one of `species`."""
    from ase import Atoms

    atoms = Atoms(
        crystal.numbers, scaled_positions=crystal.positions % 1, cell=crystal.lattice, pbc=True
    )
    return _descriptor(species, cutoff, radial, angular, sigma).create(
        atoms, centers=centres.tolist()
    )
