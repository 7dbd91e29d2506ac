"""Brings a candidate's lines onto the peaks, working from a blurred scan to a sharp one.

A DFT cell can put a line ten peak widths from its place, where a profile fit would never find it.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit
from scipy.ndimage import gaussian_filter1d

from .least_squares import add_scaled, compress, damped_step, dot, normal_equations
from .lines import DIRECTION_SCALE, Q_MAX
from .reflections import CU_K_ALPHA1, lorentz_polarisation
from .strain import SHAPE_MODES, SHIFT_SPREAD, STRAIN_PRIORS
from .target import Target

BLURS = (0.008, 0.004, 0.002)  # Gaussian σ in ln q, which is also each level's step
ITERATIONS = 3
INDEPENDENT_POINTS = 25
SCALE, TILT, SHIFT, STRAIN = range(4)  # then the shape modes
# A sunflower spiral in the two main shape modes, with the others and the volume varied along it.
_TURNS = np.arange(14)
SCATTERED_STARTS = np.column_stack(
    [
        0.011 + 0.007 * np.cos(1.1 * _TURNS),
        *(0.012 * np.sqrt(_TURNS + 0.5) * wave(2.4 * _TURNS) for wave in (np.cos, np.sin)),
        *(0.012 * np.sin(rate * _TURNS) for rate in (1.7, 0.8, 2.9)),
    ]
)


@dataclass(frozen=True, eq=False)
class Alignments:
    explained: np.ndarray  # (n,) the share of the target that each candidate explains
    shifts: np.ndarray  # (n,) degrees
    strains: np.ndarray  # (n, 6) uniform, then the shape modes


class Aligner:
    def __init__(self, target: Target) -> None:
        self.scan = target.scan
        self.levels = tuple(_level(target, blur) for blur in BLURS)

    def align(
        self,
        lines: np.ndarray,
        from_dft: np.ndarray,
        modes: np.ndarray,
        starts: np.ndarray,
        known_shift: float | None,
    ) -> Alignments:
        """`starts` (n, 6) are guesses of the strain. A second phase shares the first's shift."""
        scan, q = self.scan, lines["q"].astype(float)
        areas = lines["intensity"] * (
            lorentz_polarisation(q, scan.wavelength) / lorentz_polarisation(q, CU_K_ALPHA1)
        )
        if scan.geometry == "automatic_slit":
            areas *= q
        sines = np.minimum(q * scan.wavelength / 2, 0.999)
        per_degree = np.radians(0.5) * np.sqrt(1 - sines**2) / sines  # d ln q / d 2θ
        spread = SHIFT_SPREAD * scan.wavelength / 1.54 / (1 if known_shift is None else 8)
        explained, parameters = _align_all(
            self.levels,
            np.log(q),
            areas,
            per_degree,
            lines["direction"] @ (SHAPE_MODES / DIRECTION_SCALE),
            STRAIN_PRIORS[from_dft.astype(int)],
            modes,
            starts,
            known_shift or 0.0,
            spread,
            scan.peak_width / 2.2,
        )
        return Alignments(explained, parameters[:, SHIFT], parameters[:, STRAIN:])


def search_strain(
    aligner: Aligner, lines: np.ndarray, modes: np.ndarray, known_shift: float | None
) -> Alignments:
    """The best of many starts for each DFT cell, which finds errors of several percent."""
    count, tries = len(lines), len(SCATTERED_STARTS)
    found = aligner.align(
        np.repeat(lines, tries),
        np.ones(count * tries, bool),
        np.repeat(modes, tries),
        np.tile(SCATTERED_STARTS, (count, 1)),
        known_shift,
    )
    best = found.explained.reshape(count, tries).argmax(axis=1) + tries * np.arange(count)
    return Alignments(found.explained[best], found.shifts[best], found.strains[best])


Level = tuple[float, float, np.ndarray, np.ndarray]  # first ln q, step, compressed target, floor


