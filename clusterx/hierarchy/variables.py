"""Trees of a table's columns."""

from collections.abc import Hashable, Iterable

import numpy as np

from clusterx._base.cells import Columns, name_column, numeric_cells
from clusterx._base.gate import Table, as_table
from clusterx._base.job import Job
from clusterx._base.sparse import is_sparse
from clusterx._base.steps import run
from clusterx._base.types import Array, Bar, TableLike
from clusterx.distance import _correlations
from clusterx.distance._items import Items, as_items
from clusterx.distance.metrics import Metric, SkipMissing, resolve
from clusterx.hierarchy.linkage import check_method, grow
from clusterx.hierarchy.tree import Tree, leaf_names

_TALL = 2  # rows per column
_MANY_ROWS = 400


def cluster_variables(
    X: TableLike,
    method: str = "single",
    *,
    metric: Metric | None = "abs_correlation",
    names: Iterable[Hashable] | None = None,
    cache_bytes: int | None = None,
    n_threads: int | None = None,
    progress: bool | Bar = False,
) -> Tree:
    """A tree of a table's columns. By default, the most strongly correlated ones merge first.

    Parameters
    ----------
    X : table of shape (n, d)
    method, metric, cache_bytes, n_threads, progress
        As in `linkage`. The metric is between columns.
    names : sequence of d, optional
        For the leaves. The default is a data frame's columns.

    Returns
    -------
    Tree

    Examples
    --------
    >>> flowers = cx.datasets.iris()
    >>> cx.cluster_variables(flowers.X, names=flowers.columns).leaves
    ('sepal_width', 'sepal_length', 'petal_length', 'petal_width')
    """
    job = Job(n_threads, progress)
    check_method(method, metric)
    metric = resolve(metric)
    skips = isinstance(metric, SkipMissing)
    if type(X) is not np.ndarray and is_sparse(X):
        table = as_table(X, "X", job, takes_sparse=True)
        cells, own_names, by_column = table.values, None, X.reshape(table.values.shape).T
    else:
        cells, own_names = numeric_cells(X, "X", skips)
        by_column = cells.T
    columns = leaf_names(own_names if names is None else names, cells.shape[1])
    try:
        items = _by_matrix(cells, metric, job) or as_items(by_column, metric, job)
        items = items._replace(column_names=columns, are_columns=True)
        return run(grow(items, method, None, columns, cache_bytes, "cluster_variables", job), job)
    except ValueError as error:
        fault = error
    # The engine names a row of the transposed table.
    table = as_table(X, "X", job, takes_sparse=True, takes_missing=skips, keeps_booleans=True)
    _check_directions(table, metric, columns)
    raise fault


def _by_matrix(cells: Array, metric: Metric, job: Job) -> Items | None:
    """A tall table need not be transposed, and the matrix of its columns is the smaller."""
    if metric not in _correlations.METRICS or type(cells) is not np.ndarray:
        return None
    if cells.dtype.kind == "b":
        return None
    if len(cells) < max(_TALL * cells.shape[1], _MANY_ROWS):
        matrix = _correlations.between_few(cells, str(metric))
    else:
        matrix = _correlations.between_columns(cells, str(metric), job)
    return matrix and Items(matrix, "precomputed")


def _check_directions(table: Table, metric: Metric, columns: Columns) -> None:
    if not isinstance(metric, str):
        return
    if "correlation" in metric and not table.is_sparse:
        values, fault = table.values, "constant, so its correlation"
        varies = (values != values[0]).any(axis=0)
    elif "cosine" in metric:
        fault = "all zeros, so its cosine"
        if table.is_sparse:
            varies = np.bincount(table.values.indices, table.values.values != 0, table.width) > 0
        else:
            varies = table.values.any(axis=0)
    else:
        return
    if not varies.all():
        raise ValueError(
            f"{name_column(columns, int(np.argmin(varies)))} of X is {fault} is undefined"
        )
