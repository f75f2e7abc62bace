"""Mini-batch k-means."""

import dataclasses
import functools
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from clusterx import _kernels
from clusterx._base import arguments
from clusterx._base.cells import FLOAT64
from clusterx._base.chunks import checked_chunks, stacked
from clusterx._base.gate import Table, magnitudes
from clusterx._base.job import Job
from clusterx._base.result import warn_if_cut_short, with_input
from clusterx._base.scales import power_of_two, scale_for_squares
from clusterx._base.steps import run
from clusterx._base.types import Array, Bar, Seed, TableLike
from clusterx.partition._family import checked_rows, counted_rows, plain_steps
from clusterx.partition._source import Source, assigned, open_source
from clusterx.partition.kmeans import KMeansResult, given_centers

_MOST_BATCHES = 10_000
_BATCHES_PER_CHECK = 8
_START_ROWS_PER_CENTER = 40
_LEAST_PAIR_COST = 12  # in multiply-adds: ranking a centre takes longer than a short distance
_MOST_REFINED = 1e6  # centres x rows or columns; beyond, refining would outlast the batches


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class MiniBatchResult(KMeansResult):
    """As `KMeansResult`. After an iterator, `labels` is None and `inertia` NaN: use `predict`.

    Attributes
    ----------
    counts : tuple of k floats
        The weight of the rows that have drawn each centre. After an iterator, these are `sizes`.
    """

    counts: tuple[float, ...]

    @functools.cached_property
    def sizes(self) -> Array:
        return np.array(self.counts, int) if self.labels is None else super().sizes

    def _title(self) -> str:
        return "Mini-batch k-means"


def minibatch_kmeans(
    X: TableLike | Iterator[TableLike],
    k: int,
    *,
    batch_size: int = 1024,
    init: str | TableLike = "k-means++",
    init_size: int | None = None,
    n_init: int | None = None,
    weights: Any = None,
    max_iter: int | None = None,
    tol: float = 1e-4,
    rng: Seed = None,
    n_threads: int | None = None,
    progress: bool | Bar = False,
) -> MiniBatchResult:
    """k-means from small batches of rows: each centre is the running mean of those nearest to it.

    Parameters
    ----------
    X : table of shape (n, d), or an iterator of them
        A table is sampled. An iterator is read once, to its end, and its rows should come in no
        particular order.
    k, weights, rng, n_threads
        As in `kmeans`.
    batch_size : int
        A table that is no larger is itself each batch.
    init, n_init
        The first centres are a table of k rows, or those of `kmeans` on `init_size` rows, by
        default from one start.
    init_size : int, optional
        The default is 3 batches, or 40 rows per centre if that is more.
    max_iter : int, optional
        Batches from a table. The default is 10,000, with a warning if that is reached.
    tol : float
        Stop when 8 batches move the centres by less than this share of the inertia, in squares.
    progress : bool or tqdm bar
        Show the batches done.

    Returns
    -------
    MiniBatchResult

    References
    ----------
    D. Sculley (2010), Web-scale k-means clustering.

    Examples
    --------
    >>> chunks = iter([[0, 10], [2, 12], [4, 14]])
    >>> cx.minibatch_kmeans(chunks, 2, init=[0, 10]).centers
    array([[ 2.],
           [12.]])
    """
    job, k = Job(n_threads, progress), arguments.whole_number(k, "k", 1)
    size, tol = arguments.whole_number(batch_size, "batch_size", 1), arguments.tolerance(tol)
    n_start = (
        max(3 * size, _START_ROWS_PER_CENTER * k)
        if init_size is None
        else arguments.whole_number(init_size, "init_size", k)
    )
    limit = arguments.whole_number(_MOST_BATCHES if max_iter is None else max_iter, "max_iter", 0)
    generator = np.random.default_rng(arguments.seed_of(rng))
    options = {"init": init, "n_init": 1 if n_init is None else n_init, "rng": generator}
    if isinstance(X, Iterator):
        if max_iter is not None:
            raise TypeError(
                "max_iter cannot go with an iterator of chunks, which is read to its end"
            )
        with job.showing("minibatch_kmeans", "batches"):
            return _from_chunks(
                checked_chunks(X, weights, job, True), k, size, n_start, options, job
            )

    table, k, weights, scale = checked_rows(X, k, weights, job)
    pool = counted_rows(table, weights)
    if not isinstance(init, str):
        options["init"] = given_centers(init, k, table, "euclidean", job) * scale
    rows = pool if len(pool) <= n_start else np.sort(generator.choice(pool, n_start, replace=False))
    try:
        centers, spread = _start(
            table.take(rows), k, None if weights is None else weights[rows], options, job
        )
    except ValueError:  # the sample may lack some of the few distinct rows
        centers, spread = _start(table, k, weights, options, job)
    centers = np.asfortranarray(centers) if table.is_sparse else centers
    counts, moves, n_iter, converged = np.zeros(k), np.empty_like(centers), 0, False
    is_whole, size = len(pool) <= size, min(size, len(pool))
    with job.showing("minibatch_kmeans", "batches"):
        while n_iter < limit and not converged:
            n_batches = min(_BATCHES_PER_CHECK, limit - n_iter)
            np.copyto(moves, centers)
            if is_whole:
                rows = np.tile(pool, n_batches)
            else:
                rows = generator.integers(len(pool), size=n_batches * size)
                rows = rows if weights is None else pool[rows]
            centers = follow_rows(table, rows, weights, size, centers, counts, job)[0]
            moves -= centers
            moved = (np.einsum("ij,ij->i", moves, moves) * counts).sum() / counts.sum()
            n_iter, converged = n_iter + n_batches, bool(moved <= tol * spread)
            job.advance(n_batches)
    centers = centers.astype(table.dtype, order="C")
    labels, inertia = assigned(table, centers, weights, job)
    fit = MiniBatchResult(
        labels, k, centers / scale, inertia / scale / scale, n_iter, converged, "euclidean",
        table.columns, tuple(counts.tolist()),
    )  # fmt: skip
    warn_if_cut_short(fit, max_iter, "Mini-batch k-means")
    return with_input(fit, X)


