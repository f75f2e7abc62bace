"""k-means: the Python entry points. The design is in means/__init__.pxd."""

from libc.stdint cimport int32_t, int64_t, uint64_t

from clusterx._kernels.arrays cimport address_of
from clusterx._kernels.means cimport state
from clusterx._kernels.means.cells cimport Layout
from clusterx._kernels.means.fit cimport Fit, fit_kmeans
from clusterx._kernels.means.points cimport Rows
from clusterx._kernels.means.predict cimport predict_nearest
from clusterx._kernels.means.screen cimport Screen
from clusterx._kernels.means.state cimport Problem, Status
from clusterx._kernels.runtime cimport Monitor
from clusterx._kernels.vector cimport WIDE_LANES, round_up


cdef dict STARTS = {
    "given": state.GIVEN,
    "first": state.FIRST,
    "random": state.RANDOM,
    "k-means++": state.PLUS_PLUS,
    "maxmin": state.MAXMIN,
}


cdef Rows view_rows(source, Layout* layout):
    values = source.values
    dtype = values.dtype
    cdef Rows rows = Rows(
        values=<const char*>address_of(values),
        n=source.n_rows,
        width=source.width,
        padded=round_up(source.width, WIDE_LANES),
        stride=source.width * dtype.itemsize,
        is_float32=dtype.itemsize == 4,
        layout=NULL,
        indices=<const int64_t*>address_of(source.indices),
        offsets=<const int64_t*>address_of(source.offsets),
        subset=<const int64_t*>address_of(source.subset),
        scale=source.scale,
        factors=<const double*>address_of(source.factors),
        weights=<const double*>address_of(source.weights),
    )
    if source.needs_converting:
        layout[0] = Layout(ord(dtype.kind), dtype.itemsize, not dtype.isnative, values.strides[1])
        rows.layout, rows.stride, rows.is_float32 = layout, values.strides[0], False
    return rows


def fit(
    source, str start, const double[:, ::1] given, Py_ssize_t n_starts, bint refines,
    Py_ssize_t max_iter, double tol, uint64_t seed, bint rounds_centers, double[:, ::1] centers,
    int32_t[::1] labels, Monitor monitor,
):
    """Fill `labels` and `centers`. `given` is None unless the start is "given".

    Return the inertia, the rounds, whether they converged, and 0 or, if there are too few
    distinct rows, their number. Centres and inertia are in scaled units.
    """
    cdef Fit result = Fit(&labels[0], &centers[0, 0], 0, 0, 0, False, 0)
    cdef bint may_copy_rows = not source.is_memory_map
    cdef Layout layout
    cdef Problem problem
    cdef Status status
    problem.screen.rows = view_rows(source, &layout)
    problem.k, problem.start, problem.given = centers.shape[0], STARTS[start], NULL
    if given is not None:
        problem.given = &given[0, 0]
    problem.n_starts, problem.refines, problem.seed = n_starts, refines, seed
    problem.max_iter, problem.tol = max_iter, tol
    problem.is_spherical, problem.rounds_centers = source.factors is not None, rounds_centers
    problem.heaviest = source.heaviest
    with nogil:
        status = fit_kmeans(&problem, may_copy_rows, &monitor.team, &result)
    monitor.raise_if_stopped()
    if status == state.NO_MEMORY:
        raise MemoryError
    return result.inertia, result.n_iter, result.converged, result.n_distinct


def predict(source, const double[:, ::1] centers, int32_t[::1] labels, Monitor monitor):
    cdef Layout layout
    cdef Screen screen
    cdef bint succeeded
    screen.rows = view_rows(source, &layout)
    with nogil:
        succeeded = predict_nearest(
            &screen, &centers[0, 0], centers.shape[0], &monitor.team, &labels[0]
        )
    monitor.raise_if_stopped()
    if not succeeded:
        raise MemoryError
