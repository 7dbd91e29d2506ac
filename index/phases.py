"""Groups the entries that are one phase, so that searches can show each phase once."""

from collections import defaultdict

import numpy as np

from ..materials.composition import heavy_fractions
from ..materials.lines import line_similarity
from ..materials.spacegroups import unhanded

MAJOR_FRACTION = 0.045
# Shares of atoms that may differ. Two DFT cells differ only on purpose, minerals by nature.
IMPURITY, SYNONYM, EXACT = 0.04, 0.015, 1e-3
VOLUME_TOLERANCE, MINERAL_VOLUME_TOLERANCE = 0.15, 0.35  # in ln V; minerals may be compressed
SAME_PATTERN = 0.8


def phase_groups(spacegroups: np.ndarray) -> np.ndarray:
    """Entries that differ in this are never one phase, and do not sway each other's grouping."""
    return np.array([0, *map(unhanded, range(1, 231))])[spacegroups]


def group_phases(
    columns: dict[str, np.ndarray], amounts: np.ndarray, lines: np.ndarray
) -> np.ndarray:
    """For each row of one of the `phase_groups`, the row that leads its phase.

    Entries join a leader and not each other, or solid solutions would chain end members together.
    """
    fractions = heavy_fractions(amounts)
    log_volumes = np.log(columns["volume"])
    leaders = np.arange(len(fractions))

    minerals: dict[str, list[list[int]]] = defaultdict(list)
    order = np.lexsort((~columns["observed"], columns["from_dft"], ~columns["ambient"]))
    for row in order[columns["name"][order] != ""].tolist():
        variants = minerals[str(columns["name"][row]).lower()]
        near = (
            v
            for v in variants
            if abs(log_volumes[v[0]] - log_volumes[row]) < MINERAL_VOLUME_TOLERANCE
        )
        if (variant := next(near, None)) is None:
            variants.append([row])
        else:
            variant.append(row)
    units = sorted((v for variants in minerals.values() for v in variants), key=len, reverse=True)
    units += [[row] for row in order[columns["name"][order] == ""].tolist()]

    def same_phase(leader: int, row: int) -> bool:
        tolerance = SYNONYM if columns["name"][row] else IMPURITY
        if columns["from_dft"][leader]:
            tolerance = EXACT
            if columns["formula"][leader] != columns["formula"][row]:
                return False
        return (
            abs(log_volumes[leader] - log_volumes[row]) < VOLUME_TOLERANCE
            and np.abs(fractions[leader] - fractions[row]).sum() / 2 <= tolerance
            and line_similarity(lines[[leader, row]], log_volumes[[leader, row]]) > SAME_PATTERN
        )

    majors = np.packbits(fractions >= MAJOR_FRACTION, axis=1)
    buckets: dict[bytes, list[int]] = defaultdict(list)
    for unit in units:
        row = _most_typical(unit, fractions, columns["ambient"])
        bucket = buckets[majors[row].tobytes()]
        leader = next((leader for leader in bucket if same_phase(leader, row)), row)
        leaders[unit] = leader
        if leader == row:
            bucket.append(row)
    return leaders


def _most_typical(rows: list[int], fractions: np.ndarray, ambient: np.ndarray) -> int:
    if len(rows) == 1:
        return rows[0]
    spread = np.abs(fractions[rows] - np.median(fractions[rows], axis=0)).sum(axis=1)
    return rows[int(np.argmin(spread + 0.05 * ~ambient[rows]))]
