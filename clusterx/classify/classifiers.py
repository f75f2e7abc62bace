"""A row goes to the class at the least distance. The classifiers differ in what that is."""

import dataclasses
import functools
from typing import Any

import numpy as np

from clusterx._base import arguments
from clusterx._base.cells import row_blocks
from clusterx._base.gate import Table
from clusterx._base.job import Job
from clusterx._base.labels import Coded, coded, grouped, label_array
from clusterx._base.moments import moments_of
from clusterx._base.result import Result
from clusterx._base.steps import run, together, with_defaults
from clusterx._base.summaries import MAX_ROWS_SHOWN, Summary, TextTable
from clusterx._base.types import Array, Floats, Labels, Seed, TableLike
from clusterx.distance._exemplars import Exemplars
from clusterx.distance._items import Items, as_items
from clusterx.distance._label_sums import mean_distances
from clusterx.distance._search import KeptTree
from clusterx.distance.metrics import Gower, Metric, SkipMissing
from clusterx.partition.kmeans import kmeans, kmeans_steps

_WITHOUT_MEANS = ("jaccard", "hamming", "haversine", "precomputed")


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Classifier(Result):
    """A fitted classifier.

    Attributes
    ----------
    classes : ndarray
        The distinct labels, sorted.
    method : {"centroid", "average distance", "knn", "prototype"}
    k : int
        The neighbours that vote.
    centers : ndarray or None
        The classes' means or prototypes.
    center_classes : ndarray of int32
        The place in `classes` of each centre, or of each fitted row.
    """

    classes: Array
    method: str
    k: int
    centers: Floats | None
    center_classes: Labels
    _exemplars: Exemplars

    def predict(self, X: TableLike, *, n_threads: int | None = None) -> Array:
        """Each row's class. After a fit to distances, `X` holds those to the fitted rows.

        Examples
        --------
        >>> cx.centroid_classifier([[0], [2], [10]], ["low", "low", "high"]).predict([[5], [6]])
        array(['low', 'high'], dtype=object)
        """
        job, codes = Job(n_threads), self.center_classes
        if self.method == "average distance":
            queries, known = self._exemplars.queries(X, job)
            blocks = mean_distances(queries, known, codes, len(self.classes), job)
            return self.classes.take(np.concatenate([means.argmin(axis=0) for means in blocks]))
        nearest = self._exemplars.nearest(X, job, self.k, self._tree)[0]
        return self.classes.take(_vote(codes.take(nearest), len(self.classes)))

    @functools.cached_property
    def _tree(self) -> KeptTree:
        return KeptTree()

    def score(self, X: TableLike, y: Any, *, n_threads: int | None = None) -> float:
        """The share of rows whose class is predicted.

        Examples
        --------
        >>> cx.knn_classifier([[0], [2], [10]], [0, 0, 1], 1).score([[5], [7]], [0, 0])
        0.5
        """
        predicted = self.predict(X, n_threads=n_threads)
        return float(np.mean(predicted == label_array(y, "y", len(predicted))))

    def summary(self) -> Summary:
        """The method, and the rows or centres that it keeps of each class."""
        counts = np.bincount(self.center_classes)[:MAX_ROWS_SHOWN]
        columns = [
            ("class", [*map(str, self.classes[:MAX_ROWS_SHOWN])]),
            ("rows" if self.centers is None else "centres", [f"{count:,}" for count in counts]),
        ]
        return Summary.of(super().summary(), "", TextTable(columns))

    def __repr__(self) -> str:
        method = f"{self.k}-nearest-neighbour" if self.method == "knn" else self.method
        return (
            f"<Classifier: {method}, {len(self.classes):,} class{'es' * (len(self.classes) > 1)}>"
        )


def _vote(codes: Labels, n_classes: int) -> Labels:
    """The commonest in each row; of those that tie, the first."""
    winners = codes[:, 0].copy()
    for block in row_blocks(len(codes) if codes.shape[1] > 2 else 0, codes.shape[1] + n_classes):
        rows = np.arange(len(winners[block]))
        keys = codes[block] + n_classes * rows[:, None]
        winners[block] = codes[block][rows, np.bincount(keys.ravel())[keys].argmax(axis=1)]
    return winners


def _fitted(X: TableLike, y: Any, metric: Metric | None, job: Job) -> tuple[Items, Coded]:
    items = as_items(X, metric, job, keeps_float32=True)
    return items, coded(label_array(y, "y", items.n_rows), "y")


def _with_all_rows(items: Items, labels: Coded, method: str, k: int, job: Job) -> Classifier:
    exemplars = Exemplars.of(items, np.arange(items.n_rows), job)
    return Classifier(labels.classes, method, k, None, labels.codes, exemplars)


