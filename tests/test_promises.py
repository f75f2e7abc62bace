"""The promises of docs/guarantees.md, for every function in the registry."""

import dataclasses
import inspect
import os
import pickle
import re
import sys
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
import threadpoolctl

import clusterx as cx

import naive
from processes import run_python
from registry import ENTRIES, WITHOUT_ROWS, arrays_of, assert_same_bits, each_entry

PREDICTING = ("kmeans", "kmedoids", "gaussian", "dbscan", "maxmin", "bisecting", "minibatch")
PREDICTING += ("genetic", "isodata", "birch", "cure", "bayesian", "sting", "wavecluster")
WITHOUT_PREDICT = ("linkage", "hdbscan", "denclue", "clique", "chameleon", "leader", "choose_k")


def table(n=60, d=4):
    """Multiples of 1/1024, so that float32 and a shift by 1.7e9 hold them exactly."""
    return np.round(cx.datasets.clustered(n, d, 3, rng=5).X * 1024) / 1024


def assert_close(result, expected, factor=1.0):
    if isinstance(result, cx.Clustering):
        np.testing.assert_array_equal(result.labels, expected.labels)
    elif isinstance(result, cx.Tree):
        np.testing.assert_array_equal(result.cut([2, 3, 4]), expected.cut([2, 3, 4]))
        assert_close(result.heights, expected.heights, factor)
    else:
        np.testing.assert_allclose(result / factor, expected, rtol=1e-6, atol=1e-6)


def test_every_public_function_is_registered():
    public = {name for name in cx.__all__ if inspect.isfunction(getattr(cx, name))}
    assert public - WITHOUT_ROWS <= {entry.name.split()[0] for entry in ENTRIES}


@pytest.mark.kernel
class TestExact:
    @each_entry(lambda entry: entry.name.startswith(PREDICTING))
    @pytest.mark.parametrize("dtype", [np.float32, np.float64])
    def test_predict_returns_the_labels(self, entry, dtype):
        X = np.random.default_rng(0).integers(1, 9, (3000, 3)).astype(dtype) / 7  # full of ties
        fit = entry.call(X)
        np.testing.assert_array_equal(fit.predict(X), fit.labels)

    @each_entry(lambda entry: entry.name.startswith("pdist"))
    @pytest.mark.parametrize("dtype", [np.float32, np.float64])
    def test_equal_rows_are_at_zero(self, entry, dtype):
        X = np.random.default_rng(0).random((50, 37)).astype(dtype) + 1000
        square = cx.squareform(entry.call(np.vstack([X, X])))
        assert not square.diagonal(50).any()


@pytest.mark.kernel
class TestUnitsAndOrigin:
    @each_entry()
    @pytest.mark.parametrize("unit", [1e-9, 1e9, 3.0, 1e-140, 1e140])
    def test_units(self, entry, unit):
        assert_close(entry.call(table() * unit), entry.call(table()), unit**entry.degree)

    @each_entry(lambda entry: entry.degree < 2)
    @pytest.mark.parametrize(
        ("dtype", "exponent"), [("f4", -100), ("f4", 100), ("f8", -900), ("f8", 900)]
    )
    def test_units_whose_squares_are_out_of_range(self, entry, dtype, exponent):
        X, unit = table().astype(dtype), 2.0**exponent
        assert_close(entry.call(X * unit), entry.call(X), unit**entry.degree)

    @each_entry(lambda entry: entry.degree < 2)
    @pytest.mark.parametrize("is_top", [False, True])
    def test_the_ends_of_float64_are_right_or_refused(self, entry, is_top):
        X = table(300)
        exponent = 1024 - np.frexp(np.abs(X).max())[1] if is_top else -1045
        try:
            result = entry.call(np.ldexp(X, exponent))
        except ValueError as error:
            result = str(error)
        if isinstance(result, str):
            assert re.search("rescale|too far|outside 1e-300", result)
        elif isinstance(result, cx.Tree):
            np.testing.assert_array_equal(result.cut([2, 3]), entry.call(X).cut([2, 3]))
        elif isinstance(result, cx.Clustering) or entry.degree == 0:
            assert_close(result, entry.call(X))
        else:
            with np.errstate(over="ignore"):
                np.testing.assert_allclose(result, np.ldexp(entry.call(X), exponent), 1e-4)

    @each_entry(lambda entry: entry.ignores_origin)
    def test_origin(self, entry):
        assert_close(entry.call(table() + 1.7e9), entry.call(table()))


