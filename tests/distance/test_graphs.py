import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import shortest_path

import clusterx as cx

import naive

pytestmark = pytest.mark.kernel


@st.composite
def graphs(draw, n=None):
    n = n or draw(st.integers(1, 70))
    generator = np.random.default_rng(draw(st.integers(0, 999)))
    lengths = draw(st.sampled_from([True, 2.5, generator.random((n, n))]))
    adjacency = lengths * (generator.random((n, n)) < draw(st.sampled_from([0, 0.03, 0.2, 1])))
    return np.maximum(adjacency, adjacency.T) if draw(st.booleans()) else adjacency


@given(graphs(), st.sampled_from([np.asarray, scipy.sparse.coo_array]))
def test_shortest_paths_equal_scipy(adjacency, form):
    distances = cx.graph_distances(form(adjacency))
    np.testing.assert_allclose(distances, shortest_path(adjacency.astype(float)), 1e-12)
    if (adjacency == adjacency.T).all():
        np.testing.assert_array_equal(distances, distances.T)
    single = cx.graph_distances(form(adjacency.astype(np.float32)))
    assert single.dtype == np.float32
    np.testing.assert_allclose(single, distances, 1e-6)


@given(graphs(), st.sampled_from([np.asarray, scipy.sparse.csr_array]))
def test_jaccard_of_neighbours(adjacency, form):
    expected = naive.distances(adjacency, adjacency, "jaccard")
    np.testing.assert_allclose(cx.graph_distances(form(adjacency), "jaccard"), expected, 1e-12)


@given(graphs(12), graphs(12))
def test_jaccard_of_edges(a, b):
    as_edge = frozenset if all(((g != 0) == (g.T != 0)).all() for g in (a, b)) else tuple
    first, second = ({as_edge(edge) for edge in np.argwhere(g)} for g in (a, b))
    expected = len(first ^ second) / max(len(first | second), 1)
    assert cx.graph_jaccard(a, scipy.sparse.csr_array(b)) == pytest.approx(expected)


def test_a_stored_zero_is_no_edge():
    adjacency = scipy.sparse.csr_array(([0.0, 1.0], ([0, 1], [1, 0])), shape=(2, 2))
    assert cx.graph_distances(adjacency).tolist() == [[0, np.inf], [1, 0]]


def test_nodes_are_matched_by_name():
    a = pd.DataFrame([[0, 1, 0], [0, 0, 1], [0, 0, 0]], index=list("xyz"), columns=list("xyz"))
    assert cx.graph_jaccard(a, a.loc[list("zxy"), list("zxy")]) == 0


def test_same_bits_on_any_number_of_threads():
    adjacency = scipy.sparse.random_array((600, 600), density=0.01, rng=0)
    alone = cx.graph_distances(adjacency, n_threads=1)
    np.testing.assert_array_equal(cx.graph_distances(adjacency, n_threads=3), alone)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cx.graph_distances(np.ones((2, 3))), "square adjacency"),
        (lambda: cx.graph_distances([[0, 1], [-1, 0]]), "row 1, column 0 of adjacency is -1"),
        (lambda: cx.graph_distances([[0, np.nan], [1, 0]]), "row 0, column 1 of adjacency"),
        (lambda: cx.graph_distances([[0, 1e308], [1, 0]]), "could overflow"),
        (lambda: cx.graph_distances([[0]], "hops"), "measure must be one of"),
        (lambda: cx.graph_jaccard(np.eye(2), np.eye(3)), "a has 2 nodes, but b has 3"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
