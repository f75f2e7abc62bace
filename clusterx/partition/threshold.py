"""The result of the methods that found clusters by a threshold."""

import dataclasses
from typing import Self

import numpy as np

from clusterx._base.cells import Columns
from clusterx._base.job import Job
from clusterx._base.result import Clustering
from clusterx._base.summaries import center_columns
from clusterx._base.types import Array, Floats, Labels, TableLike
from clusterx._kernels.records import quick
from clusterx.distance._exemplars import Exemplars
from clusterx.distance._items import Items


@quick
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class ThresholdResult(Clustering):
    """The clusters of `leader` or `maxmin`, in the order in which they were founded.

    Attributes
    ----------
    labels : ndarray of int32, shape (n,)
    k : int
    centers : ndarray of shape (k, d), or None
        None unless X is a dense table of numbers.
    founders : ndarray of int32, shape (k,)
        The row that founded each cluster.
    threshold : float
    method : str
    columns : tuple or None
        The names of a data frame's columns.
    """

    centers: Floats | None
    founders: Labels
    threshold: float
    method: str
    columns: Columns
    _exemplars: Exemplars

    @classmethod
    def on_rows(
        cls, items: Items, labels: Labels, rows: Array, threshold: float, method: str, job: Job
    ) -> Self:
        kept = Exemplars.of(items, rows, job)
        centers, founders = kept.centers(items.data.dtype), rows.astype(np.int32)
        return cls(labels, len(rows), centers, founders, threshold, method, kept.columns, kept)

    def predict(self, X: TableLike, *, n_threads: int | None = None) -> Labels:
        """The label of each row's nearest centre. In `leader`, a row may have joined another.

        After a fit to precomputed distances, `X` holds those from new rows to the fitted ones.

        Examples
        --------
        >>> cx.maxmin([[0], [1], [10]]).predict([[4], [6]])
        array([0, 1], dtype=int32)
        """
        return self._exemplars.nearest(X, Job(n_threads))[0][:, 0]

    def _summary_lines(self) -> list[str]:
        return [
            f"{self.method.capitalize()} with threshold {self.threshold:.6g}: {self._headline()}"
        ]

    def _summary_columns(self, clusters: range) -> list[tuple[str, list[str]]]:
        rows = [("founder", [str(self.founders[j]) for j in clusters])]
        if self.centers is None:
            return rows
        return rows + center_columns(self.centers[: len(clusters)], self.columns)
