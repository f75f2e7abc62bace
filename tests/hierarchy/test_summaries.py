"""BIRCH, CURE and CHAMELEON."""

import itertools

import numpy as np
import pytest
from scipy import sparse

import clusterx as cx
from clusterx._kernels import graph_cuts
from clusterx.hierarchy._neighbor_graph import NeighborGraph

import naive


def feature_tree(X, weights, threshold, branching):
    """A node is a list of entries, and an entry is its rows and its child."""

    def mean(entry):
        return np.average(X[entry["rows"]], axis=0, weights=weights[entry["rows"]])

    def halves(node):
        D = naive.squares_to(means := np.array([*map(mean, node)]), means)
        sides = D[list(np.unravel_index(D.argmax(), D.shape))].argmin(axis=0)
        parts = [
            [entry for entry, side in zip(node, sides, strict=True) if side == s] for s in (0, 1)
        ]
        return [
            {"rows": [r for entry in part for r in entry["rows"]], "child": part} for part in parts
        ]

    def insert(node, row):
        entry = min(node, key=lambda entry: ((mean(entry) - X[row]) ** 2).sum())
        rows = [*entry["rows"], row]
        squares = ((X[rows] - mean({"rows": rows})) ** 2).sum(axis=1)
        if entry["child"] or np.average(squares, weights=weights[rows]) <= threshold**2:
            entry["rows"] = rows
        else:
            node.append({"rows": [row], "child": None})
        if entry["child"] and len(insert(entry["child"], row)) > branching:
            kept, new = halves(entry["child"])
            entry.update(kept)
            node.append(new)
        return node

    def leaves(node):
        return [leaf for e in node for leaf in (leaves(e["child"]) if e["child"] else [mean(e)])]

    root = [{"rows": [0], "child": None}]
    for row in range(1, len(X)):
        root = halves(root) if len(insert(root, row)) > branching else root
    return np.array(leaves(root))


def in_order(points):
    return points[np.argsort(points[:, 0])]


class TestBirch:
    @pytest.mark.kernel
    @pytest.mark.parametrize(("d", "branching"), [(1, 2), (2, 3), (3, 16), (9, 20)])
    def test_against_a_plain_tree(self, d, branching):
        X, weights = cx.datasets.clustered(300, d, 5).X, np.arange(300) % 3 + 1.0
        fit = cx.birch(X, 0.15 * d, branching=branching, weights=weights)
        expected = feature_tree(X, weights, 0.15 * d, branching)
        np.testing.assert_allclose(in_order(fit.subcluster_centers), in_order(expected), 1e-9)
        assert fit.subcluster_weights.sum() == weights.sum()
        assert fit.subcluster_radii.max() <= 0.15 * d

    def test_chunks_give_the_same_tree(self):
        X = cx.datasets.clustered(30_000, 3, 5).X
        whole, fit = cx.birch(X, 0.4, k=5), cx.birch(iter(np.array_split(X, 7)), 0.4, k=5)
        np.testing.assert_array_equal(fit.subcluster_centers, whole.subcluster_centers)
        np.testing.assert_array_equal(fit.predict(X), whole.labels)
        assert (fit.labels, fit.sizes.sum()) == (None, 30_000)

    def test_the_global_step_is_weighted(self):
        assert cx.birch([0, 4, 9], 0.1, k=2).labels.tolist() == [0, 0, 1]
        assert cx.birch([0] * 50 + [4] * 50 + [9], 0.1, k=2).labels[[0, 50, 100]].tolist() == [
            0,
            1,
            1,
        ]

    def test_timestamps(self):
        fit = cx.birch(np.array([0, 1, 2, 10, 11, 12]) + 1.7e9, 1)
        assert fit.labels.tolist() == [0, 0, 0, 1, 1, 1]
        np.testing.assert_allclose(fit.subcluster_radii**2, 2 / 3)


class TestCure:
    @pytest.mark.kernel
    @pytest.mark.parametrize(("most", "shrink"), [(1, 0.3), (3, 0.3), (10, 0.6), (99, 0)])
    def test_against_the_definition(self, most, shrink):
        X = cx.datasets.clustered(70, 3, 4).X
        clusters = [([row], [row]) for row in range(70)]

        def points(cluster):
            return X[cluster[1]] + shrink * (X[cluster[0]].mean(axis=0) - X[cluster[1]])

        while len(clusters) > 4:
            shrunk = [*map(points, clusters)]
            a, b = min(
                itertools.combinations(range(len(clusters)), 2),
                key=lambda pair: cx.cdist(shrunk[pair[0]], shrunk[pair[1]]).min(),
            )
            rows, left = (
                one + other for one, other in zip(clusters[a], clusters.pop(b), strict=True)
            )
            chosen = []
            while left and len(chosen) < most:
                others = X[chosen] if chosen else X[rows].mean(axis=0, keepdims=True)
                gaps = naive.squares_to(X[left], others).min(axis=1)
                chosen.append(left.pop(np.argmax(gaps >= gaps.max() * (1 - 1e-12))))
            clusters[a] = rows, chosen
        fit = cx.cure(X, 4, n_representatives=most, shrink=shrink, drop_outliers=False)
        np.testing.assert_allclose(
            in_order(fit.representatives), in_order(np.vstack([*map(points, clusters)])), 1e-9
        )

    def test_outliers_take_no_cluster(self):
        truth = np.arange(6000) % 2
        X = np.random.default_rng(0).normal(size=(6000, 2)) + 10 * truth[:, None]
        X[:8] = np.random.default_rng(1).uniform(-300, 300, (8, 2))
        assert naive.same_partition(cx.cure(X, 2, rng=0).labels[8:], truth[8:])
        assert cx.cure(X, 2, drop_outliers=False, rng=0).sizes.min() < 9


