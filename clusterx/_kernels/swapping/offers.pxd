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
    COLUMNS, FEW_MEDOIDS, GROUP, PITCH, Offer, Scratch, State,
)
from clusterx._kernels.vector cimport (
    LANES, ceil_div, fmadd, if_less, less_mask, list_lanes, load, prefetch, round_up, splat, vec,
    vmax, vmin, wide_sum,
)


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
    const State* state, const double* line, Span members, double* changes
) noexcept nogil:
    """The same for 2 to FEW_MEDOIDS."""
    cdef const double* near = state.near
    cdef const double* far = state.far
    cdef const double* weights = state.weights
    cdef const double* places = state.places
    cdef vec gain = splat(0), distance, change, part
    cdef vec[FEW_MEDOIDS] totals
    cdef Py_ssize_t i = members.start, j
    for j in range(FEW_MEDOIDS):
        totals[j] = splat(0)
    while i < members.end:
        prefetch(line + i + COLUMNS)
        distance = vmin(load(line + i), load(far + i))
        gain = fmadd(load(weights + i), vmin(distance - load(near + i), splat(0)), gain)
        change = load(weights + i) * (vmax(distance, load(near + i)) - load(far + i))
        for j in range(FEW_MEDOIDS):
            part = if_less(load(places + i), splat(j + 1), change, splat(0))
            totals[j], change = totals[j] + part, change - part
        i += LANES
    for j in range(state.k):
        changes[j] += wide_sum(totals[j])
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
    for i in range(n_offers):
        rows[i], offers[i].change, offers[i].place = state.rows[offers[i].member], 0, 0
        memcpy(scratch.changes + i * pitch, state.losses, k * sizeof(double))
        for j in range(k, pitch):
            scratch.changes[i * pitch + j] = INFINITY
    while members.end < state.n:
        if members.end * state.pairs.pair_cost > 1e6 and should_stop(&worker.alone):
            return
        members = Span(members.end, min(members.end + COLUMNS, state.n))
        if state.pairs.square == NULL:
            fill_block(state.pairs, rows, n_offers, members, scratch.lines, PITCH, scratch.source)
        for i in range(n_offers):
            line = line_of(state, offers[i].member, members, scratch.lines + i * PITCH)
            if swaps and 1 < k <= FEW_MEDOIDS:
                offers[i].change += correct_few(state, line, members, scratch.changes + i * pitch)
            elif swaps:
                offers[i].change += correct_losses(
                    state, line, members, scratch.listed, scratch.changes + i * pitch
                )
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
