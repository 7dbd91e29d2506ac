"""Several phases, the background and stray emission lines, fitted to one scan together."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d, minimum_filter1d, uniform_filter1d
from scipy.signal import find_peaks

from . import profile
from .elements import dispersion
from .least_squares import compress
from .phase_fit import PhaseFit
from .preparation import PreparedScan
from .radiation import TUNGSTEN_L_ALPHA
from .target import Target

HEIGHT_STIFFNESS = 0.6
DISTRUST = 0.05
MAX_STRAY = 0.2  # of Kα; about what an unfiltered tube gives as Kβ
BACKGROUND_REACH = 3.5  # degrees with Cu Kα
ELECTRON_RADIUS = 2.81794e-5  # Å


@dataclass(frozen=True, eq=False)
class Mixture:
    scan: PreparedScan  # with the background as refined so far
    fits: tuple[PhaseFit, ...] = ()
    strays: dict[str, tuple[float, np.ndarray]] = field(default_factory=dict)  # ratio and curve

    @cached_property
    def explained(self) -> np.ndarray:
        curves = [fit.curve for fit in self.fits] + [curve for _, curve in self.strays.values()]
        return sum(curves, np.zeros(len(self.scan.two_theta), np.float32))

    @property
    def residual(self) -> np.ndarray:
        return (self.scan.intensity - self.scan.background - self.explained) * self.scan.measured

    @property
    def strongest(self) -> PhaseFit | None:
        return max(self.fits, key=lambda fit: fit.curve.sum(), default=None)

    def leftover(self) -> Target:
        """What a further phase would have to explain."""
        return Target.of(self.scan, self.explained if self.fits else None, DISTRUST)

    def with_phase(self, fit: PhaseFit) -> "Mixture":
        return replace(self, fits=(*self.fits, fit))

    def without(self, fit: PhaseFit) -> "Mixture":
        return replace(self, fits=tuple(other for other in self.fits if other is not fit))

    def refined(self, cycles: int) -> "Mixture":
        """Refines each phase in turn against what the others leave, then the background."""
        mixture = self
        for _ in range(cycles if self.fits else 0):
            for place in range(len(self.fits)):
                fit = mixture.fits[place]
                target = Target.of(mixture.scan, mixture.without(fit).explained)
                companion = mixture.strongest
                if companion and companion is not fit:
                    fit = fit.beside(companion)
                fit = fit.refined(target, steps=3).with_free_heights(target, HEIGHT_STIFFNESS)
                fits = (*mixture.fits[:place], fit, *mixture.fits[place + 1 :])
                mixture = replace(mixture, fits=fits)
            mixture = mixture._with_background()
        return mixture._with_strays() if self.fits else mixture

    def _with_background(self) -> "Mixture":
        scan, residual = self.scan, self.residual
        peaks = gaussian_filter1d(residual, scan.peak_width / scan.step / 2).clip(0)
        weights = (
            scan.measured * (scan.floor / (scan.floor + 0.5 * self.explained + 4 * peaks)) ** 2
        )
        reach = max(BACKGROUND_REACH * scan.wavelength / 1.54, 10 * scan.peak_width)
        sums = np.stack([weights * residual, weights + 1e-6])
        for _ in range(3):
            sums = uniform_filter1d(sums, int(reach / scan.step / 2) | 1, mode="constant")
        # The first estimate is too high only by the tails that overlapping peaks pile up.
        span = int(reach / scan.step / 3) | 1
        tails = uniform_filter1d(
            maximum_filter1d(minimum_filter1d(self.explained, span), span), span
        )
        lowest = scan.first_background - tails - 0.3 * scan.noise
        background = np.maximum(scan.background + sums[0] / sums[1], lowest)
        return replace(self, scan=replace(scan, background=background))

    def _with_strays(self) -> "Mixture":
        """Kβ and tungsten lines repeat the strong peaks at lower angles, and are no impurity."""
        scan, mixture = self.scan, replace(self, strays={})
        if not scan.anode:
            return mixture
        weights = 1 / (scan.floor + 3 * mixture.explained) ** 2
        strays = {}
        for name, wavelength in (("Kβ", scan.anode.beta), ("W Lα", TUNGSTEN_L_ALPHA)):
            curve = np.sum([fit.curve_at(wavelength) for fit in self.fits], axis=0)
            power = float(weights @ curve**2) + 1e-30
            ratio = min(float(weights @ (curve * mixture.residual)) / power, MAX_STRAY)
            under = (curve > 0.1 * curve.max()) * weights
            # It must account for much of what lies there, not ride on some other phase's peak.
            if ratio * curve.max() > 2 * np.median(scan.noise) and (
                ratio**2 * power > 0.45 * under @ mixture.residual**2
            ):
                strays[name] = (ratio, (ratio * curve).astype(np.float32))
        return replace(self, strays=strays)

    def weight_fractions(self) -> np.ndarray:
        """Shares of the crystalline part that was identified.

        A line's area is proportional to its phase's volume times |F|² / V², so mass follows from
        the scale and the density. The scale is taken over all lines, which averages texture out.
        """
        areas = np.array([fit.placed[fit.in_range, 1].sum() for fit in self.fits])
        shared = np.array([fit.parameters[[profile.TILT, profile.THERMAL]] for fit in self.fits])
        tilt, thermal = np.average(shared, axis=0, weights=areas + 1e-30)
        masses = []
        for fit, area in zip(self.fits, areas, strict=True):
            lines = fit.model.lines
            expected = lines.areas * lines.q**tilt * np.exp(-thermal * lines.q**2 / 2)
            scale = area / (expected[fit.in_range].sum() * fit.model.line_unit + 1e-30)
            masses.append(scale * fit.model.cell.crystal.density + 1e-30)
        return np.array(masses) / np.sum(masses)

    def absorption(self) -> np.ndarray:
        """Each phase's linear photoabsorption in 1/cm, from f″ by the optical theorem."""
        wavelength = self.scan.wavelength
        sections = 2 * ELECTRON_RADIUS * wavelength * dispersion(wavelength)[:, 1]
        crystals = [fit.model.cell.crystal for fit in self.fits]
        return np.array([1e8 * crystal.amounts @ sections / crystal.volume for crystal in crystals])

    def rwp(self) -> float:
        """The weighted profile residual, with the weights of counting statistics."""
        scan = self.scan
        weights = scan.measured / np.maximum(scan.intensity, scan.floor)
        return float(np.sqrt((weights @ self.residual**2) / (weights @ scan.intensity**2)))

    def squared_misfit(self) -> np.ndarray:
        """At each point, on the compressed scale."""
        target = Target.of(self.scan)
        return (target.compressed - compress(self.explained, target.floor)) ** 2

    def point_variance(self) -> float:
        """Of a compressed point, inflated because neighbouring misfits are not independent."""
        weights = self.explained / (self.explained + Target.of(self.scan).floor)
        variance = float(weights @ self.squared_misfit()) / (float(weights.sum()) + 1e-30)
        return variance * self.scan.peak_width / self.scan.step + 1e-12

    def unexplained_peaks(self) -> tuple[np.ndarray, np.ndarray]:
        """2θ, and height as a share of the scan's highest peak."""
        scan = self.scan
        width = scan.peak_width / scan.step
        smooth = gaussian_filter1d(self.residual, width / 4)
        nearby = maximum_filter1d(self.explained, 2 * round(width / 2) + 1)
        least = np.maximum(3.5 * scan.noise, 0.01) + 0.35 * nearby
        places, _ = find_peaks(smooth, height=least, prominence=0.7 * least, distance=max(width, 1))
        return scan.two_theta[places], smooth[places]
