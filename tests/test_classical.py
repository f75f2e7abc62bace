"""What the classical methods must all do with their defaults."""

import numpy as np
import pytest
from sklearn.datasets import make_circles

import clusterx as cx

METHODS = {
    **{
        name: lambda X, k, name=name: getattr(cx, name)(X, k, rng=0)
        for name in ("isodata", "bisecting_kmeans", "minibatch_kmeans", "genetic_kmeans", "cure")
    },
    "chameleon": lambda X, k: cx.chameleon(X, k, rng=0),
    "bayesian_mixture": lambda X, k: cx.bayesian_mixture(X, k, rng=0),
    "leader": lambda X, k: cx.leader(X, 7),
    "birch": lambda X, k: cx.birch(X, 1, k=k),
    **{
        name: lambda X, k, name=name: getattr(cx, name)(X)
        for name in ("maxmin", "denclue", "sting", "wavecluster", "clique")
    },
}
CENTERS = np.array([[0, 0, 0], [14, 2, 5], [3, 15, 9], [16, 17, -4]])


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize(("n", "d", "k"), [(300, 2, 3), (4000, 2, 4), (2000, 3, 4)])
@pytest.mark.parametrize("origin", [0, 1.7e9])
def test_plain_clusters_are_found(name, n, d, k, origin):
    generator = np.random.default_rng(n)
    truth = generator.integers(k, size=n)
    fit = METHODS[name](CENTERS[truth, :d] + generator.normal(size=(n, d)) + origin, k)
    assert cx.compare(fit, truth).ari >= 0.95
    assert f"{n:,} rows in {k} clusters" in fit.summary()


@pytest.mark.parametrize("name", ["chameleon", "sting", "wavecluster", "denclue"])
@pytest.mark.parametrize("n", [1500, 10_000])
def test_two_rings_are_separated(name, n):
    X, truth = make_circles(n, noise=0.04, factor=0.45, random_state=0)
    assert cx.compare(METHODS[name](X, 2), truth).ari >= 0.95


@pytest.mark.parametrize("name", sorted(METHODS.keys() - {"bayesian_mixture", "clique"}))
@pytest.mark.parametrize("X", [[[3.0, 1.0]], [[0.0, 1.0], [9.0, 0.5]]])
def test_one_row_and_two(name, X):
    assert len(METHODS[name](X, len(X)).labels) == len(X)


@pytest.mark.parametrize(
    "name",
    [
        "isodata",
        "bisecting_kmeans",
        "minibatch_kmeans",
        "genetic_kmeans",
        "cure",
        "chameleon",
        "birch",
    ],
)
def test_too_few_distinct_rows(name):
    with pytest.raises(ValueError, match="only 2 distinct"):
        METHODS[name]([[0]] * 6 + [[5]] * 6, 3)
