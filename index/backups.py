"""A catalogue in one file. Rows are copied as they are, so nothing is worked out anew or lost."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from ..materials.errors import InputError
from .catalogue import Catalogue, format_of
from .files import sync
from .importer import ImportReport
from .records import Row, entry_of, row_of

SUFFIX = ".sqlite"


def is_backup(source: str | Path) -> bool:
    return Path(source).suffix.lower() == SUFFIX


def back_up(catalogue: Catalogue, path: Path) -> None:
    if not is_backup(path):
        raise InputError(f"The name of an export ends in {SUFFIX}.")
    if path.exists():
        raise InputError(f"{path} exists. Choose another name.")
    if catalogue.is_empty():
        raise InputError(f"The catalogue at {catalogue.path.parent} is empty.")
    with TemporaryDirectory(".partial", dir=path.parent) as folder:
        draft = Path(folder, path.name)
        catalogue.copy_to(draft)
        sync(draft)
        draft.replace(path)


def restore(catalogue: Catalogue, path: Path) -> ImportReport:
    """Adds an export's entries, all or nothing."""
    report, known = ImportReport(), catalogue.digests()

    def changed() -> Iterator[Row]:
        for row in _rows(path):
            report.count(row["id"], row["digest"], known.get(row["id"]))
            if row["digest"] != known.get(row["id"]):
                yield row

    catalogue.store(changed())
    return report


def _rows(path: Path) -> Iterator[Row]:
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as database:
            format_of(database)
            database.row_factory = sqlite3.Row
            for row in database.execute("SELECT * FROM materials ORDER BY key"):
                entry = entry_of(row)
                entry.cell.crystal.checked()
                yield row_of(entry) | {name: row[name] for name in ("digest", "deposited_cell")}
    except (sqlite3.Error, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path.name} is not a whole MatCLIP export: {error}.") from error
