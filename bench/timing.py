"""Timing in one process, for the comparisons that need no runner."""

import statistics
import time
from collections.abc import Callable

_LEAST_SECONDS = 0.02


def medians(calls: list[Callable[[], object]], n_rounds: int = 5) -> list[float]:
    """Seconds for each, in alternating rounds after an untimed one. Short calls are repeated."""
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(n_rounds + 1):
        for call, own in zip(calls, times, strict=True):
            start, count = time.perf_counter(), 0
            while not count or time.perf_counter() - start < _LEAST_SECONDS:
                call()
                count += 1
            own.append((time.perf_counter() - start) / count)
    return [statistics.median(own[1:]) for own in times]
