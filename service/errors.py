"""Maps errors to replies, in one place. Every error reply is {"detail": "what went wrong"}."""

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.requests import ClientDisconnect

from ..api import InputError, LimitError, MatclipError, NotFoundError, NotReadyError, StorageError

STATUS_CODES = {
    LimitError: 413,
    InputError: 422,
    NotFoundError: 404,
    NotReadyError: 503,
    StorageError: 507,
}
MEANINGS = {code: kind.__doc__ for kind, code in STATUS_CODES.items()} | {
    401: "The API key is missing or wrong.",
    403: "Routes that write are off, or the entry is not of source `local`.",
    408: "The upload stalled.",
    429: "Too much work is waiting. Retry-After says when to try again.",
}
CLIENT_LEFT = 499  # as nginx has it; only the log and the metrics see it
UNFORESEEN = "The service failed. Its log says where."


class Error(BaseModel):
    detail: str


ERROR_REPLIES: dict[int | str, dict[str, object]] = {
    code: {"model": Error, "description": meaning} for code, meaning in sorted(MEANINGS.items())
}


def status_of(error: MatclipError) -> int:
    return next(code for kind, code in STATUS_CODES.items() if isinstance(error, kind))


def printable(text: str) -> str:
    """Text that quotes the input can hold half of a surrogate pair, which JSON cannot carry."""
    return text.encode(errors="replace").decode()


def error_reply(detail: str, code: int) -> JSONResponse:
    return JSONResponse({"detail": printable(detail)}, code)


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(MatclipError)
    async def ours(_: Request, error: MatclipError) -> JSONResponse:
        return error_reply(str(error), status_of(error))

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> JSONResponse:
        # FastAPI's own reply repeats the input, which fails on NaN and can be megabytes long.
        causes = [f"{'.'.join(map(str, e['loc']))[:80]}: {e['msg']}" for e in error.errors()[:3]]
        return error_reply("; ".join(causes), 422)

    @app.exception_handler(ClientDisconnect)
    async def left(_: Request, __: ClientDisconnect) -> JSONResponse:
        return error_reply("The client left.", CLIENT_LEFT)
