"""Between the square and the condensed form of a distance matrix."""

import numpy as np

from clusterx import _kernels
from clusterx._base.cells import converted, float_type
from clusterx._base.job import Job
from clusterx._base.memory import result_array
from clusterx._base.types import Floats, TableLike
from clusterx.distance._matrix import matrix_cells, survey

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
    if n_threads is None and type(D) is np.ndarray:
        square: Floats | None = _kernels.load(
            "condensed", 4 if D.itemsize == 4 else 8
        ).expanded_if_small(D)
        if square is not None:
            return square
    job = Job(n_threads)
    values, n = matrix_cells(D, "D")
    values = converted(values, float_type(values.dtype))
    kernel = _kernels.load("condensed", values.itemsize)
    if values.ndim == 1:
        square = result_array((n, n), values.dtype, _ALTERNATIVE)
        kernel.expand(values, square, job.sized(_COPY_COST * values.size))
        return square
    survey(values, n, "D", job)
    condensed = result_array((n * (n - 1) // 2,), values.dtype, _ALTERNATIVE)
    if n > 1:
        kernel.condense(values, condensed, job.sized(_COPY_COST * values.size))
    return condensed
