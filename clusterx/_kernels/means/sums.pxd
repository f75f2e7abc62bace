# Rows to sums, and sums to centres.
#
# Only rows that moved are added and taken away. Each sum carries its rounding error, so that
# nothing is left behind by a huge row that passes through, and no origin needs subtracting.

from libc.math cimport sqrt
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy, memset

from clusterx._kernels.means.points cimport (
    Center, General, Narrow, Row, Rows, Shape, Sum, add_to, add_wide, are_long, are_narrow,
    note_length, prefetch_row, row_at, rows_as, squared_distance, value_at, values_from, weight_of,
)
from clusterx._kernels.means.state cimport Cluster, Problem, State, Tally, coincidence, run_over
from clusterx._kernels.runtime cimport Worker, should_stop
from clusterx._kernels.vector cimport (
    WIDE_LANES, ceil_div, lowest_bit, prefetch, wide, wide_fmadd, wide_load, wide_round_to_float,
    wide_splat, wide_store, wide_sum,
)


cdef enum:
    BATCH_WORDS = 16  # of the bit map
    ROWS_AHEAD = 24


cdef inline void add_row(
    Shape* shape, State* state, Py_ssize_t place, const Row* row, double weight,
    const void* following,
) noexcept nogil:
    """A negative weight takes the row away. A following long row is fetched meanwhile."""
    cdef Py_ssize_t padded = WIDE_LANES if Shape is Narrow else state.rows.padded, i
    cdef double* high = state.sums + 2 * place * padded
    cdef double* low = high + padded
    cdef Tally* tally = state.tallies + place
    cdef Sum total
    if Shape is Narrow:
        tally.weight.high += weight
    else:
        add_to(&tally.weight, weight)
    tally.count += 1 if weight > 0 else -1
    tally.is_new = True
    if row.indices == NULL:
        for i in range(padded // WIDE_LANES):
            if following != NULL:
                prefetch(<const char*>following + i * WIDE_LANES * (4 if row.is_float32 else 8))
            add_wide(
                high + i * WIDE_LANES, low + i * WIDE_LANES,
                values_from(row, i * WIDE_LANES) * wide_splat(weight),
            )
    else:
        for i in range(row.n_values):
            total = Sum(high[row.indices[i]], low[row.indices[i]])
            add_to(&total, value_at(row, i) * weight)
            high[row.indices[i]], low[row.indices[i]] = total.high, total.low


cdef inline void add_moved(
    Shape* shape, State* state, Py_ssize_t index, Worker* worker
) noexcept nogil:
    """One stripe's moved rows, for one share of the clusters."""
    cdef Rows rows = rows_as(shape, state.rows)
    cdef Py_ssize_t stripe = index // state.n_shares, share = index % state.n_shares
    cdef Py_ssize_t n_words = ceil_div(rows.n, 64), places = stripe * state.stripe_places
    cdef Py_ssize_t word = stripe * n_words // state.n_stripes
    cdef Py_ssize_t end = (stripe + 1) * n_words // state.n_stripes, n_rows, i
    cdef int32_t first = <int32_t>(share * state.capacity // state.n_shares), label, row_index
    cdef int32_t last = <int32_t>((share + 1) * state.capacity // state.n_shares - 1)
    cdef double* scratch = state.scratches[worker.slot].tile.scratch
    cdef int32_t[64 * (BATCH_WORDS + 1)] batch
    cdef uint64_t bits
    cdef bint joins, leaves
    cdef const void* following = NULL
    cdef double weight
    cdef Row row
    while word < end:
        n_rows = 0
        while word < end and n_rows < 64 * BATCH_WORDS:
            bits = state.moved[word]
            while bits:
                batch[n_rows] = <int32_t>(64 * word + lowest_bit(bits))
                bits &= bits - 1
                n_rows += 1
            word += 1
        for i in range(n_rows):
            row_index = batch[min(i + ROWS_AHEAD, n_rows - 1)]
            prefetch_row(&rows, row_index)
            prefetch(state.labels + row_index)
            prefetch(state.other_labels + row_index)
            row_index = batch[i]
            label = state.labels[row_index]
            joins = first <= label <= last
            leaves = first <= state.other_labels[row_index] <= last
            if joins or leaves:
                row = row_at(&rows, row_index, scratch)
                weight = weight_of(&rows, row_index)
                if Shape is General and are_long(&rows):
                    following = row_at(&rows, batch[min(i + 1, n_rows - 1)], NULL).values
                if joins:
                    add_row(shape, state, places + label, &row, weight, following)
                if leaves:
                    label = state.other_labels[row_index]
                    add_row(shape, state, places + label, &row, -weight, following)
        if word < end and should_stop(&worker.alone):
            return


cdef inline void add_task(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    if are_narrow((<State*>context).rows):
        add_moved(<Narrow*>NULL, <State*>context, index, worker)
    else:
        add_moved(<General*>NULL, <State*>context, index, worker)


cdef inline void update_sums(State* state, Py_ssize_t n_moved) noexcept nogil:
    cdef Py_ssize_t j, stripe
    if n_moved == 0:
        return
    run_over(
        state, add_task, state.n_stripes * state.n_shares, n_moved * (state.rows.width + 64.0)
    )
    memset(state.moved, 0, ceil_div(state.rows.n, 64) * sizeof(uint64_t))
    state.is_measured = False
    for j in range(state.book.n):
        state.clusters[j].count = 0
        for stripe in range(state.n_stripes):
            state.clusters[j].count += state.tallies[stripe * state.stripe_places + j].count


cdef inline double to_unit_length(double* values, Py_ssize_t padded) noexcept nogil:
    """Return the length before."""
    cdef wide squares = wide_splat(0), part
    cdef Py_ssize_t i
    cdef double length
    for i in range(padded // WIDE_LANES):
        part = wide_load(values + i * WIDE_LANES)
        squares = wide_fmadd(part, part, squares)
    length = sqrt(wide_sum(squares))
    if length > 0:
        for i in range(padded):
            values[i] /= length
    return length


cdef inline double set_center(State* state, Py_ssize_t j, double* values) noexcept nogil:
    """Every change of a centre comes through here. Return the squared distance it moved."""
    cdef const Problem* problem = state.problem
    cdef Center* center = state.book.centers + j
    cdef Py_ssize_t padded = state.rows.padded, i
    cdef wide scale = wide_splat(state.rows.scale), unscale = wide_splat(1 / state.rows.scale)
    cdef Row row = Row(values, NULL, padded, 1, False)
    cdef double square
    if problem.rounds_centers:
        for i in range(padded // WIDE_LANES):
            wide_store(
                values + i * WIDE_LANES,
                wide_round_to_float(wide_load(values + i * WIDE_LANES) * unscale) * scale,
            )
    square = squared_distance(&row, center)
    memcpy(center.values, values, padded * sizeof(double))
    note_length(center, state.rows)
    state.clusters[j].drift += sqrt(square)
    return square


cdef inline void divide(
    double* high, const double* low, double weight, Py_ssize_t padded
) noexcept nogil:
    """With one correction, so that the mean of equal rows is that row."""
    cdef wide divisor = wide_splat(weight), inverse = wide_splat(1 / weight), total, mean, upper
    cdef Py_ssize_t i
    for i in range(padded // WIDE_LANES):
        total = wide_load(high + i * WIDE_LANES)
        mean = (total + wide_load(low + i * WIDE_LANES)) * inverse
        # Veltkamp's split: each half times a count below 2^26 is exact.
        upper = mean * wide_splat(134217729)
        upper = upper - (upper - mean)
        total = total - upper * divisor - (mean - upper) * divisor
        mean = mean + (total + wide_load(low + i * WIDE_LANES)) * inverse
        wide_store(high + i * WIDE_LANES, mean)


cdef inline void move_center(State* state, Py_ssize_t j, double* high) noexcept nogil:
    cdef Py_ssize_t padded = state.rows.padded, stripe, i
    cdef Cluster* cluster = state.clusters + j
    cdef double* low = high + padded
    cdef const double* sums
    cdef Tally* tally
    cdef Sum weight = Sum(0, 0)
    cdef bint is_new = False
    cdef double square
    cluster.gain = 0
    for stripe in range(state.n_stripes):
        tally = state.tallies + stripe * state.stripe_places + j
        is_new |= tally.is_new
        tally.is_new = False
        add_to(&weight, tally.weight.high)
        weight.low += tally.weight.low
    if not is_new or cluster.count == 0 or not weight.high + weight.low > 0:
        return
    memcpy(high, state.sums + 2 * j * padded, 2 * padded * sizeof(double))
    for stripe in range(1, state.n_stripes):
        sums = state.sums + 2 * (stripe * state.stripe_places + j) * padded
        for i in range(padded // WIDE_LANES):
            add_wide(high + i * WIDE_LANES, low + i * WIDE_LANES, wide_load(sums + i * WIDE_LANES))
        for i in range(padded):
            low[i] += sums[padded + i]
    cluster.mass = weight.high + weight.low
    divide(high, low, cluster.mass, padded)
    if state.problem.is_spherical:
        cluster.mass *= to_unit_length(high, padded)
    if cluster.mass > 0:  # rows that cancel on the sphere are served as well by any centre
        square = set_center(state, j, high)
        cluster.gain = cluster.mass * square if square > coincidence(state) else 0


cdef inline Py_ssize_t centers_per_task(const State* state) noexcept nogil:
    return 16384 // (state.n_stripes * state.rows.padded) + 1


cdef inline void move_task(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef State* state = <State*>context
    cdef Py_ssize_t step = centers_per_task(state), j
    for j in range(index * step, min((index + 1) * step, state.book.n)):
        move_center(state, j, state.scratches[worker.slot].center)


cdef inline double move_centers(State* state) noexcept nogil:
    """Move each centre to its mean. Return what that takes off the inertia."""
    cdef Py_ssize_t k = state.book.n, j
    cdef double gain = 0
    run_over(
        state, move_task, ceil_div(k, centers_per_task(state)),
        2.0 * k * state.n_stripes * state.rows.padded,
    )
    for j in range(k):
        gain += state.clusters[j].gain
    return gain


cdef inline void forget_means(State* state) noexcept nogil:
    """Call this after putting centres anywhere but at their means."""
    cdef Py_ssize_t j
    for j in range(state.capacity):
        state.tallies[j].is_new = True
