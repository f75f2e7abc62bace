"""The one neighbour search, by a k-d tree or by tiles."""

import math
from typing import Any

import numpy as np

from clusterx import _kernels
from clusterx._base import machine
from clusterx._base.gate import Table
from clusterx._base.job import Job
from clusterx._base.memory import ALWAYS_FITS, check_fits
from clusterx._base.types import Array, Labels
from clusterx._kernels import direct, store
from clusterx.distance._direct import measurer_for
from clusterx.distance._engine import Pairs
from clusterx.distance._items import Items, check_squares, sweep_cost
from clusterx.distance._screening import screened
from clusterx.distance._twins import without_twins

MAX_ROWS = 2**31 - 128
_MOST_TREE_COLUMNS = 32
_FEW_COLUMNS = 128
_FEW_CELLS = 1 << 14
_TREE_SUMS = ("squares", "gaps", "largest_gap")
_BUILD_COST = 150  # queries by tiles that take as long as building a tree
_SQUARE_RANGE = {4: (1e-9, 1e14), 8: (1e-120, 1e140)}  # of a table's largest magnitude


def suits_tree(pairs: Pairs, *sides: Items, more_columns: float = 0) -> bool:
    """A tree prunes once there are enough rows to split each column a few times."""
    if pairs.n_columns <= _FEW_COLUMNS or pairs.prepared is None:
        return False
    recipe = pairs.prepared.recipe
    is_repaid = pairs.n_rows >= min(_BUILD_COST, pairs.n_columns)
    if recipe.sum not in _TREE_SUMS or recipe.n_mask_words or not is_repaid:
        return False
    low, high = _SQUARE_RANGE[pairs.prepared.y.itemsize]
    tables = [side.data for side in sides if isinstance(side.data, Table)]
    if recipe.redo == "scaled_powers" and not low < max(table.largest for table in tables) < high:
        return False
    if recipe.redo != "scaled_powers" and max(table.largest for table in tables) > high:
        return False
    most_columns = 0.7 * math.log2(pairs.n_columns) + more_columns
    return recipe.n_values <= min(most_columns, _MOST_TREE_COLUMNS)


def _check_size(pairs: Pairs) -> None:
    if pairs.n_columns > MAX_ROWS:
        raise ValueError(f"X has {pairs.n_columns:,} rows, and the limit is {MAX_ROWS:,}")


def check_room(pairs: Pairs, k: int) -> None:
    n_bytes = pairs.n_rows * k * (4 + store.itemsize(pairs.source))
    check_fits(n_bytes, "The neighbours", "Search blocks of queries.")


def _work(pairs: Pairs, by_tree: bool) -> float:
    return (
        2000 * (pairs.n_rows + pairs.n_columns)
        if by_tree
        else sweep_cost(pairs) * (1 + 8 / pairs.n_rows) + 100 * pairs.n_rows
    )


def _new_tree(pairs: Pairs, job: Job) -> object:
    kernel = _kernels.load("nearest", store.itemsize(pairs.source))
    return kernel.Tree(pairs.source, job.sized(_work(pairs, True)))


