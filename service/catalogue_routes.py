"""Single materials, and the state of the catalogue."""

from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import PlainTextResponse

from ..api import results
from .dependencies import TheLibrary
from .schemas import Health, WavelengthParameters

router = APIRouter(tags=["catalogue"])


@router.get("/v1/materials/{id}")
def material(
    id: str, given: Annotated[WavelengthParameters, Query()], library: TheLibrary
) -> results.Material:
    """One entry, with its CIF and its simulated pattern."""
    return library.material(id, given.wavelength or "Cu")


@router.get("/v1/materials/{id}/cif", response_class=PlainTextResponse)
def material_cif(id: str, library: TheLibrary) -> str:
    return library.material(id).cif


@router.get("/health")
def health(library: TheLibrary) -> Health:
    """Answers 200 once searches work."""
    counts = library.source_counts()
    return Health(
        materials=sum(counts.values()), sources=counts, checkpoint=library.embedder.fingerprint
    )