@pytest.mark.kernel
@each_entry()
@pytest.mark.parametrize("width", [3, 24])
def test_same_bits_on_any_number_of_threads(entry, width):
    n_rows = 2500 if entry.name.startswith("linkage") else entry.rows(40_000, 700)
    X = cx.datasets.clustered(n_rows, width, 9).X
    alone = entry.call(X, n_threads=1)
    for n_threads in (2, 3):
        assert_same_bits(entry.call(X, n_threads=n_threads), alone)


class TestGoodGuest:
    @each_entry()
    def test_calls_from_many_threads(self, entry):
        X = table(entry.rows(20_000, 500), 8)
        limits, state = threadpoolctl.threadpool_info(), np.geterr()
        expected = entry.call(X)
        with ThreadPoolExecutor(4) as pool:
            for result in pool.map(entry.call, [X] * 6):
                assert_same_bits(result, expected)
        assert (threadpoolctl.threadpool_info(), np.geterr()) == (limits, state)

    def test_gil_is_released(self):
        X = cx.datasets.gaussian(40_000, 20).X
        worker = threading.Thread(target=cx.kmeans, args=(X, 100), kwargs={"n_threads": 1})
        n_turns = 0
        worker.start()
        while worker.is_alive():
            time.sleep(0.001)
            n_turns += 1
        assert n_turns > 20

    @pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
    @pytest.mark.parametrize(
        "before_fork",
        [
            "run_all()",
            "KMeans(9, n_init=1).fit(X); run_all()",
            "KMeans(9, n_init=1).fit(X)",
            # Another library ran on the same OpenMP, and clusterx comes only after the fork.
            "use_system_openmp()",
        ],
    )
    def test_forked_child_finishes(self, before_fork):
        script = f"""
            import ctypes, ctypes.util, os, signal
            import numpy as np
            from sklearn.cluster import KMeans
            X = np.random.default_rng(0).random((30_000, 8))
            def run_all():
                from registry import ENTRIES
                for entry in ENTRIES:
                    entry.call(X[: entry.rows(None, 600)], n_threads=2)
            def use_system_openmp():
                if name := ctypes.util.find_library("gomp"):
                    nothing = ctypes.cast(ctypes.CDLL(None).getpid, ctypes.c_void_p)
                    ctypes.CDLL(name).GOMP_parallel(nothing, None, 2, 0)
            {before_fork}
            if (child := os.fork()) == 0:
                signal.alarm(60)
                run_all()
                os._exit(0)
            print(os.waitpid(child, 0)[1])
        """
        assert run_python(script) == "0"

    @pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
    @pytest.mark.unsanitized
    @each_entry(lambda entry: entry.slow)
    def test_ctrl_c(self, entry):
        script = f"""
            import functools, os, signal, threading, time
            import registry
            registry.noise = functools.cache(registry.noise)
            entry = next(entry for entry in registry.ENTRIES if entry.name == {entry.name!r})
            def interrupt():
                global sent
                sent = time.monotonic()
                os.kill(os.getpid(), signal.SIGINT)
            signal.signal(signal.SIGINT, signal.default_int_handler)
            for _ in range(4):  # a busy machine may hold up one attempt
                threading.Timer(0.5, interrupt).start()
                try:
                    entry.slow()
                except KeyboardInterrupt:
                    if time.monotonic() - sent < 0.2:
                        entry.call(registry.noise(50, 3))
                        print("stopped, and works again")
                        break
        """
        assert run_python(script) == "stopped, and works again"

    @each_entry(lambda entry: entry.has_progress)
    def test_progress(self, entry, capsys):
        assert_same_bits(entry.call(table(), progress=True), entry.call(table()))
        assert entry.name.split()[0] in capsys.readouterr().err

    @each_entry(lambda entry: entry.has_progress)
    def test_an_error_in_the_bar_reaches_the_caller(self, entry):
        class Broken:
            def update(self, n):
                raise OSError(f"no terminal after {n} steps")

        with pytest.raises(OSError, match=r"no terminal after [1-9]"):
            entry.call(table(), progress=Broken())


