import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import scipy.spatial.distance
from hypothesis import given
from hypothesis import strategies as st

import clusterx as cx

import frozen
import naive

pytestmark = pytest.mark.kernel

ANGLES = ["cosine", "abs_cosine", "correlation", "abs_correlation", "sqrt_correlation"]
SUMS = ["euclidean", "sqeuclidean", "manhattan", "chebyshev", "canberra", "jaccard", "hamming"]
POWERS = [0.1, 0.5, 1.5, 3, 40.0, 900]
NAMED = [(name, None) for name in SUMS] + [("minkowski", p) for p in POWERS]
PRECISIONS = [np.float32, np.float64]
seeds = st.integers(0, 2**32)
# Around the widths of vectors, panels, strips and chunks.
sizes = st.sampled_from([1, 2, 3, 5, 6, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 129])


def metric_for(name, p):
    return cx.Minkowski(p) if name == "minkowski" else name


def assert_promised(result, expected, is_absolute=False):
    bound = 1e-5 if result.dtype == np.float32 else 1e-10
    rtol, atol = (0, bound) if is_absolute else (bound, 0)
    np.testing.assert_allclose(result, np.asarray(expected, float), rtol, atol)


@pytest.mark.parametrize("dtype", PRECISIONS)
@pytest.mark.parametrize(("name", "p"), NAMED + [(name, None) for name in ANGLES])
@given(seed=seeds, n=sizes, m=sizes, d=sizes, has_ties=st.booleans())
def test_equals_naive(name, p, dtype, seed, n, m, d, has_ties):
    rows = np.random.default_rng(seed).normal(size=(n + m, d))
    rows = (rows.round() if has_ties else rows).astype(dtype)
    if name in ANGLES:
        rows = np.hstack([rows, np.tile(np.array([0, 1], dtype), (n + m, 1))])
    X, Y = rows[:n], rows[n:]
    result = cx.cdist(X, Y, metric_for(name, p))
    assert result.dtype == dtype
    assert_promised(result, naive.distances(X, Y, name, p), name in ANGLES)
    square = cx.cdist(X, X, metric_for(name, p))
    np.testing.assert_array_equal(square, square.T)
    np.testing.assert_array_equal(cx.pdist(X, metric_for(name, p)), square[np.triu_indices(n, 1)])


@pytest.mark.parametrize("metric", ["euclidean", "cosine", cx.Minkowski(3), "gower", "mahalanobis"])
@pytest.mark.parametrize("dtype", PRECISIONS)
def test_a_pair_does_not_depend_on_its_tile(metric, dtype):
    X = cx.datasets.gaussian(1100, 150, dtype=dtype).X
    whole = cx.cdist(X.copy(), X, metric)
    np.testing.assert_array_equal(cx.cdist(X, X, metric), whole)
    np.testing.assert_array_equal(cx.cdist(X[7:8], X, metric), whole[7:8])
    np.testing.assert_array_equal(cx.pdist(X, metric), whole[np.triu_indices(len(X), 1)])


@pytest.mark.parametrize("name", SUMS)
@given(seed=seeds, n=sizes, d=sizes)
def test_booleans_equal_numbers(name, seed, n, d):
    X = np.random.default_rng(seed).random((n, 3 * d)) < 0.3
    assert_promised(cx.cdist(X, X[::-1], name), naive.distances(X, X[::-1], name))


@pytest.mark.parametrize("dtype", PRECISIONS)
@pytest.mark.parametrize(("name", "p"), [*NAMED[:7], ("minkowski", 0.5), ("minkowski", 3)])
@given(seed=seeds, d=sizes)
def test_skipping_missing_equals_naive(name, p, dtype, seed, d):
    generator = np.random.default_rng(seed)
    X = generator.integers(-1, 3, (7, d)).astype(dtype)
    X[generator.random(X.shape) < 0.3] = np.nan
    expected = [[naive.skipping_missing(x, y, name, p) for y in X] for x in X]
    assert_promised(cx.cdist(X, X, cx.SkipMissing(metric_for(name, p))), expected)


@pytest.mark.parametrize("name", ["euclidean", "sqeuclidean", "manhattan", "cosine"])
def test_long_float32_rows_keep_their_digits(name):
    X = np.array([[0.1], [0.7]], np.float32) * np.ones(300_000, np.float32)
    X[1, ::2] = 0.3
    assert_promised(cx.cdist(X, X, name), naive.distances(X, X, name), name == "cosine")


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("width", [1, 200])
def test_timestamps(form, width):
    T = np.zeros((6, width))
    T[:, 0] = np.array([0, 1, 2, 10, 11, 12]) + 1.7e9
    assert cx.cdist(form(T[:1]), form(T)).tolist() == [[0, 1, 2, 10, 11, 12]]


