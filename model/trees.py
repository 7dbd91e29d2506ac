"""Boosted trees, stored as XGBoost's own binary JSON and compressed."""

import lzma
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from xgboost import Booster


def fit_trees(features: np.ndarray, targets: np.ndarray, rounds: int, **settings: Any) -> "Booster":
    import xgboost

    return xgboost.train({"seed": 0} | settings, xgboost.DMatrix(features, targets), rounds)


def save_trees(trees: "Booster", path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(lzma.compress(trees.save_raw("ubj")))


def load_trees(path: Path) -> "Booster":
    from xgboost import Booster

    # One thread: most calls are for a single row, and a waiting team stalls on a busy host.
    return Booster({"nthread": 1}, model_file=bytearray(lzma.decompress(path.read_bytes())))
