"""The compiled peak model of one phase, and its refinement."""

from typing import NamedTuple

import numpy as np
from numba import njit

from .least_squares import add_scaled, compress, damped_step, normal_equations

# Places in a parameter vector. Each shape mode then adds a strain, a texture and a width term.
(
    SCALE,  # logarithm
    THERMAL,  # overall B in Å², on top of the structure's own
    TILT,  # exponent of q, for slits, beam spill and absorption
    SHIFT,  # degrees
    SIZE_WIDTH,  # logarithm of the FWHM that goes as 1 / cos θ
    STRAIN_WIDTH,  # logarithm of the FWHM that goes as tan θ
    LORENTZIAN,
    ASYMMETRY,  # axial divergence widens the low side of low-angle peaks
    ALPHA2,  # intensity relative to Kα1
    STRAIN,
    MODES,
) = range(11)
PER_MODE = 3
MODE_STRAIN, MODE_TEXTURE, MODE_WIDTH = range(PER_MODE)

INDEPENDENT_POINTS = 60  # how much the misfit under the peaks weighs against the priors
TAIL_CUT = 0.03  # of the floor
# (1 + BELL u²)^-8 is within 2% of a Gaussian of FWHM 2, and needs no exponential.
BELL, BELL_HEIGHT, LORENTZ_HEIGHT = 0.090508, 0.9143, 0.63662


class Grid(NamedTuple):
    start: float
    step: float
    floor: np.ndarray
    wavelength: float
    alpha2_excess: float  # λ2 / λ1 − 1
    flat: bool  # a flat sample's displacement shifts lines by cos θ, a zero error all alike


