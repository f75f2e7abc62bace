"""Columns brought to a common scale."""

from typing import NamedTuple, Self

import numpy as np

from clusterx import _kernels
from clusterx._base.arguments import one_of
from clusterx._base.cells import Columns
from clusterx._base.gate import Table, as_table, matched
from clusterx._base.job import Job
from clusterx._base.moments import column_moments, folded
from clusterx._base.types import Array, Floats, TableLike

METHODS = ("sd", "range", "rank")
_RANKED_AT_ONCE = 1 << 14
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
        sides = folded(table.values, self.numbers), folded(out, self.numbers)
        for (values, frame), (part, _) in zip(*sides, strict=True):
            _kernels.load("columns", 8).rescale(values, frame, part, job.sized(_COST * part.size))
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

    n = table.n_rows

    def rank_columns(block: slice) -> None:
        columns = np.ascontiguousarray(table.values[:, block].T)
        order = np.argsort(columns)
        order += n * np.arange(len(columns))[:, None]
        ordered = columns.take(order)
        if sorted_columns is None:
            is_new = np.ones(ordered.size + 1, bool)
            is_new[1:-1] = ordered.ravel()[1:] != ordered.ravel()[:-1]
            is_new[::n] = True
            lengths = np.diff(starts := np.flatnonzero(is_new))
            ranks = np.repeat(starts[:-1] % n + (lengths + 1) / 2, lengths)
        else:
            sides = zip(np.ascontiguousarray(sorted_columns[:, block].T), ordered, strict=True)
            ranks = (
                np.ravel(
                    [
                        known.searchsorted(own) + known.searchsorted(own, "right") + 1
                        for known, own in sides
                    ]
                )
                / 2
            )
        columns = np.empty_like(columns)
        columns.ravel()[order.ravel()] = ranks
        out[:, block] = columns.T

    step = _RANKED_AT_ONCE // n + 1
    blocks = [slice(first, first + step) for first in range(0, table.width, step)]
    n_threads = job.sized(_COST * out.size if len(blocks) > 1 else 0).n_threads
    if n_threads == 1:
        list(map(rank_columns, blocks))
    else:
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(n_threads) as pool:  # NumPy sorts without the GIL
            list(pool.map(rank_columns, blocks))
    return out
