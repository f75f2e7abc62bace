from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t

from clusterx._kernels.pairs cimport Pairs, Span, fill_block
from clusterx._kernels.runtime cimport (
    Arena, Team, Worker, allocate, allocate_zeros, run_work, should_stop,
)
from clusterx._kernels.stream cimport Stream
from clusterx._kernels.vector cimport (
    LANES, ceil_div, first_lanes, if_equal, if_less, lane_numbers, less_mask, load, load_some,
    lowest_bit, round_up, splat, spread_least, store, vec, vmax, vmin,
)


cdef enum:
    GROUP = 12  # rows from the source at a time
    COLUMNS = 1024
    PITCH = COLUMNS + 8
    MOST_OFFERS = 64 * GROUP  # weighed at a time
    FEW_MEDOIDS = 5
    SOME_MEDOIDS = 8  # which go by vectors too, among FEW_MEMBERS
    FEW_MEMBERS = 512
    STALE_DISTANCES = 4096  # per task

ctypedef struct Offer:
    double change  # of the cost
    int32_t member
    int32_t place  # of the medoid to drop

ctypedef struct Scratch:
    double* lines
    double* changes  # by row of a group and medoid
    int32_t* listed
    void* source

ctypedef struct State:
    Pairs* pairs  # whose columns are the members
    Pairs* to_medoids  # a second source of the same rows
    const double* row_weights  # or NULL
    Team* team
    Arena arena
    Stream stream
    Py_ssize_t n  # of members: the rows in hand
    int64_t* rows  # by member
    double* weights
    Py_ssize_t k  # so far
    Py_ssize_t most_k
    int32_t* medoids  # members
    int64_t* medoid_rows
    int32_t* own_places  # by member: its place, if it is a medoid
    int32_t* nearest  # by member: a place among the medoids
    int32_t* second
    double* near  # and the distances to those two
    double* far
    double* places  # `nearest` again, for vectors
    double* losses  # by place: what dropping that medoid would add to the cost
    double cost
    double* line  # the distances from one member
    int32_t* stale  # members whose nearest two must be found anew
    Py_ssize_t n_stale
    Offer* offers
    Py_ssize_t n_offers
    Scratch* scratches  # by thread


cdef inline void open_state(State* state, Py_ssize_t k, Team* team) noexcept nogil:
    cdef Py_ssize_t n = round_up(state.pairs.n_rows, 16), slot
    cdef Py_ssize_t n_bytes = max(state.pairs.scratch_bytes, state.to_medoids.scratch_bytes)
    cdef Arena* arena = &state.arena
    state.arena, state.team, state.most_k = Arena(NULL, False), team, k
    state.rows = <int64_t*>allocate(arena, n, sizeof(int64_t))
    state.weights = <double*>allocate(arena, 5 * n + round_up(k, LANES), sizeof(double))
    state.near, state.far = state.weights + n, state.weights + 2 * n
    state.line, state.places = state.weights + 3 * n, state.weights + 4 * n
    state.losses = state.weights + 5 * n
    state.nearest = <int32_t*>allocate_zeros(arena, 4 * n + k, sizeof(int32_t))
    state.second, state.stale = state.nearest + n, state.nearest + 2 * n
    state.own_places, state.medoids = state.nearest + 3 * n, state.nearest + 4 * n
    state.medoid_rows = <int64_t*>allocate(arena, k, sizeof(int64_t))
    state.offers = <Offer*>allocate(arena, min(n, <int>MOST_OFFERS), sizeof(Offer))
    state.scratches = <Scratch*>allocate(arena, team.n_threads, sizeof(Scratch))
    for slot in range(0 if arena.failed else team.n_threads):
        state.scratches[slot] = Scratch(
            <double*>allocate(arena, GROUP * PITCH, sizeof(double)),
            <double*>allocate(arena, GROUP * round_up(k, LANES), sizeof(double)),
            <int32_t*>allocate(arena, PITCH, sizeof(int32_t)), allocate(arena, n_bytes, 1),
        )


cdef inline void clear_medoids(State* state) noexcept nogil:
    """Places past the last member count for nothing."""
    cdef Py_ssize_t i
    state.k, state.cost = 0, INFINITY
    for i in range(round_up(state.n, 16)):
        state.near[i] = state.far[i] = INFINITY if i < state.n else 0
        state.places[i] = state.nearest[i] = state.second[i] = 0


