"""What a method that works on distances is given: rows in some metric, or their matrix."""

import math
from typing import NamedTuple, Self

import numpy as np

from clusterx import _kernels
from clusterx._base.cells import FLOAT64, Columns, name_column
from clusterx._base.gate import Table, as_table, magnitudes
from clusterx._base.job import Job
from clusterx._base.memory import check_fits
from clusterx._base.mixed import MixedTable
from clusterx._base.sparse import SparseRows
from clusterx._base.types import Array, TableLike
from clusterx._kernels import direct, store
from clusterx._kernels.records import quick
from clusterx.distance._direct import source_for
from clusterx.distance._engine import Pairs, Prepared, store_pairs
from clusterx.distance._matrix import Matrix, as_matrix, could_be_distances, matrix_pairs
from clusterx.distance._sources import read_rows, table_pairs
from clusterx.distance.metrics import Mahalanobis, Metric, Minkowski, SkipMissing, resolve

_SAFE_EXPONENTS = {4: 120, 8: 1000}  # of 2, for a distance, by its size
LEAST_TO_SQUARE = {4: 1e-12, 8: 1e-150}  # by itemsize, to keep the digits of a gap
_REDUCE_COST = 4  # per distance, in multiply-adds


@quick
class Items(NamedTuple):
    """Distances among them are float64, whatever the input, unless `as_items` is told otherwise."""

    data: Table | MixedTable | Matrix
    metric: Metric  # resolved, or "precomputed"
    name: str = "X"
    numbers: Array | None = None  # of the rows in the user's table, if these are only some
    column_names: Columns = None
    are_columns: bool = False  # of the user's table

    @property
    def n_rows(self) -> int:
        return self.data.n_rows

    @property
    def dense_table(self) -> Table | None:
        data = self.data
        return data if type(data) is Table and type(data.values) is not SparseRows else None

    @property
    def is_sparse(self) -> bool:
        data = self.data
        return type(data) is Table and type(data.values) is SparseRows

    def in_float64(self) -> Self:
        data = self.data
        if data.dtype == FLOAT64 or isinstance(data, Matrix):
            return self
        if type(data) is Table:  # several times quicker than `_replace`
            return type(self)(Table(*data[:3], FLOAT64, *data[4:]), *self[1:])
        return self._replace(data=data._replace(dtype=FLOAT64))

    def pairs_among(self, job: Job) -> Pairs:
        return self.pairs_to(self, job)

    def take(self, rows: Array) -> Self:
        numbers = rows if self.numbers is None else self.numbers[rows]
        return self._replace(data=self.data.take(rows), numbers=numbers)

    def name_row(self, row: int) -> str:
        return f"row {row if self.numbers is None else self.numbers[row]} of {self.name}"

    def name_pair(self, row: int, other: int) -> str:
        if self.numbers is not None:
            row, other = self.numbers[[row, other]]
        if self.are_columns:
            first, second = (name_column(self.column_names, index) for index in (row, other))
            return f"{first} and {second} of {self.name}"
        return f"rows {row} and {other} of {self.name}"

    def pairs_to(self, others: Self, job: Job) -> Pairs:
        """A metric that learns does so from the others."""
        if isinstance(self.data, Matrix) and isinstance(others.data, Matrix):
            return matrix_pairs(self.data, others.data)
        check_squares(self, others)
        return table_pairs(self.data, others.data, self.metric, job)


def check_squares(items: Items, others: Items) -> None:
    """Squares that float64 rounds to 0 would make all rows seem equal."""
    x, y, metric = items.data, others.data, items.metric
    if (metric.metric if type(metric) is SkipMissing else metric) != "sqeuclidean":
        return
    largest = max(side.largest if isinstance(side, Table) else 1 for side in (x, y))
    if 0 < largest < LEAST_TO_SQUARE[8]:
        raise ValueError(
            f"{items.name} holds nothing above {largest:g}, too little for float64 to hold its "
            'squares: rescale it, or use metric="euclidean"'
        )


