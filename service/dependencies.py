"""What the routes share."""

from collections.abc import Callable
from typing import Annotated, TypeVar

from anyio import to_thread
from fastapi import Depends, Request, UploadFile

from ..api import Library, Scan, read_pattern
from .schemas import FileReading

T = TypeVar("T")


async def _library(request: Request) -> Library:
    return request.app.state.library


TheLibrary = Annotated[Library, Depends(_library)]


async def run_fit(request: Request, work: Callable[[], T]) -> T:
    """Runs slow work on threads of its own, so that it cannot use up those of quick requests."""
    return await to_thread.run_sync(work, limiter=request.app.state.fit_slots)


def uploaded_scan(file: UploadFile, reading: FileReading) -> Scan:
    data, name = file.file.read(), file.filename or ""
    return read_pattern(data, name, axis=reading.axis, peaks=reading.peaks, scan=reading.scan)
