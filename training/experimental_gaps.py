"""Trains and judges the experimental-scale gap on Matbench's table of measured gaps."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..index.generation import Generation
from ..model.experimental_gap import BANDS, ExperimentalGap, gap_features
from ..model.property_predictor import INTERVAL_COVERAGE
from ..model.trees import fit_trees
from .tables import amounts_of, numbers_in, read_columns

TREES = {"max_depth": 6, "eta": 0.04, "colsample_bytree": 0.3, "subsample": 0.8, "max_bin": 64}
HAS_GAP = {"rounds": 400, "objective": "binary:logistic", "min_child_weight": 0.3}
SIZE = {"rounds": 700, "objective": "reg:pseudohubererror", "huber_slope": 0.5, "base_score": 2}
NEAR_COMPOSITION = 0.03  # the share of atoms that may differ from the structure that stands in


def _pbe_gaps(generation: Generation, amounts: np.ndarray) -> np.ndarray:
    """The table has formulas only. Each takes the computed gap of its most familiar structure."""
    rows = np.flatnonzero(generation["from_dft"] & ~generation["band_gap_predicted"])
    rows = rows[np.argsort(-generation["familiarity"][rows], kind="stable")]
    systems = defaultdict(list)
    for row, present in zip(rows, generation.fractions.T[rows] > 0, strict=True):
        systems[present.tobytes()].append(row)
    gaps = np.full(len(amounts), np.nan)
    for n, row in enumerate(amounts):
        if candidates := systems.get((row > 0).tobytes()):
            distances = np.abs(generation.fractions.T[candidates] - row / row.sum()).sum(axis=1) / 2
            if distances.min() < NEAR_COMPOSITION:
                gaps[n] = generation["band_gap"][candidates[distances.round(4).argmin()]]
    return gaps


def _fit(features: np.ndarray, gaps: np.ndarray) -> ExperimentalGap:
    has_gap = fit_trees(features, gaps > 0, **TREES | HAS_GAP)
    size = fit_trees(features[gaps > 0], gaps[gaps > 0], **TREES | SIZE)
    return ExperimentalGap(has_gap, size, np.zeros(BANDS))


def fit_experimental_gap(
    generation: Generation, folder: Path, out: Path | None
) -> dict[str, float]:
    """The figures on the table's own folds. With `out`, also writes a model of all rows there."""
    path = folder / "matbench_expt_gap.csv" if folder.is_dir() else folder
    table = read_columns(path, "composition", "gap expt", "fold")
    amounts, gaps, folds = (
        amounts_of(table["composition"]),
        numbers_in(table["gap expt"]),
        numbers_in(table["fold"]),
    )
    pbe = _pbe_gaps(generation, amounts)
    features = gap_features(amounts, pbe)
    held_out, bands = np.zeros((2, len(gaps)))
    for fold in np.unique(folds):
        test = folds == fold
        held_out[test], bands[test] = _fit(features[~test], gaps[~test]).gaps_and_bands(
            features[test]
        )
    errors, known = np.abs(held_out - gaps), np.isfinite(pbe)
    if out:
        in_band = (errors[bands == band] if band in bands else errors for band in range(BANDS))
        margins = np.array([np.quantile(part, INTERVAL_COVERAGE) for part in in_band])
        replace(_fit(features, gaps), margins=margins).save(out)
    figures = {"compounds": len(gaps), "mae": errors.mean(), "share_with_pbe_gap": known.mean()}
    if known.any():
        figures |= {
            "mae_with_pbe_gap": errors[known].mean(),
            "mae_of_pbe_itself": np.abs(pbe - gaps)[known].mean(),
        }
    return {name: round(float(value), 4) for name, value in figures.items()}
