import socket
import threading
import time

import httpx
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import uvicorn
from hypothesis import settings
from matclip.api import Library
from matclip.service.app import create_app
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
def http(library):
    """A client of a real server on loopback."""
    listener = socket.create_server(("127.0.0.1", 0))
    server = uvicorn.Server(uvicorn.Config(create_app(Library(library.home)), log_level="error"))
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    while not server.started:
        assert thread.is_alive()
        time.sleep(0.05)
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    with httpx.Client(base_url=url, timeout=120, trust_env=False) as client:
        yield client
    server.should_exit = True
    thread.join()


@pytest.fixture(autouse=True)
def no_user_settings(monkeypatch, tmp_path):
    monkeypatch.setenv("MATCLIP_HOME", str(tmp_path / "default-home"))
    for name in ("CHECKPOINT", "PREDICTORS", "LLM_URL"):
        monkeypatch.delenv(f"MATCLIP_{name}", raising=False)
