"""All distances, or similarities, between rows."""

import numpy as np

from clusterx._base.arguments import one_of
from clusterx._base.frames import bare, bare_pair
from clusterx._base.job import Job
from clusterx._base.memory import result_array
from clusterx._base.types import Array, Bar, Floats, TableLike
from clusterx._kernels import direct
from clusterx.distance._direct import measurer_for, similarity_measurer_for
from clusterx.distance._engine import Pairs, store_pairs
from clusterx.distance._sources import open_pairs
from clusterx.distance._tall import to_few_rows
from clusterx.distance.metrics import Metric

_MEASURES = {
    "correlation": "correlation",
    "cosine": "cosine",
    "jaccard": "jaccard",
    "matching": "hamming",
}
_ALTERNATIVE = (
    "Call cdist on blocks of rows, use float32 input, or give pdist or cdist a memory map as out=."
)


def pdist(
    X: TableLike,
    metric: Metric | None = None,
    *,
    out: Array | None = None,
    n_threads: int | None = None,
    progress: bool | Bar = False,
) -> Floats:
    """The distance between each two rows, in condensed form.

    Parameters
    ----------
    X : table of shape (n, d)
        A list, array, data frame or sparse matrix.
    metric : str or metric object, optional
        Euclidean by default. See docs/distances.md.
    out : ndarray, optional
        A C-contiguous array of the result's shape and type, to write into.
    n_threads : int, optional
        By default, as many as this process may use.
    progress : bool or tqdm bar
        Show the rows done.

    Returns
    -------
    ndarray of shape (n (n - 1) / 2,)
        In SciPy's order: (0, 1), (0, 2), ..., (1, 2), ... Float32 for float32 input.

    Examples
    --------
    >>> cx.pdist([[0, 0], [3, 4], [6, 8]])
    array([ 5., 10.,  5.])
    """
    if out is None and progress is False:
        cells = bare(X)
        found = direct.distances(cells, cells, metric, True, n_threads, measurer_for)
        if found is not None:
            return found
    job = Job(n_threads, progress)
    _check_apart(out, X)
    pairs = open_pairs(X, X, metric, job)
    return stored(pairs, (pairs.n_rows * (pairs.n_rows - 1) // 2,), out, "pdist", job)


def cdist(
    X: TableLike,
    Y: TableLike,
    metric: Metric | None = None,
    *,
    out: Array | None = None,
    n_threads: int | None = None,
    progress: bool | Bar = False,
) -> Floats:
    """The distance from each row of `X` to each row of `Y`.

    Parameters
    ----------
    X, Y : tables of shape (n, d) and (m, d)
        Two data frames have their columns matched by name.
    metric : str or metric object, optional
        Euclidean by default. A metric that learns (Gower, Mahalanobis) learns from `Y`.
    out, n_threads, progress
        As in `pdist`.

    Returns
    -------
    ndarray of shape (n, m)
        Float32 if both tables are.

    Examples
    --------
    >>> cx.cdist([[0, 0], [1, 1]], [[3, 4]], "manhattan")
    array([[7.],
           [5.]])
    """
    if out is None and progress is False:
        found = direct.distances(*bare_pair(X, Y), metric, False, n_threads, measurer_for)
        if found is not None:
            return found
    job = Job(n_threads, progress)
    if out is None and progress is False and (found := to_few_rows(X, Y, metric, job)) is not None:
        return found
    _check_apart(out, X, Y)
    pairs = open_pairs(X, Y, metric, job)
    return stored(pairs, (pairs.n_rows, pairs.n_columns), out, "cdist", job)


def similarity(
    X: TableLike,
    measure: str = "correlation",
    *,
    n_threads: int | None = None,
    progress: bool | Bar = False,
) -> Floats:
    """The similarity between each two rows. For columns, pass the transposed table.

    Parameters
    ----------
    X : table of shape (n, d)
    measure : {"correlation", "cosine", "jaccard", "matching"}
        ``matching`` is the share of columns in which two rows are equal.
    n_threads, progress
        As in `pdist`.

    Returns
    -------
    ndarray of shape (n, n)
        Symmetric, with 1 on the diagonal.

    Examples
    --------
    >>> cx.similarity([[1, 1, 0, 0], [1, 0, 0, 0]], "matching")
    array([[1.  , 0.75],
           [0.75, 1.  ]])
    """
    metric = _MEASURES[one_of(measure, "measure", _MEASURES)]
    if progress is False:
        cells = bare(X)
        found = direct.distances(cells, cells, metric, False, n_threads, similarity_measurer_for)
        if found is not None:
            return found
    job = Job(n_threads, progress)
    pairs = open_pairs(X, X, metric, job, is_similarity=True)
    return stored(pairs, (pairs.n_rows, pairs.n_rows), None, "similarity", job)


def stored(pairs: Pairs, shape: tuple[int, ...], out: Array | None, label: str, job: Job) -> Floats:
    result = result_array(shape, pairs.dtype, _ALTERNATIVE, out)
    with job.showing(label, "rows", pairs.n_rows):
        store_pairs(pairs, result, job)
    return result


def _check_apart(out: Array | None, *tables: TableLike) -> None:
    if isinstance(out, np.ndarray) and any(
        isinstance(table, np.ndarray) and np.may_share_memory(out, table) for table in tables
    ):
        raise ValueError("out must not share memory with the input")
