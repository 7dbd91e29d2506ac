"""Fits the weights of index/ranking.json to labelled scans, with the full catalogue imported.

    python benchmarks/calibrate.py CASES_FOLDER...

Each scan is identified under several settings with the present weights, and every ranking on the
way becomes an example. New weights change which rankings arise, so run it until they settle.
"""

import argparse
import json
import re
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from cases import Case, read_cases
from matclip.api import Library
from matclip.index.filters import Filters, meet_all
from matclip.index.identification import Identification
from matclip.index.ranking import WEIGHTS_FILE, Candidate, Measures, Ranking, Weights
from matclip.materials.preparation import prepare
from matclip.materials.radiation import parse_wavelength
from scipy.optimize import minimize
from scipy.special import expit, logsumexp
from tqdm import tqdm

RIDGE = 1.5  # on weights of standardised measures
FOLDS = 5
SAME_PATTERN = 0.9
WRONG_ANODE = 1.78897 / 1.5406
# With so few scans, a free fit finds nonsense, such as a reward for strain. These signs are fixed.
FOR = (
    "gain share_of_scan large_share significance crystallinity measured_cell observed mineral "
    "common often_measured often_computed elastic_data brings_element lead formula_lead family_lead"
).split()
AGAINST = (
    "misfit unexplained free_misfit local_misfit local_free_misfit absent_peaks position_misfit "
    "local_position_misfit height_scatter volume_strain far_strain shape_strain texture shift tilt "
    "too_wide too_narrow not_ambient impure hypothetical above_hull no_symmetry element_rarity "
    "foreign_elements leaves_elements formula_again echo shape_modes"
).split()
EXTRA_ELEMENTS = ["C", "Na", "Mg", "Al", "Si", "S", "Cl", "K", "Ca", "Fe", "Zn", "Cu", "N", "P"]


@dataclass(frozen=True)
class Setting:
    name: str
    elements: bool = False
    source: str | None = None
    max_phases: int = 1
    padded: bool = False  # the user lists elements that the sample lacks
    hidden: bool = False  # the catalogue lacks the phase
    wrong_anode: bool = False
    weight: float = 1.0


@dataclass(frozen=True, eq=False)
class Example:
    case: Case
    setting: Setting
    ranking: Ranking
    right_rows: set[int]
    # The fitted rows whose pattern is that of a true phase, whether or not the catalogue has it.
    present_rows: set[int]

    @property
    def fold(self) -> int:
        """Scans of one sample or mineral stay together."""
        sample = re.split(r"__|--|\.", self.case.origin)[0].lower()
        return zlib.crc32(sample.encode()) % FOLDS


def settings_for(case: Case, number: int) -> Iterator[Setting]:
    if case.kind == "amorphous":
        yield Setting("amorphous", weight=2)
        yield Setting("amorphous", source="amcsd")
    elif case.kind == "absent":
        yield Setting("absent", elements=number % 4 == 0, max_phases=5)
        yield Setting("absent", source="amcsd", max_phases=5)
    elif case.kind == "mixture":
        yield Setting("mixture elements", elements=True, max_phases=7, padded=number % 4 == 0)
        yield Setting("mixture blind", max_phases=7)
        yield Setting("mixture starter", number % 3 == 0, "amcsd", max_phases=7)
    else:
        yield Setting("blind", max_phases=3 if number % 4 == 0 else 1)
        yield Setting("elements", elements=True, max_phases=3, padded=number % 4 == 1)
        yield Setting("starter", elements=number % 3 > 0, source="amcsd")
        yield Setting("dft", elements=number % 2 == 0, source="mp", weight=0.5)
        if number % 3 == 0:
            yield Setting("hidden", elements=number % 2 == 0, hidden=True, weight=0.2)
        if number % 2 == 0:
            # A phase that is missing must not be pieced together from others.
            source = "amcsd" if number % 4 == 0 else None
            yield Setting("pieced", number % 6 == 0, source, max_phases=4, hidden=True, weight=0.5)
        if number % 5 == 0:
            yield Setting("wrong anode", elements=number % 2 == 0, wrong_anode=True, weight=0.2)


