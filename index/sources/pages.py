"""Paged downloads. Each page is saved as it comes, and all are deleted once they are imported."""

import gzip
import json
import shutil
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from ..entry import Deposit, Loader
from ..files import sync
from .downloads import damaged, read_note, write_note
from .loading import Source
from .network import DownloadError, Network, RefusalError

Record = dict[str, Any]  # JSON, with the catalogue's id under "id"
IDLE_PAGES = 5


@dataclass(frozen=True)
class Page:
    records: list[Record]
    next: Any  # a JSON value that says where to go on, or None after the last page


PagesFrom = Callable[[Any], Iterator[Page]]  # takes a `Page.next`, or None to start


class LoopGuard:
    """Tells new ids from repeated ones, and ends paging that has stopped bringing any."""

    def __init__(self, provider: str) -> None:
        self._provider, self._seen, self._idle = provider, set[str](), 0

    def fresh(self, entries: list[Record], key: str) -> list[Record]:
        fresh = {str(e[key]): e for e in entries if str(e[key]) not in self._seen}
        self._seen.update(fresh)
        self._idle = 0 if fresh else self._idle + 1
        if self._idle >= IDLE_PAGES:
            raise DownloadError(f"The pages of {self._provider} go on, but bring no new entries.")
        return list(fresh.values())


def paged_source(
    network: Network,
    folder: Path,
    query: object,
    pages_from: PagesFrom,
    deposit_of: Callable[[Record], Deposit],
) -> Source:
    """Pages that an earlier run left are kept if it had the same `query`."""
    note = folder / "pages" / "progress.json"
    state = read_note(note)
    if state.get("query") != repr(query):
        state = _start(note, query)
    saved = state["pages"]
    try:
        _save_rest(network, note, state, pages_from)
    except RefusalError as error:
        expired = saved and saved == state["pages"] and error.status in (400, 404, 410)
        if not expired:
            raise
        state = _start(note, query)
        _save_rest(network, note, state, pages_from)
    return Source(_loaders(note, state["pages"], deposit_of), state["records"])


def _start(note: Path, query: object) -> dict[str, Any]:
    shutil.rmtree(note.parent, ignore_errors=True)
    note.parent.mkdir()
    return {"query": repr(query), "pages": 0, "records": 0, "next": None}


def _save_rest(network: Network, note: Path, state: dict[str, Any], pages_from: PagesFrom) -> None:
    if state["pages"] and state["next"] is None:
        return
    with network.bar(initial=state["records"], unit=" entries") as bar:
        for page in pages_from(state["next"]):
            path = _page_file(note, state["pages"])
            path.write_bytes(gzip.compress(json.dumps(page.records).encode(), compresslevel=1))
            sync(path)
            state["pages"] += 1
            state["records"] += len(page.records)
            state["next"] = page.next
            write_note(note, state)
            bar.update(len(page.records))


def _loaders(
    note: Path, count: int, deposit_of: Callable[[Record], Deposit]
) -> Iterator[tuple[str, Loader]]:
    for number in range(count):
        try:
            records = json.loads(gzip.decompress(_page_file(note, number).read_bytes()))
        except (EOFError, OSError, zlib.error) as error:
            note.unlink(missing_ok=True)
            raise damaged(_page_file(note, number), error) from error
        for record in records:
            yield record["id"], partial(deposit_of, record)
    note.unlink()
    shutil.rmtree(note.parent)


def _page_file(note: Path, number: int) -> Path:
    return note.with_name(f"page-{number}.json.gz")
