"""Writes a standard cell as a CIF, in the conventional setting with its symmetry."""

import re

import gemmi
import numpy as np

from .asymmetric_unit import B_PER_U
from .cif import CELL_TAGS
from .composition import formula_of, parse_formula
from .crystal import StandardCell, cell_parameters
from .elements import element_table
from .spacegroups import standard_setting


def write_cif(cell: StandardCell, block_name: str, remarks: dict[str, str | None]) -> str:
    """`remarks` maps CIF tags to free text."""
    document = gemmi.cif.Document()
    block = document.add_new_block(re.sub(r"[^A-Za-z0-9_.-]", "_", block_name))
    crystal, symbols = cell.crystal, element_table().symbols
    amounts = parse_formula(formula_of(cell))
    assert amounts is not None
    group = gemmi.find_spacegroup_by_ops(
        gemmi.symops_from_hall(standard_setting(cell.spacegroup).hall_symbol)
    )
    pairs = remarks | {
        "_chemical_formula_sum": " ".join(
            f"{symbols[z]}{amounts[z]:g}" for z in np.flatnonzero(amounts)
        ),
        "_space_group_name_H-M_alt": group.xhm(),
        "_space_group_IT_number": str(cell.spacegroup),
    }
    parameters = cell_parameters(cell.conventional_lattice)
    pairs |= {tag: f"{value:.6f}" for tag, value in zip(CELL_TAGS, parameters, strict=True)}
    for tag, value in pairs.items():
        if value:
            block.set_pair(tag, gemmi.cif.quote(" ".join(value.split())))
    operations = block.init_loop("_space_group_symop_", ["operation_xyz"])
    for operation in group.operations():
        operations.add_row([operation.triplet()])

    tags = ["label", "type_symbol", "fract_x", "fract_y", "fract_z", "occupancy"]
    with_u = bool(np.isfinite(crystal.b_factors).any())
    atoms = block.init_loop("_atom_site_", tags + ["U_iso_or_equiv"] * with_u)
    row_sites = crystal.sites[1]
    first_sites = row_sites[np.unique(cell.orbits, return_index=True)[1]]
    positions = (crystal.positions @ np.linalg.inv(cell.to_conventional)).round(6) % 1
    for number, row in enumerate(np.flatnonzero(np.isin(row_sites, first_sites)), 1):
        symbol, u_iso = symbols[crystal.numbers[row]], crystal.b_factors[row] / B_PER_U
        values = [f"{symbol}{number}", symbol, *(f"{x:.6f}" for x in positions[row])]
        values.append(f"{crystal.occupancies[row]:.6g}")
        atoms.add_row(values + ["?" if np.isnan(u_iso) else f"{u_iso:.5f}"] * with_u)
    return document.as_string()
