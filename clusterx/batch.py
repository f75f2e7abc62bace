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

from typing import Any

from clusterx._base.job import Job
from clusterx._base.types import Bar
from clusterx._batch import running
from clusterx._batch.planning import Plan
from clusterx._batch.results import Batch
from clusterx.density.dbscan import DBSCANResult
from clusterx.hierarchy.tree import Tree
from clusterx.mixture.result import MixtureResult
from clusterx.partition.kmeans import KMeansResult
from clusterx.partition.kmedoids import KMedoidsResult

__all__ = ["Batch", "dbscan", "gaussian_mixture", "kmeans", "kmedoids", "linkage"]


def kmeans(datasets: Any, k: Any, **options: Any) -> Batch[KMeansResult]:
    """`clusterx.kmeans` on each table.

    Examples
    --------
    >>> fits = cx.batch.kmeans([0, 1, 9, 5, 6, 7], 2, by=list("aaabbb"), init="first")
    >>> fits.labels, fits.collect("inertia")
    (array([0, 0, 1, 0, 1, 1], dtype=int32), array([0.5, 0.5]))
    """
    return _fit_all("kmeans", datasets, {"k": k}, **options)


def kmedoids(datasets: Any, k: Any, **options: Any) -> Batch[KMedoidsResult]:
    """`clusterx.kmedoids` on each table.

    Examples
    --------
    >>> cx.batch.kmedoids([[[0], [1], [9]], [[5], [7]]], [2, 1]).collect("cost")
    array([1., 2.])
    """
    return _fit_all("kmedoids", datasets, {"k": k}, **options)


def linkage(datasets: Any, method: str = "ward", **options: Any) -> Batch[Tree]:
    """`clusterx.linkage` on each table. The batch's ``cut`` gives the labels of all rows.

    Examples
    --------
    >>> cx.batch.linkage([[[0], [1], [9]], [[5], [7]]], "single").cut(2)
    array([0, 0, 1, 0, 1], dtype=int32)
    """
    return _fit_all("linkage", datasets, {}, method=method, **options)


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
    return _fit_all("gaussian_mixture", datasets, {"k": k}, model=model, **options)


def dbscan(datasets: Any, eps: Any, **options: Any) -> Batch[DBSCANResult]:
    """`clusterx.dbscan` on each table. `eps` is given as `k` is.

    Examples
    --------
    >>> cx.batch.dbscan([[[0], [1], [9]], [[5], [7]]], 2, min_samples=2).labels
    array([ 0,  0, -1,  0,  0], dtype=int32)
    """
    return _fit_all("dbscan", datasets, {"eps": eps}, **options)


def _fit_all(
    name: str,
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
    plan = Plan.of(name, tables, by, leading, given)
    with job.showing(f"batch.{name}", "items", len(plan.datasets)):
        batch = plan.fit(keeps_errors, job)
    running.report(batch, plan.datasets, keeps_errors, plan.has_default_limit)
    return batch
