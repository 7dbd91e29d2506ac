"""Trains and judges the transition classifiers on the tables of Georgescu et al."""

import json
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.special import expit
from sklearn.impute import KNNImputer
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold
from tqdm import tqdm
from xgboost import Booster

from ..analysis.transition_features import (
    CORE,
    FEATURES,
    STRUCTURAL,
    metal_and_anion,
    transition_features,
)
from ..analysis.transitions import CLASSES, FEATURE_SETS, SUMMARY_FILE, trees_file
from ..materials import magpie
from ..materials.elements import element_table
from ..materials.structure_files import read_structure
from ..materials.symmetry import standardize
from ..materials.uploads import read_file
from ..model.trees import fit_trees, save_trees
from .tables import amounts_of, numbers_in, read_columns

FOLDS, INNER_FOLDS, SEEDS = 5, 3, 10
CHOICES = (("core", "wide"), ("core",), ("wide",))  # which feature sets' models are averaged
TREES = {"objective": "binary:logistic", "max_depth": 4, "eta": 0.06, "subsample": 0.7} | {
    "min_child_weight": 0.3, "max_bin": 32, "nthread": 1,
}  # fmt: skip
ROUNDS, COLUMN_SHARES = 150, {"core": 0.2, "wide": 0.08}
# Trees, depth, rate and subsample, as the paper tuned them on all rows.
PUBLISHED = {
    "metal": (200, 3, 0.01, 1.0),
    "insulator": (80, 4, 0.1, 0.5),
    "transition": (150, 5, 0.1, 1.0),
}
MIN_EXAMPLES = 3  # of an element in a role, for it to count as covered

Split = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True, eq=False)
class Compounds:
    formulas: list[str]
    labels: np.ndarray
    families: np.ndarray
    features: np.ndarray  # (n, FEATURES)

    def columns(self, feature_set: str, rows: np.ndarray) -> np.ndarray:
        return self.features[rows][:, [FEATURES.index(name) for name in FEATURE_SETS[feature_set]]]

    def splits(self, rows: np.ndarray, folds: int, by_family: bool, seed: int) -> Iterator[Split]:
        splitter = (StratifiedGroupKFold if by_family else StratifiedKFold)(
            folds, shuffle=True, random_state=seed
        )
        for train, test in splitter.split(
            rows, self.labels[rows], self.families[rows] if by_family else None
        ):
            yield rows[train], rows[test]


def read_compounds(folder: Path) -> Compounds:
    reduced = read_columns(
        folder / "reduced_features_unimputed.csv", "Compound", "Label", "struct_file_path", *CORE
    )
    raw = read_columns(folder / "raw_features.csv", "struct_file_path", *STRUCTURAL)
    groups = read_columns(folder / "groups.csv", "Compound", "family")
    formulas = reduced["Compound"]
    raw_rows = [raw["struct_file_path"].index(path) for path in reduced["struct_file_path"]]
    columns = dict(
        zip(magpie.NAMES, magpie.composition_features(amounts_of(formulas)).T, strict=True)
    )
    columns |= {name: numbers_in(raw[name])[raw_rows] for name in STRUCTURAL}
    columns |= {name: numbers_in(reduced[name]) for name in CORE}
    families = dict(zip(groups["Compound"], groups["family"], strict=True))
    return Compounds(
        formulas,
        numbers_in(reduced["Label"]).astype(int),
        np.array([families[formula] for formula in formulas]),
        np.column_stack([columns[name] for name in FEATURES]),
    )


def _fit(data: Compounds, rows: np.ndarray, label: int, feature_set: str) -> Booster:
    """Missing values need no imputation: each split learns which way they go."""
    features, share = data.columns(feature_set, rows), COLUMN_SHARES[feature_set]
    return fit_trees(features, data.labels[rows] == label, ROUNDS, **TREES, colsample_bynode=share)


def _log_odds(data: Compounds, split: Split, label: int, feature_set: str) -> np.ndarray:
    trees = _fit(data, split[0], label, feature_set)
    return trees.inplace_predict(data.columns(feature_set, split[1]), predict_type="margin")


def _choose(data: Compounds, rows: np.ndarray, label: int) -> tuple[str, ...]:
    """The feature sets that do best on these rows alone, with families held out."""
    held_out = {name: np.zeros(len(data.labels)) for name in FEATURE_SETS}
    for split in data.splits(rows, INNER_FOLDS, by_family=True, seed=0):
        for name, values in held_out.items():
            values[split[1]] = _log_odds(data, split, label, name)

    def merit(choice: tuple[str, ...]) -> float:
        auc = roc_auc_score(
            data.labels[rows] == label, sum(held_out[name][rows] for name in choice)
        )
        return float(auc) + 0.01 * len(
            choice
        )  # differences this small are noise, and two are steadier

    return max(CHOICES, key=merit)


