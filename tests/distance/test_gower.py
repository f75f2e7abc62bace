import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import clusterx as cx

import frozen

pytestmark = pytest.mark.kernel


def from_first_row(X, metric="gower"):
    return cx.squareform(cx.pdist(X, metric))[0].tolist()


@frozen.cases("gower")
def test_equals_r_daisy(X, params, expected):
    result = cx.pdist(X, cx.Gower(params["types"], params["weights"]))
    np.testing.assert_allclose(result, np.array(expected["condensed"], float), 1e-10)


DAYS = [datetime.date(2020, 1, day) for day in (1, 2, 3)]
SIZES = ["small", "medium", "large"]


@pytest.mark.parametrize(
    "X",
    [
        [-4.0, -2.0, 0.0],
        np.array([0, 100, 200], np.uint8),
        [-1.7e308, 0, 1.7e308],
        [[1, 1], [np.nan, 2], [5, 3]],
        [[1, "a"], [1, "b"], [5, "b"]],
        pd.DataFrame({"a": ["x", "x", "y"], "b": pd.Categorical([1, 2, 2])}),
        pd.DataFrame({"a": pd.Categorical(SIZES, SIZES, ordered=True)}),
        pd.DataFrame({"a": pd.array([True, None, False]), "b": pd.array([1, 2, 3], "Int64")}),
        pd.DataFrame({"a": pd.to_datetime(DAYS), "b": pd.to_timedelta([1, None, 3], "D")}),
        pd.DataFrame({"a": DAYS, "b": pd.Series(["x", pd.NA, "y"], dtype=object)}),
        pl.DataFrame({"a": pl.Series(SIZES, dtype=pl.Enum(SIZES)), "b": DAYS}),
        pl.DataFrame({"a": ["x", None, "y"], "b": [1, 2, 3], "c": [None] * 3}),
        pa.table({"a": pa.array(["x", "x", "y"]).dictionary_encode(), "b": [True, False, False]}),
    ],
)
def test_column_types(X):
    assert from_first_row(X) == [0, 0.5, 1]


def test_learns_from_y_alone():
    Y = pd.DataFrame({"size": [0.0, 10.0], "colour": ["red", "blue"], "legs": [4, 4]})
    X = pd.DataFrame({"colour": ["blue", "green"], "legs": [4, 2], "size": [5.0, 20.0]})
    np.testing.assert_allclose(3 * cx.cdist(X, Y, "gower"), [[1.5, 0.5], [4, 3]])
    np.testing.assert_array_equal(cx.cdist(X[:1], Y, "gower"), cx.cdist(X, Y, "gower")[:1])


def test_types_and_weights_by_name():
    X = pd.DataFrame({"code": [1, 2, 9], "rare": [False, False, True], "x": [0, 0, 1]})
    metric = cx.Gower({"code": "nominal", "rare": "asymmetric"}, {"x": 3})
    assert from_first_row(X, metric) == [0, 0.25, 1]


def test_a_pair_without_a_usable_column_is_nan():
    assert np.isnan(cx.pdist([[1, np.nan], [np.nan, 2]], "gower")).all()


def test_near_values_keep_their_digits():
    result = cx.pdist([1, 1 + 2.0**-50, 4], "gower")
    np.testing.assert_allclose(result[0], 2.0**-50 / 3, 1e-10)


FRAME = pd.DataFrame({"a": [0, 1, 2], "b": ["x", "y", "z"]})


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        (cx.Gower(["interval"]), r"types must have one entry per column \(2\)"),
        (cx.Gower({"c": "nominal"}), "names column 'c'"),
        (cx.Gower({"a": "ratio"}), "the type of column 'a' must be one of"),
        (cx.Gower({"b": "interval"}), "column 'b' holds text"),
        (cx.Gower({"b": "ordinal"}), "ordered categories"),
        (cx.Gower({"a": "symmetric"}), "more than two values"),
        (cx.Gower({"a": "asymmetric"}), "only 0 and 1"),
        (cx.Gower(column_weights=[1, -1]), "column_weights must not be negative"),
        (cx.Gower(column_weights=[0, 0]), "column_weights are all 0"),
    ],
)
def test_bad_input(metric, message):
    with pytest.raises((ValueError, TypeError), match=message):
        cx.pdist(FRAME, metric)


def test_an_unknown_ordered_category_is_named():
    Y = pd.DataFrame({"a": pd.Categorical(SIZES, SIZES, ordered=True)})
    with pytest.raises(ValueError, match="'huge' is not among the categories of column 'a'"):
        cx.cdist(pd.DataFrame({"a": ["huge"]}), Y, "gower")
