"""An immutable snapshot of everything derived from the catalogue, one row for each entry."""

import json
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ..materials.errors import NotFoundError
from ..model.embedder import Embedder
from ..model.property_predictor import PropertyPredictor
from .entry import Entry
from .files import read_array, read_table
from .shards import Shard, Shards
from .vectors import MODALITIES

# Raise it whenever a derived file changes its layout or meaning, and indexes are built anew.
LAYOUT = 2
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
        self._equal_rows: dict[str, dict[str, np.ndarray]] = {}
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

    def rows_by(self, column: str) -> dict[str, np.ndarray]:
        """The rows that have each value of a text column."""
        if column not in self._equal_rows:
            rows: dict[str, list[int]] = {}
            for row, value in enumerate(self[column].tolist()):
                rows.setdefault(value, []).append(row)
            self._equal_rows[column] = {value: np.array(r) for value, r in rows.items()}
        return self._equal_rows[column]

    def row_of(self, material_id: str) -> int:
        try:
            return self._id_rows[material_id]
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

    @cached_property
    def _id_rows(self) -> dict[str, int]:
        return {material_id: row for row, material_id in enumerate(self["id"].tolist())}
