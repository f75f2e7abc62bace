"""Distances between small arrays in one kernel call: see _kernels/direct.pyx."""

import functools

import numpy as np

from clusterx import _kernels
from clusterx._kernels import direct, store
from clusterx.distance import _recipes
from clusterx.distance.metrics import resolve

_OF_DIFFERENCES = ("euclidean", "sqeuclidean", "manhattan", "chebyshev", "canberra")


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
