import numpy as np
import pytest
from sklearn.cluster import HDBSCAN

import clusterx as cx
from clusterx.distance import _search

import frozen
import naive
from registry import assert_same_bits


@frozen.cases("hdbscan")
def test_against_r(X, params, expected):
    fit = cx.hdbscan(X, min_cluster_size=params["min_pts"], metric="euclidean")
    np.testing.assert_allclose(fit.tree.heights, expected["mst_weights"], 1e-10)
    if not expected["ambiguous"]:
        np.testing.assert_array_equal(fit.labels, naive.by_first_row(np.array(expected["labels"])))


@pytest.mark.kernel
@pytest.mark.parametrize("seed", range(36))
@pytest.mark.parametrize("rows_in_cache", [0, 256])
def test_against_the_definition(seed, rows_in_cache, monkeypatch):
    limits = dict.fromkeys([False, True], rows_in_cache)
    monkeypatch.setattr("clusterx.density.hdbscan._ROWS_IN_CACHE", limits)
    monkeypatch.setattr(_search, "_FEW_COLUMNS", rows_in_cache)
    generator = np.random.default_rng(seed)
    metric = ["euclidean", "manhattan", "chebyshev", "haversine", "cosine", "canberra"][seed % 6]
    X = cx.datasets.clustered(110, 2 if seed % 3 == 0 else 3, 5, rng=seed).X
    X = (np.round(2 * X) + 0.5 if seed % 4 < 2 else X) / 64
    D, selection = cx.cdist(X, X, metric), "leaf" if seed % 5 == 0 else "eom"
    size, min_samples = int(generator.choice([2, 5, 12])), int(generator.choice([1, 3, 8]))
    expected = naive.hdbscan(D, size, min_samples, selection == "leaf")
    for given, name in ((X, metric), (D, "precomputed")):
        fit = cx.hdbscan(
            given, min_cluster_size=size, min_samples=min_samples, selection=selection, metric=name
        )
        np.testing.assert_array_equal(fit.labels, expected)
        for scores in (fit.probabilities, fit.outlier_scores):
            assert 0 <= scores.min() <= scores.max() <= 1


@pytest.mark.kernel
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine", "canberra"])
@pytest.mark.parametrize("min_samples", [1, 4, 20])
@pytest.mark.parametrize("has_ties", [False, True])
def test_a_large_table_against_its_matrix(metric, min_samples, has_ties):
    X = cx.datasets.clustered(3000, 3, 9).X
    X = np.round(X) + 0.5 if has_ties else X
    fit = cx.hdbscan(X, min_cluster_size=20, min_samples=min_samples, metric=metric)
    expected = cx.hdbscan(
        cx.pdist(X, metric), min_cluster_size=20, min_samples=min_samples, metric="precomputed"
    )
    np.testing.assert_allclose(fit.tree.heights, expected.tree.heights, 1e-12)
    np.testing.assert_array_equal(fit.labels, expected.labels)


@pytest.mark.parametrize("selection", ["eom", "leaf"])
def test_probabilities_against_scikit_learn(selection):
    X = cx.datasets.clustered(600, 2, 6).X
    fit = cx.hdbscan(X, min_cluster_size=15, min_samples=2, selection=selection)  # so nothing ties
    peer = HDBSCAN(15, 2, cluster_selection_method=selection, copy=True).fit(X)
    np.testing.assert_array_equal(fit.labels, naive.by_first_row(peer.labels_))
    np.testing.assert_allclose(fit.probabilities, peer.probabilities_, 1e-9)


def test_outlier_scores_on_paper():
    fit = cx.hdbscan([[0], [1], [2], [6], [30], [32], [34]], min_cluster_size=3, min_samples=2)
    np.testing.assert_allclose(fit.outlier_scores, [0, 0, 0, 1 - 1 / 4, 0, 0, 0])
    np.testing.assert_allclose(fit.probabilities, [1, 1, 1, 1 / 4, 1, 1, 1])


def test_row_order_does_not_matter():
    X = np.random.default_rng(0).integers(0, 12, (120, 2))
    fit = cx.hdbscan(X, min_cluster_size=4)
    assert fit.k > 2
    for seed in range(20):
        order = np.random.default_rng(seed).permutation(120)
        labels = cx.hdbscan(X[order], min_cluster_size=4).labels[np.argsort(order)]
        np.testing.assert_array_equal(naive.by_first_row(labels), fit.labels)


def test_reselecting_equals_refitting():
    X = cx.datasets.clustered(900, 2, 6).X
    again = cx.hdbscan(X, min_samples=6).reselect(40, selection="leaf")
    assert_same_bits(again, cx.hdbscan(X, min_cluster_size=40, min_samples=6, selection="leaf"))


def test_the_root_only_on_request():
    X = np.random.default_rng(0).normal(size=(300, 2))
    assert cx.hdbscan(X, min_cluster_size=100).k == 0
    assert cx.hdbscan(X, min_cluster_size=100, allow_single_cluster=True).k == 1


@pytest.mark.parametrize(("d", "metric"), [(2, None), (40, None), (3, "canberra")])
def test_a_million_equal_rows(d, metric):
    fit = cx.hdbscan(np.ones((1_000_000, d)), allow_single_cluster=True, metric=metric)
    assert fit.sizes.tolist() == [1_000_000]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_cluster_size": 1}, "min_cluster_size must be at least 2"),
        ({"min_cluster_size": 6}, "min_cluster_size is 6, but X has only 5 rows"),
        ({"min_samples": 6}, "min_samples is 6, but X has only 5 rows"),
        ({"selection": "best"}, "selection must be one of"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ValueError, match=message):
        cx.hdbscan(np.arange(10.0).reshape(5, 2), **options)
