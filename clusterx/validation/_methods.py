"""Any method, run for a range of k on one table or on several."""

from collections.abc import Callable, Iterable
from typing import Any

from clusterx._base import arguments
from clusterx._base.job import Job
from clusterx._base.steps import Steps, run, together, with_defaults
from clusterx._base.types import TableLike
from clusterx.distance.metrics import Metric
from clusterx.hierarchy._merging import METHODS as LINKAGES
from clusterx.hierarchy.linkage import linkage, linkage_steps
from clusterx.hierarchy.tree import TreeCut
from clusterx.mixture.gaussian import gaussian_mixture, mixture_steps
from clusterx.partition.kmeans import kmeans, kmeans_steps
from clusterx.partition.kmedoids import kmedoids, kmedoids_steps

type Method = str | Callable[[Any, int], Any]

_BY_K: dict[str, tuple[Callable[..., Any], Callable[..., Steps[Any]]]] = {
    "kmeans": (kmeans, kmeans_steps),
    "kmedoids": (kmedoids, kmedoids_steps),
    "gaussian_mixture": (gaussian_mixture, mixture_steps),
}


def checked_method(method: Method) -> Method:
    if callable(method):
        return method
    name = arguments.one_of(method, "method", (*_BY_K, "linkage", *LINKAGES))
    return "ward" if name == "linkage" else name


def checked_ks(ks: int | Iterable[int]) -> tuple[int, ...]:
    """One number stands for 1 up to it."""
    listed = ks if isinstance(ks, Iterable) else range(1, arguments.whole_number(ks, "ks", 1) + 1)
    counts = sorted({arguments.whole_number(k, "each of ks", 1) for k in listed})
    if not counts:
        raise ValueError("ks is empty")
    return tuple(counts)


def _for_each_k(
    X: TableLike, ks: tuple[int, ...], method: Method, seed: int, job: Job, options: dict[str, Any]
) -> Steps[list[Any]]:
    if callable(method):
        return [method(X, k) for k in ks]
    if method in LINKAGES:
        tree = yield from linkage_steps(X, job, **with_defaults(linkage, method=method, **options))
        if ks[-1] > tree.n_leaves:
            raise ValueError(f"k is {ks[-1]}, but X has only {tree.n_leaves:,} rows")
        return [TreeCut(labels, k, tree) for labels, k in zip(tree.cut(ks), ks, strict=True)]
    function, steps = _BY_K[method]
    settings = with_defaults(function, rng=seed, **options)
    return (yield from together([steps(X, k, job, **settings) for k in ks]))


def fits_for(
    tables: Iterable[TableLike],
    ks: tuple[int, ...],
    method: Method,
    metric: Metric | None,
    seed: int,
    job: Job,
    /,
    **options: Any,
) -> list[list[Any]]:
    """By table and k: a result, or whatever a callable returns. One tree serves every k."""
    if method != "gaussian_mixture":
        options["metric"] = metric or "euclidean"
    elif metric not in (None, "euclidean"):
        raise ValueError(f"a Gaussian mixture takes no metric, such as {metric!r}")
    quiet = job.quiet()
    with job.uncounted():
        return run(
            together([_for_each_k(X, ks, method, seed, quiet, options) for X in tables]), job
        )
