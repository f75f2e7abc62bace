"""Row lengths and unit rows, for the cosine and correlation families."""

import numpy as np

from clusterx import _kernels
from clusterx._base.cells import converted, row_blocks
from clusterx._base.gate import Table
from clusterx._base.job import Job
from clusterx._base.types import Array

_COST = 24  # per value, in multiply-adds


def _scale(
    values: Array, offsets: Array | None, centers: bool, out: Array | None, lengths: Array, job: Job
) -> None:
    _kernels.load("rows", values.itemsize).scale_rows(
        values.ravel(),
        offsets,
        centers,
        None if out is None else out.ravel(),
        lengths,
        job.sized(_COST * values.size),
    )


def _check_directions(table: Table, lengths: Array, centers: bool) -> None:
    if not lengths.all():
        fault = "is constant, so its correlation" if centers else "is all zeros, so its cosine"
        raise ValueError(f"row {np.argmin(lengths)} of {table.name} {fault} is undefined")


def unit_rows(table: Table, dtype: np.dtype[np.floating], centers: bool, job: Job) -> Array:
    """The rows scaled to length 1, centred first if asked. For sparse rows, their values."""
    if table.is_sparse:
        values, offsets = table.values.values.astype(dtype, copy=False), table.values.offsets
    else:
        values, offsets = converted(table.values, dtype), None
    is_copy = not table.is_sparse and values is not table.values
    out: Array = values if is_copy else np.empty_like(values)
    lengths = np.empty(table.n_rows)
    _scale(values, offsets, centers, out, lengths, job)
    _check_directions(table, lengths, centers)
    return out


def row_lengths(table: Table, job: Job) -> Array:
    """Euclidean lengths, none of them 0. A memory map is converted block by block."""
    lengths = np.empty(table.n_rows)
    if table.is_sparse:
        _scale(table.values.values, table.values.offsets, False, None, lengths, job)
    else:
        for rows in row_blocks(table.n_rows, table.width // 4 + 1):
            block = converted(table.values[rows], table.dtype)
            _scale(block, None, False, None, lengths[rows], job)
    _check_directions(table, lengths, False)
    return lengths
