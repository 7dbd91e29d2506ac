"""Statistics of element properties over a composition (Magpie; Ward et al. 2016)."""

from functools import cache

import numpy as np

from .elements import MAX_Z
from .package_data import package_file

PROPERTIES = (
    "Number MendeleevNumber AtomicWeight MeltingT Column Row CovalentRadius Electronegativity "
    "NsValence NpValence NdValence NfValence NValence NsUnfilled NpUnfilled NdUnfilled NfUnfilled "
    "NUnfilled GSvolume_pa GSbandgap GSmagmom SpaceGroupNumber"
).split()
STATISTICS = ("mean", "avg_dev", "minimum", "maximum", "range")
NAMES = [f"{statistic}_{name}" for name in PROPERTIES for statistic in STATISTICS]


@cache
def element_values(name: str) -> np.ndarray:
    """By atomic number. An element with no value gets the median."""
    path = package_file("matminer", f"matminer/utils/data_files/magpie_elementdata/{name}.table")
    values = np.genfromtxt(path, max_rows=MAX_Z, usecols=[0])
    values = np.pad(values, (1, MAX_Z - len(values)), constant_values=np.nan)
    return np.where(np.isnan(values), np.nanmedian(values), values)


def composition_features(amounts: np.ndarray) -> np.ndarray:
    """From amounts (n, atomic number) to features (n, NAMES)."""
    most = int(np.count_nonzero(amounts, axis=1).max())
    numbers = np.argsort(-amounts, axis=1, kind="stable")[:, :most]
    fractions = np.take_along_axis(amounts, numbers, axis=1) / amounts.sum(axis=1, keepdims=True)
    numbers = np.where(fractions > 0, numbers, numbers[:, :1])
    columns = []
    for name in PROPERTIES:
        values = element_values(name)[numbers]
        mean, low, high = (fractions * values).sum(axis=1), values.min(axis=1), values.max(axis=1)
        deviation = (fractions * np.abs(values - mean[:, None])).sum(axis=1)
        columns += [mean, deviation, low, high, high - low]
    return np.column_stack(columns)
