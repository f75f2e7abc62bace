import numpy as np
import pandas as pd
import pytest
import scipy.stats
from scipy.stats import rankdata

import clusterx as cx

pytestmark = pytest.mark.kernel

TWINS = {
    "sd": lambda X: (X - X.mean(axis=0)) / X.std(axis=0, ddof=1),
    "range": lambda X: (X - X.min(axis=0)) / np.ptp(X, axis=0),
    "rank": lambda X: scipy.stats.rankdata(X, axis=0),
}


@pytest.mark.parametrize("method", TWINS)
@pytest.mark.parametrize("shape", [(9, 1), (50, 7), (70, 8), (33, 17), (70_000, 9), (20, 20_000)])
@pytest.mark.parametrize(("dtype", "error"), [(np.float32, 1e-6), (np.float64, 1e-12)])
def test_equals_numpy(method, shape, dtype, error):
    X = np.random.default_rng(0).normal(5, 3, shape).round(1).astype(dtype)
    result = cx.standardize(X, method)
    np.testing.assert_allclose(result, TWINS[method](X.astype(float)), error, error)
    np.testing.assert_array_equal(cx.standardize(X[3:8], method, like=X), result[3:8])


@pytest.mark.parametrize("method", ["sd", "range"])
def test_constant_columns_become_zeros(method):
    assert not cx.standardize(np.full((7, 2), [0.1, 1e300]), method).any()
    assert not cx.standardize([[3, 4]], method).any()
    assert cx.standardize([5, 7], method, like=[5, 5]).ravel().tolist() == [0, 2]


def test_columns_of_wildly_different_size():
    X = np.array([[-1], [0], [1]]) * [1e-300, 1, 1.7e308]
    np.testing.assert_allclose(cx.standardize(X), np.tile([[-1], [0], [1]], 3), 1e-15)


def test_new_values_rank_between_their_neighbours():
    assert cx.standardize([0, 15, 20, 99], "rank", like=[10, 20, 20]).ravel().tolist() == [
        0.5,
        1.5,
        2.5,
        3.5,
    ]


def test_like_is_matched_by_name():
    like = pd.DataFrame({"a": [0, 1], "b": [0, 10]})
    assert cx.standardize(like[["b", "a"]], "range", like=like).tolist() == [[0, 0], [1, 1]]


def test_bad_input():
    with pytest.raises(ValueError, match="method must be one of"):
        cx.standardize([1, 2], "z")
    with pytest.raises(ValueError, match="X has 1 columns, but like has 2"):
        cx.standardize([1, 2], like=[[1, 2]])


@pytest.mark.parametrize("shape", [(20_000, 1), (30_001, 3), (90, 400)])
def test_long_narrow_and_short_wide_tables(shape):
    X = np.random.default_rng(0).integers(0, 50, shape) + np.arange(shape[1]) * 100.0
    X[-1] = -7
    np.testing.assert_allclose(
        cx.standardize(X), (X - X.mean(axis=0)) / X.std(axis=0, ddof=1), atol=1e-9
    )
    np.testing.assert_allclose(cx.standardize(X, "range"), (X + 7) / np.ptp(X, axis=0))
    for like in (None, X):
        np.testing.assert_array_equal(cx.standardize(X, "rank", like=like), rankdata(X, axis=0))
