"""Between the square and the condensed form of a distance matrix."""

import math

import numpy as np

from clusterx._base.cells import converted, float_type, numeric_cells
from clusterx._base.job import Job
from clusterx._base.memory import result_array
from clusterx._base.sparse import is_sparse
from clusterx._base.types import Array, Floats, TableLike
from clusterx._kernels import condensed as kernel

_COPY_COST = 16  # per entry, in multiply-adds
_ALTERNATIVE = "Keep the form that you have, or use float32."


def squareform(D: TableLike, *, n_threads: int | None = None) -> Floats:
    """A condensed distance matrix as a square one, or the reverse.

    Parameters
    ----------
    D : array of shape (n (n - 1) / 2,) or (n, n)
        A square matrix must be symmetric and 0 on the diagonal, but for rounding; its upper
        triangle is taken. NaN and infinity are carried over, since `pdist` can return them.
    n_threads : int, optional
        By default, as many as this process may use.

    Returns
    -------
    ndarray
        The other form.

    Examples
    --------
    >>> cx.squareform([1, 2, 3])
    array([[0., 1., 2.],
           [1., 0., 3.],
           [2., 3., 0.]])
    """
    job = Job(n_threads)
    if is_sparse(D):
        raise TypeError("D is a sparse matrix, but a distance matrix is dense: pass D.toarray()")
    if getattr(D, "shape", None) == (0,):  # the distances among one row
        return np.zeros((1, 1), float_type(np.asarray(D).dtype))
    cells, _ = numeric_cells(D, "D", allows_missing=False)
    values = converted(cells, float_type(cells.dtype))
    job.sized(_COPY_COST * values.size)
    if values.shape[1] == 1 and np.ndim(D) == 1:
        return _expand(values.ravel(), job)
    return _condense(values, job)


def _expand(values: Array, job: Job) -> Floats:
    n = (1 + math.isqrt(1 + 8 * len(values))) // 2
    if n * (n - 1) // 2 != len(values):
        raise ValueError(
            f"D has length {len(values)}, which no condensed matrix has: {n} rows give "
            f"{n * (n - 1) // 2} distances, and {n + 1} give {n * (n + 1) // 2}"
        )
    square = result_array((n, n), values.dtype, _ALTERNATIVE)
    kernel.expand(values, square, job)
    return square


def _condense(square: Array, job: Job) -> Floats:
    n = len(square)
    if square.shape != (n, n):
        raise ValueError(f"D must be square or 1-D, not of shape {square.shape}")
    # The dot-product form of a distance leaves errors of this size, relative to a typical entry.
    rounding = math.sqrt(np.finfo(square.dtype).eps)
    first_row = np.abs(square[0, 1:])
    first_row = first_row[np.isfinite(first_row) & (first_row > 0)]
    typical = float(np.sort(first_row)[(len(first_row) - 1) // 2]) if len(first_row) else 0.0
    is_off = ~(np.abs(square.diagonal()) <= 4 * rounding * typical)
    if is_off.any():
        row = int(np.argmax(is_off))
        raise ValueError(f"D[{row}, {row}] is {square[row, row]}, but the diagonal must be 0")
    values = result_array((n * (n - 1) // 2,), square.dtype, _ALTERNATIVE)
    if n > 1 and (uneven := kernel.condense(square, values, rounding, rounding * typical, job)):
        row, column = uneven
        raise ValueError(
            f"D is not symmetric: D[{row}, {column}] is {square[row, column]}, "
            f"but D[{column}, {row}] is {square[column, row]}"
        )
    return values
