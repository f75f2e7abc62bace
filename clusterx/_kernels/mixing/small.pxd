# The survey and a fit from given labels in one step, for a small table: see plain.pxd.

from libc.stdint cimport int32_t, int64_t

from clusterx._kernels.mixing.em cimport Options
from clusterx._kernels.mixing.fit cimport Fit, fit_mixture
from clusterx._kernels.mixing.maximize cimport Prior
from clusterx._kernels.mixing.medians cimport find_medians
from clusterx._kernels.mixing.model cimport FITTED, Rows, new_doubles
from clusterx._kernels.mixing.survey cimport find_moments, least_share, varies
from clusterx._kernels.plain cimport Alone
from clusterx._kernels.runtime cimport allocate_zeros


cdef inline const int32_t* checked_labels(
    const void* given, bint is_short, Py_ssize_t n, Py_ssize_t k, Alone* call
) noexcept nogil:
    """NULL unless they are 0 to k - 1, each with a row."""
    cdef int32_t* labels = <int32_t*>allocate_zeros(&call.arena, n + k, sizeof(int32_t))
    cdef Py_ssize_t n_found = 0, row
    cdef int64_t label
    for row in range(0 if call.arena.failed else n):
        label = (<const int32_t*>given)[row] if is_short else (<const int64_t*>given)[row]
        if not 0 <= label < k:
            return NULL
        if not labels[n + label]:
            labels[n + label], n_found = True, n_found + 1
        labels[row] = <int32_t>label
    return labels if n_found == k else NULL


cdef inline bint fit_in_one_step(
    Fit* fit, Rows rows, Py_ssize_t sampled_step, double suspect_share, Options options, Alone* call
) noexcept nogil:
    """False unless every column counts and the fit succeeds. It writes the rows' origin."""
    cdef Py_ssize_t d = rows.width, n_bytes = d * (4 if rows.is_float32 else 8), i
    cdef double* variances = new_doubles(&call.arena, d + 2 * d * d)
    cdef double* covariance = variances + d
    if call.arena.failed or fit.labels == NULL:
        return False
    find_medians(
        rows.values, (rows.n - 1) // sampled_step + 1, d, sampled_step * n_bytes, rows.is_float32,
        rows.scale, <double*>rows.origin,
    )
    if not find_moments(&rows, d, True, &call.team, variances, covariance):
        return False
    for i in range(d):
        variances[i] = covariance[i * (d + 1)]
        if not varies(variances[i], rows.origin[i]):
            return False
    if least_share(covariance, d, covariance + d * d, &call.team) < suspect_share:
        return False
    options.variances, fit.options, fit.prior = variances, &options, Prior(0, NULL, 0, 0, NULL, 0)
    fit.rows = fit.sample = &rows
    fit.n_starts, fit.is_given = 1, True
    fit_mixture(fit, &call.team)
    return fit.outcome.status == FITTED
