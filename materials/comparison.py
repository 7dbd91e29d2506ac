"""Whether two cells are one structure, as two determinations of a phase would be."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from .crystal import StandardCell
from .elements import HYDROGEN
from .framework import Framework
from .lines import line_similarity, strongest_lines

SAME_VOLUME = 0.12  # in ln V; DFT cells are a few percent too large
SAME_DISTANCES = 0.03  # mean relative difference of a site's neighbour distances
SAME_LINES = 0.9


def is_same_structure(a: StandardCell, b: StandardCell) -> bool:
    """For cells of one composition. Every site must have a partner with the same surroundings, and
    the patterns must agree, which tells apart polytypes that differ only further out."""
    first, second = Framework.of(a), Framework.of(b)
    hydrogens = [cell.crystal.amounts[HYDROGEN] for cell in (a, b)]
    if (
        first.multiplicities.sum() != second.multiplicities.sum()
        or abs(3 * np.log(first.spacing / second.spacing)) > SAME_VOLUME
        or (min(hydrogens) and max(hydrogens) - min(hydrogens) > 0.5)
    ):
        return False
    costs = first.site_distances(second) + (first.elements[:, None] != second.elements)
    costs = costs.repeat(first.multiplicities, axis=0).repeat(second.multiplicities, axis=1)
    if costs[linear_sum_assignment(costs)].max() > SAME_DISTANCES:
        return False
    lines = np.stack([strongest_lines(a), strongest_lines(b)])
    return line_similarity(lines, np.log([a.crystal.volume, b.crystal.volume])) > SAME_LINES
