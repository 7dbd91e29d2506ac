"""Draws batches of lines on the standard grid, on whichever device holds them."""

import math

import torch
from torch import Tensor

from ..materials.lines import DFT_EXPANSION
from ..materials.reflections import CU_K_ALPHA1
from ..materials.standard_grid import FIRST_ANGLE, LAST_ANGLE, POINTS, STEP

MARGIN = 128  # points on each side, so that tails do not wrap around in the FFT
CANVAS = POINTS + 2 * MARGIN
FWHM_PER_SIGMA = 2.3548
# Widths in degrees at the two ends of the grid. A DFT cell is drawn wider at high angles, which is
# how the encoder learns that its line positions are less certain.
MEASURED_WIDTHS, COMPUTED_WIDTHS = (0.15, 0.25), (0.15, 1.1)
PUBLISHED_WIDTH = 0.3 * FWHM_PER_SIGMA


def angles_of(q: Tensor) -> Tensor:
    return torch.rad2deg(2 * torch.asin((q * (CU_K_ALPHA1 / 2)).clamp(max=1)))


def draw(angles: Tensor, areas: Tensor, widths: Tensor, lorentzian: Tensor | float = 0) -> Tensor:
    """Lines (batch, lines) as Voigt peaks (batch, POINTS).

    `widths` (batch, 2) are the FWHM at the grid's two ends, and `lorentzian` (batch, 1) is the
    share of the width that is Lorentzian.
    """
    place = (angles - FIRST_ANGLE) / STEP - 0.5 + MARGIN
    areas = areas * ((place > MARGIN / 2) & (place < CANVAS - MARGIN / 2))
    place = place.clamp(0, CANVAS - 2)
    left, beyond = place.long(), place.frac()
    along = ((angles - FIRST_ANGLE) / (LAST_ANGLE - FIRST_ANGLE)).clamp(0, 1)
    shares = torch.stack([areas * (1 - along), areas * along], dim=1)
    sticks = angles.new_zeros(len(angles), 2, CANVAS)
    index = left[:, None].expand(-1, 2, -1)
    sticks.scatter_add_(2, index, shares * (1 - beyond[:, None]))
    sticks.scatter_add_(2, index + 1, shares * beyond[:, None])

    frequency = 2 * math.pi * torch.fft.rfftfreq(CANVAS, STEP, device=angles.device)
    gamma = (widths * lorentzian / 2)[..., None]
    sigma = (widths * (1 - lorentzian) ** 0.5 / FWHM_PER_SIGMA)[..., None]
    # The floor keeps denormal numbers, which are slow, out of the transform.
    kernel = torch.exp((-0.5 * (sigma * frequency) ** 2 - gamma * frequency).clamp(min=-25))
    spectrum = torch.view_as_real(torch.fft.rfft(sticks)) * kernel[..., None]
    blurred = torch.fft.irfft(torch.view_as_complex(spectrum[:, 0] + spectrum[:, 1]), CANVAS)
    return blurred[:, MARGIN:-MARGIN].clamp(min=0)


def with_coverage(intensity: Tensor) -> Tensor:
    """A pattern that was measured everywhere, as the encoder takes it: (batch, 2, POINTS)."""
    return torch.stack([intensity, torch.ones_like(intensity)], dim=1)


def reference_patterns(q: Tensor, intensity: Tensor, computed: Tensor, published: bool) -> Tensor:
    """The ideal patterns of structures. DFT cells (`computed`) shrink to their likely true size."""
    if published:
        return with_coverage(draw(angles_of(q), intensity, q.new_full((1, 2), PUBLISHED_WIDTH)))
    computed = computed[:, None]
    widths = torch.where(computed, q.new_tensor(COMPUTED_WIDTHS), q.new_tensor(MEASURED_WIDTHS))
    return with_coverage(draw(angles_of(q * (1 + DFT_EXPANSION * computed)), intensity, widths))
