import itertools

import numpy as np
import pandas as pd
import pytest

import clusterx as cx
from clusterx._base import machine


@pytest.mark.skipif(not 12e9 < machine.available_memory() < np.inf, reason="needs 9 GB of memory")
def test_condensed_indices_beyond_32_bits():
    n = 65_600
    column = np.arange(n, dtype=np.float32)
    condensed = cx.pdist(column)
    assert len(condensed) > 2**31
    for row in (0, 40_000, n - 3):
        start = row * n - row * (row + 1) // 2
        np.testing.assert_array_equal(condensed[start : start + n - row - 1], column[1 : n - row])


@pytest.mark.kernel
@pytest.mark.parametrize("width", [2, 3, 4, 5, 17])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_columns_are_checked_as_they_are_turned(width, dtype):
    rows = np.random.default_rng(0).normal(size=(70_003, width)).astype(dtype)
    np.testing.assert_array_equal(cx.standardize(np.asfortranarray(rows)), cx.standardize(rows))
    for row, value, fault in ((0, np.inf, "infinite"), (70_002, np.nan, "missing")):
        by_column = np.asfortranarray(rows)
        by_column[row, -1] = value
        with pytest.raises(ValueError, match=f"row {row}, column {width - 1} of X is {fault}"):
            cx.standardize(by_column)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("dtype", ["f4", "f8", "i4"])
def test_a_long_frame_is_measured_in_blocks(metric, dtype):
    rows = (np.random.default_rng(0).random((300_001, 7)) * 99 + 1).astype(dtype)
    frame = pd.DataFrame(np.asfortranarray(rows), columns=list("abcdefg"), copy=False)
    fit = cx.kmeans(frame[:50], 3, metric=metric, rng=0)
    expected = fit.transform(rows)
    np.testing.assert_array_equal(fit.transform(frame[list("gfedcba")]), expected, strict=True)
    np.testing.assert_array_equal(cx.cdist(frame, fit.centers, metric), expected, strict=True)
    np.testing.assert_array_equal(cx.cdist(frame, fit.centers[:1], metric), expected[:, :1])
    frame = frame.astype(float)
    frame.loc[299_999, "c"] = np.nan
    with pytest.raises(ValueError, match="row 299999, column 'c' of X is missing"):
        cx.cdist(frame, fit.centers, metric)


@pytest.mark.kernel
@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "manhattan"])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("n_others", [1, 3])
def test_a_long_table_is_checked_by_its_distances(metric, dtype, n_others):
    X = np.random.default_rng(0).normal(size=(20_001, 9)).astype(dtype)
    X[0], X[7] = 0, np.finfo(dtype).tiny
    Y = X[:n_others].copy()
    general = cx.cdist(X, Y, metric, out=np.empty((len(X), n_others), dtype))
    np.testing.assert_array_equal(cx.cdist(X, Y, metric), general, strict=True)
    for row, (fault, word) in itertools.product(
        [0, 20_000], [(np.nan, "missing"), (-np.inf, "inf")]
    ):
        spoilt = X.copy()
        spoilt[row, 8] = fault
        with pytest.raises(ValueError, match=f"row {row}, column 8 of X is .*{word}"):
            cx.cdist(spoilt, Y, metric)
