"""Works out the content of a shard: vectors, lines, predictions and columns for each entry."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from tqdm import tqdm

from ..materials.description import describe
from ..materials.lines import strongest_lines
from ..materials.screening import sketch_of
from ..model.embedder import Embedder
from ..model.graphs import Graphs
from ..model.property_predictor import PropertyPredictor
from .catalogue import Catalogue
from .entry import Entry
from .entry_columns import entry_columns
from .generation import Generation
from .records import row_of
from .shards import RECORDS, TABLES, stacked
from .vectors import MODALITIES

BATCH = 256

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Deriver:
    catalogue: Catalogue
    embedder: Embedder
    predictor: PropertyPredictor
    progress: bool = False

    def derive(
        self, keys: np.ndarray, old: Generation | None, old_rows: np.ndarray
    ) -> tuple[Arrays, dict[str, pa.Table]]:
        """`old_rows` is where `old` has each entry unchanged, or -1. Those are copied."""
        kinds = RECORDS | dict.fromkeys(MODALITIES, np.dtype((np.float32, self.embedder.size)))
        arrays = {name: np.zeros(len(keys), kind) for name, kind in kinds.items()}
        tables: dict[str, list[pa.Table]] = {name: [] for name in TABLES}
        kept, fresh = np.flatnonzero(old_rows >= 0), np.flatnonzero(old_rows < 0)
        if old:
            rows = old_rows[kept]
            for name in RECORDS:
                arrays[name][kept] = old.shards.records(name)[rows]
            for name in MODALITIES:
                arrays[name][kept] = old.indexes[name].vectors(rows)
            for name in TABLES:
                tables[name].append(old.shards.table(name, rows))
        with tqdm(None, "Indexing", len(fresh), unit=" entries", disable=not self.progress) as bar:
            for start in range(0, len(fresh), BATCH):
                rows = fresh[start : start + BATCH]
                entries = list(self.catalogue.entries(keys[rows]))
                for name, values in self._compute(entries).items():
                    arrays[name][rows] = values
                for name, make_row in zip(TABLES, (row_of, entry_columns), strict=True):
                    tables[name].append(pa.Table.from_pylist(list(map(make_row, entries))))
                bar.update(len(rows))
        order = np.argsort(np.concatenate([kept, fresh]))
        return arrays, {name: stacked(parts).take(order) for name, parts in tables.items()}

    def _compute(self, entries: list[Entry]) -> Arrays:
        cells = [entry.cell for entry in entries]
        lines, graphs = np.stack([strongest_lines(cell) for cell in cells]), Graphs.of(cells)
        from_dft = np.array([entry.provenance.method == "dft" for entry in entries])
        amounts = np.array([entry.amounts for entry in entries])
        return {
            "lines": lines,
            "sketches": np.stack([sketch_of(record) for record in lines]),
            "predictions": self.predictor.predict(graphs, cells, amounts),
            "fractions": amounts / amounts.sum(axis=1, keepdims=True),
            "structure": self.embedder.structures(graphs, lines),
            "xrd": self.embedder.expected_patterns(lines, from_dft),
            "text": self.embedder.texts([describe(entry.facts()) for entry in entries]),
        }
