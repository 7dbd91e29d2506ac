"""Space groups and standard cells."""

import logging
import os
from dataclasses import dataclass
from typing import Any

import moyopy
import numpy as np
import spglib
from pymatgen.core import Lattice

from .crystal import MAX_VOLUME, Crystal, StandardCell
from .errors import InputError

# Relaxed DFT cells miss their symmetry by more than refined ones. 0.1 Å is Materials Project's.
DFT_TOLERANCE = 0.1
EXACT_TOLERANCE = 0.02
# spglib holds the interpreter's lock, and for half a minute on 1,000 sites with one vacancy.
MOST_SITES_FOR_SPGLIB = 200
LARGEST_BOX = 10 * MAX_VOLUME  # a × b × c, which sets the memory that the reflections take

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
logging.getLogger("moyo").setLevel(logging.ERROR)  # it remarks on most supercells


@dataclass(frozen=True, eq=False)
class _Symmetry:
    """The conventional lattice, and in it the sites of one primitive cell."""

    number: int
    centring: str
    lattice: np.ndarray
    positions: np.ndarray
    kinds: np.ndarray
    orbits: np.ndarray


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
    found = _symmetry((lattice, positions, site_kinds), tolerance)

    to_conventional = _primitive_axes(found)
    contents = [kind_rows[kind] for kind in found.kinds]
    rows = np.concatenate(contents)
    row_sites = np.repeat(np.arange(len(contents)), [len(c) for c in contents])
    primitive = Crystal(
        np.linalg.solve(to_conventional, found.lattice),
        crystal.numbers[rows],
        (found.positions @ to_conventional)[row_sites] % 1,
        crystal.occupancies[rows],
        crystal.b_factors[rows],
    )
    # Symmetrising can bring two sites together, and they are then of one orbit.
    merged = np.full(len(rows), len(first_rows))
    np.minimum.at(merged, primitive.sites[1], found.orbits[row_sites])
    orbits = np.unique(merged[primitive.sites[1]], return_inverse=True)[1]
    return StandardCell(primitive, found.number, to_conventional, orbits)


def _primitive_axes(found: _Symmetry) -> np.ndarray:
    """The usual `to_conventional`, unless its axes are so long and oblique that others must do."""
    usual = TO_CONVENTIONAL[found.centring]
    lattice = np.linalg.solve(usual, found.lattice)
    if np.linalg.norm(lattice, axis=1).prod() <= LARGEST_BOX:
        return usual
    compact = Lattice(lattice).lll_matrix
    compact = compact * np.sign(np.linalg.det(compact))
    return np.rint(found.lattice @ np.linalg.inv(compact)).astype(np.int64)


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


def _symmetry(cell: Any, tolerance: float) -> _Symmetry:
    search = _with_spglib if len(cell[1]) <= MOST_SITES_FOR_SPGLIB else _with_moyo
    # Split sites closer than the tolerance defeat the search, and a tighter one resolves them.
    loose = (
        search(cell, tolerance) or search(cell, tolerance / 10) or search(cell, tolerance / 1000)
    )
    if not loose:
        raise InputError("No symmetry could be found. Check the structure for overlapping atoms.")
    # The search may miss the origin by up to its tolerance, and then symmetrising moves the atoms.
    tight = search(cell, tolerance / 20) if loose.number > 1 else None
    same = tight and (tight.number, len(tight.kinds)) == (loose.number, len(loose.kinds))
    return tight if tight and same else loose


def _with_spglib(cell: Any, tolerance: float) -> _Symmetry | None:
    try:
        found = spglib.get_symmetry_dataset(cell, tolerance)
    except spglib.error.SpglibError:
        return None
    if not found:
        return None
    sites = np.unique(found.std_mapping_to_primitive, return_index=True)[1]
    orbits = np.empty(len(sites), np.int64)
    orbits[found.mapping_to_primitive] = found.crystallographic_orbits
    positions, kinds = found.std_positions[sites], found.std_types[sites]
    return _Symmetry(
        found.number, found.international[0], found.std_lattice, positions, kinds, orbits
    )


def _with_moyo(cell: Any, tolerance: float) -> _Symmetry | None:
    given = moyopy.Cell(cell[0].tolist(), cell[1].tolist(), cell[2])
    try:
        found = moyopy.MoyoDataset(given, symprec=tolerance, setting=moyopy.Setting.spglib())
    except ValueError:
        return None
    lattice, primitive = np.array(found.std_cell.basis), found.prim_std_cell
    positions = np.array(primitive.positions) @ primitive.basis @ np.linalg.inv(lattice)
    orbits = np.empty(len(positions), np.int64)
    orbits[found.mapping_std_prim] = found.orbits
    centring = moyopy.HallSymbolEntry(found.hall_number).hm_short[0]
    kinds = np.array(primitive.numbers)
    return _Symmetry(found.number, centring, lattice, positions, kinds, orbits)
