"""The coordinates that a mixture is fitted in: the subspace that the rows span, rescaled."""

import math
from typing import NamedTuple

import numpy as np

from clusterx._base.cells import row_blocks
from clusterx._base.covariance import Rows
from clusterx._base.types import Array
from clusterx._kernels.records import quick


@quick
class Space(NamedTuple):
    """The other columns follow from the model's: scaled, they are offsets + cells @ slopes."""

    columns: Array
    scale: float
    origin: Array
    offsets: Array
    slopes: Array

    @property
    def others(self) -> Array:
        return np.delete(np.arange(len(self.origin)), self.columns)

    @property
    def log_unit(self) -> float:
        """From a log density in the model's units to one in the table's."""
        return len(self.columns) * math.log(self.scale)

    def rows_of(self, values: Array) -> Rows:
        return Rows(values, self.columns, self.scale, self.origin, None, len(values))

    def to_table(self, cells: Array) -> Array:
        values = cells
        if len(self.offsets):
            values = np.empty((len(cells), len(self.origin)))
            values[:, self.columns] = cells
            values[:, self.others] = self.offsets + cells @ self.slopes
        unscaled: Array = (values + self.origin) / self.scale
        return unscaled

    def covariances_in_table(self, inner: Array) -> Array:
        """One or many, among all the table's columns and in its units."""
        if len(self.offsets):
            extend = np.zeros((len(self.columns), len(self.origin)))
            extend[:, self.columns], extend[:, self.others] = np.eye(len(self.columns)), self.slopes
            inner = extend.T @ inner @ extend
            inner = (inner + inner.swapaxes(-1, -2)) / 2
        with np.errstate(over="ignore", under="ignore"):
            covariances: Array = inner / self.scale / self.scale
        return covariances


@quick
class Sample(NamedTuple):
    """The rows to fit, with what is known of their columns."""

    rows: Rows
    space: Space
    mean: Array
    variances: Array
    covariance: Array | None
    picked: Array  # a few rows, as the table has them
    varies: Array  # by column of the model; the variance of one that does not is set to 1
    notes: tuple[str, ...] = ()

    @property
    def local_variances(self) -> Array:
        """Roughly within clusters, and never above the variances."""
        cells = np.multiply(self.picked[:, self.space.columns], self.space.scale, dtype=float)
        spreads = _local_spreads(np.sort(cells, axis=0))
        local: Array = np.minimum(spreads**2, self.variances * self.varies)
        return local


def _local_spreads(picked: Array) -> Array:
    """From the smallest gaps between a few rows, which clusters far apart and outliers leave be.

    The median gap between neighbours among n normal values is about 2.5 / n deviations.
    """
    gaps = np.sort(np.diff(picked, axis=0), axis=0)
    n_positive = np.count_nonzero(gaps, axis=0)
    if not len(gaps):
        return np.full(picked.shape[1], np.inf)
    medians = gaps[len(gaps) - 1 - n_positive // 2, np.arange(gaps.shape[1])]
    return np.where(n_positive > 0, medians * (n_positive + 1) / 2.5, np.inf)


def _ends_along(rows: Rows, axes: Array) -> tuple[Array, Array]:
    """The columns, and then the axes."""
    lows, highs = np.full(sum(axes.shape), np.inf), np.full(sum(axes.shape), -np.inf)
    for block in row_blocks(len(rows.values), len(axes)):
        cells = np.ascontiguousarray(rows.cells(block).T)
        cells = np.vstack([cells, axes.T @ cells])
        lows, highs = np.minimum(lows, cells.min(axis=1)), np.maximum(highs, cells.max(axis=1))
    return lows, highs


def log_volume(sample: Sample) -> float:
    """Of the smaller of two boxes around the rows: along the columns, or the principal axes."""
    rows, d = sample.rows, len(sample.mean)
    axes = np.zeros((d, 0)) if sample.covariance is None else np.linalg.eigh(sample.covariance)[1]
    ends = np.array(rows.by_part(_ends_along, axes))
    lows, highs = ends[:, 0].min(axis=0), ends[:, 1].max(axis=0)
    sides = (highs - lows).reshape(-1, d)
    if not sides[0].all():
        raise ValueError("noise needs a box around the rows, and a constant column leaves none")
    # A box that is flat within rounding says that there are too few rows to fill one.
    sides = sides[[0, -1]] if sides[-1].min() > 1e-9 * sides[0].min() else sides[:1]
    return float(np.log(sides).sum(axis=1).min())
