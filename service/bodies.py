"""Reads a request's body within the limits."""

from collections.abc import AsyncIterator, Callable
from tempfile import SpooledTemporaryFile
from typing import Any

from anyio import move_on_after
from fastapi import Request, UploadFile
from starlette.exceptions import HTTPException

from ..api import MAX_FILE_BYTES, InputError, LimitError, parse_json
from .errors import status_of

MAX_BATCH_FILES, MAX_BATCH_BYTES = 1000, 512 * 2**20
IN_MEMORY = 2**20
FRAMING = 2**16  # room for the multipart headers


class LimitedRequest(Request):
    """Stops reading at the limit, whether or not the request states its length."""

    def __init__(self, request: Request, make_room: Callable[[int], None], is_batch: bool) -> None:
        super().__init__(request.scope, request.receive)
        self.make_room = make_room
        self.max_bytes = MAX_BATCH_BYTES if is_batch else MAX_FILE_BYTES
        self.max_files = MAX_BATCH_FILES if is_batch else 1
        self._spool = UploadFile(SpooledTemporaryFile(IN_MEMORY))  # type: ignore[arg-type]  # noqa: SIM115

    async def buffer(self, is_form: bool) -> None:
        """FastAPI then finds the body read. Above 1 MiB, a file or a JSON body waits on disk."""
        stated = self.headers.get("content-length", "")
        self._accept(int(stated) if stated.isdecimal() else 0)
        if not is_form:
            async for chunk in self.stream():
                await self._spool.write(chunk)
            return
        try:
            await self.form(max_files=self.max_files, max_fields=16)
        except HTTPException as error:
            if error.status_code != 400:
                raise
            kind = LimitError if error.detail.startswith("Too many") else InputError
            raise kind(error.detail) from error

    async def stream(self) -> AsyncIterator[bytes]:  # type: ignore[override]
        chunks, size = super().stream(), 0
        while chunk := await self._next(chunks):
            size += len(chunk)
            self._accept(size)
            yield chunk

    async def body(self) -> bytes:
        await self._spool.seek(0)
        return await self._spool.read()

    async def close(self) -> None:
        await super().close()
        await self._spool.close()

    async def json(self) -> Any:
        try:
            return parse_json(await self.body())
        except InputError as error:  # FastAPI would hide the cause of anything else
            raise HTTPException(status_of(error), str(error)) from error

    async def _next(self, chunks: AsyncIterator[bytes]) -> bytes:
        with move_on_after(self.app.state.settings.stall_seconds):
            return await anext(chunks, b"")
        raise HTTPException(408, "The upload stalled.", {"Connection": "close"})

    def _accept(self, size: int) -> None:
        if size > self.max_bytes + FRAMING:
            raise LimitError(f"The request is past the limit of {self.max_bytes >> 20} MiB.")
        self.make_room(size)
