import tracemalloc

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components

import clusterx as cx

import frozen
import naive
from registry import assert_same_bits


@frozen.cases("dbscan")
def test_against_r(X, params, expected):
    fit = cx.dbscan(X, params["eps"], min_samples=params["min_pts"], metric="euclidean")
    assert np.flatnonzero(fit.core).tolist() == expected["core"]
    settled = np.setdiff1d(np.arange(len(X)), expected["contested"])
    labels = np.array(expected["labels"])
    assert naive.same_partition(fit.labels[settled], labels[settled])
    np.testing.assert_array_equal(fit.labels < 0, labels < 0)


@pytest.mark.kernel
@pytest.mark.parametrize("seed", range(60))
def test_against_the_definition(seed):
    generator = np.random.default_rng(seed)
    metric = ["euclidean", "manhattan", "chebyshev", "haversine", "cosine", "canberra"][seed % 6]
    d = 2 if metric == "haversine" else generator.choice([2, 3, 6, 40])
    X = cx.datasets.clustered(generator.integers(70, 900), d, 5, rng=seed).X
    X = (np.round(2 * X) + 0.5 if seed % 4 < 2 else X) / 64
    weights = generator.integers(0, 4, len(X)) if seed % 5 == 0 else None
    D, min_samples = cx.cdist(X, X, metric), int(generator.choice([1, 2, 5, 30]))
    eps = np.quantile(D[D > 0], generator.choice([0.002, 0.01, 0.05, 0.6]), method="nearest")
    labels, core = naive.dbscan(
        D, eps, min_samples, np.ones(len(X)) if weights is None else weights
    )
    for given, name in ((X, metric), (D, "precomputed")):
        fit = cx.dbscan(given, eps, min_samples=min_samples, metric=name, weights=weights)
        np.testing.assert_array_equal(fit.core, core)
        np.testing.assert_array_equal(fit.labels, labels)
        np.testing.assert_array_equal(fit.predict(given), labels)
        assert fit.k == labels.max() + 1


@pytest.mark.kernel
@pytest.mark.parametrize("d", [1, 2, 3, 7])
@pytest.mark.parametrize("min_samples", [3, 25])
def test_a_large_table_against_tiles(d, min_samples, monkeypatch):
    X = np.round(cx.datasets.clustered(12_000, d, 12).X * 30)
    eps = max(
        np.quantile(
            cx.k_distances(X + np.arange(12_000)[:, None] * 1e-9, min_samples).distances, 0.7
        )
        // 1,
        1,
    )
    fit = cx.dbscan(X, eps, min_samples=min_samples, n_threads=2)
    monkeypatch.setattr("clusterx.density.dbscan.suits_tree", lambda *_, **__: False)
    assert_same_bits(fit, cx.dbscan(X, eps, min_samples=min_samples, n_threads=2))


def test_row_order_matters_only_for_contested_rows():
    X = np.random.default_rng(0).integers(0, 12, (120, 2))
    fit = cx.dbscan(X, 1, min_samples=4)
    to_core = np.where(fit.core, cx.cdist(X, X), np.inf)
    settled = np.array([len(set(fit.labels[line == line.min()])) == 1 for line in to_core])
    assert fit.k > 2
    for seed in range(20):
        order = np.random.default_rng(seed).permutation(120)
        labels = cx.dbscan(X[order], 1, min_samples=4).labels[np.argsort(order)]
        assert naive.same_partition(labels[settled], fit.labels[settled])


def test_timestamps():
    T = np.array([[0], [1], [2], [10], [11], [12]]) + 1.7e9
    assert cx.dbscan(T, 1.5, min_samples=2).labels.tolist() == [0, 0, 0, 1, 1, 1]


@pytest.mark.parametrize("metric", ["euclidean", "canberra"])
def test_memory_does_not_grow_with_eps(metric):
    X = np.random.default_rng(0).random((8000, 2))
    tracemalloc.start()
    assert cx.dbscan(X, 2, metric=metric).k == 1
    assert tracemalloc.get_traced_memory()[1] < 3e6
    tracemalloc.stop()


@pytest.mark.parametrize(("d", "metric"), [(2, None), (40, None), (3, "canberra")])
def test_a_million_equal_rows(d, metric):
    assert cx.dbscan(np.ones((1_000_000, d)), 1, metric=metric).sizes.tolist() == [1_000_000]


def test_all_noise():
    fit = cx.dbscan([[0], [5], [9]], 1, min_samples=2)
    assert (fit.k, fit.predict([[0]]).tolist()) == (0, [-1])
    assert "3 of them noise" in fit.summary()


def test_the_suggested_eps_finds_plain_clusters():
    generator, truth = np.random.default_rng(0), np.arange(3000) % 3
    X = generator.normal(size=(3000, 2)) + 15 * truth[:, None]
    X[:60] = generator.uniform(-20, 50, (60, 2))
    curve = cx.k_distances(X, 10)
    np.testing.assert_array_equal(curve.distances, np.sort(np.sort(cx.cdist(X, X))[:, 9]))
    assert cx.compare(cx.dbscan(X, curve.eps, min_samples=10).labels[60:], truth[60:]).ari > 0.9


def test_in_a_batch():
    tables = [cx.datasets.clustered(n, 2, 3, rng=n).X for n in (30, 400, 90)]
    for fit, table, eps in zip(
        cx.batch.dbscan(tables, [2, 0.5, 1]), tables, [2, 0.5, 1], strict=True
    ):
        assert_same_bits(fit, cx.dbscan(table, eps))
        np.testing.assert_array_equal(fit.predict(table), fit.labels)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(({"eps": eps}, "eps must be positive and finite") for eps in (0, -1, np.inf, np.nan)),
        ({"min_samples": 6}, "min_samples is 6, but X has only 5 rows"),
        ({"weights": [0.1] * 5}, "the weights sum to 0.5"),
        ({"metric": "haversine"}, "radians"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ValueError, match=message):
        cx.dbscan(np.arange(10.0).reshape(5, 2) * 9, **{"eps": 1} | options)


@pytest.mark.kernel
@pytest.mark.parametrize("share", [0.002, 0.02, 0.5])
def test_few_and_many_near_pairs_in_wide_rows(share):
    """Few are kept from one sweep, and many are not."""
    X = np.random.default_rng(0).integers(0, 3, (1500, 30)).astype(float)
    D = cx.cdist(X, X)
    eps = np.quantile(D, share)
    is_near = eps >= D
    least = int(np.median(is_near.sum(axis=1)))
    fit, found = cx.dbscan(X, eps, min_samples=least), cx.within_radius(X, eps)
    np.testing.assert_array_equal(fit.core, is_near.sum(axis=1) >= least)
    np.testing.assert_array_equal(fit.predict(X), fit.labels)
    assert fit.k == connected_components(is_near[fit.core][:, fit.core])[0]
    np.fill_diagonal(D, np.inf)
    expected = [row.argsort(kind="stable")[: np.sum(row <= eps)] for row in D]
    np.testing.assert_array_equal(found.indices, np.concatenate(expected))
