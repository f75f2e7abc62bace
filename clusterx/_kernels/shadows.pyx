"""Shadows, from each row's nearest two centres."""

from libc.stdint cimport int32_t

from clusterx._kernels.arrays cimport address_of


cdef void add_up(
    const int32_t* nearest, const double* distances, Py_ssize_t n, Py_ssize_t k, int32_t* labels,
    double* values, double* closeness, double* means,
) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef double near, far, total
    for i in range(n):
        labels[i], labels[n + i] = nearest[2 * i], nearest[2 * i + 1]
        near, far = distances[2 * i], distances[2 * i + 1]
        near = near / far if near < far else 1  # their sum might overflow
        values[i] = 2 * near / (1 + near)
        closeness[nearest[2 * i] * k + nearest[2 * i + 1]] += values[i]
        means[nearest[2 * i]] += 1
    for i in range(k):
        total = 0
        for j in range(k):
            total += closeness[i * k + j]
            closeness[i * k + j] = 1 if i == j else closeness[i * k + j] / max(means[i], 1)
        means[i] = total / means[i]


def sum_shadows(nearest, distances, labels, values, closeness, means):
    """`labels` gets the first and the second centres. The last two arrays start as zeros."""
    cdef Py_ssize_t n = len(values), k = len(means)
    cdef const void* arrays[6]
    for place, array in enumerate((nearest, distances, labels, values, closeness, means)):
        arrays[place] = address_of(array)
    with nogil:
        add_up(
            <const int32_t*>arrays[0], <const double*>arrays[1], n, k, <int32_t*>arrays[2],
            <double*>arrays[3], <double*>arrays[4], <double*>arrays[5],
        )
