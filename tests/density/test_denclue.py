import numpy as np
import pytest

import clusterx as cx

import naive


@pytest.mark.kernel
@pytest.mark.parametrize("d", [1, 2, 5, 40])
def test_against_plain_mean_shift(d):
    truth, bandwidth = np.arange(300) % 3, 0.7 * d**0.5
    X = np.random.default_rng(d).normal(size=(300, d)) + 14 * truth[:, None]
    ends = X.copy()
    for _ in range(300):
        kernels = np.exp(-naive.squares_to(ends, X) / 2 / bandwidth**2)
        ends = kernels @ X / kernels.sum(axis=1, keepdims=True)
    fit = cx.denclue(X, bandwidth=bandwidth, tol=1e-12)
    densities = np.exp(-naive.squares_to(X, X) / 2 / bandwidth**2).sum(axis=1)
    np.testing.assert_allclose(fit.densities, densities, 1e-4)
    assert naive.squares_to(fit.attractors, ends).min(axis=1).max() < 1e-6
    assert naive.same_partition(fit.labels, truth)


def test_the_noise_level_decides_paths_and_noise():
    X = np.concatenate([np.zeros(30), np.arange(1, 20) / 2, np.full(20, 10.0), [40] * 2])[:, None]
    labels = {
        level: cx.denclue(X, bandwidth=1, noise_level=level).labels[[0, -3, -1]].tolist()
        for level in (1, 3, 10, 28)
    }
    assert labels == {1: [0, 0, 1], 3: [0, 0, -1], 10: [0, 1, -1], 28: [0, -1, -1]}


def test_binning_changes_little():
    X = cx.datasets.clustered(5000, 2, 5).X
    binned, exact = (cx.denclue(X, noise_level=60, binned=each) for each in (True, False))
    assert np.median(np.abs(binned.densities / exact.densities - 1)) < 0.05
    assert cx.compare(binned, exact).ari > 0.95
