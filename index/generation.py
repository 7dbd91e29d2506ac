"""An immutable snapshot of everything derived from the catalogue, one row for each entry."""

import json
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq

from ..materials.errors import NotFoundError
from ..model.embedder import Embedder
from ..model.property_predictor import PropertyPredictor
from .vectors import MODALITIES, VectorIndex

# Raise it whenever a derived file changes its layout or meaning, and indexes are built anew.
LAYOUT = 1
POINTER, MANIFEST, TABLE = "CURRENT", "manifest.json", "table.parquet"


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


def made_with(folder: Path, stamp: dict[str, Any]) -> bool:
    return json.loads((folder / MANIFEST).read_bytes()) == stamp


class Generation:
    """Every file is opened at once, so a generation outlives the removal of its folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        table = pq.read_table(folder / TABLE)
        self.columns = {name: table[name].to_numpy() for name in table.column_names}
        self.lines, self.sketches, self.predictions, self.fractions = (
            np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r"))
            for name in (
                "lines",
                "sketches",
                "predictions",
                "fractions",
            )  # fractions: (atomic number, row)
        )
        self.indexes = {name: VectorIndex(folder / f"{name}.faiss") for name in MODALITIES}
        self._equal_rows: dict[str, dict[str, np.ndarray]] = {}

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, column: str) -> np.ndarray:
        return self.columns[column]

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
