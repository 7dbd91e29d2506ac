"""Adds sources to the catalogue, in parallel. An entry that has not changed is left alone."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path

from joblib import Parallel, delayed
from tqdm import tqdm

from ..materials.composition import formula_of
from ..materials.errors import InputError
from ..materials.symmetry import DFT_TOLERANCE, EXACT_TOLERANCE, standardize
from . import amcsd
from .catalogue import Catalogue, Row, pack, row_of
from .cif_files import cif_loaders
from .entry import Deposit, Entry, Loader, Origin
from .parquet import open_table, parquet_loaders
from .structure_types import structure_types

CHUNK = 200
CIF_SUFFIXES = (".cif", ".mcif")


@dataclass
class ImportReport:
    added: int = 0
    updated: int = 0
    unchanged: int = 0
    skipped: list[tuple[str, str]] = field(default_factory=list)  # id or file, and the reason


def import_source(catalogue: Catalogue, source: str | Path, progress: bool = False) -> ImportReport:
    """`source` is "amcsd", or a Parquet file, a CIF, or a folder of either."""
    report = ImportReport()
    loaders, total = _loaders(source, report)
    known = catalogue.digests()
    fresh = _without_repeats(loaders, report)
    chunks = iter(lambda: [(*pair, known.get(pair[0])) for pair in islice(fresh, CHUNK)], [])
    parallel = Parallel(n_jobs=-1 if total > 2 * CHUNK else 1, return_as="generator")
    with tqdm(total=total, desc="Importing", unit=" entries", disable=not progress) as bar:
        for rows, part in parallel(delayed(_analyse_chunk)(chunk) for chunk in chunks):  # type: ignore[misc]
            catalogue.store(rows)
            report.added += part.added
            report.updated += part.updated
            report.unchanged += part.unchanged
            report.skipped += part.skipped
            bar.update(len(rows) + part.unchanged + len(part.skipped))
    return report


def analyse(deposit: Deposit) -> Entry:
    computed = deposit.provenance.method == "dft"
    cell = standardize(deposit.crystal, DFT_TOLERANCE if computed else EXACT_TOLERANCE)
    origin: Origin = "computed" if computed else "measured"
    properties = dict(deposit.properties)
    properties.setdefault("density", (round(deposit.crystal.density, 4), origin))
    return Entry(
        deposit.provenance,
        cell,
        formula_of(cell, deposit.stated_formula),
        structure_types(cell),
        properties,
    )


def _loaders(source: str | Path, report: ImportReport) -> tuple[Iterable[tuple[str, Loader]], int]:
    if source == amcsd.SOURCE:
        loaders = list(amcsd.amcsd_loaders())
        return loaders, len(loaders)
    path = Path(source)
    if not path.exists():
        raise InputError(f"{path} is neither a file, a folder nor the source 'amcsd'.")
    files = sorted(p for p in path.rglob("*") if p.is_file()) if path.is_dir() else [path]
    files = [file for file in files if file.suffix.lower() in (".parquet", *CIF_SUFFIXES)]
    if not files:
        raise InputError(f"Found no .cif or .parquet file at {path}.")
    tables, cifs = [], []
    for file in files:
        try:
            if file.suffix.lower() in CIF_SUFFIXES:
                cifs += cif_loaders(file)
            else:
                tables.append(open_table(file))
        except InputError as error:
            report.skipped.append((file.name, str(error)))
    total = len(cifs) + sum(table.metadata.num_rows for table in tables)
    return chain(cifs, *map(parquet_loaders, tables)), total


def _without_repeats(
    loaders: Iterable[tuple[str, Loader]], report: ImportReport
) -> Iterator[tuple[str, Loader]]:
    seen = set()
    for material_id, loader in loaders:
        if material_id in seen:
            report.skipped.append((material_id, "The same id stands earlier in this import."))
        else:
            seen.add(material_id)
            yield material_id, loader


def _analyse_chunk(chunk: list[tuple[str, Loader, int | None]]) -> tuple[list[Row], ImportReport]:
    rows, report = [], ImportReport()
    for material_id, load, known_digest in chunk:
        try:
            deposit = load()
            digest = _digest(deposit)
            if digest == known_digest:
                report.unchanged += 1
                continue
            rows.append(row_of(analyse(deposit), deposit.crystal, digest))
            report.added += known_digest is None
            report.updated += known_digest is not None
        except InputError as error:
            report.skipped.append((material_id, str(error)))
    return rows, report


def _digest(deposit: Deposit) -> int:
    content = repr(
        (deposit.provenance, deposit.properties, deposit.stated_formula)
    ).encode() + pack(deposit.crystal)
    return int.from_bytes(hashlib.blake2b(content, digest_size=8).digest(), signed=True)
