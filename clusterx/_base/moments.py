"""The means and scatters of labelled rows, and of columns."""

import math
from typing import NamedTuple

import numpy as np

from clusterx import _kernels
from clusterx._base.cells import FLOAT64, converted, float_type
from clusterx._base.gate import Table
from clusterx._base.job import Job
from clusterx._base.scales import power_of_two
from clusterx._base.types import Array, Labels

_MOST_STRIPES = 64
_BLOCK_VALUES = 1 << 18


class Moments(NamedTuple):
    """Times `scale`, which keeps squares in range. A mean is an anchor row plus an offset."""

    scale: float
    anchors: Array
    offsets: Array
    squares: Array  # by cluster and column
    distances: Array  # to the mean, summed by cluster

    @property
    def means(self) -> Array:
        means: Array = (self.anchors + self.offsets) / self.scale
        return means

    @property
    def shifted_means(self) -> Array:
        """About the first anchor, where they have all their digits."""
        shifted: Array = (self.anchors - self.anchors[0]) + self.offsets
        return shifted


def moments_of(table: Table, codes: Labels, k: int, job: Job) -> Moments:
    values = converted(table.values, float_type(table.values.dtype))
    (n, width), scale = values.shape, power_of_two(table.largest, 400)
    padded = -(-width // 8) * 8
    members = np.empty(k + 1, np.intp)
    members[codes] = np.arange(n)
    anchors, offsets = np.zeros((2, k, padded + 8))
    np.multiply(values[members[:k]], scale, out=anchors[:, :width], dtype=FLOAT64)
    n_stripes = max(min(n // max(4096, 16 * k), _MOST_STRIPES), 1)

    def summed(about: Array | None) -> Array:
        sums = np.zeros((n_stripes, *anchors.shape))
        kernel = _kernels.load("label_moments", 8)
        kernel.sum_about(
            values, scale, codes, anchors, about, sums, job.sized(n * (8 * width + 40))
        )
        total: Array = sums.sum(axis=0)
        return total

    first = summed(None)
    offsets[:, :width] = first[:, :width] / first[:, padded, None]
    second = summed(offsets)
    return Moments(
        scale, anchors[:, :width], offsets[:, :width], second[:, :width], second[:, padded]
    )


def column_moments(values: Array, units: Array, origins: Array, job: Job) -> Array:
    """The least, largest, sum and sum of squares of value x unit - origin, by block and column."""
    n_blocks = math.ceil(min(values.size / _BLOCK_VALUES, len(values) / 64))
    blocks = np.empty((n_blocks, 4, values.shape[1]))
    job.sized(16 * values.size)
    _kernels.load("columns", 8).moments(values, np.array([units, origins]), blocks, job)
    return blocks.transpose(1, 0, 2)


def weighted_median(values: Array, weights: Array) -> float:
    order = np.argsort(values)
    return float(values[order[np.searchsorted(weights[order].cumsum(), weights.sum() / 2)]])
