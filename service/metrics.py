"""Prometheus metrics. Several workers keep theirs in one folder, and any of them gives the sum."""

import os
from pathlib import Path

import psutil
from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    generate_latest,
    multiprocess,
)

FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"
BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)


class Metrics:
    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        self.requests = Counter(
            "matclip_requests",
            "Requests answered.",
            ["method", "route", "status"],
            registry=self._registry,
        )
        self.seconds = Histogram(
            "matclip_request_seconds",
            "Time to answer, with the upload and the wait for a turn.",
            ["method", "route"],
            buckets=BUCKETS,
            registry=self._registry,
        )
        self.in_flight = Gauge(
            "matclip_requests_in_flight",
            "Requests that are running or waiting.",
            multiprocess_mode="livesum",
            registry=self._registry,
        )

    def report(self) -> bytes:
        folder = os.environ.get(FOLDER_VARIABLE)
        if not folder:
            return generate_latest(self._registry)
        # A worker that was killed has left its requests in flight.
        for file in Path(folder).glob("gauge_livesum_*.db"):
            if not psutil.pid_exists(int(file.stem.rpartition("_")[2])):
                file.unlink(missing_ok=True)
        return generate_latest(multiprocess.MultiProcessCollector(None, folder))
