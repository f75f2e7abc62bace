import io
import pickle

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import clusterx as cx
from clusterx.plot import kinds_of

from examples import EXAMPLES, ROWS, SPECIES, example

SINGLE = [name for name in EXAMPLES if not name.startswith("batch")]
WITHOUT_NUMBERS = ("kmedoids-gower", "kmedoids-matrix", "kmedoids-sparse", "kmedoids-missing")


def drawn(result, X=None, **options):
    ax = Figure(dpi=40).subplots()
    assert result.plot(X, ax=ax, **options) is ax
    ax.figure.savefig(io.BytesIO(), format="raw")
    return ax


def points(ax):
    return np.asarray(ax.collections[0].get_offsets())


def ticks(axis):
    return [text.get_text() for text in axis.get_ticklabels()]


@pytest.mark.parametrize("name", SINGLE)
def test_every_kind_draws_something(name):
    result, X = example(name)
    for kind in kinds_of(getattr(result, "result", result)):
        if kind == "profiles" and name in WITHOUT_NUMBERS:
            with pytest.raises(ValueError, match="needs a dense table of numbers"):
                drawn(result, X, kind=kind)
        elif kind not in ("graph", "stripes", "silhouette") or getattr(result, "k", 2) > 1:
            assert drawn(result, X, kind=kind).has_data()


@pytest.mark.parametrize("name", sorted(set(SINGLE) - {"clustering", "minibatch-chunks"}))
def test_a_fresh_result_needs_no_rows(name):
    if not name.startswith("scaled"):
        assert drawn(example(name)[0]).has_data()


def test_a_stored_result_asks_for_its_rows():
    fit = pickle.loads(pickle.dumps(example("kmeans")[0]))
    with pytest.raises(ValueError, match=r"call plot\(X\)"):
        drawn(fit)
    np.testing.assert_array_equal(
        points(drawn(fit, ROWS[ROWS.columns[::-1]])), points(drawn(fit, ROWS))
    )
    with pytest.raises(ValueError, match="X has 9 rows, but the result has 50"):
        drawn(example("hdbscan")[0], ROWS[:9])


def test_new_axes_and_bad_options():
    mpl.use("agg")
    from matplotlib import pyplot

    fit = example("kmeans")[0]
    pyplot.close(fit.plot().figure)
    with pytest.raises(ValueError, match="kind must be one of 'clusters', 'profiles'"):
        fit.plot(kind="dendrogram")
    with pytest.raises(TypeError, match="no option 'colour': it takes only columns"):
        fit.plot(colour="red")
    with pytest.raises(ValueError, match="columns must be one or two names"):
        fit.plot(columns=["petal_length", "height"])
    assert not pyplot.get_fignums()


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-150, 0), (1e200, 0), (1, 1e9)])
def test_axes_are_the_principal_components(scale, shift):
    X = cx.datasets.iris().X
    ax = drawn(cx.kmeans(pd.DataFrame(X * scale + shift, columns=ROWS.columns), 3, rng=0))
    assert ax.get_xlabel() == "PC1 (92.5% of the variance), led by petal_length"
    assert ax.get_ylabel().startswith("PC2 (5.3%")
    np.testing.assert_allclose((points(ax) / scale).var(axis=0, ddof=1), [4.22824, 0.24267], 1e-4)


def test_a_matrix_and_a_wide_table_give_the_same_plane():
    wide = np.pad(ROWS.to_numpy(), ((0, 0), (0, 600)))
    fits = cx.hdbscan(ROWS), cx.hdbscan(cx.pdist(ROWS), metric="precomputed"), cx.hdbscan(wide)
    first, *others = (np.abs(points(drawn(fit))) for fit in fits)
    np.testing.assert_allclose(others, [first, first], atol=1e-9)


def test_noise_is_grey_and_nothing_else_is():
    X = np.append(np.repeat(np.arange(25.0) * 10, 3), [-99])[:, None] * [1, 1]
    ax = drawn(cx.dbscan(X, 1, min_samples=3))
    is_grey = np.ptp(ax.collections[0].get_facecolors()[:, :3], axis=1) == 0
    np.testing.assert_array_equal(points(ax)[is_grey], [[-99, -99]])


def test_many_rows_are_thinned_but_for_outliers():
    X = np.random.default_rng(0).normal(size=(200_000, 2))
    X[123_456] = 30
    shown = points(drawn(cx.kmeans(X, 3, refine=False, max_iter=2, rng=0)))
    assert len(shown) < 50_000
    assert shown.max() == 30


def test_a_dendrogram_has_the_leaves_and_the_cut():
    ax = drawn(cx.linkage([[0], [10], [1], [14]], "single", names="abcd"), k=2)
    assert ticks(ax.xaxis) == ["a", "c", "b", "d"]
    assert ax.lines[0].get_ydata()[0] == 6.5
    assert sorted({line[-1, 1] for line in ax.collections[0].get_segments()}) == [1, 4, 9]
    assert len(np.unique(ax.collections[0].get_colors(), axis=0)) == 2


def test_a_deep_tree_is_condensed():
    ax = drawn(cx.linkage(np.arange(3000.0)[:, None] ** 2, "single"), height=5000, max_leaves=10)
    assert ticks(ax.xaxis)[-2:] == ["2991", "(2,991)"]
    assert drawn(cx.linkage([[1]], metric="euclidean")).get_title("left") == "Ward linkage"


def test_an_ellipse_has_the_covariance():
    X = np.array([[3, 3], [-3, -3], [1, -1], [-1, 1]]) + 5
    inner = drawn(cx.gaussian_mixture(X, 1)).patches[0]
    np.testing.assert_allclose(
        [*inner.center, inner.width, inner.height, inner.angle % 180], [5, 5, 6, 2, 45]
    )


def test_curves_show_the_results_numbers():
    choice, gap = example("choice")[0], example("gap")[0]
    explained = drawn(choice, kind="explained").lines[0].get_ydata()
    assert explained[choice.k - 1] == pytest.approx(cx.sums_of_squares(ROWS, choice.best).explained)
    np.testing.assert_array_equal(drawn(gap).lines[0].get_ydata(), gap.gap)
    found = example("optics")[0]
    bars = np.nansum([patch.get_data().values for patch in drawn(found, eps=0.8).patches], axis=0)
    np.testing.assert_array_equal(bars[1:], found.reachability[found.order][1:])


def test_names_stay_text():
    names = ["$\\nosuch{", "cost in $ and ^$", "<b>&", "_hidden"]
    X, labels = ROWS.set_axis(names, axis=1), np.char.add("$^^$<i>", SPECIES)
    found = cx.describe(X, labels)
    assert ticks(drawn(found).xaxis)[2] == "<b>&"
    assert drawn(cx.centroid_classifier(X, labels), columns=names[:2]).get_legend()
    page = found._repr_html_()
    assert "&lt;b&gt;&amp;" in page
    assert "<i>" not in page


@pytest.mark.parametrize("name", EXAMPLES)
def test_results_show_in_a_notebook(name):
    result = example(name)[0]
    is_one_line = name in ("cells", "subspace", "k-distances", "knn", "radius")
    assert ("<table>" in result._repr_html_()) != is_one_line