def _start(
    table: Table, k: int, weights: Array | None, options: dict[str, Any], job: Job
) -> tuple[Array, float]:
    """Centres, and the mean squared distance to them."""
    quiet, total = job.quiet(), table.n_rows if weights is None else weights.sum()
    if not isinstance(options["init"], str):
        centers = given_centers(options["init"], k, table, "euclidean", quiet)
        return centers.copy(), assigned(table, centers, weights, quiet)[1] / total
    refines = None if k * max(table.n_rows, 10 * table.width) <= _MOST_REFINED else False
    fit = run(
        plain_steps(table, k, quiet, weights=weights, refine=refines, tol=1e-3, **options), quiet
    )
    return fit.centers.astype(FLOAT64), fit.inertia / total


def follow_rows(
    table: Table,
    rows: Array,
    weights: Array | None,
    size: int,
    centers: Array,
    counts: Array,
    job: Job,
) -> tuple[Array, float]:
    """The float64 centres after batches of these rows, and the inertia that the last batch met.

    `counts` is updated in place, and for sparse rows `centers` may be.
    """
    unit = 1.0
    if weights is not None:  # their sums with squares must stay in range
        weights = weights[rows]
        unit = power_of_two(max(weights.max(), counts.max()), 0)
        weights *= unit
    masses = counts * unit
    source, scaled = (_sparse_source if table.is_sparse else _dense_source)(table, centers, job)
    pair_cost = max(source.row_cost, _LEAST_PAIR_COST)
    job.sized(min(size, len(rows)) * (len(centers) / 2 + 8) * pair_cost + 8 * centers.size)
    source = source._replace(subset=rows, n_rows=len(rows), weights=weights)
    inertia = _kernels.load("kmeans", 4).follow(source, size, scaled, masses, job)
    np.divide(masses, unit, out=counts)
    if source.scale != 1:
        scaled *= 1 / source.scale
    return scaled.T if table.is_sparse else scaled, inertia / source.scale / source.scale / unit


def _dense_source(table: Table, centers: Array, job: Job) -> tuple[Source, Array]:
    source = open_source(table, len(centers), False, centers, job)
    return source, source.scaled(centers)


def _sparse_source(table: Table, centers: Array, job: Job) -> tuple[Source, Array]:
    """The centres are by column, and from then on never copied."""
    cells, rows = np.ascontiguousarray(centers.T), table.values
    scale = scale_for_squares(max(table.largest, magnitudes(cells, job)[1]))
    if scale != 1:
        cells *= scale
    return Source(
        rows.values,
        table.n_rows,
        rows.width,
        scale,
        None,
        indices=rows.indices,
        offsets=rows.offsets,
    ), cells


def _from_chunks(
    chunks: Iterator[Table], k: int, size: int, n_start: int, options: dict[str, Any], job: Job
) -> MiniBatchResult:
    first = stacked(chunks, n_start if isinstance(options["init"], str) else 1)
    rows = np.sort(options["rng"].permutation(first.n_rows)[:n_start])
    centers, counts, n_iter = _start(first.take(rows), k, None, options, job)[0], np.zeros(k), 0
    for table in itertools.chain([first], chunks):
        centers = follow_rows(table, np.arange(table.n_rows), None, size, centers, counts, job)[0]
        n_iter += (n_batches := -(-table.n_rows // size))
        job.advance(n_batches)
    no_labels: Any = None
    return MiniBatchResult(
        no_labels, k, centers.astype(first.dtype, order="C"), np.nan, n_iter, True, "euclidean",
        first.columns, tuple(counts.tolist()),
    )  # fmt: skip
