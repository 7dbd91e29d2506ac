"""A picture of a fit."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from ..index.results import PatternResult

# Okabe and Ito's colours, which colour-blind readers can tell apart.
PHASE_COLOURS = ("#0072B2", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#999933", "#882255")
CALCULATED_COLOUR = "#D55E00"


def plot_fit(result: PatternResult, title: str, path: Path) -> None:
    """Needs a result that was asked for with `curves=True`."""
    figure = Figure(figsize=(11, 6), layout="constrained")
    top, ticks, bottom = figure.subplots(3, sharex=True, height_ratios=(6, 0.9, 1.2))
    rwp = f", Rwp {result.fit.rwp:.1%}" if result.fit else ""
    top.set_title(f"{title}: {result.verdict}{rwp}", loc="left", parse_math=False)
    top.set_ylabel("Intensity")
    ticks.set_yticks([])
    bottom.set(xlabel=f"2θ (°) at {result.query.wavelength:g} Å", ylabel="Difference")
    if curves := result.curves:
        x, background = curves.two_theta, np.array(curves.background)
        top.plot(x, curves.measured, ".", color="0.25", markersize=2, label="measured")
        top.plot(x, background, color="0.6", linewidth=0.8, label="background")
        for n, (phase, curve) in enumerate(zip(result.phases, curves.phases, strict=True)):
            colour = PHASE_COLOURS[n % len(PHASE_COLOURS)]
            name = f"{phase.formula} ({phase.name or phase.id})"
            label = (
                f"{name}: {phase.weight_fraction:.0%} by weight, confidence {phase.confidence:.2f}"
            )
            top.fill_between(
                x,
                background,
                background + curve.intensity,
                color=colour,
                alpha=0.5,
                lw=0,
                label=label,
            )
            ticks.vlines(
                [tick.two_theta for tick in curve.ticks], -n, 0.8 - n, colour, linewidth=0.7
            )
        top.plot(x, curves.calculated, color=CALCULATED_COLOUR, linewidth=0.7, label="calculated")
        if angles := [peak.two_theta for peak in result.unexplained_peaks]:
            heights = np.interp(angles, x, curves.measured) + 0.03 * np.ptp(curves.measured)
            top.plot(angles, heights, "kv", markersize=4, label="unexplained")
        bottom.plot(x, curves.difference, color="0.25", linewidth=0.6)
        bottom.set_xlim(x[0], x[-1])
        for text in top.legend(frameon=False, fontsize=9).get_texts():
            text.set_parse_math(False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=130)
