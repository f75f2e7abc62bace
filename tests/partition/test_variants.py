import itertools

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import clusterx as cx
from clusterx.partition.genetic import crossed

import frozen
import naive

X = cx.datasets.clustered(1500, 4, 8).X


class TestBisecting:
    @pytest.mark.kernel
    @pytest.mark.parametrize("weights", [None, np.arange(1500) % 3])
    @pytest.mark.parametrize(("width", "n_init"), [(4, 1), (70, 6), (803, 1)])
    def test_each_split_takes_the_largest_error(self, weights, width, n_init):
        X = cx.datasets.clustered(1500, width, 8).X
        fit = cx.bisecting_kmeans(X, 9, weights=weights, n_init=n_init, tol=0, rng=0)
        weights = np.ones(len(X)) if weights is None else weights
        for k in range(1, 9):
            labels, after = fit.cut(k), fit.cut(k + 1)
            errors = [
                naive.objective(X[labels == j], labels[labels == j], weights[labels == j])
                for j in range(k)
            ]
            assert fit.splits[k - 1] == np.argmax(errors)
            assert fit.inertias[k - 1] == pytest.approx(sum(errors))
            inside = labels == fit.splits[k - 1]
            sides = naive.squares_to(X[inside], fit.split_centers[k - 1]).argmin(axis=1)
            np.testing.assert_array_equal(after[inside] == k, sides)
        assert fit.inertia == pytest.approx(weights @ ((X - fit.centers[fit.labels]) ** 2).sum(1))

    def test_long_rows_give_the_same_bits_on_any_threads(self):
        rows = cx.datasets.clustered(3000, 700, 5).X
        one, many = (cx.bisecting_kmeans(rows, 4, n_init=2, rng=0, n_threads=n) for n in (1, 3))
        assert one.inertias == many.inertias
        np.testing.assert_array_equal(one.split_centers, many.split_centers)

    def test_by_size(self):
        rows = [0, 1, 2, 3, 100, 130]
        assert sorted(cx.bisecting_kmeans(rows, 3, split="size", rng=0).sizes) in (
            [2, 2, 2],
            [1, 2, 3],
        )
        assert sorted(cx.bisecting_kmeans(rows, 3, rng=0).sizes) == [1, 1, 4]


class TestMiniBatch:
    @pytest.mark.kernel
    @pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array, pd.DataFrame])
    def test_sculleys_updates(self, form):
        rows = X * (np.abs(X) > 1)
        centers, counts = X[:5].copy(), np.zeros(5)
        for batch in np.split(rows, 15):
            for row, j in zip(batch, naive.squares_to(batch, centers).argmin(axis=1), strict=True):
                counts[j] += 1
                centers[j] += (row - centers[j]) / counts[j]
        chunks = map(form, np.split(rows, [300, 300, 1000]))
        fit = cx.minibatch_kmeans(chunks, 5, init=X[:5], batch_size=100)
        np.testing.assert_allclose(fit.centers, centers, 1e-10, 1e-12)
        assert (fit.labels, fit.sizes.tolist()) == (None, counts.tolist())
        assert "1,500 rows in 5 clusters" in fit.summary()

    def test_it_comes_near_kmeans(self):
        weights = np.arange(1500) % 4
        fit = cx.minibatch_kmeans(X, 8, weights=weights, rng=0)
        assert fit.inertia == pytest.approx(weights @ naive.squares_to(X, fit.centers).min(axis=1))
        assert fit.inertia < 1.01 * cx.kmeans(X, 8, weights=weights, rng=0).inertia

    @pytest.mark.parametrize("unit", [2.0**-1000, 2.0**1000])
    def test_the_unit_of_the_weights_does_not_matter(self, unit):
        weights = np.arange(1500) % 4
        plain, scaled = (
            cx.minibatch_kmeans(X, 8, weights=each, rng=0) for each in (weights, unit * weights)
        )
        np.testing.assert_array_equal(scaled.centers, plain.centers)

    def test_chunks_in_one_buffer(self):
        def chunks(buffer):
            for part in np.split(X, 30):
                buffer[:] = part
                yield buffer

        fit = cx.minibatch_kmeans(chunks(np.empty((50, 4))), 8, rng=0)
        np.testing.assert_array_equal(
            fit.centers, cx.minibatch_kmeans(iter(np.split(X, 30)), 8, rng=0).centers
        )

    def test_a_bad_chunk_is_named(self):
        with pytest.raises(ValueError, match="chunk 1 has 3 columns, but chunk 0 has 4"):
            cx.minibatch_kmeans(iter([X, X[:, :3]]), 2)
        with pytest.raises(ValueError, match="its iterator gave no rows"):
            cx.minibatch_kmeans(iter([]), 2)


