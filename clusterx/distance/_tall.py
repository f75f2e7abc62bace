"""Distances from a long table to a few rows, for which the table is read from memory only once.

Each way gives None for other input, and after a fault, which the general path then words.
"""

import math

import numpy as np

from clusterx._base.cells import FLOAT64, NamedCells, float_type, is_ready, numeric_cells
from clusterx._base.frames import is_frame
from clusterx._base.gate import Table, as_table, magnitudes
from clusterx._base.job import Job
from clusterx._base.memory import result_array
from clusterx._base.types import Array, Floats, TableLike
from clusterx.distance._engine import store_pairs
from clusterx.distance._sources import open_pairs
from clusterx.distance.metrics import Metric, resolve

_FEW_ROWS = 64
_BLOCK_VALUES = 1 << 19
_CACHED_VALUES = 1 << 17
PASSING_ON_FAULTS = ("euclidean", "sqeuclidean", "manhattan")
_ADVICE = "Take blocks of rows."


def to_few_rows(X: TableLike, Y: TableLike, metric: Metric | None, job: Job) -> Floats | None:
    is_array = type(X) is np.ndarray
    shape: tuple[int, ...] = getattr(X, "shape", ()) if is_array or is_frame(X) else ()
    if len(shape) != 2 or type(shape[0]) is not int or math.prod(shape) <= _CACHED_VALUES:
        return None
    other_shape: tuple[int, ...] = Y.values.shape if type(Y) is Table else getattr(Y, "shape", ())
    if len(other_shape) != 2 or type(other_shape[0]) is not int or other_shape[0] > _FEW_ROWS:
        return None
    if Y is X or not isinstance(metric := resolve(metric), str):
        return None
    y = as_table(Y, "Y", job, takes_sparse=True, keeps_booleans=True)
    if y.is_sparse or y.width != shape[1]:
        return None
    if is_array and X.flags.c_contiguous:
        return _unchecked(X, y, metric, job)
    lies_by_columns = not is_array or X.flags.f_contiguous
    if lies_by_columns and 1 < y.width < 4096 and math.prod(shape) > 4 * _BLOCK_VALUES:
        return _by_blocks(X, y, metric, job)
    return None


def _unchecked(X: Array, y: Table, metric: str, job: Job) -> Floats | None:
    """A cell that is not finite shows in the distances, which are fewer to check than the cells."""
    if metric not in PASSING_ON_FAULTS or 2 * y.n_rows > y.width or not is_ready(X, y.dtype):
        return None
    x = Table(X, "X", None, y.dtype, 0.0, math.inf, False)  # of any magnitudes
    out = result_array((len(X), y.n_rows), y.dtype, _ADVICE)
    store_pairs(open_pairs(x, y, metric, job), out, job)
    _, largest, has_nan = magnitudes(out, job)
    return None if has_nan or largest == math.inf else out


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