class TestChameleon:
    def test_a_score_on_paper(self):
        """Along a line, each row has its two neighbours, and any cut crosses one edge alike."""
        fit = cx.chameleon(np.arange(400.0), 1, n_neighbors=2, n_parts=8, metric="euclidean", rng=0)
        assert fit.scores == pytest.approx([1] * len(fit.merges))
        assert len(fit.merges) == fit.parts.max() >= 5

    @pytest.mark.parametrize("n", range(2, graph_cuts.most_tried + 1))
    def test_a_few_rows_get_their_least_cut(self, n):
        generator, most = np.random.default_rng(n), (n + 1) // 2 + n // 8
        upper = np.triu(generator.integers(-400, 2000, (20, 20)).clip(0), 1)
        whole, rows = sparse.csr_array(upper + upper.T), generator.permutation(20)[:n]
        arrays = (part.astype(np.int64) for part in (whole.indptr, whole.indices, whole.data))
        subgraph = graph_cuts.Graph(*arrays).among(rows)
        sides = graph_cuts.least_bisection(*subgraph, most)
        W, sets = whole.toarray()[np.ix_(rows, rows)], np.arange(2**n)[:, None] >> np.arange(n) & 1
        sets = sets[(sets.sum(axis=1) <= most) & (sets.sum(axis=1) >= n - most)]
        assert n - most <= sides.sum() <= most
        assert graph_cuts.crossing(*subgraph, sides) == (
            (sets @ W * (1 - sets)).sum(axis=1).min(),
            sides @ (W > 0) @ (1 - sides),
        )

    @pytest.mark.parametrize("alpha", [0, 2])
    def test_each_merge_has_the_highest_score(self, alpha):
        X = np.random.default_rng(0).random((300, 2))
        fit = cx.chameleon(X, 2, n_parts=25, alpha=alpha, min_size=0, rng=0)
        near = cx.knn(X, 10)
        graph, W = NeighborGraph(near.indices, near.distances, 0), np.zeros((300, 300))
        squares = (near.distances / np.median(near.distances)) ** 2
        np.put_along_axis(W, near.indices, np.ceil(100 / (squares + 0.1)), 1)
        W += W.T
        rows = {part: np.flatnonzero(fit.parts == part) for part in range(fit.parts.max() + 1)}

        def score(pair):
            border, sizes = W[np.ix_(*(rows[j] for j in pair))], [len(rows[j]) for j in pair]
            if not border.any():
                return 0
            weights, counts = np.array([cuts[j] for j in pair]).T
            closeness = border[border > 0].mean() / np.average(weights / counts, weights=sizes)
            return border.sum() / weights.mean() * closeness**alpha

        for (kept, gone), found in zip(fit.merges.tolist(), fit.scores, strict=True):
            cuts = {part: graph.bisection(members) for part, members in rows.items()}
            highest = max(map(score, itertools.combinations(rows, 2)))
            assert [found, score((kept, gone))] == pytest.approx([highest, highest])
            rows[kept] = np.append(rows[kept], rows.pop(gone))

    def test_clusters_go_by_their_own_density(self):
        """The gap between the dense two is less than the spacing within the sparse one."""
        square = np.random.default_rng(0).random((3, 600, 2))
        X = np.vstack([square[0], square[1] + [1.15, 0], 12 * square[2] + [4, 0]])
        assert cx.compare(cx.chameleon(X, 3, rng=0), np.repeat([0, 1, 2], 600)).ari > 0.98

    def test_small_clusters_beside_large_ones(self):
        truth = np.repeat(np.arange(5), [3000, 3000, 150, 150, 150])
        X = np.random.default_rng(0).normal(size=(len(truth), 2)) + 12 * truth[:, None]
        assert naive.same_partition(cx.chameleon(X, 5, rng=0).labels, truth)

    def test_components_beyond_k_join_their_nearest(self):
        X = np.concatenate([np.arange(90.0), 200 + np.arange(60.0), 300 + np.arange(30.0)])
        assert cx.chameleon(X[:, None], 2, rng=0).sizes.tolist() == [90, 90]
