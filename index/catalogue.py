"""The SQLite catalogue: the only truth, from which every index is derived."""

import json
import sqlite3
import threading
from collections.abc import Iterable, Iterator
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np

from ..materials.crystal import Crystal, StandardCell
from ..materials.errors import NotReadyError
from .entry import Entry, Provenance

FORMAT_VERSION = 1
SCHEMA = f"""
    BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS materials (
        key INTEGER PRIMARY KEY AUTOINCREMENT,  -- never reused, so an index cannot mistake it
        id TEXT NOT NULL UNIQUE,
        digest INTEGER NOT NULL,  -- of the deposit, to tell what has changed
        source TEXT NOT NULL,
        method TEXT NOT NULL,
        name TEXT,
        title TEXT,
        citation TEXT,
        ambient INTEGER,
        observed INTEGER,
        split TEXT,
        stable_split TEXT,
        gap_release TEXT,
        formula TEXT NOT NULL,
        spacegroup INTEGER NOT NULL,
        structure_types TEXT NOT NULL,  -- JSON list
        properties TEXT NOT NULL,  -- JSON, name: [value, origin]
        to_conventional BLOB NOT NULL,
        orbits BLOB NOT NULL,
        standard_cell BLOB NOT NULL,
        deposited_cell BLOB NOT NULL
    );
    CREATE INDEX IF NOT EXISTS digests ON materials (id, digest);
    PRAGMA user_version = {FORMAT_VERSION};
    COMMIT;
"""
# A packed cell is the lattice as nine little-endian doubles, then one of these for each atom.
ATOM = np.dtype([("z", "u1"), ("position", "<f4", 3), ("occupancy", "<f4"), ("b", "<f4")])
LATTICE_BYTES = 72

Row = dict[str, Any]


class Catalogue:
    """Safe to share between threads: each gets a connection of its own."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._local = threading.local()
        path.parent.mkdir(parents=True, exist_ok=True)
        version = self._database.execute("PRAGMA user_version").fetchone()[0]
        if version > FORMAT_VERSION:
            raise NotReadyError(
                f"The catalogue has format {version}, and this release reads up to "
                f"{FORMAT_VERSION}. Upgrade MatCLIP."
            )
        if not version:
            self._database.execute("PRAGMA journal_mode = WAL")
            self._database.executescript(SCHEMA)

    @property
    def _database(self) -> sqlite3.Connection:
        if not hasattr(self._local, "database"):
            self._local.database = sqlite3.connect(self.path, timeout=60)
            self._local.database.row_factory = sqlite3.Row
        return self._local.database

    def store(self, rows: Iterable[Row]) -> None:
        """Adds or replaces by id, all or nothing. A replaced entry keeps its key."""
        with self._database as database:
            for row in rows:
                names = ", ".join(row)
                marks = ", ".join(f":{name}" for name in row)
                database.execute(
                    f"INSERT INTO materials ({names}) VALUES ({marks}) "
                    f"ON CONFLICT (id) DO UPDATE SET ({names}) = ({marks})",
                    row,
                )

    def sources(self) -> set[str]:
        return {
            source for (source,) in self._database.execute("SELECT DISTINCT source FROM materials")
        }

    def digests(self) -> dict[str, int]:
        return dict(self._database.execute("SELECT id, digest FROM materials").fetchall())

    def keys_and_digests(self) -> np.ndarray:
        """Shape (n, 2), in ascending key."""
        rows = self._database.execute("SELECT key, digest FROM materials ORDER BY key")
        return np.array([tuple(row) for row in rows], np.int64).reshape(-1, 2)

    def entries(self, keys: Iterable[int]) -> Iterator[Entry]:
        for key in keys:
            yield _entry(self._row(int(key)))

    def _row(self, key: int) -> sqlite3.Row:
        return self._database.execute("SELECT * FROM materials WHERE key = ?", (key,)).fetchone()


def row_of(entry: Entry, deposited: Crystal, digest: int) -> Row:
    return asdict(entry.provenance) | {
        "digest": digest,
        "formula": entry.formula,
        "spacegroup": entry.cell.spacegroup,
        "structure_types": json.dumps(entry.structure_types),
        "properties": json.dumps(entry.properties),
        "to_conventional": entry.cell.to_conventional.astype("i1").tobytes(),
        "orbits": entry.cell.orbits.astype("<u2").tobytes(),
        "standard_cell": pack(entry.cell.crystal),
        "deposited_cell": pack(deposited),
    }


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


_PROVENANCE_FIELDS = [field.name for field in fields(Provenance)]


def _entry(row: sqlite3.Row) -> Entry:
    provenance = {name: row[name] for name in _PROVENANCE_FIELDS}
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
