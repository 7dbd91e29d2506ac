"""Explains a scan with phases: adds them one by one, then questions each in the others' company."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..materials import profile
from ..materials.evidence import Examiner
from ..materials.mixture import Mixture
from ..materials.phase_fit import PhaseModel, fit_phase
from ..materials.preparation import PreparedScan
from .ranking import Candidate, Measures, Ranking, Weights, prior_measures, shipped_weights
from .shortlist import Shortlister, Start

FITTED_PHASES, FITTED_FURTHER_PHASES = 14, 12
# While other phases still clutter the scan, a candidate gets the benefit of the doubt.
WORTH_TRYING, WORTH_KEEPING, WORTH_SHOWING = 0.03, 0.35, 0.1  # probabilities of being present
NOTABLE_SHARE, DOMINANT_SHARE = 0.01, 0.35  # of the scan, explained by the phase
DOUBTFUL, MOST_RECONSIDERED = 0.9, 3  # a confidence, and how many phases below it get a rival
CLEAR_GAIN, TOLERATED_MISFIT = 0.1, 1.5  # in merit, and as a ratio


@dataclass(frozen=True, eq=False)
class Found:
    """A phase of the explanation, with the ranking that it won."""

    ranking: Ranking
    pinned: bool = False


@dataclass(frozen=True, eq=False)
class Explanation:
    mixture: Mixture
    found: tuple[Found, ...] = ()  # in the order of `mixture.fits`

    def adding(self, found: Found) -> "Explanation":
        mixture = self.mixture.with_phase(found.ranking.best.fit)
        return Explanation(mixture, (*self.found, found)).refined()

    def without(self, found: Found) -> "Explanation":
        fit = self.mixture.fits[self.found.index(found)]
        return Explanation(
            self.mixture.without(fit), tuple(f for f in self.found if f is not found)
        )

    def refined(self) -> "Explanation":
        return Explanation(self.mixture.refined(cycles=2), self.found)

    @property
    def merit(self) -> float:
        """How many more of the phases are expected to be right than wrong."""
        return sum(2 * found.ranking.confidence - 1 for found in self.found)

    def beats(self, other: "Explanation") -> bool:
        """Leaving out a doubtful phase raises the merit, but not if the scan needs it."""
        own, others = (e.mixture.squared_misfit().sum() for e in (self, other))
        return self.merit > other.merit + CLEAR_GAIN and own < TOLERATED_MISFIT * others

    def by_strength(self) -> list[int]:
        return sorted(range(len(self.found)), key=lambda n: -self.mixture.fits[n].curve.sum())


@dataclass(eq=False)
class Identification:
    """One scan, under one wavelength and one set of filters."""

    scan: PreparedScan
    shortlister: Shortlister
    allowed: np.ndarray
    listed: np.ndarray  # by atomic number, the elements that the user gave
    depth: int = FITTED_PHASES
    weights: Weights = field(default_factory=shipped_weights)
    # For calibration: sees every ranking, and the rows of the phases taken off the scan before it.
    observer: Callable[[Ranking, list[int]], None] | None = None
    _models: dict[int, PhaseModel | None] = field(default_factory=dict)

    def first_ranking(self, among: np.ndarray | None = None) -> Ranking | None:
        return self._rank(Explanation(Mixture(self.scan)), self.allowed if among is None else among)

    def explain(
        self, first: Ranking | None, max_phases: int, pinned: Sequence[int] = ()
    ) -> Explanation:
        explanation = Explanation(Mixture(self.scan))
        for row in pinned:
            if ranking := self._rank(explanation, self.shortlister.generation.mask([row])):
                explanation = explanation.adding(Found(ranking, pinned=True))
        # A spare place can hold a stand-in for a phase that the catalogue lacks.
        explanation = self._grow(explanation, first, max_phases + (max_phases > 1), _worth_trying)
        if len(explanation.found) > 1:
            before = {found.ranking.best.phase for found in explanation.found}
            explanation = self._review(explanation)
            if {found.ranking.best.phase for found in explanation.found} - before:
                explanation = self._grow(explanation, first, max_phases, _worth_keeping)
        if max_phases > 1 and len(explanation.found) > 1:
            explanation = self._reconsider(explanation, max_phases)
        while len(explanation.found) > max_phases:
            free = [found for found in explanation.found if not found.pinned]
            explanation = explanation.without(min(free, key=_support)).refined()
        if len(explanation.found) == 1:
            only = explanation.found[0]
            if not only.pinned and only.ranking.presence < WORTH_SHOWING:
                return Explanation(Mixture(self.scan))
        return explanation

    def _grow(
        self,
        explanation: Explanation,
        first: Ranking | None,
        limit: int,
        wanted: Callable[[Ranking], bool],
    ) -> Explanation:
        while len(explanation.found) < limit:
            ranking = self._rank(explanation, self.allowed) if explanation.found else first
            if not ranking or not wanted(ranking):
                break
            explanation = explanation.adding(Found(ranking))
        return explanation

    def _review(self, explanation: Explanation) -> Explanation:
        """Takes each phase out, weakest first, and lets all candidates compete for its place."""
        for found in [explanation.found[n] for n in explanation.by_strength()[::-1]]:
            fit = explanation.mixture.fits[explanation.found.index(found)]
            incumbent = Start(found.ranking.best.row, fit.parameters[profile.SHIFT], fit.strain)
            rest = explanation.without(found)
            if not rest.found and found.ranking.context == "first":
                break
            allowed = (
                self.shortlister.generation.mask([incumbent.row]) if found.pinned else self.allowed
            )
            ranking = self._rank(rest, allowed, incumbent)
            if ranking and (found.pinned or not rest.found or _worth_keeping(ranking)):
                explanation = rest.adding(Found(ranking, found.pinned))
            else:
                explanation = rest.refined()
        return explanation

    def _reconsider(self, explanation: Explanation, max_phases: int) -> Explanation:
        """Grows again without a doubtful phase, which may be standing in for two real ones."""
        formulas, best = self.shortlister.generation["formula"], explanation
        doubtful = [f for f in best.found if not f.pinned and f.ranking.confidence < DOUBTFUL]
        for found in sorted(doubtful, key=lambda f: f.ranking.confidence)[:MOST_RECONSIDERED]:
            others = self.allowed & (formulas != formulas[found.ranking.best.row])
            rest = explanation.without(found).refined()
            rival = replace(self, allowed=others)._grow(rest, None, max_phases + 1, _worth_trying)
            if len(rival.found) > 1:
                rival = self._review(rival)
            if rival.beats(best):
                best = rival
        return best

    def _rank(
        self, explanation: Explanation, allowed: np.ndarray, incumbent: Start | None = None
    ) -> Ranking | None:
        generation, mixture = self.shortlister.generation, explanation.mixture
        taken = [found.ranking.best.row for found in explanation.found]
        if taken and np.count_nonzero(allowed) > 1:
            allowed = allowed & ~np.isin(generation["phase"], generation["phase"][taken])
        target = mixture.leftover()
        depth = FITTED_FURTHER_PHASES if taken else self.depth
        starts = self.shortlister.shortlist(mixture, target, allowed, depth)
        if incumbent:
            starts = [incumbent, *(start for start in starts if start.row != incumbent.row)]
        covered = generation.fractions[:, taken].max(axis=1, initial=0) > 0.01
        formulas = frozenset(generation["formula"][taken])
        examiner, fitted = Examiner(target), []
        for start in starts:
            if model := self._model(start.row):
                fit = fit_phase(model, target, start.shift, start.strain, mixture.strongest)
                measures, shape = examiner.examine(fit)
                measures |= prior_measures(generation, start.row, self.listed, covered, formulas)
                measures |= self._breadth | {"echo": _echo(fit.curve, mixture)}
                measures["crystallinity"] *= not taken  # a glass holder hides no minor phase
                fitted.append(
                    Candidate(start.row, generation["phase"][start.row], fit, measures, shape)
                )
        if not fitted:
            return None
        # Leftover listed elements count against a phase only if no other phase is to come.
        complete = max(1 - np.exp(candidate.measures["free_misfit"]) for candidate in fitted)
        for candidate in fitted:
            candidate.measures["leaves_elements"] *= max(complete, 0) ** 2
        fractions = generation.fractions[:, [candidate.row for candidate in fitted]].T
        ranking = Ranking("further" if taken else "first", fitted, fractions, self.weights)
        if self.observer:
            self.observer(ranking, taken)
        return ranking

    @cached_property
    def _breadth(self) -> Measures:
        """The narrower the search, the likelier it is that the true phase is not in it."""
        from_dft = self.shortlister.generation["from_dft"][self.allowed]
        return {"no_dft_cells": float(not from_dft.any()), "only_dft_cells": float(from_dft.all())}

    def _model(self, row: int) -> PhaseModel | None:
        if row not in self._models:
            generation = self.shortlister.generation
            entry = generation.entry(row)
            self._models[row] = PhaseModel.of(entry.cell, generation["from_dft"][row], self.scan)
        return self._models[row]


def _share(ranking: Ranking) -> float:
    return float(np.exp(ranking.best.measures["share_of_scan"]))


def _worth_trying(ranking: Ranking) -> bool:
    """Even a wrong phase that soaks up strong peaks lets the weaker ones behind them be seen."""
    return ranking.presence >= WORTH_TRYING or _share(ranking) >= NOTABLE_SHARE


def _worth_keeping(ranking: Ranking) -> bool:
    dominant = _share(ranking) >= DOMINANT_SHARE and ranking.presence >= WORTH_SHOWING
    return ranking.presence >= WORTH_KEEPING or dominant


def _support(found: Found) -> float:
    return found.ranking.presence * _share(found.ranking)


def _echo(curve: np.ndarray, mixture: Mixture) -> float:
    """The share of a candidate's intensity that hides under peaks which are explained already."""
    hidden = mixture.explained / (mixture.explained + curve + 1e-12)
    return float(hidden @ curve / (curve.sum() + 1e-30))
