import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse

import clusterx as cx

from processes import run_python
from registry import assert_same_bits

pytestmark = pytest.mark.kernel
TABLES = [cx.datasets.clustered(n, 3, 3, rng=n).X * 10.0 ** (n % 7) for n in (40, 9, 3000, 65, 130)]
CALLS = [
    ("kmeans", (3,), {"rng": 5}),
    ("kmeans", (6,), {"rng": 5, "refine": False, "n_init": 3}),
    ("kmeans", (3,), {"rng": 5, "metric": "cosine"}),
    ("kmedoids", (3,), {"rng": 5}),
    ("kmedoids", (2,), {"rng": 5, "metric": "gower", "method": "clara"}),
    ("linkage", (), {}),
    ("linkage", ("average",), {"metric": "manhattan"}),
    ("linkage", ("single",), {}),
    ("gaussian_mixture", (2, "VEE"), {"rng": 5}),
]
each_call = pytest.mark.parametrize(("name", "arguments", "options"), CALLS, ids=str)


def assert_equal_singles(batch, tables, name, arguments, options):
    assert len(batch) == len(tables)
    for fit, table in zip(batch, tables, strict=True):
        single = getattr(cx, name)(table, *arguments, **options)
        assert_same_bits(fit, single)
        assert (type(fit), fit.summary()) == (type(single), single.summary())


@each_call
@pytest.mark.parametrize("n_threads", [1, 3])
@pytest.mark.parametrize("form", ["list", "float32", "cube", "mixed"])
def test_each_item_has_the_bits_of_its_single_call(name, arguments, options, n_threads, form):
    tables = {
        "list": TABLES,
        "float32": [table.astype(np.float32) for table in TABLES],
        "cube": np.random.default_rng(0).integers(1, 99, (30, 20, 2)),
        "mixed": [
            TABLES[0][:, :2],
            TABLES[1].tolist(),
            pd.DataFrame(TABLES[3], columns=list("abc")),
        ],
    }[form]
    batch = getattr(cx.batch, name)(tables, *arguments, n_threads=n_threads, **options)
    for copy in (batch, pickle.loads(pickle.dumps(batch))):
        assert_equal_singles(copy, tables, name, arguments, options)


@each_call
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table, None])
def test_one_table_split_by_a_key(name, arguments, options, frame):
    X, keys = TABLES[4], np.random.default_rng(0).choice(["x", "b", "m"], 130)
    columns = dict(zip("abc", X.T, strict=True))
    table, by = (X, keys.tolist()) if frame is None else (frame(columns | {"key": keys}), "key")
    batch = getattr(cx.batch, name)(table, *arguments, by=by, **options)
    assert batch.keys.tolist() == ["b", "m", "x"]
    parts = [X[keys == key] for key in batch.keys]
    parts = parts if frame is None else [pd.DataFrame(part, columns=list("abc")) for part in parts]
    assert_equal_singles(batch, parts, name, arguments, options)
    labels = batch.cut(2) if name == "linkage" else batch.labels
    for key, fit in zip(batch.keys, batch, strict=True):
        np.testing.assert_array_equal(
            labels[keys == key], fit.cut(2) if name == "linkage" else fit.labels
        )


def test_arguments_by_item():
    weights = [np.arange(len(table)) % 3 for table in TABLES]
    starts = [table[:k] for k, table in enumerate(TABLES, 1)]
    batch = cx.batch.kmeans(TABLES, range(1, 6), weights=weights, init=starts)
    for k, fit in enumerate(batch, 1):
        assert_same_bits(
            fit, cx.kmeans(TABLES[k - 1], k, weights=weights[k - 1], init=starts[k - 1])
        )
    by_key = cx.batch.kmeans({"a": TABLES[0], "b": TABLES[1]}, {"b": 2, "a": 4}, rng=0)
    assert by_key.collect("k").tolist() == [4, 2]
    assert by_key[-1].predict(TABLES[1]).tolist() == by_key.labels[40:].tolist()
    assert [fit.k for fit in by_key[::-1]] == [2, 4]


def test_arguments_by_row():
    X, keys = scipy.sparse.csr_array(TABLES[0]), np.arange(40) % 2
    weights = np.arange(40) % 5
    assert_same_bits(
        cx.batch.kmeans(X, 2, by=keys, weights=weights, rng=0)[1],
        cx.kmeans(X[1::2], 2, weights=weights[1::2], rng=0),
    )
    frame = pd.DataFrame({"x": [0, 1, 5, 7], "key": [0, 1, 1, 0]}, index=list("pqrs"))
    assert cx.batch.linkage(frame, by="key")[1].leaves == ("q", "r")


