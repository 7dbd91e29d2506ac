"""Formulas and compositions. A composition is an array of amounts indexed by atomic number."""

import re
import warnings
from functools import cache

import numpy as np
from pymatgen.core import Composition

from .crystal import StandardCell
from .elements import HYDROGEN, MAX_Z, element_table

# pymatgen warns whenever it sorts a noble gas into a formula.
warnings.filterwarnings("ignore", "No Pauling electronegativity")


def formula_of(cell: StandardCell) -> str:
    """The formula of one formula unit, in a form that pymatgen parses."""
    table, amounts = element_table(), cell.crystal.amounts
    present = np.flatnonzero(amounts).tolist()
    whole = np.rint(amounts)
    if np.abs(amounts - whole).max() < 0.005 and whole[present].all():
        if len(present) == 1:
            return table.symbols[present[0]]
        return Composition({table.symbols[z]: whole[z] for z in present}).reduced_formula
    units = np.gcd.reduce(cell.multiplicities)
    present.sort(key=lambda z: table.electronegativities[z])
    counts = {table.symbols[z]: f"{max(amounts[z] / units, 0.001):.3f}" for z in present}
    counts = {symbol: count.rstrip("0").rstrip(".") for symbol, count in counts.items()}
    return "".join(symbol + ("" if count == "1" else count) for symbol, count in counts.items())


@cache
def reduced_formula(formula: str) -> str:
    """A whole-numbered formula as `formula_of` spells it."""
    composition = Composition(formula)
    return composition.elements[0].symbol if composition.is_element else composition.reduced_formula


def parse_formula(formula: str) -> np.ndarray | None:
    """Amounts from a formula with proper capitals, or None if it is not one."""
    spelled = re.sub(r"(?<!\d)\.(?=\d)", "0.", formula)
    try:
        counts = Composition(spelled).get_el_amt_dict()
    except (ValueError, KeyError, OverflowError):
        return None
    numbers = element_table().numbers
    if not counts or not counts.keys() <= numbers.keys():
        return None
    return np.bincount([numbers[s] for s in counts], list(counts.values()), minlength=MAX_Z + 1)


def heavy_fractions(amounts: np.ndarray) -> np.ndarray:
    """Atomic fractions with hydrogen left out, since X-ray structures often do not locate it."""
    heavy = np.array(amounts, float)
    heavy[..., HYDROGEN] *= heavy[..., HYDROGEN + 1 :].sum(axis=-1) == 0
    return heavy / heavy.sum(axis=-1, keepdims=True)


def composition_distance(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The share of atoms other than hydrogen that differ, from 0 to 1."""
    return np.abs(heavy_fractions(a) - heavy_fractions(b)).sum(axis=-1) / 2
