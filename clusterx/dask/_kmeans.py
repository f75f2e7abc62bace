"""k-means on workers. The local kernel runs the rounds, and asks them for sums."""

import dataclasses
from typing import Any

import numpy as np

from clusterx import _kernels
from clusterx._base import arguments
from clusterx._base.job import Job
from clusterx._base.result import warn_if_cut_short
from clusterx._base.scales import power_of_two
from clusterx._base.steps import with_defaults
from clusterx._base.types import Array, Bar
from clusterx._kernels.runtime import run_with_team
from clusterx.dask._seeding import first_centers
from clusterx.dask._spread import Part, Spread
from clusterx.partition import kmeans as local
from clusterx.partition._source import Source, open_source, scales_for
from clusterx.partition.kmeans import KMeansResult, Settings

_FARTHEST, _TOTALS = 3, 4  # columns of a line: see _kernels/means/remote.pxd


def kmeans(
    X: Any, k: int, *, n_threads: int | None = None, progress: bool | Bar = False, **options: Any
) -> KMeansResult:
    """`clusterx.kmeans` on a Dask array or data frame, with the same options.

    ``"k-means++"`` is k-means||, and `refine` moves centres only. `weights` may be a Dask array or
    series, and `n_threads` is per task. The result's `labels` is a lazy Dask array.

    Examples
    --------
    >>> import dask.array as da
    >>> fit = kmeans(da.from_array([0, 1, 10, 11], 3), 2, init=[0, 10])
    >>> fit.centers.ravel(), fit.labels.compute()
    (array([ 0.5, 10.5]), array([0, 0, 1, 1], dtype=int32))
    """
    job, k = Job(n_threads, progress), arguments.whole_number(k, "k", 1)
    options = with_defaults(local.kmeans, **options)
    weights = options.pop("weights")
    settings, spread = Settings.of(**options), Spread(X, weights, n_threads)
    table, of_weight = spread.outline, " of positive weight" * spread.is_weighted
    if k > table.n_rows:
        raise arguments.too_few_rows(k, table.n_rows, "row", of_weight)
    with job.showing("kmeans", "rounds"):
        if settings.start == "given":
            starts = [local.given_centers(options["init"], k, table, settings.metric, job)]
        else:
            n_starts = 1 if settings.start == "first" else settings.n_init or 1
            starts = [first_centers(spread, k, settings, start, job) for start in range(n_starts)]
        fits = [_descend(spread, centers, settings, of_weight, job) for centers in starts]
    fit = min(fits, key=lambda each: each.inertia)
    fit = dataclasses.replace(fit, labels=spread.lazily(fit.predict, np.int32))
    warn_if_cut_short(fit, options["max_iter"], "k-means")
    return fit


def _lines(
    part: Part,
    job: Job,
    units: Source,
    is_cosine: bool,
    centers: Array,
    jitter: int,
    wants_utility: bool,
) -> Array:
    weights = None if part.weights is None else part.weights * units.weight_scale
    source = open_source(part.table, len(centers), is_cosine, None, job)._replace(
        scale=units.scale, weights=weights
    )
    table = np.zeros((len(centers), _TOTALS + 2 + 3 * source.width))
    job.sized(source.n_rows * (len(centers) + 16) * (source.width + 4))
    own_jitter = jitter and (jitter + part.number) % 2**64
    _kernels.load("kmeans", 4).summarize(source, centers, own_jitter, wants_utility, table, job)
    return table


def _merged(tables: list[Array], width: int) -> Array:
    total, middle, end = tables[0].copy(), _TOTALS + width + 1, _TOTALS + 2 * width + 2
    high, low = total[:, _TOTALS:middle], total[:, middle:end]
    for table in tables[1:]:
        total[:, :_FARTHEST] += table[:, :_FARTHEST]
        is_farther = table[:, _FARTHEST] > total[:, _FARTHEST]
        total[is_farther, _FARTHEST], total[is_farther, end:] = (
            table[is_farther, _FARTHEST],
            table[is_farther, end:],
        )
        term = table[:, _TOTALS:middle]
        after = high + term  # Knuth's two-sum, as in the kernel
        added = after - high
        low += (high - (after - added)) + (term - added) + table[:, middle:end]
        high[:] = after
    return total


def _descend(
    spread: Spread, start: Array, settings: Settings, of_weight: str, job: Job
) -> KMeansResult:
    (k, width), outline, is_cosine = start.shape, spread.outline, settings.metric == "cosine"
    scale = (
        1.0 if is_cosine else float(scales_for(np.maximum(outline.largest, np.abs(start).max())))
    )
    weight_scale = power_of_two(spread.heaviest, 0) if spread.is_weighted else 1
    units = Source(np.empty(0), 0, width, scale, None, weight_scale=weight_scale)
    stand_in = units._replace(
        values=np.zeros((2 * k, width)), n_rows=2 * k, factors=np.ones(2 * k) if is_cosine else None
    )
    table = np.zeros((2 * k, _TOTALS + 2 + 3 * width))

    def ask(values: bytes, jitter: int, wants_utility: bool) -> bool:
        centers, sums = np.frombuffer(values).reshape(-1, width), np.s_[:, _TOTALS:-width]
        lines = _merged(
            spread.each(_lines, units, is_cosine, centers, jitter, wants_utility), width
        )
        has_changed = not np.array_equal(table[: len(lines)][sums], lines[sums])
        table[: len(lines)] = lines
        return has_changed

    centers = np.empty((k, width))
    call = _kernels.load("kmeans", 4).FitCall(
        stand_in, settings._replace(start="given"), stand_in.scaled(start), 1,
        outline.dtype.itemsize == 4, centers, np.empty(2 * k, np.int32),
    )  # fmt: skip
    call.ask_elsewhere(ask, table)
    run_with_team(call, job.sized(0))
    no_labels: Any = None
    return local.result_of(call, no_labels, centers, units, outline, settings.metric, of_weight)
