"""Formulas and compositions. A composition is an array of amounts indexed by atomic number."""

import re
import warnings
from functools import cache

import numpy as np
from pymatgen.core import Composition

from .crystal import StandardCell
from .elements import HYDROGEN, MAX_Z, element_table

SAME_HEAVY_ATOMS = 0.03  # the share that may differ between a formula and its atoms

# pymatgen warns whenever it sorts a noble gas into a formula.
warnings.filterwarnings("ignore", "No Pauling electronegativity")


def with_stated_hydrogen(amounts: np.ndarray, formula: str | None) -> np.ndarray:
    """Adds the hydrogen that a formula states and X-rays did not locate: goethite is no FeO2."""
    stated = parse_formula(formula) if formula and re.search(r"[HD](?![a-z])", formula) else None
    if (
        stated is None
        or not stated[HYDROGEN + 1 :].any()
        or composition_distance(stated, amounts) > SAME_HEAVY_ATOMS
    ):
        return amounts
    complete = amounts.copy()
    hydrogen = stated[HYDROGEN] * amounts[HYDROGEN + 1 :].sum() / stated[HYDROGEN + 1 :].sum()
    complete[HYDROGEN] = max(amounts[HYDROGEN], round(hydrogen, 2))
    return complete


def formula_of(cell: StandardCell, stated: str | None = None) -> str:
    """The formula of one formula unit, in a form that pymatgen parses."""
    table, amounts = element_table(), with_stated_hydrogen(cell.crystal.amounts, stated)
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
    spelled = re.sub(r"(?<!\d)\.(?=\d)", "0.", re.sub(r"D(?![a-z])", "H", formula))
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
