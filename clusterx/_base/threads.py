"""How many threads a call may use, also after a fork.

A forked child inherits OpenMP's record of a thread pool but not its threads, and would wait for
them for ever. So the pool is ended before each fork; where that was not possible, the child runs
on one thread.
"""

import os

from clusterx._base import machine

_FORKED_WITHOUT_EXEC = 0x40  # a flag in /proc/self/stat


def _openmp_libraries_if_forked() -> set[str]:
    fields = machine.read_text("/proc/self/stat").rpartition(")")[2].split()
    if not fields or not int(fields[6]) & _FORKED_WITHOUT_EXEC:
        return set()
    maps = machine.read_text("/proc/self/maps").splitlines()
    return {line.split()[-1] for line in maps if "libgomp" in line}


_inherited_libraries = _openmp_libraries_if_forked()

# Loaded with the package, so that threadpoolctl finds OpenMP before the first call.
from clusterx._kernels import runtime  # noqa: E402

# If clusterx is first imported after a fork and shares the parent's OpenMP, no hook has run.
_pool_is_lost = bool(_inherited_libraries) and _inherited_libraries == _openmp_libraries_if_forked()
_pool_was_ended = True


def _before_fork() -> None:
    global _pool_was_ended
    _pool_was_ended = not _pool_is_lost and runtime.pause_threads()


def _after_fork_in_child() -> None:
    global _pool_is_lost
    _pool_is_lost = not _pool_was_ended


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_after_fork_in_child)


def thread_count(n_threads: int | None = None) -> int:
    """The threads for a large problem."""
    if _pool_is_lost or not runtime.has_openmp:
        return 1
    return n_threads or min(runtime.openmp_threads(), machine.processors())
