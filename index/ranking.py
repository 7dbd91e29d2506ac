"""Weighs fitted candidates: which one is best, and how likely it is to be right.

The weights are in ranking.json, and `benchmarks/calibrate.py` fits them to labelled scans. They
use no embedding, so they hold for any checkpoint.
"""

import json
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from scipy.special import expit, softmax

from ..materials.composition import composition_distance
from ..materials.elements import HYDROGEN
from ..materials.phase_fit import PhaseFit
from .generation import Generation

WEIGHTS_FILE = Path(__file__).with_suffix(".json")
LOOK_ALIKE = 0.96  # cosine between two fitted curves, on the compressed scale
RELATED = 0.85
RIVAL_MARGIN = 8.0  # in utility
# In utility. An entry at other conditions, or with impurities, must fit better by this to be shown.
AMBIENT_MARGIN, PURITY_MARGIN = 4.0, 1.0

Measures = dict[str, float]
Weights = dict[str, dict[str, Measures]]  # by context, then by question


@cache
def shipped_weights() -> Weights:
    return json.loads(WEIGHTS_FILE.read_bytes())


def weigh(weights: Measures, measures: Measures) -> float:
    return weights.get("constant", 0) + sum(weights.get(k, 0) * v for k, v in measures.items())


@dataclass(frozen=True, eq=False)
class Candidate:
    row: int
    phase: int
    fit: PhaseFit
    measures: Measures
    shape: np.ndarray  # the unit-length compressed curve
    utility: float = 0.0  # a log-probability, up to a constant


def prior_measures(
    generation: Generation,
    row: int,
    listed: np.ndarray,
    covered: np.ndarray,
    formulas: frozenset[str],
) -> Measures:
    """What is known of an entry before any fit.

    `listed` and `covered` mark, by atomic number, the elements that the user gave and those of the
    phases already found. `formulas` are those phases'.
    """
    fractions, formula = generation.fractions[:, row], generation["formula"][row]
    from_dft, hull = generation["from_dft"][row], generation["energy_above_hull"][row]
    heavy = np.arange(len(fractions)) != HYDROGEN
    open_elements = listed & heavy & ~covered
    brought = np.count_nonzero(open_elements & (fractions > 0.01))
    wanting = np.count_nonzero(open_elements) - brought
    return {
        "measured_cell": float(not from_dft),
        "not_ambient": float(not from_dft and not generation["ambient"][row]),
        "impure": float(not generation["stoichiometric"][row]),
        "observed": float(generation["phase_observed"][row]),
        "hypothetical": float(generation["hypothetical"][row]),
        "mineral": float(generation["phase_name"][row] != ""),
        "common": float(generation["common"][row]),
        "often_measured": float(np.log1p(min(generation["ambient_entries"][row], 20))),
        "above_hull": float(np.log1p(np.clip(hull, 0, 1) / 0.02))
        if from_dft and hull == hull
        else 0,
        "often_computed": float(np.log(min(len(generation.rows_by("formula")[formula]), 20))),
        "elastic_data": float(np.isfinite(generation["bulk_modulus"][row])),
        "element_count": float(np.log(max(np.count_nonzero(fractions[heavy] > 0.02), 1))),
        "no_symmetry": float(generation["spacegroup"][row] == 1),
        "element_rarity": float(generation["element_rarity"][row]) * (not listed.any()),
        "elements_given": float(listed.any()),
        "foreign_elements": float(fractions[~listed].sum() > 0.002) * listed.any(),
        "brings_element": float(brought > 0 and covered.any()),
        "leaves_elements": float(np.log1p(wanting)),
        "formula_again": float(formula in formulas),
    }


@dataclass(frozen=True, eq=False)
class Ranking:
    """The candidates for one place in the explanation, best first, one entry for each phase."""

    context: str  # "first", or "further" when other phases have been taken off the scan
    fitted: list[Candidate]  # with every entry of each phase
    fractions: np.ndarray  # (fitted, atomic number)
    weights: Weights

    @cached_property
    def candidates(self) -> list[Candidate]:
        weights = self.weights[self.context]["utility"]
        scored = [replace(c, utility=weigh(weights, c.measures)) for c in self.fitted]
        phases: dict[int, list[Candidate]] = {}
        for candidate in sorted(scored, key=lambda c: -c.utility):
            phases.setdefault(candidate.phase, []).append(candidate)
        return [_representative(entries) for entries in phases.values()]

    @property
    def best(self) -> Candidate:
        return self.candidates[0]

    @cached_property
    def shares(self) -> np.ndarray:
        """Each candidate's probability, supposing that one of them is right."""
        return softmax([candidate.utility for candidate in self.candidates])

    def resemblance(self, candidate: Candidate) -> np.ndarray:
        return np.array([other.shape @ candidate.shape for other in self.candidates])

    def look_alikes(self, candidate: Candidate) -> list[Candidate]:
        # A cell that had to be strained far to look alike is no real rival.
        rivals = [other.utility > candidate.utility - RIVAL_MARGIN for other in self.candidates]
        alike = (self.resemblance(candidate) > LOOK_ALIKE) & rivals
        return [
            c for c, flag in zip(self.candidates, alike, strict=True) if flag and c is not candidate
        ]

    @cached_property
    def standing(self) -> Measures:
        """The best candidate's measures, and how clearly it leads."""
        places = {candidate.row: place for place, candidate in enumerate(self.fitted)}
        fractions = self.fractions[[places[candidate.row] for candidate in self.candidates]]
        same_formula = composition_distance(fractions, fractions[0]) < 0.02
        related = self.resemblance(self.best) > RELATED
        return self.best.measures | {
            "lead": _log_odds(self.shares[0]),
            "formula_lead": _log_odds(self.shares[same_formula].sum()),
            "family_lead": _log_odds(self.shares[related].sum()),
        }

    @cached_property
    def presence(self) -> float:
        """The probability that the best candidate, or a phase with much its pattern, is there."""
        return float(expit(weigh(self.weights[self.context]["presence"], self.standing)))

    @cached_property
    def confidence(self) -> float:
        """The probability that the best candidate is the right phase."""
        identity = expit(weigh(self.weights[self.context]["identity"], self.standing))
        return float(self.presence * identity)

    def probabilities(self) -> np.ndarray:
        """For each candidate. The others share what doubt about the first leaves them."""
        rest = self.shares[1:] / max(self.shares[1:].sum(), 1e-300)
        doubt = min(
            self.presence - self.confidence, self.confidence / max(rest.max(initial=0), 1e-9)
        )
        return np.concatenate([[self.confidence], doubt * rest])


def _representative(entries: list[Candidate]) -> Candidate:
    def standing(entry: Candidate) -> float:
        measures = entry.measures
        return (
            entry.utility
            - AMBIENT_MARGIN * measures["not_ambient"]
            - PURITY_MARGIN * measures["impure"]
        )

    return replace(max(entries, key=standing), utility=entries[0].utility)


def _log_odds(probability: float) -> float:
    bounded = min(max(probability, 0.003), 0.997)
    return float(np.log(bounded / (1 - bounded)))
