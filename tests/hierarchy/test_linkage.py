import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

import clusterx as cx
from clusterx.hierarchy._merging import METHODS

import frozen
import naive

pytestmark = pytest.mark.kernel
SCIPY_METHODS = [method for method in METHODS if method != "rms"]
ANY_METRIC = ["single", "complete", "average", "weighted", "rms"]
R_NAMES = {"mcquitty": "weighted", "ward.D2": "ward", "average_rms": "rms"}
each_method = pytest.mark.parametrize("method", METHODS)


def normal(n, d, seed=0):
    return np.random.default_rng(seed).normal(size=(n, d))


def every_path(X, method, **options):
    """The same problem for each kernel that can take it."""
    D = cx.pdist(X)
    wide = np.hstack([X, np.zeros((len(X), 20))])
    return [
        cx.linkage(X, method, metric="euclidean", **options),
        cx.linkage(X, method, metric="euclidean", cache_bytes=0, **options),
        cx.linkage(wide, method, metric="euclidean", cache_bytes=0, **options),
        cx.linkage(scipy.sparse.csr_array(X), method, cache_bytes=0, **options),
        cx.linkage(D, method, metric="precomputed", **options),
        cx.linkage(D, method, metric="precomputed", cache_bytes=0, **options),
        cx.linkage(cx.squareform(D), method, metric="precomputed", **options),
    ]


@frozen.cases("hclust")
def test_equals_r(X, params, expected):
    metric = cx.Gower(params["types"]) if params["metric"] == "gower" else "euclidean"
    method, D = R_NAMES.get(params["method"], params["method"]), cx.pdist(X, metric)
    trees = [cx.linkage(D, method, metric="precomputed")]
    if metric == "euclidean" or method in ANY_METRIC:
        trees.append(cx.linkage(X, method, metric=metric))
    for tree in trees:
        if expected["ambiguous"] and len(X) <= 150:
            naive.assert_merges_are_closest(tree.matrix, squareform(D), method)
        if expected["heights_stable"]:
            np.testing.assert_allclose(np.sort(tree.heights), np.sort(expected["heights"]), 1e-9)
        if expected["cophenetic_stable"]:
            correlation = tree.cophenetic_correlation(D)
            assert correlation == pytest.approx(expected["cophenetic_correlation"], rel=1e-9)
        cuts = zip(
            tree.cut(params["k"]), expected["labels"], expected["labels_stable"], strict=True
        )
        for labels, theirs, is_stable in cuts:
            assert not is_stable or naive.same_partition(labels, theirs)


@pytest.mark.parametrize("method", SCIPY_METHODS)
@pytest.mark.parametrize(
    ("n", "d"), [(2, 1), (3, 2), (15, 1), (17, 3), (33, 5), (257, 2), (700, 11), (90, 130)]
)
def test_equals_scipy_row_for_row(method, n, d):
    X = normal(n, d)
    for tree in every_path(X, method):
        np.testing.assert_allclose(tree.matrix, hierarchy.linkage(X, method), 1e-10)


@pytest.mark.parametrize("method", SCIPY_METHODS)
@pytest.mark.parametrize(("n", "d"), [(3000, 1), (5000, 2), (2500, 24)])
def test_equals_scipy_on_many_blocks(method, n, d):
    X = cx.datasets.clustered(n, d, 7).X * np.exp(normal(n, 1))
    expected = hierarchy.linkage(X, method)
    np.testing.assert_allclose(cx.linkage(X, method).matrix, expected, 1e-10)
    tree = cx.linkage(pdist(X), method, metric="precomputed", cache_bytes=1000 * n)
    np.testing.assert_allclose(tree.matrix, expected, 1e-10)


@given(
    st.sampled_from(METHODS),
    st.integers(1, 45),
    st.integers(1, 3),
    st.integers(1, 5),
    st.booleans(),
    st.integers(0, 99),
)
def test_every_merge_is_a_closest_pair_among_ties(method, n, d, n_values, is_weighted, seed):
    generator = np.random.default_rng(seed)
    X = generator.integers(0, n_values, (n, d)).astype(float)
    weights = generator.integers(1, 4, n) / 2 if is_weighted else None
    for tree in every_path(X, method, weights=weights):
        naive.assert_merges_are_closest(tree.matrix, cx.cdist(X, X), method, weights)


