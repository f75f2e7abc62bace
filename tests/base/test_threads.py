import os

import pytest
import threadpoolctl

from clusterx._base import machine
from clusterx._base.job import Job
from clusterx._kernels import runtime

from processes import run_python

needs_openmp = pytest.mark.skipif(not runtime.has_openmp, reason="a serial build")
COUNT = "from clusterx._base.threads import thread_count; print(thread_count())"


@needs_openmp
def test_small_problems_use_one_thread():
    assert (Job(5).sized(100).n_threads, Job(5).sized(1e9).n_threads) == (1, 5)


def test_follows_omp_num_threads():
    assert run_python(COUNT, OMP_NUM_THREADS="1") == "1"


def test_follows_threadpoolctl():
    with threadpoolctl.threadpool_limits(1):
        assert Job().sized(1e9).n_threads == 1


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs affinity")
def test_follows_affinity_set_after_import():
    pin = "import clusterx, os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); "
    assert run_python(pin + COUNT) == "1"


@pytest.mark.parametrize(
    ("files", "quota"),
    [
        ({"proc/self/cgroup": "0::/a/b", "sys/fs/cgroup/a/b/cpu.max": "max 100000"}, float("inf")),
        (
            {
                "proc/self/cgroup": "0::/a/b",
                "sys/fs/cgroup/a/cpu.max": "150000 100000",
                "sys/fs/cgroup/a/b/cpu.max": "400000 100000",
            },
            1.5,
        ),
        (
            {
                "proc/self/cgroup": "3:memory:/x\n2:cpu,cpuacct:/docker/x",
                "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us": "300000",
                "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us": "100000",
            },
            3,
        ),
    ],
)
def test_reads_the_cgroup_quota(files, quota, tmp_path):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert machine.cpu_quota(str(tmp_path)) == quota


def test_follows_the_quota(monkeypatch):
    monkeypatch.setattr(machine, "cpu_quota", lambda: 0.5)
    assert Job().sized(1e9).n_threads == 1