def collect(library: Library, case: Case, number: int) -> list[Example]:
    generation = library.searchable.generation
    truths = [{generation.row_of(name) for name in accepted} for accepted in case.accepted]
    seen = [
        (setting, ranking, taken)
        for setting in settings_for(case, number)
        for ranking, taken in _rankings(library, case, setting, set().union(*truths), number)
    ]
    fair = [c for setting, ranking, _ in seen if not setting.wrong_anode for c in ranking.fitted]
    patterns = [_true_pattern([c for c in fair if c.row in rows]) for rows in truths]
    examples, winners = [], {}
    for setting, ranking, taken in seen:
        right, present = set(), set()
        for rows, pattern in zip(truths, patterns, strict=True):
            if setting.wrong_anode or any(
                row in rows or _resembles(winners[row], pattern) for row in taken
            ):
                continue
            right |= rows
            present |= {c.row for c in ranking.fitted if c.row in rows or _resembles(c, pattern)}
        winners[ranking.best.row] = ranking.best
        if setting.name != "pieced" or taken:  # its first rankings would repeat those of "hidden"
            examples.append(Example(case, setting, _light(ranking), right, present))
    return examples


def _rankings(
    library: Library, case: Case, setting: Setting, true_rows: set[int], seed: int
) -> list[tuple[Ranking, list[int]]]:
    searchable, seen = library.searchable, []
    generation = searchable.generation
    extra = np.random.default_rng(seed).choice(EXTRA_ELEMENTS, 3 * setting.padded).tolist()
    filters = Filters(setting.source, [*case.elements, *extra] if setting.elements else [])
    allowed, _ = meet_all(generation, list(filters.conditions(generation)))
    if setting.hidden:
        allowed &= ~np.isin(generation["phase"], generation["phase"][list(true_rows)])
    wavelength = parse_wavelength(case.wavelength) * WRONG_ANODE**setting.wrong_anode
    if prepared := prepare(case.scan(), wavelength):
        search = Identification(prepared, searchable.shortlister, allowed, filters.listed())
        search.observer = lambda ranking, taken: seen.append((ranking, taken))
        first = search.first_ranking()
        if setting.max_phases > 1:
            search.explain(first, setting.max_phases)
    return seen


def _roots(candidate: Candidate) -> np.ndarray:
    curve = candidate.fit.curve / (candidate.fit.curve.max() + 1e-30)
    roots = np.sqrt(curve + 0.01) - 0.1
    return roots / (np.linalg.norm(roots) + 1e-30)


def _true_pattern(candidates: list[Candidate]) -> np.ndarray | None:
    best = min(candidates, key=lambda candidate: candidate.measures["misfit"], default=None)
    return best and _roots(best)


def _resembles(candidate: Candidate, pattern: np.ndarray | None) -> bool:
    return pattern is not None and _roots(candidate) @ pattern > SAME_PATTERN


def _light(ranking: Ranking) -> Ranking:
    """Without the fits, and with short vectors that have the curves' inner products."""
    shapes = np.linalg.qr(np.array([candidate.shape for candidate in ranking.fitted]).T, "r").T
    fitted = [
        replace(c, fit=None, shape=shape) for c, shape in zip(ranking.fitted, shapes, strict=True)
    ]
    return replace(ranking, fitted=fitted)


def fit_weights(examples: list[Example]) -> Weights:
    weights: Weights = {}
    for context in ("first", "further"):
        own = [example for example in examples if example.ranking.context == context]
        weights[context] = {"utility": _fit_utility(own)}
        rankings = [replace(example.ranking, weights=weights) for example in own]
        right, present = np.array([_outcome(r, e) for r, e in zip(rankings, own, strict=True)]).T
        standings = [ranking.standing for ranking in rankings]
        importance = np.array([example.setting.weight for example in own])
        weights[context]["presence"] = _fit_logistic(standings, present, importance)
        weights[context]["identity"] = _fit_logistic(standings, right, importance * present)
    return weights


def _outcome(ranking: Ranking, example: Example) -> tuple[bool, bool]:
    """Whether the best candidate is right, and whether its pattern at least is."""
    return ranking.best.row in example.right_rows, ranking.best.row in example.present_rows


