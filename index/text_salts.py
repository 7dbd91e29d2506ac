"""Finds the salts of an ion from formulas alone: cations, that ion and perhaps water."""

from dataclasses import dataclass

import numpy as np

from ..materials.chemistry import ANION_CHARGES, NON_METALS
from ..materials.composition import parse_formula
from ..materials.elements import charge_limits, element_table
from .filters import share_of
from .generation import Generation

SLACK = 0.02  # of the atoms, or of their charges, since occupancies are refined and not exact


@dataclass(frozen=True, eq=False)
class Salts:
    elements: tuple[str, ...]  # of the ion
    mask: np.ndarray
    metal_charges: np.ndarray  # the mean that balances the ion, and NaN outside the mask


def find_salts(
    generation: Generation, formula: str, charge: int, within: np.ndarray | bool = True
) -> Salts:
    table = element_table()
    parts = np.array([parse_formula(part) for part in (formula, "H2O", "NH4")])
    used, members = parts.any(axis=0), np.flatnonzero(parts[0])
    elements = tuple(table.symbols[z] for z in members)
    foreign = NON_METALS - {"H", "N", "O", *elements}
    holding = (generation.fractions[members] > 0).all(axis=0)
    rows = np.flatnonzero(within & holding & (share_of(generation, [*foreign]) == 0))
    fractions = generation.fractions.take(rows, axis=1)
    counts = np.linalg.pinv(parts[:, used].T) @ fractions[used]
    left_over = np.abs(parts[:, used].T @ counts.clip(0) - fractions[used]).sum(axis=0)
    ions, _, ammonium = counts
    needed = -charge * ions - ammonium
    limits = np.vstack([charge_limits(), np.ones(parts.shape[1])]) * ~used
    lowest, highest, metals = limits.astype(np.float32) @ fractions
    fits = (left_over < SLACK) & (ions > SLACK / 2)
    fits &= (lowest - SLACK < needed) & (needed < highest + SLACK)
    if len(members) == 1:  # TiO2 is no peroxide of titanium(II)
        fits &= highest < -ANION_CHARGES[elements[0]] * parts[0].sum() * ions - SLACK
    metal_charges = np.full(len(generation), np.nan)
    metal_charges[rows[fits]] = (needed / metals.clip(1e-9))[fits]
    return Salts(elements, generation.mask(rows[fits]), metal_charges)
