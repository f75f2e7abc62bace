"""What each cluster is like."""

import dataclasses
from typing import Any

import numpy as np

from clusterx._base.cells import Columns
from clusterx._base.gate import as_table
from clusterx._base.job import Job
from clusterx._base.moments import moments_of, scatter_between
from clusterx._base.result import Result
from clusterx._base.summaries import Summary, cluster_table, column_names, counted
from clusterx._base.types import Array, Floats, TableLike
from clusterx._kernels.records import quick
from clusterx.distance._items import Items
from clusterx.validation._labelled import with_labels

_N_TRAITS_SHOWN = 3
_MANY_COLUMNS = 64


@quick
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Description(Result):
    """Arrays have an entry for each of `classes`.

    Attributes
    ----------
    classes, sizes : ndarrays of shape (k,)
    centers : ndarray of shape (k, d)
    radii : ndarray of shape (k,)
        The root mean squared distance to the centre.
    densities : ndarray of shape (k,)
        Size over radius.
    contrasts : ndarray of shape (k, d)
        (cluster mean - overall mean) / overall standard deviation; 0 for a constant column.
    ranking : ndarray of shape (k, d)
        What sets each cluster apart: the columns by the falling size of their contrasts.
    balance : float
        The smallest size over the largest.
    n_noise : int
    columns : tuple or None
    """

    classes: Array
    sizes: Array
    centers: Floats
    radii: Floats
    densities: Floats
    contrasts: Floats
    ranking: Array
    balance: float
    n_noise: int
    columns: Columns

    def __repr__(self) -> str:
        return f"<Description: {self._headline()}>"

    def summary(self) -> Summary:
        """A line for each cluster, with the columns that set it apart most."""
        names = column_names(self.columns, self.centers.shape[1])

        def traits(cluster: int) -> str:
            columns = self.ranking[cluster, :_N_TRAITS_SHOWN]
            return ", ".join(f"{names[i]} {self.contrasts[cluster, i]:+.1f}" for i in columns)

        numbers = {"radius": self.radii, "density": self.densities}
        table = cluster_table(
            self.classes, self.sizes, numbers, ("set apart by (deviations)", traits)
        )
        return Summary.of(self._headline(), "", *table)

    def _headline(self) -> str:
        noise = f", {self.n_noise:,} of noise" if self.n_noise else ""
        return f"{counted(len(self.classes), 'cluster')}, balance {self.balance:.2f}{noise}"


def describe(X: TableLike, labels: Any, *, n_threads: int | None = None) -> Description:
    """Each cluster's size, centre, radius and density, and the columns that set it apart.

    Parameters
    ----------
    X : table of shape (n, d)
    labels : n labels of any kind, or a result
        Rows labelled -1 are noise, and are left out.
    n_threads : int, optional
        By default, as many as this process may use.

    Examples
    --------
    >>> flowers = cx.datasets.iris()
    >>> setosa = cx.describe(flowers.X, flowers.labels).ranking[0]
    >>> flowers.columns[setosa[0]]
    'petal_length'
    """
    job = Job(n_threads)
    table = as_table(X, "X", job)
    labelled = with_labels(Items(table, "euclidean"), labels)
    moments, sizes = moments_of(table, labelled.codes, labelled.k, job), labelled.sizes
    counts, weights = sizes.tolist(), sizes.astype(float)
    n, (mean, between) = sum(counts), scatter_between(moments.shifted_means, weights)
    deviations = np.sqrt((np.add.reduce(moments.squares) + between) / max(n - 1, 1))
    contrasts = moments.shifted_means - mean
    contrasts /= deviations + (deviations == 0)
    with np.errstate(divide="ignore", over="ignore", under="ignore"):
        radii = np.sqrt(moments.squares.sum(axis=1) / sizes) / moments.scale
        centers, radii, densities, contrasts = (
            part.astype(table.dtype, copy=False)
            for part in (moments.means, radii, weights / radii, contrasts)
        )
    return Description(
        labelled.classes,
        sizes,
        centers,
        radii,
        densities,
        contrasts,
        _ranking(contrasts),
        min(counts) / max(counts),
        table.n_rows - n,
        table.columns,
    )


def _ranking(contrasts: Array) -> Array:
    """Ties keep their order, which takes a far slower sort."""
    sizes, width = np.abs(contrasts, dtype=float), contrasts.shape[1]
    if width >= _MANY_COLUMNS:
        # Each key's last bits give way to its column, unless that leaves two keys alike.
        last_bits = (1 << width.bit_length()) - 1
        keys = (sizes.view(np.int64) | last_bits) - np.arange(width)
        keys.sort()
        if (keys[:, 1:] ^ keys[:, :-1]).min() > last_bits:
            columns: Array = last_bits - (keys[:, ::-1].astype(np.int32) & last_bits)
            return columns
    return (-sizes).argsort(stable=True).astype(np.int32)
