"""Between pymatgen structures and `Crystal`."""

import numpy as np
from pymatgen.core import Composition, DummySpecies, IStructure, Structure

from .crystal import Crystal
from .elements import element_table
from .errors import InputError


def from_pymatgen(structure: IStructure) -> Crystal:
    rows = [
        (species, occupancy, site.frac_coords)
        for site in structure
        for species, occupancy in site.species.items()
    ]
    if any(isinstance(species, DummySpecies) for species, _, _ in rows):
        raise InputError("The structure has a dummy species, which is no element.")
    return Crystal(
        np.array(structure.lattice.matrix),
        np.array([species.Z for species, _, _ in rows], np.int64),
        np.array([position for _, _, position in rows]).reshape(-1, 3),
        np.array([occupancy for _, occupancy, _ in rows], float),
        np.full(len(rows), np.nan),
    ).checked()


def to_pymatgen(crystal: Crystal) -> Structure:
    symbols = element_table().symbols
    first_rows, row_sites = crystal.sites
    contents = np.zeros((len(first_rows), len(symbols)))
    np.add.at(contents, (row_sites, crystal.numbers), crystal.occupancies)
    # pymatgen refuses a site that rounding has filled to 1.01.
    contents /= np.maximum(contents.sum(axis=1, keepdims=True), 1)
    species = [Composition({symbols[z]: row[z] for z in np.flatnonzero(row)}) for row in contents]
    return Structure(crystal.lattice, species, crystal.positions[first_rows])
