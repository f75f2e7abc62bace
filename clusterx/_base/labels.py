"""Labels of any kind, as numbers from 0."""

from typing import Any, NamedTuple

import numpy as np

from clusterx._base.cells import is_missing, is_ready
from clusterx._base.result import Clustering
from clusterx._base.summaries import counted
from clusterx._base.types import Array, Labels
from clusterx._kernels import labels as kernel
from clusterx._kernels import paths
from clusterx._kernels.records import quick

_INT32, _INT64 = np.dtype(np.int32), np.dtype(np.int64)


@quick
class Coded(NamedTuple):
    codes: Labels  # -1 for noise, where that is set apart
    classes: Array  # sorted, where they can be


def label_array(labels: Any, name: str, n_rows: int | None = None, of: str = "X") -> Array:
    """One label per row, none of them missing."""
    if isinstance(labels, Clustering):
        labels = labels.labels
    if isinstance(labels, np.ndarray) and hasattr(labels, "mask") and np.any(labels.mask):
        raise ValueError(f"row {np.argmax(labels.mask)} of {name} is masked")
    values = np.asarray(labels)
    if values.dtype.kind in "US" and not isinstance(labels, np.ndarray | str):
        values = np.asarray(labels, object)  # or 1 and "1" would become one label
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1 or not len(values):
        raise ValueError(f"{name} must hold one label per row, not {labels!r:.60}")
    if n_rows is not None and len(values) != n_rows:
        raise ValueError(f"{name} has {counted(len(values), 'row')}, but {of} has {n_rows:,}")
    if values.dtype.kind in "fmM" and (is_absent := values != values).any():
        raise ValueError(f"row {np.argmax(is_absent)} of {name} is missing")
    return values


def coded(values: Array, name: str, sets_noise_apart: bool = False) -> Coded:
    if values.dtype.kind in "iu" and (found := _by_table(values, sets_noise_apart)):
        return found
    if values.dtype.kind in "OUST":
        codes, classes = _by_hashing(values, name)
    else:
        classes = np.unique(values)
        codes = np.searchsorted(classes, values).astype(np.int32)
    if sets_noise_apart and classes.dtype.kind in "ifO" and (is_noise := classes == -1).any():
        numbers = np.where(is_noise, -1, np.cumsum(~is_noise) - 1).astype(np.int32)
        return Coded(numbers[codes], classes[~is_noise])
    return Coded(codes, classes)


def _by_table(values: Array, sets_noise_apart: bool) -> Coded | None:
    """For whole numbers that lie close together."""
    dtype = _INT32 if values.dtype == _INT32 else _INT64
    numbers = values if is_ready(values, dtype) else values.astype(dtype)
    least, largest = kernel.ends(numbers)
    if largest - least >= len(values) + 1000 or (least < 0 and values.dtype.kind == "u"):
        return None
    codes, classes = kernel.code(numbers, least, largest - least + 1, sets_noise_apart)
    return Coded(codes, classes.astype(values.dtype))


def _by_hashing(values: Array, name: str) -> Coded:
    cells = values.tolist()
    distinct = list(dict.fromkeys(cells))
    if any(map(is_missing, distinct)):
        raise ValueError(f"row {[*map(is_missing, cells)].index(True)} of {name} is missing")
    try:
        distinct = sorted(distinct)
    except TypeError:
        distinct.sort(key=repr)
    numbers = {label: code for code, label in enumerate(distinct)}
    codes = np.fromiter(map(numbers.__getitem__, cells), np.int32, len(cells))
    return Coded(codes, np.fromiter(distinct, object, len(distinct)).astype(values.dtype))


def by_first_row(labels: Array) -> tuple[Labels, int]:
    """Numbers from 0 renumbered in the order of their first rows, and how many. Noise stays."""
    numbers = labels.astype(np.int32)
    return numbers, kernel.renumber(numbers)


def grouped(codes: Labels, k: int) -> tuple[Array, Array]:
    """The rows in the order of their codes, without noise, and where each code's rows start."""
    keys = (codes + 1).astype(np.min_scalar_type(k + 1))  # NumPy sorts short keys by radix
    ends = np.bincount(keys, minlength=k + 1).cumsum()
    return np.argsort(keys, kind="stable")[ends[0] :], ends - ends[0]


def components(n_nodes: int, ends: Array, other_ends: Array) -> Labels:
    """For each node of a graph, the lowest one that it is connected to."""
    roots = np.empty(n_nodes, np.int32)
    if n_nodes:
        paths.join_nodes(ends.astype(np.int64), other_ends.astype(np.int64), roots)
    return roots
