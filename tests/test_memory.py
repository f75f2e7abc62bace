"""Memory over many calls, and when it runs out."""

import gc
import sys
import tracemalloc

import numpy as np
import pytest

import clusterx as cx

from processes import run_python
from registry import ENTRIES

pytestmark = pytest.mark.unsanitized
clear_caches = getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory in kB")
def test_memory_stays_flat_over_100_000_small_calls():
    script = """
        import contextlib, gc, resource, sys
        import numpy as np, clusterx as cx
        X, y = cx.datasets.clustered(12, 2, 2).X, np.arange(12) % 2
        calls = [
            lambda: cx.kmeans(X, 2).predict(X), lambda: cx.pdist(X), lambda: cx.knn(X, 2),
            lambda: cx.linkage(X, "average").cut(2), lambda: cx.linkage(X), lambda: cx.dbscan(X, 1),
            lambda: cx.kmedoids(X, 2, n_init=1), lambda: cx.silhouette(X, y),
            lambda: cx.gaussian_mixture(X, 2, "EII", init=y, max_iter=2),
            lambda: cx.kmeans(X * 0, 2),
        ]
        def after(n_rounds):
            for call in calls * n_rounds:
                with contextlib.suppress(ValueError):
                    call()
            gc.collect()
            return sys.getallocatedblocks(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        before = after(300)
        print(*np.subtract(after(10_000), before))
    """
    n_blocks, kilobytes = map(int, run_python(script).split())
    assert n_blocks < 500
    assert kilobytes < 500


@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry.name)
def test_no_function_leaks(entry):
    """Kernels allocate through Python, so tracemalloc sees their memory too."""
    X, sizes = cx.datasets.clustered(40, 3, 3).X, []
    gc.freeze()  # so that full collections are quick
    tracemalloc.start()
    for _ in range(3):
        for _ in range(4):
            entry.call(X)
        clear_caches()
        gc.collect()
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    gc.unfreeze()
    assert min(np.diff(sizes)) < 1000


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on the address space")
def test_under_a_memory_cap_a_call_ends_well_or_raises_memory_error():
    script = """
        import resource
        import numpy as np, clusterx as cx
        from registry import ENTRIES, assert_same_bits
        n_refused, unlimited = 0, resource.getrlimit(resource.RLIMIT_AS)
        # NumPy crashes if its iterator's buffer is refused, so small blocks always find a hole.
        np.setbufsize(256)
        holes = [bytearray(30_000) for _ in range(600)]
        del holes[::2]
        for entry in ENTRIES:
            if entry.name == "chameleon":  # METIS reports it in its own way
                continue
            X = cx.datasets.clustered(entry.rows(20_000, 700), 5, 3).X
            expected = entry.call(X)
            for room in range(0, 2_000_000, 125_000):
                with open("/proc/self/statm") as file:
                    used = int(file.read().split()[0]) * resource.getpagesize()
                resource.setrlimit(resource.RLIMIT_AS, (used + room, unlimited[1]))
                try:
                    result = entry.call(X)
                except MemoryError:
                    n_refused += 1
                    continue
                finally:
                    resource.setrlimit(resource.RLIMIT_AS, unlimited)
                assert_same_bits(result, expected)
                break
        print(n_refused)
    """
    # Large blocks must come from the system each time, and not from what malloc has kept.
    settings = {"MALLOC_MMAP_THRESHOLD_": "32768", "MALLOC_TOP_PAD_": "0", "MALLOC_ARENA_MAX": "1"}
    assert int(run_python(script, **settings)) > 300
