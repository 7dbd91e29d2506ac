"""Measures of how well a fitted phase accounts for a target, for the ranking to weigh."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from . import profile
from .least_squares import compress
from .phase_fit import PhaseFit
from .preparation import PreparedScan
from .target import Target

LOOSE_STIFFNESS = 0.15


class Examiner:
    def __init__(self, target: Target) -> None:
        scan = target.scan
        self.target = target
        self.points_per_peak = scan.peak_width / scan.step
        self.wanted = target.compressed
        self.wanted_detail = self._detail(self.wanted)
        self.noise = target.noise_power.astype(np.float32)
        self.before = self._signal(self.wanted)
        whole = Target.of(scan)
        self.whole = max(float(whole.compressed @ whole.compressed), self.before)
        self.crystallinity = _crystallinity(scan, whole.net)

    def _detail(self, curve: np.ndarray) -> np.ndarray:
        """What is left when humps and noise are taken out: the peaks' positions."""
        narrow, wide = (int(n * self.points_per_peak) | 1 for n in (0.6, 3.5))
        return uniform_filter1d(curve, narrow) - uniform_filter1d(curve, wide)

    def _signal(self, values: np.ndarray) -> float:
        """The sum of squares, less most of what noise alone would give."""
        total, noise = float(values @ values), float(self.noise.sum())
        return max(total - 0.7 * noise, 0.2 * total) + 1e-12

    def examine(self, fit: PhaseFit) -> tuple[dict[str, float], np.ndarray]:
        """The measures, and the unit-length curve by which look-alikes are told."""
        target = self.target
        freed = fit.with_free_heights(target, LOOSE_STIFFNESS)
        drawn, free = (compress(f.curve, target.floor) for f in (fit, freed))
        misfit, free_misfit = self.wanted - drawn, self.wanted - free
        own = float(drawn @ drawn) + 1e-12
        gain = max(float(self.wanted @ self.wanted - misfit @ misfit), 1e-3 * own)
        under = np.sqrt(fit.curve / (fit.curve + 0.1 * fit.curve.max() + 1e-20))
        absent = uniform_filter1d(misfit, int(self.points_per_peak) | 1).clip(max=0)
        detail = self._detail(free)
        areas = fit.placed[fit.in_range, 1] + 1e-30
        shares = areas / (areas.sum() + 1e-30)
        shape_lines = np.log(freed.factors[fit.in_range])
        offsets = (fit.parameters - fit.prior[0]) / fit.prior[1]
        modes = offsets[profile.MODES :].reshape(-1, profile.PER_MODE)
        peaks = _log(_visible_peaks(fit, drawn), 0)
        width = shares @ np.log(fit.placed[fit.in_range, 2] / target.scan.peak_width)
        measures = {
            "misfit": _log(self._signal(misfit) / self.before, 0.005),
            "unexplained": _log(self._signal(misfit) / self.whole, 0.05),
            "free_misfit": _log(self._signal(free_misfit) / self.before, 0.005),
            "gain": _log(gain / self.before, 1e-3),
            "share_of_scan": _log(gain / self.whole, 1e-4),
            "large_share": max(0.0, _log(gain / self.whole, 1e-4) + 3.5),
            "significance": min(_log(gain * own / (float(self.noise @ drawn**2) + 1e-20), 1), 9.0),
            "local_misfit": _log(float(under @ misfit**2) / own, 0.005),
            "local_free_misfit": _log(float(under @ free_misfit**2) / own, 0.005),
            "absent_peaks": _log(float(absent @ absent) / own, 0.003),
            "position_misfit": _log(1 - _cosine(detail, self.wanted_detail) ** 2, 0.01),
            "local_position_misfit": _log(
                1 - _cosine(under * detail, under * self.wanted_detail) ** 2, 0.01
            ),
            "height_scatter": _log(float(shares @ shape_lines**2), 0.005),
            "peaks": min(peaks, 5.0),
            "few_peaks": max(0.0, 2.5 - peaks),
            "volume_strain": float(np.log1p(offsets[profile.STRAIN] ** 2)),
            "far_strain": float(np.clip(abs(offsets[profile.STRAIN]) - 2, 0, 10)),
            "shape_strain": float(np.log1p(np.sum(modes[:, profile.MODE_STRAIN] ** 2))),
            "texture": float(np.log1p(np.sum(modes[:, profile.MODE_TEXTURE] ** 2))),
            "shift": float(np.log1p(offsets[profile.SHIFT] ** 2)),
            "tilt": float(np.log1p(offsets[profile.TILT] ** 2 + offsets[profile.THERMAL] ** 2)),
            "too_wide": max(0.0, float(width)),
            "too_narrow": max(0.0, -float(width) - 0.3),
            "shape_modes": float(len(modes)),
            "crystallinity": self.crystallinity,
        }
        return measures, drawn / np.sqrt(own)


def _visible_peaks(fit: PhaseFit, drawn: np.ndarray) -> float:
    """The effective number of peaks on the compressed scale, where weak ones count too.

    Lines that coincide are one piece of evidence, or a cell would gain by having less symmetry.
    """
    placed = fit.placed[fit.in_range]
    angles, areas, widths = placed[np.argsort(placed[:, 0]), :3].T
    height, compressed = (np.interp(angles, fit.scan.two_theta, c) for c in (fit.curve, drawn))
    shares = (areas + 1e-30) * compressed.clip(1e-9) / (height + 1e-30)
    shares /= shares.sum() + 1e-30
    totals = np.append(0, shares.cumsum())
    first, last = np.searchsorted(angles, [angles - widths, angles + widths])
    return 1 / (shares @ (totals[last] - totals[first]) + 1e-9)


def _log(value: float, floor: float) -> float:
    return float(np.log(min(max(value, 0), 1e6) + floor + 1e-12))


def _cosine(a: np.ndarray, b: np.ndarray) -> float:
    return max(float(a @ b) / np.sqrt(float(a @ a) * float(b @ b) + 1e-30), 0)


def _crystallinity(scan: PreparedScan, net: np.ndarray) -> float:
    """The logarithm of the peaks' share, against the humps that a glass gives."""
    level = scan.background
    valley = np.maximum(np.minimum.accumulate(level), np.minimum.accumulate(level[::-1])[::-1])
    peaks = float((net - scan.noise).clip(0).sum()) + 1e-12
    return _log(peaks / (peaks + float((level - valley).sum())), 0.01)
