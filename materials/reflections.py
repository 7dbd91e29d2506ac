"""Powder reflections of a structure. Throughout, q means 1/d in 1/Å (not 2π/d)."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from .crystal import StandardCell
from .elements import ElementTable, dispersion, element_table

CU_K_ALPHA1 = 1.5406
DEFAULT_B = 0.7  # Å², for atoms that state no displacement factor, as in every DFT cell
SAME_Q = 2e-6  # relative; wide enough for a lattice stored in single precision
FORM_FACTOR_STEPS = 128


@dataclass(frozen=True, eq=False)
class Reflections:
    """Lines in ascending q. Reflections of equal d are one line."""

    q: np.ndarray  # (m,)
    strengths: np.ndarray  # (m,) multiplicity × |F|² / V², before any angular factor
    hkl: np.ndarray  # (m, 3) in the conventional cell
    # (m, 6): the mean of n⊗n (xx, yy, zz, yz, xz, xy) over the line's unit normals. A strain ε that
    # keeps the symmetry changes ln d by ε : n⊗n, and averaging removes any part that does not.
    directions: np.ndarray

    @property
    def d(self) -> np.ndarray:
        return 1 / self.q

    def two_theta(self, wavelength: float) -> np.ndarray:
        return two_theta_of(self.q, wavelength)

    def intensities(self, wavelength: float) -> np.ndarray:
        """Integrated intensities for a flat sample and fixed slits."""
        return self.strengths * lorentz_polarisation(self.q, wavelength)


def q_of(two_theta: np.ndarray | float, wavelength: float) -> np.ndarray:
    return 2 * np.sin(np.radians(two_theta) / 2) / wavelength


def two_theta_of(q: np.ndarray, wavelength: float) -> np.ndarray:
    return 2 * np.degrees(np.arcsin(np.minimum(q * wavelength / 2, 1)))


def lorentz_polarisation(q: np.ndarray, wavelength: float) -> np.ndarray:
    sine2 = np.minimum((q * wavelength / 2) ** 2, 0.999)
    return (1 + (1 - 2 * sine2) ** 2) / (sine2 * np.sqrt(1 - sine2))


def compute_reflections(
    cell: StandardCell,
    q_max: float,
    *,
    anomalous_at: float | None = None,
    default_b: float = DEFAULT_B,
    table: ElementTable | None = None,
) -> Reflections:
    """Every line up to `q_max`, with anomalous dispersion if `anomalous_at` gives a wavelength."""
    crystal = cell.crystal
    coefficients = (table or element_table()).coefficient_array
    corrections = dispersion(anomalous_at) if anomalous_at else np.zeros((len(coefficients), 2))
    b_factors = np.where(np.isnan(crystal.b_factors), default_b, crystal.b_factors)
    reciprocal = np.ascontiguousarray(np.linalg.inv(crystal.lattice).T)
    limits = (np.linalg.norm(crystal.lattice, axis=1) * q_max).astype(np.int64)
    hkl, q, power = _structure_factors(
        reciprocal,
        limits,
        float(q_max),
        crystal.numbers,
        crystal.positions,
        crystal.occupancies,
        b_factors,
        coefficients,
        corrections,
    )
    power /= crystal.volume**2
    return Reflections(*_merge(hkl, q, power, np.argsort(q), reciprocal, cell.to_conventional))


@njit(cache=True, nogil=True, fastmath=True)
def _scattering_tables(
    numbers: np.ndarray,
    b_factors: np.ndarray,
    q_max: float,
    coefficients: np.ndarray,
    corrections: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Each atom's kind (element and B), and each kind's real and imaginary form factor along q."""
    kinds = np.empty(len(numbers), np.int64)
    examples = np.empty(len(numbers), np.int64)
    count = 0
    for atom in range(len(numbers)):
        kind = 0
        while kind < count and (
            numbers[examples[kind]] != numbers[atom]
            or abs(b_factors[examples[kind]] - b_factors[atom]) > 0.02
        ):
            kind += 1
        if kind == count:
            examples[count] = atom
            count += 1
        kinds[atom] = kind
    tables = np.empty((count, FORM_FACTOR_STEPS + 2, 2))
    for kind in range(count):
        z, b = numbers[examples[kind]], b_factors[examples[kind]]
        for step in range(FORM_FACTOR_STEPS + 2):
            s2 = (step * q_max / FORM_FACTOR_STEPS / 2) ** 2
            f0 = coefficients[z, 8]
            for term in range(4):
                f0 += coefficients[z, term] * np.exp(-coefficients[z, 4 + term] * s2)
            damping = np.exp(-b * s2)
            tables[kind, step, 0] = (f0 + corrections[z, 0]) * damping
            tables[kind, step, 1] = corrections[z, 1] * damping
    return kinds, tables


@njit(cache=True, nogil=True, fastmath=True)
def _phase_table(coordinates: np.ndarray, limit: int) -> np.ndarray:
    """exp(2πi n x) for n from -limit to limit. Shape (atoms, 2 limit + 1)."""
    table = np.empty((len(coordinates), 2 * limit + 1), np.complex128)
    for atom in range(len(coordinates)):
        step = np.exp(2j * np.pi * coordinates[atom])
        table[atom, limit] = 1
        for n in range(1, limit + 1):
            table[atom, limit + n] = table[atom, limit + n - 1] * step
            table[atom, limit - n] = np.conj(table[atom, limit + n])
    return table


