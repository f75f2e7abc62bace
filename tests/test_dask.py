import os
import pickle
import signal

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import clusterx as cx
import clusterx.dask as cxd
from clusterx.dask import _spread
from clusterx.dask._workers import task_job

import naive
from registry import assert_same_bits

X, TRUTH = (data := cx.datasets.clustered(3000, 4, 5, rng=1)).X, data.labels
CHUNKS = (0, 1, 1500, 0, 7, 992, 500, 0)
WEIGHTS = np.random.default_rng(0).integers(0, 4, len(X)) * (np.arange(len(X)) < 2500) / 3


def spread(values):
    return da.from_array(values, (CHUNKS, *values.shape[1:]))


@pytest.fixture(autouse=True)
def _in_this_thread(request):
    if "client" in request.fixturenames:
        yield
    else:
        with dask.config.set(scheduler="sync"):
            yield


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=2, memory_limit="500MB", **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


def assert_same_kmeans(fit, local, rtol=1e-9):
    assert isinstance(fit.labels, da.Array)
    np.testing.assert_array_equal(fit.labels, local.labels, strict=True)
    np.testing.assert_allclose(fit.centers, local.centers, rtol, strict=True)
    assert fit.inertia == pytest.approx(local.inertia, 1e-9)
    assert (fit.n_iter, fit.converged) == (local.n_iter, local.converged)


def assert_same_mixture(fit, local):
    assert fit.loglik == pytest.approx(local.loglik, 1e-9)
    assert (fit.n_iter, fit.notes, fit.bic) == (local.n_iter, local.notes, pytest.approx(local.bic))
    for name in ("means", "covariances", "proportions", "labels", "uncertainty", "posterior"):
        np.testing.assert_allclose(np.asarray(getattr(fit, name)), getattr(local, name), 1e-9, 1e-9)


@pytest.mark.kernel
@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (X, {}),
        (X, {"tol": 0}),
        (X, {"tol": 1e-2}),
        (X, {"max_iter": 2}),
        (X, {"max_iter": 0}),
        (X, {"metric": "cosine"}),
        (X, {"weights": WEIGHTS}),
        (X, {"init": "first"}),
        (X, {"init": "maxmin", "refine": False}),
        (X, {"init": np.vstack([X[:4], X[:2], X[:1] + 1e6])}),
        (X + 1.7e9, {}),
        (X * 1e200, {"weights": WEIGHTS * 1e-200}),
        (X.astype("f4"), {}),
        ((X * 9).astype(int)[:, 0], {"init": [-9, 0, 3, 9, 15, 20, 30]}),
    ],
)
def test_lloyd_equals_the_local_fit(rows, options):
    options = {"init": rows[100:107]} | options
    assert_same_kmeans(cxd.kmeans(spread(rows), 7, **options), cx.kmeans(rows, 7, **options))


@pytest.mark.kernel
@pytest.mark.parametrize("options", [{}, {"init": "random", "n_init": 2}, {"metric": "cosine"}])
def test_seeding_and_refining_find_every_cluster(options):
    truth = np.arange(3000) // 150
    rows = 30 * np.eye(20)[truth] + np.random.default_rng(0).normal(size=(3000, 20))
    fit, again = (cxd.kmeans(spread(rows), 20, rng=1, **options) for _ in range(2))
    assert naive.same_partition(fit.labels.compute(), truth)
    np.testing.assert_array_equal(fit.centers, again.centers)


def test_seeding_alone_beats_random_rows():
    rows = cx.datasets.clustered(3000, 2, 30, rng=3).X
    seeded, drawn = (
        cxd.kmeans(spread(rows), 30, init=init, max_iter=0, rng=0).inertia
        for init in ("k-means++", "random")
    )
    assert seeded < min(1.3 * cx.kmeans(rows, 30, rng=0).inertia, drawn / 2)


