"""Vectors in the shared space, and zero-shot classification within it."""

from typing import Annotated

from fastapi import Query, UploadFile

from ..api import results
from .dependencies import TheLibrary, uploaded_scan, uploaded_structure
from .routing import guarded_router, in_lane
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

router = guarded_router("/v1", "embedding")


@router.post("/embed/xrd")
@in_lane("light")
def embed_pattern(
    body: PatternBody, given: Annotated[WavelengthParameters, Query()], library: TheLibrary
) -> results.Embedding:
    return library.embed_pattern(body.scan(), given.wavelength)


@router.post("/embed/xrd/file")
@in_lane("light")
def embed_pattern_file(
    file: UploadFile, given: Annotated[WavelengthFileParameters, Query()], library: TheLibrary
) -> results.Embedding:
    return library.embed_pattern(uploaded_scan(file, given), given.wavelength)


@router.post("/embed/structure")
@in_lane("light")
def embed_structure(
    file: UploadFile, given: Annotated[BlockParameters, Query()], library: TheLibrary
) -> results.Embedding:
    return library.embed_structure(uploaded_structure(file, given))


@router.post("/embed/text")
@in_lane("text")
def embed_text(body: TextBody, library: TheLibrary) -> results.Embedding:
    return library.embed_text(body.text)


@router.post("/map")
@in_lane("fit")
def locate(body: MapBody, library: TheLibrary) -> results.EmbeddingMap:
    """Where an embedding and some entries lie on a 2D map of a sample of the catalogue."""
    return library.locate(body.embedding, body.ids, body.target)


@router.post("/classify/xrd")
@in_lane("light")
def classify_pattern(
    body: PatternBody, given: Annotated[PatternLabelParameters, Query()], library: TheLibrary
) -> results.Classification:
    """Probabilities for your own labels."""
    return library.classify_pattern(body.scan(), given.label, given.wavelength)


@router.post("/classify/xrd/file")
@in_lane("light")
def classify_pattern_file(
    file: UploadFile, given: Annotated[PatternFileLabelParameters, Query()], library: TheLibrary
) -> results.Classification:
    """Probabilities for your own labels."""
    return library.classify_pattern(uploaded_scan(file, given), given.label, given.wavelength)


@router.post("/classify/structure")
@in_lane("light")
def classify_structure(
    file: UploadFile, given: Annotated[StructureLabelParameters, Query()], library: TheLibrary
) -> results.Classification:
    """Probabilities for your own labels."""
    return library.classify_structure(uploaded_structure(file, given), given.label)
