import collections
import pickle

import numpy as np
import pandas as pd
import pytest

import clusterx as cx
from clusterx.distance import _search

import naive

DATA = cx.datasets.clustered(400, 4, 5)
X, NEW, NAMES = DATA.X[:250], DATA.X[250:] * 0.6, np.array(list("edcba"))
Y = NAMES[DATA.labels[:250]]
METRICS = pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine", "mahalanobis"])


@METRICS
def test_centroid(metric):
    means = np.array([X[name == Y].mean(axis=0) for name in sorted(NAMES)])
    learned = cx.Mahalanobis(np.cov(X.T)) if metric == "mahalanobis" else metric
    fit = cx.centroid_classifier(X, Y, metric=metric)
    assert fit.classes.tolist() == list("abcde")
    np.testing.assert_array_equal(
        fit.predict(NEW), fit.classes[cx.cdist(NEW, means, learned).argmin(1)]
    )


@METRICS
def test_average_distance(metric):
    D = naive.distances(NEW, X, metric)
    expected = NAMES[np.argmin([D[:, name == Y].mean(axis=1) for name in NAMES], axis=0)]
    np.testing.assert_array_equal(
        cx.average_distance_classifier(X, Y, metric=metric).predict(NEW), expected
    )
    given = cx.average_distance_classifier(cx.pdist(X, metric), Y, metric="precomputed")
    np.testing.assert_array_equal(given.predict(D), expected)


@METRICS
@pytest.mark.parametrize("k", [1, 2, 4, 60])
def test_knn(metric, k):
    D = naive.distances(NEW, X, metric)
    expected = [collections.Counter(Y[row[:k]]).most_common(1)[0][0] for row in np.argsort(D)]
    np.testing.assert_array_equal(cx.knn_classifier(X, Y, k, metric=metric).predict(NEW), expected)
    given = cx.knn_classifier(cx.pdist(X, metric), Y, k, metric="precomputed")
    np.testing.assert_array_equal(given.predict(D), expected)


def test_prototypes():
    fit = cx.prototype_classifier(X, Y, 2, rng=3)
    centers = np.vstack([cx.kmeans(X[name == Y], 2, rng=3).centers for name in fit.classes])
    np.testing.assert_array_equal(
        fit.predict(NEW), fit.classes[naive.squares_to(NEW, centers).argmin(1) // 2]
    )


def test_templates_far_from_the_origin():
    T = np.array([[0], [1], [2], [10], [11], [12]]) + 1.7e9
    assert cx.centroid_classifier(T[[0, 5]], [0, 1]).predict(T).tolist() == [0, 0, 0, 1, 1, 1]


@pytest.mark.parametrize("make", [cx.knn_classifier, cx.average_distance_classifier])
def test_a_mixed_table_and_a_pickle(make):
    frame = pd.DataFrame({"size": [1, 2, 3, 7, 8, 9], "colour": list("rrgbbg")})
    fit = pickle.loads(pickle.dumps(make(frame, list("xxxyyy"), metric="gower")))
    assert fit.score(frame[["colour", "size"]].iloc[[0, 4]], ["x", "y"]) == 1


def test_bad_input():
    with pytest.raises(ValueError, match="y has 2 rows, but X has 250"):
        cx.centroid_classifier(X, [0, 1])
    with pytest.raises(ValueError, match="k is 251, but X has only 250 rows"):
        cx.knn_classifier(X, Y, 251)
    with pytest.raises(ValueError, match="X has 3 columns, but the fitted table has 4"):
        cx.knn_classifier(X, Y).predict(NEW[:, :3])
    with pytest.raises(ValueError, match="no meaning under the metric 'jaccard'"):
        cx.centroid_classifier(X, Y, metric="jaccard")


@pytest.mark.kernel
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "mahalanobis"])
def test_the_tree_is_built_once_and_not_pickled(metric, monkeypatch):
    rows, queries = np.random.default_rng(0).normal(size=(2, 1000, 3))
    expected = cx.knn(rows, 1, queries=queries, metric=metric).indices[:, 0]
    model, trees, build = (
        cx.knn_classifier(rows, np.arange(1000), 1, metric=metric),
        [],
        _search._new_tree,
    )
    monkeypatch.setattr(_search, "_new_tree", lambda *given: trees.append(1) or build(*given))
    n_bytes = len(pickle.dumps(model))
    predicted = [model.predict(few) for few in np.split(queries, 20)]
    np.testing.assert_array_equal(np.concatenate(predicted), expected)
    assert (len(trees), len(pickle.dumps(model))) == (1, n_bytes)
