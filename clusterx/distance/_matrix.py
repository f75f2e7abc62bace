"""Distance matrices that users bring, square or condensed."""

import math
from typing import Any, NamedTuple

import numpy as np

from clusterx import _kernels
from clusterx._base.cells import FLOAT64, converted, float_type, numeric_cells, row_blocks
from clusterx._base.gate import as_table
from clusterx._base.job import Job
from clusterx._base.memory import check_fits
from clusterx._base.sparse import is_sparse
from clusterx._base.types import Array, TableLike
from clusterx._kernels.records import quick
from clusterx.distance._engine import Pairs

_READ_COST = 8  # per entry, in multiply-adds
_FEW_ROWS = 300  # whose matrix is read in less time than finding its tolerances takes


@quick
class Matrix(NamedTuple):
    """Checked distances among n rows, in the user's own memory wherever kernels can read that."""

    values: Array
    n: int
    largest: float
    rows: Array | None = None  # those in use, if not all
    is_to_others: bool = False  # rows x columns, from n new rows to those of another matrix

    @property
    def n_rows(self) -> int:
        return self.n if self.rows is None else len(self.rows)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.values.dtype

    def take(self, rows: Array) -> Matrix:
        return self._replace(rows=rows if self.rows is None else self.rows[rows])


def condensed_rows(length: int) -> int:
    """The most rows whose distances fit in this length."""
    return (1 + math.isqrt(1 + 8 * length)) // 2


def matrix_cells(D: TableLike, name: str) -> tuple[Array, int]:
    """A square or 1-D array of numbers, and the rows that it is among."""
    if type(D) is np.ndarray and D.ndim == 1 and D.dtype == FLOAT64:
        n = condensed_rows(len(D))
        if n * (n - 1) // 2 == len(D):
            return D, n
    if type(D) is not np.ndarray and is_sparse(D):
        raise TypeError(
            f"{name} is a sparse matrix, but a distance matrix is dense: pass {name}.toarray()"
        )
    if getattr(D, "shape", None) == (0,):
        return np.empty(0, float_type(np.asarray(D).dtype)), 1
    cells, _ = numeric_cells(D, name, allows_missing=False)
    if cells.shape[1] > 1 or (D.ndim if type(D) is np.ndarray else np.ndim(D)) > 1:
        if cells.shape[0] != cells.shape[1]:
            raise ValueError(f"{name} must be square or 1-D, not of shape {cells.shape}")
        return cells, len(cells)
    n = condensed_rows(len(cells))
    if n * (n - 1) // 2 != len(cells):
        raise ValueError(
            f"{name} has length {len(cells)}, which no condensed matrix has: {n} rows give "
            f"{n * (n - 1) // 2} distances, and {n + 1} give {n * (n + 1) // 2}"
        )
    return cells[:, 0], n