class TestBounded:
    @each_entry()
    def test_memory_is_linear_but_for_the_result(self, entry):
        X = table(entry.rows(100_000, 2000), 10)
        entry.call(X[:100])
        tracemalloc.start()
        result = entry.call(X)
        peak = tracemalloc.get_traced_memory()[1]
        del result
        left = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        output = sum(values.nbytes for values in arrays_of(entry.call(X)).values())
        assert peak - output < entry.copies * X.nbytes + 3e6
        assert left < 1e5

    @pytest.mark.skipif(sys.platform != "linux", reason="free memory is known on Linux")
    @each_entry(lambda entry: entry.is_quadratic)
    def test_a_result_that_cannot_fit_is_refused(self, entry):
        X = np.random.default_rng(0).random((1_500_000, 2))
        with pytest.raises(MemoryError, match=r"needs [\d,.]+ GB.*blocks of rows"):
            entry.call(X)

    @each_entry()
    def test_equal_rows_end_promptly(self, entry):
        X = np.tile([1.0, 2.0, 4.0], (20, 1))
        try:
            result = entry.call(X)
        except ValueError as error:
            result = str(error)
        if isinstance(result, str):
            assert re.search("only 1 distinct|singular|is constant|all equal|equal ones", result)
        else:
            result = getattr(result, "heights", getattr(result, "labels", result))
            assert len(np.unique(result)) == 1
            assert np.isfinite(result).all() or entry.name == "davies_bouldin"


def read_only(X, folder):
    X = X.copy()
    X.setflags(write=False)
    return X


def memory_map(X, folder):
    np.save(folder / "table.npy", X)
    return np.load(folder / "table.npy", mmap_mode="r")


def unaligned(X, folder):
    return np.frombuffer(b"\0" + X.tobytes(), X.dtype, offset=1).reshape(X.shape)


def by_name(X):
    return dict(zip("abcd", X.T, strict=True))


FORMS = {
    "list": lambda X, _: X.tolist(),
    "list of arrays": lambda X, _: list(X),
    "objects": lambda X, _: X.astype(object),
    "column-major": lambda X, _: np.asfortranarray(X),
    "strided": lambda X, _: np.repeat(X, 2, axis=1)[:, ::2],
    "reversed": lambda X, _: X[::-1].copy()[::-1],
    "big-endian": lambda X, _: X.astype(">f8"),
    "long double": lambda X, _: X.astype(np.longdouble),
    "int16": lambda X, _: X.astype(np.int16),
    "uint8": lambda X, _: X.astype(np.uint8),
    "float16": lambda X, _: X.astype(np.float16),
    "nothing masked": lambda X, _: np.ma.masked_array(X, False),
    "read-only": read_only,
    "unaligned": unaligned,
    "map": memory_map,
    "integer map": lambda X, folder: memory_map(np.asfortranarray(X.astype(">i4")), folder),
    "pandas": lambda X, _: pd.DataFrame(X),
    "pandas, mixed": lambda X, _: pd.DataFrame(by_name(X)).astype({"a": "Int64", "b": "uint8"}),
    "polars": lambda X, _: pl.DataFrame(by_name(X)),
    "arrow": lambda X, _: pa.table(by_name(X)),
}