@each_method
@pytest.mark.parametrize(("n_distinct", "d"), [(25, 1), (25, 3), (120, 1), (120, 2)])
def test_repeated_rows_among_others_are_replayed(method, n_distinct, d):
    X = normal(n_distinct, d)[np.random.default_rng(0).integers(n_distinct, size=70)]
    for tree in every_path(X, method):
        naive.assert_merges_are_closest(tree.matrix, cx.cdist(X, X), method)


@pytest.mark.parametrize("method", ["ward", "centroid"])
def test_rows_whose_squared_gaps_vanish_are_no_twins(method):
    for gap in 10.0 ** np.arange(-305, -300, 0.05):
        X = np.outer([0, gap, 2 * gap, 3 * gap, 1], [1, 0])
        tree = cx.linkage(X, method, metric="euclidean")
        assert hierarchy.is_valid_linkage(tree.matrix)
        assert tree.cut(2).tolist() == [0, 0, 0, 0, 1]


@pytest.mark.parametrize("method", SCIPY_METHODS)
class TestOneColumn:
    def test_no_digit_is_lost_far_from_the_origin(self, method):
        X = np.random.default_rng(0).integers(-(2**40), 2**40, (300, 1)) / 2**40
        np.testing.assert_array_equal(cx.linkage(X + 4096, method), cx.linkage(X, method))

    def test_values_of_any_sizes_go_together(self, method):
        tree = cx.linkage([[1e300], [3e-300], [0], [-1e-300]], method)
        assert tree.heights[0] == 1e-300
        assert 3e-300 <= tree.heights[1] < 5e-300
        assert tree.cut(2).tolist() == [0, 1, 1, 1]

    def test_weights_count_as_in_the_matrix(self, method):
        X, weights = normal(400, 1), np.exp(5 * normal(400, 1, 1)[:, 0])
        expected = cx.linkage(cx.pdist(X), method, metric="precomputed", weights=weights)
        np.testing.assert_allclose(cx.linkage(X, method, weights=weights), expected, 1e-9)

    def test_the_clusters_of_many_rows_are_intervals(self, method):
        X = normal(300_000, 1)
        labels = cx.linkage(X, method).cut(50)
        assert np.count_nonzero(np.diff(labels[np.argsort(X[:, 0])])) == 49


@pytest.mark.parametrize("dtype", ["f4", "f8", "i8"])
def test_variables_of_a_tall_table_are_read_as_they_lie(dtype):
    X = (100 * normal(2301, 11)).astype(dtype)
    np.testing.assert_array_equal(cx.cluster_variables(X.copy("F")), cx.cluster_variables(X))
    X = X.astype(float, order="F")
    X[7, 3] = np.nan
    with pytest.raises(ValueError, match="row 7, column 3 of X is missing"):
        cx.cluster_variables(X)


@each_method
def test_a_grid_is_replayed(method):
    X = np.indices((9, 9)).reshape(2, -1).T
    for tree in every_path(X, method):
        naive.assert_merges_are_closest(tree.matrix, cx.cdist(X, X), method)


@pytest.mark.parametrize("method", ANY_METRIC)
@pytest.mark.parametrize(
    "metric",
    [
        *("sqeuclidean", "manhattan", "chebyshev", "canberra", "cosine", "abs_correlation"),
        *("mahalanobis", "gower", cx.Minkowski(0.5), cx.SkipMissing("manhattan")),
    ],
    ids=str,
)
def test_any_metric_equals_its_matrix(method, metric):
    X = normal(300, 4)
    if isinstance(metric, cx.SkipMissing):
        X[::3, 1] = np.nan
    expected = cx.linkage(cx.pdist(X, metric), method, metric="precomputed")
    np.testing.assert_allclose(cx.linkage(X, method, metric=metric), expected, 1e-10)


@each_method
def test_two_groups_far_apart_keep_their_digits(method):
    near = np.round(normal(150, 2) * 2**10) / 2**10 + normal(150, 1, 1).round(2) // 1
    X = np.vstack([near, 2.0**40 + 3 * near[:100]])
    expected = np.sort(cx.linkage(pdist(X), method, metric="precomputed").heights)
    for rows in (X, np.hstack([X, np.zeros((250, 20))])):
        np.testing.assert_allclose(np.sort(cx.linkage(rows, method).heights), expected, 1e-10)


