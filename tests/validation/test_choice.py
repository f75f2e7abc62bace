import pickle

import numpy as np
import pandas as pd
import pytest

import clusterx as cx

import frozen
import naive

TRUTH = np.arange(240) % 4
BLOBS = np.random.default_rng(0).normal(size=(240, 4)) + 9 * np.eye(4)[TRUTH]
METHODS = [
    "kmeans",
    "kmedoids",
    "ward",
    "average",
    "gaussian_mixture",
    lambda X, k: cx.linkage(X).cut(k),
]


@frozen.cases("gap")
def test_gap_equals_r(X, params, expected):
    reference = {"scaledPCA": "pca", "original": "box"}[params["space"]]
    found = cx.gap_statistic(X, params["k_max"], reference=reference, rng=0)
    np.testing.assert_allclose(found.log_w - np.log(2), expected["logW"], atol=0.01)
    errors = np.array(expected["SE_sim"])
    assert (np.abs(found.gap - expected["gap"]) < 0.6 * errors + 0.01).all()
    np.testing.assert_allclose(found.se, errors, 0.35)
    assert expected["ambiguous"] or found.k == expected["k_tibs2001"]


@pytest.mark.parametrize("method", METHODS)
def test_each_method_finds_four(method):
    assert cx.gap_statistic(BLOBS, range(3, 7), n_refs=5, method=method, rng=0).k == 4
    choice = cx.choose_k(BLOBS, 6, method=method, rng=0)
    assert choice.k == 4
    assert naive.same_partition(getattr(choice.best, "labels", choice.best), TRUTH)


def test_a_short_range_is_said():
    assert "too short" in cx.gap_statistic(BLOBS, [3, 4], n_refs=5, rng=0).summary()
    assert "largest k tried" in cx.choose_k(BLOBS, 4, rng=0).summary()


@pytest.mark.parametrize("n", [150, 3000])
@pytest.mark.parametrize("shape", ["square", "line", "cube", "normal", "disc"])
def test_no_clusters_is_one(shape, n):
    generator = np.random.default_rng(n)
    X = generator.random((n, {"line": 1, "cube": 5}.get(shape, 2))) - 0.5
    X = {"normal": generator.normal(size=(n, 3)), "disc": X[np.hypot(*X.T[[0, -1]]) < 0.5]}.get(
        shape, X
    )
    choice = cx.choose_k(X, rng=0)
    assert (choice.k, choice.best.k) == (1, 1)
    assert "no clusters" in choice.rule


def test_many_clusters_on_a_sample():
    truth = np.arange(12_000) % 15
    X = np.random.default_rng(0).normal(size=(12_000, 2)) + 8 * np.c_[truth % 4, truth // 4]
    choice = cx.choose_k(X, [1, *range(12, 19)], rng=0)
    assert choice.k == 15
    assert [note.split()[1] for note in choice.notes] == ["silhouette", "gap"]


def test_the_table_holds_the_indices():
    choice = pickle.loads(pickle.dumps(cx.choose_k(BLOBS, 6, method="ward", rng=0)))
    table, labels = pd.DataFrame(choice.table).set_index("k"), choice.best.tree.cut(5)
    assert table.silhouette[5] == pytest.approx(cx.silhouette(BLOBS, labels).score)
    assert table.calinski_harabasz[5] == pytest.approx(cx.calinski_harabasz(BLOBS, labels))
    assert table.davies_bouldin[5] == pytest.approx(cx.davies_bouldin(BLOBS, labels))
    assert table.elbow[5] == pytest.approx(np.log(cx.sums_of_squares(BLOBS, labels).within))
    assert table.bic[4] == pytest.approx(cx.gaussian_mixture(BLOBS, 4, "EII", rng=0).bic)
    assert set(choice.picks) == set(table.columns)
    assert choice.summary().count("*") == 7


def test_one_criterion_decides_alone():
    choice = cx.choose_k(BLOBS, 6, criteria="gap", rng=0)
    assert (choice.k, list(choice.table)) == (choice.picks["gap"], ["k", "gap"])


@pytest.mark.parametrize("method", ["kmedoids", "complete"])
def test_distances_are_enough(method):
    choice = cx.choose_k(
        cx.pdist(BLOBS, "manhattan"), 6, method=method, metric="precomputed", rng=0
    )
    assert choice.k == 4
    assert "gap" not in choice.table


def test_k_as_large_as_the_distinct_rows():
    assert cx.choose_k([0] * 7 + [5] * 7 + [9] * 6, 3, rng=0).k == 3


class TestRank:
    def test_the_truth_wins_and_noise_gains_nothing(self):
        candidates = {
            "one": np.zeros(240, int),
            "three": cx.kmeans(BLOBS, 3, rng=0),
            "easy rows": np.where(cx.silhouette(BLOBS, TRUTH).values > 0.8, TRUTH, -1),
            "none": np.full(240, -1),
            "truth": TRUTH,
        }
        ranking = cx.rank(BLOBS, candidates)
        table = pd.DataFrame(ranking.table).set_index("name")
        assert ranking.best is TRUTH
        assert table.silhouette["easy rows"] > table.silhouette["truth"]
        assert table.within["three"] == pytest.approx(candidates["three"].inertia)
        assert table.balance["three"] == 0.5
        assert ranking.summary().splitlines()[3].split()[:2] == ["truth", "4"]

    def test_a_bad_candidate_is_named(self):
        with pytest.raises(ValueError, match="candidate 1 has 3 rows"):
            cx.rank(BLOBS, [TRUTH, [0, 1, 0]])
        with pytest.raises(ValueError, match="no candidate has 2 clusters"):
            cx.rank(BLOBS, [TRUTH * 0])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cx.choose_k(BLOBS, []), "ks is empty"),
        (lambda: cx.choose_k(BLOBS, criteria=["aic"]), "each of criteria"),
        (lambda: cx.choose_k(BLOBS, criteria="gap", metric="cosine"), "needs dense rows"),
        (lambda: cx.choose_k([0] * 7 + [5] * 7, 3), "only 2 distinct rows"),
        (lambda: cx.gap_statistic(BLOBS, method="dbscan"), "method must be one of"),
        (lambda: cx.gap_statistic(BLOBS, n_refs=1), "n_refs must be at least 2"),
        (lambda: cx.gap_statistic(BLOBS[:5], 5), "below the 5 rows"),
        (lambda: cx.gap_statistic(BLOBS, method=lambda X, k: [0]), "the method's labels has 1 row"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
