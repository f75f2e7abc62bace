"""Each column's distances, summed over the rows of each label."""

from collections.abc import Iterator

import numpy as np

from clusterx import _kernels
from clusterx._base.cells import row_blocks
from clusterx._base.gate import Table
from clusterx._base.job import Job
from clusterx._base.labels import grouped
from clusterx._base.types import Array, Labels
from clusterx._kernels import store
from clusterx.distance._engine import Pairs
from clusterx.distance._items import Items, check_squares, sweep_cost
from clusterx.distance._matrix import Matrix
from clusterx.distance._sources import table_pairs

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


def mean_distances(
    queries: Items, known: Items, codes: Labels, k: int, job: Job
) -> Iterator[Array]:
    """Labels x queries, for some queries at a time. A metric that learns does so from `known`."""
    order, offsets = grouped(codes, k)
    sizes = np.diff(offsets)[:, None]
    if isinstance(queries.data, Matrix):
        for block in row_blocks(queries.n_rows, len(codes)):
            shares = queries.data.values[block][:, order].T / sizes[codes[order]]
            yield np.add.reduceat(shares, offsets[:-1])
        return
    if queries.is_sparse or known.is_sparse:
        pairs = known.pairs_to(queries, job)
    else:
        check_squares(queries, known)
        pairs = table_pairs(queries.data, known.data, known.metric, job, may_turn=True)
    is_small = all(
        isinstance(side.data, Table) and side.data.largest < 1e-100 for side in (queries, known)
    )
    unit = 1 if is_small else 2.0**-32  # so that sums neither vanish nor overflow
    for columns, sums in sums_by_label(pairs, order, codes[order], k, job, unit):
        if not (is_known := np.isfinite(sums).all(axis=0)).all():
            row = queries.name_row(columns.start + int(np.argmin(is_known)))
            raise ValueError(
                f"{row} has no usable column in common with some fitted row, or is too far out"
            )
        yield sums / sizes