class TestOneGate:
    @each_entry()
    def test_every_form_of_a_table_gives_the_same_bits(self, entry, tmp_path_factory):
        X = np.random.default_rng(0).integers(0, 200, (60, 4)).astype(float)
        before, expected = X.copy(), entry.call(X)
        for form in FORMS.values():
            assert_same_bits(entry.call(form(X, tmp_path_factory.mktemp("form"))), expected)
        np.testing.assert_array_equal(X, before)

    @each_entry(lambda entry: entry.keeps_float32)
    @pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, lambda X: X.astype(">f4")])
    def test_float32_stays_float32(self, entry, form):
        arrays = arrays_of(entry.call(form(table().astype(np.float32)))).values()
        assert {values.dtype.name for values in arrays if values.ndim} <= {
            "float32",
            "int32",
            "bool",
        }

    @each_entry(
        lambda entry: (
            "cosine" not in entry.name
            and "correlation" not in entry.name
            and entry.name != "similarity"
        )
    )
    def test_one_dimension_is_one_column(self, entry):
        column = table()[:, :1]
        for form in (np.ravel, lambda X: pd.Series(X.ravel()), lambda X: pl.Series(X.ravel())):
            assert_same_bits(entry.call(form(column)), entry.call(column))

    @pytest.mark.kernel
    @each_entry()
    @pytest.mark.parametrize("form", ["csr_array", "csc_matrix", "coo_array", "lil_array"])
    def test_sparse_rows_are_used_or_refused(self, entry, form):
        X = table(60, 12) * (np.random.default_rng(0).random((60, 12)) < 0.6)
        sparse = getattr(scipy.sparse, form)(X)
        if entry.takes_sparse:
            assert_close(entry.call(sparse), entry.call(X))
            np.testing.assert_array_equal(sparse.toarray(), X)
        else:
            with pytest.raises(TypeError, match="X is a sparse matrix"):
                entry.call(sparse)

    @each_entry()
    @pytest.mark.parametrize("fault", ["missing", "infinite", "masked", "text", "None"])
    def test_a_bad_cell_is_named(self, entry, fault):
        X = table().astype(object if fault in ("text", "None") else float)
        X = np.ma.masked_array(X, False) if fault == "masked" else X
        cells = {"missing": np.nan, "infinite": -np.inf, "masked": np.ma.masked, "text": "1.5"}
        X[41, 2] = cells.get(fault)
        if entry.takes_text if fault == "text" else entry.takes_missing and fault != "infinite":
            assert np.isfinite(entry.call(X)).all()
        else:
            message = f"row 41, column 2 of X is {fault.replace('None', 'missing')}"
            with pytest.raises(TypeError if fault == "text" else ValueError, match=message):
                entry.call(X)

    @each_entry(lambda entry: not entry.takes_missing)
    @pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
    def test_a_bad_column_is_named(self, entry, frame):
        with pytest.raises(ValueError, match="row 1, column 'b' of X is missing"):
            entry.call(frame({"a": [1.0, 2.0, 3.0], "b": [1, None, 3]}))
        with pytest.raises(TypeError, match="column 'b' of X holds text"):
            entry.call(frame({"a": [1.0, 2.0, 3.0], "b": ["1", "2", "3"]}))

    @each_entry()
    @pytest.mark.parametrize(
        ("X", "message"),
        [
            ([], "no rows"),
            (np.empty((5, 0)), "no columns"),
            (np.ones((4, 4, 4)), "1 or 2 dimensions"),
            ([[1, 2], [3, 4], [5]], "row 2 of X has length 1"),
            (np.ones((5, 2), complex), "real numbers"),
            (3.0, "must be a table"),
            (None, "must be a table"),
            ("table.csv", "must be a table"),
        ],
    )
    def test_what_is_no_table_is_refused(self, entry, X, message):
        with pytest.raises((ValueError, TypeError), match=message):
            entry.call(X)

    @each_entry()
    @pytest.mark.parametrize("n_threads", [0, -1, 1.5, "2", True, 10**6])
    def test_a_bad_thread_count_is_named(self, entry, n_threads):
        with pytest.raises((ValueError, TypeError), match="n_threads"):
            entry.call(table(), n_threads=n_threads)


@each_entry(lambda entry: entry.name.startswith(("kmeans", "kmedoids", "gaussian_mixture")))
def test_results_are_frozen_and_picklable(entry):
    fit = entry.call(table())
    for result in (fit, pickle.loads(pickle.dumps(fit))):
        assert_same_bits(result, fit)
        assert result.labels.dtype == np.int32
        assert result.sizes.tolist() == [(fit.labels == j).sum() for j in range(fit.k)]
        assert len(repr(result)) < 80
        assert f"60 rows in {fit.k} clusters" in result.summary()
        with pytest.raises(dataclasses.FrozenInstanceError):
            result.k = 0
        with pytest.raises(ValueError, match="read-only"):
            result.labels[0] = 0


@each_entry(
    lambda entry: (
        entry.name.startswith(("kmeans", "kmedoids f", "gaussian")) and entry.ignores_origin
    )
)
def test_well_separated_clusters_are_found_far_from_the_origin(entry):
    k = entry.call(table()).k
    truth = np.arange(300) % k
    X = 1.7e9 + 100.0 * truth[:, None] + np.random.default_rng(0).random((300, 2))
    assert naive.same_partition(entry.call(X).labels, truth)


@each_entry(lambda entry: entry.name.startswith(PREDICTING + WITHOUT_PREDICT))
def test_results_can_be_saved(entry, tmp_path):
    X = table()
    tables = [X * 1e140, (X * 2.0**-100).astype("f4"), np.tile(X[:15], (5, 1)), X[:, :1]]
    tables = tables[: 4 - ("cosine" in entry.name)]
    for X in tables + [scipy.sparse.csr_array(tables[2])] * entry.takes_sparse:
        result = entry.call(X)
        result.save(tmp_path / "fit.npz")
        assert_same_bits(cx.load(tmp_path / "fit.npz"), result)
