"""Single materials: reading any, and adding and removing a lab's own."""

from typing import Annotated

from fastapi import HTTPException, Query, Response, UploadFile
from fastapi.responses import PlainTextResponse

from ..api import LOCAL_SOURCE, Library, NotFoundError, results
from .dependencies import TheLibrary
from .routing import guarded_router, in_lane
from .schemas import Added, Skipped, WavelengthParameters

WRITER_WAIT = 30  # seconds allowed to another worker's change, or to an import
router = guarded_router("/v1/materials", "catalogue")


@router.get("/{id}")
@in_lane("light")
def material(
    id: str, given: Annotated[WavelengthParameters, Query()], library: TheLibrary
) -> results.Material:
    """One entry, with its CIF and its simulated pattern."""
    return library.material(id, given.wavelength or "Cu")


@router.get("/{id}/cif", response_class=PlainTextResponse)
@in_lane("light")
def material_cif(id: str, library: TheLibrary) -> str:
    return library.material(id).cif


@router.post(
    "", status_code=201, responses={200: {"model": Added, "description": "Nothing was new."}}
)
@in_lane("write")
def add_material(file: UploadFile, library: TheLibrary, response: Response) -> Added:
    """Adds each structure in a CIF. They are searchable when the reply comes."""
    report = library.add_cif(file.file.read(), file.filename or "", wait=WRITER_WAIT)
    if not report.added:
        response.status_code = 200
    skipped = [Skipped(id=name, detail=reason) for name, reason in report.skipped]
    warnings = [f"{name}: {note}" for name, note in report.warnings]
    return Added(id=report.ids[0], ids=report.ids, skipped=skipped, warnings=warnings)


@router.delete("/{id}", status_code=204)
@in_lane("write")
def remove_material(id: str, library: TheLibrary) -> None:
    """Removes an entry of source `local`. If that fails part of the way, a retry finishes it."""
    if _source_of(id, library) != LOCAL_SOURCE:
        raise HTTPException(403, f"Only entries of source {LOCAL_SOURCE} can be removed here.")
    library.remove(id, wait=WRITER_WAIT)


def _source_of(material_id: str, library: Library) -> str:
    """A change that was cut short leaves an entry in the index alone, or in the catalogue alone."""
    try:
        return library.material(material_id).source
    except NotFoundError:
        if material_id not in library.catalogue.ids_from(LOCAL_SOURCE):
            raise
        return LOCAL_SOURCE
