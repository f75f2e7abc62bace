"""Columns brought to a common scale."""

from typing import NamedTuple, Self

import numpy as np

from clusterx import _kernels
from clusterx._base.arguments import one_of
from clusterx._base.cells import Columns
from clusterx._base.gate import Table, as_table, matched
from clusterx._base.job import Job
from clusterx._base.moments import column_moments
from clusterx._base.types import Array, Floats, TableLike

METHODS = ("sd", "range", "rank")
_COST = 16  # per value, in multiply-adds


class Scaling(NamedTuple):
    """What a method has learned from a table."""

    method: str
    columns: Columns
    numbers: Array  # for ranks the sorted columns, and otherwise those of `_frame`

    @classmethod
    def of(cls, table: Table, method: str, job: Job) -> Self:
        if method == "rank":
            return cls(method, table.columns, np.sort(table.values.T.copy()).T)
        return cls(method, table.columns, _frame(table, method, job))

    def apply(self, table: Table, learned_from: str, job: Job) -> Floats:
        table = matched(table, learned_from, self.columns, self.numbers.shape[1])
        if self.method == "rank":
            return _ranks(table, self.numbers, job)
        out: Floats = np.empty_like(table.values)
        job.sized(_COST * out.size)
        _kernels.load("columns", 8).rescale(table.values, self.numbers, out, job)
        return out


def standardize(
    X: TableLike, method: str = "sd", *, like: TableLike = None, n_threads: int | None = None
) -> Floats:
    """Scale each column, so that no unit outweighs the others.

    Parameters
    ----------
    X : table of shape (n, d)
    method : {"sd", "range", "rank"}
        ``sd`` subtracts the mean and divides by the standard deviation (divisor n - 1).
        ``range`` maps the least value to 0 and the largest to 1. Both turn a constant column
        into zeros. ``rank`` gives ranks from 1, and equal values their mean rank.
    like : table, optional
        Scale `X` as this table would be scaled, to treat new rows as the fitted ones were. A
        column that is constant in `like` is only shifted. A value that `like` lacks gets the
        rank half way between its neighbours'.
    n_threads : int, optional
        By default, as many as this process may use.

    Returns
    -------
    ndarray of shape (n, d)
        Float32 for float32 input. With `like`, the columns are in that table's order.

    Examples
    --------
    >>> cx.standardize([[1, 10], [2, 30], [3, 50]])
    array([[-1., -1.],
           [ 0.,  0.],
           [ 1.,  1.]])
    >>> cx.standardize([[4, 20]], "range", like=[[1, 10], [2, 30], [3, 50]])
    array([[1.5 , 0.25]])
    """
    job = Job(n_threads)
    one_of(method, "method", METHODS)
    table = as_table(X, "X", job)
    if like is None and method == "rank":
        return _ranks(table, None, job)
    model = table if like is None else as_table(like, "like", job)
    return Scaling.of(model, method, job).apply(table, "like", job)


def _frame(table: Table, method: str, job: Job) -> Array:
    """By column: a unit, an origin in two parts, and a divisor."""
    zeros, n = np.zeros(table.width), table.n_rows
    least, largest, totals, _ = column_moments(table.values, zeros + 1, zeros, job)
    least, largest = least.min(axis=0), largest.max(axis=0)
    # A power of two scales exactly, and keeps the squares in range.
    exponents = np.frexp(np.maximum(np.abs(least), np.abs(largest)))[1]
    units = np.ldexp(1.0, -np.clip(exponents, -1000, 1000))
    least, largest = least * units, largest * units
    if method == "range":
        origins, rest, spreads = least, zeros, largest - least
    else:
        if table.largest > 1e290:  # the plain sums may have overflowed
            origins = column_moments(table.values, units, zeros, job)[2].sum(axis=0) / n
        else:
            origins = totals.sum(axis=0) * units / n
        origins = np.clip(origins, least, largest)
        totals, squares = column_moments(table.values, units, origins, job)[2:].sum(axis=1)
        rest = totals / n
        spreads = np.sqrt(np.maximum(squares - totals * rest, 0) / max(n - 1, 1))
    return np.array([units, origins, rest, np.where(spreads > 0, spreads, units)])


def _ranks(table: Table, sorted_columns: Array | None, job: Job) -> Floats:
    """Among the sorted columns, or failing those, among the table's own values."""
    out: Floats = np.empty_like(table.values)

    def rank_column(index: int) -> None:
        column = np.ascontiguousarray(table.values[:, index])
        order = np.argsort(column)
        ordered = column[order]
        if sorted_columns is None:
            starts = np.flatnonzero(np.r_[True, ordered[1:] != ordered[:-1], True])
            ranks = np.repeat((starts[:-1] + starts[1:] + 1) / 2, np.diff(starts))
        else:
            known = np.ascontiguousarray(sorted_columns[:, index])
            ranks = (known.searchsorted(ordered) + known.searchsorted(ordered, "right") + 1) / 2
        column = np.empty_like(column)
        column[order] = ranks
        out[:, index] = column

    n_threads = job.sized(_COST * out.size if table.n_rows > 10_000 else 0).n_threads
    if n_threads == 1:
        for index in range(table.width):
            rank_column(index)
    else:
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(n_threads) as pool:  # NumPy sorts without the GIL
            list(pool.map(rank_column, range(table.width)))
    return out