@pytest.mark.kernel
@pytest.mark.parametrize(
    ("rows", "model", "options"),
    [
        *((X, model, {}) for model in ("VVV", "EEE", "VII", "VEI", "EVE", "VEV")),
        (X, "VVV", {"init": np.eye(5)[TRUTH] * 0.9 + 0.02, "weights": WEIGHTS}),
        (X, "VVI", {"noise": True, "prior": True}),
        (X, "VVV", {"noise": True, "ridge": 0.1, "tol": 1e-3, "max_iter": 99}),
        (X, "VVV", {"accelerate": True}),
        (np.column_stack([X, X.sum(axis=1), np.ones(len(X))]), "VVV", {}),
        (X + 1e5 * TRUTH[:, None], "VVI", {"max_iter": 2}),
    ],
)
def test_em_equals_the_local_fit(rows, model, options):
    options = {"init": TRUTH, "max_iter": 6, "tol": 0} | options
    lazy = {name: da.from_array(value, 777) for name, value in options.items() if np.ndim(value)}
    fit = cxd.gaussian_mixture(spread(rows), 5, model, **options | lazy)
    assert_same_mixture(fit, cx.gaussian_mixture(rows, 5, model, **options))


def test_a_mixture_finds_its_own_start():
    fit, local = cxd.gaussian_mixture(spread(X), 5, rng=0), cx.gaussian_mixture(X, 5, rng=0)
    assert fit.loglik == pytest.approx(local.loglik, 1e-6)
    rare = np.append(np.arange(200_000) % 2, [7, 9]).astype(float)
    assert "weak prior" in cxd.gaussian_mixture(da.from_array(rare, 70_000), 4, rng=0).notes[0]


def test_frames_keep_their_names_and_results_their_uses(tmp_path):
    frame = pd.DataFrame(X, columns=list("abcd")).assign(w=WEIGHTS)
    lazy = dd.from_pandas(frame, npartitions=6).query("a > 0 or index < 900")
    kept, start = lazy.compute(), frame[:3][list("dcba")]
    fit = cxd.kmeans(lazy[list("abcd")], 3, init=start, weights=lazy.w)
    local = cx.kmeans(kept[list("abcd")], 3, init=start, weights=kept.w)
    assert_same_kmeans(fit, local)
    assert fit.summary() == local.summary()
    np.testing.assert_array_equal(cxd.predict(fit, lazy[list("dcba")]).compute(), local.labels)
    fit.save(tmp_path / "fit.npz")
    np.testing.assert_array_equal(cx.load(tmp_path / "fit.npz").labels, local.labels)
    assert_same_kmeans(
        cxd.kmeans(da.from_array(X, (999, 3)), 3, init=X[:3]), cx.kmeans(X, 3, init=X[:3])
    )


@pytest.mark.parametrize("function", [cxd.kmeans, cxd.gaussian_mixture])
@pytest.mark.parametrize(
    ("rows", "options", "fault"),
    [
        (X, {}, "must be a Dask array or data frame"),
        (
            spread(np.where(np.arange(3000)[:, None] == 1503, np.nan, X)),
            {},
            "row 2, column 0 of chunk 4 of X is missing",
        ),
        (spread(X)[:0], {}, "X is empty"),
        (spread(np.arange(3000) % 2), {}, "k is 3, but X has only 2 distinct rows"),
        (spread(X), {"weights": np.ones(9)}, "weights has shape"),
        (spread(X), {"weights": np.zeros(3000)}, "weights are all 0"),
        (spread(X), {"colour": 1}, "has no option 'colour'"),
    ],
)
def test_bad_input_is_named(function, rows, options, fault):
    with pytest.raises((TypeError, ValueError), match=fault):
        function(rows, 3, **options)


@pytest.fixture
def rounds(monkeypatch):
    """Each round's hook is called before it, and what it sends and gets is measured."""
    sizes, hooks, each = [], {}, _spread.Spread.each

    def watched(self, function, *shared):
        hooks.get(len(sizes), lambda: None)()
        answers = each(self, function, *shared)
        sizes.append(len(pickle.dumps((shared, answers))))
        return answers

    monkeypatch.setattr(_spread.Spread, "each", watched)
    return sizes, hooks