def _table_with_means(items: Items, method: str) -> Table:
    if items.metric in _WITHOUT_MEANS or isinstance(items.metric, Gower | SkipMissing):
        raise ValueError(
            f"the {method} classifier measures to means, which have no meaning under the metric "
            f"{items.metric!r}: use average_distance_classifier or knn_classifier"
        )
    if items.dense_table is None:
        raise TypeError(
            "X is a sparse matrix, whose means are dense: pass X.toarray(), or use knn_classifier"
        )
    return items.dense_table


def _with_centers(
    items: Items, labels: Coded, method: str, centers: Array, codes: Array, job: Job
) -> Classifier:
    centers = centers.astype(items.data.dtype)
    exemplars = Exemplars.of_points(items, centers, job)
    return Classifier(labels.classes, method, 1, centers, codes.astype(np.int32), exemplars)


def centroid_classifier(
    X: TableLike, y: Any, *, metric: Metric | None = None, n_threads: int | None = None
) -> Classifier:
    """By the distance to each class's mean. With one row per class, that is template matching.

    Parameters
    ----------
    X : table of shape (n, d)
    y : n labels of any kind
    metric : str or metric object, optional
        Euclidean by default. One that learns does so from `X`.
    n_threads : int, optional
        By default, as many as this process may use.

    Examples
    --------
    >>> flowers = cx.datasets.iris()
    >>> round(cx.centroid_classifier(flowers.X, flowers.labels).score(flowers.X, flowers.labels), 3)
    0.927
    """
    job = Job(n_threads)
    items, labels = _fitted(X, y, metric, job)
    count = len(labels.classes)
    means = moments_of(_table_with_means(items, "centroid"), labels.codes, count, job).means
    return _with_centers(items, labels, "centroid", means, np.arange(count), job)


def average_distance_classifier(
    X: TableLike, y: Any, *, metric: Metric | None = None, n_threads: int | None = None
) -> Classifier:
    """By the mean distance to each class's rows. `X` may also be distances.

    The arguments are those of `centroid_classifier`.

    Examples
    --------
    >>> cx.average_distance_classifier([[-9], [9], [4]], ["wide", "wide", "tight"]).predict([[0]])
    array(['tight'], dtype=object)
    """
    job = Job(n_threads)
    return _with_all_rows(*_fitted(X, y, metric, job), "average distance", 1, job)


def knn_classifier(
    X: TableLike, y: Any, k: int = 5, *, metric: Metric | None = None, n_threads: int | None = None
) -> Classifier:
    """By the majority of the `k` nearest rows. A tie goes to the class with the nearest one.

    `X` may also be distances. The other arguments are those of `centroid_classifier`.

    Examples
    --------
    >>> cx.knn_classifier([[0], [3], [4]], ["a", "b", "b"], 3).predict([[0]])
    array(['b'], dtype=object)
    """
    job, k = Job(n_threads), arguments.whole_number(k, "k", 1)
    items, labels = _fitted(X, y, metric, job)
    if k > items.n_rows:
        raise arguments.too_few_rows(k, items.n_rows, "row")
    return _with_all_rows(items, labels, "knn", k, job)


def prototype_classifier(
    X: TableLike,
    y: Any,
    per_class: int = 3,
    *,
    metric: Metric | None = None,
    rng: Seed = None,
    n_threads: int | None = None,
) -> Classifier:
    """By the distance to the nearest of each class's k-means centres.

    A class with fewer than `per_class` distinct rows has a prototype on each. The other arguments
    are those of `centroid_classifier`.

    Examples
    --------
    >>> X, y = [[-9], [-7], [7], [9], [1]], ["outer"] * 4 + ["inner"]
    >>> cx.prototype_classifier(X, y, 2, rng=0).predict([[-6], [0], [6]])
    array(['outer', 'inner', 'outer'], dtype=object)
    """
    job, per_class = Job(n_threads), arguments.whole_number(per_class, "per_class", 1)
    options = with_defaults(kmeans, rng=arguments.seed_of(rng))
    items, labels = _fitted(X, y, metric, job)
    order, offsets = grouped(labels.codes, len(labels.classes))
    parts = np.split(_table_with_means(items, "prototype").values[order], offsets[1:-1])
    fits = run(
        together([kmeans_steps(part, per_class, job, **options) for part in parts], (ValueError,)),
        job,
    )
    centers = [
        np.unique(part, axis=0) if isinstance(fit, ValueError) else fit.centers
        for part, fit in zip(parts, fits, strict=True)
    ]
    codes = np.repeat(np.arange(len(parts)), [len(part) for part in centers])
    return _with_centers(items, labels, "prototype", np.vstack(centers), codes, job)
