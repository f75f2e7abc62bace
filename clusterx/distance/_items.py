"""What a method that works on distances is given: rows in some metric, or their matrix."""

import math
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from clusterx import _kernels
from clusterx._base.cells import FLOAT64
from clusterx._base.gate import Table
from clusterx._base.job import Job
from clusterx._base.mixed import MixedTable
from clusterx._base.types import Array, Labels, TableLike
from clusterx.distance._engine import Pairs, store_pairs
from clusterx.distance._matrix import Matrix, as_matrix, could_be_distances, matrix_pairs
from clusterx.distance._sources import read_rows, table_pairs
from clusterx.distance.metrics import Mahalanobis, Metric, Minkowski, resolve

_SAFE_EXPONENT = 1000  # of 2, for a distance
_REDUCE_COST = 4  # per distance, in multiply-adds


class Items(NamedTuple):
    """Distances among them are float64, whatever the input."""

    data: Table | MixedTable | Matrix
    metric: Metric  # resolved, or "precomputed"
    name_pair: Callable[[int, int], str]
    cell_noun: str = "column"

    @property
    def n_rows(self) -> int:
        return self.data.n_rows

    @property
    def dense_table(self) -> Table | None:
        return self.data if isinstance(self.data, Table) and not self.data.is_sparse else None

    def take(self, rows: Array) -> Self:
        return self._replace(
            data=self.data.take(rows), name_pair=lambda i, j: self.name_pair(rows[i], rows[j])
        )

    def pairs_to(self, others: Self, job: Job) -> Pairs:
        """A metric that learns does so from the others."""
        if isinstance(self.data, Matrix) and isinstance(others.data, Matrix):
            return matrix_pairs(self.data, others.data)
        return table_pairs(self.data, others.data, self.metric, job)


def as_items(X: TableLike, metric: Metric | None, job: Job, name: str = "X") -> Items:
    def name_pair(row: int, other: int) -> str:
        return f"rows {row} and {other} of {name}"

    if isinstance(metric, str) and metric == "precomputed":
        return Items(as_matrix(X, name, job), metric, name_pair)
    resolved = resolve(metric)
    items = Items(read_rows(X, name, resolved, job)._replace(dtype=FLOAT64), resolved, name_pair)
    table = items.dense_table if metric is None else None
    if table is not None and could_be_distances(
        table.values, table.width == 1 and np.ndim(X) == 1, job
    ):
        raise ValueError(
            f"{name} could be a distance matrix, or rows. Say which: "
            'metric="precomputed" for distances, or metric="euclidean" for rows.'
        )
    return items


def finite_pairs(items: Items, job: Job) -> Pairs:
    """The distances among the items, with an error for any that is NaN or infinite."""
    pairs = items.pairs_to(items, job)
    if pairs.may_be_nan or _may_overflow(items):
        kernel = _kernels.load("triangle", 8)
        by_band = np.empty((kernel.count_bands(pairs.n_rows), 3))
        kernel.find_not_finite(pairs.source, by_band, job.sized(sweep_cost(pairs) / 2))
        if (by_band[:, 1] >= 0).any():
            value, row, column = by_band[np.argmax(by_band[:, 1] >= 0)]
            fault = (
                f"have no usable {items.cell_noun} in common"
                if math.isnan(value)
                else "are too far apart for float64"
            )
            raise ValueError(f"{items.name_pair(int(row), int(column))} {fault}")
        return pairs._replace(largest=float(by_band[:, 0].max()))
    return pairs


def _may_overflow(items: Items) -> bool:
    table, metric = items.data, items.metric
    if not isinstance(table, Table):
        return False
    if isinstance(metric, Mahalanobis):
        return metric.covariance is not None
    exponent = math.log2(table.width) / (metric.p if isinstance(metric, Minkowski) else 1)
    gap_exponent = math.frexp(table.largest)[1] + 1
    return exponent > 30 or exponent + max(gap_exponent, 2 * gap_exponent) > _SAFE_EXPONENT


def sweep_cost(pairs: Pairs) -> float:
    return pairs.n_rows * pairs.n_columns * (pairs.pair_cost + _REDUCE_COST)


def first_line(pairs: Pairs, job: Job) -> Array:
    """The distances from row 0 to the other rows: a cheap measure of their scale."""
    line = np.empty((1, pairs.n_columns))
    store_pairs(pairs, line, job)
    return line[0, 1:]


def nearest_among(items: Items, others: Items, job: Job) -> Labels:
    """For each item, the first of the nearest others; -1 if it has a distance to none."""
    pairs = items.pairs_to(others, job)
    indices = np.empty((pairs.n_rows, 1), np.int32)
    _kernels.load("nearest", 8).nearest_columns(pairs.source, indices, job.sized(sweep_cost(pairs)))
    return np.where(indices[:, 0] < pairs.n_columns, indices[:, 0], np.int32(-1))
