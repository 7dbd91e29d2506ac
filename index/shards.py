"""What is derived from each entry by itself. It is large, so generations share it in shards."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from ..materials.elements import MAX_Z
from ..materials.lines import LINES
from ..materials.screening import SKETCH
from ..model.property_predictor import PREDICTION
from .entry import Entry
from .files import read_array, read_table, write_table
from .records import entry_of
from .vectors import MODALITIES, VectorIndex, write_index

RECORDS = {
    "lines": LINES,
    "sketches": SKETCH,
    "predictions": PREDICTION,
    "fractions": np.dtype((np.float32, MAX_Z + 1)),  # of the atoms, by atomic number
}
TABLES = ("entries", "columns")

Rows = np.ndarray | Sequence[int] | int


def write_shard(folder: Path, arrays: dict[str, np.ndarray], tables: dict[str, pa.Table]) -> None:
    folder.mkdir()
    for name in TABLES:
        write_table(tables[name].combine_chunks(), folder / f"{name}.arrow")
    for name in RECORDS:
        np.save(folder / f"{name}.npy", arrays[name])
    for name in MODALITIES:
        write_index(arrays[name], folder / f"{name}.faiss")


class Shard:
    def __init__(self, folder: Path) -> None:
        self.name = folder.name
        self.tables = {name: read_table(folder / f"{name}.arrow") for name in TABLES}
        self.records = {name: read_array(folder / f"{name}.npy") for name in RECORDS}
        self.indexes = {name: VectorIndex(folder / f"{name}.faiss") for name in MODALITIES}

    def __len__(self) -> int:
        return len(self.records["lines"])


class Shards:
    """Shards end to end, seen through each row's place in them. Removed entries have no row."""

    def __init__(self, parts: Sequence[Shard], places: np.ndarray) -> None:
        self.parts, self.places = parts, places
        starts = np.cumsum([0, *map(len, parts)])
        self.owners = np.searchsorted(starts, places, "right") - 1
        self.own_places = places - starts[self.owners]

    def entry(self, row: int) -> Entry:
        table = self.parts[self.owners[row]].tables["entries"]
        return entry_of(table.slice(self.own_places[row], 1).to_pylist()[0])

    def table(self, name: str, rows: np.ndarray) -> pa.Table:
        return stacked([part.tables[name] for part in self.parts]).take(self.places[rows])

    def records(self, name: str) -> "Records":
        return Records(self, name)

    def index(self, modality: str) -> "ShardedIndex":
        return ShardedIndex(self, modality)

    def gather(self, read: Callable[[Shard, np.ndarray], np.ndarray], rows: Rows) -> np.ndarray:
        """What `read` gives for places in one shard, for rows that may lie in any."""
        if np.ndim(rows) == 0:
            return self.gather(read, np.atleast_1d(rows))[0]
        owners, places = self.owners[rows], self.own_places[rows]
        if not owners.any():
            return read(self.parts[0], places)
        pieces = [read(part, places[owners == n]) for n, part in enumerate(self.parts)]
        return np.concatenate(pieces)[np.argsort(np.argsort(owners, kind="stable"))]


@dataclass(frozen=True, eq=False)
class Records:
    shards: Shards
    name: str

    def __getitem__(self, rows: Rows) -> np.ndarray:
        return self.shards.gather(lambda part, places: part.records[self.name][places], rows)


@dataclass(frozen=True, eq=False)
class ShardedIndex:
    shards: Shards
    modality: str

    def vectors(self, rows: Rows) -> np.ndarray:
        return self.shards.gather(lambda part, at: part.indexes[self.modality].vectors(at), rows)

    def search(
        self, query: np.ndarray, k: int, allowed: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The `k` best rows among those that the mask allows, and their cosines."""
        shards, found = self.shards, []
        for owner, part in enumerate(shards.parts):
            rows = np.flatnonzero(allowed & (shards.owners == owner))
            places = shards.own_places[rows]  # ascending, as the rows are
            wanted = np.zeros(len(part), bool)
            wanted[places] = True
            nearest, cosines = part.indexes[self.modality].search(query, k, wanted)
            found.append((rows[np.searchsorted(places, nearest)], cosines))
        rows, cosines = map(np.concatenate, zip(*found, strict=True))
        best = np.argsort(-cosines, kind="stable")[:k]
        return rows[best], cosines[best]


def stacked(tables: Sequence[pa.Table]) -> pa.Table:
    """A column that is null throughout one table takes its type from the others."""
    return pa.concat_tables(tables, promote_options="default")