def test_a_mixtures_posterior_is_at_hand():
    fit = cx.batch.gaussian_mixture(TABLES[3:], 2, rng=0)[1]
    np.testing.assert_array_equal(fit.posterior, fit.predict_proba(TABLES[4]))


@pytest.mark.parametrize("name", ["kmeans", "kmedoids", "gaussian_mixture"])
@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (np.where(np.eye(9, 3), np.nan, 1), "row 0, column 0 of X is missing"),
        (np.eye(2, 3), "k is 3, but X has only 2"),
        (np.eye(2, 3).repeat(5, axis=0), "k is 3, but X has only 2 distinct rows"),
        (np.empty((0, 3)), "X is empty"),
    ],
)
def test_one_bad_item_loses_no_other(name, bad, message):
    call, tables = getattr(cx.batch, name), [TABLES[0], bad, TABLES[3]]
    with pytest.raises(ValueError, match=f"item 1: {message}") as raised:
        call(tables, 3, rng=0)
    kept = call(tables, 3, rng=0, errors="keep")
    assert list(kept.errors) == [1]
    assert isinstance(kept[1], ValueError)
    assert np.isnan(kept.collect("n_iter")).tolist() == [False, True, False]
    for batch in (kept, getattr(raised.value, "results", kept)):
        assert_same_bits(batch[2], getattr(cx, name)(TABLES[3], 3, rng=0))
    assert hasattr(raised.value, "results") == (
        "distinct" in message and name != "gaussian_mixture"
    )


def test_rows_of_a_failed_item_are_noise():
    batch = cx.batch.kmeans([0, 7, 1, 9], 2, by=["a", "b", "a", "a"], errors="keep", init="first")
    assert batch.labels.tolist() == [0, -1, 0, 1]
    assert "item 1 ('b')" in str(batch[1])
    assert repr(batch) == "<Batch: 2 items of KMeansResult, 1 failed>"


def test_no_items():
    batch = cx.batch.kmeans([], 3)
    assert (list(batch), batch.labels.tolist(), batch.collect("inertia").tolist()) == ([], [], [])


@pytest.mark.parametrize("name", ["kmeans", "kmedoids"])
def test_the_bar_counts_items(name):
    class Bar:
        total = 0

        def update(self, n):
            self.total += n

    getattr(cx.batch, name)(
        np.random.default_rng(0).random((700, 12, 2)), 2, progress=(bar := Bar())
    )
    assert bar.total == 700


def test_ctrl_c():
    script = """
        import os, signal, threading, time
        import numpy as np, clusterx as cx
        cube = np.random.default_rng(0).random((3000, 500, 4))
        signal.signal(signal.SIGINT, signal.default_int_handler)
        for name in ("kmeans", "kmedoids"):
            threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
            started = time.monotonic()
            try:
                getattr(cx.batch, name)(cube, 30, n_init=20, errors="keep")
            except KeyboardInterrupt:
                print(time.monotonic() - started < 1.5)
    """
    assert run_python(script).split() == ["True", "True"]


@pytest.mark.parametrize(
    ("datasets", "options", "message"),
    [
        (TABLES[0], {}, "list of tables, a 3-D array, or one table with by="),
        (TABLES, {"k": [2, 3]}, "5 items, but k has 2"),
        (TABLES, {"k": 0}, "item 0: k must be at least 1"),
        (TABLES, {"k": 2.5}, "k must be a whole number"),
        (TABLES, {"errors": "skip"}, "errors must be one of"),
        (TABLES, {"n_starts": 2}, "kmeans has no option 'n_starts'"),
        (TABLES[0], {"by": "key"}, "no column names"),
        (TABLES[0], {"by": [0, 1]}, "by has 2 rows, but datasets has 40"),
        (pd.DataFrame(TABLES[0]), {"by": "key"}, "by names column 'key'"),
        (TABLES[1], {"by": [0.0] * 8 + [np.nan]}, "row 8 of by is missing"),
    ],
)
def test_bad_input_is_named(datasets, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        cx.batch.kmeans(datasets, **{"k": 2, **options})
