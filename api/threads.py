"""Keeps the numerical libraries from fighting our own threads for the cores."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from threadpoolctl import threadpool_limits


@contextmanager
def one_thread_per_task() -> Iterator[None]:
    """Their teams spin while they wait, so on busy cores a search can take ten times as long."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1, user_api="blas"):
            yield
    finally:
        torch.set_num_threads(before)
