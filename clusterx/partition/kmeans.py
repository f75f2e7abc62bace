"""k-means."""

import dataclasses
from typing import Any, NamedTuple, Self

import numpy as np

from clusterx import _kernels
from clusterx._base import arguments
from clusterx._base.cells import FLOAT64, Columns, converted, is_ready, row_blocks
from clusterx._base.directions import row_lengths, unit_rows
from clusterx._base.gate import Table, as_table, as_weights, matched
from clusterx._base.job import Job
from clusterx._base.memory import ALWAYS_FITS, check_fits, result_array
from clusterx._base.result import Clustering, warn_if_cut_short, with_input
from clusterx._base.sparse import is_sparse
from clusterx._base.steps import Steps, calling, run
from clusterx._base.summaries import center_columns, columns_shown, counted
from clusterx._base.types import Array, Bar, Floats, Labels, Seed, TableLike
from clusterx._kernels.records import quick
from clusterx.distance._direct import plainly_nearest
from clusterx.distance._engine import store_pairs
from clusterx.distance._sources import table_pairs
from clusterx.distance._tall import to_few_rows
from clusterx.partition._source import Source, nearest_centers, open_source, weighted

DEFAULT_MAX_ITER = 1000
_STARTS = ("k-means++", "random", "first", "maxmin")
_FIXED_STARTS = ("given", "first")
_METRICS = ("euclidean", "cosine")
_BYTES_PER_CENTER_CELL = {False: 40, True: 88}  # with codes, sums and copies; by `refine`
_RESTART_BUDGET = 4e5  # multiply-adds, counting one search per start
_MOST_RESTARTS = 4  # more lower the inertia by about 0.01%


