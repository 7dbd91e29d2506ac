"""The crystal that the attributes of an OPTIMADE structure describe."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ...materials.asymmetric_unit import Site, expand, parse_operations
from ...materials.composition import SAME_HEAVY_ATOMS, composition_distance, parse_formula
from ...materials.crystal import Crystal
from ...materials.elements import element_table
from ...materials.errors import InputError

FIELDS = (
    "elements",
    "chemical_formula_reduced",
    "dimension_types",
    "nperiodic_dimensions",
    "lattice_vectors",
    "cartesian_site_positions",
    "species",
    "species_at_sites",
    "structure_features",
)
# Asking for a field that a provider does not list is an error.
OPTIONAL_FIELDS = (
    "assemblies",
    "fractional_site_positions",
    "site_coordinate_span",
    "space_group_symmetry_operations_xyz",
)
WHOLE_CELL = (None, "unit_cell", "supercell")
PART_OF_CELL = ("asymmetric_unit", "fundamental_domain")


def crystal_of(entry: dict[str, Any]) -> Crystal:
    if 0 in (entry.get("dimension_types") or ()) or entry.get("nperiodic_dimensions") in (0, 1, 2):
        raise InputError("It is not periodic in three dimensions.")
    if not entry.get("lattice_vectors") or not entry.get("species_at_sites"):
        raise InputError("The provider gives no cell, or no sites.")
    lattice = np.array(entry["lattice_vectors"], float).reshape(3, 3)
    sites, span = list(_sites(entry, lattice)), entry.get("site_coordinate_span")
    if span in PART_OF_CELL:
        operations = parse_operations(tuple(entry["space_group_symmetry_operations_xyz"]))
        crystal = expand(lattice, operations, sites)
    elif span in WHOLE_CELL:
        crystal = Crystal(
            lattice,
            np.array([site.number for site in sites], np.int64),
            np.array([site.position for site in sites]).reshape(-1, 3) % 1,
            np.array([site.occupancy for site in sites]),
            np.full(len(sites), np.nan),
        ).checked()
    else:
        raise InputError(f"Its sites span {span[:40]!r}, and do not fill a cell.")
    if "implicit_atoms" in (entry.get("structure_features") or ()):
        stated = parse_formula(entry.get("chemical_formula_reduced") or "")
        if stated is None or composition_distance(stated, crystal.amounts) > SAME_HEAVY_ATOMS:
            raise InputError("Atoms other than hydrogen have no positions.")
    return crystal


def _sites(entry: dict[str, Any], lattice: np.ndarray) -> Iterator[Site]:
    if entry.get("fractional_site_positions"):
        positions = np.array(entry["fractional_site_positions"], float)
    elif entry.get("cartesian_site_positions"):
        positions = np.array(entry["cartesian_site_positions"], float) @ np.linalg.inv(lattice)
    else:
        raise InputError("The provider gives no positions.")
    species, numbers = {kind["name"]: kind for kind in entry["species"]}, element_table().numbers
    for name, position, probability in zip(
        entry["species_at_sites"], positions, _probabilities(entry, len(positions)), strict=True
    ):
        kind = species[name]
        if set(kind.get("attached") or ()) - {"H"}:
            raise InputError("Atoms other than hydrogen have no positions.")
        for symbol, share in zip(kind["chemical_symbols"], kind["concentration"], strict=True):
            if symbol == "vacancy" or share * probability == 0:
                continue
            if symbol not in numbers:
                raise InputError(f"A site holds {symbol[:20]!r}, which is no supported element.")
            yield Site(numbers[symbol], position, share * probability)


def _probabilities(entry: dict[str, Any], count: int) -> np.ndarray:
    """Diffraction sees the average, so alternative groups of sites become partial occupancies."""
    probabilities, assemblies = np.ones(count), entry.get("assemblies") or []
    for assembly in [assemblies] if isinstance(assemblies, dict) else assemblies:
        groups = zip(assembly["sites_in_groups"], assembly["group_probabilities"], strict=True)
        for group, probability in groups:
            probabilities[group] = probability
    return probabilities
