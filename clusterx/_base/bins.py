"""The occupied cells of a grid over dense rows."""

from typing import NamedTuple

import numpy as np

from clusterx import _kernels
from clusterx._base.gate import Table
from clusterx._base.job import Job
from clusterx._base.moments import column_moments
from clusterx._base.scales import LEAST_LENGTH, check_subtractable
from clusterx._base.types import Array, Labels
from clusterx._kernels.records import quick


@quick
class Statistics(NamedTuple):
    """Of the rows in each cell. All but the counts are also by column."""

    counts: Array
    means: Array
    deviations: Array  # standard ones, with the divisor n
    least: Array
    largest: Array


def column_ends(table: Table, job: Job) -> Array:
    """Each column's least and largest value."""
    check_subtractable(table)
    return column_moments(table.values, None, job)[:2]


def occupied(
    values: Array, lows: Array, side: float, factors: Array, job: Job
) -> tuple[Labels, Array]:
    """Each row's cube, numbered by their first rows, and the cubes' keys: coordinates @ factors."""
    if side < LEAST_LENGTH:
        raise ValueError(
            f"cells of size {side:g} are under the limit of {LEAST_LENGTH:g}: rescale X"
        )
    found: tuple[Labels, Array] = _kernels.load("binning", 8).occupied(
        values, lows, side, factors, job.sized(10 * values.size)
    )
    return found


def statistics(values: Array, cells: Labels, n_cells: int, side: float) -> Statistics:
    counts, found = np.zeros(n_cells, np.int64), np.empty((4, n_cells, values.shape[1]))
    _kernels.load("binning", 8).describe_cells(values, cells, side, counts, found)
    return Statistics(counts, found[0], found[1], found[2], found[3])
