"""The means and scatters of labelled rows, and of columns."""

from typing import NamedTuple

import numpy as np

from clusterx import _kernels
from clusterx._base.cells import converted, float_type
from clusterx._base.gate import Table
from clusterx._base.job import Job
from clusterx._base.scales import power_of_two
from clusterx._base.types import Array, Labels


class Moments(NamedTuple):
    """Times `scale`, which keeps squares in range. A mean is an anchor row plus an offset."""

    scale: float
    anchors: Array
    offsets: Array
    squares: Array  # by cluster and column
    distances: Array | None  # to the mean, summed by cluster

    @property
    def means(self) -> Array:
        means: Array = (self.anchors + self.offsets) / self.scale
        return means

    @property
    def shifted_means(self) -> Array:
        """About the first anchor, where they have all their digits."""
        shifted: Array = (self.anchors - self.anchors[0]) + self.offsets
        return shifted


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


def column_moments(values: Array, origins: Array | float, job: Job) -> Array:
    """By column: the least, the largest, the sum and the sum of squares of value - origin."""
    frame, found = np.empty((2, values.shape[1])), np.empty((4, values.shape[1]))
    frame[0], frame[1] = 1, origins
    _kernels.load("columns", 8).moments(values, frame, found, job.sized(16 * values.size))
    return found


def weighted_median(values: Array, weights: Array) -> float:
    order = values.argsort()
    totals = weights[order].cumsum()
    return float(values[order[totals.searchsorted(totals[-1] / 2)]])
