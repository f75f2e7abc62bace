"""A tree as a source of distances, and the correlation between two sources."""

import math

import numpy as np

from clusterx import _kernels
from clusterx._base.cells import FLOAT64
from clusterx._base.job import Job
from clusterx._base.types import Array
from clusterx._kernels import trees as kernel
from clusterx.distance._engine import Pairs
from clusterx.distance._items import first_line, sweep_cost
from clusterx.hierarchy import _nodes


def tree_pairs(matrix: Array) -> Pairs:
    n = len(matrix) + 1
    source = kernel.TreePairs(matrix, _nodes.starts(matrix))
    return Pairs(source, n, n, FLOAT64, True, largest=matrix[:, 2].max(initial=0))


def _side(pairs: Pairs, job: Job) -> tuple[object, float, float]:
    """Sums about the first row's mean lose no more digits than n has, and none if all are equal."""
    line = first_line(pairs, job)
    unit = 2.0 ** min(-math.frexp(pairs.largest or line.max())[1], 1000)
    line *= unit
    return pairs.source, unit, float(np.clip(line.mean(), line.min(), line.max()))


def correlation(sides: dict[str, Pairs], label: str, job: Job) -> float:
    """Pearson's, over all pairs of rows. The keys name the two sides in errors."""
    x, y = sides.values()
    n = x.n_rows
    if n < 3:
        raise ValueError(f"a cophenetic correlation needs at least 3 rows, not {n}")
    triangle = _kernels.load("triangle", 8)
    by_band = np.empty((triangle.count_bands(y.source), 5))
    scaled = _side(x, job), _side(y, job)
    with job.showing(label, "rows", n):
        triangle.sum_moments(*scaled, by_band, job.sized((sweep_cost(x) + sweep_cost(y)) / 2))
    mean_x, mean_y, xx, yy, xy = by_band.sum(axis=0) / (n * (n - 1) / 2)
    variances = xx - mean_x**2, yy - mean_y**2
    for name, variance in zip(sides, variances, strict=True):
        if not variance > 0:
            raise ValueError(f"{name} are all equal, so they have no correlation")
    return float(np.clip((xy - mean_x * mean_y) / math.sqrt(variances[0] * variances[1]), -1, 1))
