import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cluster import KMeans

import clusterx as cx
from clusterx.partition import kmeans as kmeans_module

import frozen
import naive
from registry import assert_same_bits

pytestmark = pytest.mark.kernel

STARTS = ["k-means++", "random", "first", "maxmin"]
FORMS = [np.asarray, scipy.sparse.csr_array]
B = np.array([0.0, 1, 2, 10, 11, 12])


@frozen.cases("kmeans_best")
def test_defaults_reach_the_best_of_200_starts_in_r(X, params, expected):
    for seed in range(5):
        assert cx.kmeans(X, params["k"], rng=seed).inertia <= 1.005 * expected["tot_withinss"]


@pytest.mark.parametrize("form", FORMS)
def test_refining_finds_every_cluster_of_a_grid(form):
    generator = np.random.default_rng(0)
    truth = generator.integers(49, size=5000)
    X = 10.0 * np.column_stack(divmod(truth, 7)) + generator.normal(size=(5000, 2)) * 0.7
    for seed in range(3):
        assert not naive.same_partition(
            cx.kmeans(X, 49, init="random", refine=False, rng=seed).labels, truth
        )
        assert naive.same_partition(cx.kmeans(form(X), 49, init="random", rng=seed).labels, truth)


def test_defaults_are_no_worse_than_ten_starts_of_scikit_learn():
    X = cx.datasets.clustered(6000, 12, 25).X
    assert cx.kmeans(X, 25, rng=0).inertia <= KMeans(25, n_init=10, random_state=0).fit(X).inertia_


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_no_single_move_improves_a_refined_fit(form, metric, is_weighted):
    X = cx.datasets.gaussian(70, 12).X
    weights = np.random.default_rng(0).exponential(size=70) if is_weighted else np.ones(70)
    fit = cx.kmeans(form(X), 6, metric=metric, weights=weights, rng=0, tol=0)
    reached = naive.objective(X, fit.labels, weights, metric == "cosine")
    assert fit.inertia == pytest.approx(reached, 1e-10)
    for row, label in np.ndindex(70, 6):
        labels = np.where(np.arange(70) == row, label, fit.labels)
        assert naive.objective(X, labels, weights, metric == "cosine") >= reached * (1 - 1e-9)


@pytest.mark.parametrize(("n", "d", "k"), [(6000, 2, 40), (4000, 6, 40), (1200, 100, 100)])
def test_hartigan_moves_see_through_the_shortcuts(n, d, k):
    X = cx.datasets.gaussian(n, d).X
    fit = cx.kmeans(X, k, rng=0, tol=0)
    squares, own = naive.squares_to(X, fit.centers), (np.arange(n), fit.labels)
    np.testing.assert_array_equal(squares.argmin(axis=1), fit.labels)
    saved = squares[own] * (fit.sizes / np.maximum(fit.sizes - 1, 1))[fit.labels]
    costs = squares * fit.sizes / (fit.sizes + 1)
    costs[own] = np.inf
    assert (costs.min(axis=1) >= saved * (1 - 1e-8)).all()


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("refine", [False, True])
@pytest.mark.parametrize("init", STARTS)
@given(seed=st.integers(0, 2**32), n=st.integers(1, 70), k=st.integers(1, 12))
def test_any_table_with_duplicates_gets_a_valid_fit_or_the_count(form, refine, init, seed, n, k):
    X = np.random.default_rng(seed).integers(0, 3, (n + k, 2)) / 10
    n_distinct = len(np.unique(X, axis=0))
    if n_distinct < k:
        with pytest.raises(ValueError, match=f"only {n_distinct} distinct row"):
            cx.kmeans(form(X), k, init=init, refine=refine, rng=seed)
        return
    fit = cx.kmeans(form(X), k, init=init, refine=refine, rng=seed)
    assert fit.sizes.all()
    assert fit.converged
    assert fit.inertia == pytest.approx(naive.objective(X, fit.labels, np.ones(n + k)), abs=1e-12)
    assert fit.inertia == 0 or n_distinct > k
    np.testing.assert_array_equal(fit.predict(form(X)), fit.labels)


def starting_rows(X, k, **options):
    fit = cx.kmeans(X, k, refine=False, max_iter=0, **options)
    return [int(np.flatnonzero((center == X).all(axis=1))[0]) for center in fit.centers]


def test_first_and_maxmin_starts():
    X = cx.datasets.gaussian(5000, 3).X
    assert starting_rows(X, 9, init="first") == list(range(9))
    assert starting_rows(X, 9, init="maxmin") == naive.maxmin_rows(X, 9)


