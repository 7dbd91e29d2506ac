"""The one class behind the service, the command line and users' own scripts."""

import os
import threading
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from platformdirs import user_data_path

from ..index.builder import build_generation, is_current
from ..index.catalogue import Catalogue
from ..index.generation import Generation, current_folder, made_with
from ..index.importer import ImportReport, import_source
from ..index.options import PatternOptions, StructureOptions, TextOptions
from ..index.pattern_search import embed_scan, search_pattern, settle_wavelength
from ..index.results import (
    Classification,
    Embedding,
    Material,
    PatternResult,
    StructureResult,
    TextResult,
)
from ..index.searchable import Searchable
from ..index.structure_search import embed_cell, search_structure
from ..index.text_search import check_text, search_text
from ..materials.errors import InputError, NotReadyError
from ..materials.pattern_files import read_pattern
from ..materials.radiation import parse_wavelength
from ..model.checkpoint import BUNDLED
from ..model.embedder import Embedder
from .inputs import PatternInput, StructureFile, StructureInput, as_cell, as_scan

MAX_LABELS = 100


class Library:
    """A catalogue with its indexes and model. One instance can serve many threads.

    `home` and `checkpoint` default to MATCLIP_HOME and MATCLIP_CHECKPOINT, and those to the user's
    data folder and the bundled model. Searches take the fields of their options class as keywords.
    """

    def __init__(
        self, home: str | Path | None = None, checkpoint: str | Path | None = None
    ) -> None:
        self.home = Path(
            home or os.environ.get("MATCLIP_HOME") or user_data_path("matclip")
        ).absolute()
        self.checkpoint = Path(checkpoint or os.environ.get("MATCLIP_CHECKPOINT") or BUNDLED)
        self.catalogue = Catalogue(self.home / "catalogue.sqlite")
        self._indexes = self.home / "index"
        self._current: Searchable | None = None
        self._switching = threading.Lock()

    @cached_property
    def embedder(self) -> Embedder:
        return Embedder(self.checkpoint)

    def import_source(self, source: str | Path, progress: bool = False) -> ImportReport:
        """Adds "amcsd", a Parquet file, a CIF or a folder of either, and leaves it searchable."""
        with self._writing():
            report = import_source(self.catalogue, source, progress)
            self._update_index(progress)
        return report

    def reindex(self, progress: bool = False) -> None:
        """Embeds the whole catalogue again."""
        if not self.catalogue.sources():
            raise NotReadyError("The catalogue is empty. Run `matclip import amcsd` first.")
        with self._writing():
            build_generation(self.catalogue, self._indexes, self.embedder, False, progress)

    def make_ready(self, progress: bool = False) -> None:
        """Imports the starter catalogue into an empty one, and indexes with this checkpoint.

        An index that is merely behind is left to the import that is bringing it up to date.
        """
        folder = current_folder(self._indexes)
        if folder and made_with(folder, self.embedder.fingerprint):
            return
        with self._writing():
            # With no index yet, an import of the starter catalogue may have been cut short.
            if not folder and self.catalogue.sources() <= {"amcsd"}:
                import_source(self.catalogue, "amcsd", progress)
            self._update_index(progress)

    def warm_up(self) -> None:
        """Runs each search once, so that no user waits for kernels to compile or tables to load."""
        material = self.material(self.searchable.generation["id"][0])
        lines = "".join(f"{r.two_theta} {r.intensity}\n" for r in material.pattern.reflections)
        self.identify(
            read_pattern(f"20 1\n{lines}".encode(), peaks=True), wavelength="Cu", max_phases=2
        )
        self.search_structure(StructureFile(material.cif.encode()))
        self.search_text("cubic oxides")

    def _writing(self) -> FileLock:
        return FileLock(self.home / "write.lock")

    def _update_index(self, progress: bool) -> None:
        current = is_current(self.catalogue, self._indexes, self.embedder.fingerprint)
        if not current and self.catalogue.sources():
            build_generation(self.catalogue, self._indexes, self.embedder, True, progress)

    @property
    def searchable(self) -> Searchable:
        """The newest generation that this checkpoint made. A search keeps the one it began with."""
        folder = current_folder(self._indexes)
        if folder is None:
            raise NotReadyError("There is nothing to search yet. Run `matclip import amcsd`.")
        with self._switching:
            outdated = self._current is None or self._current.generation.folder != folder
            if outdated and made_with(folder, self.embedder.fingerprint):
                self._current = Searchable(self.catalogue, Generation(folder), self.embedder)
            if self._current is None:
                raise NotReadyError(
                    "The index was made with another checkpoint. Run `matclip index`."
                )
            return self._current

    def source_counts(self) -> dict[str, int]:
        """How many searchable entries each source has."""
        return {
            name: len(rows) for name, rows in self.searchable.generation.rows_by("source").items()
        }

    def identify(self, pattern: PatternInput, **options: Any) -> PatternResult:
        """The phases in a scan. See `PatternOptions`."""
        return search_pattern(self.searchable, as_scan(pattern), PatternOptions(**options))

    def search_structure(self, structure: StructureInput, **options: Any) -> StructureResult:
        """See `StructureOptions`."""
        cell, notes = as_cell(structure)
        return search_structure(self.searchable, cell, StructureOptions(**options), notes)

    def search_text(self, text: str, **options: Any) -> TextResult:
        """See `TextOptions`."""
        return search_text(self.searchable, text, TextOptions(**options))

    def material(self, material_id: str, wavelength: float | str = "Cu") -> Material:
        return self.searchable.material(material_id, parse_wavelength(wavelength))

    def embed_pattern(
        self, pattern: PatternInput, wavelength: float | str | None = None
    ) -> Embedding:
        scan = as_scan(pattern)
        settled, _, warnings = settle_wavelength(scan, wavelength)
        vector = embed_scan(self.embedder, scan, settled)
        return self._embedding(vector, [*scan.notes, *warnings])

    def embed_structure(self, structure: StructureInput) -> Embedding:
        cell, notes = as_cell(structure)
        return self._embedding(embed_cell(self.embedder, cell), notes)

    def embed_text(self, text: str) -> Embedding:
        return self._embedding(self.embedder.texts([check_text(text)])[0], [])

    def classify_pattern(
        self, pattern: PatternInput, labels: Sequence[str], wavelength: float | str | None = None
    ) -> Classification:
        """Zero-shot: how well each of the caller's own labels describes the pattern."""
        return self._classify(self.embed_pattern(pattern, wavelength), labels, "pattern_text")

    def classify_structure(
        self, structure: StructureInput, labels: Sequence[str]
    ) -> Classification:
        return self._classify(self.embed_structure(structure), labels, "crystal_text")

    def _embedding(self, vector: np.ndarray, warnings: list[str]) -> Embedding:
        return Embedding(
            embedding=vector.tolist(), checkpoint=self.embedder.fingerprint, warnings=warnings
        )

    def _classify(self, subject: Embedding, labels: Sequence[str], pair: str) -> Classification:
        labels = list(dict.fromkeys(check_text(label).strip() for label in labels))
        if not 2 <= len(labels) <= MAX_LABELS:
            raise InputError(f"Give from 2 to {MAX_LABELS} different labels.")
        probabilities = self.embedder.label_probabilities(
            np.array([subject.embedding]), labels, pair
        )[0]
        unknown = [label for label in labels if not self.embedder.knows_any_word(label)]
        return Classification(
            probabilities=dict(
                sorted(zip(labels, probabilities.tolist(), strict=True), key=lambda p: -p[1])
            ),
            warnings=subject.warnings
            + [f"The model knows no word of {label!r}." for label in unknown],
        )
