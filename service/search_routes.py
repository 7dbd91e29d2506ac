"""The three searches, and batches of the first two."""

from typing import Annotated

from fastapi import Query, Request, UploadFile

from ..api import InputError, results
from .batches import Batch, run_batch
from .dependencies import TheLibrary, uploaded_scan, uploaded_structure
from .routing import guarded_router, in_lane
from .schemas import (
    FileReading,
    PatternBody,
    PatternFileParameters,
    PatternParameters,
    StructureParameters,
    TextParameters,
)

router = guarded_router("/v1/search", "search")
PatternFileQuery = Annotated[PatternFileParameters, Query()]
StructureQuery = Annotated[StructureParameters, Query()]


@router.post("/xrd")
@in_lane("fit")
def search_by_pattern(
    body: PatternBody, given: Annotated[PatternParameters, Query()], library: TheLibrary
) -> results.PatternResult:
    """Identifies the phases in a scan or a peak list."""
    return library.identify(body.scan(), **given.options())


@router.post("/xrd/file")
@in_lane("fit")
def search_by_pattern_file(
    file: UploadFile, given: PatternFileQuery, library: TheLibrary
) -> results.PatternResult:
    """Identifies the phases in a file, as the instrument or a spreadsheet wrote it."""
    return library.identify(uploaded_scan(file, given), **given.options(*FileReading.model_fields))


@router.post("/xrd/batch")
@in_lane("batch")
async def search_by_pattern_files(
    file: list[UploadFile], given: PatternFileQuery, library: TheLibrary, request: Request
) -> Batch[results.PatternResult]:
    """Repeat `file` for each scan. The options hold for all, and `curves` is not offered."""
    if given.curves:
        raise InputError("A batch returns no `curves`. Send the file alone for those.")
    return await run_batch(
        request, file, given.top_k, lambda one: search_by_pattern_file(one, given, library)
    )


@router.post("/structure")
@in_lane("light")
def search_by_structure(
    file: UploadFile, given: StructureQuery, library: TheLibrary
) -> results.StructureResult:
    """Finds the structure of a CIF, mCIF, POSCAR or pymatgen JSON file, then similar ones."""
    return library.search_structure(uploaded_structure(file, given), **given.options("block"))


@router.post("/structure/batch")
@in_lane("batch")
async def search_by_structures(
    file: list[UploadFile], given: StructureQuery, library: TheLibrary, request: Request
) -> Batch[results.StructureResult]:
    """Repeat `file` for each structure. The options hold for all."""
    return await run_batch(
        request, file, given.top_k, lambda one: search_by_structure(one, given, library)
    )


@router.get("/text")
@in_lane("text")
def search_by_text(
    given: Annotated[TextParameters, Query()], library: TheLibrary
) -> results.TextResult:
    """Enforces what the words state, and ranks within that."""
    return library.search_text(given.q, **given.options("q"))
