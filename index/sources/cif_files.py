"""A lab's own CIFs."""

import hashlib
import re
from functools import partial
from pathlib import PureWindowsPath

from ...materials.cif import CifStructure, read_block
from ...materials.cif_blocks import Block, structure_blocks
from ...materials.uploads import check_size, text_of
from ..entry import LOCAL_SOURCE, Deposit, Loader, Provenance

PYMATGEN_HEADER = "# generated using pymatgen"  # as on every Materials Project download


def cif_loaders(data: bytes, name: str) -> list[tuple[str, Loader]]:
    """One for each structure in the file.

    An id holds a hash of the content, so two files of one name never replace each other.
    """
    check_size(data)
    text = text_of(data)
    stem = re.sub(r"[^A-Za-z0-9_.]+", "-", PureWindowsPath(name).stem).strip("-")[:60]
    loaders = []
    for block in structure_blocks(text):
        content = hashlib.sha256(repr(block.columns).encode()).hexdigest()[:8]
        material_id = "-".join(filter(None, (LOCAL_SOURCE, stem, content)))
        computed = text.startswith(PYMATGEN_HEADER)
        loaders.append((material_id, partial(_deposit, material_id, block, computed)))
    return loaders


def _deposit(material_id: str, block: Block, computed: bool) -> Deposit:
    structure = read_block(block)
    computed = structure.from_dft or (computed and bool((structure.crystal.occupancies == 1).all()))
    return cif_deposit(structure, material_id, LOCAL_SOURCE, computed)


def cif_deposit(
    structure: CifStructure, material_id: str, source: str, computed: bool, observed: bool = True
) -> Deposit:
    provenance = Provenance(
        id=material_id,
        source=source,
        method="dft" if computed else "experiment",
        name=structure.name,
        title=structure.title,
        citation=structure.citation,
        ambient=None if computed else structure.ambient,
        observed=None if computed else observed,
    )
    return Deposit(provenance, structure.crystal, {}, structure.stated_formula, structure.notes)