def test_far_float32_rows_are_their_own_nearest():
    X = (np.random.default_rng(0).random((5000, 64)) + 1000).astype(np.float32)
    D = cx.cdist(X, X)
    assert not D.diagonal().any()
    np.testing.assert_array_equal(D.argmin(axis=1), np.arange(5000))


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize(("dtype", "tiny", "huge"), [("f4", 1e-30, 1e30), ("f8", 1e-250, 1e250)])
def test_tiny_and_huge_gaps_in_one_table(form, dtype, tiny, huge):
    X = np.array([[1, 0, 0], [1, 3 * tiny, 4 * tiny], [1, 3 * huge, 4 * huge]], dtype)
    assert_promised(cx.pdist(form(X)), [5 * tiny, 5 * huge, 5 * huge])


def test_canberra_near_the_largest_float():
    assert_promised(cx.pdist(np.array([3e38, 1e38], np.float32), "canberra"), [0.5])


def test_unsigned_integers_do_not_wrap():
    assert cx.pdist(np.array([[0], [200]], np.uint8)).tolist() == [200]


@pytest.mark.parametrize("dtype", PRECISIONS)
@pytest.mark.parametrize("nearness", [1, 1e-4, 1e-9])
def test_mahalanobis_and_haversine_keep_their_digits_for_near_rows(dtype, nearness):
    generator = np.random.default_rng(0)
    Y = generator.uniform(-1, 1, (70, 2)) @ [[1, 0.9], [0, 1.5]]
    X, Y = (Y + nearness * generator.uniform(-0.5, 0.5, Y.shape)).astype(dtype), Y.astype(dtype)
    for name in ("mahalanobis", "haversine"):
        assert_promised(cx.cdist(X, Y, name), naive.distances(X, Y, name))


def test_haversine_round_the_world():
    points = [[0, 0], [0, np.pi], [np.pi / 2, 1], [0, np.pi - 1e-8], [0, -np.pi / 3]]
    expected = [[0, np.pi, np.pi / 2, np.pi - 1e-8, np.pi / 3]]
    assert_promised(cx.cdist(points[:1], points, "haversine"), expected)


def test_a_given_covariance_is_matched_by_name():
    X = pd.DataFrame(cx.datasets.clustered(30, 3, 2).X, columns=list("abc"))
    covariance = X[["c", "a", "b"]].cov()
    assert_promised(cx.pdist(X, cx.Mahalanobis(covariance)), cx.pdist(X, "mahalanobis"))


@pytest.mark.parametrize("name", ["euclidean", "sqeuclidean", "cosine"])
@given(seed=seeds, n=sizes, m=sizes, d=sizes, density=st.sampled_from([0, 0.1, 1]))
def test_sparse_equals_naive(name, seed, n, m, d, density):
    generator = np.random.default_rng(seed)
    rows = generator.integers(-3, 4, (n + m, d)) / 7 * (generator.random((n + m, d)) < density)
    if name == "cosine":
        rows[:, 0] = 1
    X, Y = rows[:n], rows[n:]
    expected = naive.distances(X, Y, name)
    sparse = scipy.sparse.csr_array
    for x, y in [(sparse(X), sparse(Y)), (sparse(X), Y), (X, sparse(Y))]:
        assert_promised(cx.cdist(x, y, name), expected, name == "cosine")


def test_sparse_rows_across_tiles_and_a_trillion_columns():
    generator = np.random.default_rng(0)
    Y = generator.random((20_000, 6)) * (generator.random((20_000, 6)) < 0.4)
    cells = scipy.sparse.coo_array(Y)
    columns = cells.col.astype(np.int64) * 10**11
    wide = scipy.sparse.csr_array((cells.data, (cells.row, columns)), (20_000, 10**12))
    assert_promised(cx.cdist(wide[:9], wide), naive.distances(Y[:9], Y, "euclidean"))
    assert_promised(cx.pdist(wide[:700]), scipy.spatial.distance.pdist(Y[:700]))


def test_unsorted_and_repeated_sparse_cells_are_summed_in_a_copy():
    X = scipy.sparse.csr_array(([1.0, 3.0, 3.0], [1, 0, 1], [0, 3, 3]), (2, 2))
    assert cx.pdist(X).tolist() == [5]
    assert X.indices.tolist() == [1, 0, 1]


@frozen.cases(
    "dist", lambda case: not ("bits" in case["data"] and "canberra" in case["params"].values())
)
def test_equals_r_dist(X, params, expected):
    name = {"maximum": "chebyshev", "binary": "jaccard"}.get(params["metric"], params["metric"])
    metric = metric_for(name, params["p"])
    result = cx.pdist(X, cx.SkipMissing(metric) if np.isnan(X).any() else metric)
    assert_promised(result, expected["condensed"])


@frozen.cases("variables")
def test_equals_r_between_columns(X, params, expected):
    for measure in ("correlation", "cosine"):
        assert_promised(cx.similarity(X.T, measure), expected[measure], True)
    assert_promised(cx.pdist(X.T, "sqrt_correlation"), expected["correlation_distance"], True)