def _fit_utility(examples: list[Example]) -> Measures:
    """A conditional logit: the right phase should win its ranking."""
    lists = [e for e in examples if any(c.row in e.right_rows for c in e.ranking.fitted)]
    names = list(lists[0].ranking.fitted[0].measures)
    longest = max(len(example.ranking.fitted) for example in lists)
    values = np.zeros((len(lists), longest, len(names)))
    exists, right = np.zeros((2, len(lists), longest), bool)
    for n, example in enumerate(lists):
        fitted = example.ranking.fitted
        table = np.array([[c.measures[name] for name in names] for c in fitted])
        values[n, : len(fitted)] = table - table.mean(axis=0)
        exists[n, : len(fitted)] = True
        right[n, : len(fitted)] = [candidate.row in example.right_rows for candidate in fitted]
    scales = values[exists].std(axis=0).clip(0.3)
    values /= scales
    importance = np.array([example.setting.weight for example in lists])

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        utilities = values @ weights
        everyone, winners = (np.where(mask, utilities, -np.inf) for mask in (exists, right))
        totals = [logsumexp(u, axis=1, keepdims=True) for u in (everyone, winners)]
        slopes = (np.exp(everyone - totals[0]) - np.exp(winners - totals[1])) * importance[:, None]
        value = importance @ (totals[0] - totals[1])[:, 0] + RIDGE * weights @ weights
        return value, np.einsum("nc,ncf->f", slopes, values) + 2 * RIDGE * weights

    solution = _minimise(loss, names) / scales
    return _rounded(dict(zip(names, solution, strict=True)))


def _fit_logistic(rows: list[Measures], outcomes: np.ndarray, importance: np.ndarray) -> Measures:
    names = list(rows[0])
    table = np.array([[row[name] for name in names] for row in rows])
    means, scales = table.mean(axis=0), table.std(axis=0).clip(0.3)
    values = np.column_stack([(table - means) / scales, np.ones(len(rows))])
    ridge = np.append(np.full(len(names), RIDGE), 0.01)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits = values @ weights
        value = importance @ (np.logaddexp(0, logits) - outcomes * logits) + ridge @ weights**2
        return value, (importance * (expit(logits) - outcomes)) @ values + 2 * ridge * weights

    *slopes, constant = _minimise(loss, [*names, "constant"])
    slopes = np.array(slopes) / scales
    return _rounded(dict(zip(names, slopes, strict=True)) | {"constant": constant - slopes @ means})


def _minimise(
    loss: Callable[[np.ndarray], tuple[float, np.ndarray]], names: list[str]
) -> np.ndarray:
    bounds = [(0 if name in FOR else None, 0 if name in AGAINST else None) for name in names]
    return minimize(loss, np.zeros(len(names)), jac=True, method="L-BFGS-B", bounds=bounds).x


def _rounded(weights: Measures) -> Measures:
    return {name: round(float(value), 3) for name, value in weights.items() if abs(value) >= 5e-4}


def cross_validate(examples: list[Example]) -> None:
    """Prints how the first ranking of each scan does under weights that never saw its sample."""
    outcomes: dict[str, list[tuple[bool, float]]] = {}
    for fold in range(FOLDS):
        weights = fit_weights([example for example in examples if example.fold != fold])
        for example in examples:
            if example.fold == fold:
                ranking = replace(example.ranking, weights=weights)
                name = f"{example.case.path.parent.name} {example.setting.name}, {ranking.context}"
                outcomes.setdefault(name, []).append(
                    (_outcome(ranking, example)[0], ranking.confidence)
                )
    print(f"{'held out':44} rankings top-1 mean-confidence precision coverage")
    for name, pairs in sorted(outcomes.items()):
        right, confidence = np.array(pairs).T
        sure = confidence >= 0.9
        precision = right[sure].mean() if sure.any() else np.nan
        figures = (right.mean(), confidence.mean(), precision, sure.mean())
        print(f"{name:44} {len(pairs):5}", *(f"{figure:9.3f}" for figure in figures))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    library = Library()
    cases = [case for folder in parser.parse_args().folders for case in read_cases(folder)]
    examples = [e for n, case in enumerate(tqdm(cases)) for e in collect(library, case, n)]
    cross_validate(examples)
    WEIGHTS_FILE.write_text(json.dumps(fit_weights(examples), indent=2) + "\n", encoding="utf-8")
