import dataclasses
import pickle
import re
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

import clusterx as cx

import naive

pytestmark = pytest.mark.kernel
X = np.random.default_rng(0).normal(size=(230, 3))
each_tree = pytest.mark.parametrize(
    "tree", [cx.linkage(X, method) for method in ("single", "ward", "centroid")], ids=repr
)


@each_tree
def test_scipy_takes_the_matrix(tree):
    assert hierarchy.is_valid_linkage(tree.matrix, throw=True)
    assert hierarchy.dendrogram(tree.matrix, no_plot=True)["leaves"] == tree.order.tolist()
    for height in np.quantile(tree.heights, [0, 0.3, 0.9, 1], method="nearest"):
        theirs = hierarchy.fcluster(tree, height, "distance")
        assert naive.same_partition(tree.cut(height=height), theirs)


@each_tree
def test_cophenetic_equals_scipy(tree):
    correlation, distances = hierarchy.cophenet(tree.matrix, pdist(X))
    np.testing.assert_array_equal(tree.cophenetic(), distances)
    for D, metric in ((pdist(X), "precomputed"), (squareform(pdist(X)), "precomputed"), (X, None)):
        assert tree.cophenetic_correlation(D, metric=metric) == pytest.approx(
            correlation, rel=1e-12
        )
    assert tree.cophenetic_correlation(1e300 * (pdist(X) + 1e4)) == pytest.approx(correlation)


