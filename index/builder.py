"""Derives a new generation from the catalogue, and switches to it in one step."""

import json
import os
import shutil
import uuid
from collections import defaultdict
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
from .catalogue import Catalogue
from .entry import PROPERTY_UNITS, Entry
from .generation import LAYOUT, MANIFEST, POINTER, TABLE, Generation, current_folder, made_with
from .phase_columns import phase_columns
from .phases import group_phases
from .vectors import MODALITIES, write_index

BATCH = 256
MAX_BULK, MAX_SHEAR = 480, 580  # GPa, a tenth above diamond's


def is_current(catalogue: Catalogue, root: Path, checkpoint: str) -> bool:
    folder = current_folder(root)
    if not folder or not made_with(folder, checkpoint):
        return False
    indexed = pq.read_table(folder / TABLE, columns=["key", "digest"])
    return np.array_equal(np.column_stack(indexed.columns), catalogue.keys_and_digests())


def build_generation(
    catalogue: Catalogue, root: Path, embedder: Embedder, reuse: bool = True, progress: bool = False
) -> None:
    """With `reuse`, entries that have not changed keep their vectors. The caller holds the lock."""
    previous = current_folder(root)
    root.mkdir(parents=True, exist_ok=True)
    _remove_all_but(root, previous)  # what a killed build left behind
    folder = root / uuid.uuid4().hex[:12]
    folder.mkdir()
    reusable = reuse and previous and made_with(previous, embedder.fingerprint)
    _write(
        catalogue,
        folder,
        embedder,
        Generation(previous) if reusable and previous else None,
        progress,
    )
    (folder / POINTER).write_text(folder.name, encoding="utf-8")
    for file in folder.iterdir():
        with file.open("rb+") as handle:
            os.fsync(handle.fileno())
    (folder / POINTER).replace(root / POINTER)
    # The one before stays until the next build, for a reader that has just read the old pointer.


def _remove_all_but(root: Path, kept: Path | None) -> None:
    for folder in root.iterdir():
        if folder.is_dir() and folder != kept:
            shutil.rmtree(folder, ignore_errors=True)


def _write(
    catalogue: Catalogue, folder: Path, embedder: Embedder, old: Generation | None, progress: bool
) -> None:
    keys, digests = catalogue.keys_and_digests().T
    count = len(keys)
    lines, sketches = np.zeros(count, LINES), np.zeros(count, SKETCH)
    vectors = {name: np.zeros((count, embedder.size), np.float32) for name in MODALITIES}
    fractions = np.zeros((count, MAX_Z + 1), np.float32)
    cells: dict[str, list[Any]] = defaultdict(list)
    old_rows = np.full(count, -1)
    if old:
        places = np.searchsorted(old["key"], keys).clip(max=len(old) - 1)
        old_rows = np.where(
            (old["key"][places] == keys) & (old["digest"][places] == digests), places, -1
        )
        kept = old_rows >= 0
        lines[kept], sketches[kept] = old.lines[old_rows[kept]], old.sketches[old_rows[kept]]
        for name in MODALITIES:
            vectors[name][kept] = old.indexes[name].vectors(old_rows[kept])

    with tqdm(desc="Indexing", total=count, unit=" entries", disable=not progress) as bar:
        for rows in np.split(np.arange(count), range(BATCH, count, BATCH)):
            entries = list(catalogue.entries(keys[rows]))
            for row, entry in zip(rows, entries, strict=True):
                fractions[row] = entry.cell.crystal.amounts / entry.cell.crystal.occupancies.sum()
                for name, value in _table_row(entry).items():
                    cells[name].append(value)
            fresh = [entry for row, entry in zip(rows, entries, strict=True) if old_rows[row] < 0]
            if fresh:
                new = rows[old_rows[rows] < 0]
                lines[new] = [strongest_lines(entry.cell) for entry in fresh]
                sketches[new] = [sketch_of(record) for record in lines[new]]
                from_dft = np.array([entry.provenance.method == "dft" for entry in fresh])
                vectors["structure"][new] = embedder.structures(
                    Graphs.of(e.cell for e in fresh), lines[new]
                )
                vectors["xrd"][new] = embedder.expected_patterns(lines[new], from_dft)
                vectors["text"][new] = embedder.texts([describe(e.facts()) for e in fresh])
            bar.update(len(rows))

    columns = {"key": keys, "digest": digests} | {
        name: np.array(values, object if isinstance(values[0], str) else None)
        for name, values in cells.items()
    }
    columns["phase"] = group_phases(columns, fractions, lines)
    columns |= phase_columns(columns, fractions)
    pq.write_table(pa.table(columns), folder / TABLE)
    arrays = {"lines": lines, "sketches": sketches, "fractions": np.ascontiguousarray(fractions.T)}
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", array)
    for name in MODALITIES:
        write_index(vectors[name], folder / f"{name}.faiss")
    manifest = {"layout": LAYOUT, "checkpoint": embedder.fingerprint, "materials": count}
    (folder / MANIFEST).write_text(json.dumps(manifest), encoding="utf-8")


def _table_row(entry: Entry) -> dict[str, Any]:
    provenance, crystal = entry.provenance, entry.cell.crystal
    electronegativities = element_table().electronegativities
    present = np.flatnonzero(crystal.amounts).tolist()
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
