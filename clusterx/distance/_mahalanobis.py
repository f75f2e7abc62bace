"""Mahalanobis distance, as Euclidean distance between whitened rows."""

import math
from typing import Any, NamedTuple, NoReturn

import numpy as np

from clusterx import _kernels
from clusterx._base.cells import FLOAT64, converted, name_column
from clusterx._base.gate import Table, as_table, matched
from clusterx._base.job import Job
from clusterx._base.scales import check_spreads, check_subtractable
from clusterx._base.types import Array
from clusterx._kernels import whitening as kernel
from clusterx.distance._engine import Prepared, Recipe, row_products
from clusterx.distance._recipes import both

_SINGULAR = 1e-13  # an eigenvalue of the correlations, relative to the largest
_PLAINLY_REGULAR = 1e6
_FEW_COLUMNS = 64
_FARTHEST = 1e150  # so that squares can be summed
_ASYMMETRY = 1e-6
_ROUNDING_OVER_PROMISE = 4e-6  # of float64, over a relative error of 1e-10


class Learned(NamedTuple):
    """A covariance in a form that cannot overflow."""

    deviations: Array
    correlations: Array


def learned(y: Table, job: Job) -> Learned:
    _, centered, reach = _centered(y)
    return Learned(*_learn(centered, reach, y, job))


def _centered(y: Table) -> list[Array]:
    check_subtractable(y)
    return kernel.centered(converted(y.values, FLOAT64))


def prepare(covariance: Any, x: Table, y: Table, job: Job) -> Prepared:
    check_subtractable(x)
    center, centered, reach = _centered(y)
    if isinstance(covariance, Learned):
        deviations, correlations = covariance
    elif covariance is None:
        deviations, correlations = _learn(centered, reach, y, job)
    else:
        deviations, correlations = _given(covariance, y, job)
    whitening = _whitening(correlations, y, job) / deviations

    def whiten(table: Table) -> Array:
        rows = converted(table.values, FLOAT64)
        gaps = centered if table is y else rows - center
        whitened = row_products(gaps, whitening, job)
        if table is not y or covariance is not None:
            _check_in_reach(whitened, table)
        return np.concatenate([whitened, rows], axis=1)

    least = _ROUNDING_OVER_PROMISE * math.sqrt(y.width) * kernel.longest_sum(whitening, reach)
    recipe = Recipe(
        "squares", y.width, "root", redo="whitened_gap", least_trusted=least, parameters=whitening
    )
    return both(x, y, whiten, recipe)


def _check_in_reach(whitened: Array, table: Table) -> None:
    if not np.maximum.reduce(np.abs(whitened), None) < _FARTHEST:
        row = int(np.argmin(np.abs(whitened).max(axis=1) < _FARTHEST))
        raise ValueError(f"row {row} of {table.name} is over {_FARTHEST:g} deviations out")


def _learn(centered: Array, reach: Array, y: Table, job: Job) -> tuple[Array, Array]:
    if y.n_rows <= y.width:
        raise ValueError(
            f"the covariance of {y.name} is singular: {y.width} columns need at least "
            f"{y.width + 1} rows, not {y.n_rows}. Pass cx.Mahalanobis(covariance)."
        )
    if np.count_nonzero(reach) < y.width:
        _refuse(y, reach == 0, "constant")
    check_spreads(reach, y)
    scaled = kernel.scaled_columns(centered, reach)
    deviations, correlations = kernel.split(row_products(scaled, scaled, job), y.n_rows - 1)
    return deviations * reach, correlations


def _given(covariance: Any, y: Table, job: Job) -> tuple[Array, Array]:
    table = as_table(covariance, "covariance", job)
    if table.values.shape != (y.width, y.width):
        raise ValueError(
            f"covariance must have shape {(y.width, y.width)}, not {table.values.shape}"
        )
    # A frame's rows are taken to be in the order of its columns, and move with them.
    table = matched(table, y.name, y.columns, y.width)._replace(columns=table.columns)
    table = matched(table._replace(values=table.values.T), y.name, y.columns, y.width)
    matrix = converted(table.values, FLOAT64)
    if not (matrix.diagonal() > 0).all():
        _refuse(y, matrix.diagonal() <= 0, "without a positive variance")
    deviations, correlations = kernel.split(matrix, 1)
    if np.abs(correlations - correlations.T).max() > _ASYMMETRY:
        raise ValueError("covariance must be symmetric")
    return deviations, correlations


def _whitening(correlations: Array, y: Table, job: Job) -> Array:
    """Working on correlations keeps the test for singularity free of units."""
    if y.width <= _FEW_COLUMNS:
        root, entries = np.empty(correlations.shape), np.ascontiguousarray(correlations, float)
        is_positive = _kernels.load("mixture", 8).least_unexplained(entries, root, job) > 0
        # Its squares sum to the inverse eigenvalues.
        if is_positive and np.vdot(root, root) < _PLAINLY_REGULAR:
            return root
    eigenvalues, eigenvectors = np.linalg.eigh(correlations)
    least = _SINGULAR * eigenvalues[-1]
    if eigenvalues[0] < -1e3 * least:
        raise ValueError("covariance must be positive definite, but has a negative eigenvalue")
    if eigenvalues[0] <= least:
        null_space = eigenvectors[:, eigenvalues <= least]
        _refuse(y, np.abs(null_space).max(axis=1) > 1e-6, "linearly dependent")
    return np.ascontiguousarray((eigenvectors / np.sqrt(eigenvalues)).T)


def _refuse(y: Table, is_at_fault: Array, fault: str) -> NoReturn:
    names = [name_column(y.columns, int(index)) for index in np.flatnonzero(is_at_fault)]
    raise ValueError(
        f"the covariance is singular: {', '.join(names)} {'is' if len(names) == 1 else 'are'} "
        f"{fault}. Leave out what adds nothing."
    )
