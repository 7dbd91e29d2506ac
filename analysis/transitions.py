"""Metal, insulator, or a thermally driven transition between them: three classifiers with SHAP."""

import json
from pathlib import Path

import numpy as np
from scipy.special import expit
from xgboost import DMatrix

from ..materials.composition import formula_of
from ..materials.crystal import StandardCell
from ..materials.elements import element_table
from ..model.trees import load_trees
from .results import Contribution, TransitionClass, TransitionPrediction
from .transition_features import CORE, FEATURES, metal_and_anion, transition_features

CLASSES = ("metal", "insulator", "transition")  # in the order of the tables' labels
FEATURE_SETS = {"core": CORE, "wide": FEATURES}
SUMMARY_FILE = "summary.json"


def trees_file(folder: Path, name: str, feature_set: str) -> Path:
    return folder / f"{name}-{feature_set}.ubj.xz"


class TransitionClassifier:
    def __init__(self, folder: Path) -> None:
        self.summary = json.loads((folder / SUMMARY_FILE).read_bytes())
        self.trees = {
            name: {
                key: load_trees(trees_file(folder, name, key)) for key in self.summary["sets"][name]
            }
            for name in CLASSES
        }

    def predict(self, cell: StandardCell) -> TransitionPrediction:
        features = transition_features(cell)
        return TransitionPrediction(
            formula=formula_of(cell),
            classes={name: self._classify(name, features) for name in CLASSES},
            warnings=self._warnings(cell, features),
        )

    def _classify(self, name: str, features: dict[str, float]) -> TransitionClass:
        """The members' log-odds are averaged, so their SHAP values average too."""
        shap: dict[str, float] = {}
        for key, trees in self.trees[name].items():
            row = DMatrix([[features[feature] for feature in FEATURE_SETS[key]]])
            parts = trees.predict(row, pred_contribs=True)[0].tolist()
            for feature, part in zip([*FEATURE_SETS[key], "base"], parts, strict=True):
                shap[feature] = shap.get(feature, 0) + part / len(self.trees[name])
        probability, base = float(expit(sum(shap.values()))), shap.pop("base")
        contributions = [
            Contribution(feature=k, value=None if np.isnan(features[k]) else features[k], shap=part)
            for k, part in sorted(shap.items(), key=lambda pair: -abs(pair[1]))
        ]
        return TransitionClass(
            probability=probability, base_log_odds=base, contributions=contributions
        )

    def _warnings(self, cell: StandardCell, features: dict[str, float]) -> list[str]:
        symbols = [element_table().symbols[z] for z in np.flatnonzero(cell.crystal.amounts)]
        known = self.summary["chemistry"]
        metal, anion = metal_and_anion(symbols)
        gaps = [f"{symbol} at all" for symbol in symbols if symbol not in known["elements"]]
        gaps += [f"{metal} as the active metal"] * (metal not in known["metals"])
        gaps += [f"{anion} as the anion"] * (anion not in known["anions"])
        warnings = [
            f"Outside the training chemistry, which hardly has {' or '.join(gaps)}."
        ] * bool(gaps)
        if missing := [name for name in CORE if np.isnan(features[name])]:
            warnings.append(f"These features cannot be computed here: {', '.join(missing)}.")
        return warnings
