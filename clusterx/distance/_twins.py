"""Equal rows. A sweep over all pairs needs only the first few copies of each."""

from typing import NamedTuple

import numpy as np

from clusterx._base.job import Job
from clusterx._base.types import Array
from clusterx._kernels import copies
from clusterx.distance._engine import Pairs, dense_pairs

_LEAST_ROWS = 2000  # on both sides; a smaller sweep is about as quick as the search for twins
_MOST_KEPT = 0.9


class Kept(NamedTuple):
    rows: Array  # rising
    places: Array  # by row: its own place among those, or that of its last copy there


def first_copies(rows: Array, n_copies: int) -> Kept:
    return Kept(*copies.first_copies(np.ascontiguousarray(rows), n_copies))


def among_rows(pairs: Pairs, rows: Array, job: Job) -> Pairs:
    """For some dense rows, with what the metric has learned from all."""
    if pairs.prepared is None or len(rows) == pairs.n_rows:
        return pairs
    kept = pairs.prepared.y[rows]
    return dense_pairs(pairs.prepared._replace(x=kept, y=kept), pairs.dtype, job)


def without_twins(
    pairs: Pairs, n_copies: int, is_mutual: bool, job: Job
) -> tuple[Pairs, Kept, Kept] | None:
    """With `n_copies` of each column, and one of each row unless the rows are the columns."""
    if pairs.prepared is None or min(pairs.n_rows, pairs.n_columns) < _LEAST_ROWS:
        return None
    x, y, _ = pairs.prepared
    columns = first_copies(y[: pairs.n_columns], n_copies)
    rows = columns if is_mutual else first_copies(x, 1)
    if len(rows.rows) * len(columns.rows) > _MOST_KEPT * pairs.n_rows * pairs.n_columns:
        return None
    if is_mutual:
        return among_rows(pairs, rows.rows, job), rows, columns
    prepared = pairs.prepared._replace(x=x[rows.rows], y=y[columns.rows])
    return dense_pairs(prepared, pairs.dtype, job), rows, columns
