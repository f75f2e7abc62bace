# What is asked of a table's columns before a fit.

from libc.float cimport DBL_EPSILON
from libc.math cimport fabs, sqrt

from clusterx._kernels.mixing.matrices cimport invert_root
from clusterx._kernels.mixing.model cimport (
    IDENTITY, VARYING, Model, Rows, Statistics, copy_doubles, model_of, new_statistics,
)
from clusterx._kernels.mixing.passes cimport Pass, Start, open_pass, sum_start
from clusterx._kernels.runtime cimport Arena, Team, release


cdef inline bint find_moments(
    const Rows* rows, Py_ssize_t d, bint is_full, Team* team, double* mean, double* second
) noexcept nogil:
    """The mean, and the covariance or its diagonal. Return False if memory ran out."""
    cdef Model model = model_of(1, d, VARYING, VARYING, VARYING if is_full else IDENTITY)
    cdef Arena arena = Arena(NULL, False)
    cdef Statistics found = new_statistics(&model, &arena)
    cdef Pass sweep
    cdef Py_ssize_t i
    open_pass(&sweep, &model, rows, True, team, &arena)
    if not arena.failed:
        sum_start(&sweep, Start(NULL, NULL, NULL), &found)
        copy_doubles(mean, found.means, d)
        for i in range(model.size):
            second[i] = found.scatters[i] / found.counts[0]
    release(&arena)
    return not arena.failed


cdef inline bint varies(double variance, double origin) noexcept nogil:
    """Beyond rounding."""
    return sqrt(max(variance, 0)) > 4 * DBL_EPSILON * fabs(origin)


cdef inline double least_share(
    const double* covariance, Py_ssize_t d, double* factor, Team* team
) noexcept nogil:
    """The least share of a column's variance that those before it leave; 0 within rounding.

    `factor` is left with the inverse of the Cholesky factor.
    """
    cdef double log_determinant
    cdef double least = invert_root(covariance, d, factor, &log_determinant, team)
    cdef Py_ssize_t axis, i
    for axis in range(d if least else 0):
        i = axis * (d + 1)
        least = min(least, 1 / (factor[i] * covariance[i] * factor[i]))
    return least