class KeptTree:
    """For the rows of a fitted model: built once enough queries have come, and never stored."""

    def __init__(self) -> None:
        self._n_queries = 0
        self._kept: tuple[object, object] = None, None

    def __reduce__(self) -> tuple[Any, ...]:
        return KeptTree, ()

    def serving(self, pairs: Pairs, items: Items, others: Items, job: Job) -> object:
        self._n_queries += pairs.n_rows
        if not (
            pairs.prepared and suits_tree(pairs._replace(n_rows=self._n_queries), items, others)
        ):
            return None
        rows = pairs.prepared.y  # whose precision may follow the queries'
        key, kept = (rows.shape, rows[:: len(rows) // 8].tobytes()), self._kept
        if kept[0] != key:
            kept = self._kept = key, _new_tree(pairs, job)
        return kept[1]


def nearest_columns(
    pairs: Pairs, k: int, is_mutual: bool, job: Job, tree: object = None
) -> tuple[Labels, Array]:
    indices = np.empty((pairs.n_rows, k), np.int32)
    distances = np.empty((pairs.n_rows, k), f"f{store.itemsize(pairs.source)}")
    job.sized(_work(pairs, tree is not None) + 100 * k * pairs.n_rows)
    kernel = _kernels.load("nearest", distances.itemsize)
    kernel.nearest_columns(pairs.source, tree, is_mutual, indices, distances, job)
    return indices, distances


def _by_tiles(pairs: Pairs, k: int, is_mutual: bool, job: Job) -> tuple[Labels, Array]:
    found = screened(pairs, k, is_mutual, nearest_columns, job)
    return found or nearest_columns(pairs, k, is_mutual, job)


def nearest_in(
    pairs: Pairs, items: Items, others: Items, k: int, job: Job, kept: KeptTree | None = None
) -> tuple[Labels, Array]:
    """The k nearest columns, by (distance, index). If `others` is `items`, not the row itself."""
    _check_size(pairs)
    check_room(pairs, k)
    tree, is_mutual = None, others is items
    if kept is not None:
        tree = kept.serving(pairs, items, others, job)
    elif suits_tree(pairs, items, others):
        tree = _new_tree(pairs, job)
    if tree is not None:
        indices, distances = nearest_columns(pairs, k, is_mutual, job, tree)
    elif fewer := without_twins(pairs, k + is_mutual, is_mutual, job):
        indices, distances = _by_tiles(fewer[0], k, is_mutual, job)
        indices = fewer[2].rows.astype(np.int32)[indices][fewer[1].places]
        distances = distances[fewer[1].places]
    else:
        indices, distances = _by_tiles(pairs, k, is_mutual, job)
    farthest = int(distances[:, -1].argmax())
    if not distances[farthest, -1] < math.inf:
        row = items.name_row(farthest)
        raise ValueError(f"{row} has no usable column in common with the others, or is too far out")
    return indices, distances


def _in_one_step(
    items: Items, others: Items, k: int, n_others: int | None, job: Job
) -> tuple[Labels, Array] | None:
    x, y = items.dense_table, others.dense_table
    if not (x and y and x.dtype == y.dtype) or job.counts_steps:
        return None
    rows, queries = y.values[:n_others], x.values
    if rows.dtype.kind == queries.dtype.kind == "f" and rows.size + queries.size <= _FEW_CELLS:
        rows, queries = rows.astype(x.dtype, copy=False), queries.astype(x.dtype, copy=False)
    if rows.dtype != x.dtype:
        return None
    check_squares(items, others)
    found: tuple[Labels, Array] | None = direct.nearest(
        rows, k, None if others is items else queries, items.metric, None, measurer_for, None
    )
    return found


def nearest_among(
    items: Items,
    others: Items,
    job: Job,
    k: int = 1,
    n_others: int | None = None,
    kept: KeptTree | None = None,
) -> tuple[Labels, Array]:
    """Each item's k nearest others, or among the first `n_others`, and the distances to them."""
    if kept is None and (found := _in_one_step(items, others, k, n_others, job)):
        return found
    pairs = items.pairs_to(others, job)
    if n_others is not None and n_others < pairs.n_columns:
        store.keep_first_columns(pairs.source, n_others, job)
        pairs = pairs._replace(n_columns=n_others)
    return nearest_in(pairs, items, others, k, job, kept)


def core_distances(pairs: Pairs, items: Items, min_samples: int, job: Job) -> Array:
    """To each row's `min_samples`-th nearest row, counting itself."""
    if min_samples == 1:
        return np.zeros(items.n_rows)
    with job.uncounted():
        found = _in_one_step(items, items, min_samples - 1, None, job)
        return (found or nearest_in(pairs, items, items, min_samples - 1, job))[1][:, -1].copy()


def within(
    pairs: Pairs, items: Items, others: Items, radius: float, job: Job
) -> tuple[Labels, Array, Array]:
    """The columns no farther than `radius`, in compressed rows."""
    _check_size(pairs)
    itemsize, by_tree = store.itemsize(pairs.source), suits_tree(pairs, items, others)
    entry_bytes, most = 4 + itemsize, math.inf
    if pairs.n_rows * pairs.n_columns * entry_bytes > ALWAYS_FITS:
        most = machine.available_memory() / entry_bytes
    offsets, found = np.zeros(pairs.n_rows + 1, np.int64), []

    def make_room() -> list[Array]:
        n_found = int(np.cumsum(offsets, out=offsets)[-1])
        if n_found > most:
            raise MemoryError(
                f"The neighbours need over {n_found * entry_bytes / 1e9:,.1f} GB, which is more "
                "than is available. Use a smaller radius, or search blocks of queries."
            )
        found.extend([np.empty(n_found, np.int32), np.empty(n_found, f"f{itemsize}")])
        return found

    with np.errstate(over="ignore"):
        limit = np.array(radius, f"f{itemsize}")
    limit = np.nextafter(limit, limit.dtype.type(0)) if float(limit) > radius else limit
    job.sized(_work(pairs, by_tree))
    _kernels.load("nearest", itemsize).list_within(
        pairs.source, by_tree, others is items, float(limit), most, offsets, make_room, job
    )
    return found[0], found[1], offsets