def test_random_starts_follow_the_weights():
    X, weights = np.arange(600.0)[:, None], np.where(np.arange(600) < 300, 1, 3)
    drawn = np.array(
        [starting_rows(X, 2, init="random", weights=weights, rng=s) for s in range(400)]
    )
    assert (drawn >= 300).mean() == pytest.approx(0.75, abs=0.05)


def test_plus_plus_takes_the_better_of_two_draws_by_squared_distance():
    """From 0, a draw is 3 with chance 9 x 1 / (9 + 1 x 27), and 1 lowers the sum more."""
    X, weights = np.array([[0.0], [1], [3]]), [1e9, 27, 1]
    seconds = [starting_rows(X, 2, weights=weights, rng=seed)[1] for seed in range(2000)]
    assert seconds.count(2) / 2000 == pytest.approx(0.25**2, abs=0.015)


def test_more_starts_never_do_worse():
    X = cx.datasets.clustered(400, 2, 12).X
    sums = [
        cx.kmeans(X, 12, init="random", refine=False, n_init=n, rng=0).inertia for n in (1, 3, 40)
    ]
    assert sums[0] >= sums[1] >= sums[2] < sums[0]


def test_seeds():
    X = cx.datasets.gaussian(300, 2).X
    generator = np.random.default_rng(0)
    first, second, again = (
        cx.kmeans(X, 9, refine=False, rng=rng)
        for rng in (generator, generator, np.random.default_rng(0))
    )
    assert_same_bits(first, again)
    assert first.inertia != second.inertia
    assert cx.kmeans(X, 9, rng=2**80).k == 9


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_whole_weights_are_repeated_rows(metric):
    X = cx.datasets.clustered(500, 4, 5).X
    weights = np.random.default_rng(0).integers(0, 4, 500)
    fit = cx.kmeans(X, 5, init=X[:5], weights=weights, metric=metric)
    repeated = cx.kmeans(np.repeat(X, weights, axis=0), 5, init=X[:5], metric=metric)
    np.testing.assert_allclose(fit.centers, repeated.centers, 1e-12)
    assert fit.inertia == pytest.approx(repeated.inertia, 1e-12)
    assert fit.sizes.sum() == 500


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("init", STARTS)
def test_rows_of_weight_zero_get_a_label_and_nothing_else(form, init):
    X = cx.datasets.clustered(300, 3, 4).X
    weights = np.arange(300) % 3 * 1e200
    X[weights == 0] *= 1000
    fit = cx.kmeans(form(X), 4, init=init, weights=weights, rng=0)
    without = cx.kmeans(form(X[weights > 0]), 4, init=init, weights=weights[weights > 0], rng=0)
    np.testing.assert_array_equal(fit.centers, without.centers)
    np.testing.assert_array_equal(fit.labels, without.predict(X))


def test_empty_clusters_are_refilled():
    fit = cx.kmeans(B, 4, init=[0, 0, 1e6, -1e6])
    assert fit.sizes.all()
    assert fit.inertia == pytest.approx(naive.objective(B[:, None], fit.labels, np.ones(6)))


@pytest.mark.parametrize("form", FORMS)
def test_timestamps(form):
    T = form(B[:, None] + 1.7e9)
    fit = cx.kmeans(T, 2, rng=0)
    assert naive.same_partition(fit.labels, [0, 0, 0, 1, 1, 1])
    assert fit.inertia == 4
    np.testing.assert_array_equal(fit.predict(T), fit.labels)


def test_converges_where_float32_barely_resolves_the_clusters():
    X = (cx.datasets.clustered(3000, 5, 90).X + 1e7).astype(np.float32)
    fit = cx.kmeans(X, 90, rng=0, tol=0)
    assert fit.converged
    assert fit.n_iter < 100
    np.testing.assert_array_equal(fit.predict(X), fit.labels)


def test_float32_inertia_is_summed_in_float64():
    X = np.random.default_rng(0).random(4_000_000, np.float32)
    assert cx.kmeans(X, 1).inertia == pytest.approx(X.var(dtype=float) * len(X), 1e-10)


def test_cosine_ignores_lengths():
    X = cx.datasets.embeddings(400, 16, 4).X.astype(float)
    fit = cx.kmeans(X * np.logspace(-100, 100, 400)[:, None], 4, metric="cosine", rng=0)
    np.testing.assert_array_equal(fit.labels, cx.kmeans(X, 4, metric="cosine", rng=0).labels)
    np.testing.assert_allclose(np.linalg.norm(fit.centers, axis=1), 1)
    assert fit.inertia == pytest.approx(fit.transform(X).min(axis=1).sum())


