"""DENCLUE."""

import dataclasses
import math

import numpy as np

from clusterx import _kernels
from clusterx._base import arguments, bins
from clusterx._base.cells import Columns
from clusterx._base.gate import as_table
from clusterx._base.job import Job
from clusterx._base.labels import by_first_row, components
from clusterx._base.moments import weighted_median
from clusterx._base.result import Clustering, with_input
from clusterx._base.steps import run
from clusterx._base.summaries import center_columns
from clusterx._base.types import Array, Bar, Floats, Labels, TableLike
from clusterx._kernels.records import quick
from clusterx.density.dbscan import dense_clusters
from clusterx.distance._items import Items
from clusterx.distance._spacing import spacing

_MOST_UNBINNED = 2000
_CELL = 0.5  # of the bandwidth
_NOISE_SHARE = 0.2  # of the median density
_SAME_ATTRACTOR = 0.5  # of the bandwidth


@quick
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class DenclueResult(Clustering):
    """Clusters of the rows that climb to the same peaks. A density is a sum of kernels of height 1.

    Attributes
    ----------
    labels : ndarray of int32, shape (n,)
        Noise is -1. Clusters are numbered by their first rows.
    k : int
    attractors : ndarray of shape (m, d)
        The peaks that reach the noise level.
    attractor_densities, attractor_labels : ndarrays of shape (m,)
    densities : ndarray of shape (n,)
        At each row.
    bandwidth, noise_level : float
    columns : tuple or None
        The names of a data frame's columns.
    """

    attractors: Floats
    attractor_densities: Floats
    attractor_labels: Labels
    densities: Floats
    bandwidth: float
    noise_level: float
    columns: Columns

    def _summary_lines(self) -> list[str]:
        settings = f"bandwidth {self.bandwidth:.4g} and noise level {self.noise_level:.4g}"
        return [f"DENCLUE with {settings}: {self._headline()}", "Sizes and highest peaks:"]

    def _summary_columns(self, clusters: range) -> list[tuple[str, list[str]]]:
        peaks = [
            np.argmax(self.attractor_densities * (self.attractor_labels == j)) for j in clusters
        ]
        return center_columns(self.attractors[peaks], self.columns)