@pytest.mark.parametrize(
    ("measure", "name"),
    [("cosine",) * 2, ("correlation",) * 2, ("jaccard",) * 2, ("matching", "hamming")],
)
def test_similarity_is_the_complement(measure, name):
    X = np.random.default_rng(0).integers(0, 3, (40, 30))
    result = cx.similarity(X, measure)
    assert_promised(result, 1 - naive.distances(X, X, name), True)
    assert (result.diagonal() == 1).all()


def test_sparse_similarity():
    X = np.array([[1, 0, 0], [0, 2, 0], [3, 4, 0]])
    result = cx.similarity(scipy.sparse.csr_array(X), "cosine")
    assert_promised(result, [[1, 0, 0.6], [0, 1, 0.8], [0.6, 0.8, 1]], True)


@pytest.mark.parametrize(("p", "name"), [(1, "cityblock"), (2, None), (np.inf, "chebyshev")])
def test_minkowski_at_named_powers(p, name):
    X = cx.datasets.gaussian(9, 4).X
    np.testing.assert_array_equal(cx.pdist(X, cx.Minkowski(p)), cx.pdist(X, name))


def test_out_is_filled_and_returned(tmp_path):
    X = cx.datasets.gaussian(50, 3).X
    out = np.lib.format.open_memmap(tmp_path / "out.npy", "w+", float, (1225,))
    assert cx.pdist(X, out=out) is out
    np.testing.assert_array_equal(out, cx.pdist(X))


def test_frames_are_matched_by_name():
    X = pd.DataFrame({"a": [0, 1], "b": [0, 10]})
    assert cx.cdist(X[["b", "a"]], X, "manhattan").tolist() == [[0, 11], [11, 0]]
    assert cx.cdist(X.set_axis(["c", "d"], axis=1), X, "manhattan").tolist() == [[0, 11], [11, 0]]
    with pytest.raises(ValueError, match="X lacks column 'a' of Y"):
        cx.cdist(X.set_axis(["b", "c"], axis=1), X)


ROWS = np.array([[1.0, 2, 3], [0, 0, 0], [0.1, 0.1, 0.1], [4, 1, 5], [2, 7, 9]])
SQUARE = np.eye(3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cx.pdist(ROWS, "cosine"), "row 1 of X is all zeros"),
        (lambda: cx.pdist(scipy.sparse.csr_array(ROWS), "cosine"), "row 1 of X is all zeros"),
        (lambda: cx.cdist(ROWS[:1], ROWS[2:], "correlation"), "row 0 of Y is constant"),
        (lambda: cx.cdist(ROWS, ROWS[:, :2]), "X has 3 columns, but Y has 2"),
        (lambda: cx.pdist(ROWS, "euclid"), "metric must be one of .*'euclidean'"),
        (lambda: cx.pdist(ROWS, len), "metric must be a name"),
        (lambda: cx.pdist(ROWS, "minkowski"), r"cx.Minkowski\(p\)"),
        (lambda: cx.pdist(ROWS, "precomputed"), "needs the rows"),
        (lambda: cx.similarity(ROWS, "euclidean"), "measure must be one of"),
        (lambda: cx.Minkowski(0), "above 0"),
        (lambda: cx.Minkowski(np.nan), "above 0"),
        (lambda: cx.SkipMissing("cosine"), "SkipMissing takes"),
        (lambda: cx.pdist(ROWS, "haversine"), "2 columns"),
        (lambda: cx.pdist([[48.9, 2.3], [51.5, 0]], "haversine"), "row 0, column 0.*np.radians"),
        (lambda: cx.pdist(ROWS[:3], "mahalanobis"), "at least 4 rows"),
        (lambda: cx.pdist(ROWS * [1, 0, 1] + 0.1, "mahalanobis"), "column 1 is constant"),
        (
            lambda: cx.pdist(np.c_[ROWS[:, :2], 3 * ROWS[:, 0]], "mahalanobis"),
            "singular: column 0, column 2 are linearly dependent",
        ),
        (lambda: cx.pdist(ROWS, cx.Mahalanobis(np.eye(2))), r"shape \(3, 3\)"),
        (lambda: cx.pdist(ROWS, cx.Mahalanobis(np.tri(3))), "symmetric"),
        (lambda: cx.pdist(ROWS, cx.Mahalanobis(2 - SQUARE)), "positive definite"),
        (lambda: cx.pdist(ROWS, out=np.empty(9)), r"out must have shape \(10,\)"),
        (lambda: cx.pdist(ROWS, out=np.empty(10, np.float32)), "dtype float64"),
        (lambda: cx.pdist(ROWS, out=np.empty(20)[::2]), "C-contiguous"),
        (lambda: cx.pdist(ROWS, out=[0] * 10), "out must be a NumPy array"),
        (lambda: cx.cdist(SQUARE, SQUARE, out=SQUARE), "share memory"),
        (lambda: cx.pdist(ROWS, progress="yes"), "progress must be"),
        (lambda: cx.pdist(scipy.sparse.csr_array([[0, 1], [np.inf, 0]])), "row 1, column 0"),
        (lambda: cx.pdist(scipy.sparse.csr_array(([1.0], [7], [0, 1]), (1, 2))), "not a valid"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
