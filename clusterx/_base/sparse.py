"""SciPy's sparse matrices, as the kernels read them."""

import sys
from typing import Any, NamedTuple

import numpy as np

from clusterx._base.cells import check_not_empty, float_type
from clusterx._base.types import Array


class SparseRows(NamedTuple):
    """Compressed rows, with sorted and distinct int64 indices."""

    values: Array
    indices: Array
    offsets: Array
    width: int

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.offsets) - 1, self.width

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.values.dtype

    def row_of(self, cell: int) -> int:
        return int(np.searchsorted(self.offsets, cell, side="right")) - 1

    def take(self, rows: Array) -> SparseRows:
        lengths = np.diff(self.offsets)[rows]
        offsets = np.concatenate([[0], np.cumsum(lengths)])
        cells = np.repeat(self.offsets[rows] - offsets[:-1], lengths) + np.arange(offsets[-1])
        return SparseRows(self.values[cells], self.indices[cells], offsets, self.width)

    def in_columns(self, columns: Array) -> SparseRows:
        """Renumbered by `columns`, which are sorted and include every column in use."""
        if len(columns) == self.width:
            return self
        if self.width > 8 * len(self.indices):
            indices = np.searchsorted(columns, self.indices)
        else:
            position = np.empty(self.width, np.int64)
            position[columns] = np.arange(len(columns))
            indices = position[self.indices]
        return self._replace(indices=indices, width=len(columns))


def columns_in_use(width: int, *indices: Array) -> Array:
    """The sorted, distinct columns among `indices`; column 0 if there are none."""
    if width > 8 * sum(map(len, indices)):
        columns: Array = np.unique(np.concatenate(indices))
    else:
        in_use = np.zeros(width, bool)
        for part in indices:
            in_use[part] = True
        columns = np.flatnonzero(in_use)
    return columns if len(columns) else np.zeros(1, np.int64)


def is_sparse(table: Any) -> bool:
    module = sys.modules.get("scipy.sparse")
    return module is not None and bool(module.issparse(table))


def sparse_rows(table: Any, name: str) -> SparseRows:
    """From any sparse format, or from a dense array. The input is left as it is."""
    from scipy.sparse import csr_array

    if table.ndim > 2:
        raise ValueError(f"{name} must have 1 or 2 dimensions, not shape {table.shape}")
    check_not_empty(table.shape, name)
    if table.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, not {table.dtype}")
    matrix = csr_array(table if table.ndim == 2 else table.reshape((-1, 1)))
    try:
        matrix.check_format(full_check=True)
    except ValueError as error:
        raise ValueError(f"{name} is not a valid sparse matrix: {error}") from None
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return SparseRows(
        np.ascontiguousarray(matrix.data, float_type(matrix.dtype)),
        np.ascontiguousarray(matrix.indices, np.int64),
        np.ascontiguousarray(matrix.indptr, np.int64),
        matrix.shape[1],
    )
