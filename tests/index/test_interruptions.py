"""Real kills and real failed writes, in a process of their own."""

import re
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from matclip.api import Library
from samples import CALCITE, ZINCITE, dft_rows, write_table

# The process kills itself after the given call, or any write past that many bytes of a file fails.
VICTIM = """
import os, resource, signal, sys
from matclip.api import Library

home, change, step = sys.argv[1:]
library = Library(home)
if step.isdigit():
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(step), resource.RLIM_INFINITY))
else:
    def watch(frame, event, _):
        if event == "return" and frame.f_code.co_qualname == step:
            os.kill(os.getpid(), signal.SIGKILL)
    library.searchable
    sys.setprofile(watch)
eval(change)
"""
CHANGES = {
    "import": "library.import_source(library.home / 'more.parquet')",
    "upload": "library.add_cif((library.home / 'new.cif').read_bytes())",
    "remove": "library.remove('mp-1')",
    "reindex": "library.reindex()",
}
AFTERWARDS = {"import": {"mp": 13}, "upload": {"mp": 12, "local": 1}, "remove": {"mp": 11}}


def interrupt(library, change, step):
    """Runs the change in a victim, checks what it leaves behind, and runs it again."""
    rows = [dft_rows()[0] | {"band_gap": 3.0}, dft_rows()[1] | {"id": "mp-13"}]
    write_table(library.home / "more.parquet", rows)
    (library.home / "new.cif").write_text(ZINCITE.to(fmt="cif"))
    before = library.search_structure(CALCITE, top_k=20)
    command = [sys.executable, "-c", VICTIM, library.home, CHANGES[change], str(step)]
    outcome = subprocess.run(command, capture_output=True, text=True, timeout=300)
    for reader in (library, Library(library.home)):
        reader.make_ready()
        assert reader.search_structure(CALCITE, top_k=20) == before
    eval(CHANGES[change])
    assert library.source_counts() == AFTERWARDS.get(change, {"mp": 12})
    assert len(list((library.home / "index").glob("generation-*"))) == 2
    return outcome


@pytest.mark.parametrize(
    ("change", "step"),
    [
        ("import", "Catalogue.store"),
        ("import", "write_index"),
        ("upload", "table_columns"),
        ("remove", "sync"),
        ("reindex", "write_table"),
    ],
)
def test_a_kill_leaves_the_last_state_serving_and_a_rerun_finishes(small_library, change, step):
    assert interrupt(small_library, change, step).returncode == -signal.SIGKILL


@pytest.mark.parametrize(
    ("change", "cause"), [("upload", "catalogue"), ("reindex", "not completed")]
)
def test_so_does_a_full_disk(small_library, change, cause):
    with closing(sqlite3.connect(small_library.catalogue.path)) as reader:
        reader.execute("SELECT count(*) FROM materials")  # keeps SQLite's side files in place
        assert re.search(f"StorageError: .*{cause}", interrupt(small_library, change, 9000).stderr)
