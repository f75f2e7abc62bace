# What every kind of search does with a tile: label its rows, and note their moves and leads.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy

from clusterx._kernels.means.hartigan cimport propose_moves
from clusterx._kernels.means.nearest cimport find_nearest
from clusterx._kernels.means.screen cimport Tile, foresee, gather, lanes_in_use
from clusterx._kernels.means.state cimport Scratch, State
from clusterx._kernels.runtime cimport Worker, should_stop
from clusterx._kernels.tile cimport PANEL, PANEL_VECS
from clusterx._kernels.vector cimport (
    LANES, as_bits, as_vec, bits, from_integers, less_mask, load, lookup, lowest_bit, real, splat,
    splat_bits, vabs, vec, vmin,
)


cdef enum:
    RING_MASK = 255

ctypedef struct Limits:  # what is known, by lane, of the centres that are not candidates
    vec beyond[PANEL_VECS]  # they are at least this far
    vec lead[PANEL_VECS]  # the row's own centre is nearer by at least this


cdef inline void open_limits(Limits* limits) noexcept nogil:
    cdef int v
    for v in range(PANEL_VECS):
        limits.beyond[v] = limits.lead[v] = splat(INFINITY)


cdef inline uint64_t unequal_lanes(
    const Tile* tile, const int32_t* labels, const int32_t* others
) noexcept nogil:
    cdef uint64_t lanes = 0
    cdef bits differences
    cdef int v
    for v in range(PANEL_VECS):
        differences = (
            as_bits(load(<const real*>labels + v * LANES))
            ^ as_bits(load(<const real*>others + v * LANES))
        )
        lanes |= <uint64_t>(
            less_mask(splat(0), vabs(from_integers(as_vec(differences)))) & lanes_in_use(tile, v)
        ) << (v * LANES)
    return lanes


cdef inline uint64_t note_moves(State* state, Scratch* scratch, const int32_t* old) noexcept nogil:
    """Make the tile's `nearest` its rows' labels, and return the lanes that differ from `old`."""
    cdef const Tile* tile = &scratch.tile
    cdef int32_t* labels = state.labels
    cdef int32_t* other_labels = state.other_labels
    cdef uint64_t* moved = state.moved
    cdef uint64_t changed = unequal_lanes(tile, old, tile.nearest), lanes = changed
    cdef Py_ssize_t n_moved = 0
    cdef int32_t index
    cdef int lane
    while lanes:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        index = tile.indices[lane]
        other_labels[index], labels[index] = old[lane], tile.nearest[lane]
        moved[index >> 6] |= 1ULL << (index & 63)
        n_moved += 1
    scratch.n_moved += n_moved
    return changed


cdef inline bint may_go_on(State* state, Worker* worker, Py_ssize_t n_candidates) noexcept nogil:
    """Call this after each tile. It looks at the stop flag now and then."""
    cdef Scratch* scratch = state.scratches + worker.slot
    scratch.work += n_candidates * (state.rows.width + 8)
    if scratch.work < 1 << 20:
        return True
    scratch.work = 0
    return not should_stop(&worker.alone)


cdef inline vec with_ring(vec lead, vec distance) noexcept nogil:
    """The lead gives up its last byte to the distance in eighths of an octave, for sorting."""
    cdef bits lowered = as_bits(vmin(lead, splat(1e30)) * splat(1 - 7e-5))
    cdef bits mask = splat_bits(RING_MASK)
    return as_vec((lowered & ~mask) | ((as_bits(distance) >> 20) & mask))


cdef inline void note_radii(const Tile* tile, int v, real* radii, Py_ssize_t k) noexcept nogil:
    cdef int lane = v * LANES
    cdef unsigned lanes = lanes_in_use(tile, v) & less_mask(
        lookup(radii, k, tile.nearest + lane), load(tile.first + lane)
    )
    while lanes:
        lane = v * LANES + lowest_bit(lanes)
        lanes &= lanes - 1
        radii[tile.nearest[lane]] = max(radii[tile.nearest[lane]], tile.first[lane])


cdef inline bint label_tile(
    State* state, Worker* worker, const int32_t* candidates, Py_ssize_t n_candidates,
    const Limits* limits, bint is_in_place,
) noexcept nogil:
    """Label the rows of the worker's tile, and renew their leads. Return whether to go on."""
    cdef Scratch* scratch = state.scratches + worker.slot
    cdef Tile* tile = &scratch.tile
    cdef real* leads = state.leads
    cdef vec[PANEL_VECS] new_leads
    cdef int32_t[PANEL] gathered
    cdef const int32_t* labels = state.labels + tile.indices[0]
    cdef uint64_t moved
    cdef vec upper, lead
    cdef int v, lane
    is_in_place &= tile.n == PANEL
    if not is_in_place:
        for lane in range(PANEL):
            gathered[lane] = state.labels[tile.indices[lane]]
        labels = gathered
    find_nearest(tile, &state.book, candidates, n_candidates)
    for v in range(PANEL_VECS):
        upper = load(tile.first + v * LANES)
        lead = vmin(vmin(load(tile.second + v * LANES), limits.beyond[v]) - upper, limits.lead[v])
        lead = lead + lookup(state.spent, state.book.n, tile.nearest + v * LANES)
        new_leads[v] = with_ring(lead, upper)
        note_radii(tile, v, scratch.radii, state.book.n)
    if is_in_place:
        memcpy(leads + tile.indices[0], new_leads, PANEL * sizeof(real))
    else:
        for lane in range(tile.n):
            leads[tile.indices[lane]] = (<real*>new_leads)[lane]
    moved = note_moves(state, scratch, labels)
    if state.proposes:
        propose_moves(state, scratch, moved)
    return may_go_on(state, worker, n_candidates)


cdef inline void gather_next(Tile* tile, const int32_t* queue, Py_ssize_t n_left) noexcept nogil:
    foresee(tile, queue + PANEL, 0, n_left - PANEL)
    gather(tile, &tile.screen.rows, queue, n_left)


cdef inline Py_ssize_t list_candidates(const State* state, Scratch* scratch) noexcept nogil:
    """From the bit map, in order."""
    cdef Py_ssize_t k = state.book.n, n = 0, first = 0
    cdef uint64_t members
    while first < k:
        members = scratch.candidate_bits[first >> 6]
        if k - first < 64:
            members &= (1ULL << (k - first)) - 1
        while members:
            scratch.candidates[n] = <int32_t>(first + lowest_bit(members))
            members &= members - 1
            n += 1
        first += 64
    return n
