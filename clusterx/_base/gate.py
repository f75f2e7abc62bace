"""The one input gate: every table and weight vector comes in through here."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from clusterx import _kernels
from clusterx._base import cells as cell_arrays
from clusterx._base.cells import (
    FLOAT64,
    Columns,
    converted,
    float_type,
    is_ready,
    name_cell,
    row_blocks,
)
from clusterx._base.job import Job
from clusterx._base.sparse import SparseRows, is_sparse, sparse_rows
from clusterx._base.types import Array, TableLike
from clusterx._kernels import direct
from clusterx._kernels.records import quick

_SCAN_COST = 8  # per value, in multiply-adds: the scan waits on memory


@quick
class Table(NamedTuple):
    """Checked rows.

    `values` is C-contiguous float32 or float64, unless the caller asked to keep booleans,
    sparse rows or a memory map as they are.
    """

    values: Any
    name: str
    columns: Columns
    dtype: np.dtype[Any]  # the precision of results
    least: float  # the least magnitude above 0
    largest: float
    has_missing: bool

    @property
    def n_rows(self) -> int:
        n_rows: int = self.values.shape[0]
        return n_rows

    @property
    def width(self) -> int:
        width: int = self.values.shape[1]
        return width

    @property
    def is_sparse(self) -> bool:
        return type(self.values) is SparseRows

    def take(self, rows: Array) -> Table:
        values, name, columns, dtype, least, largest, has_missing = self
        values = values.take(rows) if type(values) is SparseRows else values.take(rows, 0)
        return Table(values, name, columns, dtype, least, largest, has_missing)

    def dense(self) -> Array:
        """For a few rows."""
        if not self.is_sparse:
            return np.asarray(self.values)
        rows, cells = self.values, np.zeros(self.values.shape, self.dtype)
        cells[np.repeat(np.arange(self.n_rows), np.diff(rows.offsets)), rows.indices] = rows.values
        return cells


def as_table(
    table: TableLike,
    name: str,
    job: Job,
    *,
    takes_sparse: bool = False,
    takes_missing: bool = False,
    keeps_booleans: bool = False,
    keeps_maps: bool = False,
) -> Table:
    """Check a user's table, and convert it only if kernels cannot read it in place."""
    if found := direct.finite_rows(table, _scanner):
        return Table(found[0], name, None, table.dtype, found[1], found[2], False)
    if type(table) is Table:  # from one method to another
        return table
    if type(table) is not np.ndarray and is_sparse(table):
        if not takes_sparse:
            raise TypeError(
                f"{name} is a sparse matrix, which this call cannot use: "
                f"pass {name}.toarray() if that fits in memory"
            )
        rows = sparse_rows(table, name)
        return _checked(Table(rows, name, None, rows.dtype, *magnitudes(rows.values, job)), False)

    cells, columns = cell_arrays.numeric_cells(table, name, takes_missing)
    if cells is not table and (found := direct.finite_rows(cells, _scanner)):
        return Table(found[0], name, columns, cells.dtype, found[1], found[2], False)
    dtype = float_type(cells.dtype)
    if keeps_booleans and cells.dtype.kind == "b":
        return Table(cells, name, columns, dtype, 1.0, 1.0, False)
    if keeps_maps and not is_ready(cells, dtype) and cell_arrays.is_memory_map(cells):
        parts = [
            magnitudes(converted(cells[rows], dtype), job) for rows in row_blocks(*cells.shape)
        ]
        least, largest, has_nan = zip(*parts, strict=True)
        extent = min(least), max(largest), any(has_nan)
    else:
        cells, extent = _as_rows(cells, dtype, job)
    return _checked(Table(cells, name, columns, dtype, *extent), takes_missing)


@functools.cache
def _scanner(itemsize: int) -> direct.Scanner:
    return direct.Scanner(_kernels.load("rows", itemsize))


def _as_rows(
    cells: Array, dtype: np.dtype[Any], job: Job
) -> tuple[Array, tuple[float, float, bool]]:
    """And their magnitudes. Data frames hold their cells by column, which NumPy is slow to turn."""
    if is_ready(cells, dtype) or not (cells.flags.aligned and is_ready(cells[:, 0], dtype)):
        rows = converted(cells, dtype)
        return rows, magnitudes(rows, job)
    rows = np.empty(cells.shape, dtype)
    job.sized(2 * _SCAN_COST * cells.size)
    return rows, _kernels.load("rows", dtype.itemsize).rows_from_columns(cells.T, rows, job)


def magnitudes(values: Array, job: Job) -> tuple[float, float, bool]:
    """The least magnitude above 0, the largest, and whether any value is NaN."""
    if found := direct.finite_rows(values, _scanner):
        return found[1], found[2], False
    kernel = _kernels.load("rows", values.itemsize)
    extent: tuple[float, float, bool] = kernel.magnitudes(
        values.ravel(), job.sized(_SCAN_COST * values.size)
    )
    return extent


def _checked(table: Table, takes_missing: bool) -> Table:
    if table.largest < math.inf and (takes_missing or not table.has_missing):
        return table
    row, column, value = _first_bad_cell(table.values, takes_missing)
    place = name_cell(table.name, table.columns, row, column)
    raise ValueError(f"{place} is {'missing (NaN)' if math.isnan(value) else 'infinite'}")


def _first_bad_cell(values: Any, takes_missing: bool) -> tuple[int, int, float]:
    if type(values) is SparseRows:
        cell = int(np.argmin(np.isfinite(values.values)))
        return values.row_of(cell), values.indices[cell], values.values[cell]
    for rows in row_blocks(*values.shape):
        block = converted(values[rows], float_type(values.dtype))
        is_bad = np.isinf(block) if takes_missing else ~np.isfinite(block)
        if is_bad.any():
            break
    row, column = np.argwhere(is_bad)[0]
    return rows.start + row, column, block[row, column]


def column_order(
    name: str, columns: Columns, width: int, other: str, other_columns: Columns, other_width: int
) -> list[int] | None:
    """Where the other table's columns are in this one; None if they match by position.

    Named columns are matched by name, unless the two tables share no name at all.
    """
    if width != other_width:
        raise ValueError(f"{name} has {width} columns, but {other} has {other_width}")
    if columns is None or other_columns is None or columns == other_columns:
        return None
    position = {column: index for index, column in enumerate(columns)}
    absent = [column for column in other_columns if column not in position]
    if len(absent) == width:
        return None
    if absent:
        raise ValueError(
            f"{name} lacks column {absent[0]!r} of {other}. To match columns by position, "
            "pass an array."
        )
    return [position[column] for column in other_columns]


def matched(table: Table, other: str, columns: Columns, width: int) -> Table:
    """The table with its columns in the order of another's."""
    order = column_order(table.name, table.columns, table.values.shape[1], other, columns, width)
    if order is None:
        return table
    return table._replace(values=table.values.take(order, axis=1), columns=columns)


def as_weights(weights: Any, name: str, length: int, per: str, job: Job) -> Array:
    """Float64 weights that are finite, not negative, and not all 0."""
    table = as_table(weights, name, job)
    if table.values.shape != (length, 1):
        raise ValueError(
            f"{name} must hold one number per {per} ({length}), not shape {np.shape(weights)}"
        )
    values = converted(table.values, FLOAT64).ravel()
    if values.min() < 0:
        index = int(np.argmax(values < 0))
        raise ValueError(f"{name} must not be negative, but {per} {index} has {values[index]}")
    if table.largest == 0:
        raise ValueError(f"{name} are all 0")
    return values
