"""From the user's tables and metric to a source of tiles."""

from typing import Any

import numpy as np

from clusterx._base.cells import FLOAT64
from clusterx._base.gate import Table, as_table, matched
from clusterx._base.job import Job
from clusterx._base.mixed import MixedTable, as_mixed_table
from clusterx._base.types import TableLike
from clusterx.distance import _gower, _mahalanobis, _recipes
from clusterx.distance._engine import Pairs, Prepared, dense_pairs
from clusterx.distance._sparse import sparse_pairs
from clusterx.distance.metrics import Gower, Mahalanobis, Metric, Minkowski, SkipMissing, resolve


def read_rows(X: TableLike, name: str, metric: Metric, job: Job) -> Table | MixedTable:
    """Through the gate, as a resolved metric needs them."""
    if isinstance(metric, Gower):
        return as_mixed_table(X, name)
    skips = isinstance(metric, SkipMissing)
    return as_table(X, name, job, takes_sparse=True, takes_missing=skips, keeps_booleans=True)


def open_pairs(
    X: TableLike, Y: TableLike, metric: Metric | None, job: Job, is_similarity: bool = False
) -> Pairs:
    """The distances from the rows of X to those of Y, which may be X itself, to be stored."""
    metric = resolve(metric)
    x = y = read_rows(X, "X", metric, job)
    if Y is not X:
        y = read_rows(Y, "Y", metric, job)
        if isinstance(x, Table) and isinstance(y, Table):
            x = matched(x, "Y", y.columns, y.width)
    # A column of results is laid out as a row is, and that way round the vectors are full.
    is_turned = y.n_rows == 1 < x.n_rows
    pairs = table_pairs(x, y, metric, job, is_similarity, is_turned)
    return pairs._replace(n_rows=x.n_rows, n_columns=y.n_rows) if is_turned else pairs


def table_pairs(
    x: Any, y: Any, metric: Metric, job: Job, is_similarity: bool = False, may_turn: bool = False
) -> Pairs:
    """The same for two results of `read_rows` with matching columns."""
    dtype = x.dtype if x.dtype == y.dtype else FLOAT64
    if isinstance(metric, Gower):
        prepared = _gower.prepare(metric, x, y, job)
    elif x.is_sparse or y.is_sparse:
        return sparse_pairs(metric, x, y, dtype, is_similarity, job)
    else:
        prepared = _prepare(x, y, metric, dtype, job)
    if may_turn:
        prepared = prepared._replace(x=prepared.y, y=prepared.x)
    if is_similarity:
        prepared = prepared._replace(recipe=prepared.recipe._replace(is_similarity=True))
    return dense_pairs(prepared, dtype, job)


def _prepare(x: Table, y: Table, metric: Metric, dtype: np.dtype[Any], job: Job) -> Prepared:
    if isinstance(metric, SkipMissing):
        metric = resolve(metric.metric)
    if isinstance(metric, Minkowski):
        return _recipes.minkowski(float(metric.p), x, y)
    if isinstance(metric, Mahalanobis):
        return _mahalanobis.prepare(metric.covariance, x, y, job)
    return _recipes.by_name(str(metric), x, y, dtype, job)
