import numpy as np
import pytest
from sklearn.cluster import cluster_optics_xi

import clusterx as cx

import frozen
import naive


@frozen.cases("optics")
def test_against_r(X, params, expected):
    """R takes the last of equally reachable rows, and we the first: so ours are reversed."""
    rows = np.append([0], np.arange(len(X) - 1, 0, -1))
    found = cx.optics(X[rows], min_samples=params["min_pts"], metric="euclidean")
    np.testing.assert_allclose(found.core_distances[rows], expected["core_distance"], 1e-10)
    theirs = np.array(expected["reachability"], float)
    D, reach, left = cx.cdist(X, X), np.full(len(X), np.inf), np.ones(len(X), bool)
    for row in expected["order"]:  # R's order is a valid one under our distances
        assert row == 0 or np.allclose([reach[row], reach[left].min()], theirs[row], 1e-10, 0)
        left[row] = False
        reach = np.minimum(reach, np.maximum(D[row], found.core_distances[rows][row]))
    np.testing.assert_array_equal(
        found.order, naive.optics(D[np.ix_(rows, rows)], params["min_pts"])[0]
    )


@pytest.mark.kernel
@pytest.mark.parametrize("seed", range(24))
def test_against_the_definition(seed):
    metric = ["euclidean", "manhattan", "cosine", "canberra"][seed % 4]
    X = cx.datasets.clustered(700, 2 + seed % 2, 5, rng=seed).X
    X = np.round(X) + 0.5 if seed % 3 == 0 else X
    D, min_samples = cx.cdist(X, X, metric), [1, 2, 5, 20, 3][seed % 5]
    limit = np.quantile(D[D > 0], 0.01, method="nearest") if seed >= 12 else np.inf
    order, reach, cores = naive.optics(D, min_samples, limit)
    for given, name in ((X, metric), (D, "precomputed")):
        found = cx.optics(given, min_samples=min_samples, max_eps=limit, metric=name)
        np.testing.assert_array_equal(found.order, order)
        np.testing.assert_array_equal(found.reachability, reach)
        np.testing.assert_array_equal(found.core_distances, cores)
        rows = np.flatnonzero(reach < np.inf)
        before = found.predecessors[rows]
        np.testing.assert_array_equal(np.maximum(D[before, rows], cores[before]), reach[rows])


@pytest.mark.parametrize("eps", [0.3, 0.6, 1.5])
def test_a_cut_by_eps_has_the_core_rows_of_dbscan(eps):
    X = cx.datasets.clustered(900, 2, 6).X
    labels, fit = cx.optics(X).cut(eps), cx.dbscan(X, eps)
    assert naive.same_partition(labels[fit.core], fit.labels[fit.core])
    assert (labels[fit.labels < 0] < 0).all()


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("xi", [0.02, 0.1])
def test_a_cut_by_xi_against_scikit_learn(seed, xi):
    found = cx.optics(cx.datasets.clustered(500, 2, 6, rng=seed).X, min_samples=4 + seed)
    expected, _ = cluster_optics_xi(
        reachability=found.reachability, predecessor=found.predecessors, ordering=found.order,
        min_samples=4 + seed, xi=xi,
    )  # fmt: skip
    np.testing.assert_array_equal(found.cut(xi=xi), naive.by_first_row(expected))


@pytest.mark.parametrize(("d", "metric"), [(2, None), (40, None), (3, "canberra")])
def test_a_million_equal_rows(d, metric):
    found = cx.optics(np.ones((1_000_000, d)), metric=metric)
    assert not found.cut(1).any()
    assert "1,000,000 rows" in found.summary()


def test_bad_input():
    found = cx.optics(np.arange(10.0).reshape(5, 2), min_samples=2, max_eps=4)
    with pytest.raises(ValueError, match="ordered with max_eps 4"):
        found.cut(5)
    with pytest.raises(ValueError, match="xi must be between 0 and 1"):
        found.cut(xi=1)
    with pytest.raises(TypeError, match="either eps, or xi"):
        found.cut()
    with pytest.raises(ValueError, match="min_samples is 5, but X has only 2 rows"):
        cx.optics([[0], [1]])
