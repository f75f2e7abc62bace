"""The coordinates that a mixture is fitted in: the subspace that the rows span, rescaled."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from clusterx import _kernels
from clusterx._base.cells import Columns, name_column, row_blocks
from clusterx._base.gate import Table
from clusterx._base.job import Job
from clusterx._base.scales import power_of_two
from clusterx._base.types import Array

_SAMPLED_ROWS = 255
_SUSPECT_SHARE = 1e-6  # of a column's variance, left by the columns before it
_LOCAL_SHARE = 1e-5  # of a column's local spread, under which a residual is rounding
_MOST_NAMES = 8
_ROUNDING = 4 * math.ulp(1)


class Elsewhere(Protocol):
    """Rows on other machines. The kernel also calls their `answer`."""

    @property
    def total_weight(self) -> float: ...

    def take(self, rows: Array) -> tuple[Array, Array | None]:
        """The values and weights of a few, in rising order."""

    def bound(self, rows: "Rows", variances: Array | None) -> Self:
        """In the units of `rows`. With the columns' variances, they serve a fit and its start."""

    def by_part(self, rows: "Rows", function: Callable[..., Any], *others: Any) -> list[Any]: ...


class Rows(NamedTuple):
    """As the kernels read them: the model's `columns` of values x scale - origin."""

    values: Array
    columns: Array
    scale: float
    origin: Array
    weights: Array | None
    total_weight: float
    elsewhere: Elsewhere | None = None  # `values` then has only their shape

    def take(self, rows: Array) -> "Rows":
        if self.elsewhere is None:
            values, weights = (
                self.values[rows],
                None if self.weights is None else self.weights[rows],
            )
        else:
            values, weights = self.elsewhere.take(rows)
        total = len(rows) if weights is None else float(weights.sum())
        return self._replace(values=values, weights=weights, total_weight=total, elsewhere=None)

    def by_part(self, function: Callable[..., Any], *others: Any) -> list[Any]:
        """`function(rows, *others)` wherever some of them lie."""
        if self.elsewhere is None:
            return [function(self, *others)]
        return self.elsewhere.by_part(self, function, *others)

    def bound(self, variances: Array | None = None) -> "Rows":
        if self.elsewhere is None:
            return self
        return self._replace(elsewhere=self.elsewhere.bound(self, variances))

    def cells(self, rows: slice = slice(None)) -> Array:
        scaled = np.multiply(self.values[rows][:, self.columns], self.scale, dtype=float)
        cells: Array = scaled - self.origin[self.columns]
        return cells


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


class Sample(NamedTuple):
    """The rows to fit, with what is known of their columns."""

    rows: Rows
    space: Space
    mean: Array
    variances: Array
    covariance: Array | None
    picked: Array  # a few rows, in all columns and each column sorted
    varies: Array  # by column of the model; the variance of one that does not is set to 1
    notes: tuple[str, ...] = ()

    @property
    def local_variances(self) -> Array:
        """Roughly within clusters, and never above the variances."""
        spreads = _local_spreads(self.picked[:, self.space.columns])
        local: Array = np.minimum(spreads**2, self.variances * self.varies)
        return local


def _moments(rows: Rows, is_full: bool, job: Job) -> tuple[Array, Array]:
    """The mean, and the covariance or its diagonal."""
    d = len(rows.columns)
    sums = np.zeros(2 + d + (d * d if is_full else d))
    job.sized(rows.values.size * (d / 2 * is_full + 16))
    _kernels.load("mixture", 8).sum_rows(rows, is_full, sums, job)
    return sums[2 : 2 + d], sums[2 + d :].reshape((d,) * (1 + is_full)) / sums[0]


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


