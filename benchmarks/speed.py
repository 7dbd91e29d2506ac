"""Times every feature through every interface, and races other tools, in one run.

    python benchmarks/speed.py STARTER_HOME FULL_HOME

Each argument is a data folder. The peers race on the last, and training is timed on the first.
"""

import argparse
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from cases import read_cases
from interfaces import interface_rows
from matclip.api import Library
from matclip.cli.output import Format, print_rows
from peers import peer_rows
from throughput import throughput_rows
from workloads import write_workloads

PARTS = ("interfaces", "peers", "throughput")


def show(title: str, rows: Iterable[dict[str, Any]]) -> None:
    rows = list(rows)
    names = dict.fromkeys(name for row in reversed(rows) for name in row)
    print(f"\n{title}")
    print_rows([{name: row.get(name) for name in names} for row in rows], Format.table)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("homes", type=Path, nargs="+")
    parser.add_argument("--only", choices=PARTS, nargs="+", default=PARTS)
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--batch", type=int, default=500, help="scans in the batch")
    parser.add_argument("--cases", type=Path, help="labelled scans for the peers, not simulated")
    given = parser.parse_args()
    libraries = [Library(home) for home in given.homes]
    with tempfile.TemporaryDirectory() as scratch:
        files = write_workloads(libraries[-1], Path(scratch), given.seed, given.batch)
        for library in libraries if "interfaces" in given.only else ():
            size = sum(library.source_counts().values())
            show(f"Interfaces, {size:,} entries", interface_rows(library, files))
        if "peers" in given.only:
            cases = read_cases(given.cases) if given.cases else files.batch
            show("Peers", peer_rows(libraries[-1], cases, files.large_structure, given.seed))
        if "throughput" in given.only:
            show("Throughput", throughput_rows(libraries[0], Path(scratch, "training")))


if __name__ == "__main__":
    main()
