"""The nearest among long float64 rows: a float32 sweep lists finalists, at twice the pace.

They are then measured as ever. A row whose finalists might leave out a nearer one is searched again
in full, so the result is that of a float64 sweep.
"""

from collections.abc import Callable

import numpy as np

from clusterx import _kernels
from clusterx._base.cells import FLOAT32, row_blocks
from clusterx._base.gate import magnitudes
from clusterx._base.job import Job
from clusterx._base.scales import power_of_two
from clusterx._base.types import Array, Labels
from clusterx.distance._engine import Pairs, Prepared, Recipe, dense_pairs

type Lists = tuple[Labels, Array]
type Sweep = Callable[[Pairs, int, bool, Job], Lists]

_LEAST_WIDTH = 96
_LEAST_ROWS = 1500
_COLUMNS_PER_FINALIST = 200
_SAMPLE_ROWS = 24
_MOST_UNSURE = 0.1  # of those
_SUM_ERROR = 2e-5  # of a float32 distance
_CELL_ERROR = 2e-7  # of a distance, over the query's length: both rows are rounded
_LEAST_GAP = 1e-14  # under which the squares of float32 cells could vanish
_EXTENT = 1e-100, 1e100  # of the largest cell, so that float64 holds all squares that float32 does
_LARGEST_EXPONENT = 40  # of 2, for a cell


def screened(pairs: Pairs, k: int, is_mutual: bool, sweep: Sweep, job: Job) -> Lists | None:
    """None where it would not pay."""
    n_listed = k + 3 + k // 4
    if pairs.prepared is None or not _suits(pairs, pairs.prepared, n_listed):
        return None
    x, y, recipe = prepared = pairs.prepared
    largest = max(magnitudes(x, job)[1], 0 if y is x else magnitudes(y, job)[1])
    if not _EXTENT[0] < largest < _EXTENT[1]:
        return None
    sample = np.arange(_SAMPLE_ROWS) * (len(x) // _SAMPLE_ROWS)
    tried = _as_gaps(_in_full(pairs, prepared, sample, n_listed, is_mutual, sweep, job)[1], recipe)
    origin, scale = np.median(x[sample], axis=0), power_of_two(largest, _LARGEST_EXPONENT)
    limits = _proven(tried[:, -1] * scale, _rounded(x[sample], origin, scale))
    if np.mean(tried[:, k - 1] * scale >= limits) > _MOST_UNSURE:
        return None

    queries = _rounded(x, origin, scale)
    rows = queries if is_mutual else _rounded(y[: pairs.n_columns], origin, scale)
    rough = Prepared(queries, rows, Recipe("squares", recipe.n_values))
    finalists, squares = sweep(dense_pairs(rough, FLOAT32, job), n_listed, is_mutual, job)
    indices, distances = _nearest_of(pairs, finalists, k, job)
    limits = _proven(np.sqrt(squares[:, -1], dtype=float), queries)
    unsure = np.flatnonzero(_as_gaps(distances[:, -1], recipe) * scale >= limits)
    if len(unsure):
        indices[unsure], distances[unsure] = _in_full(
            pairs, prepared, unsure, k, is_mutual, sweep, job
        )
    return indices, distances


def _suits(pairs: Pairs, prepared: Prepared, n_listed: int) -> bool:
    x, _, recipe = prepared
    is_plain = recipe.sum == "squares" and recipe.redo == "never" and recipe.divisor == 1
    return (
        x.itemsize == 8
        and _LEAST_WIDTH <= recipe.n_values == x.shape[1]
        and (recipe.finish == "cosine" or (is_plain and recipe.finish in ("plain", "root")))
        and pairs.n_rows >= _LEAST_ROWS
        and pairs.n_columns >= _COLUMNS_PER_FINALIST * n_listed
    )


def _rounded(rows: Array, origin: Array, scale: float) -> Array:
    rounded = np.empty(rows.shape, FLOAT32)
    with np.errstate(under="ignore"):
        for block in row_blocks(*rows.shape):
            np.multiply(rows[block] - origin, scale, out=rounded[block])
    return rounded


def _as_gaps(distances: Array, recipe: Recipe) -> Array:
    """The Euclidean distances between the prepared rows, or a little more."""
    if recipe.finish == "root":
        return distances
    squares = distances if recipe.finish == "plain" else 2 * (distances + recipe.least_trusted)
    gaps: Array = np.sqrt(squares)
    return gaps


def _proven(gaps: Array, queries: Array) -> Array:
    """No row that float32 puts this far from a query is truly nearer than the result."""
    lengths = np.sqrt(np.einsum("ij,ij->i", queries, queries), dtype=float)
    limits: Array = gaps * (1 - _SUM_ERROR) - _CELL_ERROR * lengths - _LEAST_GAP
    return limits


def _nearest_of(pairs: Pairs, finalists: Labels, k: int, job: Job) -> Lists:
    columns, distances = np.sort(finalists).astype(np.int64), np.empty(finalists.shape)
    job.sized(4 * finalists.size * pairs.pair_cost)
    _kernels.load("nearest", 8).measure_lists(pairs.source, columns, distances, job)
    order = np.argsort(distances, kind="stable")[:, :k]
    nearest = np.take_along_axis(columns, order, 1).astype(np.int32)
    return nearest, np.take_along_axis(distances, order, 1)


def _in_full(
    pairs: Pairs, prepared: Prepared, rows: Array, k: int, is_mutual: bool, sweep: Sweep, job: Job
) -> Lists:
    with job.uncounted():
        some = prepared._replace(x=prepared.x[rows], y=prepared.y[: pairs.n_columns])
        indices, distances = sweep(dense_pairs(some, pairs.dtype, job), k + is_mutual, False, job)
    if not is_mutual:
        return indices, distances
    others = np.argsort(indices == rows[:, None], kind="stable")[:, :k]
    return np.take_along_axis(indices, others, 1), np.take_along_axis(distances, others, 1)
