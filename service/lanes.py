"""Bounded queues. Each kind of work waits in a lane of its own, so that none holds up another."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from anyio import CapacityLimiter, to_thread
from fastapi import HTTPException
from joblib import cpu_count

from .settings import Settings

# "light" is work on a scan or a structure that involves no fit.
LaneName = Literal["text", "light", "fit", "batch", "write"]
TEXT_SLOTS, BATCH_SLOTS = 4, 4
SPARE_THREADS = 16  # for /health, the page's files, and uploads that spill to disk


@dataclass
class Lane:
    slots: CapacityLimiter  # first come, first served
    max_requests: int
    max_bytes: int
    requests: int = 0
    held_bytes: int = 0

    @contextmanager
    def place(self) -> Iterator[Callable[[int], None]]:
        """Admits a request, and gives the function that makes room for its body so far."""
        own = 0

        def make_room(size: int) -> None:
            nonlocal own
            more = max(size - own, 0)
            # A lone request always fits, or no retry could succeed.
            if more and self.held_bytes > own and self.held_bytes + more > self.max_bytes:
                raise _busy()
            own += more
            self.held_bytes += more

        if self.requests >= self.max_requests:
            raise _busy()
        self.requests += 1
        try:
            yield make_room
        finally:
            self.requests -= 1
            self.held_bytes -= own


def _busy() -> HTTPException:
    return HTTPException(429, "Too much work is waiting. Try again shortly.", {"Retry-After": "5"})


class Lanes:
    """Used from the event loop alone, so the counts need no lock."""

    def __init__(self, settings: Settings) -> None:
        self.cores = settings.concurrent_fits or max(cpu_count() // settings.workers, 1)
        slots: dict[LaneName, int] = {
            "text": TEXT_SLOTS,
            "light": self.cores,
            "fit": self.cores,
            "batch": BATCH_SLOTS,
            "write": 1,
        }
        self._lanes = {
            name: Lane(CapacityLimiter(count), settings.max_queued, settings.max_queued_mib << 20)
            for name, count in slots.items()
        }
        # All batches together queue one item for each core, so a lone fit waits for one at most.
        self.batch_turns = CapacityLimiter(self.cores)
        threads = sum(slots.values()) + SPARE_THREADS
        to_thread.current_default_thread_limiter().total_tokens = threads

    def __getitem__(self, name: LaneName) -> Lane:
        return self._lanes[name]
