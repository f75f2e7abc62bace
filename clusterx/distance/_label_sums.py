"""Each column's distances, summed over the rows of each label."""

from collections.abc import Iterator

import numpy as np

from clusterx import _kernels
from clusterx._base.job import Job
from clusterx._base.types import Array, Labels
from clusterx._kernels import store
from clusterx.distance._engine import Pairs
from clusterx.distance._items import sweep_cost

_STEP = 64  # columns
_MOST_SUMS = 1 << 21  # at a time, unless there are few labels
_FEW_LABELS = 64


def sums_by_label(
    pairs: Pairs,
    rows: Array,
    codes: Labels,
    k: int,
    job: Job,
    unit: float = 1,
    squares: bool = False,
    relation: str = "others",
) -> Iterator[tuple[slice, Array]]:
    """Some columns at a time. `rows` are listed by rising `codes`; see the kernel on `relation`."""
    n = pairs.n_columns
    step = n if k <= _FEW_LABELS else max(_MOST_SUMS // k // _STEP, 2) * _STEP
    if relation == "sorted" and (step < n or 16 * k > n):  # short runs of a label fill no vector
        relation = "same"
    kernel = _kernels.load("label_sums", store.itemsize(pairs.source))
    for start in range(0, n, step):
        columns = range(start, min(start + step, n))
        sums = np.zeros((k, -(-len(columns) // _STEP) * _STEP))
        job.sized(sweep_cost(pairs) * len(columns) / n)
        kernel.sum_by_label(pairs.source, rows, codes, columns, unit, squares, relation, sums, job)
        yield slice(columns.start, columns.stop), sums[:, : len(columns)]
