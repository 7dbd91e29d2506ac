"""Compiled pieces that the coarse and the fine fit share."""

import numpy as np
from numba import njit


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def compress(values: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """√(floor + v) − √floor, continued as a straight line below zero."""
    result = np.empty(len(values), np.float32)
    for i in range(len(values)):
        result[i] = values[i] / (
            np.sqrt(floor[i] + max(values[i], np.float32(0))) + np.sqrt(floor[i])
        )
    return result


@njit(cache=True, nogil=True, fastmath=True, inline="always")
def add_scaled(total: np.ndarray, factor: float, values: np.ndarray) -> None:
    scale = np.float32(factor)
    for i in range(len(total)):
        total[i] += scale * values[i]


@njit(cache=True, nogil=True, fastmath=True, inline="always")
def dot(a: np.ndarray, b: np.ndarray) -> float:
    total = np.float32(0)
    for i in range(len(a)):
        total += a[i] * b[i]
    return total  # type: ignore[return-value]


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def normal_equations(
    jacobian: np.ndarray, curve: np.ndarray, target: np.ndarray, floor: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float, float]:
    """JᵀJ, Jᵀr and rᵀr against a compressed `target`, and the part of rᵀr under the curve's peaks.

    Overwrites `jacobian` (parameters, points).
    """
    residual, slope = target - compress(curve, floor), np.empty_like(curve)
    local = np.float32(0)
    for i in range(len(curve)):
        slope[i] = np.float32(0.5) / np.sqrt(floor[i] + curve[i])
        local += residual[i] * residual[i] * curve[i] / (curve[i] + floor[i])
    count = len(jacobian)
    matrix, gradient = np.empty((count, count)), np.empty(count)
    for p in range(count):
        row = jacobian[p]
        for i in range(len(row)):
            row[i] *= slope[i]
        gradient[p] = dot(row, residual)
        for other in range(p + 1):
            matrix[p, other] = matrix[other, p] = dot(row, jacobian[other])
    return matrix, gradient, float(dot(residual, residual)), float(local)


@njit(cache=True, nogil=True, error_model="numpy")
def damped_step(
    matrix: np.ndarray, gradient: np.ndarray, pull: np.ndarray, offset: np.ndarray, damping: float
) -> np.ndarray:
    """One Levenberg-Marquardt step, with springs `pull` holding parameters `offset` from home."""
    count = len(gradient)
    system, step = matrix.copy(), gradient - pull * offset
    for p in range(count):
        system[p, p] = (system[p, p] + pull[p]) * (1 + damping) + 1e-12
    # Elimination by hand: the system is positive definite, and too small to be worth a LAPACK call.
    for p in range(count):
        for row in range(p + 1, count):
            factor = system[row, p] / system[p, p]
            step[row] -= factor * step[p]
            for column in range(p, count):
                system[row, column] -= factor * system[p, column]
    for p in range(count - 1, -1, -1):
        for column in range(p + 1, count):
            step[p] -= system[p, column] * step[column]
        step[p] /= system[p, p]
    return step
