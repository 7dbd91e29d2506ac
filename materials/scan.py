"""A powder pattern as the user gave it."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from .errors import InputError, LimitError
from .radiation import parse_wavelength
from .reflections import two_theta_of

Axis = Literal["two_theta", "q", "d"]  # degrees, 2π/d in 1/Å, or Å
Geometry = Literal["flat", "automatic_slit", "capillary"]

MIN_POINTS, MAX_POINTS, MAX_PEAKS = 20, 1_000_000, 2000
MAX_SCANS = 1000  # in one file
PEAK_LIST_WIDTH = 0.12  # degrees at 1.54 Å


@dataclass(frozen=True, eq=False)
class Scan:
    """Positions ascend strictly. Build one with `Scan.of`."""

    positions: np.ndarray
    intensity: np.ndarray
    axis: Axis = "two_theta"
    is_peak_list: bool = False
    wavelength: float | None = None  # as the file states it
    geometry: Geometry | None = None
    notes: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        positions: ArrayLike,
        intensity: ArrayLike,
        axis: Axis = "two_theta",
        is_peak_list: bool = False,
    ) -> "Scan":
        try:
            x, y = np.asarray(positions, float), np.asarray(intensity, float)
        except (TypeError, ValueError, OverflowError) as error:
            raise InputError(f"A pattern is two lists of numbers: {error}") from error
        _check(x, y, axis, is_peak_list)
        # Overlapping ranges measure some positions twice.
        x, rows, repeats = np.unique(x, return_inverse=True, return_counts=True)
        y = np.bincount(rows, y) / (1 if is_peak_list else repeats)
        if not is_peak_list and len(x) < MIN_POINTS:
            raise InputError(
                f"The scan has {len(x)} distinct positions and needs {MIN_POINTS}. "
                "If these are peaks, set `peaks`."
            )
        return cls(x, y, axis, is_peak_list)

    def at_wavelength(self, wavelength: float | str | None) -> "Scan":
        return (
            self if wavelength is None else replace(self, wavelength=parse_wavelength(wavelength))
        )

    def profile(self, wavelength: float) -> tuple[np.ndarray, np.ndarray]:
        """2θ in degrees and intensity. A peak list is drawn as narrow peaks."""
        angles, intensity = self.positions, self.intensity
        if self.axis != "two_theta":
            q = angles / (2 * np.pi) if self.axis == "q" else 1 / angles
            reachable = np.flatnonzero(q * wavelength < 1.99)
            reachable = reachable[np.argsort(q[reachable])]
            if len(reachable) < (1 if self.is_peak_list else MIN_POINTS):
                raise InputError(f"These {self.axis} values lie beyond 180° at {wavelength:g} Å.")
            angles, intensity = two_theta_of(q[reachable], wavelength), intensity[reachable]
        if not self.is_peak_list:
            return angles, intensity
        width = PEAK_LIST_WIDTH * wavelength / 1.54
        # A list says that nothing strong lies before its first peak, but nothing after its last.
        grid = np.arange(angles[0] / 2, min(angles[-1] + 5 * width, 179.9), width / 4)
        drawn = np.zeros(len(grid))
        for angle, height in zip(angles, intensity, strict=True):
            near = slice(*np.searchsorted(grid, [angle - 4 * width, angle + 4 * width]))
            drawn[near] += height * 0.5 ** (2 * (grid[near] - angle) / width) ** 2
        return grid, drawn


def check_scan_count(count: int) -> None:
    if count > MAX_SCANS:
        raise LimitError(f"The file holds more than {MAX_SCANS} scans, which is the limit.")


def _check(x: np.ndarray, y: np.ndarray, axis: Axis, is_peak_list: bool) -> None:
    if x.ndim != 1 or y.ndim != 1:
        raise InputError("Positions and intensities must each be a flat list of numbers.")
    if len(x) != len(y):
        raise InputError(f"Unequal lengths: {len(x)} positions but {len(y)} intensities.")
    if not len(x):
        raise InputError("The pattern is empty.")
    limit = MAX_PEAKS if is_peak_list else MAX_POINTS
    if len(x) > limit:
        raise LimitError(f"The pattern has {len(x)} points; the limit is {limit}.")
    for name, values in (("position", x), ("intensity", y)):
        if len(bad := np.flatnonzero(~(np.abs(values) < 1e30))):
            raise InputError(f"The {name} of point {bad[0] + 1} is NaN, infinite or too large.")
    if axis == "two_theta" and not (x.min() > -180 and 0 < x.max() <= 180):
        raise InputError(
            f"2θ runs from {x.min():g} to {x.max():g}, but must be in degrees up to 180. "
            "Are the columns swapped?"
        )
    if x.min() < 0.01 and (is_peak_list or axis == "d"):
        raise InputError(f"Positions must be at least 0.01, and one is {x.min():g}.")
