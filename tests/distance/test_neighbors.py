import numpy as np
import pandas as pd
import pytest

import clusterx as cx
from clusterx.distance import _search

METRICS = ["euclidean", "sqeuclidean", "manhattan", "chebyshev", "cosine", "correlation"]
METRICS += ["haversine", "mahalanobis", "canberra", "hamming", "gower", cx.Minkowski(3)]


def rows(kind, n, metric, dtype, seed=0):
    generator, d = np.random.default_rng(seed), 2 if metric == "haversine" else 3
    X = generator.integers(1, 9, (n, d)) / 8 if kind == "grid" else generator.random((n, d))
    return (X + [0, 1, 2][:d] * np.array(metric == "correlation")).astype(dtype)


@pytest.fixture(params=["tree", "tiles"])
def way(request, monkeypatch):
    if request.param == "tiles":
        monkeypatch.setattr(_search, "suits_tree", lambda *_: False)


@pytest.mark.kernel
@pytest.mark.parametrize("metric", METRICS, ids=str)
@pytest.mark.parametrize("kind", ["grid", "uniform"])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("has_queries", [False, True])
def test_against_the_sorted_matrix(way, metric, kind, dtype, has_queries):
    X = rows(kind, 700, metric, dtype)
    queries = rows(kind, 200, metric, dtype, 1) if has_queries else None
    D = cx.cdist(X if queries is None else queries, X, metric)
    if queries is None:
        np.fill_diagonal(D, np.inf)
    order = np.argsort(D, axis=1, kind="stable")
    ranked = np.take_along_axis(D, order, 1)
    is_rounded = dtype == "f4" and metric in (
        "haversine",
        "mahalanobis",
        "gower",
        "hamming",
        METRICS[-1],
    )
    for k in (1, 7, 40):
        found = cx.knn(X, k, queries=queries, metric=metric, n_threads=2)
        np.testing.assert_array_equal(found.distances, ranked[:, :k], strict=True)
        if not is_rounded:  # those are ranked in float64
            np.testing.assert_array_equal(found.indices, order[:, :k])
    if not is_rounded:
        radius = float(np.sort(ranked[:, 9])[50])
        found, is_in = cx.within_radius(X, radius, queries=queries, metric=metric), ranked <= radius
        np.testing.assert_array_equal(np.diff(found.offsets), is_in.sum(axis=1))
        np.testing.assert_array_equal(found.indices, order[is_in])
        np.testing.assert_array_equal(found.distances, ranked[is_in])


@pytest.mark.kernel
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev", "cosine"])
@pytest.mark.parametrize("jitter", [1e-15, 1e-12, 1e-10, 0.3])
@pytest.mark.parametrize("k", [1, 4, 31])
def test_near_ties_and_a_few_twins(metric, jitter, k):
    grid = np.indices((11, 11, 9)).reshape(3, -1).T + 1.0
    X = grid + jitter * np.random.default_rng(0).random(grid.shape)
    X[::50] = X[7]
    D = cx.cdist(X, X, metric)
    np.fill_diagonal(D, np.inf)
    order, found = np.argsort(D, kind="stable")[:, :k], cx.knn(X, k, metric=metric)
    np.testing.assert_array_equal(found.indices, order)
    np.testing.assert_array_equal(found.distances, np.take_along_axis(D, order, 1))


@pytest.mark.kernel
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("d", [20, 64, 130])
@pytest.mark.parametrize("kind", ["far", "clusters", "ties", "outlier"])
def test_wide_rows(dtype, d, kind):
    X = cx.datasets.clustered(3000, d, 30).X
    X = {"far": X + 1000, "ties": np.round(X / 8)}.get(kind, X).astype(dtype)
    X[5] *= 1e6 if kind == "outlier" else 1
    for queries in (None, X[::3] + X.dtype.type(0.25)):
        D = cx.cdist(X if queries is None else queries, X)
        if queries is None:
            np.fill_diagonal(D, np.inf)
        order, found = np.argsort(D, axis=1, kind="stable")[:, :6], cx.knn(X, 6, queries=queries)
        np.testing.assert_array_equal(found.indices, order)
        np.testing.assert_array_equal(found.distances, np.take_along_axis(D, order, 1))


@pytest.mark.kernel
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("k", [33, 300, 1299])
@pytest.mark.parametrize("kind", ["ties", "tails", "equal", "tiny"])
def test_many_neighbours(way, kind, k, dtype):
    X = np.random.default_rng(0).standard_cauchy((1300, 2))
    unit = {"ties": 1, "tails": 1, "equal": 0, "tiny": np.finfo(dtype).tiny}[kind]
    X = (unit * (X.round() if kind == "ties" else X)).astype(dtype)
    for queries in (None, X[:200]):
        D = cx.cdist(X if queries is None else queries, X)
        if queries is None:
            np.fill_diagonal(D, np.inf)
        found = cx.knn(X, k, queries=queries)
        np.testing.assert_array_equal(found.indices, np.argsort(D, axis=1, kind="stable")[:, :k])
        np.testing.assert_array_equal(found.distances, np.sort(D, axis=1)[:, :k])
    near = cx.within_radius(X, 1e300, queries=queries)
    np.testing.assert_array_equal(near.indices, np.argsort(D, axis=1, kind="stable").ravel())


@pytest.mark.kernel
@pytest.mark.parametrize("k", [1, 10, 700])
@pytest.mark.parametrize("n_queries", [1, 30])
def test_threads_share_the_rows_for_few_queries(k, n_queries):
    X = np.random.default_rng(0).integers(0, 3, (60_001, 9)).astype(np.float32)
    order = np.argsort(cx.cdist(X[-n_queries:], X), axis=1, kind="stable")
    found = cx.knn(X, k, queries=pd.DataFrame(X[-n_queries:]), n_threads=3)
    np.testing.assert_array_equal(found.indices, order[:, :k])


