import numpy as np
import pytest

import clusterx as cx

import naive


def rows(seed, n=500):
    X = cx.datasets.clustered(n, [1, 2, 5, 20][seed % 4], 6, rng=seed).X
    return np.round(X) + 0.5 if seed % 3 == 0 else X


@pytest.mark.kernel
@pytest.mark.parametrize("seed", [1, 2, 4, 5, 7])
def test_leaders_that_move(seed):
    X, members, labels = rows(seed), [], []
    threshold = np.quantile(cx.pdist(X), 0.02)
    for row in X:
        gaps = [np.linalg.norm(row - np.mean(own, axis=0)) for own in members]
        labels.append(int(np.argmin(gaps)) if gaps and min(gaps) <= threshold else len(members))
        members += [[]] * (labels[-1] == len(members))
        members[labels[-1]].append(row)
    fit = cx.leader(X, threshold)
    assert fit.labels.tolist() == labels
    assert fit.founders.tolist() == [labels.index(j) for j in range(fit.k)]
    np.testing.assert_allclose(fit.centers, [np.mean(own, axis=0) for own in members], 1e-9, 1e-12)


@pytest.mark.kernel
@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("metric", ["euclidean", "canberra", "gower"])
def test_leaders_that_stay(seed, metric):
    X, leaders, labels = rows(seed), [0], []
    D = cx.cdist(X, X, metric)
    threshold = np.quantile(D, 0.03, method="nearest")
    for row, line in enumerate(D):
        leaders += [row] * bool(line[leaders].min() > threshold)
        labels.append(line[leaders].argmin())
    for given, name in ((X, metric), (D, "precomputed")):
        fit = cx.leader(given, threshold, fixed=True, metric=name)
        assert (fit.labels.tolist(), fit.founders.tolist()) == (labels, leaders)


@pytest.mark.kernel
@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_maxmin(seed, metric):
    X, centers = rows(seed, 2500), [seed]
    D = cx.cdist(X, X, metric)
    while (gaps := D[centers].min(axis=0)).max() > 0.4 * D[seed].max():
        centers.append(gaps.argmax())
    for given, name in ((X, metric), (D, "precomputed")):
        fit = cx.maxmin(given, 0.4, first=seed, metric=name)
        assert (fit.founders.tolist(), fit.threshold) == (centers, 0.4 * D[seed].max())
        np.testing.assert_array_equal(fit.labels, D[centers].argmin(axis=0))
    assert cx.maxmin(X, 0.4).founders[:2].tolist() == naive.maxmin_rows(X, 2)


@pytest.mark.kernel
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "hamming"])
@pytest.mark.parametrize(("n", "rank", "theta"), [(2100, 3, 0.15), (150, 70, 0.3)])
def test_maxmin_with_many_centers_among_long_rows(metric, n, rank, theta):
    generator = np.random.default_rng(0)
    X = (generator.normal(size=(n, rank)) @ generator.normal(size=(rank, 70))).round() + 0.5
    theta = theta**2 if metric == "cosine" else theta
    fit = cx.maxmin(X, theta, metric=metric)
    expected = cx.maxmin(cx.cdist(X, X, metric), theta, metric="precomputed")
    assert fit.k > 40
    np.testing.assert_array_equal(fit.founders, expected.founders)
    np.testing.assert_array_equal(fit.labels, expected.labels)


def test_bad_input():
    with pytest.raises(ValueError, match="threshold must be finite and not negative"):
        cx.leader([[0], [1]], -1)
    with pytest.raises(ValueError, match="the metric is 'cosine', but centres that move"):
        cx.leader([[1], [2]], 1, fixed=False, metric="cosine")
    with pytest.raises(ValueError, match="theta must be from 0 to 1"):
        cx.maxmin([[0], [1]], 2)