@each_method
def test_float32_is_clustered_as_its_exact_values(method):
    X = normal(200, 3).astype(np.float32)
    for values, metric in (
        (X, None),
        (cx.pdist(X), "precomputed"),
        (cx.cdist(X, X), "precomputed"),
    ):
        single, double = (
            cx.linkage(v, method, metric=metric) for v in (values, values.astype(float))
        )
        np.testing.assert_array_equal(single.matrix, double.matrix)


@each_method
def test_one_row_and_two_rows(method):
    for X, metric in (([[4, 2]], None), ([[0]], None), (np.empty(0), "precomputed")):
        tree = cx.linkage(X, method, metric=metric)
        assert tree.matrix.shape == (0, 4)
        assert (tree.cut(1), tree.cut(height=0), tree.order, tree.to_newick()) == (0, 0, 0, "0;")
        assert len(tree.cophenetic()) == 0
        assert "1 leaf" in tree.summary()
    assert cx.linkage([[0, 0], [3, 4]], method).matrix.tolist() == [[0, 1, 5, 2]]


class TestWeights:
    @each_method
    def test_whole_weights_are_repeated_rows(self, method):
        X, weights = normal(60, 3), np.random.default_rng(1).integers(1, 4, 60)
        repeated = cx.linkage(np.repeat(X, weights, axis=0), method)
        for tree in every_path(X, method, weights=weights):
            np.testing.assert_allclose(tree.heights, repeated.heights[-59:], 1e-10)
            assert naive.same_partition(np.repeat(tree.cut(5), weights), repeated.cut(5))

    @each_method
    def test_weight_zero_gets_a_label_and_has_no_influence(self, method):
        X, weights = normal(90, 2), np.random.default_rng(1).integers(0, 2, 90)
        alone = cx.linkage(X[weights > 0], method)
        hosts = cx.cdist(X, X[weights > 0]).argmin(axis=1)
        for tree in every_path(X, method, weights=weights):
            np.testing.assert_allclose(tree.heights[tree.heights > 0], alone.heights, 1e-10)
            for k in (2, 7, weights.sum()):
                assert naive.same_partition(tree.cut(k), alone.cut(k)[hosts])

    @pytest.mark.parametrize("metric", ["gower", "mahalanobis"])
    def test_a_metric_does_not_learn_from_weight_zero(self, metric):
        X = np.vstack([normal(30, 2), [[900, 0]]])
        tree = cx.linkage(X, "average", metric=metric, weights=[1] * 30 + [0])
        np.testing.assert_allclose(
            tree.heights[1:], cx.linkage(X[:30], "average", metric=metric).heights
        )

    @pytest.mark.parametrize("unit", [1e-200, 1e200])
    def test_ward_follows_the_weights_unit(self, unit):
        X, weights = normal(50, 2), np.exp(8 * normal(50, 1).ravel())
        expected = cx.linkage(X, weights=weights).heights * unit**0.5
        for tree in every_path(X, "ward", weights=weights * unit):
            np.testing.assert_allclose(tree.heights, expected, 1e-6)

    def test_one_counted_row(self):
        assert cx.linkage(normal(4, 2), weights=[0, 0, 1, 0]).heights.tolist() == [0, 0, 0]


def peak_bytes(call):
    call()  # for the imports
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


class TestMemory:
    @pytest.mark.parametrize("method", ["ward", "single", "centroid"])
    def test_a_few_megabytes(self, method):
        X = np.random.default_rng(0).random((8000, 2))
        assert peak_bytes(lambda: cx.linkage(X, method, n_threads=2)) < 5e6

    @pytest.mark.parametrize(
        "X",
        [
            np.arange(2500.0)[::-1, None] ** 2,
            np.indices((50, 50)).reshape(2, -1).T,
            np.ones((2500, 2)),
        ],
        ids=["chain", "grid", "duplicates"],
    )
    def test_the_cap_holds(self, X):
        call = lambda: cx.linkage(X, "complete", cache_bytes=10**6, n_threads=2)  # noqa: E731
        assert peak_bytes(call) < 6e6

    @pytest.mark.parametrize("dtype", [np.float32, np.float64])
    @pytest.mark.parametrize("form", ["condensed", "square", "column-major", "corner", "frame"])
    def test_a_matrix_is_read_in_place(self, form, dtype):
        X = normal(2000, 3).astype(dtype)
        square = cx.cdist(X, X)
        D = {
            "condensed": cx.pdist(X),
            "square": square,
            "column-major": square.T,
            "corner": np.pad(square, (0, 7))[:2000, :2000],
            "frame": pd.DataFrame(square),
        }[form]
        before, trees = np.array(D), []
        options = {"metric": "precomputed", "cache_bytes": 10**6, "n_threads": 2}
        assert peak_bytes(lambda: trees.append(cx.linkage(D, "complete", **options))) < 6e6
        np.testing.assert_array_equal(
            trees[0].heights, hierarchy.linkage(cx.pdist(X), "complete")[:, 2]
        )
        np.testing.assert_array_equal(D, before)


