"""Small tables take shorter paths, which must agree with the general ones."""

import numpy as np
import pandas as pd
import pytest
import scipy.stats

import clusterx as cx
from clusterx.distance import pairwise
from clusterx.hierarchy._merging import BY_CENTERS, METHODS

pytestmark = pytest.mark.kernel
METRICS = [None, "sqeuclidean", "cityblock", "chebyshev", "canberra", "cosine", "abs_correlation"]
LAYOUTS = [np.ascontiguousarray, np.asfortranarray, lambda X: X.repeat(2, axis=1)[::-1, ::2]]


def normal(n, d, dtype="f8"):
    return np.random.default_rng(n).normal(size=(n, d)).astype(dtype)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("m", "d"), [(1, 3), (4, 2), (9, 17), (40, 130)])
def test_one_step_gives_the_general_paths_bits(metric, dtype, layout, m, d, monkeypatch):
    X, Y = layout(normal(37, d, dtype)), layout(normal(m, d, dtype))
    X[5] = X[2]

    def results(**options):
        yield cx.cdist(X, Y, metric, **options)
        yield cx.cdist(Y, X, metric, **options)
        yield cx.pdist(X, metric, **options)
        yield cx.similarity(X, **options)

    general = list(results(progress=None))
    monkeypatch.delattr(pairwise, "open_pairs")
    for found, expected in zip(results(), general, strict=True):
        np.testing.assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(
    ("n", "k"), [(2, 1), (9, 8), (17, 3), (128, 12), (256, 12), (257, 12), (99, 13)]
)
def test_few_neighbours_among_few_rows(n, k, dtype):
    X = np.random.default_rng(n).integers(4, size=(n, 3)).astype(dtype)
    for queries in (None, normal(70, 3, dtype).round()):
        D = cx.cdist(X if queries is None else queries, X)
        if queries is None:
            np.fill_diagonal(D, np.inf)
        order = np.argsort(D, axis=1, kind="stable")[:, :k]
        found = cx.knn(X, k, queries=queries, metric="euclidean")
        np.testing.assert_array_equal(found.indices, order)
        np.testing.assert_array_equal(found.distances, np.take_along_axis(D, order, 1))


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "manhattan"])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(
    ("n", "d"), [(33, 1), (47, 8), (100, 129), (70, 256), (1001, 300), (90_001, 3)]
)
def test_a_lone_row_gives_the_bits_that_it_has_among_others(n, d, dtype, metric):
    X = normal(n, d, dtype)
    expected = cx.cdist(X[:9], X, metric, progress=None)[:1]
    np.testing.assert_array_equal(cx.cdist(X[:1], X, metric), expected, strict=True)
    np.testing.assert_array_equal(cx.cdist(X, X[:1], metric), expected.T, strict=True)
    found, order = cx.knn(X, 10, queries=X[:1], metric=metric), expected.argsort(kind="stable")
    np.testing.assert_array_equal(found.indices, order[:, :10])
    np.testing.assert_array_equal(found.distances, expected[:, order[0, :10]], strict=True)
    assert not found.indices.flags.writeable


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "manhattan"])
@pytest.mark.parametrize(("cell", "fault"), [(np.nan, "missing"), (-np.inf, "infinite")])
@pytest.mark.parametrize("n", [3, 100, 100_001])
@pytest.mark.parametrize("m", [1, 2, 7])
def test_a_bad_cell_is_named_though_the_table_is_not_scanned(n, m, cell, fault, metric):
    for row in (0, n // 2, n - 1):
        X, few = normal(n, 5), normal(m, 5)
        X[row, 4] = cell
        for call in (
            lambda X, few: cx.knn(X, 2, queries=few, metric=metric),
            lambda X, few: cx.cdist(X, few, metric),
        ):
            with pytest.raises(ValueError, match=f"row {row}, column 4 of X is {fault}"):
                call(X, few)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
@pytest.mark.parametrize("n", [100, 100_001])
def test_a_lone_query_takes_any_magnitudes(n, scale):
    X = normal(n, 3)
    found, expected = (cx.knn(X * each, 4, queries=X[:1] * each) for each in (scale, 1))
    np.testing.assert_array_equal(found.indices, expected.indices)
    np.testing.assert_allclose(found.distances / scale, expected.distances)


def test_small_frames_keep_what_their_names_say():
    X = normal(20, 3)
    frame = pd.DataFrame(X, columns=list("abc"), index=range(5, 25))
    assert cx.linkage(frame).names == tuple(range(5, 25))
    np.testing.assert_allclose(cx.cdist(frame, frame[list("cab")]), cx.cdist(X, X))
    np.testing.assert_array_equal(cx.cdist(X, frame), cx.cdist(X, X))
    assert cx.knn(frame, 1, queries=frame[list("cab")]).distances.max() == 0


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_linkage_in_one_step_gives_the_general_paths_bits(method, dtype):
    X = normal(60, 3, dtype).round(1)
    for metric in [None] if method in BY_CENTERS else [None, "sqeuclidean", "chebyshev"]:
        trees = [cx.linkage(X, method, metric=metric, progress=each) for each in (False, None)]
        np.testing.assert_array_equal(*trees)


def test_categories_of_numbers_are_no_numbers():
    frame = pd.DataFrame({"a": pd.Categorical([1, 2, 3]), "b": pd.Categorical([4, 5, 6])})
    for table in (frame, frame[["a"]], frame.assign(a=[0.5, 1, 2])):
        with pytest.raises(TypeError, match="holds categories"):
            cx.pdist(table)


@pytest.mark.parametrize("n", [30, 3000])
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("wrap", [np.asarray, lambda X: pd.DataFrame(X, copy=False)])
def test_standardize_overwrites_only_its_own_copy(n, layout, wrap):
    X = layout(normal(n, 3))
    before = X.copy()
    found = cx.standardize(wrap(X))
    np.testing.assert_array_equal(X, before)
    np.testing.assert_allclose(found, (X - X.mean(axis=0)) / X.std(axis=0, ddof=1), atol=1e-13)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("n", [1, 2, 31, 65, 256, 257])
def test_ranks_by_counting_are_scipys(n, dtype):
    X = normal(n, 300, dtype).round(1)
    np.testing.assert_array_equal(cx.standardize(X, "rank"), scipy.stats.rankdata(X, axis=0))


@pytest.mark.parametrize("n", [100, 3000])
def test_many_equal_rows_are_listed_in_their_order(n):
    X = np.random.default_rng(0).integers(2, size=(n, 2)).astype(float)
    order = cx.cdist(X[:200], X).argsort(kind="stable")
    np.testing.assert_array_equal(cx.within_radius(X, 2, queries=X[:200]).indices, order.ravel())
    np.testing.assert_array_equal(cx.knn(X, n // 3, queries=X[:200]).indices, order[:, : n // 3])


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("n", [5, 127, 130, 301])
def test_an_uneven_entry_is_found_wherever_it_lies(n, dtype):
    for row, column in ((0, 1), (0, n - 1), (n - 2, n - 1), (n // 2, n - 1)):
        D = cx.squareform(cx.pdist(normal(n, 2, dtype)))
        D[column, row] *= 1.5
        with pytest.raises(ValueError, match=rf"not symmetric: D\[{row}, {column}\]"):
            cx.squareform(D)


@pytest.mark.parametrize("has_ties", [False, True])
def test_many_columns_are_ranked_as_a_stable_sort_does(has_ties):
    X = normal(40, 128)
    X[:, 100] = X[:, 3] if has_ties else X[:, 100]
    found = cx.describe(X, np.arange(40) % 3)
    expected = (-np.abs(found.contrasts)).argsort(kind="stable").astype(np.int32)
    np.testing.assert_array_equal(found.ranking, expected, strict=True)


@pytest.mark.parametrize(("dtype", "scale"), [("f4", 1), ("f4", 1e-25), ("f8", 1), ("f8", 1e-200)])
def test_lone_rows_are_predicted_as_they_are_among_others(dtype, scale):
    X = (normal(400, 3).round(1) * scale).astype(dtype)
    fit = cx.kmeans(X, 40, init=X[:40], max_iter=0)
    halfway = (fit.centers + fit.centers[cx.knn(fit.centers, 1).indices[:, 0]]) / 2
    rows = np.vstack([X, halfway])
    np.testing.assert_array_equal([fit.predict(row[None])[0] for row in rows], fit.predict(rows))


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(("n", "k"), [(3, 2), (50, 1), (97, 5), (192, 12), (193, 6)])
@pytest.mark.parametrize("n_distinct", [5, 150, None])
def test_neighbours_among_few_rows_are_in_order_to_the_last_bit(n, k, n_distinct, dtype, metric):
    generator, X = np.random.default_rng(0), normal(n, 4, dtype)
    if n_distinct:
        X = normal(n_distinct, 4, dtype)[generator.integers(n_distinct, size=n)]
        X[::7] *= 1 + np.finfo(dtype).eps * generator.integers(4, size=X[::7].shape)
    D = cx.cdist(X, X, metric)
    np.fill_diagonal(D, np.inf)
    order, found = D.argsort(kind="stable")[:, :k], cx.knn(X, k, metric=metric)
    np.testing.assert_array_equal(found.indices, order)
    np.testing.assert_array_equal(found.distances, np.take_along_axis(D, order, 1))


@pytest.mark.parametrize("n", [9, 63, 64, 65, 128])
@pytest.mark.parametrize("eps", [0.2, 0.5, 9])
def test_dbscan_in_cache_equals_that_by_tiles(n, eps):
    X = normal(n, 2).round(1)
    found, expected = (cx.dbscan(X, eps, min_samples=4, weights=w) for w in (None, np.ones(n)))
    np.testing.assert_array_equal(found.labels, expected.labels)
    np.testing.assert_array_equal(found.core, expected.core)


@pytest.mark.parametrize(("dtype", "k"), [("f4", 3), ("f8", 1), ("f8", 5), ("f8", 8)])
def test_long_rows_go_to_the_first_of_equally_near_centres(dtype, k):
    X = np.random.default_rng(0).integers(2, size=(203, 515)).astype(dtype)
    fit = cx.kmeans(X, k, init=X[:k], max_iter=0)
    np.testing.assert_array_equal(fit.predict(X), cx.cdist(X, X[:k], "sqeuclidean").argmin(axis=1))
