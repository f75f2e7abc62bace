import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

import clusterx as cx
from clusterx.partition.kmedoids import METHODS

import frozen
import naive

pytestmark = pytest.mark.kernel
each_method = pytest.mark.parametrize("method", METHODS)


@frozen.cases("pam")
def test_against_r(X, params, expected):
    metric = cx.Gower(params["types"]) if params["metric"] == "gower" else "euclidean"
    k, cost = params["k"], expected["total_cost"]
    for seed in range(3):
        assert cx.kmedoids(X, k, metric=metric, rng=seed).cost <= 1.005 * cost
    for values, given_as in ((X, metric), (cx.pdist(X, metric), "precomputed")):
        fit = cx.kmedoids(values, k, method="pam", metric=given_as)
        if expected["cost_stable"]:
            assert fit.cost == pytest.approx(cost, rel=1e-10)
        if not expected["ambiguous"]:
            assert fit.medoids.tolist() == sorted(expected["medoids"])
            assert naive.same_partition(fit.labels, expected["labels"])
            built = cx.kmedoids(values, k, method="pam", metric=given_as, max_iter=0)
            assert built.cost == pytest.approx(expected["build_cost"], rel=1e-10)


@each_method
@given(
    n=st.integers(1, 150),
    k=st.integers(1, 7),
    n_values=st.sampled_from([3, 10**6]),
    form=st.sampled_from(["rows", "wide", "sparse", "square", "condensed"]),
    is_weighted=st.booleans(),
    seed=st.integers(0, 99),
)
def test_labels_cost_and_optimum(method, n, k, n_values, form, is_weighted, seed):
    generator = np.random.default_rng(seed)
    X = generator.integers(0, n_values, (n, 2)).astype(float)
    weights = np.append([1], generator.integers(0, 4, n - 1)) if is_weighted else np.ones(n)
    D = cx.cdist(X, X)
    values, metric = {
        "rows": (X, "euclidean"),
        "wide": (np.pad(X, [(0, 0), (0, 50)]), "euclidean"),
        "sparse": (scipy.sparse.csr_array(X), "euclidean"),
        "square": (D, "precomputed"),
        "condensed": (cx.pdist(X), "precomputed"),
    }[form]
    options = {"method": method, "metric": metric, "weights": weights, "rng": seed}
    n_distinct = len(np.unique(X[weights > 0], axis=0))
    if k > n_distinct:
        with pytest.raises(ValueError, match=r"only \d+ (distinct )?row"):
            cx.kmedoids(values, k, **options)
        return
    fit = cx.kmedoids(values, k, **options)
    np.testing.assert_array_equal(fit.labels, D[:, fit.medoids].argmin(axis=1))
    np.testing.assert_array_equal(fit.predict(D if metric == "precomputed" else values), fit.labels)
    assert fit.cost == pytest.approx(weights @ D[:, fit.medoids].min(axis=1))
    assert weights[fit.medoids].all()
    assert fit.labels[fit.medoids].tolist() == list(range(k))
    if method.endswith("pam"):
        counted = weights > 0
        medoids = np.searchsorted(np.flatnonzero(counted), fit.medoids)
        best = naive.best_swap_cost(D[counted][:, counted], medoids, weights[counted])
        assert best >= fit.cost * (1 - 1e-9)


@each_method
def test_many_blocks(method):
    X = cx.datasets.clustered(2600, 3, 12).X
    X = X[X[:, 0].argsort()]
    D, fit = cx.cdist(X, X), cx.kmedoids(X, 12, method=method, rng=0)
    assert fit.cost == pytest.approx(D[:, fit.medoids].min(axis=1).sum())
    excess = fit.cost / naive.best_swap_cost(D, fit.medoids, np.ones(2600))
    assert excess < (1 + 1e-9 if method.endswith("pam") else 1.03)
    for values in (D, cx.pdist(X)):
        same = cx.kmedoids(values, 12, method=method, metric="precomputed", rng=0)
        assert same.cost == pytest.approx(fit.cost, rel=0.02)


def test_a_given_start():
    X = np.array([[0.0], [1], [2], [10], [11], [12]])
    assert cx.kmedoids(X, 2, init=[1, 0], max_iter=0).medoids.tolist() == [0, 1]
    assert cx.kmedoids(X, 2, init=[1, 0]).medoids.tolist() == [1, 4]


@pytest.mark.parametrize("metric", ["gower", "mahalanobis", "cosine", cx.SkipMissing()], ids=str)
def test_predict_uses_what_the_metric_learned(metric):
    X = cx.datasets.clustered(300, 3, 4).X * [1, 30, 0.1]
    fit = pickle.loads(pickle.dumps(cx.kmedoids(X[:200], 4, metric=metric, rng=0)))
    expected = cx.cdist(X, X[:200], metric)[:, fit.medoids].argmin(axis=1)
    np.testing.assert_array_equal(fit.predict(X), expected)
    np.testing.assert_array_equal(fit.labels, expected[:200])
    assert len(pickle.dumps(fit)) < X[:200].nbytes


def test_mixed_columns():
    generator = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "age": generator.normal(size=80),
            "job": generator.choice(["a", "b", "c"], 80),
            "grade": pd.Categorical(generator.choice(list("xyz"), 80), list("wxyz"), ordered=True),
        }
    )
    fit = cx.kmedoids(frame, 3, metric="gower", rng=0)
    expected = cx.cdist(frame, frame, "gower")[:, fit.medoids].argmin(axis=1)
    np.testing.assert_array_equal(fit.predict(frame[["job", "grade", "age"]]), expected)
    assert fit.centers is None
    assert str(fit.medoids[2]) in fit.summary()


def test_no_matrix_for_cheap_distances():
    X = np.random.default_rng(0).random((8000, 2))
    tracemalloc.start()
    cx.kmedoids(X, 5, rng=0, n_threads=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4e6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 3}, "only 2 distinct rows"),
        ({"k": 13}, "only 12 rows"),
        ({"method": "kmeans"}, "method must be one of"),
        ({"init": [0, 0]}, "2 different row numbers"),
        ({"init": [0, 12]}, "init holds 12"),
        ({"init": "first"}, "init must be one of"),
        ({"init": "build", "method": "clara"}, "CLARA takes no init"),
        ({"sample_size": 5}, "sample_size is for"),
        ({"sample_size": 2, "method": "clara"}, "sample_size must be at least 3"),
        ({"X": 1 - np.eye(3)}, "precomputed"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        cx.kmedoids(**{"X": [[0]] * 6 + [[5]] * 6, "k": 2, **options})
