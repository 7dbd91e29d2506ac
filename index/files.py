"""Arrays and tables on disk. They are read by mapping, so that processes share one copy."""

import os
from pathlib import Path

import numpy as np
import pyarrow as pa


def read_array(path: Path) -> np.ndarray:
    return np.asarray(np.load(path, mmap_mode="r"))


def read_table(path: Path) -> pa.Table:
    return pa.ipc.open_file(pa.memory_map(str(path))).read_all()


def write_table(table: pa.Table, path: Path) -> None:
    with path.open("wb") as file, pa.ipc.new_file(file, table.schema) as writer:
        writer.write_table(table)


def sync(*paths: Path) -> None:
    """Returns once these files would survive a power cut."""
    for path in paths:
        with path.open("rb+") as file:
            os.fsync(file.fileno())
