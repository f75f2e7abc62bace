"""Exact changes of unit, which keep squares in range."""

import math

import numpy as np

from clusterx._base.gate import Table
from clusterx._base.types import Array


def power_of_two(largest: float, exponent: int) -> float:
    """What brings `largest` just under 2^exponent. Multiplying by it is exact."""
    return math.ldexp(1, min(exponent - math.frexp(largest)[1], 1000))


def scaled_rows(table: Table) -> tuple[Array, float]:
    """Dense float64 rows and their scale, which is 1 unless their squares could leave its range."""
    if 1e-50 < table.largest < 1e50:
        return np.asarray(table.values, float), 1.0
    scale = power_of_two(table.largest, 0)
    return np.multiply(table.values, scale, dtype=float), scale
