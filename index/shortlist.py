"""From a whole catalogue to the few structures that are worth fitting to a target."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from ..materials import profile
from ..materials.alignment import Aligner, Alignments, search_strain
from ..materials.mixture import Mixture
from ..materials.screening import screen
from ..materials.standard_grid import to_standard_grid
from ..materials.strain import mode_counts
from ..materials.target import Target
from ..model.embedder import Embedder
from .generation import Generation

RETRIEVED = 100  # phases, by embedding
# Entries that the strain scan adds, of each kind. It finds the minor and the badly textured phases,
# which the embedding misses.
SCREENED_MEASURED, SCREENED_OBSERVED, SCREENED_HYPOTHETICAL, SCREENED_COMMON = 45, 70, 20, 16
WELL_EXPLAINED = 0.85
RESTARTED = 12  # real DFT cells that get more starts when nothing explains the target well
ENTRIES_PER_PHASE = 2
SURELY_KEPT = 3  # of measured cells, and of the best aligned whatever their prior


@dataclass(frozen=True, eq=False)
class Start:
    """An entry, and where its fit should begin."""

    row: int
    shift: float
    strain: np.ndarray


class Shortlister:
    def __init__(self, generation: Generation, embedder: Embedder) -> None:
        self.generation, self.embedder = generation, embedder
        self.modes = mode_counts(generation["spacegroup"])
        self.loose = generation["from_dft"] & (self.modes > 0)
        self.kinds = np.where(generation["from_dft"], 2 - generation["phase_observed"], 0)
        self.kinds[generation["common"]] = 3
        self.prior = (
            1.0 * generation["phase_observed"]
            + 0.5 * ~generation["from_dft"]
            + 0.4 * generation["ambient"]
            + 1.0 * generation["common"]
            + 0.6 * generation["stoichiometric"]
            + 0.4 * (generation["phase_name"] != "")
            - 4
            * np.nan_to_num(generation["energy_above_hull"], nan=0.02).clip(0, 0.2)
            * generation["from_dft"]
        )

    def shortlist(
        self, mixture: Mixture, target: Target, allowed: np.ndarray, count: int
    ) -> list[Start]:
        """Entries of `count` phases, the most promising first."""
        generation, from_dft = self.generation, self.generation["from_dft"]
        rows = np.flatnonzero(allowed)
        if not len(rows):
            return []
        scores, starts = screen(target, generation.sketches, rows, from_dft, self.loose)
        chosen = self._choose(target, allowed, rows, scores, count)
        rows, starts = rows[chosen], starts[chosen]
        companion = mixture.strongest
        shift = float(companion.parameters[profile.SHIFT]) if companion else None
        aligned = self._align(target, rows, starts, shift)
        odds = _log_odds(aligned.explained)
        order = np.argsort(-(4 * odds + self.prior[rows]), kind="stable")
        measured = order[~from_dft[rows[order]]]
        measured = measured[generation.first_of_each_phase(rows[measured])]
        queue = [*order[:1], *measured[:SURELY_KEPT], *np.argsort(-odds)[:SURELY_KEPT], *order]
        taken: Counter[int] = Counter()
        shortlist = []
        for place in dict.fromkeys(map(int, queue)):
            phase = int(generation["phase"][rows[place]])
            if len(taken) >= count and phase not in taken:
                break
            # Only a leading phase is worth a second entry's fit.
            if taken[phase] < (ENTRIES_PER_PHASE if len(taken) <= 2 * SURELY_KEPT + 2 else 1):
                taken[phase] += 1
                shortlist.append(
                    Start(int(rows[place]), aligned.shifts[place], aligned.strains[place])
                )
        return shortlist

    def _align(
        self, target: Target, rows: np.ndarray, starts: np.ndarray, shift: float | None
    ) -> Alignments:
        aligner, lines = Aligner(target), self.generation.lines[rows]
        from_dft, strains = (
            self.generation["from_dft"][rows],
            np.pad(starts[:, None], ((0, 0), (0, 5))),
        )
        aligned = aligner.align(lines, from_dft, self.modes[rows], strains, shift)
        if aligned.explained.max() < WELL_EXPLAINED:
            loose = np.flatnonzero(self.loose[rows] & self.generation["phase_observed"][rows])
            loose = loose[
                np.argsort(-aligned.explained[loose])[
                    : RESTARTED if shift is None else RESTARTED // 3
                ]
            ]
            again = search_strain(aligner, lines[loose], self.modes[rows[loose]], shift)
            better = again.explained > aligned.explained[loose]
            for name, values in vars(again).items():
                getattr(aligned, name)[loose[better]] = values[better]
        return aligned

    def _choose(
        self, target: Target, allowed: np.ndarray, rows: np.ndarray, scores: np.ndarray, count: int
    ) -> np.ndarray:
        """Places in `rows`: the nearest by embedding, and the best of the strain scan."""
        quotas = (SCREENED_MEASURED, SCREENED_OBSERVED, SCREENED_HYPOTHETICAL, SCREENED_COMMON)
        if len(rows) <= RETRIEVED:
            return np.arange(len(rows))
        scan = target.scan
        leftover = (target.net * np.sqrt(scan.floor / target.floor)).clip(-scan.noise)
        if (target.floor <= 1.001 * scan.floor).all():
            leftover = scan.intensity
        pattern = to_standard_grid(scan.two_theta, leftover, scan.wavelength)
        query = self.embedder.patterns(pattern[None])[0]
        depth = min(max(RETRIEVED, 2 * count), max(2 * count, len(rows) // 10))
        nearest, _ = self.generation.nearest_phases("xrd", query, depth, allowed)
        chosen = [np.searchsorted(rows, nearest)]
        kinds = self.kinds[rows]
        for kind, quota in enumerate(quotas):
            places = np.flatnonzero(kinds == kind)
            if len(places) > 8 * quota:
                places = places[np.argpartition(-scores[places], 8 * quota)[: 8 * quota]]
            ambient = self.generation["ambient"][rows[places]]
            places = places[np.argsort(-scores[places] * (1 + 0.05 * ambient), kind="stable")]
            first = self.generation.first_of_each_phase(rows[places])
            chosen += [places[first[:quota]], places[: quota // 4]]
        return np.unique(np.concatenate(chosen))


def _log_odds(explained: np.ndarray) -> np.ndarray:
    return logit(explained.clip(1e-4, 0.99))
