import numpy as np
import pytest

import clusterx as cx
from clusterx._base import machine


@pytest.mark.skipif(not 12e9 < machine.available_memory() < np.inf, reason="needs 9 GB of memory")
def test_condensed_indices_beyond_32_bits():
    n = 65_600
    column = np.arange(n, dtype=np.float32)
    condensed = cx.pdist(column)
    assert len(condensed) > 2**31
    for row in (0, 40_000, n - 3):
        start = row * n - row * (row + 1) // 2
        np.testing.assert_array_equal(condensed[start : start + n - row - 1], column[1 : n - row])
