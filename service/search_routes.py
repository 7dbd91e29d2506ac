"""The three searches."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, UploadFile

from ..api import StructureFile, results
from .dependencies import TheLibrary, run_fit, uploaded_scan
from .schemas import (
    FileReading,
    PatternBody,
    PatternFileParameters,
    PatternParameters,
    StructureParameters,
    TextParameters,
)

router = APIRouter(prefix="/v1/search", tags=["search"])


@router.post("/xrd")
async def search_by_pattern(
    body: PatternBody,
    given: Annotated[PatternParameters, Query()],
    library: TheLibrary,
    request: Request,
) -> results.PatternResult:
    """Identifies the phases in a scan or a peak list."""
    return await run_fit(request, lambda: library.identify(body.scan(), **given.options()))


@router.post("/xrd/file")
async def search_by_pattern_file(
    file: UploadFile,
    given: Annotated[PatternFileParameters, Query()],
    library: TheLibrary,
    request: Request,
) -> results.PatternResult:
    """Identifies the phases in a file, as the instrument or a spreadsheet wrote it."""
    options = given.options(*FileReading.model_fields)
    return await run_fit(request, lambda: library.identify(uploaded_scan(file, given), **options))


@router.post("/structure")
def search_by_structure(
    file: UploadFile, given: Annotated[StructureParameters, Query()], library: TheLibrary
) -> results.StructureResult:
    """Finds the structure of a CIF, mCIF, POSCAR or pymatgen JSON file, then similar ones."""
    return library.search_structure(
        StructureFile(file.file.read(), given.block), **given.options("block")
    )


@router.get("/text")
def search_by_text(
    given: Annotated[TextParameters, Query()], library: TheLibrary
) -> results.TextResult:
    """Enforces what the words state, and ranks within that."""
    return library.search_text(given.q, **given.options("q"))
