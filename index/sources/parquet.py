"""Tables of DFT structures, in the columns of the Materials Project export."""

import math
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ...materials.crystal import Crystal
from ...materials.errors import InputError
from ..entry import LOCAL_SOURCE, PROPERTY_UNITS, Deposit, Loader, Origin, Provenance
from .element_filter import ElementFilter

REQUIRED_COLUMNS = ("id", "lattice", "atomic_numbers", "frac_coords")
MP_CITATION = "Materials Project: Jain A et al. (2013). APL Materials 1, 011002. CC BY 4.0"


def open_table(path: Path) -> pq.ParquetFile:
    try:
        table = pq.ParquetFile(path)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path.name} is not a Parquet file: {error}") from error
    if missing := [name for name in REQUIRED_COLUMNS if name not in table.schema_arrow.names]:
        raise InputError(f"{path.name} lacks the columns {', '.join(missing)}.")
    return table


def count_rows(table: pq.ParquetFile, elements: ElementFilter) -> int:
    if not elements:
        return table.metadata.num_rows
    return sum(1 for _ in _rows(table, elements, ["atomic_numbers"]))


def parquet_loaders(table: pq.ParquetFile, elements: ElementFilter) -> Iterator[tuple[str, Loader]]:
    for row in _rows(table, elements):
        yield str(row["id"]), partial(row_deposit, row)


def _rows(
    table: pq.ParquetFile, elements: ElementFilter, columns: list[str] | None = None
) -> Iterator[dict[str, Any]]:
    """A malformed row passes, so that the import reports it."""
    for batch in table.iter_batches(batch_size=1024, columns=columns):
        for row in batch.to_pylist():
            numbers = row["atomic_numbers"]
            if not isinstance(numbers, list) or elements.admits_numbers(numbers):
                yield row


def row_deposit(row: dict[str, Any]) -> Deposit:
    if empty := [name for name in REQUIRED_COLUMNS if row[name] in (None, "")]:
        raise InputError(f"There is no {empty[0]}.")
    try:
        crystal = Crystal.ordered(row["lattice"], row["atomic_numbers"], row["frac_coords"])
        # Seven digits is all that a single-precision column holds.
        properties: dict[str, tuple[float, Origin]] = {
            name: (float(f"{row[name]:.7g}"), "computed")
            for name in PROPERTY_UNITS
            if name != "experimental_band_gap"
            and row.get(name) is not None
            and math.isfinite(row[name])
        }
    except (TypeError, ValueError) as error:
        raise InputError(f"A column has the wrong shape or type: {error}") from error
    from_mp = re.fullmatch(r"(mp|mvc)-\w+", str(row["id"]))
    provenance = Provenance(
        id=str(row["id"]),
        source="mp" if from_mp else LOCAL_SOURCE,
        method="dft",
        name=row.get("name"),
        citation=MP_CITATION if from_mp else None,
        observed=row.get("experimentally_observed"),
        split=row.get("split"),
        stable_split=row.get("stable_split"),
        gap_release=row.get("band_gap_release"),
    )
    return Deposit(provenance, crystal.checked(), properties)
