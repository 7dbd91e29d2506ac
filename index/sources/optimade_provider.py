"""Any OPTIMADE provider as a source."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ...materials.conditions import within_ambient
from ..entry import LOCAL_SOURCE, Deposit, Provenance
from .element_filter import ElementFilter
from .loading import Source, foreign_record
from .network import Network
from .optimade_api import OptimadeApi
from .optimade_structures import FIELDS, OPTIONAL_FIELDS, crystal_of
from .pages import Page, Record, paged_source

OWN_SOURCES = ("amcsd", "cod", "mp", LOCAL_SOURCE)
ORIGIN_FIELDS = (
    "optimization_type",
    "_cod_method",
    "_cod_mineral",
    "_cod_title",
    "_cod_celltemp",
    "_cod_cellpressure",
)


def address_tag(url: str) -> str:
    return _hash(url.partition("://")[2])


def open_provider(
    network: Network, folder: Path, url: str, elements: ElementFilter, measured: bool
) -> Source:
    """`measured` is how to take an entry that does not say how it was made."""
    api = OptimadeApi(network, url)
    about, listed = api.describe()
    prefix = re.sub(r"[^a-z0-9]", "", str(about.get("prefix") or "").lower())[:20] or "optimade"
    provider = _Provider(
        source=f"optimade-{prefix}" if prefix in OWN_SOURCES else prefix,
        name=" ".join(str(about.get("name") or prefix).split())[:200],
        endpoint=api.endpoint,
        measured=measured or prefix == "cod",
    )
    fields = [*FIELDS, *(name for name in OPTIONAL_FIELDS + ORIGIN_FIELDS if name in listed)]

    def pages_from(resume_at: Any) -> Iterator[Page]:
        for page in api.pages(fields, elements, resume_at):
            records = [
                {"id": provider.id_of(entry["id"]), "entry": entry}
                for entry in page.records
                if _is_admitted(entry, elements)
            ]
            yield Page(records, page.next)

    query = (provider.source, api.endpoint, elements)
    return paged_source(network, folder, query, pages_from, provider.deposit)


@dataclass(frozen=True)
class _Provider:
    source: str
    name: str
    endpoint: str
    measured: bool

    def id_of(self, own_id: str) -> str:
        """It names the address too, since databases share prefixes and number entries alike."""
        safe = re.sub(r"[^A-Za-z0-9_.-]", "_", own_id)[:60]
        safe = safe if safe == own_id else f"{safe}-{_hash(own_id)}"
        return f"{self.source}-{address_tag(self.endpoint)}-{safe}"

    @foreign_record()
    def deposit(self, record: Record) -> Deposit:
        entry = record["entry"]
        measured = self._is_measured(entry)
        kelvin, kilopascals = entry.get("_cod_celltemp"), entry.get("_cod_cellpressure")
        ambient = within_ambient(kelvin and float(kelvin), kilopascals and float(kilopascals) / 1e6)
        provenance = Provenance(
            id=record["id"],
            source=self.source,
            method="experiment" if measured else "dft",
            name=_text(entry.get("_cod_mineral")),
            title=_text(entry.get("_cod_title")),
            citation=f"{self.name}. {self.endpoint}/{quote(entry['id'], safe='')}",
            ambient=ambient if measured else None,
            observed=True if measured or entry.get("optimization_type") == "hybrid" else None,
        )
        formula = _text(entry.get("chemical_formula_reduced"))
        return Deposit(provenance, crystal_of(entry), {}, formula)

    def _is_measured(self, entry: Record) -> bool:
        if stated := entry.get("optimization_type"):
            return stated.startswith("experiment")
        return self.measured and entry.get("_cod_method") != "theoretical"


def _is_admitted(entry: Record, elements: ElementFilter) -> bool:
    """A malformed entry passes, so that the import reports it."""
    try:
        return elements.admits(
            symbol
            for symbol in entry.get("elements")
            or (symbol for kind in entry["species"] for symbol in kind["chemical_symbols"])
            if symbol != "vacancy"
        )
    except (KeyError, TypeError):
        return True


def _text(value: str | None) -> str | None:
    return " ".join((value or "").split()) or None


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:6]
