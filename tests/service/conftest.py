import json
import os
import resource
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path

import httpx
import psutil
import pytest
from matclip.api import Library

KEY = "the-key-of-the-tests"
HEADROOM = 1200 * 2**20  # the cap lies this far above what the idle server has reserved


@dataclass
class Server:
    process: psutil.Popen
    client: httpx.Client  # which sends the key
    log: Path

    def events(self):
        return [json.loads(line) for line in self.log.read_text(encoding="utf-8").splitlines()]


@pytest.fixture(scope="session")
def wait_until():
    def wait(condition):
        deadline = time.monotonic() + 300
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.05)

    return wait


@pytest.fixture(scope="session")
def small_home(tmp_path_factory, dft_table):
    """A data folder for tests that do not change it."""
    library = Library(tmp_path_factory.mktemp("small-home"))
    library.import_source(dft_table)
    return library.home


@pytest.fixture(scope="session")
def launch(tmp_path_factory, wait_until):
    """Runs `matclip serve` as a process of its own, under a memory cap."""

    @contextmanager
    def run(home, *arguments):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        log = tmp_path_factory.mktemp("server") / "log"
        inherited = {name: v for name, v in os.environ.items() if not name.startswith("MATCLIP_")}
        settings = {"HOME": str(home), "API_KEY": KEY, "CONCURRENT_FITS": "2"}
        with log.open("wb") as output:
            process = psutil.Popen(
                [sys.executable, "-m", "matclip.cli", "serve", "--port", str(port), *arguments],
                env=inherited | {f"MATCLIP_{n}": v for n, v in settings.items()},
                stdout=output,
                stderr=subprocess.STDOUT,
            )
        client = httpx.Client(
            base_url=f"http://127.0.0.1:{port}",
            headers={"X-API-Key": KEY},
            timeout=300,
            trust_env=False,
        )

        def is_ready():
            assert process.poll() is None, log.read_text(encoding="utf-8")
            with suppress(httpx.TransportError):
                return client.get("/health").is_success

        try:
            wait_until(is_ready)
            if sys.platform == "linux":
                cap = process.memory_info().data + HEADROOM
                process.rlimit(resource.RLIMIT_DATA, (cap, cap))
            yield Server(process, client, log)
        finally:
            client.close()
            if process.poll() is None:
                for one in (*process.children(recursive=True), process):
                    one.kill()
                process.wait()

    return run


@pytest.fixture(scope="session")
def server(launch, small_home, tmp_path_factory):
    """One process on a throwaway data folder, with writing on."""
    with launch(shutil.copytree(small_home, tmp_path_factory.mktemp("served") / "home")) as running:
        yield running


@pytest.fixture
def half_sent():
    """Starts a POST that states a length, but sends no body yet."""
    connections = []

    def start(client, path, length, content_type="application/json"):
        connection = HTTPConnection(client.base_url.host, client.base_url.port, timeout=120)
        connections.append(connection)
        connection.putrequest("POST", path)
        connection.putheader("Content-Type", content_type)
        connection.putheader("Content-Length", length)
        connection.endheaders()
        return connection

    yield start
    for connection in connections:
        connection.close()
