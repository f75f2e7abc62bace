"""Distances between small arrays in one kernel call: see _kernels/direct.pyx."""

import functools
from typing import Any

import numpy as np

from clusterx import _kernels
from clusterx._base.types import Array, Labels, TableLike
from clusterx._kernels import direct, store
from clusterx.distance import _recipes
from clusterx.distance.metrics import resolve

_OF_DIFFERENCES = ("euclidean", "sqeuclidean", "manhattan", "chebyshev", "canberra")
_FEW_ROWS = 32
_CLEAR_LEADS = {4: (1 + 1e-4, 1e-28), 8: (1 + 1e-9, 1e-280)}  # by itemsize: a factor, and a gap


@functools.lru_cache(256)
def measurer_for(
    metric: str | None, itemsize: int, width: int, is_similarity: bool = False
) -> direct.Measurer | None:
    if metric == "precomputed":
        return None
    name, dtype = resolve(metric), np.dtype(f"f{itemsize}")
    if not isinstance(name, str) or not (name in _OF_DIFFERENCES or _recipes.is_angle(name)):
        return None
    scales = _recipes.is_angle(name)
    recipe = _recipes.of_angles(name, width, dtype) if scales else _recipes.of_gaps(name, width)
    return direct.Measurer(
        lambda module: _kernels.load(module, itemsize),
        store,
        recipe._replace(is_similarity=is_similarity),
        _recipes.watchful(name, width, dtype) if name in _recipes.PASSING_ON_FAULTS else None,
        scales,
        "correlation" in name,
        _recipes.SAFE_TO_SQUARE[dtype],
    )


similarity_measurer_for = functools.partial(measurer_for, is_similarity=True)


@functools.lru_cache(256)
def source_for(metric: str, dtype: np.dtype[Any], width: int) -> tuple[Any, ...] | None:
    if metric not in _recipes.PASSING_ON_FAULTS:
        return None
    kind = _kernels.load("dense_pairs", dtype.itemsize).DensePairs
    return kind, _recipes.of_gaps(metric, width), *_recipes.SAFE_TO_SQUARE[dtype]


def plainly_nearest(X: TableLike, centers: Array) -> Labels | None:
    """For a few rows, which would not repay preparing the centres. None if it is close."""
    if type(X) is not np.ndarray or X.ndim != 2 or len(X) > _FEW_ROWS:
        return None
    found = direct.nearest(centers, 2, X, "sqeuclidean", None, measurer_for, None)
    if found is None:
        return None
    margin, least = _CLEAR_LEADS[X.itemsize]
    if all(near * margin + least < far for near, far in found[1].tolist()):
        labels: Labels = found[0][:, 0].copy()
        return labels
    return None