def _ours(data: Compounds, split: Split, label: int) -> np.ndarray:
    choice = _choose(data, split[0], label)
    return expit(np.mean([_log_odds(data, split, label, name) for name in choice], axis=0))


def _published(data: Compounds, split: Split, label: int) -> np.ndarray:
    imputer = KNNImputer(n_neighbors=5, weights="distance").fit(data.columns("core", split[0]))
    train, test = (np.asarray(imputer.transform(data.columns("core", rows))) for rows in split)
    positive = data.labels[split[0]] == label
    rounds, depth, rate, subsample = PUBLISHED[CLASSES[label]]
    trees = fit_trees(
        train, positive, rounds, objective="binary:logistic", max_depth=depth, eta=rate,
        subsample=subsample, base_score=0.5, scale_pos_weight=(~positive).sum() / positive.sum(),
        tree_method="exact", nthread=1,
    )  # fmt: skip
    return trees.inplace_predict(test)


def train_transitions(folder: Path, out: Path) -> None:
    data = read_compounds(folder)
    rows, sets = np.arange(len(data.labels)), {}
    for label, name in enumerate(CLASSES):
        sets[name] = _choose(data, rows, label)
        for feature_set in sets[name]:
            save_trees(_fit(data, rows, label, feature_set), trees_file(out, name, feature_set))
    symbols = [
        [element_table().symbols[z] for z in np.flatnonzero(a)] for a in amounts_of(data.formulas)
    ]
    metals, anions = zip(*map(metal_and_anion, symbols), strict=True)
    roles = {"elements": [s for row in symbols for s in row], "metals": metals, "anions": anions}
    chemistry = {
        role: sorted(s for s, n in Counter(seen).items() if n >= MIN_EXAMPLES)
        for role, seen in roles.items()
    }
    (out / SUMMARY_FILE).write_text(
        json.dumps({"sets": sets, "chemistry": chemistry}) + "\n", encoding="utf-8"
    )


def evaluate_transitions(
    folder: Path, seeds: int = SEEDS, progress: bool = False
) -> dict[str, object]:
    """Pooled out-of-fold figures, averaged over seeds, for our recipe and the published one."""
    data, figures = read_compounds(folder), {}
    recipes: dict[str, Callable[[Compounds, Split, int], np.ndarray]] = {
        "ours": _ours,
        "published": _published,
    }
    runs = [(recipe, by_family) for by_family in (False, True) for recipe in recipes]
    for recipe, by_family in tqdm(runs, "Cross-validating", disable=not progress):
        scores = []
        for seed in range(seeds):
            pooled = np.zeros((len(CLASSES), len(data.labels)))
            for split in data.splits(np.arange(len(data.labels)), FOLDS, by_family, seed):
                for label in range(len(CLASSES)):
                    pooled[label, split[1]] = recipes[recipe](data, split, label)
            aucs = [roc_auc_score(data.labels == label, row) for label, row in enumerate(pooled)]
            called, actual = pooled[2] > 0.5, data.labels == 2
            scores.append(
                [*aucs, called[actual].mean(), actual[called].sum() / max(called.sum(), 1)]
            )
        names = [*(f"{name}_auc" for name in CLASSES), "transition_recall", "transition_precision"]
        folds = "family folds" if by_family else "random folds"
        figures[f"{recipe}, {folds}"] = dict(
            zip(names, np.mean(scores, axis=0).round(3).tolist(), strict=True)
        )
    return figures | _feature_agreement(folder, data)


def _feature_agreement(folder: Path, data: Compounds) -> dict[str, object]:
    """How far our features for the open structures sit from the table's."""
    if not (folder / "structures/index.csv").exists():
        return {}
    index = read_columns(folder / "structures/index.csv", "file", "table_compound")
    differences = []
    for file, compound in zip(index["file"], index["table_compound"], strict=True):
        if compound in data.formulas:
            ours = transition_features(
                standardize(read_structure(read_file(folder / "structures" / file))[0])
            )
            differences.append(
                np.abs(
                    [ours[name] for name in FEATURES] - data.features[data.formulas.index(compound)]
                )
            )
    count = len(CORE) + len(STRUCTURAL)
    medians = np.nanmedian(differences, axis=0) / np.nanstd(data.features, axis=0).clip(1e-9)
    return {
        "open structures": len(differences),
        "median feature difference, in table standard deviations": dict(
            zip(FEATURES[:count], medians[:count].round(3).tolist(), strict=True)
        ),
    }
