"""Shadows, from each row's nearest two centres."""

from libc.stdint cimport int32_t


def sum_shadows(
    const int32_t[:, ::1] nearest, const double[:, ::1] distances, int32_t[:, ::1] labels,
    double[::1] values, double[:, ::1] closeness, double[::1] means,
):
    """`labels` gets the first and the second centres. The last two arrays start as zeros."""
    cdef Py_ssize_t k = means.shape[0], i, j
    cdef double near, far, total
    with nogil:
        for i in range(values.shape[0]):
            labels[0, i], labels[1, i] = nearest[i, 0], nearest[i, 1]
            near, far = distances[i, 0], distances[i, 1]
            near = near / far if near < far else 1  # their sum might overflow
            values[i] = 2 * near / (1 + near)
            closeness[nearest[i, 0], nearest[i, 1]] += values[i]
            means[nearest[i, 0]] += 1
        for i in range(k):
            total = 0
            for j in range(k):
                total += closeness[i, j]
                closeness[i, j] = 1 if i == j else closeness[i, j] / max(means[i], 1)
            means[i] = total / means[i]