class TestBadInput:
    @pytest.mark.parametrize("method", ["ward", "centroid", "median"])
    @pytest.mark.parametrize("metric", ["manhattan", "sqeuclidean", cx.Gower()], ids=str)
    def test_centres_need_euclidean_distances(self, method, metric):
        with pytest.raises(ValueError, match=f"{method}.*Euclidean distances only"):
            cx.linkage(normal(5, 2), method, metric=metric)

    @pytest.mark.parametrize("form", [np.asarray, squareform, pd.DataFrame, np.ndarray.tolist])
    def test_distances_are_not_guessed(self, form):
        D = form(squareform(pdist(normal(6, 2))))
        with pytest.raises(ValueError, match=r'metric="precomputed".*metric="euclidean"'):
            cx.linkage(D)
        assert cx.linkage(D, metric="precomputed").n_leaves == 6
        assert cx.linkage(D, metric="euclidean").n_leaves == len(D)

    @pytest.mark.parametrize(
        "X", [normal(6, 6), [0, 1, -2], [0, 1, 2, 3], [[0], [1], [2]]], ids=len
    )
    def test_what_cannot_be_distances_is_rows(self, X):
        assert cx.linkage(X).n_leaves == len(X)

    @pytest.mark.parametrize("dtype", [np.float32, np.float64])
    @pytest.mark.parametrize(("row", "column"), [(0, 1), (5, 200), (130, 255), (298, 299)])
    @pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-1, "-1"), (np.inf, "inf")])
    def test_a_bad_entry_is_named(self, row, column, value, word, dtype):
        D = squareform(pdist(normal(300, 2))).astype(dtype)
        D[row, column] = D[column, row] = value
        with pytest.raises(ValueError, match=rf"X\[{row}, {column}\] is {word}"):
            cx.linkage(D, metric="precomputed")
        with pytest.raises(ValueError, match=rf"between rows {row} and {column}, is {word}"):
            cx.linkage(squareform(D, checks=False), metric="precomputed")

    @pytest.mark.parametrize(("row", "column"), [(0, 1), (5, 200), (130, 255), (298, 299)])
    @pytest.mark.parametrize("factor", [1.001, np.nan, np.inf])
    def test_asymmetry_is_named(self, row, column, factor):
        D = squareform(pdist(normal(300, 2)))
        D[column, row] *= 1 + 1e-12
        assert cx.linkage(D, metric="precomputed").n_leaves == 300
        D[column, row] *= factor
        with pytest.raises(ValueError, match=rf"not symmetric: X\[{row}, {column}\]"):
            cx.linkage(D, metric="precomputed")

    @pytest.mark.parametrize(
        ("X", "options", "message"),
        [
            (np.ones(7), {"metric": "precomputed"}, "length 7.*4 rows give 6"),
            (np.ones((3, 4)), {"metric": "precomputed"}, "square or 1-D"),
            (np.ones((3, 3)), {"metric": "precomputed"}, "diagonal must be 0"),
            ([[1], [2]], {"method": "wards"}, "method must be one of"),
            ([[1], [2]], {"names": "abc"}, "3 names"),
            ([[1], [2]], {"weights": [1, -1]}, "row 1"),
            ([[1], [2]], {"cache_bytes": -1}, "cache_bytes"),
            ([[1.7e308], [-1.7e308]], {}, "too large for float64"),
            ([[1e308, 0], [1, 0], [2, 0]], {}, "too unlike"),
            ([[0], [1.7e308], [-1.7e308]], {"method": "average"}, "too large for float64"),
            (
                [[0, 0], [1.7e308, 0], [-1.7e308, 0]],
                {"method": "average"},
                "rows 1 and 2 of X are too far",
            ),
            (
                [[1, 1], [np.nan, 2], [3, np.nan]],
                {"method": "single", "metric": cx.SkipMissing()},
                "rows 1 and 2 of X have no usable column",
            ),
            (
                [[0, 0], [1, 1], [np.nan, 2], [3, np.nan]],
                {"method": "average", "metric": "gower", "weights": [0, 1, 1, 1]},
                "rows 2 and 3 of X have no usable column",
            ),
        ],
    )
    def test_the_cause_is_named(self, X, options, message):
        with pytest.raises(ValueError, match=message):
            cx.linkage(X, **options)


