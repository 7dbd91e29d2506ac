"""Predictions for an uploaded structure, and explanations of them."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, UploadFile

from ..api import StructureFile, predictions
from .dependencies import TheLibrary, run_fit
from .schemas import BlockParameters, ExplainParameters

router = APIRouter(prefix="/v1", tags=["prediction"])
Block = Annotated[BlockParameters, Query()]


@router.post("/predict")
def predict(file: UploadFile, given: Block, library: TheLibrary) -> predictions.Prediction:
    """Band gaps, formation energy, metal or not, and magnetic or not, always from the model."""
    return library.predict(StructureFile(file.file.read(), given.block))


@router.post("/predict/conductor")
def predict_conductor(
    file: UploadFile, given: Block, library: TheLibrary
) -> predictions.Prediction:
    """Formation energy and gap of an (Al,Ga,In)₂O₃ cell. It also reads FHI-aims geometry files."""
    return library.predict_conductor(StructureFile(file.file.read(), given.block))


@router.post("/predict/transition")
async def predict_transition(
    file: UploadFile, given: Block, library: TheLibrary, request: Request
) -> predictions.TransitionPrediction:
    """Metal, insulator, or a thermally driven transition, with each feature's contribution."""
    return await run_fit(
        request, lambda: library.predict_transition(StructureFile(file.file.read(), given.block))
    )


@router.post("/explain")
async def explain(
    file: UploadFile,
    given: Annotated[ExplainParameters, Query()],
    library: TheLibrary,
    request: Request,
) -> predictions.Explanation:
    """The most similar real materials for which the answer is the opposite, and what differs."""
    structure = StructureFile(await file.read(), given.block)
    return await run_fit(
        request, lambda: library.explain(structure, given.property, given.threshold)
    )
