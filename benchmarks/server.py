"""A server of the benchmark's own, on loopback."""

import os
import socket
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil

COMMAND = Path(sys.executable).with_name("matclip")
START_SECONDS = 900


@dataclass(frozen=True)
class Server:
    process: psutil.Popen
    port: int

    def connect(self) -> httpx.Client:
        return httpx.Client(base_url=f"http://127.0.0.1:{self.port}", timeout=1800, trust_env=False)

    def is_ready(self) -> bool:
        with suppress(httpx.TransportError), socket.socket() as probe:
            if not probe.connect_ex(("127.0.0.1", self.port)):
                with self.connect() as client:
                    return client.get("/health").is_success
        return False

    def memory_mib(self) -> int:
        """Resident. Pages that workers share count once, where the system can tell."""
        everyone = (self.process, *self.process.children(recursive=True))
        usages = [one.memory_full_info() for one in everyone]
        return sum(getattr(usage, "pss", usage.rss) for usage in usages) >> 20


@contextmanager
def running_server(home: Path, workers: int = 1) -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [COMMAND, "serve", f"--port={port}", f"--workers={workers}"]
    environment = os.environ | {"MATCLIP_HOME": str(home), "MATCLIP_GUARD_READS": "0"}
    with tempfile.TemporaryFile("w+") as log:
        server = Server(psutil.Popen(command, stderr=log, env=environment), port)
        try:
            deadline = time.monotonic() + START_SECONDS
            while not server.is_ready():
                if server.process.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    sys.exit(f"The server did not start.\n{log.read()[-2000:]}")
                time.sleep(0.05)
            yield server
        finally:
            with suppress(psutil.NoSuchProcess):
                server.process.terminate()
            server.process.wait()
