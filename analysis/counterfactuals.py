"""Explains a prediction by the most similar real materials for which the answer is the opposite."""

from dataclasses import dataclass

import numpy as np

from ..index.entry import PROPERTY_UNITS
from ..index.searchable import Searchable
from ..index.structure_search import embed_cell
from ..materials.crystal import StandardCell
from ..materials.description import STABLE_HULL
from ..materials.errors import InputError, LimitError
from .differences import Profile, differences
from .results import Counterfactual, Explanation, Prediction
from .similarity import LocalStructure, distances_between, earth_movers_distances

SUBJECTS = ("is_metal", "band_gap", "experimental_band_gap", "formation_energy_per_atom")

COUNT = 10
BY_COMPOSITION, BY_STRUCTURE = 250, 150
MAX_SITES, LARGEST_CANDIDATE = 1000, 3000  # the second in Å³
# What a candidate's distance must make up for. Those chosen are listed by distance alone.
UNSTABLE_COST, PREDICTED_COST = 0.04, 0.15


@dataclass(frozen=True, eq=False)
class Question:
    words: str
    verdict: str
    opposite: str
    rows: np.ndarray  # those on the other side
    predicted: np.ndarray


def _question(
    library: Searchable, prediction: Prediction, subject: str, threshold: float | None
) -> Question:
    generation = library.generation
    if subject not in SUBJECTS:
        raise InputError(f"The property to explain is one of {', '.join(SUBJECTS)}.")
    said, predicted = prediction.properties[subject], generation[f"{subject}_predicted"]
    if (subject == "is_metal") != (threshold is None):
        raise InputError(
            "Give a `threshold` with a gap or a formation energy, and none with is_metal."
        )
    if threshold is None:
        own, other = ("a metal", "a non-metal") if said.value else ("a non-metal", "a metal")
        chance = said.probability if said.value else 1 - (said.probability or 0)
        verdict = f"{prediction.formula} is predicted to be {own}, with probability {chance:.2f}."
        rows = generation["is_metal"] != said.value
        return Question(f"Why {own}?", verdict, f"that is {other}", rows, predicted)
    above, name = (said.value or 0) > threshold, subject.replace("_", " ")
    limit = f"{threshold:g} {PROPERTY_UNITS[subject]}"
    own, other = ("above", "at or below") if above else ("at or below", "above")
    value = f"{said.value:.2f} {said.unit}"
    verdict = f"The {name} of {prediction.formula} is predicted to be {value}, {own} {limit}."
    rows = (generation[subject] > threshold) != above
    return Question(
        f"Why is the {name} {own} {limit}?", verdict, f"with a value {other} that", rows, predicted
    )


def explain(
    library: Searchable,
    cell: StandardCell,
    prediction: Prediction,
    subject: str,
    threshold: float | None,
) -> Explanation:
    if len(cell.crystal.sites[0]) > MAX_SITES:
        raise LimitError(f"Explanations take primitive cells of up to {MAX_SITES} sites.")
    generation, amounts = library.generation, cell.crystal.amounts
    question = _question(library, prediction, subject, threshold)
    stable = generation["energy_above_hull"] <= STABLE_HULL
    allowed = question.rows & (generation["phase_observed"] | stable)
    allowed &= (generation["from_dft"] | generation["ambient"]) & (
        generation["volume"] < LARGEST_CANDIDATE
    )
    allowed &= ~(question.predicted & generation["doubtful"])
    costs = UNSTABLE_COST * ~stable + PREDICTED_COST * question.predicted

    earth_movers = earth_movers_distances(generation.fractions, amounts / amounts.sum())
    rows = np.flatnonzero(allowed)
    rows = rows[
        np.argsort(earth_movers[rows] + 20 * costs[rows], kind="stable")[: 4 * BY_COMPOSITION]
    ]
    rows = rows[generation.first_of_each_phase(rows)][:BY_COMPOSITION]
    similar, _ = generation.nearest_phases(
        "structure", embed_cell(library.embedder, cell), BY_STRUCTURE, allowed
    )
    rows = np.union1d(rows, similar)

    own, entries = LocalStructure.of(cell), [library.generation.entry(row) for row in rows]
    distances = [
        distances_between(own, LocalStructure.of(entry.cell), float(earth_movers[row]))
        for row, entry in zip(rows, entries, strict=True)
    ]
    order = np.argsort(np.array([d.total for d in distances]) + costs[rows], kind="stable")
    chosen = order[generation.first_of_each_phase(rows[order])][:COUNT].tolist()
    profile = Profile.of(cell, amounts)
    counterfactuals = [
        Counterfactual(
            **library.match_fields(int(rows[n]), 1 - distances[n].total),
            distances=distances[n],
            differences=differences(profile, Profile.of(entries[n].cell, entries[n].amounts)),
        )
        for n in sorted(chosen, key=lambda n: distances[n].total)
    ]
    return Explanation(
        prediction=prediction,
        question=question.words,
        summary=_summary(question, counterfactuals, subject),
        summary_origin="facts",
        counterfactuals=counterfactuals,
        warnings=prediction.warnings
        + ["The catalogue has no real material on the other side."] * (not chosen),
    )


def _summary(question: Question, counterfactuals: list[Counterfactual], subject: str) -> str:
    if not counterfactuals:
        return question.verdict
    nearest = counterfactuals[0]
    label = f"{nearest.id}, by a {nearest.properties[subject].origin} value"
    found = f"The most similar real material {question.opposite} is {nearest.formula} ({label})."
    return " ".join([question.verdict, found, *nearest.differences])
