"""The mean and covariance of rows, in one pass, wherever they lie."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from clusterx import _kernels
from clusterx._base.job import Job
from clusterx._base.types import Array
from clusterx._kernels.records import quick


class Elsewhere(Protocol):
    """Rows on other machines. The kernel also calls their `answer`."""

    @property
    def total_weight(self) -> float: ...

    def take(self, rows: Array) -> tuple[Array, Array | None]:
        """The values and weights of a few, in rising order."""

    def bound(self, rows: Rows, variances: Array | None) -> Self:
        """In the units of `rows`. With the columns' variances, they serve a fit and its start."""

    def by_part(self, rows: Rows, function: Callable[..., Any], *others: Any) -> list[Any]: ...


@quick
class Rows(NamedTuple):
    """As the kernels read them: the model's `columns` of values x scale - origin."""

    values: Array
    columns: Array
    scale: float
    origin: Array
    weights: Array | None
    total_weight: float
    elsewhere: Elsewhere | None = None  # `values` then has only their shape

    def take(self, rows: Array) -> Rows:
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

    def bound(self, variances: Array | None = None) -> Rows:
        if self.elsewhere is None:
            return self
        return self._replace(elsewhere=self.elsewhere.bound(self, variances))

    def cells(self, rows: slice = slice(None)) -> Array:
        scaled = np.multiply(self.values[rows][:, self.columns], self.scale, dtype=float)
        cells: Array = scaled - self.origin[self.columns]
        return cells


def mean_and_covariance(rows: Rows, is_full: bool, job: Job) -> tuple[Array, Array]:
    """The mean, and the covariance or its diagonal. For the former, values may lie by column."""
    job.sized(rows.values.size * (len(rows.columns) / 2 * is_full + 16))
    found: tuple[Array, Array] = _kernels.load("mixture", 8).sum_rows(rows, is_full, job)
    return found
