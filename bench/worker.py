"""One contender's process. It makes a timed call whenever the runner sends a seed."""

import os
import pickle
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from bench.checks import digest
from bench.contenders import CONTENDERS, UnsupportedError

_LEAST_SECONDS = 0.03  # a shorter call is repeated, and timed by the mean


def _status_bytes(field: str) -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return 1024 * int(next(line for line in lines if line.startswith(field)).split()[1])


def peak_memory(call: Callable[[], np.ndarray]) -> int | None:
    """How far one call raises resident memory, its result included. Known on Linux only."""
    try:
        Path("/proc/self/clear_refs").write_text("5")
    except OSError:
        call()
        return None
    before = _status_bytes("VmRSS")
    call()
    return _status_bytes("VmHWM") - before


def timed(call: Callable[[], np.ndarray]) -> tuple[float, np.ndarray]:
    """Freeing the answer is not timed, since a single call would not pay for that either."""
    elapsed, n_calls = 0.0, 0
    while elapsed < _LEAST_SECONDS:
        answer = None
        started = time.perf_counter()
        answer = call()
        elapsed += time.perf_counter() - started
        n_calls += 1
    return elapsed / n_calls, answer


def main() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints must not get among the replies
    warnings.simplefilter("ignore")

    def reply(message: Any) -> None:
        pickle.dump(message, replies)
        replies.flush()

    task, name, paths, settings = pickle.load(sys.stdin.buffer)
    contender = CONTENDERS[task][name]
    inputs = {key: np.load(path) for key, path in paths.items() if key[0] != "_"}
    # A first call on a few rows loads the library, which is then not counted as memory.
    first = slice(4 * settings.get("k", 8))
    few = {
        key: rows[first, first] if task == "medoids" else rows[first]
        for key, rows in inputs.items()
    }
    try:
        contender.call(**few, **settings, seed=0)
    except UnsupportedError as error:
        reply(error)
        return
    except (ValueError, RuntimeError):  # the first rows alone may be too few to fit
        pass
    reply("loaded")
    pickle.load(sys.stdin.buffer)
    try:
        reply(peak_memory(lambda: contender.call(**inputs, **settings, seed=0)))
    except UnsupportedError as error:
        reply(error)
        return
    while (seed := pickle.load(sys.stdin.buffer)) is not None:
        seconds, answer = timed(lambda: contender.call(**inputs, **settings, seed=seed))
        reply((seconds, digest(task, answer)))
        del answer


if __name__ == "__main__":
    main()
