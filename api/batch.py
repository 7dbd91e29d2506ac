"""Identifies many files at once."""

import os
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ..index.options import PatternOptions
from ..index.results import PatternResult
from ..materials.errors import InputError
from ..materials.pattern_files import SUFFIXES, read_pattern
from ..materials.uploads import read_file
from .library import Library
from .threads import one_thread_per_task


def identify_files(
    library: Library,
    paths: Sequence[Path],
    reading: dict[str, Any] | None = None,
    *,
    plots: Path | None = None,
    progress: bool = False,
    **options: Any,
) -> dict[Path, PatternResult | InputError]:
    """The result, or the reason, for each file. Folders are searched for pattern files.

    `reading` holds keywords for `read_pattern`, and `plots` is a folder for a picture of each fit.
    """
    files = list(dict.fromkeys(file for path in paths for file in _pattern_files(path)))
    if not files:
        raise InputError(f"Found no pattern file. The known endings are {' '.join(SUFFIXES)}.")
    # A wrong option is one error, not one for each file.
    list(PatternOptions(**options).conditions(library.searchable.generation))

    def identify(file: Path) -> PatternResult | InputError:
        try:
            scan = read_pattern(read_file(file), file.name, **(reading or {}))
            return library.identify(scan, **options | ({"curves": True} if plots else {}))
        except InputError as error:
            return error

    outcomes, names = {}, Counter[str]()
    with one_thread_per_task(), ThreadPoolExecutor(os.cpu_count()) as pool:
        done = tqdm(pool.map(identify, files), "Identifying", len(files), disable=not progress)
        for file, outcome in zip(files, done, strict=True):
            if plots and isinstance(outcome, PatternResult):
                from .plot import plot_fit

                names[file.name] += 1
                repeat = f"-{names[file.name]}" if names[file.name] > 1 else ""
                plot_fit(outcome, file.name, plots / f"{file.name}{repeat}.png")
                outcome.curves = outcome.curves if options.get("curves") else None
            outcomes[file] = outcome
    return outcomes


def _pattern_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    return sorted(p for p in path.rglob("*") if p.suffix.lower() in SUFFIXES and p.is_file())
