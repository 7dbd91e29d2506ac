"""The forms in which the library takes a pattern or a structure."""

import os
from dataclasses import dataclass
from pathlib import Path

from numpy.typing import ArrayLike
from pymatgen.core import IStructure

from ..materials.crystal import Crystal, StandardCell
from ..materials.errors import InputError
from ..materials.pattern_files import read_pattern
from ..materials.pymatgen_bridge import from_pymatgen
from ..materials.scan import Scan
from ..materials.structure_files import read_structure
from ..materials.symmetry import standardize
from ..materials.uploads import read_file


@dataclass(frozen=True)
class StructureFile:
    """The content of a CIF, mCIF, POSCAR, FHI-aims or JSON file, and which CIF block to read."""

    data: bytes
    block: str | None = None


PatternInput = Scan | tuple[ArrayLike, ArrayLike] | str | os.PathLike[str]
StructureInput = IStructure | StructureFile | str | os.PathLike[str]


def as_scan(pattern: PatternInput) -> Scan:
    if isinstance(pattern, Scan):
        return pattern
    if isinstance(pattern, str | os.PathLike):
        return read_pattern(read_file(Path(pattern)), Path(pattern).name)
    if len(pattern) != 2:
        raise InputError("A pattern is a path, a Scan, or the pair (two_theta, intensity).")
    return Scan.of(*pattern)


def as_crystal(structure: StructureInput) -> tuple[Crystal, list[str]]:
    """The structure as given, and notes on how its file was read."""
    if isinstance(structure, IStructure):
        return from_pymatgen(structure), []
    if not isinstance(structure, StructureFile):
        structure = StructureFile(read_file(Path(structure)))
    return read_structure(structure.data, structure.block)


def as_cell(structure: StructureInput) -> tuple[StandardCell, list[str]]:
    crystal, notes = as_crystal(structure)
    return standardize(crystal), notes
