"""Rules across the fields of a stored object. Each is true if they agree."""

import math
from typing import Any

import numpy as np

from clusterx._base.gate import Table, magnitudes
from clusterx._base.job import Job
from clusterx._base.mixed import Column, MixedTable
from clusterx._base.sparse import SparseRows
from clusterx.distance._exemplars import Exemplars
from clusterx.distance._items import Items
from clusterx.distance._matrix import Matrix
from clusterx.distance.metrics import Gower, SkipMissing, resolve
from clusterx.distance.scaling import Scaling
from clusterx.grid._grid import MOST_COLUMNS
from clusterx.mixture import _models
from clusterx.mixture._density import Density
from clusterx.mixture._space import Space


def splits(fit: Any) -> Any:
    return (fit.splits <= np.arange(fit.k - 1)).all()


def one_per_cluster(fit: Any) -> Any:
    return len(fit._exemplars.rows) == fit.k


def own_tree(fit: Any) -> Any:
    return fit.tree.n_leaves == len(fit.labels)


def own_rows(classifier: Any) -> Any:
    codes = classifier.center_classes
    return (
        classifier.k <= len(codes) == len(classifier._exemplars.rows)
        and np.bincount(codes, minlength=len(classifier.classes)).all()
    )


def own_cells(fit: Any) -> Any:
    statistics = getattr(fit, "_statistics", None)
    return (
        1 <= len(fit.origin) <= MOST_COLUMNS
        and fit.cells.min() >= 0
        and (statistics is None or statistics.means.shape == fit.cells.shape)
    )


def own_classes(found: Any) -> Any:
    rows, columns, _ = found._cells
    return (
        found._cells.min() >= 0
        and rows.max() < len(found.classes)
        and columns.max() < len(found.true_classes)
    )


def own_density(fit: Any) -> Any:
    return (len(fit._density.means), len(fit._density.space.origin)) == fit.means.shape


def own_draws(fit: Any) -> Any:
    n_draws, k, d = fit._averaged.means.shape
    return (
        n_draws
        and k
        and d == len(fit._space.columns)
        and (k, len(fit._space.origin)) == fit.means.shape
    )


def space(own: Space) -> Any:
    return (
        0 < len(own.columns) == len(own.origin) - len(own.offsets)
        and (np.diff(own.columns) > 0).all()
    )


def density(own: Density) -> Any:
    k, d = own.means.shape
    shape = (_models.count_shapes(own.model, k), d, d)[: 2 + _models.is_full(own.model)]
    return (
        k
        and d == len(own.space.columns)
        and own.shapes.shape == own.factors.shape == shape
        and own.shapes.dtype == own.factors.dtype == np.float64
    )


def scaling(own: Scaling) -> Any:
    if own.method == "rank":
        return own.numbers.size
    return own.numbers.dtype == np.float64 and len(own.numbers) == 4


def exemplars(own: Exemplars) -> Any:
    return 0 < len(own.rows) <= own.items.n_rows and own.rows.min() >= 0


def items(own: Items) -> Any:
    data, metric = own.data, own.metric
    if isinstance(data, Matrix):
        rows = np.asarray(data.rows)
        return metric == "precomputed" and 0 <= rows.min() <= rows.max() < data.n
    if isinstance(data, MixedTable):
        return isinstance(metric, Gower)
    is_complete = isinstance(metric, SkipMissing) or not data.has_missing
    return resolve(metric) == metric and not isinstance(metric, Gower) and is_complete


def table(own: Table) -> Any:
    values = own.values.values if own.is_sparse else own.values
    if len(own.values.shape) != 2 or 0 in own.values.shape or values.dtype.char not in "?fd":
        return False
    _, largest, has_nan = (1, 1, False) if values.dtype == bool else magnitudes(values, Job())
    return (
        largest <= own.largest < math.inf
        and has_nan <= own.has_missing
        and (own.columns is None or len(own.columns) == own.width)
    )


def sparse_rows(own: SparseRows) -> Any:
    lengths = np.diff(own.offsets)
    if own.offsets[0] != 0 or own.offsets[-1] != len(own.values) or lengths.min() < 0:
        return False
    is_new_row = np.diff(np.repeat(np.arange(len(lengths)), lengths)) > 0
    is_inside = (own.indices >= 0) & (own.indices < own.width)
    return is_inside.all() and (is_new_row | (np.diff(own.indices) > 0)).all()


def mixed_table(own: MixedTable) -> Any:
    return (
        all(
            isinstance(column, Column)
            and len(column.cells) == own.n_rows
            and (column.kind == "text") == (column.cells.dtype == object)
            for column in own.by_column
        )
        and own.n_rows
        and (own.columns is None or len(own.columns) == len(own.by_column))
    )
