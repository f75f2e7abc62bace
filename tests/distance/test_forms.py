import numpy as np
import pytest
import scipy.spatial.distance
from sklearn.metrics import pairwise_distances

import clusterx as cx

pytestmark = pytest.mark.kernel


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n", [1, 2, 3, 15, 16, 17, 31, 32, 33, 63, 64, 65, 139, 250, 251, 700])
def test_equals_scipy_both_ways(n, dtype):
    condensed = np.random.default_rng(0).random(n * (n - 1) // 2).astype(dtype)
    square = scipy.spatial.distance.squareform(condensed)
    np.testing.assert_array_equal(cx.squareform(condensed), square, strict=True)
    np.testing.assert_array_equal(cx.squareform(square), condensed, strict=True)


def test_nan_and_infinity_are_carried_over():
    condensed = [np.nan, np.inf, 1]
    np.testing.assert_array_equal(cx.squareform(cx.squareform(condensed)), condensed)


@pytest.mark.parametrize("unit", [1e-12, 1, 1e12])
def test_rounding_is_no_asymmetry(unit):
    X = cx.datasets.gaussian(80, 9).X
    for square in (pairwise_distances(X * unit), (1 - np.corrcoef(X)) * unit):
        np.testing.assert_array_equal(cx.squareform(square), square[np.triu_indices(80, 1)])
        square[70, 3] *= 1.001
        with pytest.raises(ValueError, match=r"not symmetric: D\[3, 70\]"):
            cx.squareform(square)


@pytest.mark.parametrize(
    ("D", "message"),
    [
        ([1, 2, 3, 4], "length 4.*3 rows give 3 distances, and 4 give 6"),
        (np.zeros((2, 3)), "square or 1-D"),
        (np.zeros((3, 1)), "square or 1-D"),
        ([[0, 1], [1, 2]], r"D\[1, 1\] is 2"),
        ([[0, 1], [np.nan, 0]], "not symmetric"),
        (["a"], "text"),
    ],
)
def test_bad_input(D, message):
    with pytest.raises((ValueError, TypeError), match=message):
        cx.squareform(D)
