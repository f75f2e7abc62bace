# Hartigan's single-row moves, which go on where Lloyd's algorithm stops.
#
# Moving a row of weight w from cluster a to b pays if, for distances d and masses m,
#
#     d_b^2 m_b / (m_b + w) < d_a^2 m_a / (m_a - w).
#
# So it needs d_b < d_a x push[a] x pull[b], and only rows with a small lead are looked at. A search
# proposes moves, in parallel; they are then checked again and made one at a time, in row order.

from libc.math cimport INFINITY, NAN, sqrt
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy

from clusterx._kernels.means.bounds cimport rounded_up
from clusterx._kernels.means.points cimport (
    Center, Row, add_to, row_at, squared_distance, value_at, weight_of,
)
from clusterx._kernels.means.scoring cimport score_beyond
from clusterx._kernels.means.screen cimport Tile, exact_distance, lanes_in_use
from clusterx._kernels.means.state cimport Scratch, State
from clusterx._kernels.means.sums cimport update_sums
from clusterx._kernels.runtime cimport allocate, should_stop
from clusterx._kernels.tile cimport PANEL, PANEL_VECS
from clusterx._kernels.vector cimport (
    LANES, ceil_div, less_mask, load, lowest_bit, real, splat, vec,
)


cdef inline void open_hartigan(State* state) noexcept nogil:
    cdef Py_ssize_t k = state.problem.k, padded = state.rows.padded, j
    cdef double* values = <double*>allocate(&state.arena, k * padded, sizeof(double))
    state.trial_centers = <Center*>allocate(&state.arena, k, sizeof(Center))
    state.trial_masses = <double*>allocate(&state.arena, k, sizeof(double))
    if not state.arena.failed:
        for j in range(k):
            state.trial_centers[j].values = values + j * padded


cdef inline double mass_after(
    const State* state, double mass, double weight, double square
) noexcept nogil:
    """Of a cluster that gains a row, or for a negative weight loses it."""
    if not state.problem.is_spherical:
        return mass + weight
    return sqrt(max((mass + weight) * (mass + weight) - weight * mass * square, 0))


cdef inline double rise(
    const State* state, double mass, double weight, double square
) noexcept nogil:
    """What that adds to the sum of squares; NaN if the cluster would lose all its mass."""
    cdef double total = mass + weight
    if not total > 1e-9 * mass:
        return NAN
    return 2 * weight * mass * square / (total + mass_after(state, mass, weight, square))


cdef inline bint pays(double rise_at_target, double rise_at_source) noexcept nogil:
    return rise_at_target < -rise_at_source * (1 - 1e-9)


cdef inline void widen_search(State* state) noexcept nogil:
    """Raise the lead that a row needs to be skipped, so that every move that pays is seen."""
    cdef double heaviest = state.problem.heaviest, mass
    cdef Py_ssize_t j
    state.largest_push = state.largest_pull = 1
    for j in range(state.book.n):
        mass = state.clusters[j].mass
        state.pulls[j] = min(rounded_up(sqrt(1 + heaviest / max(mass, 1e-300))), <real>1e6)
        state.pushes[j] = rounded_up(sqrt(mass / max(mass - heaviest, 1e-9 * mass + 1e-300)))
        if state.clusters[j].count == 1:
            state.pushes[j] = 0
        state.largest_push = max(state.largest_push, state.pushes[j])
        state.largest_pull = max(state.largest_pull, state.pulls[j])
    for j in range(state.book.n):
        state.needed[j] = rounded_up(
            state.needed[j]
            + state.radii[j] * max(<double>state.pushes[j] * state.largest_pull - 1, 0)
        )


cdef inline unsigned propose(
    State* state, Scratch* scratch, int v, unsigned lanes
) noexcept nogil:
    cdef const Tile* tile = &scratch.tile
    cdef const int32_t* sources = tile.nearest + v * LANES
    cdef const int32_t* indices = tile.indices + v * LANES
    cdef real[LANES] pushes
    cdef double[LANES] least
    cdef int32_t[LANES] targets
    cdef unsigned near, have_target = 0, proposed = 0
    cdef Py_ssize_t i
    cdef int32_t center
    cdef double cost
    cdef vec reach
    cdef int lane
    for lane in range(LANES):
        pushes[lane] = state.pushes[sources[lane]]
    reach = load(tile.first + v * LANES) * load(pushes)
    lanes &= less_mask(load(tile.second + v * LANES), reach * splat(state.largest_pull))
    if not lanes:
        return 0
    for i in range(tile.n_candidates):
        center = tile.candidates[i]
        near = lanes & less_mask(
            load(tile.scores + i * PANEL + v * LANES),
            score_beyond(tile, v, reach * splat(state.pulls[center])),
        )
        while near:
            lane = lowest_bit(near)
            near &= near - 1
            if center == sources[lane]:
                continue
            cost = rise(
                state, state.clusters[center].mass, weight_of(state.rows, indices[lane]),
                exact_distance(tile, &state.book, v * LANES + lane, center),
            )
            if not have_target >> lane & 1 or cost < least[lane]:  # candidates are in order
                least[lane], targets[lane] = cost, center
                have_target |= 1u << lane
    while have_target:
        lane = lowest_bit(have_target)
        have_target &= have_target - 1
        cost = rise(
            state, state.clusters[sources[lane]].mass, -weight_of(state.rows, indices[lane]),
            exact_distance(tile, &state.book, v * LANES + lane, sources[lane]),
        )
        if pays(least[lane], cost):
            state.other_labels[indices[lane]] = targets[lane]
            state.proposed[indices[lane] >> 6] |= 1ULL << (indices[lane] & 63)
            scratch.n_proposed += 1
            proposed |= 1u << lane
    return proposed


