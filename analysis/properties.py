"""Predicts the properties of one structure."""

from ..index.predicted import predicted_properties
from ..materials.composition import formula_of
from ..materials.crystal import StandardCell
from ..model.graphs import Graphs
from ..model.property_predictor import DOUBTS, PropertyPredictor
from .results import Prediction


def predict_properties(predictor: PropertyPredictor, cell: StandardCell) -> Prediction:
    amounts = cell.crystal.amounts[None]
    (record,) = records = predictor.predict(Graphs.of([cell]), [cell], amounts)
    (gap,), (margin,) = predictor.experimental_gap.predict(amounts, records["values"][:, 0])
    reasons = [reason for reason, applies in zip(DOUBTS, record["doubts"], strict=True) if applies]
    note = f"The structure is unlike the training data: {'; '.join(reasons)}."
    return Prediction(
        formula=formula_of(cell),
        properties=predicted_properties(record, gap, margin),
        unlike_training_data=bool(reasons),
        warnings=[note] * bool(reasons),
    )
