"""Derives a new generation from the catalogue, and switches to it in one step."""

import json
import os
import shutil
import uuid
from collections import defaultdict
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from tqdm import tqdm

from ..materials.description import describe
from ..materials.elements import MAX_Z, crustal_rarity, element_table
from ..materials.framework import Framework
from ..materials.lines import LINES, strongest_lines
from ..materials.screening import SKETCH, sketch_of
from ..model.embedder import Embedder
from ..model.graphs import Graphs
from ..model.property_predictor import PREDICTION, PropertyPredictor
from .catalogue import Catalogue
from .entry import PROPERTY_UNITS, Entry
from .generation import (
    MANIFEST,
    POINTER,
    TABLE,
    Generation,
    current_folder,
    made_with,
    stamp_of,
)
from .phase_columns import phase_columns
from .phases import group_phases
from .predicted import filled_columns
from .vectors import MODALITIES, write_index

BATCH = 256
RECORDS = {"lines": LINES, "sketches": SKETCH, "predictions": PREDICTION}
MAX_BULK, MAX_SHEAR = 480, 580  # GPa, a tenth above diamond's

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Builder:
    """The caller holds the write lock."""

    catalogue: Catalogue
    root: Path
    embedder: Embedder
    predictor: PropertyPredictor

    @property
    def stamp(self) -> dict[str, Any]:
        return stamp_of(self.embedder, self.predictor)

    def usable_folder(self) -> Path | None:
        """The current generation, if these models made it."""
        folder = current_folder(self.root)
        return folder if folder and made_with(folder, self.stamp) else None

    def is_current(self) -> bool:
        if not (folder := self.usable_folder()):
            return False
        indexed = pq.read_table(folder / TABLE, columns=["key", "digest"])
        return np.array_equal(np.column_stack(indexed.columns), self.catalogue.keys_and_digests())

    def build(self, reuse: bool = True, progress: bool = False) -> None:
        """With `reuse`, entries that have not changed keep their vectors and predictions."""
        self.root.mkdir(parents=True, exist_ok=True)
        # The last generation stays until now, for a reader that had just read the old pointer.
        for folder in self.root.iterdir():
            if folder.is_dir() and folder != current_folder(self.root):
                shutil.rmtree(folder, ignore_errors=True)
        previous = self.usable_folder() if reuse else None
        columns, arrays = self._derive(Generation(previous) if previous else None, progress)

        folder = self.root / uuid.uuid4().hex[:12]
        folder.mkdir()
        pq.write_table(pa.table(columns), folder / TABLE)
        for name, array in arrays.items():
            if name in MODALITIES:
                write_index(array, folder / f"{name}.faiss")
            else:
                np.save(folder / f"{name}.npy", array)
        (folder / MANIFEST).write_text(json.dumps(self.stamp), encoding="utf-8")
        (folder / POINTER).write_text(folder.name, encoding="utf-8")
        for file in folder.iterdir():
            with file.open("rb+") as handle:
                os.fsync(handle.fileno())
        (folder / POINTER).replace(self.root / POINTER)

    def _derive(self, old: Generation | None, progress: bool) -> tuple[Arrays, Arrays]:
        """The table's columns, and the larger arrays."""
        keys, digests = self.catalogue.keys_and_digests().T
        count = len(keys)
        arrays: Arrays = {name: np.zeros(count, kind) for name, kind in RECORDS.items()}
        arrays |= {name: np.zeros((count, self.embedder.size), np.float32) for name in MODALITIES}
        fresh = _copy_unchanged(old, keys, digests, arrays) if old else np.ones(count, bool)
        fractions = np.zeros((count, MAX_Z + 1), np.float32)
        cells: dict[str, list[Any]] = defaultdict(list)
        with tqdm(desc="Indexing", total=count, unit=" entries", disable=not progress) as bar:
            for rows in np.split(np.arange(count), range(BATCH, count, BATCH)):
                entries = list(self.catalogue.entries(keys[rows]))
                for row, entry in zip(rows, entries, strict=True):
                    fractions[row] = entry.amounts / entry.amounts.sum()
                    for name, value in _table_row(entry).items():
                        cells[name].append(value)
                if fresh[rows].any():
                    for name, values in self._compute(list(compress(entries, fresh[rows]))).items():
                        arrays[name][rows[fresh[rows]]] = values
                bar.update(len(rows))

        columns = {"key": keys, "digest": digests} | {
            name: np.array(values, object if isinstance(values[0], str) else None)
            for name, values in cells.items()
        }
        columns["phase"] = group_phases(columns, fractions, arrays["lines"])
        columns |= phase_columns(columns, fractions)
        columns |= filled_columns(columns, arrays["predictions"], fractions, self.predictor)
        return columns, arrays | {"fractions": np.ascontiguousarray(fractions.T)}

    def _compute(self, entries: list[Entry]) -> Arrays:
        cells = [entry.cell for entry in entries]
        lines, graphs = np.stack([strongest_lines(cell) for cell in cells]), Graphs.of(cells)
        from_dft = np.array([entry.provenance.method == "dft" for entry in entries])
        amounts = np.array([entry.amounts for entry in entries])
        return {
            "lines": lines,
            "sketches": np.stack([sketch_of(record) for record in lines]),
            "predictions": self.predictor.predict(graphs, cells, amounts),
            "structure": self.embedder.structures(graphs, lines),
            "xrd": self.embedder.expected_patterns(lines, from_dft),
            "text": self.embedder.texts([describe(entry.facts()) for entry in entries]),
        }


def _copy_unchanged(
    old: Generation, keys: np.ndarray, digests: np.ndarray, arrays: Arrays
) -> np.ndarray:
    """Fills `arrays` where it can, and returns the rows that are still to be computed."""
    places = np.searchsorted(old["key"], keys).clip(max=len(old) - 1)
    kept = (old["key"][places] == keys) & (old["digest"][places] == digests)
    for name, array in arrays.items():
        rows = places[kept]
        array[kept] = (
            old.indexes[name].vectors(rows) if name in MODALITIES else getattr(old, name)[rows]
        )
    return ~kept


def _table_row(entry: Entry) -> dict[str, Any]:
    provenance, crystal = entry.provenance, entry.cell.crystal
    electronegativities = element_table().electronegativities
    present = np.flatnonzero(entry.amounts).tolist()
    return {
        "id": provenance.id,
        "source": provenance.source,
        "formula": entry.formula,
        "name": provenance.name or "",
        "structure_types": "|".join(entry.structure_types),
        "spacegroup": entry.cell.spacegroup,
        "signature": Framework.of(entry.cell).signature_code,
        "volume": crystal.volume,
        "stoichiometric": "." not in entry.formula,
        "element_count": len(present),
        "anion": max(present, key=electronegativities.__getitem__),
        "element_rarity": float(crustal_rarity()[present].max()),
        "from_dft": provenance.method == "dft",
        "ambient": provenance.ambient is True,
        "observed": provenance.observed is True,
        "hypothetical": provenance.observed is False,
    } | _searchable_properties(entry)


def _searchable_properties(entry: Entry) -> dict[str, float]:
    """NaN where a value is missing, or is a failed calculation that must not win a search."""
    values = {name: float(entry.properties.get(name, (np.nan,))[0]) for name in PROPERTY_UNITS}
    bulk, shear = values["bulk_modulus"], values["shear_modulus"]
    if bulk <= 0 or shear <= 0 or bulk > MAX_BULK or shear > MAX_SHEAR or shear > 2 * bulk:
        values["bulk_modulus"] = values["shear_modulus"] = np.nan
    return values
