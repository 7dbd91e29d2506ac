import socket
import threading
import time
from contextlib import contextmanager

import httpx
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import uvicorn
from hypothesis import settings
from matclip.api import Library
from matclip.service.app import create_app
from matclip.service.settings import Settings
from samples import dft_rows

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def dft_table(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "dft.parquet"
    pq.write_table(pa.Table.from_pylist(dft_rows()), path)
    return path


@pytest.fixture(scope="session")
def library(tmp_path_factory, dft_table):
    """The starter catalogue and a few DFT-like entries, under the bundled model."""
    library = Library(tmp_path_factory.mktemp("home"))
    library.make_ready()
    library.import_source(dft_table)
    return library


@pytest.fixture
def small_library(tmp_path, dft_table):
    library = Library(tmp_path / "home")
    library.import_source(dft_table)
    return library


@pytest.fixture(scope="session")
def serving():
    """Opens a client of a real server on loopback, for a library and settings."""

    @contextmanager
    def serve(library, **options):
        app = create_app(library, Settings(**{"api_key": None, "guard_reads": False} | options))
        listener = socket.create_server(("127.0.0.1", 0))
        server = uvicorn.Server(uvicorn.Config(app, log_level="error", http="h11"))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        while not server.started:
            assert thread.is_alive()
            time.sleep(0.05)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        try:
            with httpx.Client(base_url=url, timeout=120, trust_env=False) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join(60)

    return serve


@pytest.fixture(scope="session")
def http(library, serving):
    with serving(Library(library.home)) as client:
        yield client


@pytest.fixture(autouse=True)
def no_user_settings(monkeypatch, tmp_path):
    monkeypatch.setenv("MATCLIP_HOME", str(tmp_path / "default-home"))
    for name in ("CHECKPOINT", "PREDICTORS", "LLM_URL", *Settings.model_fields):
        monkeypatch.delenv(f"MATCLIP_{name.upper()}", raising=False)
