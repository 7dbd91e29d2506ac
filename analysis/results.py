"""What predictions and explanations return. Importing this loads none of their libraries."""

from typing import Literal

from pydantic import BaseModel, Field

from ..index.results import Match, Property


class Prediction(BaseModel):
    formula: str
    properties: dict[str, Property]
    unlike_training_data: bool
    warnings: list[str]


class Contribution(BaseModel):
    feature: str
    value: float | None
    shap: float = Field(description="In log-odds.")


class TransitionClass(BaseModel):
    origin: Literal["predicted"] = "predicted"
    probability: float
    base_log_odds: float = Field(description="With the contributions, it sums to the log-odds.")
    contributions: list[Contribution]


class TransitionPrediction(BaseModel):
    formula: str
    classes: dict[str, TransitionClass] = Field(
        description="Each is one against the rest, so the probabilities need not sum to 1."
    )
    warnings: list[str]


class Distances(BaseModel):
    """Each from 0 to 1. `total` is 0.3 composition + 0.5 structure + 0.2 volume."""

    composition: float
    structure: float
    volume: float
    total: float


class Counterfactual(Match):
    """`score` is 1 less the total distance."""

    distances: Distances
    differences: list[str]


class Explanation(BaseModel):
    prediction: Prediction
    question: str
    summary: str
    summary_origin: Literal["facts", "language model"]
    counterfactuals: list[Counterfactual]
    warnings: list[str]
