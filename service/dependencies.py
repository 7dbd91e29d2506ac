"""What the routes share."""

from typing import Annotated

from fastapi import Depends, Request, UploadFile

from ..api import MAX_FILE_BYTES, Library, Scan, StructureFile, read_pattern
from .schemas import BlockParameters, FileReading


async def _library(request: Request) -> Library:
    return request.app.state.library


TheLibrary = Annotated[Library, Depends(_library)]


def uploaded_scan(file: UploadFile, reading: FileReading) -> Scan:
    data, name = _content(file), file.filename or ""
    return read_pattern(data, name, axis=reading.axis, peaks=reading.peaks, scan=reading.scan)


def uploaded_structure(file: UploadFile, reading: BlockParameters) -> StructureFile:
    return StructureFile(_content(file), reading.block)


def _content(file: UploadFile) -> bytes:
    """One byte past the limit is enough for the readers to refuse a file."""
    return file.file.read(min(file.size or 0, MAX_FILE_BYTES + 1))
