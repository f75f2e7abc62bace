"""k-medoids."""

import dataclasses
import math
from typing import Any, NamedTuple

import numpy as np

from clusterx import _kernels
from clusterx._base import arguments
from clusterx._base.cells import Columns
from clusterx._base.gate import as_weights
from clusterx._base.job import Job
from clusterx._base.result import Clustering, warn_if_cut_short, with_input
from clusterx._base.steps import Steps, calling, run
from clusterx._base.summaries import center_columns, counted
from clusterx._base.types import Array, Bar, Floats, Labels, Seed, TableLike
from clusterx._kernels.records import quick
from clusterx.distance._exemplars import Exemplars
from clusterx.distance._items import Items, as_items, finite_pairs, stored_matrix, sweep_cost
from clusterx.distance._matrix import matrix_pairs
from clusterx.distance.metrics import Metric

METHODS = ("fasterpam", "pam", "clara", "clarans")
_MOST_PASSES = 100
_RESTART_BUDGET = 4e7  # multiply-adds, counting one pass over the pairs per start
_MOST_STARTS = 10
_CLARA_SAMPLES = 5
_CLARANS_STARTS = 2
_COST_TO_STORE = 40  # a cheaper distance is computed about as fast as it is read
_MOST_STORED_BYTES = 1 << 30


@quick
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class KMedoidsResult(Clustering):
    """A k-medoids clustering. Each row's label is its nearest medoid, the first of any that tie.

    Attributes
    ----------
    labels : ndarray of int32, shape (n,)
    k : int
    medoids : ndarray of int32, shape (k,)
        Row numbers, in rising order.
    centers : ndarray of shape (k, d), or None
        Those rows, if X is a dense table of numbers.
    cost : float
        The weighted sum of the distances to the medoids.
    n_iter : int
        Passes over the candidates; for PAM, each makes one swap.
    converged : bool
    method : str
    columns : tuple or None
        The names of a data frame's columns.
    """

    medoids: Labels
    centers: Floats | None
    cost: float
    n_iter: int
    converged: bool
    method: str
    columns: Columns
    _exemplars: Exemplars

    def predict(self, X: TableLike, *, n_threads: int | None = None) -> Labels:
        """The label of each row's nearest medoid.

        After a fit to precomputed distances, `X` holds those from new rows to the fitted ones.

        Examples
        --------
        >>> cx.kmedoids([[0], [1], [2], [10], [11]], 2).predict([[12], [-3]])
        array([1, 0], dtype=int32)
        """
        return self._exemplars.nearest(X, Job(n_threads))[0][:, 0]

    def _headline(self) -> str:
        return f"{super()._headline()}, cost {self.cost:.6g}"

    def _summary_lines(self) -> list[str]:
        ending = "Converged" if self.converged else "Not converged"
        return [
            f"k-medoids ({self.method}): {self._headline()}",
            f"{ending} after {counted(self.n_iter, 'round')}. Sizes and medoids:",
        ]

    def _summary_columns(self, clusters: range) -> list[tuple[str, list[str]]]:
        rows = [("row", [str(self.medoids[j]) for j in clusters])]
        if self.centers is None:
            return rows
        return rows + center_columns(self.centers[: len(clusters)], self.columns)


def kmedoids(
    X: TableLike,
    k: int,
    *,
    method: str = "fasterpam",
    metric: Metric | None = None,
    init: Any = None,
    n_init: int | None = None,
    sample_size: int | None = None,
    weights: Any = None,
    max_iter: int | None = None,
    rng: Seed = None,
    n_threads: int | None = None,
    progress: bool | Bar = False,
) -> KMedoidsResult:
    """Pick `k` rows with a small sum of distances from each row to the nearest of them.

    Parameters
    ----------
    X : table of shape (n, d), or distances
        With ``metric="precomputed"``, a square or condensed matrix.
    k : int
        From 1 to the number of distinct rows.
    method : {"fasterpam", "pam", "clara", "clarans"}
        The last two sample, for tables too large for the first: see docs/kmedoids.md.
    metric : str or metric object, optional
        Euclidean by default.
    init : {"build", "random"} or k row numbers, optional
        The first start. PAM's default is BUILD, and so is FasterPAM's where it restarts.
    n_init : int, optional
        Starts to take the best of, or CLARA's samples.
    sample_size : int, optional
        CLARA's rows per sample, or the candidates that CLARANS tries in vain before it stops.
    weights : array of shape (n,), optional
        A row of weight w counts as w rows. One of weight 0 only gets a label.
    max_iter : int, optional
        Passes over the candidates. The default is 100, or for PAM 100 k, with a warning if that
        is reached.
    rng : int or numpy.random.Generator, optional
    n_threads : int, optional
        By default, as many as this process may use.
    progress : bool or tqdm bar
        Show the swaps made.

    Returns
    -------
    KMedoidsResult

    References
    ----------
    L. Kaufman and P. J. Rousseeuw (1990), Finding Groups in Data. R. T. Ng and J. Han (2002),
    CLARANS. E. Schubert and P. J. Rousseeuw (2021), Fast and eager k-medoids clustering.

    Examples
    --------
    >>> fit = cx.kmedoids([[0], [1], [2], [10], [11], [15]], 2)
    >>> fit.medoids, fit.cost
    (array([1, 4], dtype=int32), 7.0)
    """
    job = Job(n_threads, progress)
    steps = kmedoids_steps(
        X, k, job, method=method, metric=metric, init=init, n_init=n_init,
        sample_size=sample_size, weights=weights, max_iter=max_iter, rng=rng,
    )  # fmt: skip
    fit = run(steps, job)
    warn_if_cut_short(fit, max_iter, "k-medoids")
    return with_input(fit, X, metric)


