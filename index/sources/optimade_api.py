"""Lists the structures of an OPTIMADE provider."""

import json
import re
import time
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any
from urllib.parse import quote, urlencode, urljoin, urlsplit

import httpx

from ...materials.elements import element_table
from .element_filter import ElementFilter
from .network import LONGEST_PAUSE, DownloadError, Network, RefusalError, shown
from .pages import LoopGuard, Page

# COD allows 100. The reference server refuses its own default if its maximum is lower.
PAGE_LIMITS = ({"page_limit": 100}, {}, {"page_limit": 10}, {"page_limit": 1})
UNSUPPORTED = (400, 403, 414, 422, 501)


class OptimadeApi:
    def __init__(self, network: Network, url: str) -> None:
        self._network = network
        self.base = re.sub(r"(/v1(\.\d+)*)?(/structures|/info)?$", "", url)
        self.endpoint = f"{self.base}/v1/structures"

    def describe(self) -> tuple[dict[str, Any], set[str]]:
        """What the provider says of itself, and the fields of its structures."""
        info = self._reply(f"{self.base}/v1/info", dict)
        if _section(info["data"], "attributes").get("is_index"):
            raise DownloadError(
                f"{self.base} is an index of databases. Import a base_url of {self.base}/v1/links."
            )
        structures = self._reply(f"{self.base}/v1/info/structures", dict)
        return _section(info["meta"], "provider"), set(_section(structures["data"], "properties"))

    def pages(
        self, fields: Sequence[str], elements: ElementFilter, resume_at: Any
    ) -> Iterator[Page]:
        """Entries as the provider sends them. Some ignore filters, so check the elements again."""
        url, count = resume_at or (None, 0)
        url, reply = (url, self._reply(url, list)) if url else self._first(fields, elements)
        guard = LoopGuard(self.base)
        while True:
            if not all(isinstance(entry, dict) and "id" in entry for entry in reply["data"]):
                raise DownloadError(f"{self.endpoint} sent an entry with no id.")
            count += len(reply["data"])
            url = self._next(url, reply, count)
            entries = [
                _section(entry, "attributes") | {"id": str(entry["id"])}
                for entry in guard.fresh(reply["data"], "id")
            ]
            yield Page(entries, url and (url, count))
            if not url:
                return
            if isinstance(delay := reply["meta"].get("request_delay"), int | float) and delay > 0:
                time.sleep(min(delay, LONGEST_PAUSE))
            reply = self._reply(url, list)

    def _first(self, fields: Sequence[str], elements: ElementFilter) -> tuple[str, dict[str, Any]]:
        """Asks for less and less, since filters are optional and page limits are not published."""
        urls = [
            f"{self.endpoint}?"
            + urlencode({"response_fields": ",".join(fields)} | chosen | limit, quote_via=quote)
            for chosen, limit in product(_filters(elements), PAGE_LIMITS)
        ]
        for url in urls[:-1]:
            try:
                return url, self._reply(url, list)
            except RefusalError as error:
                if error.status not in UNSUPPORTED:
                    raise
        return urls[-1], self._reply(urls[-1], list)

    def _next(self, url: str, reply: dict[str, Any], count: int) -> str | None:
        more, link = reply["meta"].get("more_data_available"), _section(reply, "links").get("next")
        link = link.get("href") if isinstance(link, dict) else link
        if more is False or not (link or more):
            return None
        if not link:
            return str(httpx.URL(url).copy_set_param("page_offset", count))
        try:
            target = urlsplit(urljoin(url, str(link)))
        except ValueError as error:
            raise DownloadError(f"{self.endpoint} sent a broken link to its next page.") from error
        # Behind a proxy, a server names its inner address. No link leads us to another host.
        same_host = target[:2] == urlsplit(self.endpoint)[:2]
        return target.geturl() if same_host else f"{self.endpoint}?{target.query}"

    def _reply(self, url: str, kind_of_data: type) -> dict[str, Any]:
        try:
            reply = json.loads(self._network.get(url))
        except ValueError:
            reply = None
        if not isinstance(reply, dict) or not isinstance(reply.get("data"), kind_of_data):
            raise DownloadError(f"{shown(url)} does not answer as an OPTIMADE provider does.")
        return reply | {"meta": _section(reply, "meta")}


def _filters(elements: ElementFilter) -> list[dict[str, Any]]:
    if not elements:
        return [{}]
    others = [symbol for symbol in element_table().symbols[1:] if symbol not in elements.symbols]
    wanted, unwanted = (",".join(f'"{s}"' for s in group) for group in (elements.symbols, others))
    return [
        {"filter": f"elements HAS ONLY {wanted}"},
        {"filter": f"NOT elements HAS ANY {unwanted}"},
        {"filter": f"elements HAS ANY {wanted}"},
        {},
    ]


def _section(parent: dict[str, Any], name: str) -> dict[str, Any]:
    return section if isinstance(section := parent.get(name), dict) else {}
