"""Writes a catalogue as the compact files that training starts from.

They need no pymatgen, FAISS or catalogue to be read, so they can be copied to a bare GPU host.
"""

import json
import zlib
from collections import Counter, defaultdict
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from tqdm import tqdm

from ..index.catalogue import Catalogue
from ..index.entry import Entry
from ..materials.composition import heavy_fractions
from ..materials.elements import element_table
from ..materials.errors import NotReadyError
from ..materials.spacegroups import spacegroup_symbols, unhanded
from .dataset import POSITION_STEPS, STRUCTURES_FILE, TABLES_FILE

HELD_OUT_SHARE = 20  # with no splits given, one formula in this many goes to each of val and test


def prepare(
    catalogue: Catalogue, folder: Path, progress: bool = False, only_held_out: bool = False
) -> None:
    keys = catalogue.keys_and_digests()[:, 0]
    if not len(keys):
        raise NotReadyError("The catalogue is empty. Run `matclip import` first.")
    entries = tqdm(catalogue.entries(keys), "Preparing", len(keys), disable=not progress)
    rows = [_row(entry) for entry in entries]
    _assign_phases(rows)
    _assign_splits(rows)
    if only_held_out:
        rows = [row for row in rows if row["split"] != "train"] or rows[:1]
    folder.mkdir(parents=True, exist_ok=True)
    tables = {"elements": asdict(element_table()), "spacegroups": spacegroup_symbols()}
    (folder / TABLES_FILE).write_text(json.dumps(tables), encoding="utf-8")
    partial = folder / f"{STRUCTURES_FILE}.partial"
    pq.write_table(pa.Table.from_pylist(rows), partial, compression="zstd", compression_level=12)
    partial.replace(folder / STRUCTURES_FILE)


def _row(entry: Entry) -> dict[str, Any]:
    crystal, provenance = entry.cell.crystal, entry.provenance
    composition = zlib.crc32(heavy_fractions(crystal.amounts).round(2).tobytes())
    refined = (crystal.occupancies != 1).any() or np.isfinite(crystal.b_factors).any()
    steps = np.rint(crystal.positions * POSITION_STEPS) % POSITION_STEPS
    facts = entry.facts()
    return {
        "id": provenance.id,
        "composition": composition,
        "from_dft": provenance.method == "dft",
        "observed": bool(provenance.observed) and provenance.ambient is not False,
        "split": provenance.split,
        "stable_split": provenance.stable_split,
        "gap_release": provenance.gap_release,
        "formula": entry.formula,
        "spacegroup": entry.cell.spacegroup,
        "name": facts.name,
        "title": facts.title,
        "structure_types": json.dumps(facts.structure_types),
        "properties": json.dumps({k: round(v, 4) for k, v in facts.properties.items()}),
        "lattice": crystal.lattice.round(12).astype("<f4").tobytes(),
        "numbers": crystal.numbers.astype("u1").tobytes(),
        "positions": steps.astype("<u2").T.tobytes(),
        "orbits": entry.cell.orbits.astype("<u2").tobytes(),
        "disorder": np.array([crystal.occupancies, crystal.b_factors], "<f2").tobytes()
        * int(refined),
    }


def _assign_phases(rows: list[dict[str, Any]]) -> None:
    """One number for all entries of a phase. An impure mineral goes with its usual composition."""
    compositions: dict[str, Counter[int]] = defaultdict(Counter)
    for row in rows:
        compositions[row["name"]][row["composition"]] += 1
    usual = {name: seen.most_common(1)[0][0] for name, seen in compositions.items() if name}
    phases: dict[tuple[Any, int], int] = {}
    for row in rows:
        key = (usual.get(row["name"], row["composition"]), unhanded(row["spacegroup"]))
        row["phase"] = phases.setdefault(key, len(phases))


def _assign_splits(rows: list[dict[str, Any]]) -> None:
    """Entries with no split follow their formula, so that nothing held out is trained on."""
    given = {row["composition"]: row["split"] for row in rows if row["split"] in ("val", "test")}
    for row in rows:
        composition = row.pop("composition")
        if row["split"]:
            continue
        by_hash = {0: "val", 1: "test"}.get(composition % HELD_OUT_SHARE, "train")
        row["split"] = given.get(composition, "train") if given else by_hash
