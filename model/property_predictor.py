"""Calibrated predictions from the property network."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch
from scipy.special import expit

from ..materials.crystal import StandardCell
from ..materials.electron_count import electron_features
from ..materials.magpie import composition_features
from . import property_network as pn
from .checkpoint import digest_of
from .experimental_gap import ExperimentalGap
from .graphs import Graphs
from .trees import load_trees

if TYPE_CHECKING:
    from xgboost import Booster

INTERVAL_COVERAGE = 0.9
SMALLEST_GAP = 0.02  # eV, for a non-metal
BUNDLED_PREDICTORS = Path(__file__).parent / "predictors"
MODEL_SUFFIXES = (".json", ".safetensors", ".xz")
DOUBTS = (
    "it lies far from every training structure",
    "it has partly filled or mixed sites",
    "it has an element that training hardly saw",
    "its hydrogen atoms are not located",
)
PREDICTION = np.dtype(
    [
        ("values", np.float32, 2),
        ("margins", np.float32, 2),
        ("probabilities", np.float32, 2),
        ("doubts", bool, len(DOUBTS)),
    ]
)


@dataclass(frozen=True, eq=False)
class NetworkReading:
    values: np.ndarray  # (n, 2): PBE gap in eV, and formation energy in eV/atom
    margins: np.ndarray  # (n, 2): half-widths of their intervals
    probabilities: np.ndarray  # (n, 2): metal, and magnetic
    unfamiliar: np.ndarray  # (n,)


def metal_features(graphs: Graphs, rows: np.ndarray) -> np.ndarray:
    """For trees that count electrons, which a network that averages over sites cannot."""
    amounts = graphs.amounts(rows)
    electrons = electron_features(amounts)
    # Twice over, so that column sampling seldom hides them.
    return np.column_stack(
        [
            composition_features(amounts),
            electrons,
            electrons,
            graphs.volumes[rows],
            graphs.spacegroups[rows],
        ]
    )


def metal_votes(outputs: np.ndarray, trees: "Booster", features: np.ndarray) -> np.ndarray:
    counted = trees.inplace_predict(features, predict_type="margin")
    gap = np.sqrt(outputs[:, pn.GAP].clip(0, 2))
    return np.column_stack([outputs[:, pn.METAL], counted, gap, np.ones(len(outputs))])


@dataclass(frozen=True, eq=False)
class NetworkPredictor:
    network: pn.PropertyNetwork
    calibration: pn.Calibration
    trees: "Booster"

    @classmethod
    def load(cls, folder: Path) -> "NetworkPredictor":
        network, calibration = pn.load_network(folder)
        device = "cuda" if torch.cuda.is_available() else "cpu"
        return cls(network.to(device), calibration, load_trees(folder / pn.METAL_TREES_FILE))

    def predict(self, graphs: Graphs, rows: np.ndarray) -> NetworkReading:
        calibration = self.calibration
        outputs, features = self.network.run(graphs, rows)
        metal = (
            metal_votes(outputs, self.trees, metal_features(graphs, rows))
            @ calibration.metal_weights
        )
        magnetic = outputs[:, pn.MAGNETIC] / calibration.magnetic_temperature
        values = outputs[:, : pn.METAL].copy()
        # The gap follows the verdict, so that the two never contradict each other.
        values[:, pn.GAP] = np.where(metal > 0, 0, values[:, pn.GAP].clip(SMALLEST_GAP))
        return NetworkReading(
            values,
            np.exp(outputs[:, pn.GAP_SPREAD :]) * calibration.interval_factors,
            expit(np.column_stack([metal, magnetic])),
            self.network.distances(features) > calibration.familiar_distance,
        )


class PropertyPredictor:
    """Everything that is predicted for any structure. `own` is a folder of retrained models."""

    def __init__(self, own: Path | None = None) -> None:
        self.folders = [predictor_folder(name, own) for name in ("properties", "experimental-gap")]
        files = (file for folder in self.folders for file in sorted(folder.iterdir()))
        self.fingerprint = digest_of(f.read_bytes() for f in files if f.suffix in MODEL_SUFFIXES)

    @cached_property
    def network(self) -> NetworkPredictor:
        return NetworkPredictor.load(self.folders[0])

    @cached_property
    def experimental_gap(self) -> ExperimentalGap:
        return ExperimentalGap.load(self.folders[1])

    def predict(
        self, graphs: Graphs, cells: Sequence[StandardCell], amounts: np.ndarray
    ) -> np.ndarray:
        """`PREDICTION` records. `amounts` also counts the hydrogen that a cell's atoms lack."""
        reading = self.network.predict(graphs, np.arange(len(cells)))
        records = np.zeros(len(cells), PREDICTION)
        records["values"], records["margins"] = reading.values, reading.margins
        records["probabilities"] = reading.probabilities
        unseen = np.ones(amounts.shape[1], bool)
        unseen[self.network.calibration.elements] = False
        located = np.array([cell.crystal.amounts for cell in cells])
        flags = (
            reading.unfamiliar,
            [(cell.crystal.occupancies < 0.98).any() for cell in cells],
            amounts[:, unseen].any(axis=1),
            (amounts - located).sum(axis=1) > 0.02 * amounts.sum(axis=1),
        )
        records["doubts"] = np.column_stack(flags)
        return records


def predictor_folder(name: str, own: Path | None) -> Path:
    return own / name if own and any((own / name).glob("*.*")) else BUNDLED_PREDICTORS / name