class TestNames:
    def test_a_pandas_index_names_the_leaves(self):
        frame = pd.DataFrame({"x": [0, 9, 1]}, index=["ant", "bee", "cat"])
        assert cx.linkage(frame).leaves == ("bee", "ant", "cat")
        assert cx.linkage(frame.reset_index(drop=True)).names is None
        assert cx.linkage(frame, names=[7, 8, 9]).leaves == (8, 7, 9)

    def test_a_frame_of_distances_names_the_leaves(self):
        frame = pl.DataFrame({"a": [0, 9, 1], "b": [9, 0, 8], "c": [1, 8, 0]})
        assert cx.linkage(frame, metric="precomputed").leaves == ("b", "a", "c")


class TestClusterVariables:
    def test_is_single_linkage_on_absolute_correlation(self):
        X = normal(400, 9) @ normal(9, 9, 1)
        tree = cx.cluster_variables(pd.DataFrame(X, columns=list("abcdefghi")))
        D = squareform(1 - np.abs(np.corrcoef(X.T)), checks=False)
        np.testing.assert_allclose(tree, hierarchy.linkage(D, "single"), 1e-9)
        assert tree.names == tuple("abcdefghi")

    @pytest.mark.parametrize("metric", ["correlation", "abs_correlation"])
    @pytest.mark.parametrize("method", ["single", "average"])
    @pytest.mark.parametrize(
        "change",
        [
            lambda X: X,
            np.asfortranarray,
            lambda X: X.astype(np.float32),
            lambda X: np.round(9 * X).astype(int),
            lambda X: X + 1e9,
            lambda X: X * np.logspace(-150, 150, 19),
            lambda X: np.insert(X, len(X) // 2, 1e4, axis=0),
        ],
    )
    def test_a_tall_table_gives_the_tree_of_its_transpose(self, change, method, metric):
        X = change(normal(3000, 19) @ normal(19, 19, 1))
        expected = cx.linkage(X.T.astype(float), method, metric=metric)
        tree = cx.cluster_variables(X, method, metric=metric)
        np.testing.assert_allclose(tree, expected, 0, 1e-12)

    def test_equal_columns_of_a_tall_table_are_at_zero(self):
        X = np.tile(normal(3000, 11) + 5, 3)
        assert np.count_nonzero(cx.cluster_variables(X).heights) == 10

    def test_a_constant_column_of_a_tall_table_is_named(self):
        with pytest.raises(ValueError, match="column 2 of X is constant"):
            cx.cluster_variables(np.insert(normal(3000, 4), 2, 0.1, axis=1))

    @pytest.mark.parametrize(
        ("column", "metric", "message"),
        [
            ([2, 2, 2], "abs_correlation", "column 'b' of X is constant"),
            ([0, 0, 0], "cosine", "column 'b' of X is all zeros"),
            ([np.nan] * 3, cx.SkipMissing(), "column 'a' and column 'b' of X have no usable row"),
        ],
    )
    def test_a_bad_column_is_named(self, column, metric, message):
        with pytest.raises(ValueError, match=message):
            cx.cluster_variables(pd.DataFrame({"a": [1, 2, 4], "b": column}), metric=metric)


@pytest.mark.parametrize("n", [30, 1200])
@pytest.mark.parametrize("method", ["single", "complete", "average", "weighted"])
def test_squares_too_small_for_float64_still_order_the_merges(n, method):
    X = np.random.default_rng(0).normal(size=(n, 12))
    trees = [cx.linkage(rows, method, metric="sqeuclidean") for rows in (X, X * 2.0**-560)]
    np.testing.assert_array_equal(*(tree.matrix[:, [0, 1, 3]] for tree in trees))
