"""Maps errors to replies, in one place. Every error reply is {"detail": "what went wrong"}."""

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..api import (
    MAX_FILE_BYTES,
    InputError,
    LimitError,
    MatclipError,
    NotFoundError,
    NotReadyError,
    StorageError,
)

STATUS_CODES = {
    LimitError: 413,
    InputError: 422,
    NotFoundError: 404,
    NotReadyError: 503,
    StorageError: 507,
}
MAX_BODY_BYTES = MAX_FILE_BYTES + 2**16  # with room for the multipart framing


class Error(BaseModel):
    detail: str


ERROR_REPLIES: dict[int | str, dict[str, object]] = {
    code: {"model": Error, "description": kind.__doc__} for kind, code in STATUS_CODES.items()
}


def handle_errors(app: FastAPI) -> None:
    app.add_middleware(BodyLimit)

    @app.exception_handler(MatclipError)
    def ours(_: Request, error: MatclipError) -> JSONResponse:
        code = next(code for kind, code in STATUS_CODES.items() if isinstance(error, kind))
        return _reply(str(error), code)

    @app.exception_handler(RequestValidationError)
    def invalid(_: Request, error: RequestValidationError) -> JSONResponse:
        # FastAPI's own reply repeats the input, which fails on NaN and can be megabytes long.
        causes = [f"{'.'.join(map(str, e['loc']))[:80]}: {e['msg']}" for e in error.errors()[:3]]
        return _reply("; ".join(causes), 422)


def _reply(detail: str, code: int) -> JSONResponse:
    return JSONResponse({"detail": detail.encode(errors="replace").decode()}, code)


class BodyLimit:
    """Stops reading a request at the limit, whether or not it states its length."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        stated = dict(scope.get("headers", [])).get(b"content-length", b"")
        received = 0

        async def limited() -> Message:
            nonlocal received
            if max(received, int(stated) if stated.isdigit() else 0) <= MAX_BODY_BYTES:
                message = await receive()
                received += len(message.get("body", b""))
                if received <= MAX_BODY_BYTES:
                    return message
            raise HTTPException(
                413, f"The request is past the limit of {MAX_FILE_BYTES >> 20} MiB."
            )

        await self.app(scope, limited, send)
