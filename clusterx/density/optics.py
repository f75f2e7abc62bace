"""OPTICS."""

import dataclasses
import math

import numpy as np

from clusterx import _kernels
from clusterx._base import arguments
from clusterx._base.gate import Table
from clusterx._base.job import Job
from clusterx._base.labels import by_first_row
from clusterx._base.result import Result
from clusterx._base.summaries import Summary, TextTable, counted, format_numbers
from clusterx._base.types import Array, Bar, Floats, Labels, TableLike
from clusterx.density._arguments import rows_up_to
from clusterx.density._edges import EDGE
from clusterx.density._steep import smallest_of, valleys
from clusterx.distance._items import as_items, finite_pairs, sweep_cost
from clusterx.distance._search import core_distances
from clusterx.distance.metrics import Metric

_QUANTILES_SHOWN = (0.5, 0.75, 0.9, 0.97)


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class OPTICSResult(Result):
    """An order of the rows in which clusters are valleys of the reachability.

    Attributes
    ----------
    order : ndarray of int32, shape (n,)
        From row 0, each next row is the first of the most reachable ones.
    reachability, core_distances : ndarrays of float64, shape (n,)
        By row. Infinite beyond `max_eps`, and for the first row.
    predecessors : ndarray of int32, shape (n,)
        The row that each was reached from, or -1.
    min_samples : int
    max_eps : float
    """

    order: Labels
    reachability: Floats
    core_distances: Floats
    predecessors: Labels
    min_samples: int
    max_eps: float

    def cut(
        self,
        eps: float | None = None,
        *,
        xi: float | None = None,
        min_cluster_size: int | None = None,
    ) -> Labels:
        """Labels, with -1 for noise, and clusters numbered by their first rows.

        Parameters
        ----------
        eps : float
            DBSCAN's clusters of core rows. A border row that comes before its cluster in the
            order is noise here.
        xi : float
            Or the smallest valleys whose sides are steep, changing by this share from row to row.
        min_cluster_size : int, optional
            For `xi`. The default is `min_samples`.

        Examples
        --------
        >>> found = cx.optics([[0], [1], [2], [10], [11], [12], [50]], min_samples=2)
        >>> found.cut(1.5)
        array([ 0,  0,  0,  1,  1,  1, -1], dtype=int32)
        >>> found.cut(xi=0.5)[:6]
        array([0, 0, 0, 1, 1, 1], dtype=int32)
        """
        if (eps is None) == (xi is None) or (xi is None and min_cluster_size is not None):
            raise TypeError("cut takes either eps, or xi and perhaps min_cluster_size")
        labels = np.empty(len(self.order), np.int32)
        labels[self.order] = self._by_eps(eps) if xi is None else self._by_xi(xi, min_cluster_size)
        return by_first_row(labels)[0]

    def _by_eps(self, eps: float | None) -> Labels:
        eps = arguments.positive_number(eps, "eps")
        if eps > self.max_eps:
            raise ValueError(
                f"eps is {eps:g}, but the rows were ordered with max_eps {self.max_eps:g}"
            )
        is_far, is_core = (
            self.reachability[self.order] > eps,
            self.core_distances[self.order] <= eps,
        )
        return np.where(is_far & ~is_core, -1, np.cumsum(is_far & is_core) - 1).astype(np.int32)

    def _by_xi(self, xi: float, size: int | None) -> Labels:
        if not 0 < arguments.real_number(xi, "xi") < 1:
            raise ValueError(f"xi must be between 0 and 1, not {xi}")
        size = (
            self.min_samples
            if size is None
            else arguments.whole_number(size, "min_cluster_size", 2)
        )
        spans = valleys(self.reachability[self.order], self._sources(), xi, self.min_samples, size)
        return smallest_of(spans, len(self.order))

    def _sources(self) -> Array:
        """By place in the order, that of the predecessor."""
        return np.append(np.argsort(self.order), [-1])[self.predecessors[self.order]]

    def __repr__(self) -> str:
        return f"<OPTICSResult: {counted(len(self.order), 'row')}, min_samples {self.min_samples}>"

    def summary(self) -> Summary:
        """What a few cuts by eps would give."""
        known = self.reachability[(self.reachability > 0) & (self.reachability < math.inf)]
        levels = (
            np.unique(np.quantile(known, _QUANTILES_SHOWN, method="nearest"))
            if len(known)
            else known
        )
        cuts = [self.cut(float(eps)) for eps in levels]
        table = TextTable(
            [
                ("eps", format_numbers(levels)),
                ("clusters", [f"{labels.max() + 1:,}" for labels in cuts]),
                ("noise", [f"{np.count_nonzero(labels < 0):,}" for labels in cuts]),
            ]
        )
        title = f"OPTICS with min_samples {self.min_samples}: {counted(len(self.order), 'row')}"
        return Summary.of(title, "", table)


def optics(
    X: TableLike,
    *,
    min_samples: int = 5,
    max_eps: float | None = None,
    metric: Metric | None = None,
    n_threads: int | None = None,
    progress: bool | Bar = False,
) -> OPTICSResult:
    """Order the rows so that DBSCAN's clusters at every eps can be read off.

    Parameters
    ----------
    X : table of shape (n, d), or distances
    min_samples : int
        The neighbours that make a row core, counting itself.
    max_eps : float, optional
        Rows farther apart do not reach each other. By default there is no limit.
    metric : str or metric object, optional
        Euclidean by default.
    n_threads : int, optional
        By default, as many as this process may use.
    progress : bool or tqdm bar
        Show the rows ordered.

    Returns
    -------
    OPTICSResult

    References
    ----------
    M. Ankerst, M. M. Breunig, H.-P. Kriegel and J. Sander (1999), OPTICS: ordering points to
    identify the clustering structure. E. Schubert and M. Gertz (2018), Improving the cluster
    structure extracted from OPTICS plots.

    Examples
    --------
    >>> found = cx.optics([[0], [10], [1], [12]], min_samples=2)
    >>> found.order, found.reachability
    (array([0, 2, 1, 3], dtype=int32), array([inf,  9.,  1.,  2.]))
    """
    job = Job(n_threads, progress)
    limit = (
        math.inf if max_eps in (None, math.inf) else arguments.positive_number(max_eps, "max_eps")
    )
    items = as_items(X, metric, job)
    n, pairs = items.n_rows, finite_pairs(items, job)
    min_samples = rows_up_to(min_samples, "min_samples", n)
    edges = np.zeros(n, EDGE)
    edges[0] = math.inf, -1, 0
    with job.showing("optics", "rows", n - 1):
        cores = core_distances(pairs, items, min_samples, job)
        cores[cores > limit] = math.inf
        source = _kernels.load("reach_pairs", 8).ReachPairs(pairs.source, cores, False, limit)
        zero_is_equal = isinstance(items.data, Table) and not pairs.may_be_nan
        job.sized(sweep_cost(pairs))
        _kernels.load("spanning_tree", 8).order_rows(source, zero_is_equal, edges[1:], job)
    order, reachability, predecessors = edges["b"].copy(), np.empty(n), np.empty(n, np.int32)
    reachability[order] = edges["length"]
    predecessors[order] = np.where(edges["length"] < math.inf, edges["a"], -1)
    return OPTICSResult(order, reachability, cores, predecessors, min_samples, limit)
