"""A strain scan fast enough for a whole catalogue: do a structure's strong lines fall on peaks?"""

import numpy as np
from numba import njit
from scipy.ndimage import gaussian_filter1d, uniform_filter1d

from .least_squares import add_scaled
from .lines import Q_MAX, Q_MIN
from .strain import STRAIN_PRIORS
from .target import Target

BIN = 0.001  # in ln q
SHIFTS = np.arange(-16, 32) * BIN
BINS = int(np.log(Q_MAX / Q_MIN) / BIN) + 2
SKETCH_LINES = 32
SKETCH = np.dtype([("bin", np.uint16, SKETCH_LINES), ("weight", np.float32, SKETCH_LINES)])
# A cell whose shape is uncertain is compared with a blurrier scan.
BLURS = (1.0, 3.5)
LOCAL_MEAN_BINS = 120


def sketch_of(lines: np.ndarray) -> np.ndarray:
    """A `SKETCH` record from a `LINES` record."""
    places = np.log(lines["q"].clip(Q_MIN, Q_MAX) / Q_MIN) / BIN
    _, groups = np.unique(places // 2, return_inverse=True)
    areas = np.bincount(groups, lines["intensity"])
    centres = np.bincount(groups, lines["intensity"] * places) / np.maximum(areas, 1e-30)
    strongest = np.argsort(-areas)[:SKETCH_LINES]
    record = np.zeros((), SKETCH)
    record["bin"][: len(strongest)] = np.rint(centres[strongest])
    record["weight"][: len(strongest)] = np.sqrt(areas[strongest])
    return record


def screen(
    target: Target, sketches: np.ndarray, rows: np.ndarray, from_dft: np.ndarray, loose: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each of `rows`, a score and its best change of ln q. The flags cover all sketches."""
    grid = np.log(Q_MIN) + SHIFTS[0] + BIN * np.arange(BINS + len(SHIFTS))
    log_q = np.log(target.scan.q)
    trust = np.interp(grid, log_q, np.sqrt(target.scan.floor / target.floor), 0, 0)
    smooth = gaussian_filter1d(target.compressed, 1).clip(0)
    heights = np.interp(grid, log_q, smooth, 0, 0)
    # Less the local mean, a line on a crowded stretch earns no more than chance would give it.
    mean = uniform_filter1d(heights, LOCAL_MEAN_BINS) / (
        uniform_filter1d(trust, LOCAL_MEAN_BINS) + 0.05
    )
    contrast = heights - trust * (mean + 0.3 * heights.sum() / (trust.sum() + 1e-9))
    signals = np.array([gaussian_filter1d(contrast, blur) for blur in BLURS], np.float32)
    offsets = (SHIFTS - STRAIN_PRIORS[:, :1]) / STRAIN_PRIORS[:, 1:2]
    plausibility = (1 - 0.06 * np.log1p(offsets**2)).astype(np.float32)
    seen = np.sqrt(trust[np.searchsorted(SHIFTS, 0) :]).astype(np.float32)
    scores, best = _scan(
        sketches["bin"], sketches["weight"], rows, from_dft, loose, signals, seen, plausibility
    )
    return scores, SHIFTS[best]


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _scan(
    bins: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
    from_dft: np.ndarray,
    loose: np.ndarray,
    signals: np.ndarray,
    seen: np.ndarray,
    plausibility: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    scores, best = np.zeros(len(rows), np.float32), np.zeros(len(rows), np.int64)
    sums = np.empty(plausibility.shape[1], np.float32)
    for n, row in enumerate(rows):
        signal, prior = signals[int(loose[row])], plausibility[int(from_dft[row])]
        sums[:] = 0
        norm = np.float32(0.05)
        for line in range(SKETCH_LINES):
            weight, place = weights[row, line], bins[row, line]
            if weight == 0:
                break
            norm += weight * weight * seen[place]
            add_scaled(sums, weight, signal[place:])
        top, top_shift = np.float32(-1e9), 0
        for shift in range(len(sums)):
            if sums[shift] * prior[shift] > top:
                top, top_shift = sums[shift] * prior[shift], shift
        scores[n], best[n] = top / np.sqrt(norm), top_shift
    return scores, best
