"""Electron counting, which decides much of whether a band is left partly filled."""

from functools import cache

import numpy as np

from .elements import HYDROGEN
from .magpie import element_values

ANION_REACH = 0.6  # in electronegativity, below that of the strongest anion


@cache
def _valences() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Electrons that each element can give and take, and whether it has an open d shell."""
    numbers, group = np.arange(len(element_values("Column"))), element_values("Column")
    f_block = np.isin(numbers, [*range(57, 72), *range(89, 104)])
    gives = np.where(f_block, 3, np.where(group >= 12, group - 10, group)) - np.isin(
        numbers, (63, 70)
    )
    takes = np.where(group >= 14, 18 - group, 0) + (numbers == HYDROGEN)
    return gives, takes, (group >= 4) & (group <= 11) & ~f_block


def electron_features(amounts: np.ndarray) -> np.ndarray:
    """From atoms per primitive cell (n, atomic number) to what the anions leave over."""
    gives, takes, open_shell = _valences()
    strengths = element_values("Electronegativity") * (takes > 0) * (amounts > 0)
    anion = (strengths > 0) & (strengths >= strengths.max(axis=1, keepdims=True) - ANION_REACH)
    atoms, centres = amounts.sum(axis=1), amounts @ open_shell
    surplus = (amounts * np.where(anion, -takes, gives)).sum(axis=1)
    lone_pairs = (
        2 * (amounts * ~anion) @ ((element_values("Column") >= 13) & (element_values("Row") >= 4))
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        per_centre = np.where(centres > 0, surplus / centres, np.nan)
    columns = [
        np.rint(amounts @ np.arange(amounts.shape[1])) % 2,
        amounts @ gives,
        amounts @ gives / atoms,
        atoms,
        surplus,
        surplus / atoms,
        (surplus - lone_pairs) / atoms,
        per_centre,
        np.abs(per_centre - np.rint(per_centre)),
        centres / atoms,
        (amounts * anion).sum(axis=1) / atoms,
    ]
    return np.column_stack(columns)
