# Search cluster by cluster. A centre more than twice a row's distance from the row's own centre
# cannot be nearer (Elkan 2003), so tiles of one cluster's rows need few candidates.

from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memset

from clusterx._kernels.means.labelling cimport (
    RING_MASK, Limits, gather_next, label_tile, list_candidates, open_limits,
)
from clusterx._kernels.means.nearest cimport pick_code
from clusterx._kernels.means.scoring cimport at_most, score
from clusterx._kernels.means.screen cimport Tile
from clusterx._kernels.means.state cimport Scratch, State
from clusterx._kernels.runtime cimport Worker
from clusterx._kernels.sorting cimport Digit, sort_rows
from clusterx._kernels.tile cimport PANEL, PANEL_VECS
from clusterx._kernels.vector cimport (
    LANES, ceil_div, if_less, lane_numbers, largest_lane, less_mask, load, real, splat, vec, vmax,
)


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
    cdef uint64_t members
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
    radius = largest_lane(farthest) * (ratio + <real>1.00001) + state.least_gaps[center] / 4
    for v in range(PANEL_VECS):
        limits.beyond[v] = if_less(
            own[v], splat(0), limits.beyond[v], splat(radius * <real>(1 - 1e-6)) - own[v]
        )
    for word in range(ceil_div(state.book.n, 64)):
        members = 0
        for v in range(64 // LANES):
            members |= <uint64_t>less_mask(load(gaps + v * LANES), splat(radius)) << (v * LANES)
        scratch.candidate_bits[word] |= members
        gaps += 64


cdef inline const int32_t* sort_queue(
    const State* state, Scratch* scratch, Py_ssize_t n, bint by_distance
) noexcept nogil:
    cdef int32_t* rows = scratch.queue
    cdef int32_t* out = scratch.second_queue
    cdef int32_t[RING_MASK + 1] ring_ends
    cdef Digit ring = Digit(0, RING_MASK, RING_MASK)
    # A label that is no longer in use counts as the last: any centre will do as a hint.
    cdef Digit label = Digit(0, -1, <int32_t>state.book.n - 1)
    if by_distance:
        sort_rows(rows, n, <const int32_t*>state.leads, ring, ring_ends, out)
        rows, out = out, rows
    sort_rows(rows, n, state.labels, label, scratch.bucket_ends, out)
    return out


cdef inline void search_by_cluster(
    State* state, Worker* worker, Py_ssize_t n, bint by_distance
) noexcept nogil:
    """The queue's rows. Sorting by distance too helps, as a tile's farthest row sets its reach."""
    cdef Scratch* scratch = state.scratches + worker.slot
    cdef const int32_t* queue = sort_queue(state, scratch, n, by_distance)
    cdef Tile* tile = &scratch.tile
    cdef int32_t[PANEL] clusters
    cdef int32_t[PANEL + 1] edges
    cdef Py_ssize_t start = 0, n_clusters, place, n_nearby
    cdef int32_t cluster = 0
    cdef Limits limits
    open_limits(&limits)
    edges[0] = 0
    while start < n:
        gather_next(tile, queue + start, n - start)
        n_clusters = 0
        while edges[n_clusters] < tile.n:
            while scratch.bucket_ends[cluster] <= start + edges[n_clusters]:
                cluster += 1
            clusters[n_clusters] = cluster
            n_clusters += 1
            edges[n_clusters] = <int32_t>(scratch.bucket_ends[cluster] - start)
        score(tile, &state.book, pick_code(tile, n_clusters), clusters, n_clusters)
        memset(scratch.candidate_bits, 0, state.gap_stride // 8)
        for place in range(n_clusters):
            mark_nearby(state, scratch, place, edges[place], edges[place + 1], &limits)
        n_nearby = list_candidates(state, scratch)
        scratch.n_nearby += n_nearby
        scratch.n_pruned_tiles += 1
        if not label_tile(state, worker, scratch.candidates, n_nearby, &limits, False):
            return
        start += PANEL
