"""What each entry gains from the other entries of its phase."""

import re
from pathlib import Path

import numpy as np

from ..materials.composition import composition_distance, reduced_formula
from .entry import PROPERTY_UNITS
from .phases import IMPURITY

COMMON_PHASES = Path(__file__).with_name("common_phases.txt")
LASTING_HULL = 0.03  # eV/atom


def phase_columns(columns: dict[str, np.ndarray], fractions: np.ndarray) -> dict[str, np.ndarray]:
    phases, from_dft, count = columns["phase"], columns["from_dft"], len(fractions)
    known = np.isfinite([columns[name] for name in PROPERTY_UNITS]).sum(axis=0)
    # The twin is the phase's DFT entry that is real and has most properties. The last write wins.
    order = np.lexsort(
        (-np.nan_to_num(columns["energy_above_hull"], nan=1), known, columns["observed"])
    )
    order = order[from_dft[order]]
    twins = np.full(count, -1)
    twins[phases[order]] = order
    twins = np.where(from_dft, -1, twins[phases])
    rows = np.flatnonzero(twins >= 0)
    twins[rows[composition_distance(fractions[rows], fractions[twins[rows]]) > IMPURITY]] = -1
    borrowed = {
        name: np.where(np.isnan(columns[name]) & (twins >= 0), columns[name][twins], columns[name])
        for name in PROPERTY_UNITS
    }
    ambient = columns["ambient"] & columns["observed"]
    shared = borrowed | {
        "twin": twins,
        "phase_name": np.where(columns["name"] != "", columns["name"], columns["name"][phases]),
        "ambient_entries": np.bincount(phases, ambient, count)[phases],
        "phase_observed": np.bincount(phases, columns["observed"], count)[phases] > 0,
        "common": np.bincount(phases, _is_common(columns), count)[phases] > 0,
    }
    return shared | {"familiarity": _familiarity(columns | shared)}


def _is_common(columns: dict[str, np.ndarray]) -> np.ndarray:
    """Of an everyday substance, and in a form that lasts at ambient conditions."""
    listed = re.sub(r"#.*", "", COMMON_PHASES.read_text(encoding="utf-8")).split()
    formulas = set(map(reduced_formula, listed))
    lasting = columns["ambient"] | (
        columns["from_dft"] & ~(columns["energy_above_hull"] > LASTING_HULL)
    )
    return np.array([f in formulas for f in columns["formula"]]) & lasting & columns["observed"]


def _familiarity(columns: dict[str, np.ndarray]) -> np.ndarray:
    """How likely an entry is to be the one that people mean, on a rough log scale."""
    hull = columns["energy_above_hull"]
    return (
        2.0 * columns["phase_observed"]
        + 0.8 * np.log1p(columns["ambient_entries"].clip(max=15))
        + 0.7 * (columns["phase_name"] != "")
        - 0.6 * np.log1p(np.nan_to_num(hull, nan=0.01).clip(0, 1) / 0.02)
        + 0.3 * np.isfinite(columns["bulk_modulus"])
        + 0.1 * np.isfinite(columns["band_gap"])
        + 0.3 * columns["ambient"]
        + 1.0 * columns["common"]
        - 1.0 * (~columns["from_dft"] & ~(columns["ambient"] & columns["observed"]))
        + 0.8 * columns["stoichiometric"]
        - 0.5 * (columns["spacegroup"] == 1)
    ).astype(np.float32)
