# One round of assignment. Each block of rows is filtered by its leads, and the rest are searched
# in tiles, in one of three ways:
#
#   by cluster   against the centres within twice the rows' distance, where that leaves few
#   lazily       against the centres that moved, for rows that lead all those that did not
#   in full      against all centres

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.stdio cimport printf  # DBG
from libc.stdlib cimport getenv  # DBG
from libc.string cimport memset

from clusterx._kernels.means.bounds cimport follow_centers
from clusterx._kernels.means.coding cimport FLOATS, SHORTS, coded_width
from clusterx._kernels.means.hartigan cimport propose_moves, widen_search
from clusterx._kernels.means.nearest cimport find_nearest, pick_code
from clusterx._kernels.means.points cimport prefetch_bytes, prefetch_row
from clusterx._kernels.means.screen cimport Tile, at_most, gather, lanes_in_use, score, take_from
from clusterx._kernels.means.state cimport Scratch, State
from clusterx._kernels.means.sums cimport update_sums
from clusterx._kernels.runtime cimport Worker, run_tasks, should_stop
from clusterx._kernels.tile cimport PANEL, PANEL_VECS
from clusterx._kernels.vector cimport (
    LANES, as_bits, as_vec, from_integers, vabs, ceil_div, if_less, lane_numbers, largest_lane, less_mask, load, lowest_bit, real, splat,
    store, vec, vmax, vmin,
)


ctypedef struct Outcome:
    Py_ssize_t n_moved
    Py_ssize_t n_proposed

ctypedef struct Limits:  # on what the centres left out allow, by lane
    vec alignment
    real beyond[PANEL]  # they are at least this far
    real lead[PANEL]


cdef inline void open_limits(Limits* limits) noexcept nogil:
    cdef int lane
    for lane in range(PANEL):
        limits.beyond[lane] = limits.lead[lane] = INFINITY


cdef inline unsigned unequal_mask(const int32_t* a, const int32_t* b) noexcept nogil:
    cdef vec differences = as_vec(as_bits(load(<const real*>a)) ^ as_bits(load(<const real*>b)))
    return less_mask(splat(0), vabs(from_integers(differences)))


cdef inline bint search_tile(
    State* state, Worker* worker, const int32_t* candidates, Py_ssize_t n_candidates,
    const Limits* limits, bint are_in_order,
) noexcept nogil:
    """Label the rows of the worker's tile. Return whether to go on."""
    cdef Scratch* scratch = state.scratches + worker.slot
    cdef Tile* tile = &scratch.tile
    cdef int32_t* labels = state.labels
    cdef real* leads = state.leads
    cdef real* radii = scratch.radii
    cdef const real* spent = state.spent
    cdef int64_t work_before = scratch.n_scored * (state.rows.width + 8) >> 20
    cdef real[PANEL] lead, before
    cdef int32_t[PANEL] old
    cdef int n = tile.n
    cdef uint64_t moved = 0, lanes
    cdef int32_t index, label
    cdef vec lower
    cdef int v, lane
    find_nearest(tile, &state.book, candidates, n_candidates)
    for v in range(PANEL_VECS):
        lane = v * LANES
        lower = vmin(load(tile.second + lane), load(limits.beyond + lane))
        store(lead + lane, vmin(lower - load(tile.first + lane), load(limits.lead + lane)))
    if are_in_order and n == PANEL and tile.indices[n - 1] - tile.indices[0] == n - 1:
        index = tile.indices[0]
        for lane in range(PANEL):
            label = tile.nearest[lane]
            before[lane] = spent[label]
            if tile.first[lane] > radii[label]:
                radii[label] = tile.first[lane]
        for v in range(PANEL_VECS):
            lane = v * LANES
            store(leads + index + lane, (load(lead + lane) + load(before + lane)) * splat(1 - 3e-7))
            moved |= <uint64_t>unequal_mask(labels + index + lane, tile.nearest + lane) << lane
    else:
        for lane in range(n):
            index, label = tile.indices[lane], tile.nearest[lane]
            old[lane] = labels[index]
            leads[index] = (lead[lane] + spent[label]) * <real>(1 - 3e-7)
            if tile.first[lane] > radii[label]:
                radii[label] = tile.first[lane]
        for v in range(PANEL_VECS):
            lane = v * LANES
            moved |= <uint64_t>(unequal_mask(old + lane, tile.nearest + lane) & lanes_in_use(tile, v)) << lane
    lanes = moved
    while lanes:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        index = tile.indices[lane]
        state.other_labels[index], labels[index] = labels[index], tile.nearest[lane]
        state.moved[index >> 6] |= 1ULL << (index & 63)
        scratch.n_moved += 1
    if state.proposes:
        propose_moves(state, scratch, moved)
    scratch.n_tiles += 1
    scratch.n_scored += n_candidates
    return (
        scratch.n_scored * (state.rows.width + 8) >> 20 == work_before
        or not should_stop(&worker.alone)
    )


