"""Exact changes of unit, which keep squares in range."""

import math

import numpy as np

from clusterx._base.cells import name_column
from clusterx._base.gate import Table
from clusterx._base.types import Array

LEAST_LENGTH, MOST_LENGTH = 1e-290, 1e290  # whose sums and reciprocals float64 still holds


def power_of_two(largest: float, exponent: int) -> float:
    """What brings `largest` just under 2^exponent. Multiplying by it is exact."""
    return math.ldexp(1, min(exponent - math.frexp(largest)[1], 1000))


def check_subtractable(table: Table) -> None:
    """For a method that works on gaps in the table's own units."""
    if table.largest > MOST_LENGTH:
        raise ValueError(
            f"{table.name} holds {table.largest:g}, over the limit of {MOST_LENGTH:g}: rescale it"
        )


def check_spreads(spreads: Array, table: Table) -> None:
    """Each column's must be 0, or have a reciprocal."""
    if (
        table.least < 1e20 * LEAST_LENGTH
        and (is_tiny := (spreads > 0) & (spreads < LEAST_LENGTH)).any()
    ):
        raise ValueError(
            f"{name_column(table.columns, int(is_tiny.argmax()))} of {table.name} varies by less "
            f"than {LEAST_LENGTH:g}: rescale it"
        )


def scale_for_squares(largest: float) -> float:
    """1, unless squares of such values could leave the range of float64."""
    return 1.0 if 1e-50 < largest < 1e50 else power_of_two(largest, 0)


def scaled_rows(table: Table) -> tuple[Array, float]:
    """Dense float64 rows, and their scale."""
    if (scale := scale_for_squares(table.largest)) == 1:
        return np.asarray(table.values, float), scale
    return np.multiply(table.values, scale, dtype=float), scale