cdef inline void take_members(State* state, Py_ssize_t n, bint are_all) noexcept nogil:
    """The first n of `rows`, which rise; or all the rows."""
    cdef Py_ssize_t i
    state.n = n
    for i in range(round_up(n, 16)):
        if are_all:
            state.rows[i] = i
        state.weights[i] = i < n
        if i < n and state.row_weights != NULL:
            state.weights[i] = state.row_weights[state.rows[i]]
    if not are_all:
        state.pairs.pick(state.pairs, state.rows, n, state.team)
    elif state.pairs.n_columns != n:
        state.pairs.pick(state.pairs, NULL, n, state.team)
    clear_medoids(state)


cdef inline void meet(
    State* state, Py_ssize_t member, int32_t place, double distance
) noexcept nogil:
    if distance < state.near[member]:
        state.second[member], state.far[member] = state.nearest[member], state.near[member]
        state.nearest[member], state.near[member] = place, distance
    elif distance < state.far[member]:
        state.second[member], state.far[member] = place, distance


cdef inline unsigned two_least_lanes(const double* line, Py_ssize_t n) noexcept nogil:
    """Among the first vector of n values, with any that tie with them."""
    cdef vec values = if_less(lane_numbers(), splat(n), load(line), splat(INFINITY))
    cdef vec others = if_less(spread_least(values), values, values, splat(INFINITY))
    return ~less_mask(spread_least(others), values)


cdef inline void meet_line(
    State* state, Py_ssize_t member, Span places, double* line
) noexcept nogil:
    """`line` is indexed by place."""
    cdef Py_ssize_t first = places.start, place = state.own_places[member]
    cdef double near = state.near[member], far = state.far[member], distance
    cdef int32_t nearest = state.nearest[member], second = state.second[member]
    cdef unsigned lanes
    if places.start <= place < places.end and state.medoids[place] == member:
        line[place] = 0
    while first < places.end:
        lanes = less_mask(load(line + first), splat(far)) & first_lanes(places.end - first)
        if first == 0:  # all are nearer than none, and only two can matter
            lanes &= two_least_lanes(line, places.end)
        while lanes:
            place, lanes = first + lowest_bit(lanes), lanes & (lanes - 1)
            distance = line[place]
            second += (distance < far) * (<int32_t>place - second)
            second += (distance < near) * (nearest - second)
            nearest += (distance < near) * (<int32_t>place - nearest)
            near, far = min(near, distance), min(far, max(near, distance))
        first += LANES
    state.near[member], state.far[member] = near, far
    state.nearest[member], state.second[member] = nearest, second


cdef inline void fill_to_medoids(
    const State* state, const int64_t* rows, Py_ssize_t n_rows, Span places, Scratch scratch
) noexcept nogil:
    """A matrix's rows of few medoids stay in cache, but labels are decided as `predict` does."""
    cdef const double* line
    cdef Py_ssize_t place, i
    if state.pairs.square == NULL or state.n_stale == state.n or 6 * state.k > state.n:
        fill_block(state.to_medoids, rows, n_rows, places, scratch.lines, PITCH, scratch.source)
        return
    for place in range(places.start, places.end):
        line = state.pairs.square + state.medoid_rows[place] * state.pairs.square_pitch
        for i in range(n_rows):
            scratch.lines[i * PITCH + place - places.start] = line[rows[i]]


cdef inline Py_ssize_t stale_rows(const State* state) noexcept nogil:
    """Per task. A source that computes its distances is quickest with whole groups."""
    cdef Py_ssize_t n_rows = ceil_div(STALE_DISTANCES, state.k)
    return n_rows if state.pairs.column_step == 1 else round_up(n_rows, GROUP)


