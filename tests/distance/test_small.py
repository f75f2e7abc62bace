"""Small tables take shorter paths, which must agree with the general ones."""

import numpy as np
import pandas as pd
import pytest

import clusterx as cx
from clusterx.distance import pairwise
from clusterx.hierarchy.linkage import BY_CENTERS, METHODS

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
@pytest.mark.parametrize(("n", "k"), [(2, 1), (9, 8), (17, 3), (128, 12), (129, 12), (128, 13)])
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