def test_opposite_rows_in_one_cosine_cluster():
    assert cx.kmeans([[1, 0], [-1, 0]], 1, metric="cosine").inertia == 2


def test_max_iter_and_tol(monkeypatch):
    X = cx.datasets.gaussian(3000, 2).X
    whole, cut, loose = (
        cx.kmeans(X, 9, init="first", **limit)
        for limit in ({"tol": 0}, {"max_iter": 3}, {"tol": 1e-2})
    )
    assert (whole.converged, cut.converged, loose.converged) == (True, False, True)
    assert cut.n_iter == 3 < loose.n_iter < whole.n_iter
    monkeypatch.setattr(kmeans_module, "DEFAULT_MAX_ITER", 3)
    with pytest.warns(cx.ConvergenceWarning, match="did not converge in 3 rounds"):
        cx.kmeans(X, 9, init="first")


def peak_of(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


@pytest.mark.parametrize("dtype", ["u1", "f4"])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_a_memory_map_is_not_copied(dtype, metric, tmp_path):
    np.save(
        tmp_path / "X.npy",
        np.random.default_rng(0).integers(1, 99, (60_000, 400), "u1").astype(dtype),
    )
    X = np.load(tmp_path / "X.npy", mmap_mode="r")
    fit = cx.kmeans(X[:99], 16, metric=metric)
    assert peak_of(lambda: cx.kmeans(X, 16, metric=metric, max_iter=3, refine=False)) < X.size / 2
    assert peak_of(lambda: fit.predict(X)) < X.size / 2


def test_sparse_rows_are_not_densified():
    X = scipy.sparse.random_array((3000, 1 << 18), density=2e-5, rng=0, format="csr")
    assert peak_of(lambda: cx.kmeans(X, 4, rng=0).transform(X)) < 40e6


def test_frames_keep_their_names():
    flowers = cx.datasets.iris()
    frame = pd.DataFrame(flowers.X, columns=flowers.columns)
    fit = cx.kmeans(frame, 3, rng=0)
    assert "petal_width" in fit.summary()
    np.testing.assert_array_equal(fit.predict(frame.iloc[:, ::-1]), fit.labels)
    np.testing.assert_allclose(
        fit.transform(frame.iloc[:, ::-1]) ** 2, naive.squares_to(flowers.X, fit.centers)
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 0}, "k must be at least 1"),
        ({"k": 2.0}, "k must be a whole number"),
        ({"k": 7}, "k is 7, but X has only 6 rows"),
        ({"X": [0] * 6 + [5] * 6, "k": 3}, "only 2 distinct rows"),
        ({"X": [[1, 2], [3, 6], [0.1, 0.2]], "metric": "cosine"}, "only 1 distinct direction"),
        ({"weights": [1, 0, 0, 0, 0, 0]}, "only 1 row of positive weight"),
        ({"weights": [1, 2]}, r"weights must hold one number per row \(6\)"),
        ({"weights": [1, 1, -1, 1, 1, 1]}, "row 2 has -1"),
        ({"weights": [1, 1, np.nan, 1, 1, 1]}, "row 2, column 0 of weights is missing"),
        ({"weights": [0] * 6}, "weights are all 0"),
        ({"init": "best"}, "init must be one of"),
        ({"init": [1, 2, 3]}, "init has 3 rows, but k is 2"),
        ({"init": [[1, 2], [3, 4]]}, "init has 2 columns, but X has 1"),
        ({"init": [1, np.inf]}, "row 1, column 0 of init is infinite"),
        ({"X": np.float32(B), "init": [1, 1e99]}, "beyond the range of float32"),
        ({"metric": "manhattan"}, "metric must be one of 'euclidean', 'cosine'"),
        ({"metric": "cosine"}, "row 0 of X is all zeros"),
        ({"n_init": 0}, "n_init"),
        ({"refine": "no"}, "refine must be True or False"),
        ({"max_iter": -1}, "max_iter"),
        ({"tol": np.nan}, "tol"),
        ({"rng": -1}, "rng"),
        ({"rng": 0.5}, "rng"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        cx.kmeans(**{"X": B, "k": 2, **options})


def test_predict_checks_the_width():
    with pytest.raises(ValueError, match="X has 2 columns, but the fitted table has 1"):
        cx.kmeans(B, 2).predict([[1, 2]])
