"""Equal rows. A sweep over all pairs needs only the first few copies of each."""

from typing import NamedTuple

import numpy as np

from clusterx._base.cells import row_blocks
from clusterx._base.job import Job
from clusterx._base.types import Array
from clusterx.distance._engine import Pairs, dense_pairs

_LEAST_ROWS = 2000  # on both sides; a smaller sweep is about as quick as the search for twins
_MOST_KEPT = 0.9


class Kept(NamedTuple):
    rows: Array  # rising
    places: Array  # by row: its own place among those, or that of its last copy there


def first_copies(rows: Array, n_copies: int) -> Kept:
    n, words = len(rows), rows.view(f"u{rows.itemsize}")
    factors = np.random.default_rng(0).integers(2**63, size=rows.shape[1], dtype=np.uint64) | 1
    blocks = list(row_blocks(*rows.shape))
    hashes = np.concatenate([(words[part] ^ words[part] >> 29) @ factors for part in blocks])
    order = np.argsort(hashes, kind="stable")
    repeats = np.flatnonzero(np.diff(hashes[order]) == 0) + 1
    starts = np.arange(n)
    for part in row_blocks(len(repeats), rows.shape[1]):
        is_copy = (words[order[repeats[part]]] == words[order[repeats[part] - 1]]).all(axis=1)
        starts[repeats[part][is_copy]] = 0
    stand_ins = np.empty(n, np.intp)
    stand_ins[order] = order[np.minimum(np.arange(n), np.maximum.accumulate(starts) + n_copies - 1)]
    is_kept = stand_ins == np.arange(n)
    return Kept(np.flatnonzero(is_kept), (np.cumsum(is_kept) - 1)[stand_ins])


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
