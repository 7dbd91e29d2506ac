"""The Crystallography Open Database, as CIFs: its OPTIMADE service is slow to work out sites."""

import lzma
import re
import tarfile
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from ...materials.cif import read_block
from ...materials.cif_blocks import structure_blocks
from ...materials.conditions import is_hypothetical
from ...materials.errors import InputError
from ...materials.uploads import MAX_FILE_BYTES
from ..entry import Deposit
from .cif_files import cif_deposit
from .downloads import damaged, download
from .element_filter import ElementFilter
from .loading import Source, foreign_record
from .network import Network, RefusalError
from .optimade_api import OptimadeApi
from .pages import Page, Record, paged_source

SOURCE = "cod"
SITE = "https://www.crystallography.net"
ARCHIVE = "cod-cifs-mysql.txz"
CIFS_PER_PAGE = 500
FAULTY = frozenset(("error", "errors", "retracted", "retraction"))
EMBEDDED_FILE = re.compile(rb"\n_shelx_(hkl|fab|res)_file\s*\n;")


def open_cod(network: Network, folder: Path, mirror: str | None, elements: ElementFilter) -> Source:
    site, archive = mirror or SITE, folder / ARCHIVE
    if elements:
        pages_from = partial(_chosen_pages, network, site, elements)
    else:
        pages_from = partial(_archive_pages, network, f"{site}/archives/{ARCHIVE}", archive)
    source = paged_source(network, folder, (site, elements), pages_from, _deposit)
    archive.unlink(missing_ok=True)
    return source


def _chosen_pages(
    network: Network, site: str, elements: ElementFilter, resume_at: Any
) -> Iterator[Page]:
    api = OptimadeApi(network, f"{site}/cod/optimade")
    for page in api.pages(["elements"], elements, resume_at):
        numbers = [
            entry["id"]
            for entry in page.records
            if entry["id"].isdecimal() and elements.admits(entry.get("elements") or ())
        ]
        yield Page([_fetch(network, site, number) for number in numbers], page.next)


def _fetch(network: Network, site: str, number: str) -> Record:
    try:
        return _record(number, network.get(f"{site}/cod/{number}.cif"))
    except RefusalError as error:
        if error.status not in (404, 410):
            raise
        return {"id": f"{SOURCE}-{number}", "fault": str(error)}


def _archive_pages(network: Network, url: str, archive: Path, done: int | None) -> Iterator[Page]:
    """Unpacked before the import, so that a damaged archive shows while nothing is locked."""
    if not done or not archive.exists():
        download(network, url, archive)
    done = done or 0
    try:
        records = islice(_archived_records(archive), done, None)
        while batch := list(islice(records, CIFS_PER_PAGE)):
            done += len(batch)
            yield Page(batch, done)
    except (EOFError, lzma.LZMAError, tarfile.TarError) as error:
        raise damaged(archive, error) from error
    yield Page([], None)


def _archived_records(archive: Path) -> Iterator[Record]:
    with lzma.open(archive) as unpacked, tarfile.open(fileobj=unpacked, mode="r:") as tar:
        while member := tar.next():
            tar.members.clear()  # type: ignore[attr-defined]  # it would keep every header
            named = re.search(r"(?:^|/)(\d{7})\.cif$", member.name)
            if named and member.isfile() and (file := tar.extractfile(member)):
                yield _record(named[1], file.read())
        unpacked.read()  # the checksum is at the end


def _record(number: str, cif: bytes) -> Record:
    """Without the refinement's own files, which make up most of a recent CIF."""
    while (start := EMBEDDED_FILE.search(cif)) and (end := cif.find(b"\n;", start.end())) > 0:
        cif = cif[: start.start()] + cif[end + 2 :]
    if len(cif) > MAX_FILE_BYTES:
        return {"id": f"{SOURCE}-{number}", "fault": "The CIF is too large."}
    return {"id": f"{SOURCE}-{number}", "cif": cif.decode(errors="replace")}


@foreign_record()
def _deposit(record: Record) -> Deposit:
    if "fault" in record:
        raise InputError(record["fault"])
    block = structure_blocks(record["cif"])[0]
    flags = block.texts("_cod_error_flag") + block.texts("_cod_entry_issue_severity")
    if FAULTY.intersection(flags):
        raise InputError("COD marks it as wrong or retracted.")
    if original := block.text("_cod_duplicate_entry"):
        raise InputError(f"It is a duplicate of {SOURCE}-{original}.")
    structure = read_block(block)
    observed = not is_hypothetical(f"{structure.name} {structure.title}")
    return cif_deposit(structure, record["id"], SOURCE, structure.from_dft, observed)
