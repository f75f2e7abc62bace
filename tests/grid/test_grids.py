import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage

import clusterx as cx

import naive


def full_grid(X, size):
    cells = np.floor((X - X.min(axis=0)) * (1 / size)).astype(int)
    grid = np.zeros(cells.max(axis=0) + 1)
    np.add.at(grid, tuple(cells.T), 1)
    return cells, grid


def assert_components(labels, cells, heights, least):
    """Rows in dense cells have their components; the others are noise unless they touch one."""
    touching, at_rows = np.ones((3,) * heights.ndim, bool), tuple(cells.T)
    expected = ndimage.label(heights >= least, touching)[0][at_rows]
    assert naive.same_partition(labels[expected > 0], expected[expected > 0])
    np.testing.assert_array_equal(
        labels >= 0, ndimage.binary_dilation(heights >= least, touching)[at_rows]
    )


@pytest.mark.kernel
@pytest.mark.parametrize("d", [1, 2, 3, 4])
class TestAgainstFullArrays:
    def test_sting(self, d):
        X = cx.datasets.clustered(5000, d, 9).X
        cells, grid = full_grid(X, size := 0.03 * d**2.5)
        fit = cx.sting(X, cell_size=size, min_count=6)
        assert_components(fit.labels, cells, grid, 6)

    @pytest.mark.parametrize("level", [0, 2])
    def test_a_query(self, d, level):
        X = cx.datasets.clustered(3000, d, 4).X + 1e9
        low, fit = np.quantile(X, 0.3, axis=0), cx.sting(X, cell_size=0.5)
        found, cells = fit.query(low, min_count=2, level=level), full_grid(X, 0.5)[0] >> level
        parts = [X[(cells == cell).all(axis=1)] for cell in np.unique(cells, axis=0)]
        parts = [part for part in parts if len(part) >= 2 and (part.max(axis=0) >= low).all()]
        order = np.lexsort(found.corners.T[::-1])
        assert found.counts[order].tolist() == [*map(len, parts)]
        for name, fold in (
            ("means", np.mean),
            ("deviations", np.std),
            ("least", np.min),
            ("largest", np.max),
        ):
            expected = [fold(part, axis=0) for part in parts]
            np.testing.assert_allclose(getattr(found, name)[order], expected, 0, 1e-5)
        assert fit.query(level=fit.n_levels - 1).counts.tolist() == [3000]

    @pytest.mark.parametrize(
        ("wavelet", "taps"), [("haar", [0, 1, 1]), ("cdf22", [-0.25, 0.5, 1.5, 0.5, -0.25])]
    )
    @pytest.mark.parametrize("level", [1, 2])
    def test_wavecluster(self, d, wavelet, taps, level):
        X = cx.datasets.clustered(5000, d, 9).X
        cells, grid = full_grid(X, size := 0.05 * d**2.5 / 2**level)
        grid = np.pad(grid, 8)
        for axis in [*range(d)] * level:
            smooth = ndimage.correlate1d(grid, taps, axis, mode="constant")
            grid = smooth.take(range(0, grid.shape[axis], 2), axis)
        fit = cx.wavecluster(X, cell_size=size, level=level, wavelet=wavelet, threshold=5)
        np.testing.assert_allclose(
            fit.coefficients, grid[tuple((fit.coarse_cells + (8 >> level)).T)]
        )
        assert np.abs(fit.coefficients).sum() == pytest.approx(np.abs(grid).sum())
        assert_components(
            fit.labels, cells + 8 + (wavelet == "cdf22") * 2 ** (level - 1) >> level, grid, 5
        )


@pytest.mark.parametrize("method", [cx.sting, cx.wavecluster])
def test_only_occupied_cells_are_stored_and_limits_are_named(method):
    X = cx.datasets.clustered(500, 2, 2).X
    fit = method(np.vstack([X, X + 1e7]))
    assert not set(fit.labels[:500]) & set(fit.labels[500:]) - {-1}
    with pytest.raises(ValueError, match=r"X has 6 columns, and \w+ takes at most 5.*use clique"):
        method(np.ones((9, 6)))
    with pytest.raises(ValueError, match="raise cell_size"):
        method(X, cell_size=1e-12)


class TestClique:
    @pytest.mark.kernel
    @pytest.mark.parametrize("seed", range(4))
    def test_against_every_subspace(self, seed):
        X = cx.datasets.clustered(700 + seed, 4, 5, rng=seed).X
        cells = np.minimum((X - X.min(axis=0)) / np.ptp(X, axis=0) * 7, 6).astype(int)
        expected = set()
        for size in range(1, 5):
            for columns in itertools.combinations(range(4), size):
                grid, at_rows = np.zeros((7,) * size), tuple(cells[:, columns].T)
                np.add.at(grid, at_rows, 1)
                labels, count = ndimage.label(grid >= 12)
                expected |= {
                    (columns, tuple(np.flatnonzero(labels[at_rows] == j + 1))) for j in range(count)
                }
        fit = cx.clique(X, n_intervals=7, min_count=12, keep_all=True)
        assert {(each.dimensions, tuple(each.rows)) for each in fit.clusters} == expected
        for each in fit.clusters:
            own, (lows, highs) = X[:, None, each.dimensions], each.boxes.transpose(1, 0, 2)
            is_inside = ((own >= lows - 1e-9) & (own <= highs + 1e-9)).all(axis=2).any(axis=1)
            np.testing.assert_array_equal(np.flatnonzero(is_inside), each.rows)

    @pytest.mark.parametrize("n", [600, 5000, 40_000])
    def test_a_cluster_in_two_of_ten_columns(self, n):
        X = np.random.default_rng(0).random((n, 10))
        X[: n // 5, [2, 7]] = 0.4 + X[: n // 5, [2, 7]] / 10
        [found] = cx.clique(pd.DataFrame(X, columns=list("abcdefghij"))).clusters
        assert found.dimensions == (2, 7)
        assert np.isin(np.arange(n // 5), found.rows).mean() > 0.9 > 1 - 0.8 * n / 5 / found.size
        assert " <= c <= " in found.description

    def test_many_columns_end_or_are_refused(self):
        assert cx.clique(cx.datasets.clustered(1000, 40, 2).X, max_units=300).pruned
        with pytest.raises(ValueError, match="takes at most 200"):
            cx.clique(np.eye(201))
