"""Metric names, and the metrics that have parameters."""

import dataclasses
import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from clusterx._base.arguments import one_of, real_number

GOWER_TYPES = ("interval", "ordinal", "nominal", "symmetric", "asymmetric")


@dataclasses.dataclass(frozen=True)
class Minkowski:
    """The p-th root of the summed p-th powers of absolute differences.

    Parameters
    ----------
    p : float
        Above 0, or infinity. Below 1 the triangle inequality does not hold.

    Examples
    --------
    >>> cx.pdist([[0, 0], [4, 9]], cx.Minkowski(0.5)).round(9)
    array([25.])
    """

    p: float

    def __post_init__(self) -> None:
        if not real_number(self.p, "p") > 0:
            raise ValueError(f"Minkowski's p must be above 0, not {self.p}")


@dataclasses.dataclass(frozen=True, eq=False)
class Mahalanobis:
    """Euclidean distance after undoing a covariance.

    Parameters
    ----------
    covariance : array of shape (d, d), optional
        The covariance itself, not its inverse. The default is the sample covariance (divisor
        n - 1) of ``X`` in `pdist`, and of ``Y`` in `cdist`.

    Examples
    --------
    >>> cx.pdist([[0, 0], [6, 4]], cx.Mahalanobis([[4, 0], [0, 1]]))
    array([5.])
    """

    covariance: Any = None


@dataclasses.dataclass(frozen=True, eq=False)
class Gower:
    """A weighted mean of differences over columns of mixed types, skipping missing cells.

    Parameters
    ----------
    types : sequence or mapping, optional
        A type per column, or a mapping from some column names (positions, for an array) to
        types: ``interval``, ``ordinal``, ``nominal``, ``symmetric`` or ``asymmetric``. By
        default numbers and dates are interval, ordered categories ordinal, booleans symmetric,
        and the rest nominal.
    column_weights : sequence or mapping, optional
        Given in the same way. The default weight is 1.

    References
    ----------
    J. C. Gower (1971), A general coefficient of similarity and some of its properties.

    Examples
    --------
    >>> cx.pdist([[1, "red"], [2, "red"], [5, "blue"]], cx.Gower(column_weights=[1, 3]))
    array([0.0625, 1.    , 0.9375])
    """

    types: Sequence[str] | Mapping[Hashable, str] | None = None
    column_weights: Any = None


@dataclasses.dataclass(frozen=True)
class SkipMissing:
    """A metric over the columns that both rows have, as in R's ``dist``.

    Sums are scaled by columns / usable columns. A pair without a usable column is NaN.

    Parameters
    ----------
    metric : str or Minkowski
        ``euclidean``, ``sqeuclidean``, ``manhattan``, ``chebyshev``, ``canberra``, ``jaccard``,
        ``hamming`` or a `Minkowski`.

    Examples
    --------
    >>> cx.pdist([[0, np.nan], [3, 4]], cx.SkipMissing("manhattan"))
    array([6.])
    """

    metric: str | Minkowski | None = None

    def __post_init__(self) -> None:
        inner = resolve(self.metric)
        if not isinstance(inner, Minkowski) and inner not in _CAN_SKIP_MISSING:
            raise ValueError(
                f"SkipMissing takes {', '.join(_CAN_SKIP_MISSING)} or a Minkowski, "
                f"not {self.metric!r}"
            )


type Metric = str | Minkowski | Mahalanobis | Gower | SkipMissing

_CAN_SKIP_MISSING = (
    "euclidean",
    "sqeuclidean",
    "manhattan",
    "chebyshev",
    "canberra",
    "jaccard",
    "hamming",
)
_NAMES: dict[str, Metric] = {
    **{name: name for name in _CAN_SKIP_MISSING},
    "cityblock": "manhattan",
    "cosine": "cosine",
    "abs_cosine": "abs_cosine",
    "correlation": "correlation",
    "abs_correlation": "abs_correlation",
    "sqrt_correlation": "sqrt_correlation",
    "haversine": "haversine",
    "mahalanobis": Mahalanobis(),
    "gower": Gower(),
}
_NAMED_POWERS: dict[float, str] = {1: "manhattan", 2: "euclidean", math.inf: "chebyshev"}


def resolve(metric: Metric | None) -> Metric:
    """One spelling for each metric."""
    if metric is None:
        return "euclidean"
    if isinstance(metric, str):
        if metric == "minkowski":
            raise ValueError("the Minkowski metric needs its exponent: pass cx.Minkowski(p)")
        if metric == "precomputed":
            raise ValueError('metric="precomputed" does not apply: this call needs the rows')
        return _NAMES[one_of(metric, "metric", _NAMES)]
    if isinstance(metric, Minkowski):
        return _NAMED_POWERS.get(metric.p, metric)
    if isinstance(metric, Mahalanobis | Gower | SkipMissing):
        return metric
    raise TypeError(
        f"metric must be a name, or a Minkowski, Mahalanobis, Gower or SkipMissing, not {metric!r}"
    )
