import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from sklearn import metrics

import clusterx as cx

PEERS = {
    "ari": metrics.adjusted_rand_score,
    "rand": metrics.rand_score,
    "nmi": metrics.normalized_mutual_info_score,
    "ami": metrics.adjusted_mutual_info_score,
    "fowlkes_mallows": metrics.fowlkes_mallows_score,
}


def assert_equals_peers(labels, truth):
    found = cx.compare(labels, truth)
    for name, peer in PEERS.items():
        assert getattr(found, name) == pytest.approx(peer(truth, labels), abs=1e-9), name
    table = metrics.cluster.contingency_matrix(labels, truth)
    np.testing.assert_array_equal(found.table, table)
    assert found.purity == pytest.approx(table.max(axis=1).sum() / len(labels))
    best = table[linear_sum_assignment(table, maximize=True)].sum()
    assert found.accuracy == pytest.approx(best / len(labels))
    pairs = metrics.cluster.pair_confusion_matrix(truth, labels)
    either = pairs.sum() - pairs[0, 0]
    assert found.jaccard == pytest.approx(pairs[1, 1] / either if either else 1)


@settings(max_examples=150)
@given(
    st.integers(1, 60), st.integers(1, 70), st.integers(1, 9), st.floats(0, 1), st.integers(0, 99)
)
def test_equals_scikit_learn(n, k, other_k, share, seed):
    generator = np.random.default_rng(seed)
    labels, truth = generator.integers(-1, k - 1, n), generator.integers(0, other_k, n)
    assert_equals_peers(np.where(generator.random(n) < share, truth, labels), truth)


def test_a_thousand_clusters():
    generator = np.random.default_rng(0)
    truth = generator.integers(0, 900, 5000)
    assert_equals_peers((truth + generator.integers(0, 4, 5000)) * 10**9, truth)


@pytest.mark.parametrize("dtype", ["i1", "u8", ">i4", "f4", "U4", object, bool])
def test_any_kind_of_label(dtype):
    labels = np.array([0, 127, 127, 0, 127])
    assert cx.compare(labels.astype(dtype), labels - 128).ari == 1
    assert cx.compare((2 * labels - 128).astype("i1"), labels).classes.tolist() == [-128, 126]


def test_noise_is_a_label_unless_ignored():
    labels, truth = [0, 0, 1, 1, -1, -1, 2], [5, 5, 6, 6, 5, 6, -1]
    assert cx.compare(labels, truth).table.shape == (4, 3)
    found = cx.compare(labels, truth, ignore_noise=True)
    assert (found.ari, found.n_noise, found.table.tolist()) == (1, 3, [[2, 0], [0, 2]])
    assert "accuracy  1.0000" in found.summary()


def test_counts_do_not_overflow():
    labels = np.arange(3_000_000) % 2
    assert cx.compare(labels, np.arange(3_000_000) % 4).jaccard == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("labels", "truth", "message"),
    [
        ([0, 1], [0], "truth has 1 row, but labels has 2"),
        ([], [], "one label"),
        ([-1], [0], "noise"),
    ],
)
def test_bad_input_is_named(labels, truth, message):
    with pytest.raises(ValueError, match=message):
        cx.compare(labels, truth, ignore_noise=True)
