"""What the operating system lets this process use."""

import functools
import math
import os
from collections.abc import Iterator


def read_text(path: str) -> str:
    """A system file's text, or nothing on systems without it."""
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read()
    except OSError:
        return ""


def _cgroup_settings(controller: str, *names: str, root: str = "") -> Iterator[list[str]]:
    """The words in the named files, for this process's control group and each one above it."""
    for line in read_text(f"{root}/proc/self/cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers and controller not in controllers.split(","):
            continue
        parts = group.rstrip("/").split("/")
        for depth in range(len(parts)):
            folder = f"{root}/sys/fs/cgroup/{controllers}{'/'.join(parts[: depth + 1])}"
            words = " ".join(read_text(f"{folder}/{name}") for name in names).split()
            if words and all(word.isdigit() for word in words):
                yield words


@functools.cache
def cpu_quota(root: str = "") -> float:
    """The processors' worth of time that control groups allow."""
    settings = _cgroup_settings(
        "cpu", "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us", root=root
    )
    return min((int(w[0]) / int(w[1]) for w in settings if len(w) == 2), default=math.inf)


def processors() -> int:
    """The processors that affinity and the quota leave."""
    count = os.process_cpu_count()
    return math.ceil(min(count or 1, cpu_quota()))


def available_memory() -> float:
    """Bytes that can still be had, where the system says; otherwise infinity."""
    kilobytes = [
        int(line.split()[1])
        for line in read_text("/proc/meminfo").splitlines()
        if line.startswith(("MemAvailable:", "SwapFree:"))
    ]
    limits = [int(w[0]) for w in _cgroup_settings("memory", "memory.max", "memory.limit_in_bytes")]
    return min([1024 * sum(kilobytes) or math.inf, *limits])