def as_items(
    X: TableLike, metric: Metric | None, job: Job, name: str = "X", keeps_float32: bool = False
) -> Items:
    if metric is None and type(X) is np.ndarray and X.ndim == 2 and len(X) != X.shape[1]:
        items = Items(as_table(X, name, job, keeps_booleans=True), "euclidean", name)
        return items if keeps_float32 else items.in_float64()
    if isinstance(metric, str) and metric == "precomputed":
        return Items(as_matrix(X, name, job), metric, name)
    resolved = resolve(metric)
    rows = read_rows(X, name, resolved, job)
    items = Items(rows, resolved, name)
    items = items if keeps_float32 else items.in_float64()
    table = items.dense_table if metric is None else None
    is_flat = table is not None and table.width == 1 and not table.columns and np.ndim(X) == 1
    if table is not None and could_be_distances(table.values, is_flat, job):
        raise ValueError(
            f"{name} could be a distance matrix, or rows. Say which: "
            'metric="precomputed" for distances, or metric="euclidean" for rows.'
        )
    return items


def finite_pairs(items: Items, job: Job) -> Pairs:
    """The distances among the items, with an error for any that is NaN or infinite."""
    if plain := direct.pairs_among(items, job, source_for, Pairs, Prepared):
        return plain
    pairs = items.pairs_among(job)
    if pairs.may_be_nan or _may_overflow(items) or may_vanish(items):
        if pairs.dtype != FLOAT64:
            return finite_pairs(items.in_float64(), job)
        kernel = _kernels.load("triangle", 8)
        by_band = np.empty((kernel.count_bands(pairs.source), 3))
        kernel.find_not_finite(pairs.source, by_band, job.sized(sweep_cost(pairs) / 2))
        if (by_band[:, 1] >= 0).any():
            value, row, column = by_band[np.argmax(by_band[:, 1] >= 0)]
            fault = (
                f"have no usable {'row' if items.are_columns else 'column'} in common"
                if math.isnan(value)
                else "are too far apart for float64"
            )
            raise ValueError(f"{items.name_pair(int(row), int(column))} {fault}")
        return pairs._replace(largest=float(by_band[:, 0].max()))
    return pairs


def may_vanish(items: Items) -> bool:
    """Whether the distances might be too small for float32, which the rows are in."""
    table = items.data
    is_tiny = isinstance(table, Table) and table.largest < LEAST_TO_SQUARE[4]
    return is_tiny and table.dtype != FLOAT64 and items.metric == "sqeuclidean"


def _may_overflow(items: Items) -> bool:
    table, metric = items.data, items.metric
    if not isinstance(table, Table):
        return False
    if isinstance(metric, Mahalanobis):
        return metric.covariance is not None
    exponent = math.log2(table.width) / (metric.p if isinstance(metric, Minkowski) else 1)
    gap_exponent = math.frexp(table.largest)[1] + 1
    return (
        exponent > 30
        or exponent + max(gap_exponent, 2 * gap_exponent) > _SAFE_EXPONENTS[table.dtype.itemsize]
    )


def sweep_cost(pairs: Pairs) -> float:
    return pairs.n_rows * pairs.n_columns * (pairs.pair_cost + _REDUCE_COST)


def first_line(pairs: Pairs, job: Job) -> Array:
    """The distances from row 0 to the other rows: a cheap measure of their scale."""
    line = np.empty((1, pairs.n_columns), f"f{store.itemsize(pairs.source)}")
    store_pairs(pairs, line, job)
    return line[0, 1:].astype(FLOAT64)


def stored_matrix(pairs: Pairs, job: Job) -> Matrix:
    """For a method that would compute dear distances again and again."""
    n = pairs.n_rows
    check_fits(8 * n * n, f"The distances among {n:,} rows", "Use a method that samples.")
    square = np.empty((n, n))
    with job.uncounted():
        store_pairs(pairs, square, job)
    return Matrix(square, n, pairs.largest or magnitudes(square, job)[1])
