"""Materials Project with no key: the Delta table of summaries in its public bucket."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ..entry import Loader
from .downloads import damaged, download
from .loading import Source
from .mp_documents import FIELDS, SELECTING_FIELDS, Selection, document_deposit, id_of
from .network import DownloadError, Network, RefusalError

BUCKET = "https://materialsproject-build.s3.amazonaws.com"
TABLE = "collections/summary"
MAX_COMMITS = 10_000


def open_bucket(network: Network, folder: Path, bucket: str | None, selection: Selection) -> Source:
    table = f"{bucket or BUCKET}/{TABLE}"
    files = {
        name: folder / f"summary-{hashlib.sha256(name.encode()).hexdigest()[:12]}.parquet"
        for name in _newest_release(network, table)
    }
    for file in list(folder.glob("summary-*")):
        if not file.name.startswith(tuple(path.name for path in files.values())):
            file.unlink()
    for name, path in files.items():
        download(network, f"{table}/{name}", path)
    total = sum(
        selection.admits(document)
        for path in files.values()
        for batch in _batches(path, SELECTING_FIELDS)
        for document in batch.to_pylist()
    )
    return Source(_loaders(list(files.values()), selection), total)


def _newest_release(network: Network, table: str) -> list[str]:
    """Only the log says which files count: the bucket also holds old and half-written ones."""
    releases = {}
    try:
        for commit in _commits(network, table):
            for action in map(json.loads, commit.splitlines()):
                if added := action.get("add"):
                    releases[added["path"]] = str(added["partitionValues"]["version"])
                elif removed := action.get("remove"):
                    releases.pop(removed["path"], None)
        newest = max(releases.values())
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise DownloadError(
            f"{table} is not a Delta table of Materials Project releases."
        ) from error
    return sorted(name for name, release in releases.items() if release == newest)


def _commits(network: Network, table: str) -> Iterator[bytes]:
    for number in range(MAX_COMMITS):
        try:
            yield network.get(f"{table}/_delta_log/{number:020}.json")
        except RefusalError as error:
            if number and error.status == 404:
                return
            raise


def _loaders(paths: list[Path], selection: Selection) -> Iterator[tuple[str, Loader]]:
    for path in paths:
        for batch in _batches(path, FIELDS):
            # Structures are slow to turn into objects, so unwanted rows go first.
            wanted = list(map(selection.admits, batch.select(SELECTING_FIELDS).to_pylist()))
            for document in batch.filter(wanted).to_pylist():
                yield id_of(document), partial(document_deposit, document)


def _batches(path: Path, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
    try:
        with pq.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as table:
            if missing := [name for name in FIELDS if name not in table.schema_arrow.names]:
                raise DownloadError(f"Materials Project's table lacks {', '.join(missing)}.")
            yield from table.iter_batches(256, columns=columns)
    except (pa.ArrowException, OSError) as error:
        raise damaged(path, error) from error
