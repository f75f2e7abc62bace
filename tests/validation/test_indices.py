import math
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

import clusterx as cx

import frozen
import naive

pytestmark = pytest.mark.kernel
INDICES = [cx.silhouette, cx.calinski_harabasz, cx.davies_bouldin, cx.dunn]


def forms_of(X):
    return (X, "euclidean"), (cx.pdist(X), "precomputed"), (cx.cdist(X, X), "precomputed")


@frozen.cases("validity")
def test_equal_r(X, params, expected):
    for values, metric in forms_of(X):
        arguments, options = (values, params["labels"]), {"metric": metric}
        found, sums = (
            cx.silhouette(*arguments, **options),
            cx.sums_of_squares(*arguments, **options),
        )
        np.testing.assert_allclose(found.values, expected["silhouette"], 1e-10, 1e-12)
        ours = (
            found.score,
            sums.within,
            sums.between,
            *(f(*arguments, **options) for f in INDICES[1::2]),
        )
        names = "silhouette_mean", "wss", "bss", "calinski_harabasz", "dunn"
        np.testing.assert_allclose(ours, [expected[name] for name in names], 1e-10)


@frozen.cases("shadow")
def test_shadow_equals_r(X, params, expected):
    found = cx.shadow(X, params["centers"], metric=params["metric"])
    np.testing.assert_allclose(found.values, expected["shadow"], 1e-10, 1e-12)
    if not expected["ambiguous"]:
        assert (found.labels.tolist(), found.second.tolist()) == (
            expected["labels"],
            expected["second"],
        )
        np.testing.assert_allclose(found.by_cluster, expected["cluster_mean"], 1e-10)
        np.testing.assert_allclose(found.closeness, expected["cluster_sim"], 1e-10)


@given(st.integers(4, 300), st.integers(2, 40), st.sampled_from([3, 1000]), st.integers(0, 99))
def test_equal_naive_with_ties_and_noise(n, k, n_values, seed):
    generator = np.random.default_rng(seed)
    X = generator.integers(0, n_values, (n, 3)).astype(float)
    labels = np.append([0, 7, 7], 7 * generator.integers(0, k + 1, n - 3) - 1)
    D, kept = cx.cdist(X, X), labels != -1
    are_apart = labels[kept][:, None] != labels[kept]
    inner = D[kept][:, kept]
    means = np.array([X[labels == label].mean(axis=0) for label in np.unique(labels[kept])])
    for values, metric in forms_of(X):
        found = cx.silhouette(values, labels, metric=metric)
        np.testing.assert_allclose(found.values, naive.silhouettes(D, labels), 1e-10, 1e-12)
        assert (found.n_noise, found.score) == (
            (~kept).sum(),
            pytest.approx(np.nanmean(found.values)),
        )
        if inner[~are_apart].max():
            expected = inner[are_apart].min() / inner[~are_apart].max()
            assert cx.dunn(values, labels, metric=metric) == pytest.approx(expected)
        sums = cx.sums_of_squares(values, labels, metric=metric)
        assert sums.within == pytest.approx(
            naive.objective(X[kept], labels[kept], np.ones(kept.sum()))
        )
        assert sums.total == pytest.approx(X[kept].var(axis=0).sum() * kept.sum())
        assert sums.between_centers == pytest.approx(means.var(axis=0).sum() * len(means))


@pytest.mark.parametrize(("k", "dtype"), [(5, np.float64), (5, np.float32), (1100, np.float64)])
def test_equal_scikit_learn_on_many_blocks(k, dtype):
    data = cx.datasets.clustered(3000, 6, k, dtype=dtype)
    X, labels, tolerance = data.X.astype(float), data.labels, 1e-5 if dtype == np.float32 else 1e-7
    for values, metric in forms_of(data.X):
        found = cx.silhouette(values, labels, metric=metric)
        np.testing.assert_allclose(
            found.values, metrics.silhouette_samples(X, labels), 0, tolerance
        )
        for ours, theirs in (
            (cx.calinski_harabasz, metrics.calinski_harabasz_score),
            (cx.davies_bouldin, metrics.davies_bouldin_score),
        ):
            assert ours(values, labels, metric=metric) == pytest.approx(theirs(X, labels), rel=1e-5)


