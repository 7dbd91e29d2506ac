"""The strongest lines of a structure, in fixed-size records for tables of a whole catalogue."""

import numpy as np

from .crystal import StandardCell
from .elements import ElementTable
from .reflections import CU_K_ALPHA1, compute_reflections

LINE_COUNT = 128
Q_MIN, Q_MAX = 1 / 30, 0.93  # just past 90° with Cu Kα, so that strained lines stay in range
DIRECTION_SCALE = 127
COMPARED_LINES, LINE_BLUR = 24, 0.012
DFT_EXPANSION = 0.008  # PBE cells are longer than measured ones by about this, in ln d

# Strongest first, padded with zero intensity. Intensities are for Cu Kα, and the first is 1.
LINES = np.dtype(
    [
        ("q", np.float32, LINE_COUNT),
        ("intensity", np.float32, LINE_COUNT),
        ("direction", np.int8, (LINE_COUNT, 6)),
    ]
)


def strongest_lines(cell: StandardCell, table: ElementTable | None = None) -> np.ndarray:
    """One `LINES` record."""
    reflections = compute_reflections(cell, Q_MAX, table=table)
    intensities = reflections.intensities(CU_K_ALPHA1) * (reflections.q > Q_MIN)
    order = np.argsort(-intensities, kind="stable")[:LINE_COUNT]
    record = np.zeros((), LINES)
    record["q"] = Q_MAX
    if intensities.any():
        record["q"][: len(order)] = reflections.q[order]
        record["intensity"][: len(order)] = intensities[order] / intensities[order[0]]
        record["direction"][: len(order)] = np.rint(reflections.directions[order] * DIRECTION_SCALE)
    return record


def line_similarity(pair: np.ndarray, log_volumes: np.ndarray) -> float:
    """The cosine of two `LINES` records' blurred patterns, once both cells have the same volume."""
    places = (np.log(pair["q"][:, :COMPARED_LINES]) + log_volumes[:, None] / 3).ravel()
    overlap = np.exp(-(((places[:, None] - places) / LINE_BLUR) ** 2) / 4)
    weights = (
        np.kron(np.eye(2), np.ones(COMPARED_LINES)) * pair["intensity"][:, :COMPARED_LINES].ravel()
    )
    products = weights @ overlap @ weights.T
    return float(products[0, 1] / (np.sqrt(products[0, 0] * products[1, 1]) + 1e-30))