def test_cophenetic_correlation_makes_no_matrix():
    rows = np.random.default_rng(0).random((3000, 2))
    tree, D = cx.linkage(rows), cx.pdist(rows)
    tracemalloc.start()
    tree.cophenetic_correlation(D, n_threads=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < D.nbytes / 20


@pytest.mark.parametrize(
    ("rows", "D", "message"),
    [
        ([[0], [1], [3]], np.ones(6), "D is for 4 rows, but the tree has 3"),
        ([[0], [1], [3]], np.full(3, 0.1), "the distances are all equal"),
        ([[0], [1], [2]], [1, 2, 1], "the tree's heights are all equal"),
        ([[0], [1]], [1], "at least 3 rows"),
    ],
)
def test_an_undefined_correlation_is_an_error(rows, D, message):
    with pytest.raises(ValueError, match=message):
        cx.linkage(rows, "single").cophenetic_correlation(D)


class TestCut:
    @pytest.mark.parametrize(
        ("rows", "method"),
        [(np.arange(6)[:, None], "single"), ([[0, 0], [2, 0], [1, 1.8], [9, 9]], "centroid")],
    )
    def test_exactly_k_with_ties_and_inversions(self, rows, method):
        ks = range(1, len(rows) + 1)
        assert [len(set(labels)) for labels in cx.linkage(rows, method).cut(ks)] == list(ks)

    @each_tree
    def test_clusters_are_numbered_by_first_row(self, tree):
        labels = tree.cut(np.array(9))
        assert labels.dtype == np.int32
        assert list(dict.fromkeys(labels)) == list(range(9))
        groups = {frozenset(np.flatnonzero(labels == label)) for label in range(9)}
        assert groups <= naive.clusters_of(tree.matrix)

    def test_a_height_keeps_only_subtrees_that_are_wholly_below(self):
        tree = cx.linkage([[0, 0], [2, 0], [1, 1.8], [9, 9]], "centroid")
        assert tree.heights[:2].tolist() == [2, 1.8]
        assert tree.cut(height=[1.9, 2, np.inf]).tolist() == [[0, 1, 2, 3], [0, 0, 0, 1], [0] * 4]

    @pytest.mark.parametrize(
        ("arguments", "message"),
        [
            ({"k": 0}, "from 1 to the tree's 6 rows, not 0"),
            ({"k": [2, 9]}, "from 1 to the tree's 6 rows, not 9"),
            ({"k": 2.5}, "whole number"),
            ({"k": "2"}, "whole number"),
            ({"height": np.nan}, "height must be 0 or more"),
            ({}, "either k or height"),
            ({"k": 2, "height": 1}, "either k or height"),
        ],
    )
    def test_a_bad_cut_is_named(self, arguments, message):
        with pytest.raises((ValueError, TypeError), match=message):
            cx.linkage(np.arange(6)[:, None], "single").cut(**arguments)


class TestFromMatrix:
    def test_the_matrix_is_copied(self):
        Z = hierarchy.linkage(X)
        tree = cx.Tree.from_matrix(np.asfortranarray(Z))
        np.testing.assert_array_equal(np.asarray(tree), Z)
        assert not np.shares_memory(cx.Tree.from_matrix(Z).matrix, Z)
        assert Z.flags.writeable

    @pytest.mark.parametrize(
        ("place", "value", "message"),
        [
            ((0, 1), 3, r"Z\[0, 1\] is 3, but the nodes at that point are 0 to 2"),
            ((0, 0), -1, "nodes at that point"),
            ((0, 0), 0.5, "nodes at that point"),
            ((1, 0), np.nan, "nodes at that point"),
            ((1, 0), 1, "already been merged"),
            ((1, 2), -1, "height is finite and not negative"),
            ((1, 2), np.inf, "height is finite"),
            ((1, 3), 4, "that merge has 3 leaves"),
        ],
    )
    def test_a_fault_is_named(self, place, value, message):
        Z = np.array([[0, 1, 1.0, 2], [2, 3, 2.0, 3]])
        Z[place] = value
        with pytest.raises(ValueError, match=message):
            cx.Tree.from_matrix(Z)

    @pytest.mark.parametrize("Z", [np.ones((3, 3)), np.ones(4)])
    def test_the_shape_is_named(self, Z):
        with pytest.raises(ValueError, match=r"shape \(n - 1, 4\)"):
            cx.Tree.from_matrix(Z)


def read_newick(text):
    """Each leaf's depth, and the clusters."""
    stack, clusters = [[]], set()
    for token in re.findall(r"'(?:[^']|'')*'|[(),;]|:[^(),;]+|[^(),;:']+", text):
        if token == "(":
            stack.append([])
        elif token == ")":
            left, right = stack.pop()
            stack[-1].append(left | right)
            clusters.add(frozenset(left | right))
        elif token[0] == ":":
            stack[-1][-1] = {leaf: d + float(token[1:]) for leaf, d in stack[-1][-1].items()}
        elif token not in ",;":
            stack[-1].append({token[1:-1].replace("''", "'") if token[0] == "'" else token: 0})
    return stack[0][0], clusters


@given(st.lists(st.text("ab _'():,;[]\n\"é"), min_size=2, max_size=12, unique=True))
def test_newick_is_read_back(names):
    tree = cx.linkage(X[: len(names)], "centroid", names=names)
    depths, clusters = read_newick(tree.to_newick())
    assert tuple(depths) == tree.leaves
    np.testing.assert_allclose(list(depths.values()), tree.heights[-1])
    expected = naive.clusters_of(tree.matrix)
    assert clusters == {frozenset(names[row] for row in c) for c in expected if len(c) > 1}


def test_a_deep_tree_needs_no_recursion():
    tree = cx.linkage(np.arange(3000.0) ** 2, "single")
    tree = pickle.loads(pickle.dumps(tree))
    assert tree.order.tolist() == [*range(2999, 1, -1), 0, 1]
    assert tree.to_newick().endswith("(0:1.0,1:1.0)" + ":2.0)" * 2998 + ";")
    assert tree.cut(2).sum() == 1
    assert tree.cophenetic().max() == 2 * 2999 - 1
    assert cx.tree_distance(tree, tree) == 0


def test_frozen_and_picklable():
    tree = pickle.loads(pickle.dumps(cx.linkage(X, names=range(1, 231))))
    assert (repr(tree), tree.names[-1]) == ("<Tree: 230 leaves, ward linkage>", 230)
    sizes = " ".join(map(str, sorted(np.bincount(tree.cut(2)), reverse=True)))
    assert f"{tree.heights[-1]:.6g}  {sizes}\n" in tree.summary()
    with pytest.raises(dataclasses.FrozenInstanceError):
        tree.method = "single"
    with pytest.raises(ValueError, match="read-only"):
        tree.heights[0] = 0


class TestTreeDistance:
    @given(st.integers(1, 40), st.sampled_from(["single", "average", "median"]))
    def test_robinson_foulds_counts_unshared_clusters(self, n, method):
        a, b = cx.linkage(X[:n]), cx.linkage(X[:n], method)
        assert cx.tree_distance(a, b) == len(
            naive.clusters_of(a.matrix) ^ naive.clusters_of(b.matrix)
        )

    def test_cophenetic(self):
        a, b = hierarchy.linkage(X, "ward"), hierarchy.linkage(X, "single")
        expected = 1 - np.corrcoef(hierarchy.cophenet(a), hierarchy.cophenet(b))[0, 1]
        assert cx.tree_distance(a, b, "cophenetic") == pytest.approx(expected, rel=1e-12)

    @pytest.mark.parametrize("measure", ["robinson_foulds", "cophenetic"])
    def test_leaves_are_matched_by_name(self, measure):
        order = np.random.default_rng(0).permutation(230)
        a, b = cx.linkage(X, names=range(230)), cx.linkage(X[order], names=order)
        assert cx.tree_distance(a, b, measure) == pytest.approx(0, abs=1e-12)
        assert cx.tree_distance(a, b.matrix, measure) > 0.5

    @pytest.mark.parametrize(
        ("names", "message"), [("abd", "leaf 'd'"), ("aab", "names repeat"), ("abcd", "b has 4")]
    )
    def test_other_leaves_are_an_error(self, names, message):
        with pytest.raises(ValueError, match=message):
            cx.tree_distance(
                cx.linkage(X[:3], names="abc"), cx.linkage(X[: len(names)], names=names)
            )


@pytest.mark.kernel
def test_a_damaged_matrix_is_refused_or_a_tree():
    generator, n_refused = np.random.default_rng(0), 0
    odd = [np.nan, np.inf, -np.inf, -1, -0.0, 0.5, 1e300, 2.0**31, 2.0**63, 5e-324, *range(24)]
    for trial in range(2000):
        Z = np.array(cx.linkage(generator.random((2 + trial % 11, 2))))
        Z.flat[generator.integers(Z.size, size=1 + trial % 3)] = generator.choice(
            odd, 1 + trial % 3
        )
        try:
            tree = cx.Tree.from_matrix(Z)
        except ValueError:
            n_refused += 1
            continue
        n = tree.n_leaves
        assert hierarchy.is_valid_linkage(Z)
        assert sorted(tree.order) == list(range(n))
        assert tree.cut(range(1, n + 1)).max(axis=1).tolist() == list(range(n))
        assert set(tree.cophenetic()) == set(Z[:, 2])
        assert tree.to_newick().count(",") == n - 1
    assert 1000 < n_refused < 1900
