"""A generation's table: each entry's own columns, and what follows from its company."""

import numpy as np

from ..model.experimental_gap import ExperimentalGap
from .generation import Generation
from .phase_columns import phase_columns
from .phases import group_phases, phase_groups
from .predicted import filled_columns
from .shards import Shards

BATCH = 8192
GAP_COLUMNS = ("experimental_band_gap", "experimental_band_gap_margin")

Columns = dict[str, np.ndarray]


def table_columns(
    shards: Shards,
    fractions: np.ndarray,
    gap_model: ExperimentalGap,
    old: Generation | None,
    old_rows: np.ndarray,
) -> Columns:
    """`old_rows` is where `old` has each entry unchanged, or -1. It only saves time."""
    rows = np.arange(len(old_rows))
    own = shards.table("columns", rows)
    columns = {name: own[name].to_numpy() for name in own.column_names}
    columns["phase"] = _phases(columns, shards, fractions, old, old_rows)
    columns |= phase_columns(columns, fractions)
    columns |= filled_columns(columns, shards.records("predictions")[rows])
    gaps = np.zeros((len(GAP_COLUMNS), len(rows)))
    if old:
        gaps[:] = [old[name][old_rows] for name in GAP_COLUMNS]
        rows = rows[(old_rows < 0) | (old["band_gap"][old_rows] != columns["band_gap"])]
    for start in range(0, len(rows), BATCH):
        part = rows[start : start + BATCH]
        gaps[:, part] = gap_model.predict(fractions[part], columns["band_gap"][part])
    columns.update(zip(GAP_COLUMNS, gaps.round(4), strict=True))
    return columns


def _phases(
    columns: Columns,
    shards: Shards,
    fractions: np.ndarray,
    old: Generation | None,
    old_rows: np.ndarray,
) -> np.ndarray:
    """Only the space groups that gained or lost an entry are grouped again."""
    groups, kept = phase_groups(columns["spacegroup"]), old_rows >= 0
    leaders, touched = np.zeros(len(groups), int), set(groups[~kept].tolist())
    if old:
        new_rows = np.full(len(old), -1)
        new_rows[old_rows[kept]] = np.flatnonzero(kept)
        leaders = new_rows[old["phase"][old_rows]]
        touched |= set(phase_groups(old["spacegroup"][new_rows < 0]).tolist())
    for group in touched:
        if len(rows := np.flatnonzero(groups == group)):
            part = {name: values[rows] for name, values in columns.items()}
            lines = shards.records("lines")[rows]
            leaders[rows] = rows[group_phases(part, fractions[rows], lines)]
    return leaders
