"""Formation energy and gap of (Al,Ga,In)₂O₃ cells: kernel ridge and boosted trees, stacked."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file
from scipy.spatial.distance import cdist
from xgboost import Booster

from ..index.results import Property
from ..materials.composition import formula_of
from ..materials.crystal import Crystal
from ..materials.symmetry import standardize
from ..model.trees import load_trees, save_trees
from .conductor_features import check_chemistry, conductor_features
from .results import Prediction

# The competition's own quantities: per cation, and against the three binary oxides.
TARGETS = {"formation_energy": "eV/cation", "band_gap": "eV"}
ARRAYS_FILE = "arrays.safetensors"


def matern(distances: np.ndarray, length: float) -> np.ndarray:
    scaled = np.sqrt(3) * distances / length
    return (1 + scaled) * np.exp(-scaled)


def project(features: np.ndarray, arrays: dict[str, np.ndarray]) -> np.ndarray:
    """Into the space where the kernel and the trees work. It was learned as one affine map."""
    return (features - arrays["centre"]) @ arrays["projection"].astype(float)


@dataclass(frozen=True, eq=False)
class ConductorModel:
    """Both targets are learned as ln(1 + y), which is what the competition scored."""

    arrays: dict[str, np.ndarray]
    trees: list[Booster]

    @classmethod
    def load(cls, folder: Path) -> "ConductorModel":
        return cls(
            load_file(folder / ARRAYS_FILE),
            [load_trees(folder / f"{name}.ubj.xz") for name in TARGETS],
        )

    def save(self, folder: Path) -> None:
        for name, trees in zip(TARGETS, self.trees, strict=True):
            save_trees(trees, folder / f"{name}.ubj.xz")
        save_file(
            {k: np.ascontiguousarray(v) for k, v in self.arrays.items()}, folder / ARRAYS_FILE
        )

    def logarithms(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Shape (n, targets), and each cell's distance to the nearest support vector."""
        arrays, points = self.arrays, project(features, self.arrays)
        distances = cdist(points, arrays["support"])
        columns = []
        for n, trees in enumerate(self.trees):
            ridge = (
                arrays["means"][n] + matern(distances, arrays["lengths"][n]) @ arrays["duals"][n]
            )
            columns.append(arrays["blend"][n] @ [ridge, trees.inplace_predict(points)])
        return np.column_stack(columns).clip(0), distances.min(axis=1)

    def predict(self, crystal: Crystal) -> Prediction:
        check_chemistry(crystal)
        (logarithms,), (distance,) = self.logarithms(flatten(conductor_features(crystal))[None])
        properties = {
            name: Property(
                value=round(float(np.expm1(value)), 4),
                unit=unit,
                origin="predicted",
                interval=tuple(
                    np.expm1([max(value - margin, 0), value + margin]).round(4).tolist()
                ),
            )
            for (name, unit), value, margin in zip(
                TARGETS.items(), logarithms, self.arrays["margins"], strict=True
            )
        }
        unfamiliar = bool(distance > self.arrays["familiar_distance"][0])
        note = "The cell is unlike the competition's, which were unrelaxed and in six lattices."
        return Prediction(
            formula=formula_of(standardize(crystal)),
            properties=properties,
            unlike_training_data=unfamiliar,
            warnings=[note] * unfamiliar,
        )


def flatten(features: dict[str, np.ndarray]) -> np.ndarray:
    return np.concatenate(list(features.values()))