def _level(target: Target, blur: float) -> Level:
    log_q = np.log(target.scan.q)
    fine = blur / 3
    count = max(2, int((min(log_q[-1], np.log(Q_MAX)) - log_q[0]) / blur))
    edges = log_q[0] + fine * (np.arange(3 * count + 1) - 0.5)

    def rebinned(values: np.ndarray) -> np.ndarray:
        running = np.interp(edges, log_q, np.cumsum(values) - values / 2)
        return gaussian_filter1d(np.diff(running), 3, mode="nearest")[::3]

    weights = 1 / target.floor.astype(float)
    points = rebinned(np.ones(len(log_q))) + 1e-9
    trust = rebinned(weights * target.scan.floor) / points
    net = rebinned(target.net * np.sqrt(weights * target.scan.floor))
    # Blurring averages the noise down, so the floor can sink with it.
    floor = rebinned(target.scan.floor) / np.sqrt(1 + 3 * points) / np.maximum(trust, 1e-3) ** 2
    floor = (floor + 1e-9).astype(np.float32)
    return float(log_q[0]), blur, compress(net.astype(np.float32), floor), floor


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _draw(
    level: Level,
    log_q: np.ndarray,
    areas: np.ndarray,
    per_degree: np.ndarray,
    directions: np.ndarray,
    sigma_degrees: float,
    parameters: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    start, step, target, _ = level
    jacobian = np.zeros((len(parameters), len(target)), np.float32)
    values, slopes = np.empty(len(target), np.float32), np.empty(len(target), np.float32)
    for line in range(len(log_q)):
        if areas[line] < 2e-3 * areas[0]:
            break
        centre = log_q[line] + parameters[STRAIN] + parameters[SHIFT] * per_degree[line]
        for mode in range(len(parameters) - STRAIN - 1):
            centre += parameters[STRAIN + 1 + mode] * directions[line, mode]
        place = (centre - start) / step
        sigma = np.sqrt(1 + (sigma_degrees * per_degree[line] / step) ** 2)
        low, high = (
            max(int(place - 3.2 * sigma + 1), 0),
            min(int(place + 3.2 * sigma + 1), len(target)),
        )
        if high <= low:
            continue
        tilt = log_q[line] + 1
        height = areas[line] * np.exp(parameters[SCALE] + parameters[TILT] * tilt) / sigma
        for i in range(high - low):
            u = (low + i - place) / sigma
            bell = 1 / (1 + u * u / 16)  # to the eighth power, nearly a Gaussian
            values[i] = height * ((bell * bell) ** 2) ** 2
            slopes[i] = values[i] * u * bell / (sigma * step)
        add_scaled(jacobian[SCALE, low:high], 1, values)
        add_scaled(jacobian[TILT, low:high], tilt, values)
        add_scaled(jacobian[SHIFT, low:high], per_degree[line], slopes)
        add_scaled(jacobian[STRAIN, low:high], 1, slopes)
        for mode in range(len(parameters) - STRAIN - 1):
            add_scaled(jacobian[STRAIN + 1 + mode, low:high], directions[line, mode], slopes)
    return jacobian[SCALE].copy(), jacobian


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _rescale(curve: np.ndarray, target: np.ndarray, floor: np.ndarray) -> float:
    """The factor that fits the curve to the target, by fixed-point iteration."""
    factor = 1.0
    for _ in range(4):
        drawn = compress(curve * np.float32(factor), floor)
        factor *= max(dot(drawn, target) / (dot(drawn, drawn) + 1e-20), 0.02) ** 1.4
    return max(factor, 1e-7)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _align_all(
    levels: tuple[Level, ...],
    log_q: np.ndarray,
    areas: np.ndarray,
    per_degree: np.ndarray,
    directions: np.ndarray,
    priors: np.ndarray,
    modes: np.ndarray,
    starts: np.ndarray,
    shift: float,
    shift_spread: float,
    sigma_degrees: float,
) -> tuple[np.ndarray, np.ndarray]:
    explained, results = np.zeros(len(log_q)), np.zeros((len(log_q), STRAIN + 6))
    for n in range(len(log_q)):
        parameters = results[n, : STRAIN + 1 + modes[n]]
        home, spreads = np.zeros(len(parameters)), np.full(len(parameters), priors[n, 2])
        home[SHIFT], home[STRAIN] = shift, priors[n, 0]
        spreads[SCALE], spreads[TILT] = 1e3, 0.4
        spreads[SHIFT], spreads[STRAIN] = shift_spread, priors[n, 1]
        parameters[SHIFT], parameters[STRAIN:] = shift, starts[n, : 1 + modes[n]]
        lines = (log_q[n], areas[n], per_degree[n], directions[n], sigma_degrees)
        first = 0 if modes[n] and priors[n, 2] > levels[1][1] else 1
        for index in range(first, len(levels)):
            level = levels[index]
            _, step, target, floor = level
            curve, jacobian = _draw(level, *lines, parameters)
            factor = _rescale(curve, target, floor)
            parameters[SCALE] += np.log(factor)
            curve *= np.float32(factor)
            jacobian *= np.float32(factor)
            for _ in range(ITERATIONS):
                matrix, gradient, _, local = normal_equations(jacobian, curve, target, floor)
                pull = local / INDEPENDENT_POINTS / spreads**2
                change = damped_step(matrix, gradient, pull, parameters - home, 0.01)
                change[:SHIFT] = np.minimum(np.maximum(change[:SHIFT], -0.7), 0.7)
                # Gauss-Newton falls short when peaks overlap only in part.
                change[SHIFT:] *= min(1.4, 2 * step / (np.abs(change[STRAIN:]).max() + 1e-12))
                parameters += change
                curve, jacobian = _draw(level, *lines, parameters)
            residual = target - compress(curve, floor)
            explained[n] = 1 - dot(residual, residual) / (dot(target, target) + 1e-20)
    return explained, results