@pytest.mark.parametrize("index", [*INDICES, cx.sums_of_squares])
@pytest.mark.parametrize("metric", ["manhattan", "cosine", "gower"])
def test_any_metric_equals_its_matrix(index, metric):
    data = cx.datasets.iris()
    by_rows = index(data.X, data.labels, metric=metric)
    by_matrix = index(cx.pdist(data.X, metric), data.labels, metric="precomputed")
    number = lambda result: getattr(result, "score", getattr(result, "within", result))  # noqa: E731
    assert number(by_rows) == pytest.approx(number(by_matrix), rel=1e-10)


def test_faults_of_other_libraries():
    timestamps = np.array([0, 1, 2, 10, 11, 12])[:, None] + 1.7e9
    assert round(cx.silhouette(timestamps, [0, 0, 0, 1, 1, 1]).score, 4) == 0.8657
    assert cx.sums_of_squares(timestamps, [0, 0, 0, 1, 1, 1]).within == 4
    assert cx.calinski_harabasz([0, 0, 5, 5], [0, 0, 1, 1]) == np.inf
    assert cx.calinski_harabasz([0.1] * 4 + [0.7] * 3, [0] * 4 + [1] * 3) == np.inf
    assert round(cx.silhouette([0, 1, 10, 11, -50, 60], [0, 0, 1, 1, -1, -1]).score, 2) == 0.9
    assert cx.davies_bouldin([-1, 1, -2, 2], [0, 0, 1, 1]) == np.inf


@pytest.mark.parametrize("index", [cx.silhouette, cx.dunn])
@pytest.mark.parametrize("k", [3, 4000])
def test_no_quadratic_memory(index, k):
    X = np.random.default_rng(0).random((8000, 2))
    tracemalloc.start()
    index(X, np.arange(8000) % k, n_threads=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < (4e6 if k == 3 else 6e7)


@pytest.mark.parametrize(
    "form",
    [list, np.array, pd.Series, pl.Series, pd.Categorical, lambda x: np.array(x, object)[:, None]],
)
def test_labels_may_be_text(form):
    found = cx.silhouette([[0], [10], [1], [12]], form(["b", "a", "b", "a"]))
    assert (found.classes.tolist(), found.neighbors.tolist()) == (["a", "b"], [0, 1, 0, 1])
    assert pickle.loads(pickle.dumps(found)).summary().splitlines()[3].split()[:2] == ["a", "2"]


@pytest.mark.parametrize("index", INDICES)
@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([0, 1, 0], "labels has 3 rows, but X has 4"),
        ([0, 0, 0, -1], "at least 2 clusters"),
        ([-1] * 4, "all 4 rows of labels are noise"),
        ([0, 1, np.nan, 1], "row 2 of labels is missing"),
        (["a", "b", None, "a"], "row 2 of labels is missing"),
        (np.ones((4, 2)), "one label per row"),
    ],
)
def test_bad_labels_are_named(index, labels, message):
    with pytest.raises(ValueError, match=message):
        index([[0], [1], [5], [6]], labels)


def test_describe():
    flowers = cx.datasets.iris()
    frame = pd.DataFrame(flowers.X, columns=flowers.columns).assign(constant=0.1)
    labels = np.where(np.arange(150) < 10, -1, flowers.labels)
    found, kept = cx.describe(frame, labels), frame[10:]
    groups = kept.groupby(labels[10:])
    np.testing.assert_allclose(found.centers, groups.mean())
    np.testing.assert_allclose(found.radii, np.sqrt(groups.var(ddof=0).sum(axis=1)))
    np.testing.assert_allclose(found.densities, [40, 50, 50] / found.radii)
    contrasts = ((groups.mean() - kept.mean()) / kept.std()).assign(constant=0)
    np.testing.assert_allclose(found.contrasts, contrasts)
    assert (found.balance, found.n_noise, found.ranking[0].tolist()) == (0.8, 10, [2, 3, 0, 1, 4])
    assert "petal_length -1.4" in found.summary()


@pytest.mark.parametrize(
    "fit",
    [
        lambda X: cx.kmeans(X, 3, rng=0),
        lambda X: cx.kmeans(X, 3, metric="cosine", rng=0),
        lambda X: cx.kmedoids(X, 3, metric="gower", rng=0),
    ],
)
def test_shadow_takes_a_result_with_its_metric(fit):
    X = cx.datasets.iris().X
    np.testing.assert_array_equal(cx.shadow(X, fit(X)).labels, fit(X).labels)


