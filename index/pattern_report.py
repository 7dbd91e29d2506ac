"""Turns an explanation of a scan into the fields of a reply."""

from typing import Any

import numpy as np

from ..materials import profile
from ..materials.elements import element_table
from ..materials.mixture import Mixture
from ..materials.phase_fit import PhaseFit
from ..materials.reflections import q_of
from .identification import Explanation
from .options import PatternOptions
from .ranking import Candidate, Ranking
from .results import Curves, Fit, LookAlike, PatternMatch, Peak, Phase, PhaseCurve
from .searchable import Searchable, cell_of, reflection_list

CONFIDENT, PLAUSIBLE = 0.9, 0.5
MOST_LOOK_ALIKES, MOST_PEAKS = 5, 50
DECIDING_SHARE = 0.02
# In 1/cm. With 5 µm grains, this difference in absorption shifts intensities by about a tenth.
ABSORPTION_CONTRAST = 300


def report(
    library: Searchable,
    explanation: Explanation,
    first: Ranking | None,
    certainty: float,
    options: PatternOptions,
) -> tuple[dict[str, Any], list[str]]:
    """The reply's fields and warnings. `certainty` is the wavelength's probability."""
    mixture, order = explanation.mixture, explanation.by_strength()
    phases = _phases(library, explanation, certainty)
    rankings = [explanation.found[n].ranking for n in order]
    matches = [PatternMatch(**dict(phase)) for phase in phases]
    # After the phases themselves come the alternatives to the strongest of them.
    shown = {ranking.best.phase for ranking in rankings}
    for ranking in filter(None, [*rankings[:1], first]):
        ceiling = min([match.score for match in matches[len(phases) :]], default=1)
        for candidate, probability in zip(ranking.candidates, ranking.probabilities(), strict=True):
            if len(matches) < options.top_k and candidate.phase not in shown:
                shown.add(candidate.phase)
                score = (
                    min(probability * certainty, ceiling)
                    if not rankings or ranking is rankings[0]
                    else 0
                )
                matches.append(
                    PatternMatch(**_fields(library, ranking, candidate, candidate.fit, score))
                )
    confidence = matches[0].score if matches else 0.0
    verdict = "confident" if confidence >= CONFIDENT else "uncertain"
    present = rankings[0].presence * certainty if rankings else 0
    angles, heights = mixture.unexplained_peaks()
    highest = np.sort(np.argsort(-heights)[:MOST_PEAKS])
    spacings = 1 / q_of(angles, mixture.scan.wavelength)
    fields = {
        "verdict": verdict if confidence >= PLAUSIBLE else "no confident match",
        "confidence": confidence,
        "phases": phases,
        "matches": matches[: options.top_k],
        "unexplained_peaks": [
            Peak(two_theta=angles[n].round(3), d=spacings[n].round(4), height=heights[n].round(3))
            for n in map(int, highest)
        ],
        "fit": _fit(mixture),
        "curves": _curves(mixture, order, phases) if options.curves else None,
    }
    return fields, _warnings(mixture, phases, float(heights.max(initial=0)), present)


def _phases(library: Searchable, explanation: Explanation, certainty: float) -> list[Phase]:
    mixture = explanation.mixture
    if not mixture.fits:
        return []
    fractions, variance = mixture.weight_fractions(), mixture.point_variance()
    phases = []
    for n in explanation.by_strength():
        found, fit = explanation.found[n], mixture.fits[n]
        confidence = round(found.ranking.confidence * certainty, 6)
        phases.append(
            Phase(
                **_fields(library, found.ranking, found.ranking.best, fit, confidence),
                weight_fraction=round(fractions[n], 4),
                confidence=confidence,
                pinned=found.pinned,
                cell_uncertainty=cell_of(fit.cell_uncertainty(variance)),
                peak_width=round(np.average(fit.placed[:, 2], weights=fit.placed[:, 1]), 4),
            )
        )
    return phases


def _fields(
    library: Searchable, ranking: Ranking, candidate: Candidate, fit: PhaseFit, score: float
) -> dict[str, Any]:
    generation, symbols = library.generation, element_table().symbols
    own = generation.fractions[:, candidate.row] > DECIDING_SHARE
    look_alikes = [
        LookAlike(
            id=generation["id"][other.row],
            formula=generation["formula"][other.row],
            name=generation["phase_name"][other.row] or None,
            deciding_elements=[
                symbols[z]
                for z in np.flatnonzero(
                    own != (generation.fractions[:, other.row] > DECIDING_SHARE)
                )
            ],
        )
        for other in ranking.look_alikes(candidate)[:MOST_LOOK_ALIKES]
    ]
    return library.match_fields(candidate.row, score) | {
        "fitted_cell": cell_of(fit.cell_parameters()),
        "look_alikes": look_alikes,
    }


def _fit(mixture: Mixture) -> Fit | None:
    if not mixture.strongest:
        return None
    parameters = mixture.strongest.parameters
    return Fit(
        rwp=round(mixture.rwp(), 4),
        two_theta_shift=round(parameters[profile.SHIFT], 4),
        alpha2_ratio=round(parameters[profile.ALPHA2], 3),
        stray_lines={name: round(ratio, 4) for name, (ratio, _) in mixture.strays.items()},
    )


def _curves(mixture: Mixture, order: list[int], phases: list[Phase]) -> Curves:
    scan = mixture.scan

    def listed(values: np.ndarray) -> list[float]:
        return (values.astype(float) * scan.unit)[scan.measured].tolist()

    phase_curves = []
    for n, phase in zip(order, phases, strict=True):
        fit = mixture.fits[n]
        angles, areas = fit.placed[fit.in_range, :2].T
        hkl, spacings = fit.model.reflections.hkl[fit.in_range], fit.spacings[fit.in_range]
        ticks = reflection_list(hkl, spacings, angles, areas)
        phase_curves.append(PhaseCurve(id=phase.id, intensity=listed(fit.curve), ticks=ticks))
    return Curves(
        two_theta=scan.two_theta[scan.measured].round(5).tolist(),
        measured=listed(scan.intensity),
        background=listed(scan.background),
        calculated=listed(scan.background + mixture.explained),
        difference=listed(mixture.residual),
        phases=phase_curves,
    )


def _warnings(mixture: Mixture, phases: list[Phase], leftover: float, present: float) -> list[str]:
    warnings = []
    if present < PLAUSIBLE:
        warnings.append(
            "No confident match. The sample may be amorphous, the catalogue may lack its phase, "
            "or the wavelength may be wrong."
        )
    elif phases[0].confidence < PLAUSIBLE:
        warnings.append("The pattern fits, but so might another phase's. See the look-alikes.")
    if present >= PLAUSIBLE and leftover > 0.1:
        warnings.append(
            f"A peak of {leftover:.0%} of the highest is unexplained. Weight fractions leave out "
            "whatever causes it."
        )
    absorption = mixture.absorption()
    if len(phases) > 1 and np.ptp(absorption) > ABSORPTION_CONTRAST:
        warnings.append(
            f"The phases absorb very differently (μ from {absorption.min():.0f} to "
            f"{absorption.max():.0f} /cm). Unless the grains are under about 1 µm, the strong "
            "absorbers' weight fractions are too low."
        )
    return warnings
