"""Fits one structure to a target: cell, shift, peak shape, doublet and texture."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from . import profile as p
from .crystal import StandardCell, cell_parameters
from .preparation import PreparedScan
from .reflections import Reflections, compute_reflections
from .strain import SHAPE_MODES, SHIFT_SPREAD, STRAIN_PRIORS, mode_counts, strained_lattice
from .target import Target

MAX_LINES = 500
WEAKEST_LINE = 3e-4
MAX_STRAIN = 0.07


@dataclass(frozen=True, eq=False)
class PhaseModel:
    """A structure's lines over the range of one scan."""

    cell: StandardCell
    from_dft: bool
    reflections: Reflections
    lines: p.Lines  # the strongest has area 1
    line_unit: float  # the calculated intensity of that line

    @classmethod
    def of(cls, cell: StandardCell, from_dft: bool, scan: PreparedScan) -> "PhaseModel | None":
        """None if the structure has no line in the scan's range."""
        low, high = scan.q[[0, -1]]
        # Lines beyond the scan's end still reach it through Kβ.
        reach = 1.02 * (scan.anode.alpha1 / scan.anode.beta if scan.anode else 1)
        everything = compute_reflections(cell, high * reach, anomalous_at=scan.wavelength)
        areas = everything.intensities(scan.wavelength) * (everything.q > low * 0.96)
        areas *= everything.q * scan.wavelength < 1.97
        if scan.geometry == "automatic_slit":
            areas *= everything.q
        if not areas.any():
            return None
        kept = np.argsort(-areas)[:MAX_LINES]
        kept = np.sort(kept[areas[kept] > WEAKEST_LINE * areas.max()])
        reflections = Reflections(*(values[kept] for values in vars(everything).values()))
        modes = reflections.directions @ SHAPE_MODES[:, : mode_counts(cell.spacegroup)]
        lines = p.Lines(reflections.q, areas[kept] / areas.max(), modes)
        return cls(cell, from_dft, reflections, lines, float(areas.max()))


@dataclass(frozen=True, eq=False)
class PhaseFit:
    model: PhaseModel
    scan: PreparedScan
    parameters: np.ndarray
    prior: np.ndarray
    curve: np.ndarray
    factors: np.ndarray  # on each line's area, beyond what the smooth texture terms give
    curvature: np.ndarray

    @property
    def lines(self) -> p.Lines:
        return self.model.lines._replace(areas=self.model.lines.areas * self.factors)

    @property
    def strain(self) -> np.ndarray:
        return self.parameters[_strain_places(len(self.parameters))]

    @cached_property
    def placed(self) -> np.ndarray:
        """Each line's 2θ, area and FWHM, as the first columns."""
        return p.place_lines(_grid(self.scan, self.scan.floor), self.lines, self.parameters)

    @property
    def spacings(self) -> np.ndarray:
        """Each line's d in the fitted cell."""
        return 1 / (self.model.lines.q * np.sqrt(self.placed[:, 5]))

    @property
    def in_range(self) -> np.ndarray:
        angles = self.scan.two_theta
        return (self.placed[:, 0] >= angles[0]) & (self.placed[:, 0] <= angles[-1])

    def refined(self, target: Target, steps: int) -> "PhaseFit":
        parameters, curve, curvature = p.refine(
            _grid(target.scan, target.floor),
            self.lines,
            target.compressed,
            self.parameters,
            self.prior,
            steps,
        )
        return replace(self, parameters=parameters, curve=curve, curvature=curvature)

    def beside(self, companion: "PhaseFit") -> "PhaseFit":
        """Held to the instrument's terms that a stronger phase has fixed."""
        return replace(self, prior=_prior(self.model, self.scan, companion))

    def with_free_heights(self, target: Target, stiffness: float) -> "PhaseFit":
        """Lets single lines grow or shrink, for cleavage, coarse grains or substitution."""
        grid = _grid(target.scan, target.floor)
        factors, curve = p.free_heights(
            grid, self.model.lines, target.compressed, self.parameters, stiffness
        )
        return replace(self, factors=factors, curve=curve)

    def curve_at(self, wavelength: float) -> np.ndarray:
        """The same lines as a stray single wavelength would draw them."""
        grid = _grid(self.scan, self.scan.floor)._replace(wavelength=wavelength, alpha2_excess=0.0)
        parameters = self.parameters.copy()
        parameters[p.ALPHA2] = 0
        return p.draw(grid, self.lines, parameters)[p.SCALE]

    def cell_parameters(self, extra_strain: np.ndarray | float = 0) -> np.ndarray:
        """The conventional a, b, c, α, β, γ."""
        lattice = self.model.cell.conventional_lattice
        return cell_parameters(strained_lattice(lattice, self.strain + extra_strain))

    def cell_uncertainty(self, variance: float) -> np.ndarray:
        """Standard uncertainties, given the variance of one independent compressed point."""
        places, nudge = _strain_places(len(self.parameters)), 1e-6
        nudged = np.array([self.cell_parameters(step) for step in nudge * np.eye(len(places))])
        slopes = (nudged - self.cell_parameters()) / nudge
        covariance = np.linalg.inv(self.curvature / variance + np.diag(self.prior[1] ** -2.0))
        variances = np.einsum("pi,pq,qi->i", slopes, covariance[np.ix_(places, places)], slopes)
        return np.sqrt(variances.clip(0))


