"""Rows with labels, and the sums that indices are made of."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from clusterx._base.job import Job
from clusterx._base.labels import coded, grouped, label_array
from clusterx._base.memory import check_fits
from clusterx._base.moments import moments_of
from clusterx._base.scales import power_of_two
from clusterx._base.summaries import counted
from clusterx._base.types import Array, Labels, TableLike
from clusterx._kernels.labels import counts_of
from clusterx._kernels.records import quick
from clusterx.distance._items import Items, as_items, finite_pairs, first_line
from clusterx.distance._label_sums import sums_by_label
from clusterx.distance._matrix import Matrix
from clusterx.distance.metrics import Metric


@quick
class Labelled(NamedTuple):
    items: Items
    codes: Labels  # -1 for noise
    classes: Array
    sizes: Array

    @property
    def k(self) -> int:
        return len(self.classes)

    @property
    def n_noise(self) -> int:
        return len(self.codes) - int(self.sizes.sum())

    def needs_two_clusters(self, index: str) -> None:
        if self.k < 2:
            raise ValueError(f"{index} needs at least 2 clusters, but labels has only 1")


def with_labels(items: Items, labels: Any, name: str = "labels") -> Labelled:
    codes, classes = coded(label_array(labels, name, items.n_rows), name, sets_noise_apart=True)
    if not len(classes):
        raise ValueError(f"all {counted(len(codes), 'row')} of {name} are noise (-1)")
    return Labelled(items, codes, classes, counts_of(codes, len(classes)))


def as_labelled(X: TableLike, labels: Any, metric: Metric | None, job: Job) -> Labelled:
    return with_labels(as_items(X, metric, job, keeps_float32=True), labels)


class DistanceSums(NamedTuple):
    """For some rows, their distances (or squares) times `unit`, summed over each cluster."""

    rows: Array
    sums: Array  # clusters x rows
    unit: float


def distance_sums(
    labelled: Labelled, squares: bool, label: str, job: Job
) -> Iterator[DistanceSums]:
    """For all rows but noise. A matrix is read in its own order, and rows are sorted by label."""
    order, _ = grouped(labelled.codes, labelled.k)
    sorts = not isinstance(labelled.items.data, Matrix)
    rows = order if sorts else np.flatnonzero(labelled.codes >= 0)
    is_whole = not sorts and len(rows) == len(labelled.codes)
    pairs = finite_pairs(labelled.items if is_whole else labelled.items.take(rows), job)
    largest = pairs.largest or first_line(pairs, job).max(initial=0)
    unit = power_of_two(largest, 300)
    listed = np.arange(len(rows)) if sorts else np.searchsorted(rows, order)
    relation = "sorted" if sorts else "same"
    with job.showing(label, "rows", len(rows)):
        for columns, sums in sums_by_label(
            pairs, listed, labelled.codes[order], labelled.k, job, unit, squares, relation
        ):
            yield DistanceSums(rows[columns], sums, unit)


@quick
class Geometry(NamedTuple):
    """What the indices on centres need, in units that keep squares in range."""

    scale: float
    within: Array  # sums of squares, by cluster
    distances: Array | None  # to the centre, summed by cluster, if asked for
    centers: Array | None  # for Euclidean rows
    separations: Array | None  # otherwise: the squared distances between the centres


def geometry_of(labelled: Labelled, label: str, job: Job, sums_distances: bool = False) -> Geometry:
    """In another metric, the centres are those of points with the same distances."""
    table, sizes, k = labelled.items.dense_table, labelled.sizes, labelled.k
    if table is not None and labelled.items.metric == "euclidean":
        moments = moments_of(table, labelled.codes, k, job, sums_distances)
        within = moments.squares.sum(axis=1)
        return Geometry(moments.scale, within, moments.distances, moments.shifted_means, None)
    check_fits(24 * k * k, f"The distances among {k:,} clusters", "Use Euclidean rows.")
    totals, own = np.zeros((k, k)), np.zeros(len(labelled.codes))
    for rows, sums, unit in distance_sums(labelled, True, label, job):  # noqa: B007
        codes = labelled.codes[rows]
        np.add.at(totals, codes, sums.T)
        own[rows] = sums[codes, np.arange(len(rows))]
    within = totals.diagonal() / (2 * sizes)
    variances = within / sizes
    separations = totals / sizes / sizes[:, None] - variances - variances[:, None]
    np.fill_diagonal(separations, 0)
    codes = labelled.codes[labelled.codes >= 0]
    squares = np.maximum(own[labelled.codes >= 0] / sizes[codes] - variances[codes], 0)
    return Geometry(unit, within, np.bincount(codes, np.sqrt(squares)), None, separations)
