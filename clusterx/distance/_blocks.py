"""Distances from a long table that lies by columns, as a data frame does, to a few rows.

Each block is turned into rows and measured while it is in cache, so the table is never copied.
"""

import math

import numpy as np

from clusterx._base.cells import FLOAT64, NamedCells, float_type, numeric_cells
from clusterx._base.frames import is_frame
from clusterx._base.gate import as_table
from clusterx._base.job import Job
from clusterx._base.memory import result_array
from clusterx._base.types import Floats, TableLike
from clusterx.distance._engine import store_pairs
from clusterx.distance._sources import open_pairs
from clusterx.distance.metrics import Metric, resolve

_FEW_ROWS = 64
_BLOCK_VALUES = 1 << 19


def _lies_by_columns(X: TableLike) -> bool:
    """And is long enough for blocks to pay."""
    may_lie = X.flags.f_contiguous if type(X) is np.ndarray else is_frame(X)
    shape: tuple[int, ...] = getattr(X, "shape", ()) if may_lie else ()
    is_known = len(shape) == 2 and type(shape[0]) is int
    return is_known and 1 < shape[1] < 4096 and math.prod(shape) > 4 * _BLOCK_VALUES


def by_blocks(X: TableLike, Y: TableLike, metric: Metric | None, job: Job) -> Floats | None:
    """None for other input, and after a fault, whose error must name a row of the whole."""
    if not _lies_by_columns(X) or Y is X or not isinstance(metric := resolve(metric), str):
        return None
    y = as_table(Y, "Y", job, takes_sparse=True, keeps_booleans=True)
    if y.is_sparse or y.n_rows > _FEW_ROWS:
        return None
    cells, columns = numeric_cells(X, "X", False)
    dtype = y.dtype if y.dtype == float_type(cells.dtype) else FLOAT64
    out = result_array((len(cells), y.n_rows), dtype, "Take blocks of rows.")
    step = _BLOCK_VALUES // cells.shape[1]
    for start in range(0, len(cells), step):
        try:
            pairs = open_pairs(NamedCells(cells[start : start + step], columns), y, metric, job)
        except ValueError:
            return None
        store_pairs(pairs, out[start : start + step], job)
    return out
