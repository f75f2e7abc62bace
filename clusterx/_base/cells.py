"""From whatever the user passes to a 2-D array of cells, and from cells to numbers."""

import math
import mmap
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np

from clusterx._base import frames
from clusterx._base.types import Array, TableLike

type Columns = tuple[Hashable, ...] | None

FLOAT32 = np.dtype(np.float32)
FLOAT64 = np.dtype(np.float64)
_BLOCK_CELLS = 1 << 16


class NamedCells(NamedTuple):
    """Some rows of a data frame that has already been read."""

    cells: Array
    columns: Columns


def name_column(columns: Columns, index: int) -> str:
    return f"column {index}" if columns is None else f"column {columns[index]!r}"


def name_cell(name: str, columns: Columns, row: int, column: int) -> str:
    return f"row {row}, {name_column(columns, column)} of {name}"


def as_cells(table: TableLike, name: str, dtype: type | None = None) -> Array:
    """A 2-D array with at least one cell. A masked array keeps its mask."""
    try:
        cells = np.asanyarray(table, dtype)
    except ValueError:
        lengths = [np.size(np.asarray(row, object)) for row in table]
        odd = next((row for row, length in enumerate(lengths) if length != lengths[0]), None)
        if odd is None:
            raise ValueError(f"{name} must be a table with one value in each cell") from None
        raise ValueError(
            f"row {odd} of {name} has length {lengths[odd]}, but row 0 has length {lengths[0]}"
        ) from None
    if type(cells) is not np.ndarray and not hasattr(cells, "mask"):
        cells = np.asarray(cells)
    if cells.ndim == 0:
        raise TypeError(f"{name} must be a table (a list, array or data frame), not {table!r:.60}")
    if cells.ndim > 2:
        raise ValueError(f"{name} must have 1 or 2 dimensions, not shape {cells.shape}")
    check_not_empty(cells.shape, name)
    return cells if cells.ndim == 2 else cells[:, None]


def check_not_empty(shape: tuple[int, ...], name: str) -> None:
    if 0 in shape:
        raise ValueError(f"{name} is empty: it has no {'rows' if shape[0] == 0 else 'columns'}")


def numeric_cells(table: TableLike, name: str, allows_missing: bool) -> tuple[Array, Columns]:
    """Cells of any real number type and layout, with NaN for missing ones."""
    columns = None
    if type(table) is NamedCells:
        table, columns = table
    elif type(table) is not np.ndarray and frames.is_frame(table):
        table, columns = frames.frame_cells(table, name)
    if type(table) is np.ndarray and table.ndim == 2 and table.size and table.dtype.kind == "f":
        return table, columns
    cells = as_cells(table, name)
    if cells.dtype.kind in "OUST":
        cells = _numbers_from_objects(as_cells(table, name, object), name, columns)
    elif cells.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, not {cells.dtype}")
    if type(cells) is not np.ndarray:
        mask, cells = np.ma.getmaskarray(cells), np.asarray(cells)
        if mask.any():
            if not allows_missing:
                raise ValueError(f"{name_cell(name, columns, *np.argwhere(mask)[0])} is masked")
            cells = np.where(mask, np.nan, cells.astype(float_type(cells.dtype)))
    return cells, columns


def is_missing(cell: Any) -> bool:
    # pandas' NA cannot be compared, and is known by name so that pandas is not imported.
    return cell is None or type(cell).__name__ in ("NAType", "MaskedConstant") or bool(cell != cell)


def _numbers_from_objects(cells: Array, name: str, columns: Columns) -> Array:
    def number(index: int, cell: Any) -> float:
        if not isinstance(cell, str | bytes | complex) and np.ndim(cell) == 0:
            try:
                return math.nan if is_missing(cell) else float(cell)
            except TypeError, ValueError, OverflowError:
                pass
        place = name_cell(name, columns, *divmod(index, cells.shape[1]))
        raise TypeError(f"{place} is {'text' if isinstance(cell, str) else 'no number'}: {cell!r}")

    values = [
        cell if type(cell) is float else number(index, cell)
        for index, cell in enumerate(cells.flat)
    ]
    return np.array(values).reshape(cells.shape)


def float_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return FLOAT32 if dtype.char == "f" else FLOAT64


def is_ready(cells: Array, dtype: np.dtype[Any]) -> bool:
    """Whether kernels can read these cells in place."""
    flags = cells.flags
    return cells.dtype == dtype and flags.c_contiguous and flags.aligned


def is_memory_map(cells: Any) -> bool:
    while isinstance(cells, np.ndarray | memoryview):
        cells = cells.base if isinstance(cells, np.ndarray) else cells.obj
    return isinstance(cells, mmap.mmap)


def row_blocks(n_rows: int, width: int) -> Iterator[slice]:
    """Blocks that fit in cache. Ctrl-C is heard between them."""
    step = max(_BLOCK_CELLS // width, 16)
    return (slice(start, start + step) for start in range(0, n_rows, step))


def converted(cells: Array, dtype: np.dtype[Any]) -> Array:
    """The cells as kernels read them; a copy only if they are not so already."""
    if is_ready(cells, dtype):
        return cells
    if cells.size <= _BLOCK_CELLS and cells.itemsize <= 8:
        return cells.astype(dtype, order="C")
    values = np.empty(cells.shape, dtype)
    with np.errstate(over="ignore"):  # the gate reports a long double that became infinite
        for block in row_blocks(len(cells), cells.size // len(cells)):
            values[block] = cells[block]
    return values
