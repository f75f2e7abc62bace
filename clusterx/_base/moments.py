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
_FOLD = 16
_LEAST_FOLDED = 20_000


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
    found = []
    for part, frame in folded(values, np.array([units, origins])):
        n_blocks = math.ceil(min(part.size / _BLOCK_VALUES, len(part) / 64))
        blocks = np.empty((n_blocks, 4, part.shape[1]))
        _kernels.load("columns", 8).moments(part, frame, blocks, job.sized(16 * part.size))
        found.append(blocks.transpose(1, 0, 2).reshape(4, -1, values.shape[1]))
    return found[0] if len(found) == 1 else np.hstack(found)


def folded(values: Array, by_column: Array) -> list[tuple[Array, Array]]:
    """Narrow rows side by side, so that they fill vectors, and the rest; with their numbers."""
    n, width = values.shape
    if width >= _FOLD // 2 or n < _LEAST_FOLDED:
        return [(values, by_column)]
    head, rest = np.split(values, [(n - 1) // _FOLD * _FOLD])
    return [(head.reshape(-1, _FOLD * width), np.tile(by_column, _FOLD)), (rest, by_column)]


def weighted_median(values: Array, weights: Array) -> float:
    order = np.argsort(values)
    return float(values[order[np.searchsorted(weights[order].cumsum(), weights.sum() / 2)]])
