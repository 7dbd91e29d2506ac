"""From a PBE gap and a composition to the gap that an experiment would find."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..materials.magpie import composition_features
from .trees import load_trees, save_trees

if TYPE_CHECKING:
    from xgboost import Booster

TREE_FILES, MARGINS_FILE = ("has-gap.ubj.xz", "size.ubj.xz"), "margins.json"
SMALLEST_GAP, SURE_PBE_GAP = 0.05, 0.5  # eV
# Intervals are set by band: sure metals, doubtful metals, then gaps up to each of these, and above.
BAND_EDGES, DOUBTFUL_METAL = (1.0, 2.0, 3.5), 0.1
BANDS = len(BAND_EDGES) + 3
PBE_COPIES = 3  # so that column sampling seldom hides the one feature that matters most


def gap_features(amounts: np.ndarray, pbe_gaps: np.ndarray) -> np.ndarray:
    return np.column_stack([composition_features(amounts), *[pbe_gaps] * PBE_COPIES])


@dataclass(frozen=True, eq=False)
class ExperimentalGap:
    """One model says whether there is a gap and another how wide. A single one would average
    metals into narrow gaps."""

    has_gap: "Booster"
    size: "Booster"
    margins: np.ndarray  # half-widths, by band

    @classmethod
    def load(cls, folder: Path) -> "ExperimentalGap":
        has_gap, size = (load_trees(folder / name) for name in TREE_FILES)
        return cls(has_gap, size, np.array(json.loads((folder / MARGINS_FILE).read_bytes())))

    def save(self, folder: Path) -> None:
        for trees, name in zip((self.has_gap, self.size), TREE_FILES, strict=True):
            save_trees(trees, folder / name)
        margins = json.dumps(self.margins.round(3).tolist())
        (folder / MARGINS_FILE).write_text(margins + "\n", encoding="utf-8")

    def gaps_and_bands(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        pbe, chance = features[:, -1], self.has_gap.inplace_predict(features)
        # PBE rarely overestimates, and only it knows the polymorph: diamond is no graphite.
        sizes = np.fmax(self.size.inplace_predict(features).clip(SMALLEST_GAP), pbe)
        gapped = (chance > 0.5) | (pbe > SURE_PBE_GAP)
        bands = np.where(gapped, 2 + np.searchsorted(BAND_EDGES, sizes), chance > DOUBTFUL_METAL)
        return sizes * gapped, bands

    def predict(self, amounts: np.ndarray, pbe_gaps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Gaps in eV, and the half-widths of their intervals."""
        gaps, bands = self.gaps_and_bands(gap_features(amounts, pbe_gaps))
        return gaps, self.margins[bands]