cdef inline void gather_next(
    State* state, Tile* tile, const int32_t* queue, Py_ssize_t n_left
) noexcept nogil:
    """The next tile is fetched meanwhile, in the code that the last one used."""
    cdef int code = tile.code
    cdef const real* kept = tile.screen.kept[code] if code > FLOATS else NULL
    cdef Py_ssize_t width = coded_width(&tile.screen.coding, max(code, 0)), i
    gather(tile, state.rows, queue, n_left)
    if state.rows.n * state.rows.stride > 1 << 19:
        for i in range(PANEL, min(n_left, 2 * PANEL)):
            if kept == NULL:
                prefetch_row(state.rows, queue[i])
            else:
                prefetch_bytes(<const char*>(kept + queue[i] * width), width * sizeof(real))


cdef inline Py_ssize_t list_candidates(const State* state, Scratch* scratch) noexcept nogil:
    """From the bit map, in order."""
    cdef Py_ssize_t k = state.book.n, n = 0, word
    cdef int32_t* candidates = scratch.candidates
    cdef uint64_t bits
    for word in range(ceil_div(k, 64)):
        bits = scratch.candidate_bits[word]
        if k - 64 * word < 64:
            bits &= (1ULL << (k - 64 * word)) - 1
        while bits:
            candidates[n] = <int32_t>(64 * word + lowest_bit(bits))
            bits &= bits - 1
            n += 1
    return n


cdef inline void search_in_full(
    State* state, Worker* worker, const int32_t* queue, Py_ssize_t start, Py_ssize_t end
) noexcept nogil:
    """A stretch of the queue or, without one, of the rows."""
    cdef Tile* tile = &state.scratches[worker.slot].tile
    cdef Limits limits
    open_limits(&limits)
    while start < end:
        if queue == NULL:
            take_from(tile, start)
        else:
            gather_next(state, tile, queue + start, end - start)
        if not search_tile(state, worker, state.all_centers, state.book.n, &limits, True):
            return
        start += PANEL


