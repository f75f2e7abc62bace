"""Distances between the columns of a small table, or from one pass over a tall one."""

import numpy as np

from clusterx._base.covariance import Rows, mean_and_covariance
from clusterx._base.gate import as_table
from clusterx._base.job import Job
from clusterx._base.scales import power_of_two
from clusterx._base.types import Array
from clusterx._kernels import direct
from clusterx.distance._direct import measurer_for
from clusterx.distance._matrix import Matrix

METRICS = ("correlation", "abs_correlation")
_FEW_CELLS = 1 << 14
_LEAST_VARIANCE = 1e-140  # so that the product of two is a normal number
_FARTHEST_MEAN = 1e3  # from the origin, as a square in variances: the sums lose so many roundings


def between_few(cells: Array, metric: str) -> Matrix | None:
    """None unless the table is small, and can be measured in one step."""
    if cells.size > _FEW_CELLS:
        return None
    columns = cells.T.astype(float, order="C")
    square = direct.distances(columns, columns, metric, False, None, measurer_for)
    return None if square is None else Matrix(square, len(square), 2.0)


def between_columns(cells: Array, metric: str, job: Job) -> Matrix | None:
    """None if a column varies too little for that, or not at all."""
    is_by_column = cells.flags.f_contiguous  # as a data frame's are, and as the kernel wants them
    table = as_table(cells.T if is_by_column else cells, "X", job)
    values, (n, width) = table.values.T if is_by_column else table.values, cells.shape
    scale = power_of_two(table.largest, 0)
    origin = np.multiply(values[n // 2], scale, dtype=float)
    mean, covariance = mean_and_covariance(
        Rows(values, np.arange(width), scale, origin, None, n), True, job
    )
    variances = covariance.diagonal()
    if not (_FARTHEST_MEAN * (variances - _LEAST_VARIANCE) > mean * mean).all():
        return None
    covariance /= np.sqrt(variances * variances[:, None])
    if metric == "abs_correlation":
        np.abs(covariance, out=covariance)
    distances = np.subtract(1, covariance, out=covariance)
    return Matrix(np.maximum(distances, 0, out=distances), width, 2.0)
