"""The partitions that EM starts from."""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from clusterx import _kernels
from clusterx._base.covariance import Rows
from clusterx._base.gate import as_table
from clusterx._base.job import Job
from clusterx._base.labels import by_first_row
from clusterx._base.result import Clustering
from clusterx._base.steps import Steps, together, with_defaults
from clusterx._base.summaries import counted
from clusterx._base.types import Array
from clusterx.distance._engine import row_products
from clusterx.hierarchy.linkage import linkage, linkage_steps
from clusterx.hierarchy.tree import Tree
from clusterx.mixture._space import Sample
from clusterx.partition.kmeans import kmeans, kmeans_steps

STRATEGIES = ("auto", "kmeans", "hierarchy", "random")
UNUSED = -2  # the label of a row that a start leaves out
_LEAST_SAMPLE = 20_000
_ROWS_PER_COMPONENT = 200
_TREE_ROWS = 3000
_MOST_SPHERED_COLUMNS = 128


class Starts:
    """Partitions of a sample of the rows, in three scalings. A tree serves every k."""

    def __init__(self, sample: Sample, most_k: int, seed: int, job: Job) -> None:
        self._sample, self._seed, self._job = sample, seed, job.quiet()
        self._trees: dict[str, Tree] = {}
        rows, d = sample.rows, len(sample.mean)
        size = max(_LEAST_SAMPLE, most_k * max(_ROWS_PER_COMPONENT, 10 * d))
        self.rows: Rows = rows
        if len(rows.values) > 1.5 * size:
            self.rows = rows.take(self._drawn(len(rows.values), size))
            if _count_distinct(self.rows.values, most_k) < most_k:
                self.rows = rows if rows.elsewhere is None else _with_rare(self.rows, rows, most_k)
        elif rows.elsewhere is not None:
            self.rows = rows.take(np.arange(len(rows.values)))
        n = len(self.rows.values)
        self._tree_rows = self._drawn(n, min(n, max(_TREE_ROWS, 10 * most_k)))
        self.n_distinct = _count_distinct(self.rows.values, most_k)

    def _drawn(self, n: int, size: int) -> Array:
        if size == n:
            return np.arange(n)
        return np.sort(np.random.default_rng(self._seed).choice(n, size, replace=False))

    @functools.cached_property
    def _raw(self) -> Array:
        return self.rows.cells()

    @functools.cached_property
    def _standard(self) -> Array:
        standard: Array = self._raw / np.sqrt(self._sample.variances)
        return standard

    @functools.cached_property
    def _sphered(self) -> Array:
        """Halfway to white, after Scrucca and Raftery (2015)."""
        covariance, spreads = self._sample.covariance, np.sqrt(self._sample.variances)
        if covariance is None or len(spreads) > _MOST_SPHERED_COLUMNS:
            return self._standard
        # NumPy's would leave BLAS threads spinning beside the fit's, from 26 columns on.
        matrix, axes = covariance / spreads / spreads[:, None], np.empty_like(covariance)
        _kernels.load("mixture", 8).find_axes(matrix, axes, self._job)
        axes /= np.maximum(matrix.diagonal(), 1e-6)[:, None] ** 0.25
        return row_products(np.ascontiguousarray(self._standard), axes, self._job)

    def _by_tree(self, scaling: str, k: int, index: int) -> Steps[Array]:
        picked, weights = self._tree_rows, self.rows.weights
        if scaling not in self._trees:
            shares = None if weights is None else weights[picked]
            options = with_defaults(linkage, metric="euclidean", weights=shares)
            cells = getattr(self, scaling)[picked]
            self._trees[scaling] = yield from linkage_steps(cells, self._job, **options)
        labels = np.full(len(self.rows.values), UNUSED, np.int32)
        labels[picked] = self._trees[scaling].cut(k)
        return labels

    def _by_kmeans(self, scaling: str, k: int, index: int, **options: Any) -> Steps[Array]:
        seed = (self._seed + index) % 2**64
        options = with_defaults(kmeans, weights=self.rows.weights, rng=seed, **options)
        fit = yield from kmeans_steps(getattr(self, scaling), k, self._job, **options)
        return fit.labels

    def _makers(self, strategy: str) -> Iterator[Callable[[int, int], Steps[Array]]]:
        scalings = ("_standard", "_raw", "_sphered")
        best, quick, drawn, trees = (
            [functools.partial(make, scaling, **options) for scaling in scalings]
            for make, options in (
                (self._by_kmeans, {"n_init": 1, "max_iter": 30, "tol": 1e-4}),
                (self._by_kmeans, {"refine": False, "max_iter": 5}),
                (self._by_kmeans, {"init": "random", "refine": False, "max_iter": 0}),
                (self._by_tree, {}),
            )
        )
        if strategy == "hierarchy":
            return iter(trees)
        if strategy == "random":
            return itertools.cycle(drawn[:1])
        if strategy == "kmeans":
            return itertools.chain(best, itertools.cycle(quick))
        first = best[0], best[1], trees[2], drawn[0], trees[0], best[2], trees[1]
        return itertools.chain(first, itertools.cycle([*quick, drawn[0], drawn[2]]))

    def partitions(self, strategy: str, k: int, n_starts: int) -> Steps[Array]:
        """A row of labels for each distinct one."""
        if k == 1:
            return np.zeros((1, len(self.rows.values)), np.int32)
        makers = enumerate(itertools.islice(self._makers(strategy), n_starts))
        distinct = {}
        for labels in (yield from together(make(k, index) for index, make in makers)):
            labels = by_first_row(labels)[0]
            distinct[labels.tobytes()] = labels
        return np.array(list(distinct.values()))