cdef inline void search_lazily(
    State* state, Worker* worker, const int32_t* queue, Py_ssize_t n
) noexcept nogil:
    cdef Scratch* scratch = state.scratches + worker.slot
    cdef Tile* tile = &scratch.tile
    cdef uint64_t* bits = scratch.candidate_bits
    cdef Py_ssize_t start = 0, i
    cdef int32_t center
    cdef Limits limits
    open_limits(&limits)
    while start < n:
        gather_next(state, tile, queue + start, n - start)
        memset(bits, 0, state.gap_stride // 8)
        for i in range(state.n_moved_centers):
            center = state.moved_centers[i]
            bits[center >> 6] |= 1ULL << (center & 63)
        for i in range(tile.n):
            center = state.labels[tile.indices[i]]
            bits[center >> 6] |= 1ULL << (center & 63)
            limits.lead[i] = state.leads[tile.indices[i]] - state.spent_before[center]
        if not search_tile(
            state, worker, scratch.candidates, list_candidates(state, scratch), &limits, False
        ):
            return
        start += PANEL


cdef inline void mark_nearby(
    const State* state, Scratch* scratch, Py_ssize_t place, real first_lane, real end_lane,
    Limits* limits,
) noexcept nogil:
    """Add the centres that matter to the lanes of the cluster that was scored in `place`."""
    cdef const Tile* tile = &scratch.tile
    cdef int32_t center = tile.candidates[place]
    cdef const real* gaps = state.gaps + center * state.gap_stride
    cdef vec[PANEL_VECS] own
    cdef vec farthest = splat(0), lanes
    cdef real ratio = 1, radius
    cdef Py_ssize_t word
    cdef uint64_t bits
    cdef int v
    for v in range(PANEL_VECS):
        lanes = lane_numbers() + splat(v * LANES)
        own[v] = at_most(tile, v, load(tile.scores + place * PANEL + v * LANES))
        own[v] = if_less(lanes, splat(first_lane), splat(-1), own[v])
        own[v] = if_less(lanes, splat(end_lane), own[v], splat(-1))
        farthest = vmax(farthest, own[v])
    if state.proposes:
        ratio = max(state.pushes[center] * state.largest_pull, ratio)
    # The share of the least gap buys even the farthest row a lead worth keeping.
    radius = (
        largest_lane(farthest) * (ratio + <real>1.00001) + <real>0.25 * state.least_gaps[center]
    )
    for v in range(PANEL_VECS):
        store(limits.beyond + v * LANES, if_less(
            own[v], splat(0), load(limits.beyond + v * LANES),
            splat(radius * <real>(1 - 1e-6)) - own[v],
        ))
    for word in range(ceil_div(state.book.n, 64)):
        bits = 0
        for v in range(64 // LANES):
            bits |= <uint64_t>less_mask(load(gaps + 64 * word + v * LANES), splat(radius)) << (v * LANES)
        scratch.candidate_bits[word] |= bits


cdef inline void sort_by_cluster(const State* state, Scratch* scratch, Py_ssize_t n) noexcept nogil:
    """From `queue` to `second_queue`. A label that is no longer in use counts as the last."""
    cdef const int32_t* labels = state.labels
    cdef const int32_t* queue = scratch.queue
    cdef int32_t* by_cluster = scratch.second_queue
    cdef int32_t* ends = scratch.bucket_ends
    cdef int32_t last = <int32_t>(state.book.n - 1), label, total = 0, count
    cdef Py_ssize_t i
    memset(ends, 0, state.book.n * sizeof(int32_t))
    for i in range(n):
        ends[min(labels[queue[i]], last)] += 1
    for label in range(last + 1):
        count = ends[label]
        ends[label] = total
        total += count
    for i in range(n):
        label = min(labels[queue[i]], last)
        by_cluster[ends[label]] = queue[i]
        ends[label] += 1


cdef inline void search_by_cluster(State* state, Worker* worker, Py_ssize_t n) noexcept nogil:
    cdef Scratch* scratch = state.scratches + worker.slot
    cdef Tile* tile = &scratch.tile
    cdef int32_t[PANEL] clusters
    cdef int32_t[PANEL + 1] edges
    cdef Py_ssize_t start = 0, n_clusters, place, n_nearby
    cdef int32_t cluster = 0
    cdef Limits limits
    sort_by_cluster(state, scratch, n)
    open_limits(&limits)
    edges[0] = 0
    while start < n:
        gather_next(state, tile, scratch.second_queue + start, n - start)
        n_clusters = 0
        while edges[n_clusters] < tile.n:
            while scratch.bucket_ends[cluster] <= start + edges[n_clusters]:
                cluster += 1
            clusters[n_clusters] = cluster
            n_clusters += 1
            edges[n_clusters] = <int32_t>(scratch.bucket_ends[cluster] - start)
        scratch.n_sorted_tiles += 1
        score(tile, &state.book, pick_code(tile, n_clusters), clusters, n_clusters)
        memset(scratch.candidate_bits, 0, state.gap_stride // 8)
        for place in range(n_clusters):
            mark_nearby(state, scratch, place, edges[place], edges[place + 1], &limits)
        n_nearby = list_candidates(state, scratch)
        scratch.n_nearby += n_nearby
        if not search_tile(state, worker, scratch.candidates, n_nearby, &limits, False):
            return
        start += PANEL


cdef inline Py_ssize_t filter_rows(
    const State* state, Py_ssize_t start, Py_ssize_t end, int32_t* queue
) noexcept nogil:
    cdef const int32_t* labels = state.labels
    cdef const real* leads = state.leads
    cdef const real* needed = state.needed
    cdef Py_ssize_t n = 0, index
    if not state.has_leads:
        for index in range(start, end):
            queue[index - start] = <int32_t>index
        return end - start
    for index in range(start, end):
        queue[n] = <int32_t>index
        n += not leads[index] > needed[labels[index]]
    return n


cdef inline double pair_cost(const State* state) noexcept nogil:
    """This and the next two are rough cycle counts per row."""
    return (0.5 * (state.rows.width >> (state.problem.screen.coding.n_codes - 1)) + 2) / LANES


cdef inline double full_cost(const State* state, bint are_in_place) noexcept nogil:
    cdef double fetching = 4 + state.rows.width / 8.0
    return state.book.n * pair_cost(state) + (fetching if are_in_place else fetching + 8)


cdef inline double cost_by_cluster(const State* state) noexcept nogil:
    return state.n_nearby * pair_cost(state) + 20 + state.rows.width / 4.0


cdef inline void search_task(void* context, Py_ssize_t block, Worker* worker) noexcept nogil:
    cdef State* state = <State*>context
    cdef Scratch* scratch = state.scratches + worker.slot
    cdef Py_ssize_t start = block * state.block_rows
    cdef Py_ssize_t end = min(start + state.block_rows, state.rows.n)
    cdef Py_ssize_t n = filter_rows(state, start, end, scratch.queue), n_lazy = 0, i
    cdef int32_t index
    cdef bint is_lazy
    cdef double in_place = (end - start) * full_cost(state, True)
    if state.uses_gaps and n * cost_by_cluster(state) < in_place:
        search_by_cluster(state, worker, n)
    elif (
        state.has_leads and not state.proposes and state.rows.offsets == NULL
        and state.n_moved_centers + PANEL < 0.85 * state.book.n
    ):
        for i in range(n):
            index = scratch.queue[i]
            is_lazy = state.leads[index] > state.spent_before[state.labels[index]]
            scratch.second_queue[n_lazy] = scratch.queue[i - n_lazy] = index
            n_lazy += is_lazy
        search_lazily(state, worker, scratch.second_queue, n_lazy)
        search_in_full(state, worker, scratch.queue, 0, n - n_lazy)
    elif in_place < n * full_cost(state, False):
        search_in_full(state, worker, NULL, start, end)
    else:
        search_in_full(state, worker, scratch.queue, 0, n)


cdef inline void review_gaps(State* state, double n_nearby) noexcept nogil:
    """Where most centres are near most rows, the gaps are not worth keeping up for a while."""
    state.n_nearby = n_nearby
    if n_nearby < 0.7 * state.book.n:
        state.next_gap_pause = 4
    else:
        state.n_nearby = 0.7 * state.book.n
        state.gap_pause = state.next_gap_pause
        state.next_gap_pause = min(2 * state.next_gap_pause, 64)


cdef inline Outcome search(State* state, bint proposes) noexcept nogil:
    """Give each row its nearest centre and update the sums; if asked, propose Hartigan's moves."""
    cdef Outcome outcome = Outcome(0, 0)
    cdef int64_t n_tiles = 0, n_scored = 0, n_sorted = 0, n_nearby = 0
    cdef Scratch* scratch
    cdef Py_ssize_t j
    cdef int slot
    follow_centers(state)
    if should_stop(state.team):
        return outcome
    state.proposes = proposes
    if proposes:
        widen_search(state)
        memset(state.proposed, 0, ceil_div(state.rows.n, 64) * sizeof(uint64_t))
    run_tasks(state.team, search_task, state, ceil_div(state.rows.n, state.block_rows))
    for slot in range(state.team.n_threads):
        scratch = state.scratches + slot
        outcome.n_moved += scratch.n_moved
        outcome.n_proposed += scratch.n_proposed
        n_tiles += scratch.n_tiles
        n_scored += scratch.n_scored
        n_sorted += scratch.n_sorted_tiles; n_nearby += scratch.n_nearby
        scratch.n_sorted_tiles = scratch.n_nearby = 0
        scratch.n_moved = scratch.n_proposed = scratch.n_tiles = scratch.n_scored = 0
        for j in range(state.book.n):
            state.radii[j], scratch.radii[j] = max(state.radii[j], scratch.radii[j]), 0
    if getenv("DBG") != NULL: printf("%s%.2f/%.0f/%.3f ", b"g" if state.uses_gaps else b"", n_tiles * PANEL / <double>state.rows.n, n_scored / (n_tiles + 1e-9), outcome.n_moved / <double>state.rows.n)  # DBG
    if n_sorted:
        review_gaps(state, <double>n_nearby / n_sorted)
    state.has_labels = state.has_leads = True
    state.is_measured = False
    update_sums(state, outcome.n_moved)
    return outcome
