"""Pictures of results, on matplotlib. Call a result's ``plot``."""

import inspect
from collections.abc import Callable
from typing import Any

from matplotlib.axes import Axes

import clusterx as cx
from clusterx._base.arguments import one_of
from clusterx._base.types import TableLike
from clusterx.hierarchy.tree import TreeCut
from clusterx.plot import _bars, _curves, _dendrogram, _heat, _scatter, _shadows
from clusterx.plot._subject import Subject

_Kinds = dict[str, Callable[..., None]]

_OF_CENTERS: _Kinds = {"graph": _shadows.graph, "stripes": _shadows.stripes}
_OF_LABELS: _Kinds = {
    "clusters": _scatter.clusters,
    "profiles": _heat.profiles,
    "silhouette": _bars.silhouette,
    "sizes": _bars.sizes,
}
_OF_MIXTURES: _Kinds = {"ellipses": _scatter.ellipses, "uncertainty": _scatter.uncertainty}
_OF_TREES: _Kinds = {"dendrogram": _dendrogram.dendrogram}

# The first that a result is an instance of counts, and its first kind is the default.
_KINDS: list[tuple[Any, _Kinds]] = [
    (cx.MixtureResult | cx.BayesianMixture, _OF_MIXTURES | _OF_LABELS | _OF_CENTERS),
    (cx.KMeansResult | cx.KMedoidsResult | cx.ThresholdResult, _OF_LABELS | _OF_CENTERS),
    (cx.BirchResult | cx.CureResult, _OF_LABELS | _OF_CENTERS),
    (cx.HDBSCANResult, _OF_LABELS | _OF_TREES),
    (TreeCut, _OF_TREES | _OF_LABELS),
    (cx.Clustering, _OF_LABELS),
    (cx.Tree, _OF_TREES),
    (cx.OPTICSResult, {"reachability": _curves.reachability}),
    (cx.KDistances, {"k_distances": _curves.k_distances}),
    (cx.MixtureSelection, {"models": _curves.models}),
    (cx.Gap, {"gap": _curves.gap, "elbow": _curves.gap_elbow}),
    (cx.Choice, {"criteria": _curves.criteria, **_curves.OF_ONE_CRITERION}),
    (cx.Silhouette, {"silhouette": _bars.silhouette}),
    (cx.Shadow, {"stripes": _shadows.stripes, "graph": _shadows.graph}),
    (cx.Description, {"profiles": _heat.profiles}),
    (cx.Comparison, {"table": _heat.contingency}),
    (cx.SumsOfSquares, {"within": _bars.within}),
    (cx.Ranking, {"scores": _bars.scores}),
    (cx.Classifier, {"classes": _scatter.classes}),
    (cx.Neighbors | cx.RadiusNeighbors, {"histogram": _bars.neighbors}),
    (cx.SubspaceCluster, {"boxes": _scatter.boxes}),
    (cx.Cells, {"cells": _scatter.cells}),
]


def kinds_of(result: Any) -> _Kinds:
    return next(kinds for types, kinds in _KINDS if isinstance(result, types))


def draw(
    result: Any, X: TableLike, kind: str | None, ax: Axes | None, metric: Any = None, **options: Any
) -> Axes:
    kinds = kinds_of(result)
    kind = next(iter(kinds)) if kind is None else one_of(kind, "kind", kinds)
    known = list(inspect.signature(kinds[kind]).parameters)[2:]
    if unknown := options.keys() - known:
        takes = f"only {', '.join(known)}" if known else "none"
        raise TypeError(f'the "{kind}" plot has no option {unknown.pop()!r}: it takes {takes}')
    subject = Subject(result, X, metric)
    if ax is not None:
        kinds[kind](ax, subject, **options)
        return ax
    from matplotlib import pyplot

    figure, ax = pyplot.subplots(layout="constrained")
    try:
        kinds[kind](ax, subject, **options)
    except BaseException:
        pyplot.close(figure)
        raise
    return ax
