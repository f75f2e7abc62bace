"""A table's moments, and which of its columns are constant or follow from the others."""

from typing import Any

import numpy as np

from clusterx import _kernels
from clusterx._base.cells import Columns, name_column, row_blocks
from clusterx._base.covariance import Elsewhere, Rows, mean_and_covariance
from clusterx._base.gate import Table
from clusterx._base.job import Job
from clusterx._base.scales import power_of_two
from clusterx._base.types import Array
from clusterx.mixture._space import Sample, Space

_SAMPLED_ROWS = 255
WIDEST_RANGE = 1e-130  # of magnitudes, within which no column's squares can vanish
SUSPECT_SHARE = 1e-6  # of a column's variance, left by the columns before it
_LOCAL_SHARE = 1e-5  # of a column's local spread, under which a residual is rounding
_MOST_NAMES = 8


def sampled_step(n: int) -> int:
    return n // _SAMPLED_ROWS + 1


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
    step = sampled_step(n)
    few = table.values[::step] if elsewhere is None else elsewhere.take(np.arange(0, n, step))[0]
    kernel = _kernels.load("mixture", 8)
    origin, columns = kernel.central_row(few, scale), np.arange(width)
    total = elsewhere.total_weight if elsewhere else n if weights is None else float(weights.sum())
    rows = Rows(table.values, columns, scale, origin, weights, total, elsewhere).bound()
    mean, second = mean_and_covariance(rows, finds_dependence, job)
    varies, n_varying, variances = kernel.find_varying(second, origin)
    if table.least < WIDEST_RANGE * table.largest:
        _check_range(table, rows, second.diagonal() if finds_dependence else second)
    if not (n_varying or keeps_all):
        raise ValueError("X has only 1 distinct row, which has no density")
    whole = Sample(
        rows,
        Space(columns, scale, origin, np.empty(0), np.empty((width, 0))),
        mean,
        variances,
        second if finds_dependence else None,
        few,
        varies,
    )
    if keeps_all:
        return whole
    kept = columns if n_varying == width else columns[varies]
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
    return share < SUSPECT_SHARE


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