def survey_table(
    table: Table,
    weights: Array | None,
    elsewhere: Elsewhere | None = None,
    *,
    finds_dependence: bool,
    keeps_all: bool,
    job: Job,
) -> Sample:
    """Rows of weight 0 must already be gone."""
    n, width = table.values.shape
    scale = power_of_two(table.largest, 0)
    step = n // _SAMPLED_ROWS + 1
    few = table.values[::step] if elsewhere is None else elsewhere.take(np.arange(0, n, step))[0]
    picked = np.multiply(few, scale, dtype=float)
    picked.sort(axis=0)
    origin, columns = picked[len(picked) // 2].copy(), np.arange(width)
    total = elsewhere.total_weight if elsewhere else n if weights is None else float(weights.sum())
    rows = Rows(table.values, columns, scale, origin, weights, total, elsewhere).bound()
    mean, second = _moments(rows, finds_dependence, job)
    variances = second.diagonal() if finds_dependence else second
    varies = np.sqrt(np.maximum(variances, 0)) > _ROUNDING * np.abs(origin)
    _check_range(table, rows, variances)
    n_varying = np.count_nonzero(varies)
    if not (n_varying or keeps_all):
        raise ValueError("X has only 1 distinct row, which has no density")
    whole = Sample(
        rows,
        Space(columns, scale, origin, np.empty(0), np.empty((width, 0))),
        mean,
        np.where(varies, variances, 1),
        second if finds_dependence else None,
        picked,
        varies,
    )
    if keeps_all:
        return whole
    kept = columns[varies]
    if finds_dependence and n > n_varying + 1 and _may_depend(second, kept, job):
        local = whole.local_variances
        return _reduced(
            whole, *_independent(rows._replace(columns=kept), mean, second, local), table
        )
    if n_varying == width:
        return whole
    return _reduced(whole, kept, kept[:0], np.zeros((width, width - n_varying)), table)


def _reduced(whole: Sample, kept: Array, dependent: Array, slopes: Array, table: Table) -> Sample:
    others, slopes, mean = np.delete(whole.space.columns, kept), slopes[kept], whole.mean
    offsets = mean[others] - mean[kept] @ slopes
    notes = (
        _note(table.columns, np.setdiff1d(others, dependent), "is constant", "are constant"),
        _note(table.columns, dependent, "follows from the others", "follow from the others"),
    )
    return Sample(
        whole.rows._replace(columns=kept),
        whole.space._replace(columns=kept, offsets=offsets, slopes=slopes),
        mean[kept],
        whole.variances[kept],
        None if whole.covariance is None else whole.covariance[np.ix_(kept, kept)],
        whole.picked,
        whole.varies[kept],
        tuple(filter(None, notes)),
    )


def _check_range(table: Table, rows: Rows, variances: Array) -> None:
    """A column's squares may vanish in the units of a far larger one."""
    if table.least < 1e-130 * table.largest:
        for column in np.flatnonzero(variances < 1e-290).tolist():
            if np.ptp(rows.by_part(_ends_of, column)) > 0:
                raise ValueError(
                    f"{name_column(table.columns, column)} of X varies 1e145 times less than the "
                    "largest value, which float64 cannot square: standardize X"
                )


def _ends_of(rows: Rows, column: int) -> tuple[float, float]:
    return rows.values[:, column].min(), rows.values[:, column].max()


def _root_of(rows: Rows, mean: Array, spreads: Array) -> Array:
    """The triangular root of the rows' share of the correlations."""
    root: Any = np.zeros((0, len(mean)))
    for block in row_blocks(len(rows.values), max(len(mean) // 16, 1)):
        cells = (rows.cells(block) - mean) / spreads
        cells *= np.sqrt(
            (1 if rows.weights is None else rows.weights[block, None]) / rows.total_weight
        )
        root = np.linalg.qr(np.vstack([root, cells]), "r")
    return np.asarray(root)


def _may_depend(covariance: Array, columns: Array, job: Job) -> bool:
    if len(columns) < len(covariance):
        covariance = covariance[np.ix_(columns, columns)]
    kernel = _kernels.load("mixture", 8)
    share: float = kernel.least_unexplained(covariance, np.empty_like(covariance), job)
    return share < _SUSPECT_SHARE


def _independent(
    rows: Rows, mean: Array, covariance: Array, local: Array
) -> tuple[Array, Array, Array]:
    """The columns to keep, the dependent ones, and the slopes of all that are left out."""
    columns, width = rows.columns, len(mean)
    spreads = np.sqrt(covariance.diagonal()[columns])
    # A covariance has only half the digits that it takes to tell rounding from tight clusters.
    root = np.vstack(rows.by_part(_root_of, mean[columns], spreads))
    rounding = np.finfo(rows.values.dtype).eps * (np.abs(mean + rows.origin)[columns] / spreads + 1)
    slopes = np.zeros((width, width))
    inside: list[int] = []
    basis: Array = np.zeros((len(root), 0))
    inverse: Array = np.zeros((len(columns), len(columns)))  # root @ inverse is the basis
    for i, column in enumerate(columns):
        along = basis.T @ root[:, i]
        along += basis.T @ (root[:, i] - basis @ along)
        rest, factors = root[:, i] - basis @ along, inverse[:, : len(inside)] @ along
        size = np.linalg.norm(rest)
        least = max(
            2 * (rounding[i] + np.abs(factors) @ rounding),
            _LOCAL_SHARE * local[column] ** 0.5 / spreads[i],
        )
        if size > least or not inside:
            inverse[:, len(inside)] = (np.eye(1, len(columns), i)[0] - factors) / size
            basis = np.column_stack([basis, rest / size])
            inside.append(i)
        else:
            slopes[columns, column] = factors * spreads[i] / spreads
    kept = columns[inside]
    return kept, np.setdiff1d(columns, kept), np.delete(slopes, kept, axis=1)


def _note(names: Columns, columns: Array, singular: str, plural: str) -> str:
    if not len(columns):
        return ""
    listed = ", ".join(name_column(names, index) for index in columns[:_MOST_NAMES].tolist())
    more = f" and {len(columns) - _MOST_NAMES} more" if len(columns) > _MOST_NAMES else ""
    fact = singular if len(columns) == 1 else plural
    return f"{listed}{more} {fact}, so the model is fitted to the rest"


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