class Lines(NamedTuple):
    q: np.ndarray
    areas: np.ndarray
    modes: np.ndarray  # (lines, modes) each line's share in each shape mode


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def place_lines(grid: Grid, lines: Lines, parameters: np.ndarray) -> np.ndarray:
    """Rows of 2θ, area, FWHM, θ in radians, the size term's share of FWHM², and stretch in q²."""
    placed = np.empty((len(lines.q), 6))
    size, strain = np.exp(parameters[SIZE_WIDTH]), np.exp(parameters[STRAIN_WIDTH])
    for line, q in enumerate(lines.q):
        stretch, texture, broadening = 1 + 2 * parameters[STRAIN], 0.0, 0.0
        for mode in range(lines.modes.shape[1]):
            share, base = lines.modes[line, mode], MODES + PER_MODE * mode
            stretch += 2 * share * parameters[base + MODE_STRAIN]
            texture += share * parameters[base + MODE_TEXTURE]
            broadening += share * parameters[base + MODE_WIDTH]
        sine = min(q * np.sqrt(stretch) * grid.wavelength / 2, 0.998)
        theta, cosine = np.arcsin(sine), np.sqrt(1 - sine * sine)
        width = np.sqrt(size * size + (strain * sine) ** 2)
        exponent = parameters[SCALE] - parameters[THERMAL] * (q * q - 0.2) / 2 + texture
        row = placed[line]
        row[0] = np.degrees(2 * theta) + parameters[SHIFT] * (cosine if grid.flat else 1.0)
        row[1] = lines.areas[line] * np.exp(exponent + parameters[TILT] * (np.log(q) + 1))
        row[2] = max(width / cosine * np.exp(broadening), 0.9 * grid.step)
        row[3], row[4], row[5] = theta, (size / width) ** 2, stretch
    return placed


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _peak(
    grid: Grid, row: np.ndarray, parameters: np.ndarray, shapes: np.ndarray
) -> tuple[int, int]:
    """Fills `shapes` with one doublet and its derivatives by position, ln width, Lorentzian share,
    asymmetry and Kα2 ratio. Returns the range of points that it covers."""
    f = np.float32
    centre, area, width, theta = row[0], row[1], row[2], row[3]
    eta, ratio = parameters[LORENTZIAN], parameters[ALPHA2]
    place, points = (centre - grid.start) / grid.step, len(grid.floor)
    split = np.degrees(2 * grid.alpha2_excess * np.tan(theta)) / grid.step
    floor = grid.floor[min(max(int(place), 0), points - 1)]
    tail = np.sqrt(area / width * LORENTZ_HEIGHT * eta / (4 * TAIL_CUT * min(floor, 0.02)))
    reach = min(max(tail, 2.0), 40.0) * width / grid.step
    low, high = max(int(place - reach), 0), min(int(place + split + reach) + 2, points)
    if high <= low:
        return 0, 0
    lean = f(1 / (1 + (theta * 7 * 1.54 / grid.wavelength) ** 2))
    skew = f(parameters[ASYMMETRY]) * lean
    left, right = f(1) / (f(1) + skew), f(1) / (f(1) - skew)
    per_point, per_degree = f(2 * grid.step / width), f(2 / width)
    bell_part, lorentz_part = f((1 - eta) * BELL_HEIGHT), f(eta * LORENTZ_HEIGHT)
    value, by_position, by_width = shapes[0], shapes[1], shapes[2]
    by_eta, by_skew, by_ratio = shapes[3], shapes[4], shapes[5]
    shapes[:, : high - low] = 0
    for part in range(2 if grid.alpha2_excess else 1):
        height = f(area / width * (ratio if part else 1.0) / (1 + ratio))
        height_by_ratio = f(area / width * (1.0 if part else -1.0) / (1 + ratio) ** 2)
        origin = f(low - place - part * split)
        for i in range(high - low):
            offset = (origin + f(i)) * per_point
            side = left if offset < 0 else right
            u = offset * side
            lorentz, root = f(1) / (f(1) + u * u), f(1) / (f(1) + f(BELL) * u * u)
            bell = root * root
            bell = bell * bell * bell * bell + f(1e-20)
            shape = bell_part * bell + lorentz_part * lorentz
            fall = (
                height
                * u
                * (f(16 * BELL) * bell_part * bell * root + f(2) * lorentz_part * lorentz * lorentz)
            )
            value[i] += height * shape
            by_position[i] += fall * side * per_degree
            by_width[i] += fall * u - height * shape
            by_eta[i] += height * (f(LORENTZ_HEIGHT) * lorentz - f(BELL_HEIGHT) * bell)
            by_skew[i] -= fall * abs(u) * side * lean
            by_ratio[i] += height_by_ratio * shape
    return low, high


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def draw(grid: Grid, lines: Lines, parameters: np.ndarray) -> np.ndarray:
    """The derivatives (parameters, points). Row `SCALE` is also the curve itself."""
    jacobian = np.zeros((len(parameters), len(grid.floor)), np.float32)
    shapes = np.empty((6, len(grid.floor)), np.float32)
    value, by_position, by_width = shapes[0], shapes[1], shapes[2]
    for line, row in enumerate(place_lines(grid, lines, parameters)):
        low, high = _peak(grid, row, parameters, shapes)
        if high <= low:
            continue
        q, theta = lines.q[line], row[3]
        per_strain = np.degrees(2 * np.tan(theta)) / row[5]
        add_scaled(jacobian[SCALE, low:high], 1, value)
        add_scaled(jacobian[THERMAL, low:high], -(q * q - 0.2) / 2, value)
        add_scaled(jacobian[TILT, low:high], np.log(q) + 1, value)
        add_scaled(jacobian[SHIFT, low:high], np.cos(theta) if grid.flat else 1.0, by_position)
        add_scaled(jacobian[SIZE_WIDTH, low:high], row[4], by_width)
        add_scaled(jacobian[STRAIN_WIDTH, low:high], 1 - row[4], by_width)
        for kind in range(3):
            add_scaled(jacobian[LORENTZIAN + kind, low:high], 1, shapes[3 + kind])
        add_scaled(jacobian[STRAIN, low:high], per_strain, by_position)
        for mode in range(lines.modes.shape[1]):
            share, base = lines.modes[line, mode], MODES + PER_MODE * mode
            add_scaled(jacobian[base + MODE_STRAIN, low:high], share * per_strain, by_position)
            add_scaled(jacobian[base + MODE_TEXTURE, low:high], share, value)
            add_scaled(jacobian[base + MODE_WIDTH, low:high], share, by_width)
    return jacobian


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def refine(
    grid: Grid, lines: Lines, target: np.ndarray, start: np.ndarray, prior: np.ndarray, steps: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Parameters, curve and JᵀJ. Rows of `prior`: home, spread, lowest, highest, largest step."""
    home, spreads, lowest, highest, strides = prior[0], prior[1], prior[2], prior[3], prior[4]
    parameters, damping = start.copy(), 0.01
    jacobian = draw(grid, lines, parameters)
    curve = jacobian[SCALE].copy()
    matrix, gradient, misfit, local = normal_equations(jacobian, curve, target, grid.floor)
    for _ in range(steps):
        pull = local / INDEPENDENT_POINTS / spreads**2
        change = damped_step(matrix, gradient, pull, parameters - home, damping)
        trial = parameters + np.minimum(np.maximum(change, -strides), strides)
        trial = np.minimum(np.maximum(trial, lowest), highest)
        jacobian = draw(grid, lines, trial)
        trial_curve = jacobian[SCALE].copy()
        outcome = normal_equations(jacobian, trial_curve, target, grid.floor)
        springs = (pull * ((parameters - home) ** 2 - (trial - home) ** 2)).sum()
        gain = misfit - outcome[2] + springs
        if gain <= 0:
            damping = 8 * damping + 0.05
            continue
        parameters, curve, damping = trial, trial_curve, damping / 4
        matrix, gradient, misfit, local = outcome
        if gain < 0.004 * local:
            break
    return parameters, curve, matrix


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def free_heights(
    grid: Grid, lines: Lines, target: np.ndarray, parameters: np.ndarray, stiffness: float
) -> tuple[np.ndarray, np.ndarray]:
    """A factor for each line, and the curve with them. As in Le Bail's method, but each factor is
    held back towards 1, by `stiffness` against the data's 1."""
    placed = place_lines(grid, lines, parameters)
    shapes = np.empty((6, len(target)), np.float32)
    peaks, starts = [], np.empty(len(placed), np.int64)
    for line, row in enumerate(placed):
        starts[line], high = _peak(grid, row, parameters, shapes)
        peaks.append(shapes[0, : high - starts[line]].copy())
    factors, curve = np.ones(len(placed)), np.zeros(len(target), np.float32)
    for line, peak in enumerate(peaks):
        add_scaled(curve[starts[line] : starts[line] + len(peak)], 1, peak)
    for _ in range(4):
        slope = np.float32(0.5) / np.sqrt(grid.floor + curve)
        wanted, drawn = (target - compress(curve, grid.floor)) * slope, curve * slope * slope
        curve[:] = 0
        for line, peak in enumerate(peaks):
            low, high = starts[line], starts[line] + len(peak)
            push, inertia = np.float32(0), np.float32(1e-20)
            for i in range(len(peak)):
                push += peak[i] * wanted[low + i]
                inertia += peak[i] * drawn[low + i]
            logarithm = np.log(factors[line])
            change = (push / inertia - stiffness * logarithm) / (1 + stiffness)
            factors[line] = np.exp(min(max(logarithm + min(change, 0.9), -2.0), 2.3))
            add_scaled(curve[low:high], factors[line], peak)
    return factors, curve
