"""The Python face of the tile engine."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from clusterx import _kernels
from clusterx._base.job import Job
from clusterx._base.types import Array
from clusterx._kernels import direct, store
from clusterx._kernels.records import quick

_COST_TO_PACK = 24  # per cell, in multiply-adds
_COST_TO_MIRROR = 100  # a cheaper distance is computed faster than it is copied across


@quick
class Recipe(NamedTuple):
    """How the kernel turns two prepared rows into a distance: see _kernels/metrics.pxd."""

    sum: str
    n_values: int
    finish: str = "plain"
    exponent: float = 2
    divisor: float = 1
    redo: str = "never"
    least_trusted: float = 0
    most_trusted: float = math.inf
    n_mask_words: int = 0
    rescales_missing: bool = False
    if_unused: float = math.nan
    is_similarity: bool = False
    watches: bool = False
    parameters: Array | None = None


@quick
class Prepared(NamedTuple):
    """Two tables as a metric needs them. They are one array if the tables were."""

    x: Array
    y: Array
    recipe: Recipe


@quick
class Pairs(NamedTuple):
    """A source of tiles, for any consumer."""

    source: Any
    n_rows: int
    n_columns: int
    dtype: np.dtype[Any]  # of results; the source may compute in more precision
    is_symmetric: bool
    may_be_nan: bool = False
    largest: float | None = None  # of the distances, if known
    prepared: Prepared | None = None  # for dense rows

    @property
    def pair_cost(self) -> float:
        """In multiply-adds, roughly."""
        return store.pair_cost(self.source)


def dense_pairs(prepared: Prepared, dtype: np.dtype[Any], job: Job) -> Pairs:
    x, y, recipe = prepared
    kernel = _kernels.load("dense_pairs", x.itemsize)
    source = kernel.DensePairs(x, y, recipe, job.sized(_COST_TO_PACK * y.size))
    may_be_nan = recipe.n_mask_words > 0 or recipe.sum == "capped_gaps_over_use"
    return Pairs(source, len(x), len(y), dtype, x is y, may_be_nan, None, prepared)


def store_pairs(pairs: Pairs, out: Array, job: Job) -> None:
    """Fill a contiguous array: in condensed order if it is 1-D, or else with its first rows."""
    # A lone row still pays for packing the other side.
    n_pairs = out.size + 8 * max(pairs.n_rows, pairs.n_columns)
    job.sized(n_pairs * ((cost := pairs.pair_cost) + store.store_cost))
    mirrors = (
        pairs.is_symmetric and cost >= _COST_TO_MIRROR and out.shape == (pairs.n_rows, pairs.n_rows)
    )
    store.store_pairs(pairs.source, out, out.ndim == 1, out.ndim == 1 or mirrors, job)
    if mirrors:
        _kernels.load("condensed", out.itemsize).mirror(out, job.sized(store.store_cost * out.size))


@functools.lru_cache(256)
def _multiplier_for(metric: None, itemsize: int, width: int) -> direct.Measurer:
    load = functools.partial(_kernels.load, itemsize=itemsize)
    return direct.Measurer(load, store, Recipe("products", 0), None, False, False, (0, math.inf))


def row_products(x: Array, y: Array, job: Job) -> Array:
    """``x @ y.T`` such that, unlike with BLAS, a row's bits do not depend on the other rows."""
    if (found := direct.distances(x, y, None, False, None, _multiplier_for)) is not None:
        return found
    out = np.empty((len(x), len(y)), x.dtype)
    prepared = Prepared(x, y, Recipe("products", x.shape[1]))
    store_pairs(dense_pairs(prepared, x.dtype, job), out, job)
    return out
