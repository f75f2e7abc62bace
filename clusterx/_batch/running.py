"""From many tables and one method's steps to a batch of results."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from clusterx._base import arguments
from clusterx._base.job import Job
from clusterx._base.result import ConvergenceWarning, frozen
from clusterx._base.steps import ITEM_ERRORS, Steps, run, together
from clusterx._batch.datasets import Datasets
from clusterx._batch.results import Batch, Ragged, Shared, packed_fields
from clusterx.partition._packed import PackedTables
from clusterx.partition.kmeans import KMeansResult, Settings

_CHUNK_ITEMS = 512  # whose working memory is held at once
_CHUNK_WORK = 2e10  # multiply-adds

StepsOf = Callable[[int], Steps[Any]]


def named(error: Exception, datasets: Datasets, index: int) -> Exception:
    kind = next(kind for kind in ITEM_ERRORS if isinstance(error, kind))
    return kind(f"{datasets.name(index)}: {error}")


def _checked(
    indices: list[int], steps_of: StepsOf, datasets: Datasets, keeps_errors: bool
) -> tuple[dict[int, tuple[Steps[Any], Any]], dict[int, Exception]]:
    """Each item's steps, paused after its checks, and its work; and the errors found by those."""
    paused, errors = {}, {}
    for index in indices:
        try:
            steps = steps_of(index)
            paused[index] = steps, next(steps)
        except ITEM_ERRORS as error:
            errors[index] = named(error, datasets, index)
            if not keeps_errors:
                raise errors[index] from None
    return paused, errors


def fit_each(
    datasets: Datasets, steps_of: StepsOf, kind: type[Any], keeps_errors: bool, job: Job
) -> Batch[Any]:
    paused, errors = _checked(list(range(len(datasets))), steps_of, datasets, keeps_errors)
    results: list[Any] = [None] * len(datasets)
    chunk, chunk_work = [], 0.0
    for index in list(paused):
        chunk.append(index)
        chunk_work += paused[index][1]
        is_full = chunk_work >= _CHUNK_WORK and len(chunk) >= 4 * job.sized(chunk_work).n_threads
        if is_full or len(chunk) in (_CHUNK_ITEMS, len(paused)):
            with job.uncounted():
                found = run(together([paused.pop(i)[0] for i in chunk], ITEM_ERRORS), job)
            for place, result in zip(chunk, found, strict=True):
                results[place] = result
                if isinstance(result, Exception):
                    errors[place] = named(result, datasets, place)
            job.advance(len(chunk))
            chunk, chunk_work = [], 0.0
    return batch_of(datasets, errors, kind, packed_fields(results))


def fit_packed(
    datasets: Datasets, steps_of: StepsOf, ks: Any, settings: Settings, keeps_errors: bool, job: Job
) -> Batch[KMeansResult] | None:
    """k-means, if the tables are plain and alike. A single call words what is wrong with any."""
    ks = np.asarray(ks)
    if (
        ks.dtype.kind not in "iu"
        or ks.ndim != 1
        or not len(ks)
        or not 1 <= ks.min() <= ks.max() < 2**31
    ):
        return None
    if (packed := datasets.end_to_end()) is None:
        return None
    values, offsets = packed
    tables = PackedTables(values, offsets, ks.astype(np.int64), settings)
    _, errors = _checked(
        np.flatnonzero(~tables.is_sound).tolist(), steps_of, datasets, keeps_errors
    )
    fits = tables.fit(job)
    for index in np.flatnonzero(tables.is_sound & ~fits.is_fitted).tolist():
        with job.uncounted():
            [error] = run(together([steps_of(index)], ITEM_ERRORS), job)
        errors[index] = named(error, datasets, index)
    fields = {
        "labels": Ragged(frozen(fits.labels), offsets),
        "k": tables.ks,
        "centers": Ragged(frozen(fits.centers), np.append([0], tables.ks.cumsum())),
        "inertia": fits.inertia,
        "n_iter": fits.n_iter,
        "converged": fits.converged,
        "metric": Shared(settings.metric),
        "columns": Shared(datasets.columns),
    }
    return batch_of(datasets, errors, KMeansResult, fields)


def batch_of(
    datasets: Datasets, errors: dict[int, Exception], kind: type[Any], fields: dict[str, Any]
) -> Batch[Any]:
    errors = dict(sorted(errors.items()))
    return Batch(
        datasets.keys, errors, len(datasets), kind, fields, datasets.order, datasets.offsets
    )


def keeps(errors: Any) -> bool:
    return arguments.one_of(errors, "errors", ("raise", "keep")) == "keep"


def report(
    batch: Batch[Any], datasets: Datasets, keeps_errors: bool, has_default_limit: bool
) -> None:
    """Raise the first error that showed only in the fitting, with the others' work attached."""
    if batch.errors and not keeps_errors:
        first = next(iter(batch.errors.values()))
        error = type(first)(f"{first}. The other items' results are in this error's `results`.")
        vars(error)["results"] = batch
        raise error
    if has_default_limit and len(cut_short := np.flatnonzero(batch.collect("converged") == 0)):
        message = (
            f"{len(cut_short):,} of the items did not converge, the first being "
            f"{datasets.name(int(cut_short[0]))}: raise max_iter"
        )
        warnings.warn(message, ConvergenceWarning, stacklevel=4)