cdef inline uint64_t propose_moves(
    State* state, Scratch* scratch, uint64_t just_moved
) noexcept nogil:
    """For the tile that was just searched. Return the lanes with a proposal."""
    cdef uint64_t proposed = 0
    cdef unsigned lanes
    cdef int v
    for v in range(PANEL_VECS):
        lanes = lanes_in_use(&scratch.tile, v) & ~<unsigned>(just_moved >> (v * LANES))
        proposed |= <uint64_t>propose(state, scratch, v, lanes) << (v * LANES)
    return proposed


cdef inline Center* trial_center(State* state, Py_ssize_t j) noexcept nogil:
    """A copy of the centre, made when first needed, that follows each move at once."""
    cdef Center* trial = state.trial_centers + j
    cdef double* values = trial.values
    if state.trial_masses[j] < 0:
        state.trial_masses[j] = state.clusters[j].mass
        trial[0] = state.book.centers[j]
        trial.values = <double*>memcpy(values, trial.values, state.rows.padded * sizeof(double))
    return trial


cdef inline void shift_trial(
    State* state, Py_ssize_t j, const Row* row, double weight, double square
) noexcept nogil:
    """The factor takes the change of mass, so that only the row's own cells are touched."""
    cdef Center* center = state.trial_centers + j
    cdef double mass = state.trial_masses[j], step = weight / (mass * center.factor), before
    cdef Py_ssize_t cell, column
    if row.indices == NULL:
        for cell in range(row.n_values):
            center.values[cell] += step * value_at(row, cell)
    else:
        for cell in range(row.n_values):
            column = row.indices[cell]
            before = center.values[column]
            center.values[column] += step * value_at(row, cell)
            add_to(&center.square, -before * before)
            add_to(&center.square, center.values[column] * center.values[column])
            center.n_nonzero += (center.values[column] != 0) - (before != 0)
    state.trial_masses[j] = mass_after(state, mass, weight, square)
    center.factor *= mass / state.trial_masses[j]
    state.clusters[j].count += 1 if weight > 0 else -1


cdef inline bint try_move(State* state, Py_ssize_t index) noexcept nogil:
    cdef int32_t source = state.labels[index], target = state.other_labels[index]
    cdef Row row = row_at(state.rows, index, state.scratches.tile.scratch)
    cdef double weight = weight_of(state.rows, index)
    cdef double to_source = squared_distance(&row, trial_center(state, source))
    cdef double to_target = squared_distance(&row, trial_center(state, target))
    if state.clusters[source].count == 1 or not state.trial_masses[target] > 0 or not pays(
        rise(state, state.trial_masses[target], weight, to_target),
        rise(state, state.trial_masses[source], -weight, to_source),
    ):
        return False
    shift_trial(state, source, &row, -weight, to_source)
    shift_trial(state, target, &row, weight, to_target)
    state.labels[index], state.other_labels[index] = target, source
    state.leads[index] = -INFINITY
    state.moved[index >> 6] |= 1ULL << (index & 63)
    return True


cdef inline Py_ssize_t make_moves(State* state) noexcept nogil:
    """The centres must be at their means. Return the number of rows moved."""
    cdef Py_ssize_t n_moved = 0, word, j
    cdef uint64_t bits
    for j in range(state.book.n):
        state.trial_masses[j] = -1
    for word in range(ceil_div(state.rows.n, 64)):
        bits = state.proposed[word]
        if bits and word & 15 == 15 and should_stop(state.team):
            break
        while bits:
            n_moved += try_move(state, 64 * word + lowest_bit(bits))
            bits &= bits - 1
    update_sums(state, n_moved)
    return n_moved