cdef inline void stale_task(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    """Of equally near medoids, the first is the nearest."""
    cdef State* state = <State*>context
    cdef Scratch scratch = state.scratches[worker.slot]
    cdef Py_ssize_t step = stale_rows(state), first = index * step
    cdef Py_ssize_t end = min(first + step, state.n_stale)
    cdef Py_ssize_t n_rows, member, i
    cdef int64_t[GROUP] rows
    cdef Span places
    while first < end:
        n_rows, places = min(end - first, <int>GROUP), Span(0, 0)
        for i in range(n_rows):
            member = state.stale[first + i]
            rows[i], state.near[member], state.far[member] = state.rows[member], INFINITY, INFINITY
        while places.end < state.k:
            places = Span(places.end, min(places.end + COLUMNS, state.k))
            fill_to_medoids(state, rows, n_rows, places, scratch)
            for i in range(n_rows):
                meet_line(
                    state, state.stale[first + i], places, scratch.lines + i * PITCH - places.start
                )
        first += n_rows


cdef inline bint goes_by_vectors(const State* state) noexcept nogil:
    return state.k <= (<int>SOME_MEDOIDS if state.n <= FEW_MEMBERS else <int>FEW_MEDOIDS)


cdef inline vec zero_at(vec members, double member, vec distances) noexcept nogil:
    """A matrix's diagonal is not trusted."""
    return if_equal(members, splat(member), splat(0), distances)


cdef inline void meet_all(State* state) noexcept nogil:
    """Every member's nearest two, from the medoids' rows of a matrix."""
    cdef State own = state[0]  # which no store can change
    cdef Py_ssize_t n = own.n, first = 0, j
    cdef vec near, far, nearest, second, distance, members, place
    cdef const double* lines[SOME_MEDOIDS]
    cdef double[SOME_MEDOIDS] medoids
    for j in range(own.k):
        lines[j] = own.pairs.square + own.rows[own.medoids[j]] * own.pairs.square_pitch
        medoids[j] = own.medoids[j]
    while first < n:
        members = lane_numbers() + splat(first)
        nearest = second = place = splat(0)
        near = far = if_less(members, splat(n), splat(INFINITY), splat(0))
        for j in range(own.k):
            distance = zero_at(members, medoids[j], load_some(lines[j] + first, n - first))
            second = if_less(distance, near, nearest, if_less(distance, far, place, second))
            nearest, place = if_less(distance, near, place, nearest), place + splat(1)
            near, far = vmin(distance, near), vmin(vmax(distance, near), far)
        store(own.near + first, near)
        store(own.far + first, far)
        store(own.places + first, nearest)
        store(own.line + first, second)
        first += LANES
    for j in range(first):
        own.nearest[j], own.second[j] = <int32_t>own.places[j], <int32_t>own.line[j]


cdef inline double sum_losses(State state) noexcept nogil:
    """Return the cost."""
    cdef double cost = 0
    cdef Py_ssize_t i
    for i in range(round_up(state.k, LANES)):
        state.losses[i] = 0 if i < state.k else INFINITY
    for i in range(state.n):
        cost += state.weights[i] * state.near[i]
        state.losses[state.nearest[i]] += state.weights[i] * (state.far[i] - state.near[i])
    for i in range(state.n if goes_by_vectors(&state) else 0):
        state.places[i] = state.nearest[i]
    return cost


cdef inline void renew(State* state) noexcept nogil:
    """The stale members' nearest two, the losses and the cost."""
    cdef Py_ssize_t i
    if state.n_stale > 0:
        for i in range(state.k):
            state.medoid_rows[i] = state.rows[state.medoids[i]]
        state.to_medoids.pick(state.to_medoids, state.medoid_rows, state.k, state.team)
        run_work(
            state.team, stale_task, state, ceil_div(state.n_stale, stale_rows(state)),
            state.n_stale * state.k * (state.pairs.pair_cost + 20),
        )
    state.cost, state.n_stale = sum_losses(state[0]), 0


cdef inline void assign_all(State* state) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(state.n):
        state.stale[i] = <int32_t>i
    for i in range(state.k):
        state.own_places[state.medoids[i]] = <int32_t>i
    state.n_stale = state.n
    renew(state)


cdef inline bint is_touched(const State* state, Py_ssize_t first, int32_t place) noexcept nogil:
    """Whether a new medoid in this place may matter to any of 16 members."""
    cdef unsigned found = 0
    cdef Py_ssize_t i
    for i in range(16):
        found += (state.nearest[first + i] == place) | (state.second[first + i] == place)
    for i in range(16 // LANES):
        found |= less_mask(
            load(state.line + first + i * LANES), load(state.far + first + i * LANES)
        )
    return found != 0


cdef inline void set_medoid(State* state, int32_t place, int32_t member) noexcept nogil:
    """Add one, or replace one. Call `renew` before the next offers are weighed."""
    cdef bint replaces = place < state.k
    cdef Py_ssize_t n_stale = 0, block, i
    cdef const double* line = state.line
    state.medoids[place], state.own_places[member] = member, place
    state.k += not replaces
    if state.pairs.square != NULL and state.n <= FEW_MEMBERS and goes_by_vectors(state):
        meet_all(state)
        return
    fill_block(
        state.pairs, state.rows + member, 1, Span(0, state.n), state.line, 0,
        state.scratches[0].source,
    )
    state.line[member] = 0
    for block in range(ceil_div(state.n, 16)):
        if not is_touched(state, 16 * block, place):
            continue
        for i in range(16 * block, min(16 * block + 16, state.n)):
            if replaces & ((state.nearest[i] == place) | (state.second[i] == place)):
                state.stale[n_stale] = <int32_t>i
                n_stale += 1
            elif line[i] < state.far[i]:
                meet(state, i, place, line[i])
    state.n_stale = n_stale


cdef inline bint must_end(State* state) noexcept nogil:
    return state.arena.failed or should_stop(state.team)
