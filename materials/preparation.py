"""Gets a scan of any range, step and wavelength ready for fitting."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pybaselines import Baseline
from scipy.ndimage import gaussian_filter1d, median_filter, uniform_filter1d
from scipy.signal import find_peaks

from .radiation import Anode, anode_of
from .reflections import q_of, two_theta_of
from .scan import Geometry, Scan

FIT_Q_RANGE = (1 / 32, 1.0)  # 2.8° to 101° with Cu Kα; further out, lines merge into background
POINTS_PER_WIDTH = 3.5
MIN_FIT_POINTS, MAX_FIT_POINTS = 20, 6000
FLOOR_IN_NOISE, FLOOR_IN_PEAK = 4.0, 0.002


@dataclass(frozen=True, eq=False)
class PreparedScan:
    """On even steps in 2θ. Intensities are in units of the highest net peak."""

    two_theta: np.ndarray
    intensity: np.ndarray
    measured: np.ndarray  # false in the gaps between ranges
    background: np.ndarray
    first_background: np.ndarray  # as estimated before any phase was fitted
    noise: np.ndarray  # standard deviation at the background's level
    unit: float  # the user's intensity for 1 here
    peak_width: float  # typical FWHM in degrees
    wavelength: float  # Kα1, if the radiation is a tube's
    anode: Anode | None
    geometry: Geometry

    @cached_property
    def step(self) -> float:
        return float(self.two_theta[1] - self.two_theta[0])

    @cached_property
    def q(self) -> np.ndarray:
        return q_of(self.two_theta, self.wavelength)

    @cached_property
    def floor(self) -> np.ndarray:
        """Fits compare √(floor + intensity): linear within the noise, compressed above it."""
        return np.maximum(FLOOR_IN_NOISE * self.noise, FLOOR_IN_PEAK)


def prepare(scan: Scan, wavelength: float, geometry: Geometry = "flat") -> PreparedScan | None:
    """None if the scan has no peak, or too little of it lies where structures have lines."""
    anode = anode_of(wavelength)
    wavelength = anode.alpha1 if anode else wavelength
    angles, counts = scan.profile(wavelength)
    low, high = two_theta_of(np.array(FIT_Q_RANGE), wavelength)
    inside = (angles >= low) & (angles <= min(high, 160))
    angles, counts = angles[inside], counts[inside]
    degree = wavelength / 1.54  # what a degree with Cu Kα comes to
    if len(angles) < MIN_FIT_POINTS or np.ptp(angles) < degree or not np.ptp(counts):
        return None
    spread = float(np.ptp(counts))
    counts = counts / spread
    own_step = float(np.median(np.diff(angles)))

    x, y, measured = _rebin(angles, counts, max(own_step, 0.015 * degree))
    step = x[1] - x[0]
    net = y - _background(y, 2 * degree / step, 1)
    width = step * _typical_width(net, _noise(y, y - net, measured), 0.15 * degree / step)

    step = max(own_step, min(width / POINTS_PER_WIDTH, 0.1 * degree))
    x, y, measured = _rebin(angles, counts, step)
    step = x[1] - x[0]
    smoothing = width / step / 2
    background = _background(y, max(1.0 * degree, 5 * width) / step, smoothing)
    noise = _noise(y, background, measured)
    background = _lift(
        y, background, noise, measured, smoothing, max(0.9 * degree, 4 * width) / step
    )
    top = float((y - background).max())
    if top < 1e-6:
        return None
    return PreparedScan(
        x, y / top, measured, background / top, background / top, noise / top, top * spread,
        float(width), wavelength, None if scan.is_peak_list else anode, geometry,
    )  # fmt: skip


def _rebin(
    angles: np.ndarray, counts: np.ndarray, step: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    spacings = np.diff(angles)
    own_step = float(np.median(spacings))
    step = max(step, np.ptp(angles) / MAX_FIT_POINTS)
    # A whole number of the scan's own steps averages points without smoothing the noise.
    step = min(own_step * max(1, round(step / own_step)), np.ptp(angles) / MIN_FIT_POINTS)
    own_edges = np.concatenate(
        [[angles[0] - spacings[0] / 2], angles[:-1] + spacings / 2, [angles[-1] + spacings[-1] / 2]]
    )
    edges = np.arange(angles[0] - min(step, own_step) / 2, angles[-1] + own_step * 0.51, step)
    running = np.concatenate([[0], np.cumsum(counts * np.diff(own_edges))])
    centres = edges[:-1] + step / 2
    gaps = np.append(spacings, 0)[np.searchsorted(angles, centres, "right").clip(1) - 1]
    measured = gaps < max(10 * own_step, 0.5)
    return centres, np.diff(np.interp(edges, own_edges, running)) / step, measured


def _background(y: np.ndarray, half_window: float, smoothing: float) -> np.ndarray:
    window = int(np.clip(half_window, 2, (len(y) - 1) // 2))
    smooth = gaussian_filter1d(y, smoothing, mode="nearest")
    clipped, _ = Baseline(check_finite=False).snip(
        smooth, window, decreasing=True, pad_kwargs={"mode": "edge"}
    )
    return gaussian_filter1d(clipped, window / 6, mode="nearest")


def _lift(
    y: np.ndarray,
    background: np.ndarray,
    noise: np.ndarray,
    measured: np.ndarray,
    smoothing: float,
    reach: float,
) -> np.ndarray:
    """Clipping runs along the noise's lower edge, and cuts under humps. This raises it to the
    middle of the points that belong to no peak."""
    smooth = gaussian_filter1d(y, smoothing, mode="nearest")
    scatter = noise / np.sqrt(1 + 2.5 * smoothing)
    window = int(min(reach, len(y) / 4)) | 1
    for _ in range(4):
        excess = smooth - background
        tolerance = 2.5 * scatter + 0.01 * background.clip(0)
        weights = measured / (1 + (excess.clip(0) / tolerance) ** 2) ** 2 + 1e-4
        sums = np.stack([weights * excess, weights + 0.02])
        for _ in range(3):
            sums = uniform_filter1d(sums, window, mode="nearest")
        background = background + sums[0] / sums[1]
    return background


def _noise(y: np.ndarray, background: np.ndarray, measured: np.ndarray) -> np.ndarray:
    """From second differences, growing as the root of the background if that looks like counts."""
    level = np.median(background)
    counted = background.min() > 0.02 * level > 0
    shape = np.sqrt(background / level) if counted else np.ones(len(y))
    wiggles = (np.abs(y[:-4] - 2 * y[2:-2] + y[4:]) / shape[2:-2])[measured[2:-2]]
    net = median_filter(y - background, 9)[2:-2][measured[2:-2]]
    calm = wiggles[net <= np.median(net)] if len(net) else np.zeros(1)
    return shape * max(np.median(calm) * 1.4826 / np.sqrt(6), 1e-5)


def _typical_width(net: np.ndarray, noise: np.ndarray, default: float) -> float:
    """In points. Noise makes false narrow peaks, so smoothing grows until the peaks stand clear."""
    for smoothing in (0.5, 1.5, 4.0):
        smooth = gaussian_filter1d(net, smoothing)
        least = max(9 * float(np.median(noise)) / np.sqrt(1 + 2.5 * smoothing), 0.04 * smooth.max())
        _, peaks = find_peaks(smooth, prominence=least, width=0)
        clear = peaks["prominences"] > 2.5 * least
        if clear.any() or (smoothing == 4.0 and len(clear)):
            order = np.argsort(peaks["widths"])
            weights = np.cumsum(peaks["prominences"][order] ** 2)
            width = peaks["widths"][order][np.searchsorted(weights, 0.4 * weights[-1])]
            return max(np.sqrt(max(width**2 - (2.355 * smoothing) ** 2, width**2 / 4)), 1.5)
    return max(default, 1.5)
