"""An immutable snapshot of everything derived from the catalogue, one row for each entry."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ..materials.errors import NotFoundError
from ..model.embedder import Embedder
from ..model.property_predictor import PropertyPredictor
from .entry import Entry
from .files import read_array, read_table
from .shards import Shard, Shards
from .vectors import MODALITIES

# Raise it whenever a derived file changes its layout or meaning, and indexes are built anew.
LAYOUT = 3
POINTER, MANIFEST, TABLE = "CURRENT", "manifest.json", "table.arrow"


def current_folder(root: Path) -> Path | None:
    try:
        return root / (root / POINTER).read_text(encoding="utf-8")
    except FileNotFoundError:
        return None


def stamp_of(embedder: Embedder, predictor: PropertyPredictor) -> dict[str, Any]:
    """What a generation's manifest must say for these models to use it."""
    return {
        "layout": LAYOUT,
        "checkpoint": embedder.fingerprint,
        "predictors": predictor.fingerprint,
    }


def manifest_of(folder: Path) -> dict[str, Any]:
    """The stamp, and the names of the generation's `shards`."""
    return json.loads((folder / MANIFEST).read_bytes())


def made_with(folder: Path, stamp: dict[str, Any]) -> bool:
    return stamp.items() <= manifest_of(folder).items()


class Generation:
    """Searches need nothing else. Every file is mapped at once, so it outlives their removal."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.table = read_table(folder / TABLE)
        self.sketches = read_array(folder / "sketches.npy")
        self.fractions = read_array(folder / "fractions.npy")  # (atomic number, row)
        self._columns: dict[str, np.ndarray] = {}
        self._equal_rows: dict[str, RowsByValue] = {}
        parts = [Shard(folder.with_name(name)) for name in manifest_of(folder)["shards"]]
        self.shards = Shards(parts, self["place"])
        self.lines, self.predictions = map(self.shards.records, ("lines", "predictions"))
        self.indexes = {name: self.shards.index(name) for name in MODALITIES}

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, column: str) -> np.ndarray:
        if column not in self._columns:
            self._columns[column] = self.table[column].to_numpy()
        return self._columns[column]

    def is_predicted(self, name: str) -> np.ndarray:
        """The rows whose value of a property is a prediction."""
        flag = f"{name}_predicted"
        return self[flag] if flag in self.table.column_names else self.mask([])

    def entry(self, row: int) -> Entry:
        return self.shards.entry(row)

    def rows_by(self, column: str) -> "RowsByValue":
        if column not in self._equal_rows:
            self._equal_rows[column] = RowsByValue(self.table[column])
        return self._equal_rows[column]

    def row_of(self, material_id: str) -> int:
        try:
            return int(self.rows_by("id")[material_id][0])
        except KeyError:
            raise NotFoundError(f"The catalogue has no material {material_id[:60]!r}.") from None

    def mask(self, rows: np.ndarray | list[int]) -> np.ndarray:
        mask = np.zeros(len(self), bool)
        mask[rows] = True
        return mask

    def first_of_each_phase(self, rows: np.ndarray) -> np.ndarray:
        """The places in `rows` that remain when later entries of a phase are dropped."""
        return np.sort(np.unique(self["phase"][rows], return_index=True)[1])

    def nearest_phases(
        self, modality: str, query: np.ndarray, count: int, allowed: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The nearest entry of each of the `count` nearest phases, and its cosine."""
        depth = 4 * count + 64
        while True:
            rows, scores = self.indexes[modality].search(query, depth, allowed)
            kept = self.first_of_each_phase(rows)[:count]
            if len(kept) == count or len(rows) < depth:
                return rows[kept], scores[kept]
            depth *= 4


class RowsByValue(Mapping[str, np.ndarray]):
    """The rows that have each value of a text column."""

    def __init__(self, column: pa.ChunkedArray) -> None:
        encoded = column.combine_chunks().dictionary_encode()
        codes = encoded.indices.to_numpy()
        self._codes = {value: code for code, value in enumerate(encoded.dictionary.to_pylist())}
        self._rows = np.argsort(codes, kind="stable")
        self._starts = np.append(0, np.bincount(codes).cumsum())

    def __getitem__(self, value: str) -> np.ndarray:
        code = self._codes[value]
        return self._rows[self._starts[code] : self._starts[code + 1]]

    def __iter__(self) -> Iterator[str]:
        return iter(self._codes)

    def __len__(self) -> int:
        return len(self._codes)
