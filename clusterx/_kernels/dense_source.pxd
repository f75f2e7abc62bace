# The source of dense rows, for the k-d tree searches that share its metric and its rows.

from libc.stdint cimport int64_t

from clusterx._kernels.metrics cimport Metric
from clusterx._kernels.pairs cimport Pairs
from clusterx._kernels.vector cimport real


ctypedef struct Source:
    Pairs pairs
    Metric metric
    bint is_euclidean  # or its square
    const real* x  # n_rows x width
    const real* y  # n_columns x width
    const int64_t* picked  # the rows of y in use, or NULL for all
    real* panels  # all of y, or NULL to pack tile by tile


cdef inline const real* column_row(const Source* source, Py_ssize_t column) noexcept nogil:
    if source.picked != NULL:
        column = source.picked[column]
    return source.y + column * source.metric.width
