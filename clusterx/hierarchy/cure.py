"""CURE."""

import dataclasses

import numpy as np

from clusterx import _kernels
from clusterx._base import arguments
from clusterx._base.cells import Columns
from clusterx._base.gate import as_table
from clusterx._base.job import Job
from clusterx._base.result import Clustering, with_input
from clusterx._base.scales import scaled_rows
from clusterx._base.summaries import center_columns, counted
from clusterx._base.types import Array, Bar, Floats, Labels, Seed, TableLike
from clusterx.distance._exemplars import nearest_points
from clusterx.distance._twins import first_copies

_LEAST_SAMPLE = 3000
_SAMPLE_PER_CLUSTER = 100
_EARLY_SIZE = 10  # the mean, at which clusters of one or two rows are dropped
_LATE_CLUSTERS = 3  # times k, at which those far under the mean size are
_LATE_SHARE = 0.15


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class CureResult(Clustering):
    """Each row's label is that of its nearest representative.

    Attributes
    ----------
    labels : ndarray of int32, shape (n,)
    k : int
    centers : ndarray of shape (k, d)
        The means of the sampled rows that were merged into each cluster.
    representatives : ndarray of shape (m, d)
        Scattered rows, shrunk towards those means.
    representative_labels : ndarray of int32, shape (m,)
    sample_size : int
    columns : tuple or None
        The names of a data frame's columns.
    """

    centers: Floats
    representatives: Floats
    representative_labels: Labels
    sample_size: int
    columns: Columns

    def predict(self, X: TableLike, *, n_threads: int | None = None) -> Labels:
        """The label of each row's nearest representative.

        Examples
        --------
        >>> cx.cure([0, 1, 10, 11], 2).predict([12, -3])
        array([1, 0], dtype=int32)
        """
        nearest = nearest_points(X, self.representatives, self.columns, Job(n_threads))
        return self.representative_labels.take(nearest)

    def _summary_lines(self) -> list[str]:
        return [f"CURE on {self.sample_size:,} of the rows: {self._headline()}"]

    def _summary_columns(self, clusters: range) -> list[tuple[str, list[str]]]:
        return center_columns(self.centers[: len(clusters)], self.columns)


def cure(
    X: TableLike,
    k: int,
    *,
    n_representatives: int = 10,
    shrink: float = 0.3,
    sample_size: int | None = None,
    drop_outliers: bool = True,
    rng: Seed = None,
    n_threads: int | None = None,
    progress: bool | Bar = False,
) -> CureResult:
    """Merge the clusters of a sample whose representatives are nearest, and then label all rows.

    Parameters
    ----------
    X : table of shape (n, d)
    k : int
    n_representatives : int
        Per cluster. A merged cluster's are the most scattered of its two parts'.
    shrink : float
        How far they move towards the cluster's mean. 0 is like single linkage, and 1 is centroid
        linkage.
    sample_size : int, optional
        The default is 3,000 rows, or 100 per cluster if that is more. Time goes with its square.
    drop_outliers : bool
        Whether the clusters that grow slowly are dropped from the sample, once early and once at
        3 k clusters. Their rows still get labels.
    rng : int or numpy.random.Generator, optional
    n_threads : int, optional
        By default, as many as this process may use.
    progress : bool or tqdm bar
        Show the merges.

    Returns
    -------
    CureResult

    References
    ----------
    S. Guha, R. Rastogi and K. Shim (1998), CURE: an efficient clustering algorithm for large
    databases.

    Examples
    --------
    >>> cx.cure([0, 4, 20], 2, shrink=0.5).representatives.ravel()
    array([ 1.,  3., 20.])
    """
    job, k = Job(n_threads, progress), arguments.whole_number(k, "k", 1)
    most = arguments.whole_number(n_representatives, "n_representatives", 1, 1000)
    shrink, drops = (
        arguments.share(shrink, "shrink"),
        arguments.flag(drop_outliers, "drop_outliers"),
    )
    size = max(_LEAST_SAMPLE, _SAMPLE_PER_CLUSTER * k) if sample_size is None else sample_size
    size, seed = arguments.whole_number(size, "sample_size", k), arguments.seed_of(rng)
    table = as_table(X, "X", job)
    drawn = np.sort(
        np.random.default_rng(seed).choice(table.n_rows, min(size, table.n_rows), replace=False)
    )
    if len(first_copies(table.values[drawn] + 0, 1).rows) < k:
        distinct = first_copies(table.values + 0, 1).rows
        if len(distinct) < k:
            raise ValueError(f"k is {k}, but X has only {counted(len(distinct), 'distinct row')}")
        drawn = np.union1d(drawn, distinct[:k])
    rows, scale = scaled_rows(table.take(drawn))
    origin, rows = rows[0], rows - rows[0]
    means, scattered = rows.copy(), np.empty((len(rows), most), np.int32)
    with job.showing("cure", "merges"):
        _kernels.load("representatives", 8).merge_rows(
            rows, _stages(len(rows), k, drops), shrink, means, scattered, job
        )
    means, scattered = means[scattered[:, 0] >= 0], scattered[scattered[:, 0] >= 0]
    owners, points = np.nonzero(scattered >= 0)[0].astype(np.int32), rows[scattered[scattered >= 0]]
    points += shrink * (means[owners] - points)
    centers, points = (((part + origin) / scale).astype(table.dtype) for part in (means, points))
    labels = owners.take(nearest_points(table, points, None, job))
    fit = CureResult(labels, k, centers, points, owners, len(rows), table.columns)
    return with_input(fit, X)


def _stages(n: int, k: int, drops: bool) -> Array:
    """Numbers of clusters, each with the size under which they are dropped there."""
    late = _LATE_CLUSTERS * k
    stages = [(n // _EARLY_SIZE, 3), (late, _LATE_SHARE * n / late)] if drops else []
    return np.array([stage for stage in stages if stage[0] >= late] + [(k, 0)], float)
