import numpy as np
import pytest

import clusterx as cx
from clusterx.distance import _screening

pytestmark = pytest.mark.kernel
METRICS = ["euclidean", "sqeuclidean", "cosine", "correlation"]


def table(kind, n=400, d=101):
    generator = np.random.default_rng(0)
    X, some = generator.normal(size=(n, d)), slice(1, 15)  # which the trial sample misses
    if kind == "equal":
        X[some] = X[1]
    elif kind == "closer than float32 tells":
        X[some] = X[1] + 1e-9 * X[some]
    elif kind == "far out":
        X[some] += 1e9
    elif kind == "vanishing":
        X[some] *= 1e-40
    elif kind == "shifted":
        X += 1e11
    elif kind == "ties":
        X = np.sign(X)
    return X


def assert_as_in_the_matrix(X, k, queries, metric):
    D = cx.cdist(X if queries is None else queries, X, metric)
    if queries is None:
        np.fill_diagonal(D, np.inf)
    order = np.argsort(D, kind="stable")[:, :k]
    found = cx.knn(X, k, queries=queries, metric=metric)
    np.testing.assert_array_equal(found.indices, order)
    np.testing.assert_array_equal(found.distances, np.take_along_axis(D, order, 1))


@pytest.fixture
def screenings(monkeypatch):
    calls, nearest_of = [], _screening._nearest_of
    monkeypatch.setattr(_screening, "_nearest_of", lambda *all: calls.append(1) or nearest_of(*all))
    return calls


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(
    "kind",
    ["plain", "equal", "closer than float32 tells", "far out", "vanishing", "shifted", "ties"],
)
@pytest.mark.parametrize("k", [1, 7])
def test_lists_are_those_of_float64(monkeypatch, screenings, metric, kind, k):
    for name, value in {"_LEAST_ROWS": 1, "_COLUMNS_PER_FINALIST": 2, "_MOST_UNSURE": 1}.items():
        monkeypatch.setattr(_screening, name, value)
    X = table(kind)
    assert_as_in_the_matrix(X, k, None, metric)
    assert_as_in_the_matrix(X, k, X[:250].copy(), metric)
    assert len(screenings) == 2


@pytest.mark.parametrize(("kind", "is_screened"), [("far out", True), ("ties", False)])
def test_it_is_used_where_few_rows_need_a_second_search(screenings, kind, is_screened):
    assert_as_in_the_matrix(table(kind, 1900), 5, None, "euclidean")
    assert bool(screenings) == is_screened


@pytest.mark.parametrize("unit", [1e-120, 1e-90, 1e90, 1e130])
def test_any_unit(unit):
    with np.errstate(all="raise"):
        assert_as_in_the_matrix(table("plain", 1500) * unit, 2, None, "euclidean")