@quick
class _Plan(NamedTuple):
    """As the kernel reads it."""

    method: str
    given: Array | None
    builds: bool
    n_starts: int
    size: int
    max_iter: int
    seed: int


def kmedoids_steps(
    X: TableLike,
    k: int,
    job: Job,
    *,
    metric: Metric | None,
    weights: Any,
    init: Any,
    **options: Any,
) -> Steps[KMedoidsResult]:
    k = arguments.whole_number(k, "k", 1)
    items = members = as_items(X, metric, job, keeps_float32=True)
    counted_rows = np.arange(items.n_rows)
    if weights is not None:
        weights = as_weights(weights, "weights", items.n_rows, "row", job)
        if not weights.all():
            counted_rows = np.flatnonzero(weights)
            members, weights = items.take(counted_rows), weights[counted_rows]
    of_weight = "" if members is items else " of positive weight"
    if k > members.n_rows:
        raise arguments.too_few_rows(k, members.n_rows, "row", of_weight)
    pairs = finite_pairs(members.in_float64(), job)
    n, pass_cost = pairs.n_rows, sweep_cost(pairs)
    plan = _plan(n, k, pass_cost, _given(init, k, counted_rows), **options)
    n_passes = k * k if plan.method == "pam" else 3 * plan.n_starts + k * plan.builds
    work = pass_cost * n_passes * min(plan.size / n + k / n, 1)
    yield work

    samples = plan.method in ("clara", "clarans")
    is_dear = pairs.pair_cost >= _COST_TO_STORE and not samples
    if is_dear and 8 * n * n <= _MOST_STORED_BYTES:
        matrix = stored_matrix(pairs, job)
        pairs, second = matrix_pairs(matrix, matrix), matrix_pairs(matrix, matrix)
    else:
        second = members.in_float64().pairs_among(job)
    medoids, labels = np.zeros(k, np.int64), np.empty(n, np.int32)
    call = _kernels.load("medoids", 8).MedoidsCall(
        pairs.source, second.source, weights, plan, medoids, labels
    )
    with job.showing("kmedoids", "swaps"):
        yield calling(call, work)
    cost, n_iter, converged, n_distinct = call.outcome()
    if n_distinct:
        raise arguments.too_few_rows(k, n_distinct, "distinct row", of_weight)
    if not math.isfinite(cost):
        raise ValueError("the sum of the distances is too large for float64: rescale X")
    return _result(items, members, medoids, labels, job, cost, n_iter, converged, plan.method)


def _result(
    items: Items,
    members: Items,
    medoids: Array,
    labels: Labels,
    job: Job,
    *facts: Any,
) -> KMedoidsResult:
    exemplars = Exemplars.of(members, medoids, job)
    if members is not items or exemplars.rounds_differently:
        labels = exemplars.nearest_to_own(items, job)[0]
    rows, columns = exemplars.rows.astype(np.int32), exemplars.columns
    centers = exemplars.centers(items.data.dtype)
    cost, n_iter, converged, method = facts
    return KMedoidsResult(
        labels, len(rows), rows, centers, cost, n_iter, converged, method, columns, exemplars
    )


def _given(init: Any, k: int, counted_rows: Array) -> Array | str | None:
    if init is None or isinstance(init, str):
        return init and arguments.one_of(init, "init", ("build", "random"))
    rows = np.asarray(init)
    if rows.shape != (k,) or rows.dtype.kind not in "iu" or len(np.unique(rows)) < k:
        raise ValueError(f"init must hold {k} different row numbers, not {init!r:.60}")
    if not (is_known := np.isin(rows, counted_rows)).all():
        raise ValueError(
            f"init holds {rows[np.argmin(is_known)]}, which is no row of positive weight"
        )
    return np.searchsorted(counted_rows, rows).astype(np.int64)


def _plan(
    n: int,
    k: int,
    pass_cost: float,
    init: Array | str | None,
    *,
    method: str,
    n_init: Any,
    sample_size: Any,
    max_iter: Any,
    rng: Seed,
) -> _Plan:
    arguments.one_of(method, "method", METHODS)
    given = init if isinstance(init, np.ndarray) else None
    if method == "clara" and init is not None:
        raise ValueError("CLARA takes no init: it starts each sample from the best medoids so far")
    size, n_starts = n, 1
    if method == "clara":
        size, n_starts = 80 + 4 * k, _CLARA_SAMPLES
    elif method == "clarans":
        size, n_starts = max(250, (n - k) // 80), _CLARANS_STARTS
    elif sample_size is not None:
        raise ValueError(f'sample_size is for "clara" and "clarans", not "{method}"')
    elif method == "fasterpam" and k > 1:
        n_starts = min(max(int(_RESTART_BUDGET / pass_cost), 1), _MOST_STARTS)
    if sample_size is not None:
        size = arguments.whole_number(sample_size, "sample_size", k + 1 if method == "clara" else 1)
    if n_init is not None:
        n_starts = arguments.whole_number(n_init, "n_init", 1)
    if given is not None:
        n_starts = 1
    restarts = method == "fasterpam" and n_starts > 1 and k * pass_cost <= 8 * _RESTART_BUDGET
    builds = method == "pam" or restarts if init is None else given is None and init == "build"
    limit = _MOST_PASSES * (k if method == "pam" else 1) if max_iter is None else max_iter
    limit = arguments.whole_number(limit, "max_iter", 0)
    return _Plan(method, given, bool(builds), n_starts, size, limit, arguments.seed_of(rng))
