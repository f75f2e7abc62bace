"""The function table, through the example package as it is built against this installation."""

import importlib
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import clusterx as cx

from processes import run_python

pytestmark = pytest.mark.kernel

METRICS = ("euclidean", "sqeuclidean", "manhattan", "chebyshev")
METHODS = ("single", "complete", "average", "weighted", "ward", "centroid", "median")
STACK = cx.datasets.clustered(1200, 3, 5).X.reshape(6, 200, 3)
STACKS = [
    STACK,
    STACK.astype("f4"),
    STACK * 1e-160,
    cx.datasets.clustered(1200, 30, 5).X.reshape(6, 200, 30) + 1e6,
]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder, source = tmp_path_factory.mktemp("example"), Path(__file__).parent / "example_package"
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    for words in (["setup", folder, source], ["compile", "-C", folder]):
        done = subprocess.run(
            [sys.executable, "-m", "mesonbuild.mesonmain", *words],
            cwd=folder,
            env=os.environ | {"PATH": path},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
    return str(folder)


@pytest.fixture
def example(built, monkeypatch):
    monkeypatch.syspath_prepend(built)
    return importlib.import_module("in_cython")


@pytest.mark.parametrize("stack", STACKS)
def test_distances_and_nearest_centres(example, stack):
    for number, metric in enumerate(METRICS):
        expected = [cx.cdist(table, stack[0], metric) for table in stack]
        np.testing.assert_array_equal(example.distances(stack, number), expected, strict=True)
    centers = stack[0, :9].astype(float)
    labels, squares = example.nearest(stack, centers)
    distances = np.array([cx.cdist(table, centers) for table in stack])
    np.testing.assert_array_equal(labels, distances.argmin(axis=2))
    np.testing.assert_allclose(squares, distances.min(axis=2) ** 2, 1e-12, 1e-320)


@pytest.mark.parametrize("stack", STACKS)
@pytest.mark.parametrize("n_threads", [1, 2])
def test_kmeans_has_the_functions_bits(example, stack, n_threads):
    weights = np.arange(200) % 3 + 0.5
    for table, centers, labels, outcome in zip(
        stack, *example.kmeans(stack, 7, weights, n_threads), strict=True
    ):
        fit = cx.kmeans(table, 7, n_init=2, weights=weights, rng=7)
        np.testing.assert_array_equal(centers, fit.centers)
        np.testing.assert_array_equal(labels, fit.labels)
        assert outcome == (fit.inertia, fit.n_iter, fit.converged)


@pytest.mark.parametrize("stack", STACKS)
@pytest.mark.parametrize("method", METHODS)
def test_linkage_has_the_functions_bits(example, stack, method):
    for number, metric in enumerate(METRICS[: 1 if method in METHODS[4:] else 4]):
        expected = [cx.linkage(table, method, metric=metric).matrix for table in stack]
        np.testing.assert_array_equal(
            example.linkage(stack, METHODS.index(method), number), expected
        )


@pytest.mark.parametrize("stack", [STACK, STACK.astype("f4"), STACK + 1e6])
def test_e_step(example, stack):
    fit = cx.gaussian_mixture(stack[0].astype(float), 3, rng=0)
    posteriors, logliks = example.e_step(stack, fit.proportions, fit.means, fit.covariances)
    np.testing.assert_allclose(posteriors, [fit.predict_proba(table) for table in stack], atol=1e-6)
    np.testing.assert_allclose(
        logliks, [fit.log_density(table.astype(float)).sum() for table in stack], 1e-9
    )


def test_each_fault_has_its_status(example):
    ones, gappy = np.ones(200), STACK.copy()
    gappy[3, 9, 1] = np.nan
    calls = {
        "out of range": [
            lambda: example.distances(STACK, 4),
            lambda: example.linkage(STACK, 4, 2),
            lambda: example.linkage(STACK, 7, 0),
            lambda: example.kmeans(STACK, 0, ones, 1),
            lambda: example.kmeans(STACK, 2, ones, 0),
            lambda: example.kmeans(STACK, 2, -ones, 1),
            lambda: example.nearest(STACK, np.empty((0, 3))),
        ],
        "NaN": [lambda: example.distances(gappy, 0), lambda: example.nearest(STACK, gappy[3])],
        "fewer distinct rows": [
            lambda: example.kmeans(STACK * 0, 2, ones, 1),
            lambda: example.kmeans(STACK, 201, ones, 1),
        ],
        "not positive definite": [
            lambda: example.e_step(STACK, ones[:1], STACK[0, :1], -np.eye(3)[None])
        ],
    }
    for fault, own in calls.items():
        for call in own:
            with pytest.raises(ValueError, match=fault):
                call()


def test_c_threads_run_while_the_gil_is_held(built):
    script = """
        import numpy as np, clusterx as cx, in_c
        stack = np.random.default_rng(0).random((2, 9000, 5))
        expected = [cx.linkage(X, "average").heights[-1] for X in stack]
        print(in_c.top_heights(stack, stack.shape) == expected)
    """
    assert run_python(script, PYTHONPATH=built) == "True"


def test_a_newer_header_is_refused_at_import(built):
    script = "from clusterx._kernels import c_api; c_api.VERSION = 0; import in_cython"
    with pytest.raises(
        AssertionError, match=r"ImportError: .* built for version 1 .* has version 0"
    ):
        run_python(script, PYTHONPATH=built)