class TestGenetic:
    @frozen.cases("kmeans_best")
    def test_no_worse_than_two_hundred_starts(self, X, params, expected):
        fit = cx.genetic_kmeans(X, params["k"], rng=0)
        assert fit.inertia <= expected["tot_withinss"] * (1 + 1e-9)
        assert list(fit.history) == sorted(fit.history, reverse=True)

    def test_generations_improve_on_the_founders(self):
        fit = cx.genetic_kmeans(np.random.default_rng(0).random((400, 3)), 40, rng=0)
        assert fit.inertia < fit.history[0] * 0.999

    def test_a_child_has_one_of_each_matched_pair(self):
        one, other = X[:5], X[5:10]
        order = min(
            itertools.permutations(range(5)), key=lambda p: ((one - other[list(p)]) ** 2).sum()
        )
        child = crossed(one[None], other[None], np.random.default_rng(1))[0]
        assert ((child == one).all(axis=1) ^ (child == other[list(order)]).all(axis=1)).all()
        assert 0 < (child == one).all(axis=1).sum() < 5


class TestIsodata:
    ROWS = np.array([[0, 0], [1, 0], [0, 10], [1, 10], [30, 0], [31, 0], [90, 90]], float)

    def test_each_rule_on_paper(self):
        options = {"min_size": 1, "max_spread": 99, "min_distance": 0}
        start = [[0, 5], [30, 0], [31, 0], [90, 90]]

        def labels(**changed):
            return naive.by_first_row(
                cx.isodata(self.ROWS, 4, init=start, **options | changed).labels
            ).tolist()

        assert labels() == [0, 0, 0, 0, 1, 2, 3]
        assert labels(max_spread=4.9) == [0, 0, 1, 1, 2, 3, 4]
        assert labels(min_distance=1.1) == [0, 0, 0, 0, 1, 1, 2]
        assert labels(min_size=2) == [0] * 7

    @pytest.mark.parametrize("k", [1, 4, 30])
    def test_it_ends_within_its_limits(self, k):
        truth = np.arange(900) % 6
        rows = 12 * np.column_stack(np.divmod(truth, 3)) + np.random.default_rng(0).normal(
            size=(900, 2)
        )
        fit = cx.isodata(rows, k, max_spread=1.5, min_distance=4, rng=0)
        assert naive.same_partition(fit.labels, truth)

    def test_rules_that_contradict_each_other_end(self):
        assert cx.isodata(X, 3, max_spread=0.1, min_distance=50, rng=0).converged


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_bisecting_takes_the_same_rows_on_any_threads(dtype):
    X = np.random.default_rng(0).normal(size=(3000, 500)).astype(dtype)
    one, two = (cx.bisecting_kmeans(X, 4, max_iter=3, rng=0, n_threads=count) for count in (1, 2))
    np.testing.assert_array_equal(one.centers, two.centers)


@pytest.mark.parametrize(("k", "d"), [(1, 5), (3, 11), (9, 67), (37, 130)])
@pytest.mark.parametrize(("offset", "scale"), [(0, 1), (1e7, 1), (0, 1e-80), (0, 1e80)])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_sparse_batches_draw_centres_as_dense_ones_do(k, d, offset, scale, is_weighted):
    generator = np.random.default_rng(k)
    X = generator.normal(size=(900, d)) * (generator.random((900, d)) < 0.2) * scale
    X[:, 1] += offset
    init = X[:k] + scale * generator.normal(size=(k, d)) / 10
    weights, before = generator.random(900) ** 9 if is_weighted else None, init.copy()
    options = {"init": init, "batch_size": 70, "max_iter": 20, "weights": weights, "rng": 0}
    dense, found = (cx.minibatch_kmeans(T, k, **options) for T in (X, scipy.sparse.csr_array(X)))
    np.testing.assert_allclose(found.centers, dense.centers, 1e-12, 1e-12 * scale)
    np.testing.assert_allclose(found.counts, dense.counts, 1e-12)
    assert found.centers.flags.c_contiguous
    cx.minibatch_kmeans(iter([scipy.sparse.csr_array(X)]), k, init=init)
    np.testing.assert_array_equal(init, before)
