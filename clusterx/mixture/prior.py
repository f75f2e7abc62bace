"""The conjugate prior of a Gaussian mixture."""

import dataclasses
import math
from typing import Any, NamedTuple

import numpy as np

from clusterx._base.arguments import real_number
from clusterx._base.gate import as_table
from clusterx._base.job import Job
from clusterx._base.types import Array
from clusterx.mixture._space import Sample


@dataclasses.dataclass(frozen=True, eq=False)
class MixturePrior:
    """A normal-inverse-Wishart prior on each component. EM then finds the posterior's mode.

    Parameters
    ----------
    shrinkage : float
        How many rows the prior mean counts for.
    dof : float, optional
        The degrees of freedom, above d - 1. The default is d + 2.
    mean : array of shape (d,), optional
        The default is that of the rows.
    scale : array of shape (d, d), optional
        Positive definite. The default is the rows' covariance over k^(2 / d).

    References
    ----------
    C. Fraley and A. E. Raftery (2007), Bayesian regularization for normal mixture estimation and
    model-based clustering.

    Examples
    --------
    >>> fit = cx.gaussian_mixture([0, 0, 0, 9, 9, 9], 2, prior=cx.MixturePrior(0, scale=[[3]]))
    >>> fit.covariances.ravel().round(3)
    array([0.333, 0.333])
    """

    shrinkage: float = 0.01
    dof: float | None = None
    mean: Any = None
    scale: Any = None

    def __post_init__(self) -> None:
        if not 0 <= real_number(self.shrinkage, "shrinkage") < math.inf:
            raise ValueError(f"shrinkage must be finite and not negative, not {self.shrinkage}")


class MadeUpRows(NamedTuple):
    """A prior as the kernel takes it, in the model's units. Its scatter is scatter x factor."""

    count: float  # type: ignore[assignment]
    scatter: Array
    factor: float
    mean_count: float
    mean: Array


def _sized(scatter: Array, is_full: bool) -> Array:
    return np.ascontiguousarray(scatter if scatter.ndim == 1 + is_full else np.diag(scatter))


def weak_prior(sample: Sample, k: int, is_full: bool) -> MadeUpRows:
    """One row's worth of each column's local variance, and no pull on the means."""
    count = min(sample.rows.total_weight / len(sample.rows.values), 1)
    scatter = _sized(sample.local_variances, is_full)
    return MadeUpRows(count, scatter, count * k ** (-2 / len(sample.mean)), 0, sample.mean)


def made_up_rows(
    prior: MixturePrior, sample: Sample, k: int, is_full: bool, job: Job
) -> MadeUpRows:
    space, n, d = sample.space, sample.rows.total_weight, len(sample.mean)
    dof = d + 2 if prior.dof is None else real_number(prior.dof, "dof")
    if not d - 1 < dof < math.inf:
        raise ValueError(f"the prior's dof must be finite and above {d - 1}, not {dof}")
    mean, width = sample.mean, len(space.origin)
    if prior.mean is not None:
        given = _checked(prior.mean, "mean", (width, 1), job).ravel()
        mean = (given * space.scale - space.origin)[space.columns]
    if prior.scale is None:
        has_full_rank = sample.covariance is not None and len(sample.rows.values) > d + 1
        scatter: Any = sample.covariance if has_full_rank else sample.variances
        factor = k ** (-2 / d) * (n / (n - 1) if n > 1 else 1)
    else:
        given = _checked(prior.scale, "scale", (width, width), job)
        scatter, factor = given[np.ix_(space.columns, space.columns)] * space.scale * space.scale, 1
        _check_definite(scatter)
        scatter = (scatter + scatter.T) / 2
    return MadeUpRows(dof + d + 2, _sized(scatter, is_full), factor, prior.shrinkage, mean)


def _checked(values: Any, name: str, shape: tuple[int, int], job: Job) -> Array:
    cells: Array = as_table(values, f"the prior's {name}", job).values.astype(float)
    if cells.shape != shape:
        wanted = shape if name == "scale" else shape[:1]
        raise ValueError(f"the prior's {name} must have shape {wanted}, not {np.shape(values)}")
    return cells


def _check_definite(scatter: Array) -> None:
    if (scatter.diagonal() > 0).all():
        spreads = np.sqrt(scatter.diagonal())
        scaled = scatter / spreads / spreads[:, None]
        if np.abs(scaled - scaled.T).max() < 1e-6 and np.linalg.eigvalsh(scaled)[0] > 0:
            return
    raise ValueError("the prior's scale must be symmetric and positive definite")
