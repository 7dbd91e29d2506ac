"""Predictions as the properties of a reply, and as columns that searches can use."""

import numpy as np

from ..materials.description import MAGNETIC_MOMENT, METAL_GAP
from .entry import PROPERTY_UNITS
from .results import Property

NETWORK_VALUES = ("band_gap", "formation_energy_per_atom")
FLAGS = {"is_metal": "band_gap", "is_magnetic": "total_magnetization"}  # and what settles each


def flag_from(name: str, value: np.ndarray | float) -> np.ndarray:
    return np.less(value, METAL_GAP) if name == "is_metal" else np.greater(value, MAGNETIC_MOMENT)


def predicted_properties(
    record: np.ndarray, experimental_gap: float, margin: float
) -> dict[str, Property]:
    """From a `PREDICTION` record."""
    doubtful = bool(record["doubts"].any())

    def measure(name: str, value: float, margin: float) -> Property:
        low = value - margin if name == "formation_energy_per_atom" else max(value - margin, 0)
        interval = (round(float(low), 3), round(float(value + margin), 3))
        return Property(
            value=round(float(value), 4),
            unit=PROPERTY_UNITS[name],
            origin="predicted",
            interval=interval,
            unlike_training_data=doubtful,
        )

    properties = {
        name: measure(name, value, own_margin)
        for name, value, own_margin in zip(
            NETWORK_VALUES, record["values"], record["margins"], strict=True
        )
    }
    properties["experimental_band_gap"] = measure("experimental_band_gap", experimental_gap, margin)
    for name, probability in zip(FLAGS, record["probabilities"].tolist(), strict=True):
        properties[name] = Property(
            value=probability > 0.5, unit="", origin="predicted", probability=round(probability, 4),
            unlike_training_data=doubtful,
        )  # fmt: skip
    return properties


def filled_columns(columns: dict[str, np.ndarray], records: np.ndarray) -> dict[str, np.ndarray]:
    """Each property with its gaps filled, and `<name>_predicted` to say where."""
    filled = {}
    for n, (name, source) in enumerate(FLAGS.items()):
        missing = filled[f"{name}_predicted"] = np.isnan(columns[source])
        filled[name] = np.where(
            missing, records["probabilities"][:, n] > 0.5, flag_from(name, columns[source])
        )
    for n, name in enumerate(NETWORK_VALUES):
        missing = filled[f"{name}_predicted"] = np.isnan(columns[name])
        filled[name] = np.where(
            missing, records["values"][:, n].astype(float).round(4), columns[name]
        )
    return filled | {
        # It is always a prediction, but rests on less where the PBE gap is one too.
        "experimental_band_gap_predicted": filled["band_gap_predicted"],
        "doubtful": records["doubts"].any(axis=1),
    }
