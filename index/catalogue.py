"""The SQLite catalogue: the only truth, from which every index is derived."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from ..materials.errors import NotReadyError, StorageError
from .entry import Entry
from .records import Row, entry_of

FORMAT_VERSION = 1
SPLITS = ("split", "stable_split")  # if they were lost, held-out entries would be trained on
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


class Catalogue:
    """Safe to share between threads: each call has a connection of its own."""

    def __init__(self, path: Path) -> None:
        self.path = path
        path.parent.mkdir(parents=True, exist_ok=True)
        with self._transaction() as database:
            if not format_of(database):
                database.execute("PRAGMA journal_mode = WAL")
                database.executescript(SCHEMA)

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path, timeout=60)) as database, database:
                database.row_factory = sqlite3.Row
                yield database
        except sqlite3.DatabaseError as error:
            raise StorageError(f"The catalogue cannot be read or written: {error}.") from error

    def store(self, rows: Iterable[Row]) -> None:
        """Adds or replaces by id, all or nothing. A replaced entry keeps its key and splits."""
        with self._transaction() as database:
            for row in rows:
                names = ", ".join(row)
                marks = ", ".join(f":{name}" for name in row)
                updates = ", ".join(
                    f"coalesce(:{name}, {name})" if name in SPLITS else f":{name}" for name in row
                )
                database.execute(
                    f"INSERT INTO materials ({names}) VALUES ({marks}) "
                    f"ON CONFLICT (id) DO UPDATE SET ({names}) = ({updates})",
                    row,
                )

    def remove(self, ids: Iterable[str]) -> None:
        with self._transaction() as database:
            database.executemany("DELETE FROM materials WHERE id = ?", zip(ids))

    def copy_to(self, path: Path) -> None:
        """One self-contained file, as of one instant."""
        with self._transaction() as database:
            database.execute("VACUUM INTO ?", (str(path),))

    def is_empty(self) -> bool:
        return not self._all("SELECT 1 FROM materials LIMIT 1")

    def sources(self) -> set[str]:
        return {source for (source,) in self._all("SELECT DISTINCT source FROM materials")}

    def ids_from(self, source: str) -> list[str]:
        return [name for (name,) in self._all("SELECT id FROM materials WHERE source = ?", source)]

    def digests(self) -> dict[str, int]:
        return dict(self._all("SELECT id, digest FROM materials"))

    def keys_and_digests(self) -> np.ndarray:
        """Shape (n, 2), in ascending key."""
        # Unordered, the query reads the small index and not the whole table.
        pairs = np.array(self._all("SELECT key, digest FROM materials"), np.int64).reshape(-1, 2)
        return pairs[np.argsort(pairs[:, 0])]

    def entries(self, keys: Iterable[int]) -> Iterator[Entry]:
        with self._transaction() as database:
            for key in keys:
                found = database.execute("SELECT * FROM materials WHERE key = ?", (int(key),))
                yield entry_of(found.fetchone())

    def _all(self, query: str, *values: str) -> list[tuple]:
        with self._transaction() as database:
            database.row_factory = None
            return database.execute(query, values).fetchall()


def format_of(database: sqlite3.Connection) -> int:
    """0 for a new file."""
    version = database.execute("PRAGMA user_version").fetchone()[0]
    if version > FORMAT_VERSION:
        raise NotReadyError(
            f"The catalogue has format {version}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade MatCLIP."
        )
    return version
