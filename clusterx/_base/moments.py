"""The means and scatters of labelled rows, and of columns."""

from typing import NamedTuple

import numpy as np

from clusterx import _kernels
from clusterx._base.cells import converted, float_type
from clusterx._base.gate import Table
from clusterx._base.job import Job
from clusterx._base.scales import power_of_two
from clusterx._base.types import Array, Labels
from clusterx._kernels.records import quick


@quick
class Moments(NamedTuple):
    """All but the means are times `scale`, which keeps squares in range."""

    scale: float
    means: Array
    shifted_means: Array  # about one of the rows, where they have all their digits
    squares: Array  # by cluster and column
    distances: Array | None  # to the mean, summed by cluster


def moments_of(
    table: Table, codes: Labels, k: int, job: Job, sums_distances: bool = False
) -> Moments:
    values = converted(table.values, float_type(table.values.dtype))
    (n, width), scale = values.shape, power_of_two(table.largest, 400)
    found, distances = np.empty((3, k, width)), np.empty(k) if sums_distances else None
    _kernels.load("label_moments", 8).moments_by_label(
        values, scale, codes, found, distances, job.sized(n * (8 * width + 40))
    )
    return Moments(scale, found[0], found[1], found[2], distances)


def scatter_between(centers: Array, weights: Array) -> tuple[Array, Array]:
    """The centres' weighted mean, and by column their weighted squares about it."""
    found: tuple[Array, Array] = _kernels.load("label_moments", 8).scatter_between(centers, weights)
    return found


def column_moments(values: Array, origins: Array | None, job: Job) -> Array:
    """By column: the least, the largest, the sum and the sum of squares of value - origin."""
    kernel = _kernels.load("columns", 8)
    found: Array = kernel.moments(values, origins, job.sized(16 * values.size))
    return found


def weighted_median(values: Array, weights: Array) -> float:
    order = values.argsort()
    totals = weights[order].cumsum()
    return float(values[order[totals.searchsorted(totals[-1] / 2)]])
