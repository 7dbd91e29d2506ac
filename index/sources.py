"""Works out what a source's name means, and opens it for the importer."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from ..materials.errors import InputError
from ..materials.uploads import read_file
from . import amcsd
from .cif_files import cif_loaders
from .entry import Loader
from .parquet import open_table, parquet_loaders

STARTER = amcsd.SOURCE
CIF_SUFFIXES = (".cif", ".mcif")


@dataclass(frozen=True)
class SourceOptions:
    pass


@dataclass(frozen=True)
class Source:
    """Loaders run in other processes, perhaps on other hosts, so each carries its own data."""

    loaders: Iterable[tuple[str, Loader]]  # each with its id
    total: int
    skipped: list[tuple[str, str]] = field(default_factory=list)  # a file, and the reason


def open_source(
    source: str | Path, options: SourceOptions, downloads: Path, progress: bool = False
) -> Source:
    """`source` is "amcsd", or a Parquet file, a CIF, or a folder of either."""
    if source == STARTER:
        loaders = list(amcsd.amcsd_loaders())
        return Source(loaders, len(loaders))
    path = Path(source)
    if not path.exists():
        raise InputError(f"{path} is neither a file, a folder nor the source 'amcsd'.")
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
    total = len(cifs) + sum(table.metadata.num_rows for table in tables)
    return Source(chain(cifs, *map(parquet_loaders, tables)), total, skipped)
