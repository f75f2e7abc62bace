# One round of assignment. With a few columns it goes by box (by_box.pxd). Otherwise each block
# of rows is filtered by its leads, and the rest are searched in the cheapest of these ways:
#
#   by cluster   against nearby centres (by_cluster.pxd)
#   lazily       against the centres that moved, for rows that lead all those that did not
#   in full      against all centres; if few rows were filtered out, all rows in place

from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy, memset

from clusterx._kernels.means.bounds cimport follow_centers
from clusterx._kernels.means.by_box cimport box_search_task
from clusterx._kernels.means.by_cluster cimport search_by_cluster
from clusterx._kernels.means.hartigan cimport widen_search
from clusterx._kernels.means.labelling cimport (
    Limits, gather_next, label_tile, list_candidates, open_limits,
)
from clusterx._kernels.means.remote cimport search_remotely
from clusterx._kernels.means.screen cimport Tile, foresee, take_from
from clusterx._kernels.means.state cimport Scratch, State
from clusterx._kernels.means.sums cimport update_sums
from clusterx._kernels.runtime cimport Worker, run_tasks, should_stop
from clusterx._kernels.tile cimport PANEL
from clusterx._kernels.vector cimport LANES, ceil_div, less_mask, list_lanes, load, lookup, real


cdef enum:
    LOOSE_BOX_CANDIDATES = 32

ctypedef struct Outcome:
    Py_ssize_t n_moved
    Py_ssize_t n_proposed


cdef inline void search_in_full(
    State* state, Worker* worker, const int32_t* queue, Py_ssize_t start, Py_ssize_t end
) noexcept nogil:
    """A stretch of the queue or, without one, of the rows."""
    cdef Tile* tile = &state.scratches[worker.slot].tile
    cdef Limits limits
    open_limits(&limits)
    while start < end:
        if queue == NULL:
            foresee(tile, NULL, start + PANEL, end - start - PANEL)
            take_from(tile, start)
        else:
            gather_next(tile, queue + start, end - start)
        if not label_tile(state, worker, state.all_centers, state.book.n, &limits, queue == NULL):
            return
        start += PANEL


