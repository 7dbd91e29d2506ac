"""Derives a new generation from the catalogue, and switches to it in one step."""

import json
import shutil
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ..model.embedder import Embedder
from ..model.property_predictor import PropertyPredictor
from .catalogue import Catalogue
from .deriving import Deriver
from .files import sync, write_table
from .generation import (
    MANIFEST,
    POINTER,
    TABLE,
    Generation,
    current_folder,
    made_with,
    manifest_of,
    stamp_of,
)
from .shards import Shard, Shards, write_shard
from .table import table_columns

# The main shard is written again once the entries outside it, and the dead ones in it, pass this.
STRAY_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class Builder:
    root: Path
    embedder: Embedder
    predictor: PropertyPredictor

    @property
    def stamp(self) -> dict[str, Any]:
        return stamp_of(self.embedder, self.predictor)

    def newest(self, held: Generation | None = None) -> Generation | None:
        """The current generation, if these models made it. `held` is not opened again."""
        while folder := current_folder(self.root):
            if held and held.folder == folder:
                return held
            try:
                return Generation(folder) if made_with(folder, self.stamp) else None
            except FileNotFoundError:
                # Either later builds have cleared it away already, or someone else has.
                if current_folder(self.root) == folder:
                    break
        return None

    def indexed_ids(self) -> set[str]:
        generation = self.newest()
        return set(generation["id"].tolist()) if generation else set()

    def update(self, catalogue: Catalogue, reuse: bool = True, progress: bool = False) -> None:
        """The caller holds the write lock. With `reuse`, unchanged entries are not redone."""
        keys, digests = catalogue.keys_and_digests().T
        old = self.newest() if reuse else None
        old_rows = np.full(len(keys), -1)
        if old:
            rows = np.searchsorted(old["key"], keys).clip(max=len(old) - 1)
            same = (old["key"][rows] == keys) & (old["digest"][rows] == digests)
            if same.all() and len(old) == len(keys):
                return
            old_rows[same] = rows[same]
        self.root.mkdir(parents=True, exist_ok=True)
        # The outgoing generation stays until the next build, for replicas on a network disk.
        outgoing = self._in_use()
        self._clear_all_but(outgoing)
        try:
            if len(keys):
                deriver = Deriver(catalogue, self.embedder, self.predictor, progress)
                shards = self._shards(deriver, keys, old, old_rows)
                self._publish(shards, {"key": keys, "digest": digests}, old, old_rows)
            else:
                (self.root / POINTER).unlink(missing_ok=True)
        finally:
            self._clear_all_but(outgoing | self._in_use())

    def _shards(
        self, deriver: Deriver, keys: np.ndarray, old: Generation | None, old_rows: np.ndarray
    ) -> Shards:
        """The old main shard while it is still most of the catalogue, and one for the rest."""
        parts, places = [], np.full(len(keys), -1)
        if old:
            main = old.shards.parts[0]
            inside = (old_rows >= 0) & (old.shards.owners[old_rows] == 0)
            if len(main) + len(keys) - 2 * inside.sum() <= STRAY_SHARE * len(main):
                parts, places = [main], np.where(inside, old.shards.places[old_rows], -1)
        if len(rest := np.flatnonzero(places < 0)):
            folder = self._new_folder("shard")
            write_shard(folder, *deriver.derive(keys[rest], old, old_rows[rest]))
            sync(*folder.iterdir())
            places[rest] = sum(map(len, parts)) + np.arange(len(rest))
            parts.append(Shard(folder))
        return Shards(parts, places)

    def _publish(
        self,
        shards: Shards,
        columns: dict[str, np.ndarray],
        old: Generation | None,
        old_rows: np.ndarray,
    ) -> None:
        rows, folder = np.arange(len(old_rows)), self._new_folder("generation")
        fractions = shards.records("fractions")[rows]
        columns = columns | {"place": shards.places}
        columns |= table_columns(shards, fractions, self.predictor.experimental_gap, old, old_rows)
        folder.mkdir()
        write_table(pa.table(columns), folder / TABLE)
        # Searches sweep these two whole, so they are laid out by row and not by shard.
        np.save(folder / "fractions.npy", np.ascontiguousarray(fractions.T))
        np.save(folder / "sketches.npy", shards.records("sketches")[rows])
        manifest = self.stamp | {"shards": [part.name for part in shards.parts]}
        (folder / MANIFEST).write_text(json.dumps(manifest), encoding="utf-8")
        (folder / POINTER).write_text(folder.name, encoding="utf-8")
        sync(*folder.iterdir())
        (folder / POINTER).replace(self.root / POINTER)

    def _new_folder(self, kind: str) -> Path:
        return self.root / f"{kind}-{uuid.uuid4().hex[:12]}"

    def _in_use(self) -> set[str]:
        folder = current_folder(self.root)
        if not folder or not (folder / MANIFEST).exists():
            return set()
        return {folder.name, *manifest_of(folder).get("shards", ())}

    def _clear_all_but(self, names: set[str]) -> None:
        for folder in self.root.iterdir():
            if folder.is_dir() and folder.name not in names:
                shutil.rmtree(folder, ignore_errors=True)
