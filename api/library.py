"""The one class behind the service, the command line and users' own scripts."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..analysis.properties import predict_properties
from ..analysis.results import Explanation, Prediction, TransitionPrediction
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
from ..index.structure_search import embed_cell, search_structure
from ..index.text_search import check_text, search_text
from ..index.vectors import Modality
from ..materials.errors import InputError
from ..materials.pattern_files import read_pattern
from ..materials.radiation import parse_wavelength
from ..model.property_predictor import predictor_folder
from .holdings import Holdings
from .inputs import PatternInput, StructureFile, StructureInput, as_cell, as_crystal, as_scan

if TYPE_CHECKING:
    from ..analysis.conductors import ConductorModel
    from ..analysis.transitions import TransitionClassifier

MAX_LABELS = 100


class Library(Holdings):
    """A catalogue with its indexes and model. One instance can serve many threads.

    The arguments default to MATCLIP_HOME, MATCLIP_CHECKPOINT and MATCLIP_PREDICTORS, and those to
    the user's data folder and the bundled models. Searches take their options as keywords.
    """

    def warm_up(self) -> None:
        """Runs each search once, so that no user waits for kernels to compile or tables to load."""
        material = self.material(self.searchable.generation["id"][0])
        lines = "".join(f"{r.two_theta} {r.intensity}\n" for r in material.pattern.reflections)
        self.identify(
            read_pattern(f"20 1\n{lines}".encode(), peaks=True), wavelength="Cu", max_phases=2
        )
        self.search_structure(StructureFile(material.cif.encode()))
        self.search_text("cubic oxides")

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
