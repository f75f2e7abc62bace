"""MiniBatchKMeans, with scikit-learn's rules for stopping and for starved centres."""

import math
from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np

from clusterx._base import arguments
from clusterx._base.gate import Table, as_table
from clusterx._base.job import Job
from clusterx._base.types import Array
from clusterx.partition._family import counted_rows
from clusterx.partition._source import assigned
from clusterx.partition.minibatch import follow_rows
from clusterx.sklearn._base import cluster_count, seed_of, weights_of, with_parameters
from clusterx.sklearn._kmeans import CenterEstimator, count_starts, lloyd, mean_variance, starts_of

_ROWS_PER_REVIEW = 10  # per centre, between two looks for starved ones


class _Running(CenterEstimator):
    _centers: Array  # in float64
    n_steps_: int


@with_parameters
class MiniBatchKMeans(_Running):
    """As `sklearn.cluster.MiniBatchKMeans`."""

    n_clusters: int = 8
    _: KW_ONLY
    init: Any = "k-means++"
    max_iter: int = 100
    batch_size: int = 1024
    verbose: int = 0
    compute_labels: bool = True
    random_state: Any = None
    tol: float = 0.0
    max_no_improvement: int | None = 10
    init_size: int | None = None
    n_init: int | str = "auto"
    reassignment_ratio: float = 0.01

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """`y` is not used."""
        X, job = self._checked(X, is_fit=True), Job()
        table, n = as_table(X, "X", job, takes_sparse=True), X.shape[0]
        weights = weights_of(sample_weight, n)
        pool = counted_rows(table, weights)
        self._start(X, table, weights, job)
        size, patience = min(self.batch_size, n), self.max_no_improvement
        patience = (
            None if patience is None else arguments.whole_number(patience, "max_no_improvement", 0)
        )
        least_shift = arguments.tolerance(self.tol) and self.tol * mean_variance(table, job)
        # The batches' inertia is smoothed over about one pass.
        rate, smoothed, least, n_stale = min(2 * size / (n + 1), 1), 0.0, math.inf, 0
        for step in range(arguments.whole_number(self.max_iter, "max_iter", 1) * n // size):
            rows = pool[self._generator.integers(len(pool), size=size)]
            # Only for sparse rows does a step write to the old centres.
            before = self._centers.copy("K") if least_shift and table.is_sparse else self._centers
            inertia = self._step(table, rows, weights, job) / size
            smoothed = inertia if step < 2 else smoothed + rate * (inertia - smoothed)
            if step:
                least, n_stale = (smoothed, 0) if smoothed < least else (least, n_stale + 1)
                if n_stale == patience or (
                    least_shift and ((self._centers - before) ** 2).sum() <= least_shift
                ):
                    break
        self.n_iter_, self.inertia_ = math.ceil(self.n_steps_ * size / n), smoothed * n
        return self._finish(table, weights, job)

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """One update, with these rows as the batch."""
        is_first = not hasattr(self, "cluster_centers_")
        X, job = self._checked(X, is_fit=is_first), Job()
        table, weights = (
            as_table(X, "X", job, takes_sparse=True),
            weights_of(sample_weight, X.shape[0]),
        )
        if is_first:
            self._start(X, table, weights, job)
        elif not np.array_equal(
            self._centers.astype(self.cluster_centers_.dtype), self.cluster_centers_
        ):
            self._centers = np.array(self.cluster_centers_, float)
        self._step(table, counted_rows(table, weights), weights, job)
        return self._finish(table, weights, job)

    def _start(self, X: Any, table: Table, weights: Array | None, job: Job) -> None:
        k = cluster_count(self.n_clusters, table.n_rows)
        size = 3 * max(arguments.whole_number(self.batch_size, "batch_size", 1), k)
        if self.init_size is not None:
            size = arguments.whole_number(self.init_size, "init_size", 1)
        self._generator = np.random.default_rng(seed_of(self.random_state))
        pool = counted_rows(table, weights)
        rows = np.sort(
            self._generator.choice(
                pool, min(size if size >= k else 3 * k, len(pool)), replace=False
            )
        )
        starts = starts_of(self, X[rows], k, count_starts(self, 3))
        own = None if weights is None else weights[rows]
        fit = lloyd(table.take(rows), k, starts, job, weights=own, max_iter=0, rng=self._generator)
        self._centers = np.resize(fit.centers.astype(float), (k, table.width))
        self._counts, self.n_steps_, self._n_unreviewed = np.zeros(k), 0, 0

    def _step(self, table: Table, rows: Array, weights: Array | None, job: Job) -> float:
        """Return the batch's inertia before the update."""
        counts = self._counts
        self._centers, inertia = follow_rows(
            table, rows, weights, len(rows), self._centers, counts, job
        )
        self.n_steps_, self._n_unreviewed = self.n_steps_ + 1, self._n_unreviewed + len(rows)
        if counts.all() and self._n_unreviewed < _ROWS_PER_REVIEW * len(counts):
            return inertia
        self._n_unreviewed = 0
        is_starved = (
            counts < arguments.length(self.reassignment_ratio, "reassignment_ratio") * counts.max()
        )
        if n_starved := min(int(is_starved.sum()), len(rows) // 2, len(counts) - 1):
            starved, fed = np.split(np.argsort(counts, kind="stable"), [n_starved])
            self._centers[starved] = table.take(
                self._generator.choice(rows, n_starved, replace=False)
            ).dense()
            counts[starved] = counts[fed].min()
        return inertia

    def _finish(self, table: Table, weights: Array | None, job: Job) -> Self:
        self.cluster_centers_ = self._centers.astype(table.dtype, order="C")
        if self.compute_labels:
            self.labels_, self.inertia_ = assigned(table, self.cluster_centers_, weights, job)
        if self.verbose:
            print(f"Mini-batch k-means: {self.n_steps_:,} steps")
        return self
