"""The strains that each symmetry allows, and how large they tend to be."""

import numpy as np

from .lines import DFT_EXPANSION

# Columns are orthonormal traceless tensors, acting on (xx, yy, zz, yz, xz, xy). In spglib's
# standard orientation, each crystal system allows the first few.
SHAPE_MODES = np.array(
    [
        np.array([-1, -1, 2, 0, 0, 0]) / np.sqrt(6),
        np.array([1, -1, 0, 0, 0, 0]) / np.sqrt(2),
        np.array([0, 0, 0, 0, 1, 0]) * np.sqrt(2),
        np.array([0, 0, 0, 1, 0, 0]) * np.sqrt(2),
        np.array([0, 0, 0, 0, 0, 1]) * np.sqrt(2),
    ]
).T.copy()
# Rows: a measured cell, a DFT cell. Columns: mean and spread of the change in ln q, and the spread
# of each shape mode.
STRAIN_PRIORS = np.array([[0.0, 0.003, 0.003], [DFT_EXPANSION, 0.008, 0.009]])
SHIFT_SPREAD = 0.07  # degrees with Cu Kα, from sample displacement or a zero error


def mode_counts(spacegroups: np.ndarray | int) -> np.ndarray:
    return np.array([5, 3, 2, 1, 0])[np.searchsorted([2, 15, 74, 194], spacegroups)]


def strained_lattice(lattice: np.ndarray, strain: np.ndarray) -> np.ndarray:
    """The lattice whose lines lie at q √(1 + 2 (strain[0] + modes · strain[1:]))."""
    xx, yy, zz, yz, xz, xy = SHAPE_MODES[:, : len(strain) - 1] @ strain[1:] * [2, 2, 2, 1, 1, 1]
    metric = (1 + 2 * strain[0]) * np.eye(3) + [[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]]
    values, vectors = np.linalg.eigh(metric)
    return lattice @ (vectors / np.sqrt(values)) @ vectors.T
