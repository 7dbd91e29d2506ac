"""Formal oxidation states."""

from functools import lru_cache

import numpy as np
from pymatgen.core import Composition

from .elements import element_table

# The search tries every combination, so it is kept to formulas where that is quick.
MAX_FORMULA_ATOMS, MAX_ELEMENTS = 45, 6


def guess_oxidation_states(amounts: np.ndarray) -> dict[str, float]:
    """The most probable charge-balanced state of each element, or nothing if there is none."""
    present = np.flatnonzero(amounts)
    multiples = (amounts[present] * n for n in (1, 2, 3, 4, 5, 10))
    whole = next((m for m in multiples if np.abs(m - np.rint(m)).max() < 0.02 < m.min()), None)
    if whole is None or not 2 <= len(present) <= MAX_ELEMENTS:
        return {}
    counts = np.rint(whole).astype(int)
    counts //= np.gcd.reduce(counts)
    if counts.sum() > MAX_FORMULA_ATOMS:
        return {}
    symbols = [element_table().symbols[z] for z in present]
    return dict(_guess(tuple(zip(symbols, counts.tolist(), strict=True))))


@lru_cache(maxsize=4096)
def _guess(counts: tuple[tuple[str, int], ...]) -> dict[str, float]:
    guesses = Composition(dict(counts)).oxi_state_guesses()
    return guesses[0] if guesses else {}