@pytest.mark.kernel
@pytest.mark.parametrize("metric", [None, "manhattan", "cosine", "chebyshev", "hamming"])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(("n", "k"), [(7, 7), (101, 3), (5003, 600), (40_001, 10)])
def test_one_query_is_as_one_of_several(n, k, dtype, metric):
    X = np.random.default_rng(0).integers(1, 5, (n, 6)).astype(dtype)
    one, several = (cx.knn(X, k, queries=X[:m], metric=metric) for m in (1, 2))
    np.testing.assert_array_equal(one.indices, several.indices[:1], strict=True)
    np.testing.assert_array_equal(one.distances, several.distances[:1], strict=True)
    X[-1, 2] = np.nan
    with pytest.raises(ValueError, match=f"row {n - 1}, column 2 of X is missing"):
        cx.knn(X, k, queries=X[:1], metric=metric)


@pytest.mark.parametrize("n", [10, 200, 3000])
@pytest.mark.parametrize("radius", [0.1, 5])
@pytest.mark.parametrize("metric", [cx.SkipMissing(), "gower"])
def test_an_unknown_distance_within_a_radius_is_refused(n, radius, metric):
    X = np.random.default_rng(0).random((n, 2))
    X[5, 1] = np.nan
    with pytest.raises(ValueError, match="row 1 of queries and row 5 of X have no usable column"):
        cx.within_radius(X, radius, queries=[[0.5, 0.5], [np.nan, 0.5]], metric=metric)


@pytest.mark.parametrize("n_queries", [1, 25, 97, 193, 399])
@pytest.mark.parametrize(("n", "k"), [(5100, 1), (5100, 900), (40_000, 10)])
def test_a_batch_of_queries_against_a_long_table(n_queries, n, k):
    X = np.random.default_rng(0).integers(4, size=(n + n_queries, 53)).astype(float)
    distances = cx.cdist(X[n:], X[:n])
    expected = np.argsort(distances, stable=True)[:, :k]
    for n_threads in (1, 3):
        found = cx.knn(X[:n], k, queries=X[n:], n_threads=n_threads)
        np.testing.assert_array_equal(found.indices, expected)
        np.testing.assert_array_equal(found.distances, np.take_along_axis(distances, expected, 1))


def test_too_few_rows_in_reach_are_refused():
    X = np.random.default_rng(0).normal(size=(200, 2))
    X[:150, 0] = X[150:, 1] = np.nan
    with pytest.raises(ValueError, match="row 1 of queries has no usable column"):
        cx.knn(X, 100, queries=X[149:151], metric=cx.SkipMissing())


def test_far_from_the_origin_each_row_finds_itself():
    X = (np.random.default_rng(0).random((5000, 64)) + 1000).astype(np.float32)
    found = cx.knn(X, 1, queries=X)
    assert found.indices.ravel().tolist() == list(range(5000))
    assert not found.distances.any()


def test_from_a_matrix():
    X, Y = rows("grid", 90, None, float), rows("grid", 20, None, float, 1)
    for given, queries in ((None, None), (cx.cdist(Y, X), Y)):
        found = cx.knn(cx.pdist(X), 4, queries=given, metric="precomputed")
        np.testing.assert_array_equal(found.indices, cx.knn(X, 4, queries=queries).indices)
        found = cx.within_radius(cx.cdist(X, X), 0.25, queries=given, metric="precomputed")
        expected = cx.within_radius(X, 0.25, queries=queries)
        np.testing.assert_array_equal(found.indices, expected.indices)


def test_queries_are_matched_by_name():
    X = pd.DataFrame({"a": [1, 10], "b": [10, 0]})
    assert cx.knn(X, 1, queries=X[["b", "a"]]).indices.tolist() == [[0], [1]]


@pytest.mark.parametrize("k", [1, 5, 30])
def test_many_copies_of_few_rows(k):
    X = np.random.default_rng(0).integers(0, 2, (2500, 7))
    for queries in (None, X[::-1]):
        D = cx.cdist(X if queries is None else queries, X, "hamming")
        if queries is None:
            np.fill_diagonal(D, np.inf)
        found = cx.knn(X, k, queries=queries, metric="hamming")
        np.testing.assert_array_equal(found.indices, np.argsort(D, axis=1, kind="stable")[:, :k])


@pytest.mark.parametrize("d", [2, 40])
def test_a_million_equal_rows(d):
    found = cx.knn(np.ones((1_000_000, d), np.float32), 2)
    assert found.indices[[0, 1, -1]].tolist() == [[1, 2], [0, 2], [0, 1]]


def test_neighbours_that_cannot_fit_are_refused(monkeypatch):
    monkeypatch.setattr(_search.machine, "available_memory", lambda: 10**8)
    with pytest.raises(MemoryError, match="smaller radius"):
        cx.within_radius(np.random.default_rng(0).random((500_000, 2)), 2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X: cx.knn(X, 5), "k is 5, but X has only 4 other rows"),
        (lambda X: cx.knn(X, 6, queries=X), "k is 6, but X has only 5 rows"),
        (lambda X: cx.knn(X, 0), "k must be at least 1"),
        (lambda X: cx.knn(X, 1, queries=[[1, 2, 3]]), "queries has 3 columns, but X has 2"),
        (lambda X: cx.within_radius(X, -1), "radius must be finite and not negative"),
        (lambda X: cx.within_radius(X, np.nan), "radius must be finite"),
        (lambda X: cx.knn(X * 9, 1, metric="haversine"), "radians"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call(np.arange(10.0).reshape(5, 2))
