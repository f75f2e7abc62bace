"""Many tables in one call. Whole fits run side by side, one to a thread, without the GIL.

Each function takes the options of the single call, and these:

datasets : list or mapping of tables, 3-D array, or one table with `by`
by : column name or a key per row, optional
    Split one table. A named column is not clustered.
k : int, or one per item
    With keys, also a mapping from them.
weights : optional
    One array per item, or with `by` one number per row. Likewise a tree's `names`, and labels or
    posteriors as a mixture's `init`. Centres or medoids as `init` are one entry per item.
errors : {"raise", "keep"}
    With ``"keep"``, a bad item's place holds its exception and the rest are fitted.

Item i has the same bits as the single call on that table with the same integer `rng`.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from clusterx._base.arguments import seed_of
from clusterx._base.job import Job
from clusterx._base.steps import Steps, with_defaults
from clusterx._base.types import Bar
from clusterx._batch import running
from clusterx._batch.datasets import Datasets
from clusterx._batch.results import Batch
from clusterx.density import dbscan as _dbscan
from clusterx.distance.metrics import Gower
from clusterx.hierarchy import linkage as _linkage
from clusterx.hierarchy.tree import Tree
from clusterx.mixture import gaussian as _gaussian
from clusterx.mixture.result import MixtureResult
from clusterx.partition import kmeans as _kmeans
from clusterx.partition import kmedoids as _kmedoids

__all__ = ["Batch", "dbscan", "gaussian_mixture", "kmeans", "kmedoids", "linkage"]


def kmeans(datasets: Any, k: Any, **options: Any) -> Batch[_kmeans.KMeansResult]:
    """`clusterx.kmeans` on each table.

    Examples
    --------
    >>> fits = cx.batch.kmeans([0, 1, 9, 5, 6, 7], 2, by=list("aaabbb"), init="first")
    >>> fits.labels, fits.collect("inertia")
    (array([0, 0, 1, 0, 1, 1], dtype=int32), array([0.5, 0.5]))
    """
    return _fit_all(
        _kmeans.kmeans, _kmeans.kmeans_steps, _kmeans.KMeansResult, datasets, {"k": k}, **options
    )


def kmedoids(datasets: Any, k: Any, **options: Any) -> Batch[_kmedoids.KMedoidsResult]:
    """`clusterx.kmedoids` on each table.

    Examples
    --------
    >>> cx.batch.kmedoids([[[0], [1], [9]], [[5], [7]]], [2, 1]).collect("cost")
    array([1., 2.])
    """
    return _fit_all(
        _kmedoids.kmedoids,
        _kmedoids.kmedoids_steps,
        _kmedoids.KMedoidsResult,
        datasets,
        {"k": k},
        **options,
    )


def linkage(datasets: Any, method: str = "ward", **options: Any) -> Batch[Tree]:
    """`clusterx.linkage` on each table. The batch's ``cut`` gives the labels of all rows.

    Examples
    --------
    >>> cx.batch.linkage([[[0], [1], [9]], [[5], [7]]], "single").cut(2)
    array([0, 0, 1, 0, 1], dtype=int32)
    """
    return _fit_all(
        _linkage.linkage, _linkage.linkage_steps, Tree, datasets, {}, method=method, **options
    )


def gaussian_mixture(
    datasets: Any, k: Any, model: str = "VVV", **options: Any
) -> Batch[MixtureResult]:
    """`clusterx.gaussian_mixture` on each table.

    Examples
    --------
    >>> flowers = cx.datasets.iris()
    >>> cx.batch.gaussian_mixture(flowers.X, 1, by=flowers.labels)[0].means.round(2)
    array([[5.01, 3.43, 1.46, 0.25]])
    """
    return _fit_all(
        _gaussian.gaussian_mixture,
        _gaussian.mixture_steps,
        MixtureResult,
        datasets,
        {"k": k},
        model=model,
        **options,
    )


def dbscan(datasets: Any, eps: Any, **options: Any) -> Batch[_dbscan.DBSCANResult]:
    """`clusterx.dbscan` on each table. `eps` is given as `k` is.

    Examples
    --------
    >>> cx.batch.dbscan([[[0], [1], [9]], [[5], [7]]], 2, min_samples=2).labels
    array([ 0,  0, -1,  0,  0], dtype=int32)
    """
    return _fit_all(
        _dbscan.dbscan,
        _dbscan.dbscan_steps,
        _dbscan.DBSCANResult,
        datasets,
        {"eps": eps},
        **options,
    )


def _fit_all(
    function: Callable[..., Any],
    steps: Callable[..., Steps[Any]],
    kind: type[Any],
    tables: Any,
    leading: dict[str, Any],
    /,
    *,
    by: Any = None,
    errors: str = "raise",
    n_threads: int | None = None,
    progress: bool | Bar = False,
    **given: Any,
) -> Batch[Any]:
    job, keeps_errors = Job(n_threads, progress), running.keeps(errors)
    options, quiet = with_defaults(function, **given), job.quiet()
    if "rng" in options:
        options["rng"] = seed_of(options["rng"])
    metric = options.get("metric")
    if by is not None and isinstance(metric, str) and metric == "precomputed":
        raise ValueError("by splits rows, not distances: pass a list of matrices")
    datasets = Datasets(tables, by, isinstance(metric, Gower) or metric == "gower")
    varying = _varying(datasets, leading, options, kind is MixtureResult)

    def steps_of(index: int) -> Steps[Any]:
        own = {name: values[index] for name, values in varying.items()}
        return steps(datasets.table(index), job=quiet, **(options | own))

    with job.showing(f"batch.{function.__name__}", "items", len(datasets)):
        batch = None
        if kind is _kmeans.KMeansResult and len(varying) == 1:
            settings = _kmeans.Settings.of(
                **{name: options[name] for name in options.keys() - {"weights"}}
            )
            if settings.metric == "euclidean":
                batch = running.fit_packed(
                    datasets, steps_of, varying["k"], settings, keeps_errors, job
                )
        if batch is None:
            batch = running.fit_each(datasets, steps_of, kind, keeps_errors, job)
    running.report(batch, datasets, keeps_errors, options.get("max_iter", 0) is None)
    return batch


def _varying(
    datasets: Datasets, leading: dict[str, Any], options: dict[str, Any], init_is_by_row: bool
) -> dict[str, Any]:
    """The arguments that differ by item."""
    varying = {}
    for name, value in leading.items():
        is_one = not isinstance(value, Mapping) and np.ndim(value) == 0
        varying[name] = np.full(len(datasets), value) if is_one else datasets.per_item(value, name)
    if options.get("weights") is not None:
        varying["weights"] = datasets.per_row(options["weights"], "weights")
    if "names" in options:
        names = datasets.row_names if options["names"] is None else options["names"]
        if names is not None:
            listed = names if datasets.order is None else np.fromiter(names, object)
            varying["names"] = datasets.per_row(listed, "names")
    if not isinstance(options.get("init"), str | None):
        split = datasets.per_row if init_is_by_row else datasets.per_item
        varying["init"] = split(options["init"], "init")
    return varying
