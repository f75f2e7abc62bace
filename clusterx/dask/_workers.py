"""What the workers allow."""

import math
import sys
from typing import Any

from clusterx._base import machine
from clusterx._base.job import Job
from clusterx._base.threads import thread_count


def _workers() -> list[dict[str, Any]] | None:
    """None under one of Dask's schedulers for a single machine."""
    if (distributed := sys.modules.get("distributed")) is None:
        return None
    try:
        return list(distributed.get_client().scheduler_info(n_workers=-1)["workers"].values())
    except ValueError:
        return None


def count_threads() -> int:
    workers = _workers()
    return thread_count() if workers is None else sum(each["nthreads"] for each in workers) or 1


def count_memory() -> float:
    workers = _workers()
    if workers is None:
        return machine.available_memory()
    return float(sum(each["memory_limit"] or math.inf for each in workers))


def task_job(n_threads: int | None, share: int) -> Job:
    """In a task. A worker runs as many tasks as it has threads, so each gets only its `share`."""
    if n_threads is None and (distributed := sys.modules.get("distributed")) is not None:
        try:
            share = min(share, distributed.get_worker().state.nthreads)
        except ValueError:
            share = min(share, thread_count())
    return Job(n_threads or share)
