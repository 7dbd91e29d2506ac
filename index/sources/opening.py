"""Works out what a source's name means, and opens it for the importer."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path

from ...materials.errors import InputError
from ...materials.uploads import read_file
from ..entry import Loader
from . import amcsd
from .cif_files import cif_loaders
from .cod import open_cod
from .downloads import claimed_folder
from .element_filter import ElementFilter
from .loading import Source
from .network import Network, checked_url
from .optimade_provider import address_tag, open_provider
from .parquet import count_rows, open_table, parquet_loaders

STARTER = amcsd.SOURCE
DATABASES = ("amcsd-full", "mp", "cod")
CIF_SUFFIXES = (".cif", ".mcif")


@dataclass(frozen=True)
class SourceOptions:
    elements: str | Sequence[str] = ()  # the only ones that may occur
    gnome: bool = False  # mp: also the entries that are for non-commercial use only
    mirror: str | None = None  # amcsd-full, mp and cod: an address in place of the provider's
    measured: bool = False  # OPTIMADE: entries that do not say how they were made are measured


def open_source(
    source: str | Path, options: SourceOptions, downloads: Path, progress: bool = False
) -> Source:
    """`source` is a database's name, an OPTIMADE address, a Parquet file, a CIF or a folder."""
    is_address = isinstance(source, str) and bool(re.match(r"https?://", source, re.I))
    if options.gnome and source != "mp":
        raise InputError("The option gnome applies only to mp.")
    if options.mirror and source not in DATABASES:
        raise InputError(f"The option mirror applies only to {', '.join(DATABASES)}.")
    if options.measured and not is_address:
        raise InputError("The option measured applies only to an OPTIMADE address.")
    elements = ElementFilter.of(options.elements)
    if source == STARTER:
        return amcsd.open_starter(elements)
    if is_address:
        url = checked_url(str(source))
        name = f"optimade-{address_tag(url)}"
        opener = partial(open_provider, url=url, elements=elements, measured=options.measured)
    elif source in DATABASES:
        name, mirror = str(source), checked_url(options.mirror) if options.mirror else None
        opener = {
            "amcsd-full": amcsd.open_full,
            "mp": partial(_open_materials_project, gnome=options.gnome),
            "cod": open_cod,
        }[name]
        opener = partial(opener, mirror=mirror, elements=elements)
    else:
        return _open_files(Path(source), elements)
    return _downloaded(opener, downloads, name, progress)


def _downloaded(
    opener: Callable[[Network, Path], Source], downloads: Path, name: str, progress: bool
) -> Source:
    """The folder stays claimed until the last loader has been read from it."""

    def holding(claim: ExitStack, loaders: Iterable) -> Iterator[tuple[str, Loader]]:
        with claim:
            yield from loaders

    with closing(Network(progress)) as network, ExitStack() as claim:
        source = opener(network, claim.enter_context(claimed_folder(downloads, name)))
        return replace(source, loaders=holding(claim.pop_all(), source.loaders))


def _open_materials_project(
    network: Network, folder: Path, mirror: str | None, elements: ElementFilter, gnome: bool
) -> Source:
    # Its libraries are slow to import, so they wait until they are asked for.
    from .mp_documents import Selection
    from .mp_open_data import open_bucket

    selection, key = Selection(elements, gnome), os.environ.get("MP_API_KEY", "").strip()
    if mirror or not key:
        return open_bucket(network, folder, mirror, selection)
    from .mp_client import open_api

    return open_api(network, folder, key, selection)


def _open_files(path: Path, elements: ElementFilter) -> Source:
    if not path.exists():
        raise InputError(
            f"{path} is neither a file, a folder, an OPTIMADE address nor one of "
            f"{', '.join((STARTER, *DATABASES))}."
        )
    files = sorted(p for p in path.rglob("*") if p.is_file()) if path.is_dir() else [path]
    files = [file for file in files if file.suffix.lower() in (".parquet", *CIF_SUFFIXES)]
    if not files:
        raise InputError(f"Found no .cif or .parquet file at {path}.")
    tables, cifs, skipped = [], [], []
    for file in files:
        try:
            if file.suffix.lower() in CIF_SUFFIXES:
                cifs += cif_loaders(read_file(file), file.name)
            else:
                tables.append(open_table(file))
        except InputError as error:
            skipped.append((file.name, str(error)))
    cifs = [(material_id, load) for material_id, load in cifs if elements.admits_loaded(load)]
    total = len(cifs) + sum(count_rows(table, elements) for table in tables)
    rows = (parquet_loaders(table, elements) for table in tables)
    return Source(chain(cifs, *rows), total, skipped)
