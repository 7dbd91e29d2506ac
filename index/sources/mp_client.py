"""Materials Project through its official client, with the user's key."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations, count
from pathlib import Path
from typing import Any

from mp_api.client.core.exceptions import MPRestError
from mp_api.client.core.utils import validate_endpoint
from mp_api.client.routes.materials.summary import SummaryRester
from requests.adapters import HTTPAdapter

from ...materials.errors import InputError
from .loading import Source
from .mp_documents import FIELDS, Selection, document_deposit, id_of
from .network import DownloadError, Network, PassingError, RefusalError, check_status
from .pages import LoopGuard, Page, paged_source

KEY_LENGTH = 32
PAGE_SIZE = 1000
MAX_LISTED_ELEMENTS = 7  # the subsystems of more would not fit in an address
WITHOUT_KEY = "Correct MP_API_KEY, or unset it to import the open data."


def open_api(network: Network, folder: Path, key: str, selection: Selection) -> Source:
    if len(key) != KEY_LENGTH or not (key.isascii() and key.isprintable()):
        raise InputError(f"A Materials Project key has {KEY_LENGTH} characters. {WITHOUT_KEY}")
    endpoint = validate_endpoint(os.environ.get("MP_API_ENDPOINT"))
    network.get(f"{endpoint}heartbeat")  # the client asks too, but with no time limit or retry
    rester = _ask(
        network,
        endpoint,
        partial(SummaryRester, key, endpoint, use_document_model=False, mute_progress_bars=True),
    )
    # The client gives up after three quick tries, with an error that may quote the reply.
    rester.session.mount(endpoint, HTTPAdapter())
    rester.session.hooks["response"].append(
        lambda reply, **_: check_status(reply.url, reply.status_code, reply.headers)
    )

    def pages_from(resume_at: int | None) -> Iterator[Page]:
        guard = LoopGuard(endpoint)
        for number in count(resume_at or 1):
            documents = _ask(network, endpoint, partial(_page, rester, selection, number))
            records = [
                document | {"id": id_of(document)}
                for document in guard.fresh(documents, "material_id")
                if selection.admits(document)
            ]
            yield Page(records, number + 1 if documents else None)
            if not documents:
                return

    with rester:
        query = (endpoint, rester.db_version, selection, PAGE_SIZE)
        return paged_source(network, folder, query, pages_from, document_deposit)


def _page(rester: SummaryRester, selection: Selection, number: int) -> list[Any]:
    """One page at a time, since the client's own paging keeps nothing when it is cut short."""
    symbols = selection.elements.symbols
    listed = range(1, len(symbols) + 1) if len(symbols) <= MAX_LISTED_ELEMENTS else ()
    systems = ["-".join(system) for size in listed for system in combinations(symbols, size)]
    documents: list[Any] = rester.search(
        chemsys=systems or None,
        deprecated=False,
        include_gnome=selection.gnome,
        fields=list(FIELDS),
        chunk_size=PAGE_SIZE,
        num_chunks=1,
        _page=number,
        _sort_fields="material_id",
    )
    if not all("material_id" in document for document in documents):
        raise ValueError("A document has no id.")
    return documents


def _ask(network: Network, endpoint: str, call: Callable[[], Any]) -> Any:
    def attempt() -> Any:
        try:
            return call()
        except RefusalError as error:
            if error.status in (401, 403):
                raise DownloadError(f"{error} {WITHOUT_KEY}") from None
            raise
        except (MPRestError, OSError, KeyError, TypeError, ValueError):
            raise PassingError(f"{endpoint} gave no usable answer.") from None

    return network.persist(attempt)