def fit_phase(
    model: PhaseModel, target: Target, shift: float, strain: np.ndarray, companion: PhaseFit | None
) -> PhaseFit:
    """Refines from an alignment. The instrument's part is taken from a `companion` phase."""
    scan = target.scan
    prior = _prior(model, scan, companion)
    start = prior[0].copy()
    places = _strain_places(len(start))
    start[p.SHIFT], start[places] = shift, strain[: len(places)]
    start = start.clip(prior[2], prior[3])
    curve = p.draw(_grid(scan, target.floor), model.lines, start)[p.SCALE]
    weights = curve / (target.floor + target.net.clip(0))
    scale = float(weights @ target.net) / (float(weights @ curve) + 1e-30)
    start[p.SCALE] = np.log(np.clip(1.3 * scale, 1e-6, 1e3))
    ones = np.ones(len(model.lines.q))
    return PhaseFit(model, scan, start, prior, curve, ones, np.empty(0)).refined(target, steps=10)


def _grid(scan: PreparedScan, floor: np.ndarray) -> p.Grid:
    excess = scan.anode.alpha2 / scan.anode.alpha1 - 1 if scan.anode else 0.0
    return p.Grid(
        float(scan.two_theta[0]),
        scan.step,
        floor.astype(np.float32, copy=False),
        scan.wavelength,
        excess,
        scan.geometry != "capillary",
    )


def _strain_places(count: int) -> np.ndarray:
    return np.array([p.STRAIN, *range(p.MODES + p.MODE_STRAIN, count, p.PER_MODE)])


def _prior(model: PhaseModel, scan: PreparedScan, companion: PhaseFit | None) -> np.ndarray:
    mean, spread, shape_spread = STRAIN_PRIORS[int(model.from_dft)]
    degree, width = scan.wavelength / 1.54, np.log(0.85 * scan.peak_width)
    doublet = 0.5 if scan.anode else 0.0
    # Each row: home, spread, lowest, highest, largest step.
    rows = np.array(
        [
            (0, 1e3, -20, 10, 1),
            (0, 1.2, -4, 8, 1.5),
            (0, 0.25, -1.5, 2, 0.5),
            (0, SHIFT_SPREAD * degree, -0.8 * degree, 0.8 * degree, 1),
            (width, 0.35, width - 1.5, width + 1.8, 0.4),
            (width, 0.7, width - 3, width + 2.5, 0.6),
            (0.5, 0.25, 0, 1, 0.3),
            (0.1, 0.2, -0.2, 0.7, 0.2),
            (doublet, 0.2, 0, doublet * 1.1, 0.3),
            (mean, spread, -MAX_STRAIN, MAX_STRAIN, 0.01),
            *[
                (0, shape_spread, -MAX_STRAIN, MAX_STRAIN, 0.01),
                (0, 0.35, -3, 3, 0.7),
                (0, 0.12, -1, 1, 0.3),
            ]
            * model.lines.modes.shape[1],
        ]
    )
    if companion:
        shared = [p.TILT, p.SHIFT, p.ASYMMETRY, p.ALPHA2]
        rows[shared, 0] = companion.parameters[shared]
        rows[shared, 1] /= (2, 6, 3, 5)
    return np.ascontiguousarray(rows.T)