def _tolerances(square: Array) -> tuple[float, float]:
    """Relative and absolute: what the dot-product form of a distance leaves of symmetry."""
    rounding = math.sqrt(np.finfo(square.dtype).eps)
    first_row = np.abs(square[0, 1:])
    first_row = first_row[np.isfinite(first_row) & (first_row > 0)]
    typical = float(np.sort(first_row)[(len(first_row) - 1) // 2]) if len(first_row) else 0.0
    return rounding, rounding * typical


def survey(values: Array, n: int, name: str, job: Job) -> tuple[float, float, bool]:
    """Check a square matrix's diagonal and symmetry.

    Return the least entry or 0, the largest, and whether any is NaN.
    """
    kernel, relative, absolute = _kernels.load("matrix_checks", values.itemsize), 0.0, 0.0
    job.sized(_READ_COST * values.size)
    if values.ndim == 2 and n <= _FEW_ROWS and not np.count_nonzero(values.diagonal()):
        least, largest, has_nan, uneven = kernel.survey_matrix(_by_lines(values), n, 0, 0, job)
        if not uneven:
            return least, largest, has_nan
    if values.ndim == 2:
        relative, absolute = _tolerances(values)
        is_off = ~(np.abs(values.diagonal()) <= 4 * absolute)
        if is_off.any():
            row = int(np.argmax(is_off))
            raise ValueError(
                f"{name}[{row}, {row}] is {values[row, row]}, but the diagonal must be 0"
            )
    least, largest, has_nan, uneven = kernel.survey_matrix(
        _by_lines(values), n, relative, absolute, job
    )
    if uneven:
        row, column = uneven
        raise ValueError(
            f"{name} is not symmetric: {name}[{row}, {column}] is {values[row, column]}, "
            f"but {name}[{column}, {row}] is {values[column, row]}"
        )
    return least, largest, has_nan


def _by_lines(values: Array) -> Array:
    """A symmetric matrix is as good transposed."""
    return values if values.strides[-1] == values.itemsize else values.T


def as_matrix(D: TableLike, name: str, job: Job) -> Matrix:
    values, n = matrix_cells(D, name)
    dtype, strides = float_type(values.dtype), _by_lines(values).strides
    if not (
        values.dtype == dtype
        and values.flags.aligned
        and strides[-1] == values.itemsize
        and strides[0] > 0
    ):
        check_fits(
            values.size * dtype.itemsize,
            f"Converting {name} to {dtype}",
            "A contiguous float32 or float64 matrix is read in place.",
        )
        values = converted(values, dtype)
    least, largest, has_nan = survey(values, n, name, job)
    if has_nan or least < 0 or largest == math.inf:
        raise ValueError(
            f"{_first_bad_entry(values, n, name)}, but a distance is finite and not negative"
        )
    return Matrix(_by_lines(values), n, largest)


def distances_to(D: TableLike, name: str, n_fitted: int, job: Job) -> Matrix:
    """From new rows to those of a matrix."""
    table = as_table(D, name, job)
    if table.width != n_fitted:
        raise ValueError(
            f"{name} must hold the distances to each of the {n_fitted:,} rows of the matrix, but "
            f"it has {table.width:,} columns"
        )
    if table.values.min() < 0:
        row, column = np.unravel_index(table.values.argmin(), table.values.shape)
        raise ValueError(f"{name}[{row}, {column}] is negative, which no distance is")
    return Matrix(table.values, table.n_rows, table.largest, is_to_others=True)


def _first_bad_entry(values: Array, n: int, name: str) -> str:
    width = n if values.ndim == 2 else 1
    for block in row_blocks(len(values), width):
        is_bad = ~(values[block] >= 0) | (values[block] == math.inf)
        if values.ndim == 2:
            np.fill_diagonal(is_bad[:, block], False)
        if is_bad.any():
            break
    index = block.start * width + int(np.argmax(is_bad))
    value = "NaN" if math.isnan(values.flat[index]) else values.flat[index]
    if values.ndim == 2:
        return f"{name}[{index // n}, {index % n}] is {value}"
    n_after = len(values) - 1 - index  # the last rows make a condensed matrix of their own
    n_last = condensed_rows(n_after)
    row, column = n - 1 - n_last, n - 1 - (n_after - n_last * (n_last - 1) // 2)
    return f"{name}[{index}], between rows {row} and {column}, is {value}"


def could_be_distances(values: Array, is_flat: bool, job: Job) -> bool:
    """For a checked, dense table."""
    if is_flat:
        n = condensed_rows(len(values))
        return n * (n - 1) // 2 == len(values) and not (values < 0).any()
    if values.shape[0] != values.shape[1] or len(values) == 1:
        return False
    try:
        survey(converted(values, float_type(values.dtype)), len(values), "X", job)
    except ValueError:
        return False
    return True


def matrix_pairs(x: Matrix, y: Matrix) -> Pairs:
    """Between two selections of one matrix's rows, or from new rows to a selection."""
    rows, columns = x.rows, y.rows
    if rows is not None or columns is not None or x.is_to_others:
        rows, columns = (np.arange(side.n) if side.rows is None else side.rows for side in (x, y))
    source = _kernels.load("matrix_pairs", 8).MatrixPairs(x.values, x.n, rows, columns)
    return Pairs(source, x.n_rows, y.n_rows, FLOAT64, x is y, largest=x.largest)