@njit(cache=True, nogil=True, fastmath=True)
def _structure_factors(
    reciprocal: np.ndarray,
    limits: np.ndarray,
    q_max: float,
    numbers: np.ndarray,
    positions: np.ndarray,
    occupancies: np.ndarray,
    b_factors: np.ndarray,
    coefficients: np.ndarray,
    corrections: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """hkl, q and |F(hkl)|² + |F(-h-k-l)|² over half of the sphere."""
    kinds, tables = _scattering_tables(numbers, b_factors, q_max, coefficients, corrections)
    h_max, k_max, l_max = limits[0], limits[1], limits[2]
    along_a = _phase_table(positions[:, 0], h_max)
    along_b = _phase_table(positions[:, 1], k_max)
    along_c = _phase_table(positions[:, 2], l_max)
    metric = np.zeros((3, 3))
    for i in range(3):
        for j in range(3):
            metric[i, j] = (reciprocal[i] * reciprocal[j]).sum()
    capacity = (h_max + 1) * (2 * k_max + 1) * (2 * l_max + 1)
    hkl, q, power = np.empty((capacity, 3), np.int32), np.empty(capacity), np.empty(capacity)
    sums = np.empty((len(tables), 2 * l_max + 1), np.complex128)
    count = 0
    for h in range(h_max + 1):
        for k in range(-k_max if h else 0, k_max + 1):
            # q² is a parabola in the third index, so its roots bound the row inside the sphere.
            constant = h * h * metric[0, 0] + 2 * h * k * metric[0, 1] + k * k * metric[1, 1]
            slope = h * metric[0, 2] + k * metric[1, 2]
            reach = slope * slope - metric[2, 2] * (constant - q_max * q_max)
            if reach < 0:
                continue
            low = max(int(np.ceil((-slope - np.sqrt(reach)) / metric[2, 2])), -l_max)
            high = min(int(np.floor((-slope + np.sqrt(reach)) / metric[2, 2])), l_max)
            if h == 0 and k == 0:
                low = 1
            length = high - low + 1
            if length <= 0:
                continue
            sums[:, :length] = 0
            for atom in range(len(numbers)):
                phase = occupancies[atom] * along_a[atom, h_max + h] * along_b[atom, k_max + k]
                row, total = along_c[atom, l_max + low :], sums[kinds[atom]]
                for n in range(length):
                    total[n] += phase * row[n]
            for n in range(length):
                third = low + n
                q[count] = np.sqrt(constant + 2 * slope * third + metric[2, 2] * third * third)
                place = q[count] / q_max * FORM_FACTOR_STEPS
                step = int(place)
                above = place - step
                normal, absorbed = 0j, 0j
                for kind in range(len(tables)):
                    f = tables[kind]
                    normal += sums[kind, n] * (f[step, 0] * (1 - above) + f[step + 1, 0] * above)
                    absorbed += sums[kind, n] * (f[step, 1] * (1 - above) + f[step + 1, 1] * above)
                power[count] = 2 * (
                    normal.real**2 + normal.imag**2 + absorbed.real**2 + absorbed.imag**2
                )
                hkl[count, 0], hkl[count, 1], hkl[count, 2] = h, k, third
                count += 1
    return hkl[:count], q[:count], power[:count]


@njit(cache=True, nogil=True, fastmath=True)
def _merge(
    hkl: np.ndarray,
    q: np.ndarray,
    power: np.ndarray,
    order: np.ndarray,
    reciprocal: np.ndarray,
    to_conventional: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    line_q, strengths = np.empty(len(q)), np.zeros(len(q))
    labels, directions = np.empty((len(q), 3), np.int64), np.zeros((len(q), 6))
    absent = 1e-9 * power.max() if len(q) else 0.0
    normal, index = np.empty(3), np.empty(3, np.int64)
    line, best_label, best_power = -1, 0, 0.0
    for i in order:
        if power[i] <= absent:
            continue
        if line < 0 or q[i] > line_q[line] * (1 + SAME_Q):
            line += 1
            line_q[line], best_power = q[i], 0.0
        for axis in range(3):
            normal[axis], index[axis] = 0.0, 0
            for j in range(3):
                normal[axis] += hkl[i, j] * reciprocal[j, axis] / q[i]
                index[axis] += to_conventional[axis, j] * hkl[i, j]
        strengths[line] += power[i]
        for axis in range(3):
            directions[line, axis] += power[i] * normal[axis] ** 2
            directions[line, 3 + axis] += power[i] * normal[(axis + 1) % 3] * normal[(axis + 2) % 3]
        # A line is labelled by its strongest member: fewest minus signs, then largest h, k, l.
        for sign in (1, -1):
            h, k, third = sign * index[0], sign * index[1], sign * index[2]
            label = ((h >= 0) + (k >= 0) + (third >= 0)) * 10**9 + h * 10**6 + k * 10**3 + third
            if power[i] > 1.01 * best_power or (
                power[i] > 0.99 * best_power and label > best_label
            ):
                best_label, best_power = label, power[i]
                labels[line, 0], labels[line, 1], labels[line, 2] = h, k, third
    count = line + 1
    for line in range(count):
        for component in range(6):
            directions[line, component] /= strengths[line]
    return line_q[:count], strengths[:count], labels[:count], directions[:count]
