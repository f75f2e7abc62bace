from itertools import product

import numpy as np
import pytest
from scipy.special import gammaln

import clusterx as cx
from clusterx.mixture._draws import Draws, largest_r_hat, unswitched

import naive


@pytest.mark.kernel
def test_one_component_has_the_conjugate_posterior():
    X = np.random.default_rng(0).normal(size=(12, 3)) @ np.tri(3) + 5
    scale, mean = np.diag([1.0, 2, 3]), np.array([4.0, 6, 5])
    fit = cx.bayesian_mixture(X, 1, n_draws=20_000, prior=cx.MixturePrior(2, 9, mean, scale), rng=0)
    gap = X.mean(axis=0) - mean
    expected = (scale + 11 * np.cov(X.T) + 24 / 14 * np.outer(gap, gap)) / (9 + 12 - 3 - 1)
    np.testing.assert_allclose(fit.covariances[0], expected, 0.02, 0.02)
    np.testing.assert_allclose(fit.means[0], (X.sum(axis=0) + 2 * mean) / 14, 0, 0.02)
    np.testing.assert_allclose(np.cov(fit.draws["means"][:, 0].T), expected / 14, 0.06, 0.004)


@pytest.mark.kernel
def test_against_the_sum_over_all_assignments():
    """The mixture's posterior mean of sum(proportion x variance) needs no labels."""
    x, logs, values = np.array([-2, -1.4, -0.3, 0.2, 1.1, 2.5, 2.9]), [], []
    for labels in map(np.array, product((0, 1), repeat=7)):
        log = value = 0
        for part in (x[labels == 0], x[labels == 1]):
            count, dof = len(part) + 0.5, len(part) + 4
            scatter = 1.5 + (part**2).sum() - part.sum() ** 2 / count
            log += (
                gammaln(len(part) + 1)
                + gammaln(dof / 2)
                - dof / 2 * np.log(scatter)
                - np.log(count) / 2
            )
            value += (len(part) + 1) / 9 * scatter / (dof - 2)
        logs.append(log)
        values.append(value)
    fit = cx.bayesian_mixture(
        x, 2, n_draws=40_000, prior=cx.MixturePrior(0.5, 4, [0], [[1.5]]), rng=0
    )
    spreads = (fit.draws["proportions"] * fit.draws["covariances"][..., 0, 0]).sum(axis=1)
    assert spreads.mean() == pytest.approx(np.average(values, weights=np.exp(logs)), 0.02)


@pytest.mark.kernel
def test_draws_probabilities_and_intervals():
    data = cx.datasets.clustered(9001, 3, 3)
    fit, best = (
        cx.bayesian_mixture(data.X, 3, n_draws=200, rng=0),
        cx.gaussian_mixture(data.X, 3, rng=0),
    )
    low, high = fit.interval("means")
    assert ((low < best.means) & (best.means < high) & (high - low < 0.3)).all()
    draws = zip(
        *(fit.draws[name][::4] for name in ("proportions", "means", "covariances")), strict=True
    )
    scores = np.array([naive.weighted_log_densities(data.X, *draw) for draw in draws])
    totals = np.logaddexp.reduce(scores, axis=2, keepdims=True)
    np.testing.assert_allclose(fit.draws["loglik"][::4], totals.sum(axis=(1, 2)), 1e-9)
    np.testing.assert_allclose(
        fit.predict_proba(data.X), np.exp(scores - totals).mean(axis=0), 0, 1e-7
    )
    assert fit.converged


def test_tight_clusters_far_apart_keep_their_spread():
    X = np.random.default_rng(0).normal(size=(200, 2)) + 1000 * (np.arange(200)[:, None] % 2)
    np.testing.assert_allclose(
        cx.bayesian_mixture(X, 2, rng=0).covariances, [np.eye(2)] * 2, 0, 0.5
    )


def test_label_switching_is_undone():
    generator = np.random.default_rng(0)
    orders = generator.permuted(np.tile([0, 1, 2], (50, 1)), axis=1)
    means = (np.array([0.0, 0, 5])[orders] + generator.normal(0, 0.1, (50, 3)))[..., None]
    factors = np.array([1.0, 0.2, 1])[orders][..., None, None]
    undone = unswitched(Draws(np.full((50, 3), 1 / 3), means, factors), 0)
    assert np.ptp(undone.factors, axis=0).max() == 0
    assert np.ptp(undone.means, axis=0).max() < 1


def test_r_hat_tells_chains_that_differ():
    values = np.random.default_rng(0).normal(size=(1000, 2))
    assert largest_r_hat(values, 4) < 1.02
    values[:250, 1] += 2
    assert largest_r_hat(values, 4) > 1.3
