"""Some rows of a fitted table, kept so that new rows can be compared with them."""

from typing import Any, NamedTuple, Self

import numpy as np

from clusterx._base.cells import FLOAT64, Columns, NamedCells
from clusterx._base.gate import Table, as_table, matched
from clusterx._base.job import Job
from clusterx._base.mixed import MixedTable
from clusterx._base.types import Array, Labels, TableLike
from clusterx._kernels.records import quick
from clusterx.distance import _mahalanobis
from clusterx.distance._items import Items
from clusterx.distance._matrix import Matrix, distances_to
from clusterx.distance._search import KeptTree, nearest_among
from clusterx.distance._sources import read_rows
from clusterx.distance.metrics import Mahalanobis, Metric


@quick
class Exemplars(NamedTuple):
    """With what the metric learned from the whole table, but never that table or its matrix."""

    items: Items  # the exemplars, then any rows that teach Gower its ranges
    rows: Array  # their numbers in the user's table

    @classmethod
    def of(cls, items: Items, rows: Array, job: Job) -> Self:
        data, metric, name, numbers, names, are_columns = items.in_float64()
        numbers = rows if numbers is None else numbers[rows]
        if type(data) is Matrix:
            return cls(Items(Matrix(np.empty(0), data.n, 0, numbers), metric), numbers)
        if type(data) is MixedTable:
            rows = np.concatenate([rows, _extreme_rows(data)])
        metric = metric if type(metric) is str else _learned(items, job)
        return cls(Items(data.take(rows), metric, name, None, names, are_columns), numbers)

    @classmethod
    def of_points(cls, items: Items, points: Array, job: Job) -> Self:
        """Points that are no rows of the table, such as means."""
        columns = items.data.columns if isinstance(items.data, Table) else None
        table = as_table(NamedCells(points, columns), "the centres", job)._replace(dtype=FLOAT64)
        return cls(Items(table, _learned(items, job)), np.arange(len(points)))

    @property
    def rounds_differently(self) -> bool:
        """Whether a distance to an exemplar may differ in its last digits from that in the fit."""
        return isinstance(self.items.metric, Mahalanobis) or self.items.is_sparse

    def centers(self, dtype: np.dtype[Any]) -> Array | None:
        """For dense rows of numbers."""
        table = self.items.dense_table
        if table is None:
            return None
        values: Array = table.values
        return values if values.dtype is dtype else values.astype(dtype)

    @property
    def columns(self) -> Columns:
        data = self.items.data
        return data.columns if type(data) is Table else None

    def queries(self, X: TableLike, job: Job) -> tuple[Items, Items]:
        """New rows, and the exemplars in a form that they can be paired with."""
        data = self.items.data
        if isinstance(data, Matrix):
            return Items(distances_to(X, "X", data.n, job), "precomputed"), self.items
        rows = read_rows(X, "X", self.items.metric, job)._replace(dtype=FLOAT64)
        if isinstance(rows, Table) and isinstance(data, Table):
            rows = matched(rows, "the fitted table", data.columns, data.width)
        known = data._replace(name="the fitted table")
        return Items(rows, self.items.metric), self.items._replace(data=known)

    def nearest(
        self, X: TableLike, job: Job, k: int = 1, kept: KeptTree | None = None
    ) -> tuple[Labels, Array]:
        return nearest_among(*self.queries(X, job), job, k, len(self.rows), kept)

    def nearest_to_own(self, items: Items, job: Job) -> tuple[Labels, Array]:
        """For the rows that these were taken from."""
        others = self.items
        queries = items.in_float64()._replace(metric=others.metric)
        nearest, distances = nearest_among(queries, others, job, 1, len(self.rows))
        nearest[self.rows, 0], distances[self.rows] = np.arange(len(self.rows)), 0
        return nearest[:, 0], distances[:, 0]


def _learned(items: Items, job: Job) -> Metric:
    metric = items.metric
    if (
        isinstance(metric, Mahalanobis)
        and metric.covariance is None
        and (table := items.dense_table)
    ):
        return Mahalanobis(_mahalanobis.learned(table, job))
    return metric


def _extreme_rows(table: MixedTable) -> Array:
    """The least and the largest of each column that has an order."""
    rows: list[np.intp] = []
    for column in table.by_column:
        cells = column.cells
        if column.order is not None:
            codes = {name: code for code, name in enumerate(column.order)}
            cells = np.array([codes.get(cell, np.nan) for cell in cells.tolist()], float)
        if cells.dtype.kind == "f" and not np.isnan(cells).all():
            rows += [np.nanargmin(cells), np.nanargmax(cells)]
    return np.unique(np.array(rows, np.intp))


def nearest_points(X: TableLike, points: Array, columns: Columns, job: Job) -> Labels:
    """Each dense row's nearest point, by Euclidean distance."""
    table = matched(as_table(X, "X", job), "the fitted table", columns, points.shape[1])
    sides = (
        Items(side, "euclidean").in_float64() for side in (table, as_table(points, "points", job))
    )
    return nearest_among(next(sides), next(sides), job)[0][:, 0]
