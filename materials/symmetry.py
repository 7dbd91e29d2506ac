"""Space groups and standard cells."""

import os
from typing import Any

import numpy as np
import spglib

from .crystal import Crystal, StandardCell
from .errors import InputError

# Relaxed DFT cells miss their symmetry by more than refined ones. 0.1 Å is Materials Project's.
DFT_TOLERANCE = 0.1
EXACT_TOLERANCE = 0.02


# Rows are the conventional axes in terms of the primitive ones, for each centring.
TO_CONVENTIONAL = {
    "P": np.eye(3, dtype=np.int64),
    "A": np.array([[1, 0, 0], [0, 1, 1], [0, -1, 1]]),
    "C": np.array([[1, 1, 0], [-1, 1, 0], [0, 0, 1]]),
    "I": np.array([[0, 1, 1], [1, 0, 1], [1, 1, 0]]),
    "F": np.array([[-1, 1, 1], [1, -1, 1], [1, 1, -1]]),
    "R": np.array([[1, -1, 0], [0, 1, -1], [1, 1, 1]]),
}

spglib.error.OLD_ERROR_HANDLING = False  # raise, where it would return None
os.environ.setdefault("SPGLIB_WARNING", "OFF")  # its retries are written to stderr


def standardize(crystal: Crystal, tolerance: float | None = None) -> StandardCell:
    """Finds the symmetry. Sites are equivalent only if their elements and occupancies agree.

    By default a structure with displacement factors or partial occupancies counts as refined.
    """
    if tolerance is None:
        refined = np.isfinite(crystal.b_factors).any() or (crystal.occupancies != 1).any()
        tolerance = EXACT_TOLERANCE if refined else DFT_TOLERANCE
    first_rows, _ = crystal.sites
    site_kinds, kind_rows = _site_kinds(crystal)
    lattice, positions = crystal.lattice, crystal.positions[first_rows]
    if np.linalg.det(lattice) < 0:
        lattice, positions = -lattice, -positions
    dataset = _dataset((lattice, positions, site_kinds), tolerance)

    to_conventional = TO_CONVENTIONAL[dataset.international[0]]
    sites = np.unique(dataset.std_mapping_to_primitive, return_index=True)[1]
    site_orbits = np.empty(len(sites), np.int64)
    site_orbits[dataset.mapping_to_primitive] = dataset.crystallographic_orbits
    contents = [kind_rows[kind] for kind in dataset.std_types[sites]]
    rows = np.concatenate(contents)
    row_sites = np.repeat(np.arange(len(sites)), [len(c) for c in contents])
    primitive = Crystal(
        np.linalg.solve(to_conventional, dataset.std_lattice),
        crystal.numbers[rows],
        (dataset.std_positions[sites] @ to_conventional)[row_sites] % 1,
        crystal.occupancies[rows],
        crystal.b_factors[rows],
    )
    orbits = np.unique(site_orbits, return_inverse=True)[1][row_sites]
    return StandardCell(primitive, dataset.number, to_conventional, orbits)


def _site_kinds(crystal: Crystal) -> tuple[list[int], list[list[int]]]:
    """A kind for each site, and for each kind the rows of one site that has it."""
    first_rows, row_sites = crystal.sites
    site_rows: list[list[int]] = [[] for _ in first_rows]
    for row, site in enumerate(row_sites.tolist()):
        site_rows[site].append(row)
    b_factors = np.nan_to_num(crystal.b_factors, nan=-1).round(2)
    contents = np.column_stack([crystal.numbers, crystal.occupancies.round(3), b_factors]).tolist()
    kinds: dict[tuple[tuple[float, ...], ...], int] = {}
    site_kinds, kind_rows = [], []
    for rows in site_rows:
        kind = kinds.setdefault(tuple(sorted(tuple(contents[row]) for row in rows)), len(kinds))
        site_kinds.append(kind)
        if kind == len(kind_rows):
            kind_rows.append(rows)
    return site_kinds, kind_rows


def _dataset(cell: Any, tolerance: float) -> spglib.SpglibDataset:
    # Split sites closer than the tolerance defeat the search, and a tighter one resolves them.
    loose = (
        _search(cell, tolerance) or _search(cell, tolerance / 10) or _search(cell, tolerance / 1000)
    )
    if not loose:
        raise InputError("No symmetry could be found. Check the structure for overlapping atoms.")
    # spglib may miss the origin by up to its tolerance, and then symmetrising moves the atoms.
    tight = _search(cell, tolerance / 20) if loose.number > 1 else None
    same = tight and (tight.number, len(tight.std_types)) == (loose.number, len(loose.std_types))
    return tight if tight and same else loose


def _search(cell: Any, tolerance: float) -> spglib.SpglibDataset | None:
    try:
        return spglib.get_symmetry_dataset(cell, tolerance)
    except spglib.error.SpglibError:
        return None
