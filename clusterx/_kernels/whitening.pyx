"""The passes by column that Mahalanobis distance needs, on contiguous float64 tables."""

from libc.math cimport fabs, hypot, sqrt
from numpy cimport NPY_FLOAT64, import_array, ndarray

from clusterx._kernels.arrays cimport doubles
from clusterx._kernels.plain cimport new_array


import_array()


def centered(ndarray rows not None):
    """The mean, the rows about it, and how far each column reaches from it."""
    cdef Py_ssize_t n = rows.shape[0], width = rows.shape[1], row, column
    found = [new_array(width, -1, NPY_FLOAT64), new_array(n, width, NPY_FLOAT64)]
    found.append(new_array(width, -1, NPY_FLOAT64))
    cdef const double* values = doubles(rows)
    cdef double* center = doubles(found[0])
    cdef double* gaps = doubles(found[1])
    cdef double* reach = doubles(found[2])
    with nogil:
        for column in range(width):
            center[column] = reach[column] = 0
        for row in range(n):  # from the first row on, a constant column is exactly 0
            for column in range(width):
                center[column] += values[row * width + column] - values[column]
        for column in range(width):
            center[column] = values[column] + center[column] / n
        for row in range(n):
            for column in range(width):
                gaps[row * width + column] = values[row * width + column] - center[column]
                reach[column] = max(reach[column], fabs(gaps[row * width + column]))
    return found


def scaled_columns(ndarray rows not None, units):
    """One to a row, each over its unit."""
    cdef Py_ssize_t n = rows.shape[0], width = rows.shape[1], first = 0, row, column
    columns = new_array(width, n, NPY_FLOAT64)
    cdef const double* values = doubles(rows)
    cdef const double* divisors = doubles(units)
    cdef double* out = doubles(columns)
    with nogil:
        while first < n:
            for column in range(width):
                for row in range(first, min(first + 64, n)):
                    out[column * n + row] = values[row * width + column] / divisors[column]
            first += 64
    return columns


def split(ndarray scatter not None, double count):
    """The deviations and the correlations of scatter / count."""
    cdef Py_ssize_t width = scatter.shape[0], row, column
    found = new_array(width, -1, NPY_FLOAT64), new_array(width, width, NPY_FLOAT64)
    cdef const double* entries = doubles(scatter)
    cdef double* deviations = doubles(found[0])
    cdef double* correlations = doubles(found[1])
    for row in range(width):
        deviations[row] = sqrt(entries[row * (width + 1)] / count)
    for row in range(width):
        for column in range(width):
            correlations[row * width + column] = (
                entries[row * width + column] / count / deviations[column] / deviations[row]
            )
    return found


def longest_sum(ndarray whitening not None, reach):
    """A bound on the length of a whitened row, were no term to cancel another."""
    cdef Py_ssize_t width = whitening.shape[0], axis, column
    cdef const double* factors = doubles(whitening)
    cdef const double* largest = doubles(reach)
    cdef double length = 0, along
    for axis in range(width):
        along = 0
        for column in range(width):
            along += fabs(factors[axis * width + column]) * largest[column]
        length = hypot(length, along)
    return length
