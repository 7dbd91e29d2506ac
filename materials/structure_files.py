"""Reads a structure from a CIF, magnetic CIF, POSCAR, FHI-aims or pymatgen JSON file."""

import re
import warnings
from itertools import dropwhile, takewhile

import numpy as np
from pymatgen.core import Structure
from pymatgen.io.vasp import Poscar

from .cif import read_block
from .cif_blocks import structure_blocks
from .crystal import Crystal, check_atom_count
from .elements import atomic_number
from .errors import InputError, LimitError
from .pymatgen_bridge import from_pymatgen
from .uploads import MAX_STRUCTURE_FIELDS, check_fields, check_size, parse_json, text_of

POSCAR_COORDINATES = re.compile(r"^[ \t]*(direct|cartesian|[dck])[ \t\r]*$", re.I | re.M)
COUNTS = re.compile(r"\s*[-+]?\d+(\s|$)")
AIMS_LINE = re.compile(r"^[ \t]*(lattice_vector|atom_frac|atom)[ \t]+([^#\r\n]*)", re.I | re.M)


def read_structure(data: bytes, block: str | None = None) -> tuple[Crystal, list[str]]:
    """The structure, and what the user should know of how it was read.

    `block` picks a CIF data block, by its name or its number from 1.
    """
    check_size(data)
    text = text_of(data)
    if text.lstrip().startswith("{"):
        return _from_json(text), []
    if not re.search(r"^[ \t]*data_", text, re.I | re.M):
        check_fields(data, MAX_STRUCTURE_FIELDS)
        if AIMS_LINE.search(text):
            return _from_aims(text), []
        if POSCAR_COORDINATES.search(text):
            return _from_poscar(text), []
    blocks = structure_blocks(text)
    names = ", ".join(b.name[:40] for b in blocks[:20])
    picked = [b for n, b in enumerate(blocks, 1) if block is None or block in (b.name, str(n))]
    if not picked:
        raise InputError(f"The CIF has no structure block {str(block)[:40]!r}. It has {names}.")
    structure = read_block(picked[0])
    if len(picked) == 1:
        return structure.crystal, structure.notes
    note = (
        f"The CIF holds {len(blocks)} structures ({names}), and the first was used. "
        "Set `block` to a name or number to pick another."
    )
    return structure.crystal, [note, *structure.notes]


def _from_json(text: str) -> Crystal:
    document = parse_json(text.encode(errors="replace"))
    try:
        document = document.get("structure", document)
        check_atom_count(sum(max(len(site["species"]), 1) for site in document["sites"]))
        # Only these fields pass: pymatgen would import whatever module the other ones name.
        sites = [
            {
                "species": [
                    {"element": str(s["element"]), "occu": float(s.get("occu", 1))}
                    for s in site["species"]
                ],
                "abc": [float(x) for x in site["abc"]],
            }
            for site in document["sites"]
        ]
        matrix = [[float(x) for x in row] for row in document["lattice"]["matrix"]]
        structure = Structure.from_dict({"lattice": {"matrix": matrix}, "sites": sites})
    except LimitError:
        raise
    except Exception as error:  # pymatgen fails in many ways on what is no structure
        raise InputError(f"The JSON is not a pymatgen structure: {error!r:.200}") from error
    return from_pymatgen(structure)


def _from_aims(text: str) -> Crystal:
    lines = [(keyword.lower(), rest.split()) for keyword, rest in AIMS_LINE.findall(text)]
    atoms = [(keyword, cells) for keyword, cells in lines if keyword != "lattice_vector"]
    check_atom_count(len(atoms))
    try:
        lattice = np.array(
            [cells for keyword, cells in lines if keyword == "lattice_vector"], float
        )
        inverse = np.linalg.inv(lattice.reshape(3, 3))
        positions = np.array([cells[:3] for _, cells in atoms], float).reshape(len(atoms), 3)
        symbols = [cells[3] for _, cells in atoms]
    except (ValueError, IndexError) as error:
        raise InputError(
            "An FHI-aims geometry needs three lattice_vector lines, and x y z and an element for "
            f"each atom: {error!s:.100}"
        ) from error
    cartesian = np.array([keyword == "atom" for keyword, _ in atoms], bool)
    positions[cartesian] = positions[cartesian] @ inverse
    return Crystal.ordered(
        lattice, np.array([atomic_number(s) for s in symbols]), positions
    ).checked()


def _from_poscar(text: str) -> Crystal:
    lines = text.splitlines()
    header = [line.split() for line in lines[5:7]]
    if len(header) < 2 or not header[0] or not header[0][0][0].isalpha():
        raise InputError("The POSCAR names no elements. Add their symbols above the counts.")
    check_atom_count(_stated_atoms(lines))
    try:
        with warnings.catch_warnings(action="ignore"):
            structure = Poscar.from_str(
                "\n".join(["comment", *lines[1:]]), read_velocities=False
            ).structure
    except Exception as error:  # as for JSON
        raise InputError(f"The POSCAR cannot be read: {error!s:.200}") from error
    return from_pymatgen(structure)


def _stated_atoms(lines: list[str]) -> float:
    """pymatgen lists the atoms before it looks for them. The counts may span several lines."""
    rows = (line.partition("#")[0].replace("_", "") for line in lines[6:30])
    counts = takewhile(COUNTS.match, dropwhile(lambda row: not COUNTS.match(row), rows))
    return sum(map(float, re.findall(r"\d+", " ".join(counts))))
