# A candidate takes the members that are nearer to it than to their medoid. Dropping a medoid sends
# its members to their second, unless the candidate is nearer than that: which few are, so those
# are listed and corrected one by one. Among few medoids most are, and go by vectors.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy

from clusterx._kernels.pairs cimport Span, fill_block
from clusterx._kernels.runtime cimport Worker, run_work, should_stop
from clusterx._kernels.scanning cimport Nearest, nearest_in_line
from clusterx._kernels.swapping.state cimport (
    COLUMNS, FEW_MEDOIDS, GROUP, PITCH, SOME_MEDOIDS, Offer, Scratch, State, goes_by_vectors,
    zero_at,
)
from clusterx._kernels.vector cimport (
    LANES, ceil_div, fmadd, if_equal, lane_numbers, less_mask, list_lanes, load, load_some,
    prefetch, round_up, splat, store, sum_each, vec, vmax, vmin, wide_sum,
)


ctypedef struct Few:
    char unused
ctypedef struct Some:
    char unused

ctypedef fused Count:  # of medoids
    Few
    Some

ctypedef struct Weighing:
    State* state
    bint swaps  # or else adds


cdef inline double cost_with(const State* state, const double* line, Span members) noexcept nogil:
    """Of these members, were the candidate added. `line` is indexed by member."""
    cdef const double* near = state.near
    cdef const double* weights = state.weights
    cdef vec total = splat(0)
    cdef Py_ssize_t i = members.start
    while i < members.end:
        total = fmadd(vmin(load(line + i), load(near + i)), load(weights + i), total)
        i += LANES
    return wide_sum(total)


cdef inline double correct_losses(
    const State* state, const double* line, Span members, int32_t* listed, double* changes
) noexcept nogil:
    """Return the change of the cost were the candidate added."""
    cdef const double* near = state.near
    cdef const double* far = state.far
    cdef const double* weights = state.weights
    cdef const int32_t* nearest = state.nearest
    cdef Py_ssize_t n_listed = 0, i = members.start
    cdef double gain = 0, distance
    cdef int32_t member
    while i < members.end:
        prefetch(line + i + COLUMNS)
        n_listed += list_lanes(
            listed + n_listed, <int32_t>i, less_mask(load(line + i), load(far + i))
        )
        i += LANES
    for i in range(n_listed):
        member = listed[i]
        distance = max(line[member], near[member])
        gain += weights[member] * (line[member] - distance)
        changes[nearest[member]] += weights[member] * (distance - far[member])
    return gain


cdef inline double correct_few(
    Count* count, const State* state, const double* line, Span members, int32_t own, double* changes
) noexcept nogil:
    """The same by vectors. `line` may end with the members, and hold anything for `own`."""
    cdef int most = <int>FEW_MEDOIDS if Count is Few else <int>SOME_MEDOIDS, j
    cdef const double* near = state.near
    cdef const double* far = state.far
    cdef const double* weights = state.weights
    cdef const double* places = state.places
    cdef vec gain = splat(0), numbers = lane_numbers() + splat(members.start), distance, change
    cdef vec[SOME_MEDOIDS] totals
    cdef Py_ssize_t i = members.start
    for j in range(SOME_MEDOIDS):
        totals[j] = splat(0)
    while i < members.end:
        prefetch(line + i + COLUMNS)
        distance = vmin(zero_at(numbers, own, load_some(line + i, members.end - i)), load(far + i))
        gain = fmadd(load(weights + i), vmin(distance - load(near + i), splat(0)), gain)
        change = load(weights + i) * (vmax(distance, load(near + i)) - load(far + i))
        for j in range(most):
            totals[j] = if_equal(load(places + i), splat(j), totals[j] + change, totals[j])
        i, numbers = i + LANES, numbers + splat(LANES)
    for j in range(ceil_div(most, LANES)):
        if j * LANES < state.k:
            store(changes + j * LANES, load(changes + j * LANES) + sum_each(totals + j * LANES))
    return wide_sum(gain)


cdef inline const double* line_of(
    const State* state, int32_t member, Span members, double* filled
) noexcept nogil:
    """Indexed by member, and in whole vectors. A matrix is read in place wherever it can be."""
    cdef const double* square = state.pairs.square
    cdef bint has_own = members.start <= member < members.end
    cdef Py_ssize_t i
    if square != NULL:
        square += state.rows[member] * state.pairs.square_pitch
        if not has_own and members.end % LANES == 0:
            return square
        memcpy(filled, square + members.start, (members.end - members.start) * sizeof(double))
    filled -= members.start
    if has_own:
        filled[member] = 0
    for i in range(members.end, round_up(members.end, LANES)):
        filled[i] = INFINITY
    return filled


cdef inline void offers_task(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef State* state = (<Weighing*>context).state
    cdef bint swaps = (<Weighing*>context).swaps
    cdef Scratch scratch = state.scratches[worker.slot]
    cdef Offer* offers = state.offers + index * GROUP
    cdef Py_ssize_t n_offers = min(state.n_offers - index * GROUP, <int>GROUP), k = state.k, i, j
    cdef Py_ssize_t pitch = round_up(k, LANES)
    cdef Nearest best
    cdef Span members = Span(0, 0)
    cdef int64_t[GROUP] rows
    cdef const double* line
    cdef double* changes
    cdef int32_t member
    cdef double gain
    for i in range(n_offers):
        rows[i], offers[i].change, offers[i].place = state.rows[offers[i].member], 0, 0
        for j in range(pitch // LANES):
            store(scratch.changes + i * pitch + j * LANES, load(state.losses + j * LANES))
    while members.end < state.n:
        if members.end * state.pairs.pair_cost > 1e6 and should_stop(&worker.alone):
            return
        members = Span(members.end, min(members.end + COLUMNS, state.n))
        if state.pairs.square == NULL:
            fill_block(state.pairs, rows, n_offers, members, scratch.lines, PITCH, scratch.source)
        for i in range(n_offers):
            member, changes = offers[i].member, scratch.changes + i * pitch
            if swaps and k > 1 and goes_by_vectors(state):
                line = scratch.lines + i * PITCH - members.start
                if state.pairs.square != NULL:
                    line = state.pairs.square + rows[i] * state.pairs.square_pitch
                if k <= FEW_MEDOIDS:
                    gain = correct_few(<Few*>NULL, state, line, members, member, changes)
                else:
                    gain = correct_few(<Some*>NULL, state, line, members, member, changes)
                offers[i].change += gain
                continue
            line = line_of(state, member, members, scratch.lines + i * PITCH)
            if swaps:
                offers[i].change += correct_losses(state, line, members, scratch.listed, changes)
            else:
                offers[i].change += cost_with(state, line, members)
    for i in range(n_offers if swaps else 0):
        best = nearest_in_line(scratch.changes + i * pitch, k)
        offers[i].place, offers[i].change = <int32_t>best.place, offers[i].change + best.square


cdef inline void weigh_offers(State* state, bint swaps) noexcept nogil:
    """Set each offer's best swap and its change; or without `swaps`, the cost with it added."""
    cdef Weighing weighing = Weighing(state, swaps)
    run_work(
        state.team, offers_task, &weighing, ceil_div(state.n_offers, GROUP),
        state.n_offers * state.n * (state.pairs.pair_cost + 8),
    )


cdef inline bint is_gain(const State* state, const Offer* offer) noexcept nogil:
    """Beyond rounding."""
    return offer.change < -1e-13 * (state.cost + state.losses[offer.place])
