"""A checkpoint ready for inference, from plain inputs to unit vectors."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from .checkpoint import Checkpoint
from .graphs import Graphs
from .matclip import MatCLIP
from .tokenizer import NUMBER


class Embedder:
    """The crystal and text encoders are built when first used, which spares a scan their cost."""

    def __init__(self, folder: Path) -> None:
        self._checkpoint = Checkpoint(folder)
        self.fingerprint = self._checkpoint.fingerprint
        self.model = self._built()

    def _built(self, *views: str) -> MatCLIP:
        return self._checkpoint.model(views).to("cuda" if torch.cuda.is_available() else "cpu")

    @cached_property
    def _crystal_model(self) -> MatCLIP:
        return self._built("crystal")

    @cached_property
    def _text_model(self) -> MatCLIP:
        return self._built("text")

    @property
    def size(self) -> int:
        return self.model.config.embedding_size

    def label_probabilities(
        self, vectors: np.ndarray, labels: Sequence[str], pair: str
    ) -> np.ndarray:
        """Shape (vectors, labels), at the temperature learned for that pair of views."""
        cosines = torch.from_numpy(vectors @ self.texts(labels).T)
        return (cosines * float(self.model.logit_scale(pair).detach())).softmax(dim=1).numpy()

    def knows_any_word(self, text: str) -> bool:
        """A pretrained backbone knows every word, in pieces."""
        tokenizer = self.model.tokenizer
        names = (name for name, _, _ in tokenizer.tokens(text)[1:] if name != NUMBER)
        return bool(self.model.config.text.backbone) or any(name in tokenizer.ids for name in names)

    @torch.inference_mode()
    def patterns(self, patterns: np.ndarray) -> np.ndarray:
        """From (n, 2, POINTS) on the standard grid."""
        return self.model.encode_pattern(self._tensor(patterns)).cpu().numpy()

    @torch.inference_mode()
    def texts(self, texts: Sequence[str]) -> np.ndarray:
        return self._text_model.encode_text(texts).cpu().numpy()

    @torch.inference_mode()
    def structures(
        self, graphs: Graphs, lines: np.ndarray, rows: np.ndarray | None = None
    ) -> np.ndarray:
        """For `rows` of the graphs and their `LINES` records. A cell's origin plays no part."""
        model, rows = self._crystal_model, np.arange(len(lines)) if rows is None else rows
        features = model.pattern(self._references(lines[rows], np.zeros(len(rows), bool)))
        return model.encode_crystal(graphs.batch(rows, model.device), features).cpu().numpy()

    @torch.inference_mode()
    def expected_patterns(self, lines: np.ndarray, from_dft: np.ndarray) -> np.ndarray:
        """The patterns that these structures would give in a diffractometer."""
        return self.model.encode_pattern(self._references(lines, from_dft)).cpu().numpy()

    def _references(self, lines: np.ndarray, from_dft: np.ndarray) -> torch.Tensor:
        arrays = (lines["q"], lines["intensity"], from_dft)
        return self.model.reference_patterns(*map(self._tensor, arrays))

    def _tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(np.array(array)).to(self.model.device)
