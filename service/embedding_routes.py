"""Vectors in the shared space, and zero-shot classification within it."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, UploadFile

from ..api import StructureFile, results
from .dependencies import TheLibrary, run_fit, uploaded_scan
from .schemas import (
    BlockParameters,
    MapBody,
    PatternBody,
    PatternFileLabelParameters,
    PatternLabelParameters,
    StructureLabelParameters,
    TextBody,
    WavelengthFileParameters,
    WavelengthParameters,
)

router = APIRouter(prefix="/v1", tags=["embedding"])


@router.post("/embed/xrd")
def embed_pattern(
    body: PatternBody, given: Annotated[WavelengthParameters, Query()], library: TheLibrary
) -> results.Embedding:
    return library.embed_pattern(body.scan(), given.wavelength)


@router.post("/embed/xrd/file")
def embed_pattern_file(
    file: UploadFile, given: Annotated[WavelengthFileParameters, Query()], library: TheLibrary
) -> results.Embedding:
    return library.embed_pattern(uploaded_scan(file, given), given.wavelength)


@router.post("/embed/structure")
def embed_structure(
    file: UploadFile, given: Annotated[BlockParameters, Query()], library: TheLibrary
) -> results.Embedding:
    return library.embed_structure(StructureFile(file.file.read(), given.block))


@router.post("/embed/text")
def embed_text(body: TextBody, library: TheLibrary) -> results.Embedding:
    return library.embed_text(body.text)


@router.post("/map")
async def locate(body: MapBody, library: TheLibrary, request: Request) -> results.EmbeddingMap:
    """Where an embedding and some entries lie on a 2D map of a sample of the catalogue."""
    return await run_fit(request, lambda: library.locate(body.embedding, body.ids, body.target))


@router.post("/classify/xrd")
def classify_pattern(
    body: PatternBody, given: Annotated[PatternLabelParameters, Query()], library: TheLibrary
) -> results.Classification:
    """Probabilities for your own labels."""
    return library.classify_pattern(body.scan(), given.label, given.wavelength)


@router.post("/classify/xrd/file")
def classify_pattern_file(
    file: UploadFile, given: Annotated[PatternFileLabelParameters, Query()], library: TheLibrary
) -> results.Classification:
    """Probabilities for your own labels."""
    return library.classify_pattern(uploaded_scan(file, given), given.label, given.wavelength)


@router.post("/classify/structure")
def classify_structure(
    file: UploadFile, given: Annotated[StructureLabelParameters, Query()], library: TheLibrary
) -> results.Classification:
    """Probabilities for your own labels."""
    return library.classify_structure(StructureFile(file.file.read(), given.block), given.label)