def _some_distinct(rows: Rows, count: int) -> Array:
    return np.unique(rows.values, axis=0)[:count]


def _with_rare(sample: Rows, rows: Rows, k: int) -> Rows:
    """With distinct rows from each machine, which the sample missed."""
    rare = np.vstack(rows.by_part(_some_distinct, k))
    weights = np.ones(len(sample.values)) if sample.weights is None else sample.weights
    weights = np.append(weights, np.full(len(rare), weights.min()))
    return sample._replace(
        values=np.vstack([sample.values, rare]), weights=weights, total_weight=weights.sum()
    )


def _count_distinct(values: Array, enough: int) -> int:
    """Or any number from `enough` up."""
    n_rows = 4 * enough
    while True:
        cells = values[:n_rows] + 0.0  # -0 is 0
        count = len(np.unique(cells.view(f"V{cells.strides[0]}")))
        if count >= enough or n_rows >= len(values):
            return count
        n_rows *= 16


def given_start(init: Any, n: int, k: int, has_noise: bool, job: Job) -> Array:
    """One row of int32 labels, or float64 posteriors."""
    init = init.labels if isinstance(init, Clustering) else init
    is_whole = isinstance(init, np.ndarray) and init.dtype.kind in "iu" and init.ndim == 1
    values = init if is_whole else as_table(init, "init", job).values
    if len(values) != n:
        raise ValueError(f"init has {counted(len(values), 'row')}, but X has {n:,}")
    if is_whole or np.ndim(init) == 1:
        return _given_labels(values.ravel(), k, has_noise)
    if values.shape[1] not in (k, k + has_noise):
        raise ValueError(
            f"init must hold labels, or posteriors in {k} columns, not {values.shape[1]}"
        )
    totals = values.sum(axis=1, dtype=float)
    if values.min() < 0 or np.abs(totals - 1).max() > 1e-3:
        row = np.argmax((values < 0).any(axis=1) | (np.abs(totals - 1) > 1e-3))
        raise ValueError(f"row {row} of init is no posterior: it must sum to 1 and not be negative")
    posteriors = np.zeros((n, k + has_noise))
    np.divide(values, totals[:, None], out=posteriors[:, : values.shape[1]])
    return posteriors


def _given_labels(values: Array, k: int, has_noise: bool) -> Array:
    if values.dtype.kind != "f" and values[values.argmin()] >= 0 and values[values.argmax()] < k:
        return values.astype(np.int32)[None]
    is_bad = (values < -1) | (values >= k)
    if values.dtype.kind == "f":
        is_bad |= values != np.floor(values)
    if is_bad.any():
        row = int(np.argmax(is_bad))
        raise ValueError(
            f"init's labels must be 0 to {k - 1}, or -1, but row {row} has {values[row]:g}"
        )
    labels = values.astype(np.int32)
    if not has_noise:
        labels[labels < 0] = UNUSED
    return labels[None]
