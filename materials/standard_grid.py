"""The grid on which patterns reach the encoder: what a Cu Kα1 instrument would have recorded."""

import numpy as np

from .reflections import CU_K_ALPHA1, lorentz_polarisation, q_of, two_theta_of

FIRST_ANGLE, LAST_ANGLE, POINTS = 5.0, 90.0, 2048
STEP = (LAST_ANGLE - FIRST_ANGLE) / POINTS
EDGES = np.linspace(FIRST_ANGLE, LAST_ANGLE, POINTS + 1)
ANGLES = EDGES[:-1] + STEP / 2


def to_standard_grid(two_theta: np.ndarray, intensity: np.ndarray, wavelength: float) -> np.ndarray:
    """Shape (2, POINTS): intensity, held level past the scan's ends, and 1 where measured."""
    q = q_of(ANGLES, CU_K_ALPHA1)
    edges = two_theta_of(q_of(EDGES, CU_K_ALPHA1), wavelength)
    covered = (edges[:-1] >= two_theta[0]) & (edges[1:] <= two_theta[-1]) & (np.diff(edges) > 0)
    if not covered.any():
        return np.zeros((2, POINTS), np.float32)
    areas = np.diff(two_theta) * (intensity[1:] + intensity[:-1]) / 2
    counts = np.diff(np.interp(edges, two_theta, np.concatenate([[0], np.cumsum(areas)])))
    counts *= lorentz_polarisation(q, CU_K_ALPHA1) / lorentz_polarisation(q, wavelength)
    counts = np.interp(ANGLES, ANGLES[covered], counts[covered])
    return np.stack([counts / (np.abs(counts).max() or 1), covered]).astype(np.float32)
