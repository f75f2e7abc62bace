"""Tiles from sparse rows."""

from typing import Any

import numpy as np

from clusterx import _kernels
from clusterx._base.cells import FLOAT64, converted
from clusterx._base.directions import unit_rows
from clusterx._base.gate import Table
from clusterx._base.job import Job
from clusterx._base.sparse import SparseRows, columns_in_use, sparse_rows
from clusterx._base.types import Array
from clusterx.distance._engine import Pairs
from clusterx.distance.metrics import Metric

_METRICS = ("euclidean", "sqeuclidean", "cosine")


def sparse_pairs(
    metric: Metric, x: Table, y: Table, dtype: np.dtype[Any], is_similarity: bool, job: Job
) -> Pairs:
    if metric not in _METRICS:
        raise TypeError(
            f"{x.name if x.is_sparse else y.name} is a sparse matrix, which takes only the "
            f"metrics {', '.join(_METRICS)}: pass a dense array for {metric!r}"
        )
    is_cosine = metric == "cosine"
    rows, x_norms = _prepare(x, is_cosine, job)
    others, y_norms = (rows, x_norms) if y is x else _prepare(y, is_cosine, job)
    if rows.width > len(rows.values) + len(others.values):  # the index has an entry per column
        columns = columns_in_use(rows.width, rows.indices, others.indices)
        rows, others = rows.in_columns(columns), others.in_columns(columns)

    factor = 0.5 if is_cosine else 1  # 1 - cosine is half the squared gap of unit rows
    source = _kernels.load("sparse_pairs", 8).SparsePairs(
        rows,
        others,
        x_norms,
        y_norms,
        longest_row=max(np.diff(rows.offsets).max(), np.diff(others.offsets).max()),
        takes_root=metric == "euclidean",
        factor=-factor if is_similarity else factor,
        offset=int(is_similarity),
    )
    return Pairs(source, x.n_rows, y.n_rows, dtype, x is y)


def _prepare(table: Table, is_cosine: bool, job: Job) -> tuple[SparseRows, Array]:
    """Float64 rows and their squared lengths."""
    if not table.is_sparse:
        table = table._replace(values=sparse_rows(converted(table.values, FLOAT64), table.name))
    rows = table.values
    if is_cosine:
        return rows._replace(values=unit_rows(table, FLOAT64, False, job)), np.ones(table.n_rows)
    values = rows.values.astype(FLOAT64, copy=False)
    with np.errstate(over="ignore", under="ignore"):  # the kernel redoes such rows' pairs
        squares = np.append(values * values, [0])
        norms = np.add.reduceat(squares, rows.offsets[:-1])
    norms[np.diff(rows.offsets) == 0] = 0
    return rows._replace(values=values), norms
