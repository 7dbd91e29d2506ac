"""Predictions for an uploaded structure, and explanations of them."""

from typing import Annotated

from fastapi import Query, UploadFile

from ..api import predictions
from .dependencies import TheLibrary, uploaded_structure
from .routing import guarded_router, in_lane
from .schemas import BlockParameters, ExplainParameters

router = guarded_router("/v1", "prediction")
Block = Annotated[BlockParameters, Query()]


@router.post("/predict")
@in_lane("light")
def predict(file: UploadFile, given: Block, library: TheLibrary) -> predictions.Prediction:
    """Band gaps, formation energy, metal or not, and magnetic or not, always from the model."""
    return library.predict(uploaded_structure(file, given))


@router.post("/predict/conductor")
@in_lane("light")
def predict_conductor(
    file: UploadFile, given: Block, library: TheLibrary
) -> predictions.Prediction:
    """Formation energy and gap of an (Al,Ga,In)₂O₃ cell. It also reads FHI-aims geometry files."""
    return library.predict_conductor(uploaded_structure(file, given))


@router.post("/predict/transition")
@in_lane("fit")
def predict_transition(
    file: UploadFile, given: Block, library: TheLibrary
) -> predictions.TransitionPrediction:
    """Metal, insulator, or a thermally driven transition, with each feature's contribution."""
    return library.predict_transition(uploaded_structure(file, given))


@router.post("/explain")
@in_lane("fit")
def explain(
    file: UploadFile, given: Annotated[ExplainParameters, Query()], library: TheLibrary
) -> predictions.Explanation:
    """The most similar real materials for which the answer is the opposite, and what differs."""
    return library.explain(uploaded_structure(file, given), given.property, given.threshold)
