"""k-means: the Python entry points. The design is in means/__init__.pxd."""

from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memset

from clusterx._kernels.arrays cimport address_of, doubles, int32s
from clusterx._kernels.entries cimport Dense, Partition, offered
from clusterx._kernels.means cimport state
from clusterx._kernels.means.cells cimport Layout
from clusterx._kernels.means.fit cimport Fit, fit_kmeans, new_fit, summarize_rows
from clusterx._kernels.means.minibatch cimport Means, follow_batches
from clusterx._kernels.means.points cimport Rows
from clusterx._kernels.means.predict cimport measure_rows, predict_nearest
from clusterx._kernels.means.screen cimport Screen
from clusterx._kernels.means.sparse_batches cimport follow_sparse_batches
from clusterx._kernels.means.state cimport Problem, State
from clusterx._kernels.runtime cimport Call, Monitor, Team, stop_with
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


cdef Problem read_settings(settings):
    cdef Problem problem
    memset(&problem, 0, sizeof(problem))
    problem.start, problem.refines = STARTS[settings.start], settings.refines
    problem.max_iter, problem.tol, problem.seed = settings.max_iter, settings.tol, settings.seed
    problem.heaviest = 1
    return problem


cdef bint ask(void* context, bint wants_utility) noexcept with gil:
    cdef State* own = <State*>context
    cdef Py_ssize_t n_bytes = own.rows.width * sizeof(double), j
    if own.team.signals.stopped:
        return False
    try:
        centers = [(<char*>own.book.centers[j].values)[:n_bytes] for j in range(own.book.n)]
        return (<object>own.problem.asked)(b"".join(centers), own.jitter, wants_utility)
    except BaseException as error:
        stop_with(own.team.signals, error)
        return False


cdef class FitCall(Call):
    """Fills `labels` and `centers`. Centres and inertia are in scaled units."""

    cdef Problem problem
    cdef Layout layout
    cdef Fit fit
    cdef bint may_copy_rows
    cdef object arrays

    def __init__(
        self, source, settings, given, Py_ssize_t n_starts, bint rounds_centers, centers, labels
    ):
        cdef Problem* problem = &self.problem
        self.arrays, self.may_copy_rows = (source, given, centers, labels), not source.is_memory_map
        self.fit = new_fit(int32s(labels), doubles(centers))
        problem[0] = read_settings(settings)
        problem.screen.rows = view_rows(source, &self.layout)
        problem.k, problem.n_starts, problem.heaviest = len(centers), n_starts, source.heaviest
        problem.is_spherical, problem.rounds_centers = source.factors is not None, rounds_centers
        if settings.least_shift is not None:
            problem.stops_by_shift = True
            problem.tol = settings.least_shift * source.scale * source.scale
        if given is not None:
            problem.given = doubles(given)

    cdef bint run(self, Team* team) noexcept nogil:
        return fit_kmeans(&self.problem, self.may_copy_rows, team, &self.fit) != state.NO_MEMORY

    def ask_elsewhere(self, asked, double[:, ::1] table):
        """The source then only has room for 2 k rows, and `asked` fills the table."""
        self.arrays, self.may_copy_rows = (self.arrays, asked, table), False
        self.problem.ask, self.problem.asked, self.problem.table = ask, <void*>asked, &table[0, 0]

    def fill_errors(self, errors):
        """Have the run also write each cluster's part of the inertia."""
        self.arrays, self.fit.errors = (self.arrays, errors), doubles(errors)

    def outcome(self):
        """Inertia, rounds, whether they converged, and 0 or the too few distinct rows."""
        self.check()
        return self.fit.inertia, self.fit.n_iter, self.fit.converged, self.fit.n_distinct


ctypedef packed struct Item:  # one of many tables, which lie end to end
    int64_t first_row
    int64_t n_rows
    int64_t first_center
    int64_t k
    int64_t n_starts
    double scale
    double inertia
    int64_t n_iter
    int64_t converged
    int64_t n_distinct


