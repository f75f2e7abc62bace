"""Every type that a file may hold, with its fields. This is the stored format.

To change a layout, raise the format's version and migrate older nodes when they are read.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import clusterx as cx
from clusterx._base.bins import Statistics
from clusterx._base.cells import NamedCells
from clusterx._base.gate import Table
from clusterx._base.mixed import Column, MixedTable
from clusterx._base.result import Result
from clusterx._base.sparse import SparseRows
from clusterx._batch.results import Batch, Listed, Ragged, Shared
from clusterx.distance._exemplars import Exemplars
from clusterx.distance._items import Items
from clusterx.distance._mahalanobis import Learned
from clusterx.distance._matrix import Matrix
from clusterx.distance.scaling import METHODS as SCALINGS
from clusterx.distance.scaling import Scaling
from clusterx.hierarchy.tree import TreeCut
from clusterx.mixture import _models
from clusterx.mixture._density import Density
from clusterx.mixture._draws import Draws
from clusterx.mixture._space import Space
from clusterx.storage import _agreement
from clusterx.storage._rules import (
    Rule,
    Sizes,
    among,
    anything,
    array,
    counts,
    doubles,
    finite,
    floats,
    labels,
    of,
    optional,
    places,
    positive,
    precision,
    series,
    size,
    table_of,
)


class Layout(NamedTuple):
    kind: type
    fields: dict[str, Rule]  # in the order in which they are checked
    agrees: Callable[[Any], Any] | None  # a rule across fields


LAYOUTS: dict[str, Layout] = {}


def _layout(kind: type, agrees: Callable[[Any], Any] | None = None, /, **fields: Rule) -> None:
    LAYOUTS[kind.__name__] = Layout(kind, fields, agrees)


def built(name: str, fields: dict[str, Any]) -> Any:
    """The object, if its fields keep their rules."""
    layout = LAYOUTS[name]
    sizes: Sizes = {}
    if fields.keys() != layout.fields.keys():
        raise ValueError(f"a {name} has the wrong fields")
    for field, rule in layout.fields.items():
        if not rule(fields[field], sizes):
            raise ValueError(f"field {field} of a {name} has the wrong type, shape or values")
    value = layout.kind(**fields)
    if layout.agrees is not None and not layout.agrees(value):
        raise ValueError(f"the fields of a {name} do not agree")
    return value


def _has_sound_items(batch: Batch[Any]) -> bool:
    return issubclass(batch._kind, Result) and all(
        isinstance(item, Exception) or built(batch._kind.__name__, vars(item)) for item in batch
    )


_whole, _number, _flag, _text = of(int), of(int, float), of(bool), of(str)
_notes, _columns = series("notes", str), optional(series("d"))
_centers = finite(floats("k d"))
_clustering = {"k": size("k"), "labels": labels("n")}
_iterative = {"n_iter": _whole, "converged": _flag}
_kmeans = {
    **_clustering,
    **_iterative,
    "k": size("k", 1),
    "centers": _centers,
    "inertia": _number,
    "metric": among("euclidean", "cosine"),
    "columns": _columns,
}
_mixture = {
    **_clustering,
    **_iterative,
    "proportions": floats("k"),
    "means": floats("k d"),
    "uncertainty": floats("n"),
    "notes": _notes,
    "columns": _columns,
}
_grid = {
    **_clustering,
    "origin": series("d", float),
    "cell_size": positive,
    "cells": counts("m d"),
    "cell_labels": labels("m"),
    "columns": _columns,
    "min_size": _number,
}
_statistics = {"counts": counts("m")} | dict.fromkeys(
    ("means", "deviations", "least", "largest"), floats("m d")
)
_by_class = {"classes": array("k"), "sizes": counts("k"), "n_noise": _whole}
_on_rows = {
    **_clustering,
    "centers": optional(floats("k d")),
    "method": _text,
    "columns": _columns,
    "_exemplars": of(Exemplars),
}

# Clusterings
_layout(cx.Clustering, **_clustering)
_layout(cx.KMeansResult, **_kmeans)
_layout(
    cx.BisectingResult,
    _agreement.splits,
    **_kmeans,
    splits=places("k-1", "k"),
    split_centers=finite(floats("k-1 2 d")),
    inertias=series("k", float),
)
_layout(cx.GeneticResult, **_kmeans, history=series("rounds", float))
_layout(cx.IsodataResult, **_kmeans, min_size=_whole, max_spread=_number, min_distance=_number)
_layout(
    cx.MiniBatchResult, **_kmeans | {"labels": optional(labels("n"))}, counts=series("k", float)
)
_layout(
    cx.KMedoidsResult,
    _agreement.one_per_cluster,
    **_on_rows,
    **_iterative,
    medoids=places("k", "n"),
    cost=_number,
)
_layout(
    cx.ThresholdResult,
    _agreement.one_per_cluster,
    **_on_rows,
    founders=places("k", "n"),
    threshold=_number,
)
_layout(cx.Tree, matrix=doubles("n-1 4"), method=optional(_text), names=optional(series("n")))
_layout(TreeCut, _agreement.own_tree, **_clustering, tree=of(cx.Tree))
_layout(
    cx.BirchResult,
    k=size("k", 1),
    labels=optional(labels("n")),
    centers=_centers,
    subcluster_centers=finite(floats("m d")),
    subcluster_weights=floats("m"),
    subcluster_radii=floats("m"),
    subcluster_labels=places("m", "k"),
    threshold=_number,
    columns=_columns,
)
_layout(
    cx.CureResult,
    **_clustering,
    centers=_centers,
    representatives=finite(floats("m d")),
    representative_labels=places("m", "k"),
    sample_size=_whole,
    columns=_columns,
)
_layout(
    cx.ChameleonResult,
    **_clustering,
    parts=counts("n"),
    merges=counts("m 2"),
    scores=series("m", float),
)
_layout(
    cx.MixtureResult,
    _agreement.own_density,
    **_mixture,
    model=among(*_models.ALL),
    n_params=_whole,
    **dict.fromkeys(("noise_proportion", "loglik", "objective", "bic", "aic", "icl"), _number),
    _density=of(Density),
)
_layout(
    cx.BayesianMixture,
    _agreement.own_draws,
    **_mixture,
    covariances=floats("k d d"),
    draws=of(dict),
    r_hat=_number,
    _space=of(Space),
    _averaged=of(Draws),
)
_layout(
    cx.MixtureSelection,
    lambda found: found.best.k in found.ks and found.best.model in found.models,
    best=of(cx.MixtureResult),
    table=floats("a b"),
    status=array("a b"),
    ks=series("a", int),
    models=series("b", str),
    criterion=_text,
)
_layout(
    cx.DBSCANResult,
    lambda fit: fit._exemplars.rows.max() < len(fit.labels),
    **_clustering,
    core=array("n", bool),
    eps=positive,
    min_samples=_whole,
    _exemplars=of(Exemplars),
)
_layout(
    cx.HDBSCANResult,
    _agreement.own_tree,
    **_clustering,
    tree=of(cx.Tree),
    **dict.fromkeys(("probabilities", "outlier_scores", "core_distances"), floats("n")),
    min_cluster_size=_whole,
    min_samples=_whole,
    selection=_text,
    allow_single_cluster=_flag,
)
_layout(
    cx.OPTICSResult,
    lambda found: np.bincount(found.order).max() == 1,
    reachability=doubles("n"),
    core_distances=doubles("n"),
    order=places("n", "n"),
    predecessors=places("n", "n", -1),
    min_samples=size("least", 1),
    max_eps=_number,
)
_layout(
    cx.DenclueResult,
    **_clustering,
    attractors=floats("m d"),
    attractor_densities=floats("m"),
    attractor_labels=labels("m"),
    densities=floats("n"),
    bandwidth=_number,
    noise_level=_number,
    columns=_columns,
)
_layout(
    cx.StingResult, _agreement.own_cells, **_grid, min_count=_number, _statistics=of(Statistics)
)
_layout(
    cx.WaveClusterResult,
    _agreement.own_cells,
    **_grid,
    coarse_cells=counts("c d"),
    coefficients=floats("c"),
    level=_whole,
    wavelet=_text,
    threshold=_number,
)
_layout(
    cx.CliqueResult,
    **_clustering,
    clusters=series("m", cx.SubspaceCluster),
    n_intervals=_whole,
    min_count=_number,
    pruned=_flag,
    columns=_columns,
)
_layout(
    cx.SubspaceCluster,
    dimensions=series("d", int),
    size=_whole,
    boxes=floats("m 2 d"),
    label=_whole,
    names=series("d", str),
    _bits=array("words", np.uint64),
)

# Other results
_layout(
    cx.Classifier,
    _agreement.own_rows,
    classes=array("c"),
    k=size("k", 1),
    method=among("centroid", "average distance", "knn", "prototype"),
    centers=optional(floats("m d")),
    center_classes=places("m", "c"),
    _exemplars=of(Exemplars),
)
_layout(cx.ScaledResult, result=of(Result), _scaling=of(Scaling))
_layout(cx.Cells, corners=floats("m d"), size=_number, **_statistics)
_layout(cx.KDistances, distances=floats("n"), eps=_number, min_samples=_whole)
_layout(cx.Neighbors, indices=counts("n k"), distances=floats("n k"))
_layout(cx.RadiusNeighbors, indices=counts("m"), distances=floats("m"), offsets=counts("n+1"))
_layout(
    cx.Silhouette,
    **_by_class,
    score=_number,
    values=floats("n"),
    by_cluster=floats("k"),
    clusters=labels("n"),
    neighbors=labels("n"),
)
_layout(
    cx.SumsOfSquares,
    **_by_class,
    by_cluster=floats("k"),
    **dict.fromkeys(("within", "between", "total", "explained", "between_centers"), _number),
)
_layout(
    cx.Shadow,
    by_cluster=floats("k"),
    closeness=floats("k k"),
    values=floats("n"),
    labels=places("n", "k"),
    second=places("n", "k"),
    distances=floats("n 2"),
)
_layout(
    cx.Description,
    **_by_class,
    centers=floats("k d"),
    radii=floats("k"),
    densities=floats("k"),
    contrasts=floats("k d"),
    ranking=places("k d", "d"),
    balance=_number,
    columns=_columns,
)
_layout(
    cx.Comparison,
    _agreement.own_classes,
    classes=array("a"),
    true_classes=array("b"),
    n_noise=_whole,
    **dict.fromkeys(("ari", "rand", "nmi", "ami", "jaccard", "fowlkes_mallows", "purity"), _number),
    _cells=counts("3 m"),
)
_layout(
    cx.Gap,
    k=_whole,
    ks=series("m", int),
    gap=floats("m"),
    se=floats("m"),
    log_w=floats("m"),
    range_too_short=_flag,
)
_layout(
    cx.Choice,
    k=_whole,
    best=anything,
    ks=series("m", int),
    table=table_of("m"),
    explained=floats("m"),
    picks=of(dict),
    rule=_text,
    notes=_notes,
)
_layout(
    cx.Ranking,
    best=anything,
    best_name=anything,
    table=table_of("m"),
    order=places("m", "m", dtype=np.intp),
    notes=_notes,
)
_layout(
    Batch,
    _has_sound_items,
    _length=size("m"),
    keys=optional(array("m")),
    errors=of(dict),
    _kind=of(type),
    _fields=of(dict),
    _order=optional(counts("n")),
    _offsets=counts("ends"),
)

# Their parts
_layout(Ragged, values=of(np.ndarray), offsets=counts("m"))
_layout(Shared, value=anything)
_layout(Listed, values=of(list))
_layout(
    Scaling,
    _agreement.scaling,
    method=among(*SCALINGS),
    numbers=finite(floats("m d")),
    columns=_columns,
)
_layout(Statistics, **_statistics)
_layout(
    Space,
    _agreement.space,
    origin=finite(doubles("width")),
    columns=places("d", "width", dtype=np.int64),
    scale=positive,
    offsets=doubles("others"),
    slopes=doubles("d others"),
)
_layout(
    Density,
    _agreement.density,
    model=among(*_models.ALL),
    space=of(Space),
    noise_log_density=optional(_number),
    proportions=finite(doubles("k+1")),
    volumes=finite(doubles("k")),
    means=finite(doubles("k d")),
    shapes=of(np.ndarray),
    factors=of(np.ndarray),
)
_layout(
    Draws,
    proportions=finite(doubles("m k")),
    means=finite(doubles("m k d")),
    factors=finite(doubles("m k d d")),
)
_layout(Exemplars, _agreement.exemplars, items=of(Items), rows=counts("m"))
_layout(
    Items,
    _agreement.items,
    data=of(Table, MixedTable, Matrix),
    name=_text,
    numbers=optional(counts("m")),
    metric=of(str, cx.Minkowski, cx.Mahalanobis, cx.Gower, cx.SkipMissing),
    column_names=_columns,
    are_columns=_flag,
)
_layout(
    Table,
    _agreement.table,
    values=of(np.ndarray, SparseRows),
    name=_text,
    columns=_columns,
    dtype=precision,
    least=_number,
    largest=_number,
    has_missing=_flag,
)
_layout(
    SparseRows,
    _agreement.sparse_rows,
    width=_whole,
    values=floats("cells"),
    indices=array("cells", np.int64),
    offsets=array("n+1", np.int64),
)
_layout(
    MixedTable,
    _agreement.mixed_table,
    by_column=of(list),
    name=_text,
    columns=_columns,
    dtype=precision,
)
_layout(
    Column,
    kind=among("number", "boolean", "text"),
    cells=array("n", np.float64, object),
    order=optional(of(list)),
)
_layout(
    Matrix,
    values=doubles("0"),
    n=size("n", 1),
    largest=_number,
    rows=counts("m"),
    is_to_others=_flag,
)
_layout(NamedCells, cells=array("n d"), columns=_columns)
_layout(Learned, deviations=finite(doubles("d")), correlations=finite(doubles("d d")))
_layout(cx.Minkowski, p=_number)
_layout(cx.Mahalanobis, covariance=anything)
_layout(cx.Gower, types=anything, column_weights=anything)
_layout(cx.SkipMissing, metric=anything)