@pytest.mark.parametrize("function", [cxd.kmeans, cxd.gaussian_mixture])
def test_bytes_per_round_do_not_grow_with_the_rows(function, rounds):
    largest = []
    for n in (40_000, 400_000):
        function(da.random.default_rng(0).random((n, 3), chunks=(n // 2, 3)), 4, max_iter=12, rng=0)
        largest.append(max(rounds[0]))
        rounds[0].clear()
    assert largest[1] <= largest[0] + 16 < 4000


@pytest.mark.parametrize("function", [cxd.kmeans, cxd.gaussian_mixture])
def test_an_interruption_comes_through(function, rounds):
    rounds[1][2] = lambda: signal.raise_signal(signal.SIGINT)
    with pytest.raises(KeyboardInterrupt):
        function(spread(X), 5, init=X[:5] if function is cxd.kmeans else TRUTH)
    assert len(rounds[0]) == 2


def test_a_killed_worker_changes_nothing(client, rounds):
    def kill():
        os.kill(min(client.run(os.getpid).values()), getattr(signal, "SIGKILL", signal.SIGTERM))

    rounds[1][2] = kill
    assert_same_kmeans(cxd.kmeans(spread(X), 7, init=X[:7]), cx.kmeans(X, 7, init=X[:7]))
    client.wait_for_workers(2)
    rounds[1][len(rounds[0]) + 3] = kill
    options = {"init": TRUTH, "max_iter": 6, "tol": 0}
    assert_same_mixture(
        cxd.gaussian_mixture(spread(X), 5, **options), cx.gaussian_mixture(X, 5, **options)
    )
    client.wait_for_workers(2)


@pytest.mark.unsanitized
def test_more_rows_than_the_workers_can_hold(client):
    rows = da.random.default_rng(0).random((8_000_000, 20), chunks=(100_000, 20))
    assert rows.nbytes > 2 * 500e6
    fit = cxd.kmeans(rows, 2, init=np.eye(2, 20), max_iter=1)
    assert fit.centers[:, :2] == pytest.approx(np.array([[2, 1], [1, 2]]) / 3, abs=1e-3)


def test_threads_follow_the_workers_allowance(client):
    threads = [
        client.submit(lambda share: task_job(None, share).requested_threads, share)
        for share in (1, 8)
    ]
    assert client.gather(threads) == [1, 2]


def test_a_batch_of_tables_files_and_delayed_tables(client, tmp_path):
    tables = np.split(X, 12)
    pd.DataFrame(tables[1]).to_csv(tmp_path / "1.csv", sep=";", decimal=",")
    np.save(tmp_path / "2.npy", tables[2])
    given = [
        tables[0],
        tmp_path / "1.csv",
        str(tmp_path / "2.npy"),
        dask.delayed(np.array)(tables[3]),
        *tables[4:],
        "no.csv",
        X[:1],
    ]
    fits = cxd.batch.kmeans(given, 3, rng=5, errors="keep")
    for fit, table in zip(fits, tables, strict=False):
        assert_same_bits(fit, cx.kmeans(table, 3, rng=5))
    assert "item 12: no.csv: [Errno 2]" in str(fits[12])
    assert str(fits[13]) == "item 13: k is 3, but X has only 1 row"
    with pytest.raises(ValueError, match="item 12"):
        cxd.batch.kmeans(given, 3)


@pytest.mark.parametrize(
    ("name", "arguments", "options"),
    [
        ("kmeans", [[2, 3, 4, 5, 6]], {"rng": 0, "weights": WEIGHTS}),
        ("kmedoids", [2], {"rng": 0, "metric": "manhattan"}),
        ("linkage", ["average"], {}),
        ("gaussian_mixture", [2, "EII"], {"rng": 0}),
        ("dbscan", [1.0], {}),
    ],
)
def test_a_batch_has_the_local_bits(name, arguments, options):
    fits, local = (
        getattr(side.batch, name)(X, *arguments, by=TRUTH, **options) for side in (cxd, cx)
    )
    assert fits.keys.tolist() == local.keys.tolist()
    for fit, expected in zip(fits, local, strict=True):
        assert_same_bits(fit, expected)