cdef class FitsCall(Call):
    """The same for a run of dense, unweighted tables, one after another. Fills in `items`."""

    cdef Problem problem
    cdef Item[::1] items
    cdef double[:, ::1] centers
    cdef int32_t[::1] labels
    cdef object source

    def __init__(self, source, settings, items, centers, labels):
        self.source, self.items, self.centers, self.labels = source, items, centers, labels
        self.problem = read_settings(settings)
        self.problem.screen.rows = view_rows(source, NULL)
        self.problem.rounds_centers = self.problem.screen.rows.is_float32

    cdef bint run(self, Team* team) noexcept nogil:
        cdef Problem problem
        cdef Rows* rows = &problem.screen.rows
        cdef Item* item
        cdef Py_ssize_t i
        cdef Fit fit
        for i in range(self.items.shape[0]):
            problem, item = self.problem, &self.items[i]
            problem.k, problem.n_starts = item.k, item.n_starts
            rows.values += item.first_row * rows.stride
            rows.n, rows.scale = item.n_rows, item.scale
            fit = new_fit(&self.labels[item.first_row], &self.centers[item.first_center, 0])
            if fit_kmeans(&problem, True, team, &fit) == state.NO_MEMORY:
                return False
            item.inertia, item.n_iter, item.converged = fit.inertia, fit.n_iter, fit.converged
            item.n_distinct = fit.n_distinct
        return True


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


def summarize(
    source, const double[:, ::1] centers, uint64_t jitter, bint wants_utility, double[:, ::1] table,
    Monitor monitor,
):
    """Add these rows' lines to a table of zeros: see means/remote.pxd."""
    cdef Layout layout
    cdef Problem problem
    cdef bint succeeded
    memset(&problem, 0, sizeof(problem))
    problem.screen.rows = view_rows(source, &layout)
    problem.k, problem.start, problem.given = centers.shape[0], state.GIVEN, &centers[0, 0]
    with nogil:
        succeeded = summarize_rows(&problem, jitter, wants_utility, &monitor.team, &table[0, 0])
    monitor.raise_if_stopped()
    if not succeeded:
        raise MemoryError


def follow(source, Py_ssize_t size, double[:, ::1] centers, double[::1] counts, Monitor monitor):
    """Update the centres and their counts, by batches from the source's subset.

    Return the last batch's inertia. For sparse rows, `centers` is transposed.
    """
    cdef Layout layout
    cdef Rows rows = view_rows(source, &layout)
    cdef Means means = Means(counts.shape[0], &centers[0, 0], &counts[0], 0)
    cdef bint succeeded
    with nogil:
        if rows.offsets == NULL:
            succeeded = follow_batches(rows, size, &means, &monitor.team)
        else:
            succeeded = follow_sparse_batches(rows, size, &means, &monitor.team)
    monitor.raise_if_stopped()
    if not succeeded:
        raise MemoryError
    return means.inertia


def squares_to(
    source, const double[:, ::1] centers, const int32_t[::1] labels, double[::1] squares,
    Monitor monitor,
):
    """Each row's squared distance to the centre that its label names."""
    cdef Layout layout
    cdef Rows rows = view_rows(source, &layout)
    cdef bint succeeded
    with nogil:
        succeeded = measure_rows(
            &rows, &centers[0, 0], centers.shape[0], &labels[0], &monitor.team, &squares[0]
        )
    monitor.raise_if_stopped()
    if not succeeded:
        raise MemoryError


cdef Rows rows_of(Dense rows, double scale, const double* weights) noexcept nogil:
    return Rows(
        <const char*>rows.values, rows.n, rows.width, round_up(rows.width, WIDE_LANES),
        rows.width * (4 if rows.is_float32 else 8), rows.is_float32, NULL, NULL, NULL, NULL, scale,
        NULL, weights,
    )


cdef bint fit_partition(Dense rows, Partition* own, Team* team) noexcept nogil:
    cdef Fit fit = new_fit(own.labels, own.centers)
    cdef Problem problem
    cdef bint succeeded
    memset(&problem, 0, sizeof(problem))
    problem.screen.rows, problem.rounds_centers = rows_of(
        rows, own.scale, own.weights
    ), rows.is_float32
    problem.k, problem.given, problem.heaviest = own.k, own.given, own.heaviest
    problem.start = state.PLUS_PLUS if own.given == NULL else state.GIVEN
    problem.n_starts, problem.refines, problem.seed = own.n_starts, own.refines, own.seed
    problem.max_iter, problem.tol = own.max_iter, own.tol
    succeeded = fit_kmeans(&problem, True, team, &fit) != state.NO_MEMORY
    own.inertia, own.n_iter, own.converged = fit.inertia, fit.n_iter, fit.converged
    own.n_distinct = fit.n_distinct
    return succeeded


cdef bint label_rows(Dense rows, Partition* own, double* squares, Team* team) noexcept nogil:
    cdef Screen screen
    screen.rows = rows_of(rows, own.scale, NULL)
    return predict_nearest(&screen, own.given, own.k, team, own.labels) and (
        squares == NULL or measure_rows(&screen.rows, own.given, own.k, own.labels, team, squares)
    )


FIT_PARTITION, LABEL_ROWS = offered(<void*>fit_partition), offered(<void*>label_rows)