@quick
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class KMeansResult(Clustering):
    """A k-means clustering. Each row's label is its nearest centre, the first of any that tie.

    Attributes
    ----------
    labels : ndarray of int32, shape (n,)
    k : int
    centers : ndarray of shape (k, d)
        In the input's precision; of length 1 for cosine.
    inertia : float
        The weighted sum of squared distances to the centres, or for cosine of 1 - cosine.
    n_iter : int
        Centre updates in the last descent.
    converged : bool
        False if `max_iter` ended that descent.
    metric : str
    columns : tuple or None
        The names of a data frame's columns.
    """

    centers: Floats
    inertia: float
    n_iter: int
    converged: bool
    metric: str
    columns: Columns

    def predict(self, X: TableLike, *, n_threads: int | None = None) -> Labels:
        """The label of each row's nearest centre. A data frame's columns are matched by name.

        Examples
        --------
        >>> fit = cx.kmeans([0, 1, 10, 11], 2, init=[0, 10])
        >>> fit.predict([12, -3])
        array([1, 0], dtype=int32)
        """
        job = Job(n_threads)
        if self.metric == "euclidean" and (labels := plainly_nearest(X, self.centers)) is not None:
            return labels
        source = open_source(
            self._table(X, job), self.k, self.metric == "cosine", self.centers, job
        )
        return nearest_centers(source, source.scaled(self.centers), job)

    def transform(self, X: TableLike, *, n_threads: int | None = None) -> Floats:
        """The distance from each row to each centre, in the fit's metric.

        Examples
        --------
        >>> fit = cx.kmeans([0, 1, 10, 11], 2, init=[0, 10])
        >>> fit.transform([12])
        array([[11.5,  1.5]])
        """
        job = Job(n_threads)
        centers = as_table(self.centers, "centers", job)._replace(columns=self.columns)
        if (found := to_few_rows(X, centers, self.metric, job)) is not None:
            return found
        table = self._table(X, job)
        dtype = np.result_type(table.dtype, centers.dtype)
        out = result_array((table.n_rows, self.k), dtype, "Transform blocks of rows.")
        if table.is_sparse or is_ready(table.values, dtype):
            store_pairs(table_pairs(table, centers, self.metric, job), out, job)
            return out
        if self.metric == "cosine":
            row_lengths(table, job)  # names a zero row by its place in the whole table
        for block in row_blocks(table.n_rows, table.width // 4 + 1):
            part = table._replace(values=table.values[block])
            store_pairs(table_pairs(part, centers, self.metric, job), out[block], job)
        return out

    def _table(self, X: TableLike, job: Job) -> Table:
        table = as_table(X, "X", job, takes_sparse=True, keeps_maps=True)
        return matched(table, "the fitted table", self.columns, self.centers.shape[1])

    def _headline(self) -> str:
        return super()._headline() + f", inertia {self.inertia:.6g}" * (self.labels is not None)

    def _title(self) -> str:
        return "Cosine k-means" if self.metric == "cosine" else "k-means"

    def _summary_lines(self) -> list[str]:
        ending = "Converged" if self.converged else "Not converged"
        shown = columns_shown(self.centers)
        return [
            f"{self._title()}: {self._headline()}",
            f"{ending} after {counted(self.n_iter, 'round')}. Sizes and centres{shown}:",
        ]

    def _summary_columns(self, clusters: range) -> list[tuple[str, list[str]]]:
        return center_columns(self.centers[: len(clusters)], self.columns)


def kmeans(
    X: TableLike,
    k: int,
    *,
    init: str | TableLike = "k-means++",
    n_init: int | None = None,
    refine: bool | None = None,
    metric: str | None = None,
    weights: Any = None,
    max_iter: int | None = None,
    tol: float = 1e-7,
    rng: Seed = None,
    n_threads: int | None = None,
    progress: bool | Bar = False,
) -> KMeansResult:
    """Split rows into `k` clusters with a small sum of squared distances to their means.

    Parameters
    ----------
    X : table of shape (n, d)
        A list, array, memory map, data frame or sparse matrix.
    k : int
        From 1 to the number of distinct rows. No cluster of the result is empty.
    init : {"k-means++", "random", "first", "maxmin"} or table of shape (k, d)
        The first centres.
    n_init : int, optional
        Starts to take the best of. The default is 1, and a few when refining a small table.
    refine : bool, optional
        Escape local optima by moving centres, then single rows. False is textbook Lloyd. The
        default is True, unless `init` is a table or ``"first"``.
    metric : {"euclidean", "cosine"}, optional
        Cosine clusters the rows' directions (spherical k-means).
    weights : array of shape (n,), optional
        A row of weight w counts as w rows. One of weight 0 only gets a label.
    max_iter : int, optional
        Centre updates per descent. The default is 1000, with a warning if that is reached.
    tol : float
        Stop when an update of the centres lowers the inertia by less than this share of it.
        0 runs until nothing changes.
    rng : int or numpy.random.Generator, optional
        The same seed gives the same result on any number of threads.
    n_threads : int, optional
        By default, as many as this process may use.
    progress : bool or tqdm bar
        Show the rounds done.

    Returns
    -------
    KMeansResult

    References
    ----------
    S. Lloyd (1982), Least squares quantization in PCM. B. Fritzke (2020), Breathing k-means.
    J. A. Hartigan (1975), Clustering Algorithms.

    Examples
    --------
    >>> fit = cx.kmeans([0, 1, 2, 10, 11, 12], 2, rng=0)
    >>> np.sort(fit.centers, axis=0).ravel(), fit.inertia
    (array([ 1., 11.]), 4.0)
    """
    job = Job(n_threads, progress)
    steps = kmeans_steps(
        X, k, job, init=init, n_init=n_init, refine=refine, metric=metric, weights=weights,
        max_iter=max_iter, tol=tol, rng=rng,
    )  # fmt: skip
    fit = run(steps, job)
    warn_if_cut_short(fit, max_iter, "k-means")
    return with_input(fit, X, metric)


@quick
class Settings(NamedTuple):
    """The options that are the same for any table, checked."""

    start: str
    n_init: int | None
    refines: bool
    metric: str
    max_iter: int
    tol: float
    seed: int
    least_shift: float | None = None  # stop instead when the centres move by no more, in squares

    @classmethod
    def of(
        cls,
        *,
        init: Any,
        n_init: Any,
        refine: Any,
        metric: Any,
        max_iter: Any,
        tol: Any,
        rng: Seed,
        least_shift: float | None = None,
    ) -> Self:
        start = arguments.one_of(init, "init", _STARTS) if isinstance(init, str) else "given"
        return cls(
            start,
            None if n_init is None else arguments.whole_number(n_init, "n_init", 1),
            start not in _FIXED_STARTS if refine is None else arguments.flag(refine, "refine"),
            arguments.one_of("euclidean" if metric is None else metric, "metric", _METRICS),
            arguments.whole_number(
                DEFAULT_MAX_ITER if max_iter is None else max_iter, "max_iter", 0
            ),
            arguments.tolerance(tol),
            arguments.seed_of(rng),
            least_shift,
        )

    def count_starts(self, n_rows: int, row_cost: float, k: int) -> int:
        """Few rows per cluster leave many optima, and make restarts cheap."""
        is_fixed = self.start in _FIXED_STARTS
        if self.n_init is not None and (self.refines or not is_fixed):
            return self.n_init
        if is_fixed or not self.refines or k <= 3:
            return 1
        return max(min(_MOST_RESTARTS, int(_RESTART_BUDGET / (n_rows * k * (row_cost + 8)))), 1)

    def work(self, n_rows: Any, row_cost: float, k: Any, n_starts: Any) -> Any:
        """In multiply-adds, of one table or of each in some arrays."""
        # Small clusters also get random swaps, and each round has a cost of its own.
        n_passes = 4 + 56 * (n_rows < 64 * k) if self.refines else 1
        return n_starts * n_passes * n_rows * (k + 16) * (row_cost + 4)


def kmeans_steps(
    X: TableLike, k: int, job: Job, *, weights: Any, **options: Any
) -> Steps[KMeansResult]:
    k, settings = arguments.whole_number(k, "k", 1), Settings.of(**options)
    table = as_table(X, "X", job, takes_sparse=True, keeps_maps=True)
    given = None
    if settings.start == "given":
        given = given_centers(options["init"], k, table, settings.metric, job)
    source = open_source(table, k, settings.metric == "cosine", given, job)
    if weights is not None:
        weights = as_weights(weights, "weights", table.n_rows, "row", job)
    return (yield from source_steps(table, source, k, settings, weights, given, job))


def source_steps(
    table: Table,
    all_rows: Source,
    k: int,
    settings: Settings,
    weights: Array | None,
    given: Array | None,
    job: Job,
    errors: Array | None = None,
) -> Steps[KMeansResult]:
    """From checked input. `errors` gets each cluster's part of the inertia."""
    source = all_rows if weights is None else weighted(all_rows, weights)
    of_weight = "" if source.n_rows == all_rows.n_rows else " of positive weight"
    if k > source.n_rows:
        raise arguments.too_few_rows(k, source.n_rows, "row", of_weight)
    working_bytes = _BYTES_PER_CENTER_CELL[settings.refines] * source.width
    if (n_bytes := k * (working_bytes + table.dtype.itemsize * table.width)) > ALWAYS_FITS:
        what = f"k-means with {k:,} dense centres of {table.width:,} columns"
        check_fits(n_bytes, what, "Use fewer clusters or columns.")

    n_starts = settings.count_starts(source.n_rows, source.row_cost, k)
    work = settings.work(source.n_rows, source.row_cost, k, n_starts)
    yield work

    given = None if given is None else source.scaled(given)
    centers, labels = np.empty((k, source.width)), np.empty(source.n_rows, np.int32)
    call = _kernels.load("kmeans", 4).FitCall(
        source, settings, given, n_starts, table.dtype.itemsize == 4, centers, labels
    )
    if errors is not None:
        call.fill_errors(errors)
    with job.showing("kmeans", "rounds"):
        yield calling(call, work)
    if of_weight and not call.outcome()[-1]:
        labels = nearest_centers(all_rows, centers, job)
    if errors is not None:
        errors[:] = [source.in_table_units(error) for error in errors.tolist()]
    return result_of(call, labels, centers, source, table, settings.metric, of_weight)


def result_of(
    call: Any,
    labels: Labels,
    centers: Array,
    source: Source,
    table: Table,
    metric: str,
    of_weight: str,
) -> KMeansResult:
    k, (inertia, n_iter, converged, n_distinct) = len(centers), call.outcome()
    if n_distinct:
        noun = "distinct direction" if metric == "cosine" else "distinct row"
        raise arguments.too_few_rows(k, n_distinct, noun, of_weight)
    inertia = source.in_table_units(inertia)
    return KMeansResult(
        labels,
        k,
        source.unscaled(centers, table),
        inertia / 2 if metric == "cosine" else inertia,
        n_iter,
        converged,
        metric,
        table.columns,
    )


def given_centers(init: TableLike, k: int, table: Table, metric: str, job: Job) -> Array:
    given = as_table(init.toarray() if is_sparse(init) else init, "init", job)
    if given.n_rows != k:
        raise ValueError(f"init has {counted(given.n_rows, 'row')}, but k is {k}")
    given = matched(given, "X", table.columns, table.width)
    if metric == "cosine":
        return unit_rows(given, FLOAT64, False, job)
    if given.largest > 1e38 and given.largest > float(np.finfo(table.dtype).max):
        raise ValueError(
            f"init holds {given.largest:g}, which is beyond the range of {table.dtype}"
        )
    return converted(given.values, FLOAT64)
