"""Works out which symmetry operations a CIF means, and refuses where that cannot be known."""

import math
import re
from dataclasses import replace

import gemmi
import numpy as np

from .asymmetric_unit import Site, check_operation_count, expand, lattice_of, parse_operations
from .cif_blocks import Block
from .composition import SAME_HEAVY_ATOMS, composition_distance
from .crystal import Crystal
from .elements import HYDROGEN
from .errors import InputError
from .neighbours import find_neighbours
from .symmetry import standardize

CROWDED = 0.65  # of the sum of covalent radii
MAX_MOVED_SITES = 12
MOST_STRETCH = 0.03  # that an operation may give a length, in a cell with rounded or stale values


class CellContradiction(InputError):
    """The cell lacks the symmetry that the file states."""


def possible_operations(block: Block, parameters: list[float]) -> list[np.ndarray]:
    """One set of operations, or several where the file names a group but not its setting."""
    lattice = lattice_of(parameters)
    settings = [parse_operations(triplets) for triplets in _triplets(block, parameters)]
    in_space = lattice.T @ settings[0][:, :3, :3] @ np.linalg.inv(lattice.T)
    if np.abs(np.linalg.svd(in_space, compute_uv=False) - 1).max() > MOST_STRETCH:
        raise CellContradiction("The cell's lengths and angles contradict its symmetry operations.")
    return settings


def _triplets(block: Block, parameters: list[float]) -> list[tuple[str, ...]]:
    if magnetic := block.texts(
        "_space_group_symop_magn_operation_xyz", "_space_group_symop_magn_xyz"
    ):
        centrings = block.texts("_space_group_symop_magn_centering_xyz") or ["x,y,z"]
        parts = [tuple(",".join(op.split(",")[:3]) for op in ops) for ops in (centrings, magnetic)]
        check_operation_count(len(centrings) * len(magnetic))
        for triplets in parts:
            parse_operations(triplets)
        combined = ((gemmi.Op(c) * gemmi.Op(op)).triplet() for c in parts[0] for op in parts[1])
        return [tuple(dict.fromkeys(combined))]
    listed = tuple(block.texts("_space_group_symop_operation_xyz", "_symmetry_equiv_pos_as_xyz"))
    if len(listed) > 1:
        return [listed]
    if hall := block.text("_space_group_name_hall", "_symmetry_space_group_name_hall"):
        try:
            return [tuple(op.triplet() for op in gemmi.symops_from_hall(hall))]
        except (RuntimeError, ValueError):
            pass  # the other symbol may still be readable
    if groups := _named_groups(block, gemmi.UnitCell(*parameters)):
        return [tuple(op.triplet() for op in group.operations()) for group in groups]
    if listed:
        return [listed]
    raise InputError(
        "The CIF gives neither symmetry operations nor a known space group, so its "
        "atoms cannot be placed. If it lists every atom, add _space_group_name_H-M_alt 'P 1'."
    )


def _named_groups(block: Block, cell: gemmi.UnitCell) -> list[gemmi.SpaceGroup]:
    symbol = block.text("_space_group_name_h-m_alt", "_symmetry_space_group_name_h-m") or ""
    symbol = re.sub(r"[_~()]", "", symbol)
    suffix = re.search(r"(?::\s*([12HR])|\s([SZHR]))$", symbol, re.I)
    choice = (suffix[1] or suffix[2]).upper().translate({83: "1", 90: "2"}) if suffix else None
    named = gemmi.find_spacegroup_by_name(symbol[: suffix.start()] if suffix else symbol)
    number = block.text("_space_group_it_number", "_symmetry_int_tables_number")
    table = list(gemmi.spacegroup_table_itb())
    if (
        named
        and named.is_reference_setting()
        and 3 <= named.number <= 15
        and len(symbol.split()) < 4
    ):
        # A short monoclinic symbol leaves the unique axis to the cell.
        groups = [g for g in table if g.short_name() == named.short_name()]
    elif named:
        groups = [g for g in table if g.hm == named.hm and choice in (None, g.ext)] or [named]
    else:
        groups = [g for g in table if not symbol and str(g.number) == number]
    fitting = [group for group in groups if cell.is_compatible_with_spacegroup(group, 0.01)]
    if groups and not fitting:
        raise CellContradiction(
            f"The cell's lengths and angles contradict its space group {groups[0].hm}."
        )
    return fitting


def only_sensible(crystals: list[Crystal], stated: np.ndarray | None) -> Crystal:
    """The setting that the formula and the distances leave, if they leave just one structure."""
    if stated is not None:
        fitting = [
            c for c in crystals if composition_distance(stated, c.amounts) <= SAME_HEAVY_ATOMS
        ]
        crystals = fitting or crystals
    crystals = [crystal for crystal in crystals if _is_sound(crystal)] or crystals
    if len(set(map(_outcome, crystals))) > 1:
        raise InputError(
            "The CIF names a space group with several settings or origins, and does not say which. "
            "Add the symmetry operations, or the full symbol, such as 'F d -3 m :2'."
        )
    return crystals[0]


def with_origin_moved(
    lattice: np.ndarray, operations: np.ndarray, sites: list[Site], stated: np.ndarray
) -> tuple[Crystal, float] | None:
    """The structure and the shift, if just one move of the origin along the body diagonal gives the
    stated formula and sound distances. Old tables chose other origins than today's."""
    outcomes = {}
    for shift in np.arange(1, 8) / 8 if len(sites) <= MAX_MOVED_SITES else ():
        moved = [replace(site, position=[x + shift for x in site.position]) for site in sites]
        try:
            crystal = expand(lattice, operations, moved)
        except InputError:
            continue
        if bears_out(crystal, stated):
            outcomes.setdefault(_outcome(crystal), (crystal, float(shift)))
    return next(iter(outcomes.values())) if len(outcomes) == 1 else None


def bears_out(crystal: Crystal, stated: np.ndarray) -> bool:
    agrees = bool(composition_distance(stated, crystal.amounts) <= SAME_HEAVY_ATOMS)
    return agrees and _is_sound(crystal)


def _is_sound(crystal: Crystal) -> bool:
    """No site is overfull, and no two atoms run into each other."""
    fullest = np.bincount(crystal.sites[1], crystal.occupancies).max()
    return fullest < 1.5 and _closest_contact(crystal) > CROWDED


def _outcome(crystal: Crystal) -> tuple[int, float]:
    return len(crystal.numbers), round(_closest_contact(crystal), 2)


def _closest_contact(crystal: Crystal) -> float:
    """The shortest distance between full atoms other than hydrogen, over their covalent radii."""
    full = (crystal.occupancies > 0.67) & (crystal.numbers != HYDROGEN)
    if not full.any():
        return math.inf
    cell = standardize(crystal.select(full))
    neighbours = find_neighbours(cell)
    radii = np.zeros(len(cell.multiplicities))
    radii[cell.orbits] = [gemmi.Element(int(z)).covalent_r for z in cell.crystal.numbers]
    return float((neighbours.distances / (radii[:, None] + radii[neighbours.orbits])).min())
