"""An entry as a flat row, which is how the catalogue and the index both keep it."""

import json
from collections.abc import Mapping
from dataclasses import asdict, fields
from typing import Any

import numpy as np

from ..materials.crystal import Crystal, StandardCell
from .entry import Entry, Provenance

# A packed cell is the lattice as nine little-endian doubles, then one of these for each atom.
ATOM = np.dtype([("z", "u1"), ("position", "<f4", 3), ("occupancy", "<f4"), ("b", "<f4")])
LATTICE_BYTES = 72
PROVENANCE_FIELDS = [field.name for field in fields(Provenance)]

Row = dict[str, Any]


def row_of(entry: Entry) -> Row:
    return asdict(entry.provenance) | {
        "formula": entry.formula,
        "spacegroup": entry.cell.spacegroup,
        "structure_types": json.dumps(entry.structure_types),
        "properties": json.dumps(entry.properties),
        "to_conventional": entry.cell.to_conventional.astype("i1").tobytes(),
        "orbits": entry.cell.orbits.astype("<u2").tobytes(),
        "standard_cell": pack(entry.cell.crystal),
    }


def entry_of(row: Mapping[str, Any]) -> Entry:
    provenance = {name: row[name] for name in PROVENANCE_FIELDS}
    for flag in ("ambient", "observed"):
        provenance[flag] = None if row[flag] is None else bool(row[flag])
    cell = StandardCell(
        _unpack(row["standard_cell"]),
        row["spacegroup"],
        np.frombuffer(row["to_conventional"], "i1").reshape(3, 3).astype(np.int64),
        np.frombuffer(row["orbits"], "<u2").astype(np.int64),
    )
    properties = {name: tuple(pair) for name, pair in json.loads(row["properties"]).items()}
    types = json.loads(row["structure_types"])
    return Entry(Provenance(**provenance), cell, row["formula"], types, properties)


def pack(crystal: Crystal) -> bytes:
    atoms = np.empty(len(crystal.numbers), ATOM)
    atoms["z"], atoms["position"] = crystal.numbers, crystal.positions
    atoms["occupancy"], atoms["b"] = crystal.occupancies, crystal.b_factors
    return crystal.lattice.astype("<f8").tobytes() + atoms.tobytes()


def _unpack(blob: bytes) -> Crystal:
    atoms = np.frombuffer(blob, ATOM, offset=LATTICE_BYTES)
    return Crystal(
        np.frombuffer(blob, "<f8", 9).reshape(3, 3).copy(),
        atoms["z"].astype(np.int64),
        atoms["position"].astype(float),
        atoms["occupancy"].astype(float).round(6),
        atoms["b"].astype(float),
    )