def denclue(
    X: TableLike,
    *,
    bandwidth: float | None = None,
    noise_level: float | None = None,
    binned: bool | None = None,
    max_iter: int = 200,
    tol: float = 1e-4,
    n_threads: int | None = None,
    progress: bool | Bar = False,
) -> DenclueResult:
    """Let each row climb a Gaussian kernel density, and join the peaks that dense paths connect.

    Parameters
    ----------
    X : table of shape (n, d)
    bandwidth : float, optional
        The kernel's standard deviation. It ends at 5 of them. The default is the median distance
        to a row's m-th neighbour, where m is the larger of sqrt(n) and n^(2/3) / 3, or down to
        half that distance in many columns.
    noise_level : float, optional
        Rows whose peak is lower are noise. Two peaks are joined by a chain of rows that are at
        least this dense, in steps of a bandwidth. The default is a fifth of the median density.
    binned : bool, optional
        Whether the rows in each cell of half a bandwidth count and climb as one, from their mean.
        That is the default above 2,000 rows.
    max_iter, tol
        A climb ends after this many steps, or one that raises the density by at most this share.
    n_threads : int, optional
        By default, as many as this process may use.
    progress : bool or tqdm bar
        Show the climbs done.

    Returns
    -------
    DenclueResult

    References
    ----------
    A. Hinneburg and D. A. Keim (1998), An efficient approach to clustering in large multimedia
    databases with noise. A. Hinneburg and H.-H. Gabriel (2007), DENCLUE 2.0: fast clustering based
    on kernel density estimation.

    Examples
    --------
    >>> cx.denclue([0, 1, 2, 10, 11, 12, 30], bandwidth=1, noise_level=1.5).labels
    array([ 0,  0,  0,  1,  1,  1, -1], dtype=int32)
    """
    job, tol = Job(n_threads, progress), arguments.tolerance(tol)
    max_iter = arguments.whole_number(max_iter, "max_iter", 1)
    level = None if noise_level is None else arguments.length(noise_level, "noise_level")
    table = as_table(X, "X", job)
    n, width = table.values.shape
    if bandwidth is None:
        share = min(max(math.sqrt(2 / width), 0.5), 1)
        bandwidth = (
            share * spacing(table, max(n**0.5, n ** (2 / 3) / 3), 0.5, job) or table.largest or 1
        )
    bandwidth, (lows, highs) = (
        arguments.positive_number(bandwidth, "bandwidth"),
        bins.column_ends(table, job),
    )
    if not (highs - lows).max() < 2e15 * bandwidth:
        raise ValueError(
            f"X spans over 2e15 bandwidths of {bandwidth:g}, which float64 cannot tell apart"
        )
    cells, points, weights = np.arange(n, dtype=np.int32), table.values, np.ones(n)
    if n > _MOST_UNBINNED if binned is None else arguments.flag(binned, "binned"):
        factors = np.random.default_rng(0).integers(2**64, size=width, dtype=np.uint64) | 1
        cells, keys = bins.occupied(points, lows, _CELL * bandwidth, factors, job)
        weights, points = bins.statistics(points, cells, len(keys), bandwidth)[:2]
    points = (points - lows) / bandwidth

    ends, densities = np.empty_like(points), np.empty((len(points), 2))
    with job.showing("denclue", "climbs", len(points)):
        job.sized(len(points) * 1e4)
        _kernels.load("climbing", 8).climb_points(
            points, weights.astype(float), tol, max_iter, ends, densities, job
        )
    starts, heights = densities.T
    if level is None:
        level = _NOISE_SHARE * weighted_median(starts, weights)
    clusters, peaks = _joined(points, ends, starts >= level, heights, level, job)
    clusters, k = by_first_row(clusters)  # cells are numbered by their first rows too
    fit = DenclueResult(
        clusters.take(cells), k, (ends[peaks] * bandwidth + lows).astype(table.dtype),
        heights[peaks].astype(table.dtype), clusters[peaks], starts.astype(table.dtype).take(cells),
        bandwidth, level, table.columns,
    )  # fmt: skip
    return with_input(fit, X)


def _linked(points: Array, step: float, job: Job) -> Array:
    """For each point, the first one that a chain of such steps leads to."""
    if not len(points):
        return np.empty(0, np.intp)
    items, quiet = Items(as_table(points, "X", job), "euclidean"), job.quiet()
    labels = run(dense_clusters(items, step, 1, None, quiet), quiet)[0]
    # Clusters are numbered by their first rows, so the highest label so far rises at each of those.
    firsts: Array = np.maximum.accumulate(labels).searchsorted(labels)
    return firsts


def _joined(
    points: Array, ends: Array, is_dense: Array, heights: Array, level: float, job: Job
) -> tuple[Array, Array]:
    """Each point's cluster or -1, and the highest climb to each attractor.

    The density only rises along a climb, and between two points a bandwidth apart it stays above
    0.88 of the lower one's. So these chains are dense paths.
    """
    climbers = (heights >= level).nonzero()[0]
    climbers = climbers[(-heights[climbers]).argsort(stable=True)]
    peaks = climbers[_linked(ends.take(climbers, 0), _SAME_ATTRACTOR, job)]
    attractors, dense = np.bincount(peaks).nonzero()[0], is_dense.nonzero()[0]
    nodes = np.concatenate([dense, attractors])
    linked = nodes[
        _linked(np.concatenate([points.take(dense, 0), ends.take(attractors, 0)]), 1, job)
    ]
    roots = components(
        len(points), np.concatenate([climbers, nodes]), np.concatenate([peaks, linked])
    )
    return np.where(heights >= level, roots, -1), attractors
