"""Trains and judges the property network, on the same prepared data as the encoders."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from scipy.optimize import minimize
from sklearn.cluster import MiniBatchKMeans
from torch import Tensor
from torch.nn import functional as F
from tqdm import tqdm

from ..materials.description import MAGNETIC_MOMENT, METAL_GAP
from ..materials.errors import InputError
from ..model import property_network as pn
from ..model.config import CrystalConfig
from ..model.property_predictor import (
    INTERVAL_COVERAGE,
    NetworkPredictor,
    metal_features,
    metal_votes,
)
from ..model.trees import fit_trees, save_trees
from .config import ScheduleConfig
from .dataset import Dataset
from .optimisation import Optimisation, keep_freed_memory, training_device

NETWORK = CrystalConfig(width=96, layers=4, output=256, site_layers=True)
BATCH_SIZE, EPOCHS = 256, 24
LOSS_WEIGHTS = (1.0, 4.0, 0.5, 0.3)  # gap, formation energy, metal, magnetic
METAL_TREES = {"rounds": 700, "objective": "binary:logistic", "max_depth": 9, "eta": 0.06} | {
    "colsample_bytree": 0.4, "subsample": 0.8, "max_bin": 128,
}  # fmt: skip
MIN_ELEMENT_COUNT = 20
# This release gives only gaps of 0.5 to 5 eV, and learning from it would make metals seem rare.
BIASED_GAP_RELEASE = "recent"


def labels_of(dataset: Dataset) -> np.ndarray:
    """Gap, formation energy, metal and magnetic for each row, NaN where unknown."""
    names = ("band_gap", "formation_energy_per_atom", "total_magnetization")
    gap, energy, moment = np.array(
        [[facts.properties.get(name, np.nan) for name in names] for facts in dataset.facts]
    ).T
    gap[dataset.columns["gap_release"] == BIASED_GAP_RELEASE] = np.nan
    flags = (gap < METAL_GAP) + 0 * gap, (moment > MAGNETIC_MOMENT) + 0 * moment
    return np.column_stack([gap, energy, *flags]).astype(np.float32)


def _labelled(dataset: Dataset, labels: np.ndarray, split: str) -> np.ndarray:
    rows = dataset.rows("split", split)
    rows = rows[np.isfinite(labels[rows]).any(axis=1)]
    if np.isfinite(labels[rows]).sum(axis=0).min() < 2:
        raise InputError(
            f"The {split} split lacks gaps, formation energies or magnetizations. "
            "Import a table that has them."
        )
    return rows


def _loss(outputs: Tensor, labels: Tensor) -> Tensor:
    known, labels = labels.isfinite(), labels.nan_to_num()
    # Any gap at or below zero is right for a metal.
    gaps = torch.where(labels[:, 0] > 0, outputs[:, pn.GAP], outputs[:, pn.GAP].relu())
    errors = (torch.stack([gaps, outputs[:, pn.FORMATION_ENERGY]], dim=1) - labels[:, :2]).abs()
    logits = outputs[:, pn.METAL : pn.MAGNETIC + 1]
    surprises = F.binary_cross_entropy_with_logits(logits, labels[:, 2:], reduction="none")
    spreads = outputs[:, pn.GAP_SPREAD :]
    laplace = (errors.detach() + 0.005) / spreads.exp() + spreads
    main = torch.cat([errors, surprises], dim=1) * outputs.new_tensor(LOSS_WEIGHTS) * known
    return (main.sum() + 0.2 * (laplace * known[:, :2]).sum()) / len(labels)


def train_properties(
    dataset: Dataset, out: Path, state: Path, epochs: int = EPOCHS, progress: bool = False
) -> None:
    """Writes the network to `out`. A stopped run goes on from `state`."""
    keep_freed_memory()
    labels, device = labels_of(dataset), training_device()
    train, val = (_labelled(dataset, labels, split) for split in ("train", "val"))
    torch.manual_seed(0)
    network = pn.PropertyNetwork(NETWORK).to(device)
    schedule = ScheduleConfig("muon", 2.5e-3, 0.05, epochs, warmup_epochs=0.5)
    optimisation, done = Optimisation(network, schedule), 0
    if state.exists():
        done = optimisation.load(state, {"epochs": epochs})["epoch"]
    steps = math.ceil(len(train) / BATCH_SIZE)
    bar = tqdm(desc="Training", total=epochs * steps, initial=done * steps, disable=not progress)
    for epoch in range(done, epochs):
        network.train()
        order = np.random.default_rng(epoch).permutation(train)
        for step, rows in enumerate(np.array_split(order, steps)):
            with optimisation.autocast():
                outputs, _ = network(dataset.graphs.batch(rows, device))
            loss = _loss(outputs, torch.from_numpy(labels[rows]).to(device))
            optimisation.step(loss, epoch + (step + 0.5) / steps)
            bar.update()
        errors = np.abs(network.run(dataset.graphs, val)[0][:, :2].clip([0, -99]) - labels[val, :2])
        bar.set_postfix(val_mae=np.nanmean(errors, axis=0).round(4))
        optimisation.save(state, {"epoch": epoch + 1, "epochs": epochs})
    bar.close()
    _finish(network, dataset, labels, train, val, out)
    state.unlink()


def _finish(
    network: pn.PropertyNetwork,
    dataset: Dataset,
    labels: np.ndarray,
    train: np.ndarray,
    val: np.ndarray,
    out: Path,
) -> None:
    """Adds the trees and the prototypes from the training split, and calibrates on validation."""
    graphs = dataset.graphs
    seen = network.run(graphs, train[:: 1 + len(train) // 30_000])[1]
    clusters = MiniBatchKMeans(min(pn.PROTOTYPES, len(seen)), random_state=0).fit(seen)
    network.prototypes[:] = torch.from_numpy(
        np.resize(clusters.cluster_centers_, network.prototypes.shape)
    )
    gapped = train[np.isfinite(labels[train, pn.METAL])]
    trees = fit_trees(metal_features(graphs, gapped), labels[gapped, pn.METAL], **METAL_TREES)

    outputs, features = network.run(graphs, val)
    votes = metal_votes(outputs, trees, metal_features(graphs, val))
    counts = np.bincount([dataset.table.numbers[s] for row in train for s in dataset.amounts[row]])
    calibration = pn.Calibration(
        [1, 1],
        _logistic_weights(votes, labels[val, pn.METAL]),
        1 / _logistic_weights(outputs[:, [pn.MAGNETIC]], labels[val, pn.MAGNETIC])[0],
        float(np.quantile(network.distances(features), 0.99)),
        np.flatnonzero(counts >= MIN_ELEMENT_COUNT).tolist(),
    )
    # Split conformal prediction: each factor is a quantile of the errors over their spreads.
    unit = NetworkPredictor(network, calibration, trees).predict(graphs, val)
    ratios = np.abs(unit.values - labels[val, :2]) / unit.margins
    factors = np.nanquantile(ratios, INTERVAL_COVERAGE, axis=0).tolist()
    save_trees(trees, out / pn.METAL_TREES_FILE)
    pn.save_network(network, replace(calibration, interval_factors=factors), out)


def _logistic_weights(votes: np.ndarray, outcomes: np.ndarray) -> list[float]:
    known = np.isfinite(outcomes)
    signed = votes[known] * (1 - 2 * outcomes[known, None])
    fit = minimize(
        lambda w: np.logaddexp(0, signed @ w).sum() + w @ w / 2, np.zeros(votes.shape[1])
    )
    return fit.x.tolist()


def evaluate_properties(dataset: Dataset, predictor: NetworkPredictor) -> dict[str, float]:
    labels = labels_of(dataset)
    rows = _labelled(dataset, labels, "test")
    said, truth = predictor.predict(dataset.graphs, rows), labels[rows]
    unfamiliar = said.unfamiliar
    figures = {"materials": len(rows), "unfamiliar_share": unfamiliar.mean()}
    for column, name in enumerate(("band_gap", "formation_energy_per_atom")):
        known = np.isfinite(truth[:, column])
        errors = np.abs(said.values[known, column] - truth[known, column])
        figures[f"{name}_mae"] = errors.mean()
        figures[f"{name}_interval_coverage"] = np.mean(errors <= said.margins[known, column])
        if unfamiliar[known].any():
            figures[f"{name}_mae_when_unfamiliar"] = errors[unfamiliar[known]].mean()
    for column, name in enumerate(("metal", "magnetic")):
        known = np.isfinite(truth[:, 2 + column])
        probabilities, outcomes = said.probabilities[known, column], truth[known, 2 + column]
        bins = (probabilities * 10).astype(int)
        figures[f"{name}_accuracy"] = np.mean((probabilities > 0.5) == outcomes)
        figures[f"{name}_calibration_error"] = np.abs(
            np.bincount(bins, probabilities - outcomes)
        ).sum() / len(bins)
    return {name: round(float(value), 4) for name, value in figures.items()}
