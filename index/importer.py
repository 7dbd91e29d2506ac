"""Adds sources to the catalogue, in parallel. An entry that has not changed is left alone."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice

from tqdm import tqdm

from ..materials.composition import formula_of
from ..materials.errors import InputError
from ..materials.symmetry import DFT_TOLERANCE, EXACT_TOLERANCE, standardize
from .catalogue import Catalogue
from .entry import Deposit, Entry, Loader, Origin
from .records import Row, pack, row_of
from .sources.loading import Source
from .structure_types import structure_types
from .workers import in_parallel

CHUNK = 200


@dataclass
class ImportReport:
    added: int = 0
    updated: int = 0
    unchanged: int = 0
    ids: list[str] = field(default_factory=list)  # of all three kinds
    skipped: list[tuple[str, str]] = field(default_factory=list)  # id or file, and the reason
    warnings: list[tuple[str, str]] = field(default_factory=list)  # id, and what was doubted

    def count(self, material_id: str, digest: int, known_digest: int | None) -> None:
        self.added += known_digest is None
        self.updated += known_digest not in (None, digest)
        self.unchanged += known_digest == digest
        self.ids.append(material_id)


def import_source(catalogue: Catalogue, source: Source, progress: bool = False) -> ImportReport:
    report = ImportReport(skipped=list(source.skipped))
    known = catalogue.digests()
    fresh = _without_repeats(source.loaders, report)
    chunks = iter(lambda: [(*pair, known.get(pair[0])) for pair in islice(fresh, CHUNK)], [])
    run = in_parallel if source.total > 2 * CHUNK else map
    with tqdm(total=source.total, desc="Importing", unit=" entries", disable=not progress) as bar:
        for rows, digests, skipped, warnings in run(_analyse_chunk, chunks):
            catalogue.store(rows)
            for material_id, digest in digests.items():
                report.count(material_id, digest, known.get(material_id))
            report.skipped += skipped
            report.warnings += warnings
            bar.update(len(digests) + len(skipped))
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


def _analyse_chunk(
    chunk: list[tuple[str, Loader, int | None]],
) -> tuple[list[Row], dict[str, int], list[tuple[str, str]], list[tuple[str, str]]]:
    """The rows that changed, each readable entry's digest, the reasons for the rest, and notes."""
    rows, digests, skipped, warnings = [], {}, [], []
    for material_id, load, known_digest in chunk:
        try:
            deposit = load()
            digest = _digest(deposit)
            if digest != known_digest:
                as_given = {"digest": digest, "deposited_cell": pack(deposit.crystal)}
                rows.append(row_of(analyse(deposit)) | as_given)
            digests[material_id] = digest
            warnings += [(material_id, note) for note in deposit.notes]
        except InputError as error:
            skipped.append((material_id, str(error)))
    return rows, digests, skipped, warnings


def _digest(deposit: Deposit) -> int:
    content = repr(
        (deposit.provenance, deposit.properties, deposit.stated_formula)
    ).encode() + pack(deposit.crystal)
    return int.from_bytes(hashlib.blake2b(content, digest_size=8).digest(), signed=True)
