"""Tables that come as an iterator of chunks, and are read once."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from clusterx._base.cells import NamedCells
from clusterx._base.gate import Table, as_table, matched
from clusterx._base.job import Job


def checked_chunks(
    chunks: Iterator[Any], weights: Any, job: Job, takes_sparse: bool
) -> Iterator[Table]:
    """With the columns of the first. Those without rows are passed over."""
    if weights is not None:
        raise TypeError("weights cannot go with an iterator of chunks")
    first = None
    for number, chunk in enumerate(chunks):
        if getattr(chunk, "shape", (1,))[:1] != (0,):
            table = as_table(chunk, f"chunk {number}", job, takes_sparse=takes_sparse)
            first = first or (table.name, table.columns, table.width)
            yield matched(table, *first)
    if first is None:
        raise ValueError("X is empty: its iterator gave no rows")


def stacked(chunks: Iterator[Table], n_rows: int) -> Table:
    """The first chunks that have this many rows together, or all of them."""
    tables = []
    for table in chunks:
        # Copied, since an iterator may fill one buffer again and again.
        tables.append(table.take(np.arange(table.n_rows)))
        if (n_rows := n_rows - table.n_rows) <= 0:
            break
    if any(table.is_sparse for table in tables):
        from scipy import sparse

        parts = [
            sparse.csr_array(table.values[:3], table.values.shape)
            if table.is_sparse
            else table.values
            for table in tables
        ]
        values: Any = sparse.vstack([*map(sparse.csr_array, parts)])
    else:
        values = NamedCells(np.vstack([table.values for table in tables]), tables[0].columns)
    return as_table(values, "X", Job(1), takes_sparse=True)
