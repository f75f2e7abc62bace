"""A batch's arguments, checked and sorted into those that are shared and those that vary."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from clusterx._base.arguments import seed_of
from clusterx._base.job import Job
from clusterx._base.steps import Steps, with_defaults
from clusterx._batch import running
from clusterx._batch.datasets import Datasets
from clusterx._batch.results import Batch
from clusterx.density.dbscan import DBSCANResult, dbscan, dbscan_steps
from clusterx.distance.metrics import Gower
from clusterx.hierarchy.linkage import linkage, linkage_steps
from clusterx.hierarchy.tree import Tree
from clusterx.mixture.gaussian import gaussian_mixture, mixture_steps
from clusterx.mixture.result import MixtureResult
from clusterx.partition.kmeans import KMeansResult, Settings, kmeans, kmeans_steps
from clusterx.partition.kmedoids import KMedoidsResult, kmedoids, kmedoids_steps


class Method(NamedTuple):
    function: Callable[..., Any]
    steps: Callable[..., Steps[Any]]
    kind: type[Any]


_METHODS = {
    "kmeans": Method(kmeans, kmeans_steps, KMeansResult),
    "kmedoids": Method(kmedoids, kmedoids_steps, KMedoidsResult),
    "linkage": Method(linkage, linkage_steps, Tree),
    "gaussian_mixture": Method(gaussian_mixture, mixture_steps, MixtureResult),
    "dbscan": Method(dbscan, dbscan_steps, DBSCANResult),
}


class Plan(NamedTuple):
    method: Method
    datasets: Datasets
    options: dict[str, Any]
    varying: dict[str, Any]  # by name and item

    @classmethod
    def of(
        cls, name: str, tables: Any, by: Any, leading: dict[str, Any], given: dict[str, Any]
    ) -> Self:
        method = _METHODS[name]
        options = with_defaults(method.function, **given)
        if "rng" in options:
            options["rng"] = seed_of(options["rng"])
        metric = options.get("metric")
        if by is not None and isinstance(metric, str) and metric == "precomputed":
            raise ValueError("by splits rows, not distances: pass a list of matrices")
        datasets = Datasets(tables, by, isinstance(metric, Gower) or metric == "gower")
        varying = _varying(datasets, leading, options, method.kind is MixtureResult)
        shared = {name: value for name, value in options.items() if name not in varying}
        return cls(method, datasets, shared, varying)

    @property
    def has_default_limit(self) -> bool:
        return self.options.get("max_iter", 0) is None

    def fit(self, keeps_errors: bool, job: Job) -> Batch[Any]:
        (method, datasets, options, varying), quiet = self, job.quiet()

        def steps_of(index: int) -> Steps[Any]:
            own = {name: values[index] for name, values in varying.items()}
            return method.steps(datasets.table(index), job=quiet, **options, **own)

        if method.kind is KMeansResult and len(varying) == 1:
            settings = Settings.of(**{name: options[name] for name in options.keys() - {"weights"}})
            if settings.metric == "euclidean":
                batch = running.fit_packed(
                    datasets, steps_of, varying["k"], settings, keeps_errors, job
                )
                if batch is not None:
                    return batch
        return running.fit_each(datasets, steps_of, method.kind, keeps_errors, job)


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
