"""Reads structures from CIF and magnetic CIF, as databases and programs really write them."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass

import gemmi
import numpy as np

from .asymmetric_unit import (
    B_PER_U,
    Site,
    element_of_label,
    expand,
    lattice_of,
    plausible_b,
)
from .cif_blocks import Block
from .cif_symmetry import (
    CellContradiction,
    bears_out,
    only_sensible,
    possible_operations,
    with_origin_moved,
)
from .composition import SAME_HEAVY_ATOMS, composition_distance, formula_of, parse_formula
from .conditions import is_ambient, within_ambient
from .crystal import Crystal, check_atom_count
from .errors import InputError
from .symmetry import standardize

CELL_TAGS = [f"_cell_length_{x}" for x in "abc"] + [
    f"_cell_angle_{x}" for x in ("alpha", "beta", "gamma")
]


COD_METHOD_TAGS = ("_cod_structure_determination_method", "_cod_struct_determination_method")


@dataclass(frozen=True, eq=False)
class CifStructure:
    crystal: Crystal
    stated_formula: str
    name: str | None
    title: str | None
    citation: str | None
    ambient: bool
    from_dft: bool
    notes: list[str]


def read_block(block: Block) -> CifStructure:
    formula = block.text("_chemical_formula_sum", "_chemical_formula_structural") or ""
    stated = parse_formula(formula)
    sites = _sites(block, set(re.findall(r"[A-Z][a-z]?", formula)) if stated is not None else set())
    crystal, operations, notes = _placed(block, sites, stated)
    if stated is not None and composition_distance(stated, crystal.amounts) > SAME_HEAVY_ATOMS:
        given = formula_of(standardize(crystal))
        mismatch = f"The atoms give {given}, but the file states {formula[:80]}."
        moved = with_origin_moved(crystal.lattice, operations, sites, stated)
        if moved:
            crystal, shift = moved
            notes.append(
                f"{mismatch} Moved by {shift:g} along each axis they agree, and were used so."
            )
        else:
            notes.append(f"{mismatch} The atoms were used.")
    overfull = np.bincount(crystal.sites[1], crystal.occupancies).max()
    if overfull > 1.1:
        notes.append(f"A site's occupancies add up to {overfull:.2f}.")
    title = block.text("_publ_section_title", "_citation_title")
    method = (block.text("_audit_creation_method", "_exptl_method") or "") + block.name
    return CifStructure(
        crystal,
        formula,
        block.text("_chemical_name_mineral", "_chemical_name_common"),
        title,
        _citation(block),
        _is_ambient(block) and is_ambient("\n".join(block.texts("_publ_section_title")[:10])),
        any(tag.startswith(("_dft_", "_tcod_")) for tag in block.columns)
        or bool(re.search(r"\b(dft|vasp|castep|espresso)\b", method, re.I))
        or block.text(*COD_METHOD_TAGS) == "theoretical",
        notes,
    )


def _placed(
    block: Block, sites: list[Site], stated: np.ndarray | None
) -> tuple[Crystal, np.ndarray, list[str]]:
    """Every atom of the cell, the operations that gave them, and notes."""
    given = [next(iter(block.numbers(tag)), math.nan) for tag in CELL_TAGS]
    parameters = given[:3] + [90 if math.isnan(angle) else angle for angle in given[3:]]

    def place(parameters: list[float]) -> tuple[Crystal, np.ndarray]:
        settings = possible_operations(block, parameters)
        crystals = [expand(lattice_of(parameters), operations, sites) for operations in settings]
        return crystals[0] if len(crystals) == 1 else only_sensible(crystals, stated), settings[0]

    try:
        return *place(parameters), []
    except CellContradiction:
        # On hexagonal axes γ is no free parameter, and is sometimes left at the default of 90°.
        if parameters[3:] == [90, 90, 90]:
            with suppress(InputError):
                crystal, operations = place([*parameters[:5], 120])
                if math.isnan(given[5]) or (stated is not None and bears_out(crystal, stated)):
                    note = "The symmetry requires γ = 120°, which was used in place of 90°."
                    return crystal, operations, [note]
        raise


def _sites(block: Block, expected: set[str]) -> list[Site]:
    coordinates = [block.numbers(f"_atom_site_fract_{axis}") for axis in "xyz"]
    count = len(coordinates[0])
    check_atom_count(count)

    def column(values: list, default: object) -> list:
        if values and len(values) != count:
            raise InputError("The columns of the atom list have unequal lengths.")
        return values or [default] * count

    labels, symbols, flags = (
        column(block.columns.get(f"_atom_site_{tag}", []), None)
        for tag in ("label", "type_symbol", "calc_flag")
    )
    occupancies, u_values, b_values = (
        column(block.numbers(f"_atom_site_{tag}"), math.nan)
        for tag in ("occupancy", "u_iso_or_equiv", "b_iso_or_equiv")
    )
    diagonal = zip(*(block.numbers(f"_atom_site_aniso_u_{i}{i}") for i in (1, 2, 3)), strict=False)
    anisotropic = dict(zip(block.columns.get("_atom_site_aniso_label", []), diagonal, strict=False))
    sites = []
    for n, position in enumerate(zip(*(column(c, math.nan) for c in coordinates), strict=True)):
        # A dummy site stands for atoms that were not located.
        if (flags[n] or "").lower() == "dum" or position == (-1, -1, -1):
            continue
        label = labels[n] or ""
        name = label if re.match("wat", label, re.I) else symbols[n] or label
        choices = (u_values[n], b_values[n] / B_PER_U, np.mean(anisotropic.get(label, math.nan)))
        u_iso = next((float(u) for u in choices if u > 0), math.nan)
        occupancy = 1.0 if math.isnan(occupancies[n]) else occupancies[n]
        sites.append(
            Site(element_of_label(name, expected), position, occupancy, plausible_b(u_iso))
        )
    return sites


def _is_ambient(block: Block) -> bool:
    def first(*tags: str) -> float | None:
        values = (gemmi.cif.as_number(value) for value in block.texts(*tags))
        return next((value for value in values if math.isfinite(value)), None)

    kilopascals = first("_diffrn_ambient_pressure", "_cell_measurement_pressure")
    kelvin = first("_diffrn_ambient_temperature", "_cell_measurement_temperature")
    return within_ambient(kelvin, kilopascals and kilopascals / 1e6)


def _citation(block: Block) -> str | None:
    journal = block.text("_journal_name_full", "_citation_journal_full")
    if not journal:
        return None
    authors = ", ".join(block.texts("_publ_author_name", "_citation_author_name")[:100])
    year = block.text("_journal_year", "_citation_year")
    place = ", ".join(
        filter(None, (block.text("_journal_volume"), block.text("_journal_page_first")))
    )
    return " ".join(filter(None, (authors, year and f"({year}).", journal, place)))
