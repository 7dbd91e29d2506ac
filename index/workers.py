"""Spreads work over this machine's cores, or over the Ray cluster at MATCLIP_RAY_ADDRESS."""

import os
from collections.abc import Callable, Iterator
from itertools import islice
from typing import TypeVar

from joblib import Parallel, delayed, effective_n_jobs, parallel_config

from ..materials.errors import NotReadyError
from ..materials.extras import require

Task = TypeVar("Task")
Result = TypeVar("Result")
TASKS_PER_WORKER = 16


def in_parallel(work: Callable[[Task], Result], tasks: Iterator[Task]) -> Iterator[Result]:
    """The results in order. They come in waves, since Ray's back end cannot stream them."""
    address = os.environ.get("MATCLIP_RAY_ADDRESS")
    if address:
        _join_cluster(address)
    with parallel_config("ray" if address else "loky", n_jobs=-1), Parallel(batch_size=1) as run:  # type: ignore[arg-type]
        while wave := list(islice(tasks, TASKS_PER_WORKER * effective_n_jobs(-1))):
            yield from run(map(delayed(work), wave))  # type: ignore[misc]


def _join_cluster(address: str) -> None:
    ray = require("ray", "ray")
    require("ray.util.joblib", "ray").register_ray()
    try:
        if not ray.is_initialized():
            ray.init(address, logging_level="error")
    except (ConnectionError, ValueError) as error:
        raise NotReadyError(f"Found no Ray cluster at {address}: {error}") from error
