"""Some rows of a fitted table, kept so that new rows can be compared with them."""

from typing import NamedTuple, Self

import numpy as np

from clusterx._base.cells import FLOAT64
from clusterx._base.gate import Table, as_table, matched
from clusterx._base.job import Job
from clusterx._base.mixed import MixedTable
from clusterx._base.types import Array, Labels, TableLike
from clusterx.distance import _mahalanobis
from clusterx.distance._items import Items, nearest_among
from clusterx.distance._matrix import Matrix
from clusterx.distance._sources import read_rows
from clusterx.distance.metrics import Mahalanobis


class Exemplars(NamedTuple):
    """With what the metric learned from the whole table, but never that table or its matrix."""

    items: Items | None  # the exemplars, then any rows that teach Gower its ranges
    rows: Array  # their numbers in the user's table
    n_fitted: int  # the rows of a precomputed matrix

    @classmethod
    def of(cls, items: Items, rows: Array, job: Job) -> Self:
        data, metric = items.data, items.metric
        numbers = rows if items.numbers is None else items.numbers[rows]
        if isinstance(data, Matrix):
            return cls(None, numbers, data.n)
        if isinstance(data, MixedTable):
            rows = np.concatenate([rows, _extreme_rows(data)])
        elif isinstance(metric, Mahalanobis) and metric.covariance is None:
            metric = Mahalanobis(_mahalanobis.learned(data, job))
        kept = items.in_float64().take(rows)
        return cls(kept._replace(metric=metric, numbers=None), numbers, 0)

    @property
    def rounds_differently(self) -> bool:
        """Whether a distance to an exemplar may differ in its last digits from that in the fit."""
        if self.items is None:
            return False
        return isinstance(self.items.metric, Mahalanobis) or self.items.is_sparse

    def queries(self, X: TableLike, job: Job) -> tuple[Items, Items]:
        """New rows, and the exemplars in a form that they can be paired with."""
        assert self.items is not None
        data = self.items.data
        rows = read_rows(X, "X", self.items.metric, job)._replace(dtype=FLOAT64)
        if isinstance(rows, Table) and isinstance(data, Table):
            rows = matched(rows, "the fitted table", data.columns, data.width)
        known = data if isinstance(data, Matrix) else data._replace(name="the fitted table")
        return Items(rows, self.items.metric), self.items._replace(data=known)

    def distances_given(self, X: TableLike, job: Job) -> Array:
        """The exemplars' columns of the distances from new rows to the fitted ones."""
        table = as_table(X, "X", job)
        if table.width != self.n_fitted:
            raise ValueError(
                f"X must hold the distances to each of the {self.n_fitted:,} fitted rows, but it "
                f"has {table.width:,} columns"
            )
        distances: Array = table.values[:, self.rows]
        if distances.min() < 0:
            row, column = np.argwhere(distances < 0)[0]
            raise ValueError(f"X[{row}, {self.rows[column]}] is negative, which no distance is")
        return distances

    def nearest(self, X: TableLike, job: Job, k: int = 1) -> tuple[Labels, Array]:
        if self.items is not None:
            return nearest_among(*self.queries(X, job), job, k, len(self.rows))
        distances = self.distances_given(X, job)
        order = np.argsort(distances, axis=1, kind="stable")[:, :k]
        return order.astype(np.int32), np.take_along_axis(distances, order, 1)

    def nearest_to_own(self, items: Items, job: Job) -> Labels:
        """For the rows that these were taken from."""
        others = items.take(self.rows) if self.items is None else self.items
        queries = items.in_float64()._replace(metric=others.metric)
        labels = nearest_among(queries, others, job, 1, len(self.rows))[0][:, 0]
        labels[self.rows] = np.arange(len(self.rows))
        return labels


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
