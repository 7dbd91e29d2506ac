"""Runs a search on many files. A bad one spoils only its own item."""

import logging
from collections.abc import Callable
from typing import Generic, TypeVar

from anyio import create_task_group, to_thread
from fastapi import Request, UploadFile
from pydantic import BaseModel, Field
from starlette.requests import ClientDisconnect

from ..api import LimitError, MatclipError
from .errors import UNFORESEEN, printable, status_of
from .lanes import Lanes

MAX_BATCH_MATCHES = 25_000
Result = TypeVar("Result")
log = logging.getLogger(__name__)


class Item(BaseModel, Generic[Result]):
    file: str
    status: int = Field(description="What the file would have got alone.")
    result: Result | None = None
    detail: str | None = Field(default=None, description="The cause, if there is no result.")


class Batch(BaseModel, Generic[Result]):
    items: list[Item[Result]] = Field(description="In the order of the files.")


async def run_batch(
    request: Request, files: list[UploadFile], top_k: int, search: Callable[[UploadFile], Result]
) -> Batch[Result]:
    if len(files) * top_k > MAX_BATCH_MATCHES:
        raise LimitError(f"The files times `top_k` are past the limit of {MAX_BATCH_MATCHES}.")
    lanes: Lanes = request.app.state.lanes
    waiting, items = enumerate(files), {}

    async def take_turns() -> None:
        for place, file in waiting:
            async with lanes.batch_turns, lanes["fit"].slots:
                if await request.is_disconnected():
                    return
                items[place] = await to_thread.run_sync(_item, file, search)

    async with create_task_group() as group:
        for _ in range(lanes.cores):
            group.start_soon(take_turns)
    if len(items) < len(files):
        raise ClientDisconnect
    return Batch(items=[items[place] for place in sorted(items)])


def _item(file: UploadFile, search: Callable[[UploadFile], Result]) -> Item[Result]:
    name = printable(file.filename or "")
    try:
        return Item(file=name, status=200, result=search(file))
    except MatclipError as error:
        return Item(file=name, status=status_of(error), detail=printable(str(error)))
    except Exception:
        log.exception("failure")
        return Item(file=name, status=500, detail=UNFORESEEN)
    finally:
        file.file.close()
