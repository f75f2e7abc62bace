"""A mixture's posterior draws: undoing label switching, and judging whether the chains agree."""

from typing import NamedTuple

import numpy as np

from clusterx._base.extras import require
from clusterx._base.types import Array


class Draws(NamedTuple):
    """By draw and component, in the model's units."""

    proportions: Array
    means: Array
    factors: Array  # the inverse Cholesky factors of the covariances


def covariances_of(factors: Array) -> Array:
    roots = np.linalg.inv(factors)
    covariances: Array = roots @ roots.swapaxes(-1, -2)
    return covariances


def unswitched(draws: Draws, pivot: int) -> Draws:
    """Give each draw the order of components under which the pivot's rows are likeliest."""
    (count, k), means = draws.proportions.shape, draws.means[pivot]
    spreads = covariances_of(draws.factors[pivot]).reshape(k, -1)
    precisions = draws.factors.swapaxes(-1, -2) @ draws.factors
    peaks = np.log(draws.factors.diagonal(0, -1, -2)).sum(axis=2)
    peaks += np.log(np.maximum(draws.proportions, 1e-300))
    costs = (precisions.reshape(count, k, -1) @ spreads.T).swapaxes(1, 2) / 2 - peaks[:, None]
    for j, mean in enumerate(means):
        whitened = np.einsum("tjab,tjb->tja", draws.factors, draws.means - mean)
        costs[:, j] += np.einsum("tja,tja->tj", whitened, whitened) / 2
    orders = costs.argmin(axis=2)
    for draw in np.flatnonzero((np.sort(orders) != np.arange(k)).any(axis=1)):
        match = require("scipy.optimize", "sparse", "bayesian_mixture").linear_sum_assignment
        orders[draw] = match(draws.proportions[pivot, :, None] * costs[draw])[1]
    return Draws(*(part[np.arange(count)[:, None], orders] for part in draws))


def largest_r_hat(values: Array, n_chains: int) -> float:
    """Gelman and Rubin's ratio on the halves of the chains, for draws x quantities."""
    chains = values.reshape(n_chains, -1, values.shape[1])
    length = chains.shape[1] // 2
    halves = np.concatenate([chains[:, :length], chains[:, -length:]])
    within, between = (
        halves.var(axis=1, ddof=1).mean(axis=0),
        halves.mean(axis=1).var(axis=0, ddof=1),
    )
    return float(np.sqrt(1 - 1 / length + between[within > 0] / within[within > 0]).max(initial=0))
