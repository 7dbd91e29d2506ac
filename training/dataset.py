"""Prepared structures, with their lines and graphs built on arrival."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from tqdm import tqdm

from ..materials.crystal import Crystal, StandardCell
from ..materials.description import Facts
from ..materials.elements import ElementTable
from ..materials.lines import strongest_lines
from ..model.graphs import Graphs
from ..model.tokenizer import Tokenizer

STRUCTURES_FILE, TABLES_FILE, ARRAYS_FILE = "structures.parquet", "tables.json", "arrays.npz"
POSITION_STEPS = 12 * 1024  # thirds and quarters stay exact, and so do the absences they cause


@dataclass(frozen=True, eq=False)
class Dataset:
    table: ElementTable
    blank_tokenizer: Tokenizer
    columns: dict[str, np.ndarray]
    facts: list[Facts]
    amounts: list[dict[str, float]]
    lines: np.ndarray
    graphs: Graphs

    def rows(self, split_column: str, split: str) -> np.ndarray:
        return np.flatnonzero(self.columns[split_column] == split)


def load_dataset(folder: Path, progress: bool = False) -> Dataset:
    tables = json.loads((folder / TABLES_FILE).read_bytes())
    table, spacegroups = ElementTable(**tables["elements"]), tables["spacegroups"]
    structures = pq.read_table(folder / STRUCTURES_FILE)
    arrays = _arrays(folder, structures, table, progress)
    facts, amounts = [], []
    described = ["formula", "spacegroup", "name", "title", "structure_types", "properties"]
    for row in structures.select([*described, "numbers"]).to_pylist():
        amounts.append(
            {table.symbols[z]: row["numbers"].count(z) for z in sorted(set(row["numbers"]))}
        )
        facts.append(
            Facts(
                row["formula"],
                row["spacegroup"],
                spacegroups[str(row["spacegroup"])],
                row["name"],
                row["title"],
                json.loads(row["structure_types"]),
                json.loads(row["properties"]),
            )
        )
    symbols = table.symbols[1:]
    tokenizer = Tokenizer(
        [],
        dict(zip(table.names[1:], symbols, strict=True)),
        dict(zip(symbols, table.masses[1:], strict=True)),
        sorted(spacegroups.values()),
    )
    names = ("id", "phase", "from_dft", "observed", "split", "stable_split", "gap_release")
    columns = {name: np.array(structures[name].to_pylist()) for name in names}
    return Dataset(table, tokenizer, columns, facts, amounts, arrays.pop("lines"), Graphs(**arrays))


def _arrays(
    folder: Path, structures: pa.Table, table: ElementTable, progress: bool
) -> dict[str, np.ndarray]:
    cache = folder / ARRAYS_FILE
    if cache.exists() and cache.stat().st_mtime >= (folder / STRUCTURES_FILE).stat().st_mtime:
        return dict(np.load(cache))
    lines = []

    def cells() -> Iterator[StandardCell]:
        for cell in tqdm(
            _cells(structures), "Lines and graphs", len(structures), disable=not progress
        ):
            lines.append(strongest_lines(cell, table))
            yield cell

    arrays = Graphs.of(cells()).arrays() | {"lines": np.stack(lines)}
    partial = folder / f"partial-{ARRAYS_FILE}"
    np.savez(partial, allow_pickle=False, **arrays)
    partial.replace(cache)
    return arrays


def _cells(structures: pa.Table) -> Iterator[StandardCell]:
    for batch in structures.to_batches(4096):
        for row in batch.to_pylist():
            lattice = np.frombuffer(row["lattice"], "<f4").astype(float).reshape(3, 3)
            numbers = np.frombuffer(row["numbers"], "u1").astype(np.int64)
            steps = np.frombuffer(row["positions"], "<u2").reshape(3, -1)
            positions = np.ascontiguousarray(steps.T / POSITION_STEPS)
            if row["disorder"]:
                disorder = np.frombuffer(row["disorder"], "<f2").astype(float).reshape(2, -1)
                crystal = Crystal(lattice, numbers, positions, *disorder)
            else:
                crystal = Crystal.ordered(lattice, numbers, positions)
            orbits = np.frombuffer(row["orbits"], "<u2").astype(np.int64)
            # Training labels no line, so the conventional cell is not needed.
            yield StandardCell(crystal, row["spacegroup"], np.eye(3, dtype=np.int64), orbits)
