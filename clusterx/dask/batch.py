"""`clusterx.batch` on workers, with the same options and the same bits.

An item of `datasets` may also be a ``dask.delayed`` table, or the path of a file that the workers
can open. A file is read as the command reads it, unless ``read=`` gives a function of the path.
"""

import os
from collections.abc import Callable
from typing import Any

import dask
import numpy as np

from clusterx._base.extras import require
from clusterx._base.job import Job
from clusterx._base.steps import ITEM_ERRORS
from clusterx._batch import running
from clusterx._batch.planning import Plan
from clusterx._batch.results import Batch, packed_fields
from clusterx.dask._spread import computed, task
from clusterx.dask._workers import count_threads, task_job
from clusterx.distance.metrics import Gower, SkipMissing

__all__ = ["dbscan", "gaussian_mixture", "kmeans", "kmedoids", "linkage"]

_TASKS_PER_THREAD = 4
_MOST_FILES = 16  # per task, which holds their tables at once


def kmeans(datasets: Any, k: Any, **options: Any) -> Batch[Any]:
    """`clusterx.batch.kmeans` on workers.

    Examples
    --------
    >>> kmeans([[0, 1, 9], [5, 6, 7]], 2, init="first").collect("inertia")
    array([0.5, 0.5])
    """
    return _fit_all("kmeans", datasets, {"k": k}, **options)


def kmedoids(datasets: Any, k: Any, **options: Any) -> Batch[Any]:
    """`clusterx.batch.kmedoids` on workers."""
    return _fit_all("kmedoids", datasets, {"k": k}, **options)


def linkage(datasets: Any, method: str = "ward", **options: Any) -> Batch[Any]:
    """`clusterx.batch.linkage` on workers."""
    return _fit_all("linkage", datasets, {}, method=method, **options)


def gaussian_mixture(datasets: Any, k: Any, model: str = "VVV", **options: Any) -> Batch[Any]:
    """`clusterx.batch.gaussian_mixture` on workers."""
    return _fit_all("gaussian_mixture", datasets, {"k": k}, model=model, **options)


def dbscan(datasets: Any, eps: Any, **options: Any) -> Batch[Any]:
    """`clusterx.batch.dbscan` on workers."""
    return _fit_all("dbscan", datasets, {"eps": eps}, **options)


def _fit_all(
    name: str,
    datasets: Any,
    leading: dict[str, Any],
    /,
    *,
    by: Any = None,
    errors: str = "raise",
    read: Callable[[Any], Any] | None = None,
    n_threads: int | None = None,
    progress: Any = False,
    **given: Any,
) -> Batch[Any]:
    job, keeps_errors = Job(n_threads, progress), running.keeps(errors)
    if dask.is_dask_collection(datasets):
        raise TypeError("datasets must be a list of tables, paths or delayed tables, or in memory")
    plan = Plan.of(name, datasets, by, leading, given)
    tables = [plan.datasets.table(index) for index in range(len(plan.datasets))]
    n_tasks = _TASKS_PER_THREAD * (n_slots := count_threads())
    if any(map(_is_lazy, tables)):
        n_tasks = max(n_tasks, len(tables) // _MOST_FILES + 1)
    groups = [group for group in np.array_split(np.arange(len(tables)), n_tasks) if len(group)]
    tasks = []
    for group in groups:
        own = [tables[index] for index in group]
        tasks.append(
            task(
                _fit_group,
                *filter(dask.is_dask_collection, own),
                name=name,
                tables=[None if dask.is_dask_collection(table) else table for table in own],
                varying={
                    key: [values[index] for index in group] for key, values in plan.varying.items()
                },
                options=plan.options,
                read=read,
                threads=(n_threads, max(n_slots // len(groups), 1)),
            )
        )
    results, step = [], 8 * n_slots if progress else len(tasks) or 1
    with job.showing(f"batch.{name}", "items", len(tables)):
        for first in range(0, len(tasks), step):
            found = [result for group in computed(tasks[first : first + step]) for result in group]
            results += found
            job.advance(len(found))
    failures = {
        index: running.named(result, plan.datasets, index)
        for index, result in enumerate(results)
        if isinstance(result, Exception)
    }
    batch = running.batch_of(plan.datasets, failures, plan.method.kind, packed_fields(results))
    running.report(batch, plan.datasets, keeps_errors, plan.has_default_limit)
    return batch


def _is_lazy(table: Any) -> bool:
    return isinstance(table, str | os.PathLike) or dask.is_dask_collection(table)


def _read(path: Any, metric: Any) -> Any:
    require("pyarrow", "cli", "Reading files")
    from clusterx.cli._readers import read_sheet
    from clusterx.cli._request import Reading
    from clusterx.cli._selection import Wanted, select

    name = "gower" if isinstance(metric, Gower) else metric if isinstance(metric, str) else None
    wanted = Wanted(metric=name, takes_gaps=name == "gower" or isinstance(metric, SkipMissing))
    return select(read_sheet(os.fspath(path), Reading()), wanted, None).rows_of()


def _fit_group(
    *delayed: Any,
    name: str,
    tables: list[Any],
    varying: dict[str, list[Any]],
    options: dict[str, Any],
    read: Any,
    threads: tuple[Any, int],
) -> list[Any]:
    """Each item's result or error."""
    results, arrived = list(tables), iter(delayed)
    for index, table in enumerate(tables):
        try:
            if _is_lazy(table):
                results[index] = read(table) if read else _read(table, options.get("metric"))
            elif table is None:
                results[index] = next(arrived, None)
        except (*ITEM_ERRORS, OSError) as error:
            results[index] = ValueError(f"{table}: {error}")
    sound = [index for index, table in enumerate(results) if not isinstance(table, Exception)]
    own = {key: [values[index] for index in sound] for key, values in varying.items()}
    leading: Any = {key: own.pop(key) for key in ("k", "eps") if key in own}
    plan = Plan.of(name, [results[index] for index in sound], None, leading, options | own)
    fits = plan.fit(True, task_job(*threads))
    for index, fit in zip(sound, fits._stored(), strict=True):
        results[index] = (
            type(fit)(str(fit).partition(": ")[2]) if isinstance(fit, Exception) else fit
        )
    return results
