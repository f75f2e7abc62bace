"""WaveCluster."""

import dataclasses

import numpy as np

from clusterx._base import arguments
from clusterx._base.gate import as_table
from clusterx._base.job import Job
from clusterx._base.result import with_input
from clusterx._base.types import Array, Floats, TableLike
from clusterx._kernels.grid_cells import approximate, connected, coordinates_of, keys_of
from clusterx._kernels.labels import counts_of
from clusterx._kernels.records import quick
from clusterx.grid._grid import Grid, GridClustering, levels_of, numbered

# Low-pass filters, scaled so that a coefficient counts rows, and their offsets from the even cell.
_FILTERS = {"cdf22": (np.array([-0.25, 0.5, 1.5, 0.5, -0.25]), -2), "haar": (np.ones(2), 0)}
_MOST_LEVEL = 40


@quick
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class WaveClusterResult(GridClustering):
    """Connected dense cells of a wavelet approximation of the grid.

    Attributes
    ----------
    labels : ndarray of int32, shape (n,)
        Noise is -1. Clusters are numbered by their first rows.
    k : int
    origin : tuple of d floats
    cell_size : float
    cells : ndarray of int64, shape (m, d)
        The coordinates of the occupied cells. Cell c starts at origin + c x cell_size.
    cell_labels : ndarray of int32, shape (m,)
    coarse_cells : ndarray of int64, shape (c, d)
        The coordinates of the approximation's cells, which are 2^level times as large.
    coefficients : ndarray of shape (c,)
        Their values, in rows per cell.
    level : int
    wavelet : str
    threshold, min_size : float
    columns : tuple or None
        The names of a data frame's columns.
    """

    coarse_cells: Array
    coefficients: Floats
    level: int
    wavelet: str
    threshold: float
    min_size: float

    def _summary_lines(self) -> list[str]:
        settings = f"cells of size {self.cell_size:.4g} at level {self.level}"
        return [f"WaveCluster with {settings}: {self._headline()}"]


def wavecluster(
    X: TableLike,
    *,
    cell_size: float | None = None,
    level: int = 1,
    wavelet: str = "cdf22",
    threshold: float | None = None,
    min_size: float | None = None,
    n_threads: int | None = None,
) -> WaveClusterResult:
    """Count the rows in a grid, take its wavelet approximation, and join the dense cells of that.

    The rows of a cell that is not dense go with the densest cell that it touches, if any.

    Parameters
    ----------
    X : table of shape (n, d)
        With up to 5 columns, in like units.
    cell_size : float, optional
        The side of a cell before the transform. The default is half that of `sting`.
    level : int
        The transforms, each of which doubles the side. Higher levels give coarser clusters.
    wavelet : {"cdf22", "haar"}
        The first is Cohen, Daubechies and Feauveau's (2, 2), whose hat shape sharpens edges.
    threshold : float, optional
        The coefficient of a dense cell, in rows. The default is 0.1 of a typical row's, and at
        least 2.
    min_size : float, optional
        The sum of a cluster's coefficients. The default is that typical one, or if `threshold` is
        given, 0.
    n_threads : int, optional
        By default, as many as this process may use.

    Returns
    -------
    WaveClusterResult

    References
    ----------
    G. Sheikholeslami, S. Chatterjee and A. Zhang (1998), WaveCluster: a multi-resolution
    clustering approach for very large spatial databases.

    Examples
    --------
    >>> cx.wavecluster([0, 1, 2, 8, 16, 17], cell_size=1, wavelet="haar", threshold=2).labels
    array([ 0,  0,  0, -1,  1,  1], dtype=int32)
    """
    job, level = Job(n_threads), arguments.whole_number(level, "level", 1, _MOST_LEVEL)
    taps, first_offset = _FILTERS[arguments.one_of(wavelet, "wavelet", _FILTERS)]
    table = as_table(X, "X", job)
    grid = Grid.over(table, cell_size, 2, "wavecluster", job)
    cells, fine_keys = grid.cells_of(table.values, job)
    width = table.width
    coordinates, counts = coordinates_of(fine_keys, width), counts_of(cells, len(fine_keys))
    keys, coefficients = approximate(
        fine_keys, counts.astype(float), width, level, taps, first_offset, job
    )
    order = keys.argsort()
    keys, coefficients = keys[order], coefficients[order]
    # A symmetric filter is centred on the even cell, so a cell goes to the nearest coefficient.
    rounding = (first_offset < 0) * (1 << level - 1)
    homes = keys.searchsorted(keys_of(coordinates, rounding, level))
    levels = levels_of(coefficients[homes], counts, threshold, min_size, "threshold")
    is_home = np.zeros(len(keys), bool)
    is_home[homes] = True
    clusters = connected(keys, coefficients, *levels, width, is_home, job)
    labels, k, cell_labels = numbered(clusters[homes], cells)
    fit = WaveClusterResult(
        labels, k, tuple(grid.lows.tolist()), grid.side, coordinates, cell_labels, table.columns,
        coordinates_of(keys, width), coefficients.astype(table.dtype), level, wavelet, *levels,
    )  # fmt: skip
    return with_input(fit, X)
