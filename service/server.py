"""Runs the service in one process or several."""

import ctypes
import os
import platform
import signal
import sys
from tempfile import TemporaryDirectory

import uvicorn
from fastapi import FastAPI

from ..api import Library
from .app import create_app
from .logs import configure_logs
from .metrics import FOLDER_VARIABLE
from .settings import read_settings

M_ARENA_MAX = -8  # from glibc's malloc.h


def run_server(host: str, port: int, workers: int | None) -> None:
    """Returns, or exits with 0, once a signal has come and the requests in flight are answered."""
    if workers:
        os.environ["MATCLIP_WORKERS"] = str(workers)  # workers are new processes
    settings = read_settings()
    Library().make_ready(progress=True)  # here it runs once, and a fault is one line
    configure_logs()
    # uvicorn raises the signal again when it has finished, which would look like a crash.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with TemporaryDirectory(prefix="matclip-metrics-") as folder:
        if settings.workers > 1:
            os.environ[FOLDER_VARIABLE] = folder
        else:
            os.environ.pop(FOLDER_VARIABLE, None)
        uvicorn.run(
            f"{__name__}:{worker_app.__name__}",
            factory=True,
            host=host,
            port=port,
            workers=settings.workers,
            http="h11",  # which, unlike httptools, limits the size of the headers
            ws="none",
            log_config=None,
            access_log=False,  # it would hold users' queries
            timeout_worker_healthcheck=120,  # a busy worker is not a dead one
        )


def worker_app() -> FastAPI:
    configure_logs()
    if platform.libc_ver()[0] == "glibc":
        # Otherwise each thread keeps what it has freed, and large uploads add up.
        ctypes.CDLL(None).mallopt(M_ARENA_MAX, 2)
    return create_app()