def test_shadow_of_a_matrix():
    X = cx.datasets.iris().X
    fit = cx.kmedoids(cx.pdist(X), 3, metric="precomputed", rng=0)
    np.testing.assert_allclose(
        cx.shadow(cx.pdist(X), fit).values, cx.shadow(X, X[fit.medoids]).values
    )
    with pytest.raises(ValueError, match="at least 2 centres"):
        cx.shadow(X, X[:1])


def test_a_far_first_row_costs_no_digits():
    X = np.random.default_rng(0).normal(size=(300_000, 1)) + 1e3
    X[0] = 1e7
    expected = math.fsum((X[:, 0] - math.fsum(X[:, 0]) / len(X)) ** 2)
    assert cx.sums_of_squares(X, np.zeros(len(X), int)).within == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("dtype", ["i1", "u1", "i4", ">i4", "i8", "u8"])
def test_labels_of_any_whole_type(dtype):
    top = np.iinfo(dtype).max
    labels = np.array([top, top - 2, top, top - 2], dtype).repeat(2)[::2]
    found = cx.sums_of_squares([[0], [10], [2], [14]], labels)
    assert found.classes.tolist() == [top - 2, top]
    assert found.by_cluster.tolist() == [8, 2]


@pytest.mark.parametrize("n", [30, 300])
def test_squares_too_small_for_float32(n):
    X, labels = np.random.default_rng(0).normal(size=(n, 3)).astype(np.float32), np.arange(n) % 3
    tiny = X * np.float32(2.0**-90)
    for call in (
        lambda X: cx.silhouette(X, labels, metric="sqeuclidean").values,
        lambda X: cx.dunn(X, labels, metric="sqeuclidean"),
        lambda X: cx.knn(X, 3, metric="sqeuclidean").indices,
        lambda X: cx.knn(X, 3, queries=X[:5] / 2, metric="sqeuclidean").indices,
        lambda X: cx.knn(np.tile(X, (200, 1)), 3, queries=X[:2], metric="sqeuclidean").indices,
        lambda X: cx.hdbscan(X, metric="sqeuclidean").labels,
    ):
        np.testing.assert_allclose(call(tiny), call(X), atol=1e-5)


@pytest.mark.parametrize("n", [30, 300])
@pytest.mark.parametrize("metric", ["sqeuclidean", cx.SkipMissing("sqeuclidean")])
def test_squares_too_small_for_float64(n, metric):
    X, labels = np.random.default_rng(0).normal(size=(n, 3)), np.arange(n) % 3
    for call in (
        lambda X: cx.silhouette(X, labels, metric=metric).values,
        lambda X: cx.knn(X, 3, metric=metric).indices,
        lambda X: cx.knn(X, 3, queries=X[:5] / 2, metric=metric).indices,
        lambda X: cx.linkage(X, "rms", metric=metric).cut(4),
        lambda X: cx.knn_classifier(X, labels, metric=metric).predict(X[:5] / 2),
        lambda X: cx.average_distance_classifier(X, labels, metric=metric).predict(X[:5] / 2),
        lambda X: cx.kmedoids(X, 3, metric=metric, rng=0).labels,
        lambda X: cx.hdbscan(X, metric=metric).labels,
        lambda X: cx.maxmin(X, metric=metric).labels,
    ):
        np.testing.assert_allclose(call(X * 2.0**-490), call(X), atol=1e-9)
        with pytest.raises(ValueError, match=r"too little for float64.*rescale"):
            call(X * 2.0**-560)


@pytest.mark.parametrize("n", [30, 60_000])
def test_a_large_query_does_not_hide_the_squares_of_a_tiny_one(n):
    X = np.random.default_rng(0).normal(size=(n, 3)).astype(np.float32)
    unit, large = np.float32(2.0**-90), np.ones((1, 3), np.float32)
    found = cx.knn(X * unit, 3, queries=np.vstack([X[5:6] * unit, large]), metric="sqeuclidean")
    np.testing.assert_array_equal(found.indices[:1], cx.knn(X, 3, queries=X[5:6]).indices)
