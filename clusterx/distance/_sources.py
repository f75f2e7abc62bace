"""From the user's tables and metric to a source of tiles."""

from clusterx._base.cells import FLOAT64
from clusterx._base.gate import Table, as_table, matched
from clusterx._base.job import Job
from clusterx._base.mixed import as_mixed_table
from clusterx._base.types import TableLike
from clusterx.distance import _gower, _mahalanobis, _recipes
from clusterx.distance._engine import Pairs, Prepared, dense_pairs
from clusterx.distance._sparse import sparse_pairs
from clusterx.distance.metrics import Gower, Mahalanobis, Metric, Minkowski, SkipMissing, resolve


def open_pairs(
    X: TableLike, Y: TableLike, metric: Metric | None, job: Job, is_similarity: bool = False
) -> Pairs:
    """The distances from the rows of X to those of Y, which may be X itself."""
    metric = resolve(metric)
    if isinstance(metric, Gower):
        x = as_mixed_table(X, "X")
        y = x if Y is X else as_mixed_table(Y, "Y")
        dtype = x.dtype if x.dtype == y.dtype else FLOAT64
        return dense_pairs(_gower.prepare(metric, x, y, job), dtype, job)

    skips = isinstance(metric, SkipMissing)
    rows = others = as_table(
        X, "X", job, takes_sparse=True, takes_missing=skips, keeps_booleans=True
    )
    if Y is not X:
        others = as_table(Y, "Y", job, takes_sparse=True, takes_missing=skips, keeps_booleans=True)
        rows = matched(rows, "Y", others.columns, others.width)
    return table_pairs(rows, others, metric, job, is_similarity)


def table_pairs(x: Table, y: Table, metric: Metric, job: Job, is_similarity: bool = False) -> Pairs:
    """The same for checked tables with matching columns, and a resolved metric on numbers."""
    dtype = x.dtype if x.dtype == y.dtype else FLOAT64
    if x.is_sparse or y.is_sparse:
        return sparse_pairs(metric, x, y, dtype, is_similarity, job)
    if isinstance(metric, SkipMissing):
        metric = resolve(metric.metric)
    if isinstance(metric, Minkowski):
        prepared = _recipes.minkowski(float(metric.p), x, y)
    elif isinstance(metric, Mahalanobis):
        prepared = _mahalanobis.prepare(metric.covariance, x, y, job)
    else:
        prepared = _recipes.by_name(str(metric), x, y, dtype, job)
    if y.n_rows == 1 < x.n_rows:
        # A column of results is laid out as a row is, and this way round the vectors are full.
        pairs = dense_pairs(Prepared(prepared.y, prepared.x, prepared.recipe), dtype, job)
        return pairs._replace(n_rows=x.n_rows, n_columns=1)
    if is_similarity:
        prepared = prepared._replace(recipe=prepared.recipe._replace(is_similarity=True))
    return dense_pairs(prepared, dtype, job)
