"""Every shortcut of the k-means kernel gives the naive algorithm's answer."""

import numpy as np
import pytest
import scipy.sparse
from hypothesis import assume, given
from hypothesis import strategies as st

import clusterx as cx

import frozen
import naive

pytestmark = pytest.mark.kernel


def far_apart(n, d, k):
    """Tight groups whose distances are a millionth of the table's extent."""
    X = cx.datasets.clustered(n, d, k).X
    return X + 1e6 * (np.arange(n) % 3)[:, None]


def with_outlier(n, d, k):
    X = cx.datasets.clustered(n, d, k).X
    X[0] = 1e30
    return X


SHAPES = {
    "clustered": lambda n, d, k: cx.datasets.clustered(n, d, k).X,
    "noise": lambda n, d, k: cx.datasets.gaussian(n, d).X,
    "heavy tails": lambda n, d, k: np.random.default_rng(0).standard_cauchy((n, d)),
    "low rank": lambda n, d, k: cx.datasets.gaussian(n, 2).X @ cx.datasets.gaussian(2, d).X,
    "far apart": far_apart,
    "outlier": with_outlier,
}
# Rows, columns and centres that take each path: boxes, plain bounds, gaps, int16, int8, lazy.
PATHS = [
    (6000, 1, 9),
    (9000, 2, 70),
    (9000, 4, 7),
    (3000, 5, 3),
    (5000, 6, 40),
    (2500, 33, 150),
    (1100, 101, 130),
]


def assert_equals_naive(X, start, n_rounds, form=np.asarray, **options):
    expected = naive.lloyd(X, start, n_rounds, options.get("weights"), "metric" in options)
    if expected is None:
        return False
    fit = cx.kmeans(form(X), len(start), init=start, max_iter=n_rounds, tol=0, **options)
    np.testing.assert_array_equal(fit.labels, expected[0])
    error = 1e-6 if X.dtype == np.float32 else 1e-13
    np.testing.assert_allclose(fit.centers, expected[1], error, error)
    return True


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("n", "d", "k"), PATHS)
def test_equals_naive(shape, n, d, k):
    X = SHAPES[shape](n, d, k)
    n_rounds = 12
    while not assert_equals_naive(X, X[:k], n_rounds):  # a cluster ran empty: stop before that
        n_rounds -= 1
    assert n_rounds > 0


@pytest.mark.parametrize(("n", "d", "k"), PATHS[1:])
@pytest.mark.parametrize("variant", ["float32", "weights", "cosine", "sparse"])
def test_variants_equal_naive(variant, n, d, k):
    generator = np.random.default_rng(1)
    X, options = cx.datasets.gaussian(n, d).X, {}
    if variant == "float32":
        X = X.astype(np.float32) + 100
    elif variant == "weights":
        options = {"weights": generator.exponential(size=n)}
    elif variant == "cosine":
        options = {"metric": "cosine"}
    else:
        X[:, 1:] *= generator.random((n, d - 1)) < 0.3
        options = {"form": scipy.sparse.csr_array}
    assert assert_equals_naive(X, X[:k], 8, **options)


@given(
    seed=st.integers(0, 2**32),
    n=st.integers(1, 140),
    d=st.integers(1, 35),
    k=st.integers(1, 35),
    n_rounds=st.integers(0, 6),
)
def test_sizes_around_the_vector_widths(seed, n, d, k, n_rounds):
    X = np.random.default_rng(seed).normal(size=(n + k, d))
    assume(assert_equals_naive(X, X[:k], n_rounds))


@pytest.mark.parametrize("form", [np.asarray, np.float32, scipy.sparse.csr_array])
@pytest.mark.parametrize(("n", "d", "k"), PATHS[1:])
def test_exact_ties_go_to_the_first_centre(form, n, d, k):
    X = np.random.default_rng(0).integers(0, 12 if d < 10 else 2, (n, d)).astype(float)
    centers = np.random.default_rng(0).permutation(np.unique(X, axis=0))[:k]
    expected = naive.squares_to(X, centers).argmin(axis=1)
    fit = cx.kmeans(form(X), k, init=centers, max_iter=0)
    np.testing.assert_array_equal(fit.labels, expected)
    np.testing.assert_array_equal(fit.predict(form(X)), expected)


@pytest.mark.parametrize(("d", "k"), [(2, 5), (20, 40), (128, 100)])
def test_rows_a_hair_from_the_boundary(d, k):
    generator = np.random.default_rng(0)
    centers = generator.normal(size=(k, d))
    a, b = centers[generator.integers(k, size=(2, 2000))]
    X = (a + b) / 2 + (a - b) * generator.choice([-1, 1], (2000, 1)) * 10 ** generator.uniform(
        -11, -2, (2000, 1)
    )
    fit = cx.kmeans(centers, k, init=centers, max_iter=0)
    np.testing.assert_array_equal(fit.predict(X), naive.squares_to(X, centers).argmin(axis=1))


@pytest.mark.parametrize(
    "dtype", ["u1", "i1", ">i2", "u2", "i4", "u4", "i8", "u8", "f2", ">f8", "g", "?"]
)
def test_memory_maps_of_any_type(dtype, tmp_path):
    X = (
        np.random.default_rng(0)
        .integers(0 if dtype[0] in "u?" else -50, 50, (900, 9))
        .astype(dtype)
    )
    if dtype == "?":
        X = np.random.default_rng(0).random((900, 9)) < 0.5
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")[::-1]
    fit, expected = (cx.kmeans(rows, 17, rng=0) for rows in (mapped, X[::-1].astype(float)))
    np.testing.assert_array_equal(fit.centers, expected.centers)
    np.testing.assert_array_equal(fit.transform(mapped), expected.transform(X[::-1]))


def test_a_huge_row_leaves_nothing_behind_in_the_sums():
    fit = cx.kmeans([0.25, 0.5, 0.75, 1.2e18, 1.5e18], 2, init=[0, 2.5e18], tol=0)
    assert fit.centers.ravel().tolist() == [0.5, 1.35e18]


@frozen.cases("kmeans_lloyd")
def test_equals_r(X, params, expected):
    fit = cx.kmeans(X, params["k"], init=X[params["init_rows"]])
    assert fit.converged
    assert fit.labels.tolist() == expected["labels"]
    np.testing.assert_allclose(fit.centers, expected["centers"], 1e-12, 1e-12)
    assert fit.inertia == pytest.approx(expected["tot_withinss"], 1e-12)
