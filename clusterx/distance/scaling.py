"""Columns brought to a common scale."""

from typing import NamedTuple, Self

import numpy as np

from clusterx import _kernels
from clusterx._base.arguments import one_of
from clusterx._base.cells import Columns
from clusterx._base.frames import is_frame
from clusterx._base.gate import Table, as_table, matched
from clusterx._base.job import Job
from clusterx._base.types import Array, Floats, TableLike
from clusterx._kernels.records import quick

METHODS = ("sd", "range", "rank")
_RANKED_AT_ONCE = 1 << 14
_COST = 16  # per value, in multiply-adds


@quick
class Scaling(NamedTuple):
    """What a method has learned from a table."""

    method: str
    columns: Columns
    # For ranks, the sorted columns. Otherwise by column: a unit, an origin in two parts, a divisor.
    numbers: Array

    @classmethod
    def of(cls, table: Table, method: str, job: Job) -> Self:
        if method == "rank":
            return cls(method, table.columns, np.sort(table.values.T.copy()).T)
        frame, values = np.empty((4, table.width)), table.values
        is_extreme = table.least < 1e-100 or table.largest > 1e100
        _kernels.load("columns", 8).find_frame(
            values, method == "range", is_extreme, frame, job.sized(_COST * values.size)
        )
        return cls(method, table.columns, frame)

    def apply(self, table: Table, learned_from: str, job: Job, overwrites: bool = False) -> Floats:
        table = matched(table, learned_from, self.columns, self.numbers.shape[1])
        if self.method == "rank":
            return _ranks(table, self.numbers, job)
        out: Floats = table.values if overwrites else np.empty_like(table.values)
        _kernels.load("columns", 8).rescale(
            table.values, self.numbers, out, job.sized(_COST * out.size)
        )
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
    # Other objects may hand out an array that they keep.
    may_be_copied = type(X) is np.ndarray or is_frame(X)
    is_copy = table.values is not X and may_be_copied and table.values.flags.owndata
    return Scaling.of(model, method, job).apply(table, "like", job, is_copy)


def _ranks(table: Table, sorted_columns: Array | None, job: Job) -> Floats:
    """Among the sorted columns, or failing those, among the table's own values."""
    out: Floats = np.empty_like(table.values)
    n, kernel = table.n_rows, _kernels.load("ranks", out.itemsize)

    def rank_columns(block: slice) -> None:
        if sorted_columns is None and n <= kernel.most_rows:
            kernel.rank_columns(table.values, out, block.start, block.stop)
            return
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
