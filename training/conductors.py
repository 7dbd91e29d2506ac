"""Trains and judges the (Al,Ga,In)₂O₃ model. Every choice is made on the training cells alone."""

from itertools import product
from pathlib import Path

import numpy as np
from scipy.linalg import block_diag
from scipy.optimize import nnls
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA
from sklearn.model_selection import KFold
from tqdm import tqdm

from ..analysis.conductor_features import conductor_features
from ..analysis.conductors import TARGETS, ConductorModel, flatten, matern, project
from ..index.sources.parquet import open_table
from ..materials.crystal import Crystal
from ..materials.errors import InputError
from ..model.property_predictor import INTERVAL_COVERAGE
from ..model.trees import fit_trees

LENGTHS, PENALTIES = (3.0, 6.0, 18.0), np.logspace(-5, -1, 9)
SHARES = {"overall": 0.25, "grams": 0.33, "radial": 0.33, "soap": 0.33, "extremes": 1.0}
SMALLEST_SPREAD = 1e-4
SOAP_COMPONENTS = 64
TREES = {"max_depth": 4, "eta": 0.04, "subsample": 0.7, "colsample_bytree": 0.3, "max_bin": 64} | {
    "min_child_weight": 4
}
ROUNDS = 400


def _read(
    folder: Path, split: str, progress: bool
) -> tuple[list[dict[str, np.ndarray]], np.ndarray]:
    table = open_table(folder / "nomad2018.parquet" if folder.is_dir() else folder).read()
    if missing := {"split", *TARGETS} - set(table.column_names):
        raise InputError(f"The table lacks the columns {', '.join(sorted(missing))}.")
    rows = [row for row in table.to_pylist() if row["split"] == split]
    crystals = (
        Crystal.ordered(r["lattice"], r["atomic_numbers"], r["frac_coords"]).checked() for r in rows
    )
    features = [
        conductor_features(c) for c in tqdm(crystals, "Describing", len(rows), disable=not progress)
    ]
    return features, np.log1p([[row[name] for name in TARGETS] for row in rows])


def _projection(described: list[dict[str, np.ndarray]]) -> np.ndarray:
    """Gives each kind of descriptor its share of the variance, and keeps SOAP's main components."""
    blocks = []
    for name in described[0]:
        values = np.array([features[name] for features in described])
        spreads = values.std(axis=0) + SMALLEST_SPREAD
        block = np.diag(1 / spreads) if name in ("overall", "extremes") else np.eye(len(spreads))
        if name == "soap":
            pca = PCA(min(SOAP_COMPONENTS, len(values) - 1), random_state=0).fit(
                values / np.sqrt(spreads)
            )
            block = (
                np.asarray(pca.components_).T
                / np.sqrt(spreads)[:, None]
                / (pca.explained_variance_ + 1e-9) ** 0.2
            )
        blocks.append(
            block * np.sqrt(SHARES[name] / ((values @ block).var(axis=0).sum() + SMALLEST_SPREAD))
        )
    return np.asarray(block_diag(*blocks))


def train_conductors(folder: Path, out: Path, progress: bool = False) -> dict[str, float]:
    """Returns the cross-validated RMSLE."""
    described, targets = _read(folder, "train", progress)
    features = np.array([flatten(one) for one in described])
    arrays = {
        "centre": features.mean(axis=0),
        "projection": _projection(described).astype(np.float16),
    }
    points = project(features, arrays)
    arrays["support"] = points.astype(np.float16)
    distances, means = cdist(arrays["support"], arrays["support"]), targets.mean(axis=0)
    spectra = {length: np.linalg.eigh(matern(distances, length)) for length in LENGTHS}

    fitted: dict[str, list] = {name: [] for name in ("lengths", "duals", "blend", "margins")}
    trees, figures = [], {}
    for name, target, mean in zip(TARGETS, targets.T, means, strict=True):
        trials = []
        for length, penalty in product(LENGTHS, PENALTIES):
            values, vectors = spectra[length]
            duals = vectors @ (vectors.T @ (target - mean) / (values + penalty))
            left_out = target - duals / (vectors**2 @ (1 / (values + penalty)))  # leave-one-out
            trials.append((np.std(left_out - target), length, duals, left_out))
        _, length, duals, ridge = min(trials, key=lambda trial: trial[0])
        boosted = np.zeros(len(target))
        for train, test in KFold(10, shuffle=True, random_state=0).split(points):
            boosted[test] = fit_trees(
                points[train], target[train], ROUNDS, **TREES
            ).inplace_predict(points[test])
        blend, _ = nnls(np.column_stack([ridge, boosted]), target)
        errors = np.abs(blend @ [ridge, boosted] - target)
        for key, value in zip(
            fitted, (length, duals, blend, np.quantile(errors, INTERVAL_COVERAGE)), strict=True
        ):
            fitted[key].append(value)
        trees.append(fit_trees(points, target, ROUNDS, **TREES))
        figures[f"{name}_cross_validated_rmsle"] = round(float(np.sqrt(np.mean(errors**2))), 4)
    np.fill_diagonal(distances, np.inf)
    arrays |= {name: np.array(values) for name, values in fitted.items()}
    arrays |= {"means": means, "familiar_distance": np.quantile(distances.min(axis=1), [0.995])}
    ConductorModel(arrays, trees).save(out)
    return figures


def evaluate_conductors(
    folder: Path, model: ConductorModel, progress: bool = False
) -> dict[str, float]:
    described, targets = _read(folder, "test", progress)
    errors = np.abs(model.logarithms(np.array([flatten(one) for one in described]))[0] - targets)
    rmsle, covered = (
        np.sqrt(np.mean(errors**2, axis=0)),
        np.mean(errors <= model.arrays["margins"], axis=0),
    )
    figures = {"cells": len(targets), "mean_rmsle": rmsle.mean()}
    for n, name in enumerate(TARGETS):
        figures |= {f"{name}_rmsle": rmsle[n], f"{name}_interval_coverage": covered[n]}
    return {name: round(float(value), 4) for name, value in figures.items()}