cdef inline void search_lazily(State* state, Worker* worker, Py_ssize_t n) noexcept nogil:
    cdef Scratch* scratch = state.scratches + worker.slot
    cdef Tile* tile = &scratch.tile
    cdef uint64_t* members = scratch.candidate_bits
    cdef Py_ssize_t start = 0, n_lazy = 0, i
    cdef int32_t center, index
    cdef Limits limits
    for i in range(n):
        index = scratch.queue[i]
        scratch.second_queue[n_lazy] = scratch.queue[i - n_lazy] = index
        n_lazy += state.leads[index] > state.spent_before[state.labels[index]]
    open_limits(&limits)
    while start < n_lazy:
        gather_next(tile, scratch.second_queue + start, n_lazy - start)
        memcpy(members, state.moved_centers, state.gap_stride // 8)
        for i in range(tile.n):
            center = state.labels[tile.indices[i]]
            members[center >> 6] |= 1ULL << (center & 63)
            (<real*>limits.lead)[i] = state.leads[tile.indices[i]] - state.spent_before[center]
        if not label_tile(
            state, worker, scratch.candidates, list_candidates(state, scratch), &limits, False
        ):
            return
        start += PANEL
    search_in_full(state, worker, scratch.queue, 0, n - n_lazy)


cdef inline Py_ssize_t filter_rows(
    const State* state, Py_ssize_t start, Py_ssize_t end, int32_t* queue
) noexcept nogil:
    cdef const int32_t* labels = state.labels
    cdef const real* leads = state.leads
    cdef const real* needed = state.needed
    cdef Py_ssize_t n = 0, k = state.book.n, index
    cdef unsigned are_safe
    if not state.has_leads:
        for index in range(start, end):
            queue[index - start] = <int32_t>index
        return end - start
    while start + LANES <= end:
        are_safe = less_mask(lookup(needed, k, labels + start), load(leads + start))
        n += list_lanes(queue + n, <int32_t>start, are_safe ^ ((1u << LANES) - 1))
        start += LANES
    for index in range(start, end):
        queue[n] = <int32_t>index
        n += not leads[index] > needed[labels[index]]
    return n


cdef inline void search_task(void* context, Py_ssize_t block, Worker* worker) noexcept nogil:
    cdef State* state = <State*>context
    cdef Scratch* scratch = state.scratches + worker.slot
    cdef Py_ssize_t start = block * state.block_rows, width = state.rows.width, k = state.book.n
    cdef Py_ssize_t end = min(start + state.block_rows, state.rows.n)
    cdef Py_ssize_t n = filter_rows(state, start, end, scratch.queue)
    # Rough counts of cycles.
    cdef double pair = (0.5 * (width >> (state.problem.screen.coding.n_codes - 1)) + 3) / LANES
    cdef double reading = 4 + width / 8.0, gathering = 12 + width / 4.0
    cdef double in_place = (end - start) * (k * pair + reading)
    cdef double in_full = n * (k * pair + gathering)
    cdef double by_cluster = n * (state.n_nearby * pair + gathering + 12)
    cdef double lazily = in_full
    if state.rows.offsets != NULL:
        in_place = (end - start) * (k * pair + gathering)
    elif state.has_leads and not state.proposes:
        lazily = n * ((state.n_moved_centers + PANEL + 0.15 * k) * pair + gathering + 8)
    if state.uses_gaps and by_cluster < min(in_place, in_full, lazily):
        search_by_cluster(state, worker, n, max(state.n_nearby, 16) * pair > 20)
    elif lazily < min(in_place, in_full):
        search_lazily(state, worker, n)
    elif in_place <= in_full:
        search_in_full(state, worker, NULL, start, end)
    else:
        search_in_full(state, worker, scratch.queue, 0, n)


cdef inline void review_pruning(State* state, int64_t n_tiles, int64_t n_nearby) noexcept nogil:
    """Give up loose boxes for good, and pause the gaps while they spare few candidates."""
    cdef double most = 0.7 * state.book.n
    if state.uses_boxes:
        if n_nearby > LOOSE_BOX_CANDIDATES * n_tiles and state.gaps != NULL:
            state.uses_boxes = state.has_leads = False
    elif n_tiles and n_nearby < most * n_tiles:
        state.n_nearby, state.next_gap_pause = <double>n_nearby / n_tiles, 4
    elif n_tiles:
        state.n_nearby, state.gap_pause = most, state.next_gap_pause
        state.next_gap_pause = min(4 * state.next_gap_pause, 64)


cdef inline Outcome search(State* state, bint proposes) noexcept nogil:
    """Give each row its nearest centre and update the sums; if asked, propose Hartigan's moves."""
    cdef Outcome outcome = Outcome(0, 0)
    cdef Py_ssize_t n = state.rows.n, j
    cdef int64_t n_tiles = 0, n_nearby = 0
    cdef Scratch* scratch
    cdef int slot
    if state.problem.ask != NULL:
        return Outcome(search_remotely(state), 0)
    follow_centers(state)
    if should_stop(state.team):
        return outcome
    state.proposes = proposes
    if proposes:
        widen_search(state)
        memset(state.proposed, 0, ceil_div(n, 64) * sizeof(uint64_t))
    for slot in range(state.team.n_threads):
        memcpy(state.scratches[slot].radii, state.radii, state.book.n * sizeof(real))
    if state.uses_boxes:
        run_tasks(state.team, box_search_task, state, ceil_div(n, state.problem.boxes.block_rows))
    else:
        run_tasks(state.team, search_task, state, ceil_div(n, state.block_rows))
    for slot in range(state.team.n_threads):
        scratch = state.scratches + slot
        outcome.n_moved += scratch.n_moved
        outcome.n_proposed += scratch.n_proposed
        n_tiles += scratch.n_pruned_tiles
        n_nearby += scratch.n_nearby
        scratch.n_moved = scratch.n_proposed = scratch.n_pruned_tiles = scratch.n_nearby = 0
        for j in range(state.book.n):
            state.radii[j] = max(state.radii[j], scratch.radii[j])
    state.has_labels = state.has_leads = True
    state.proposed_before = outcome.n_proposed > 0
    state.is_measured = False
    review_pruning(state, n_tiles, n_nearby)
    if not state.team.signals.stopped:
        update_sums(state, outcome.n_moved)
    return outcome
