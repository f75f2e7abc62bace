"""What comparing two labellings needs beyond NumPy."""

from libc.math cimport floor, log
from libc.stdint cimport int32_t, int64_t

from clusterx._kernels.runtime cimport Monitor, should_stop


ctypedef fused Label:
    int32_t
    int64_t

ctypedef fused OtherLabel:
    int32_t
    int64_t

cdef double NEGLIGIBLE = 1e-18  # next to the likeliest overlap


def count_cells(
    const Label[::1] first, const OtherLabel[::1] second, int64_t[:, ::1] table, lows,
    Monitor monitor,
):
    """Labels count from `lows`, and must lie within the table."""
    cdef int64_t low = lows[0], other_low = lows[1]
    cdef Py_ssize_t i
    with nogil:
        for i in range(first.shape[0]):
            table[first[i] - low, second[i] - other_low] += 1
            if i & 0xfffff == 0xfffff and should_stop(&monitor.team):
                break
    monitor.raise_if_stopped()


cdef inline double information(double overlap, double a, double b, double n) noexcept nogil:
    return overlap / n * log(overlap * n / (a * b)) if overlap > 0 else 0


cdef double expect_cell(double a, double b, double n) noexcept nogil:
    """Over the hypergeometric overlap of two clusters, outwards from its mode."""
    cdef double mode = floor((a + 1) * (b + 1) / (n + 2)), rest = n - a - b
    cdef double total = 1, expected = information(mode, a, b, n), overlap = mode, chance = 1
    while overlap < min(a, b) and chance > NEGLIGIBLE:
        chance *= (a - overlap) * (b - overlap) / ((overlap + 1) * (rest + overlap + 1))
        overlap += 1
        total, expected = total + chance, expected + chance * information(overlap, a, b, n)
    overlap, chance = mode, 1
    while overlap > max(-rest, 0) and chance > NEGLIGIBLE:
        chance *= overlap * (rest + overlap) / ((a - overlap + 1) * (b - overlap + 1))
        overlap -= 1
        total, expected = total + chance, expected + chance * information(overlap, a, b, n)
    return expected / total


def expected_information(
    const int64_t[::1] sizes, const int64_t[::1] counts, const int64_t[::1] other_sizes,
    const int64_t[::1] other_counts, double n, Monitor monitor,
):
    """Of random labellings with these distinct cluster sizes (Vinh, Epps and Bailey 2010)."""
    cdef double total = 0
    cdef Py_ssize_t i, j
    with nogil:
        for i in range(sizes.shape[0]):
            for j in range(0 if should_stop(&monitor.team) else other_sizes.shape[0]):
                total += expect_cell(sizes[i], other_sizes[j], n) * counts[i] * other_counts[j]
    monitor.raise_if_stopped()
    return total
