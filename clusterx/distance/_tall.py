"""A long table against a few rows, for which the table is read from memory only once.

Each way gives None for other input, and after a fault, which the general path then words.
"""

import math

import numpy as np

from clusterx._base.cells import FLOAT64, NamedCells, converted, float_type, is_ready, numeric_cells
from clusterx._base.frames import is_frame
from clusterx._base.gate import Table, as_table
from clusterx._base.job import Job
from clusterx._base.memory import result_array
from clusterx._base.types import Floats, Labels, TableLike
from clusterx.distance._engine import Pairs, Prepared, dense_pairs, store_pairs
from clusterx.distance._recipes import PASSING_ON_FAULTS, watchful
from clusterx.distance._search import MAX_ROWS, check_room, nearest_columns
from clusterx.distance._sources import open_pairs
from clusterx.distance.metrics import Metric, resolve

_FEW_ROWS = 64
_BLOCK_VALUES = 1 << 19
_CACHED_VALUES = 1 << 17
_ADVICE = "Take blocks of rows."


def _few_rows(X: TableLike, Y: TableLike, metric: Metric | None, job: Job) -> Table | None:
    shape: tuple[int, ...] = getattr(X, "shape", ()) if type(X) is np.ndarray or is_frame(X) else ()
    if len(shape) != 2 or type(shape[0]) is not int or math.prod(shape) <= _CACHED_VALUES:
        return None
    other_shape: tuple[int, ...] = Y.values.shape if type(Y) is Table else getattr(Y, "shape", ())
    if len(other_shape) != 2 or type(other_shape[0]) is not int or other_shape[0] > _FEW_ROWS:
        return None
    if Y is X or not isinstance(resolve(metric), str):
        return None
    try:
        y = as_table(Y, "Y", job, takes_sparse=True, keeps_booleans=True)
    except TypeError, ValueError:
        return None
    return None if y.is_sparse or y.width != shape[1] else y


def _unchecked(X: TableLike, y: Table, metric: str, is_turned: bool, job: Job) -> Pairs | None:
    if type(X) is not np.ndarray or metric not in PASSING_ON_FAULTS or not is_ready(X, y.dtype):
        return None
    few = converted(y.values, y.dtype)
    rows, others = (few, X) if is_turned else (X, few)
    return dense_pairs(Prepared(rows, others, watchful(metric, y.width, y.dtype)), y.dtype, job)


def nearest_to_few_rows(
    X: TableLike, k: int, queries: TableLike, metric: Metric | None, job: Job
) -> tuple[Labels, Floats] | None:
    if isinstance(metric, str) and metric == "precomputed":
        return None
    y = _few_rows(X, queries, metric, job)
    if y is None or len(X) == y.width or not k <= len(X) <= MAX_ROWS:
        return None  # a square table might be distances
    if (pairs := _unchecked(X, y, str(resolve(metric)), True, job)) is None:
        return None
    check_room(pairs, k)
    found = nearest_columns(pairs, k, False, job)
    return None if pairs.source.has_fault else found


def to_few_rows(X: TableLike, Y: TableLike, metric: Metric | None, job: Job) -> Floats | None:
    if (y := _few_rows(X, Y, metric, job)) is None:
        return None
    name = str(resolve(metric))
    # A column of results is laid out as a row is.
    if pairs := _unchecked(X, y, name, y.n_rows == 1, job):
        out = result_array((len(X), y.n_rows), y.dtype, _ADVICE)
        store_pairs(pairs, out, job)
        return None if pairs.source.has_fault else out
    lies_by_columns = type(X) is not np.ndarray or X.flags.f_contiguous
    if lies_by_columns and 1 < y.width < 4096 and math.prod(X.shape) > 4 * _BLOCK_VALUES:
        return _by_blocks(X, y, name, job)
    return None


def _by_blocks(X: TableLike, y: Table, metric: str, job: Job) -> Floats | None:
    """Each block is turned into rows and measured while it is in cache."""
    cells, columns = numeric_cells(X, "X", False)
    dtype = y.dtype if y.dtype == float_type(cells.dtype) else FLOAT64
    out = result_array((len(cells), y.n_rows), dtype, _ADVICE)
    step = _BLOCK_VALUES // cells.shape[1]
    for start in range(0, len(cells), step):
        try:
            pairs = open_pairs(NamedCells(cells[start : start + step], columns), y, metric, job)
        except ValueError:
            return None
        store_pairs(pairs, out[start : start + step], job)
    return out
