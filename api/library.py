"""The one class behind the service, the command line and users' own scripts."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from filelock import FileLock, Timeout
from platformdirs import user_data_path

from ..analysis.properties import predict_properties
from ..analysis.results import Explanation, Prediction, TransitionPrediction
from ..index.backups import back_up, is_backup, restore
from ..index.builder import Builder
from ..index.catalogue import Catalogue
from ..index.generation import current_folder
from ..index.importer import ImportReport, import_source
from ..index.options import PatternOptions, StructureOptions, TextOptions
from ..index.pattern_search import embed_scan, search_pattern, settle_wavelength
from ..index.results import (
    Classification,
    Embedding,
    EmbeddingMap,
    Material,
    PatternResult,
    StructureResult,
    TextResult,
)
from ..index.searchable import Searchable
from ..index.sources.cif_files import cif_loaders
from ..index.sources.loading import Source
from ..index.sources.opening import STARTER, SourceOptions, open_source
from ..index.structure_search import embed_cell, search_structure
from ..index.text_search import check_text, search_text
from ..index.vectors import Modality
from ..materials.errors import InputError, NotFoundError, NotReadyError, StorageError
from ..materials.pattern_files import read_pattern
from ..materials.radiation import parse_wavelength
from ..model.checkpoint import BUNDLED
from ..model.embedder import Embedder
from ..model.property_predictor import PropertyPredictor, predictor_folder
from .inputs import PatternInput, StructureFile, StructureInput, as_cell, as_crystal, as_scan

if TYPE_CHECKING:
    from ..analysis.conductors import ConductorModel
    from ..analysis.transitions import TransitionClassifier

MAX_LABELS = 100
FOREVER = -1


class Library:
    """A catalogue with its indexes and model. One instance can serve many threads.

    The arguments default to MATCLIP_HOME, MATCLIP_CHECKPOINT and MATCLIP_PREDICTORS, and those to
    the user's data folder and the bundled models. Searches take their options as keywords.
    """

    def __init__(
        self,
        home: str | Path | None = None,
        checkpoint: str | Path | None = None,
        predictors: str | Path | None = None,
    ) -> None:
        self.home = Path(
            home or os.environ.get("MATCLIP_HOME") or user_data_path("matclip")
        ).absolute()
        self.checkpoint = Path(checkpoint or os.environ.get("MATCLIP_CHECKPOINT") or BUNDLED)
        predictors = predictors or os.environ.get("MATCLIP_PREDICTORS")
        self.predictors = Path(predictors) if predictors else None
        if self.predictors and not self.predictors.is_dir():
            raise NotReadyError(f"The predictors' folder {self.predictors} does not exist.")
        self._current: Searchable | None = None
        self._switching = threading.Lock()

    @cached_property
    def catalogue(self) -> Catalogue:
        """Searches never open it, so the data folder of a replica can be read-only."""
        return Catalogue(self.home / "catalogue.sqlite")

    @cached_property
    def embedder(self) -> Embedder:
        return Embedder(self.checkpoint)

    @cached_property
    def predictor(self) -> PropertyPredictor:
        return PropertyPredictor(self.predictors)

    @cached_property
    def _builder(self) -> Builder:
        return Builder(self.home / "index", self.embedder, self.predictor)

    def import_source(
        self, source: str | Path, progress: bool = False, **options: Any
    ) -> ImportReport:
        """Adds a database, a file or a folder, and leaves it searchable. See `SourceOptions`."""
        if is_backup(source):
            if any(options.values()):
                raise InputError("An export is imported whole, and takes no options.")
            with self._changing(progress, restoring=True):
                return restore(self.catalogue, Path(source))
        opened = open_source(source, SourceOptions(**options), self.home / "downloads", progress)
        with self._changing(progress):
            return import_source(self.catalogue, opened, progress)

    def add_cif(self, data: bytes, name: str = "", wait: float = FOREVER) -> ImportReport:
        """Adds each structure in a CIF. `wait` is how many seconds to allow another writer."""
        loaders = cif_loaders(data, name)
        with self._changing(wait=wait):
            report = import_source(self.catalogue, Source(loaders, len(loaders)))
        if not report.ids:
            raise InputError(report.skipped[0][1])
        return report

    def remove(self, *ids: str, source: str | None = None, wait: float = FOREVER) -> int:
        """Removes these entries and all of `source`, or none if one is unknown. Gives the count."""
        with self._changing(wait=wait):
            # A removal that was cut short left its entries in the index alone.
            known = self.catalogue.digests().keys() | self._builder.indexed_ids()
            if unknown := [name for name in ids if name not in known]:
                raise NotFoundError(f"The catalogue has no material {unknown[0][:60]!r}.")
            doomed = {*ids, *(self.catalogue.ids_from(source) if source else ())}
            self.catalogue.remove(doomed)
        return len(doomed)

    def export(self, path: str | Path) -> None:
        """Writes the whole catalogue to a new .sqlite file, which `import_source` reads."""
        back_up(self.catalogue, Path(path))

    def reindex(self, progress: bool = False) -> None:
        """Embeds the whole catalogue again."""
        if self.catalogue.is_empty():
            raise NotReadyError("The catalogue is empty. Run `matclip import amcsd` first.")
        with self._changing(progress, reuse=False):
            pass

    def make_ready(self, progress: bool = False) -> None:
        """Imports the starter catalogue into an empty one, and indexes with this checkpoint.

        An index that is merely behind is left to the import that is bringing it up to date.
        """
        if self._builder.newest():
            return
        with self._changing(progress):
            # With no index yet, an import of the starter catalogue may have been cut short.
            if not current_folder(self._builder.root) and self.catalogue.sources() <= {STARTER}:
                starter = open_source(STARTER, SourceOptions(), self.home / "downloads")
                import_source(self.catalogue, starter, progress)

    def warm_up(self) -> None:
        """Runs each search once, so that no user waits for kernels to compile or tables to load."""
        material = self.material(self.searchable.generation["id"][0])
        lines = "".join(f"{r.two_theta} {r.intensity}\n" for r in material.pattern.reflections)
        self.identify(
            read_pattern(f"20 1\n{lines}".encode(), peaks=True), wavelength="Cu", max_phases=2
        )
        self.search_structure(StructureFile(material.cif.encode()))
        self.search_text("cubic oxides")

    @contextmanager
    def _changing(
        self,
        progress: bool = False,
        wait: float = FOREVER,
        reuse: bool = True,
        restoring: bool = False,
    ) -> Iterator[None]:
        """One writer at a time changes the catalogue, and then the index follows it."""
        try:
            with FileLock(self.home / "write.lock", timeout=wait):
                # Following an empty catalogue would wipe an index that others may be serving.
                if (
                    not restoring
                    and current_folder(self._builder.root)
                    and self.catalogue.is_empty()
                ):
                    raise NotReadyError(
                        "This data folder has an index but no catalogue, as a replica does. Make "
                        "the change where the catalogue is, or delete the index to start anew."
                    )
                yield
                self._builder.update(self.catalogue, reuse, progress)
        except Timeout as error:
            raise NotReadyError("Another import is running. Try again when it ends.") from error
        except OSError as error:
            cause = error.strerror or error
            raise StorageError(f"The change was not completed: {cause}.") from error

    @property
    def searchable(self) -> Searchable:
        """The newest generation that this checkpoint made. A search keeps the one it began with."""
        with self._switching:
            held = self._current.generation if self._current else None
            newest = self._builder.newest(held)
            if newest and newest is not held:
                self._current = Searchable(newest, self.embedder)
            if not current_folder(self._builder.root):
                raise NotReadyError("There is nothing to search yet. Run `matclip import amcsd`.")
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

    def predict(self, structure: StructureInput) -> Prediction:
        cell, notes = as_cell(structure)
        prediction = predict_properties(self.predictor, cell)
        prediction.warnings += notes
        return prediction

    def predict_conductor(self, structure: StructureInput) -> Prediction:
        """For (Al,Ga,In)₂O₃ alone. The cell is taken as it is, with no symmetrisation."""
        crystal, notes = as_crystal(structure)
        prediction = self._conductors.predict(crystal)
        prediction.warnings += notes
        return prediction

    def predict_transition(self, structure: StructureInput) -> TransitionPrediction:
        cell, notes = as_cell(structure)
        prediction = self._transitions.predict(cell)
        prediction.warnings += notes
        return prediction

    def explain(
        self, structure: StructureInput, subject: str = "is_metal", threshold: float | None = None
    ) -> Explanation:
        """`subject` is is_metal, or a gap or the formation energy with a `threshold`."""
        from ..analysis.counterfactuals import explain
        from ..analysis.narrator import Narrator

        cell, notes = as_cell(structure)
        explanation = explain(
            self.searchable, cell, predict_properties(self.predictor, cell), subject, threshold
        )
        explanation.warnings += notes
        narrator = Narrator.from_environment()
        return narrator.retell(explanation) if narrator else explanation

    # The specialists' libraries take seconds to import, so they wait until they are asked for.
    @cached_property
    def _conductors(self) -> "ConductorModel":
        from ..analysis.conductors import ConductorModel

        return ConductorModel.load(predictor_folder("conductor", self.predictors))

    @cached_property
    def _transitions(self) -> "TransitionClassifier":
        from ..analysis.transitions import TransitionClassifier

        return TransitionClassifier(predictor_folder("transition", self.predictors))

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

    def locate(
        self, embedding: Sequence[float], ids: Sequence[str] = (), target: Modality = "structure"
    ) -> EmbeddingMap:
        """Where an embedding and some entries lie on a 2D map of the `target` index."""
        searchable, vector = self.searchable, np.asarray(embedding, float)
        if vector.shape != (self.embedder.size,) or not abs(np.linalg.norm(vector) - 1) < 0.01:
            raise InputError(f"An embedding has {self.embedder.size} numbers, and unit length.")
        rows = [searchable.generation.row_of(material_id) for material_id in ids]
        return searchable.atlas(target).locate(vector, rows)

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
