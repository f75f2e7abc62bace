# Search box by box, in the manner of the filtering algorithm (Kanungo et al. 2002).
#
# Only centres within the anchor's nearest distance plus twice the radius can win a row of the
# box. Most boxes have one such centre, and their rows are not read at all.

from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy, memset

from clusterx._kernels.means.boxes cimport GROUP, Boxes
from clusterx._kernels.means.coding cimport FLOATS
from clusterx._kernels.means.hartigan cimport propose_moves
from clusterx._kernels.means.labelling cimport may_go_on, note_moves, unequal_lanes
from clusterx._kernels.means.nearest cimport find_nearest
from clusterx._kernels.means.scoring cimport at_most, score, score_beyond
from clusterx._kernels.means.screen cimport Tile, lanes_in_use, take_panel
from clusterx._kernels.means.state cimport Scratch, State
from clusterx._kernels.runtime cimport Worker
from clusterx._kernels.tile cimport PANEL, PANEL_VECS
from clusterx._kernels.vector cimport (
    LANES, ceil_div, fmadd, less_mask, load, lowest_bit, prefetch, real, splat, vec,
)


cdef enum:
    UNKNOWN = -2  # a label
    BOXES_AHEAD = 6


cdef inline void list_by_box(
    State* state, Scratch* scratch, Py_ssize_t first_box, Py_ssize_t n_boxes, int32_t* counts
) noexcept nogil:
    """The candidates of a panel of boxes go to `scratch.candidates`, `capacity` apart."""
    cdef const Boxes* boxes = &state.problem.boxes
    cdef Tile* tile = &scratch.tile
    cdef real ratio = state.largest_push * state.largest_pull if state.proposes else 1
    cdef vec[PANEL_VECS] limits
    cdef vec radius, reach
    cdef uint64_t lanes
    cdef int32_t center
    cdef int v, lane
    take_panel(tile, boxes.anchors + first_box * (state.rows.width + 1), n_boxes)
    score(tile, &state.book, FLOATS, state.all_centers, state.book.n)
    for v in range(PANEL_VECS):
        radius = load(boxes.radii + first_box + v * LANES)
        reach = at_most(tile, v, load(tile.first + v * LANES)) + radius
        limits[v] = score_beyond(tile, v, fmadd(reach, splat(ratio), radius))
    memset(counts, 0, PANEL * sizeof(int32_t))
    for center in range(state.book.n):
        lanes = 0
        for v in range(PANEL_VECS):
            lanes |= <uint64_t>(
                less_mask(load(tile.scores + center * PANEL + v * LANES), limits[v])
                & lanes_in_use(tile, v)
            ) << (v * LANES)
        while lanes:
            lane = lowest_bit(lanes)
            lanes &= lanes - 1
            scratch.candidates[lane * state.capacity + counts[lane]] = center
            counts[lane] += 1


cdef inline void label_box(
    State* state, Scratch* scratch, Py_ssize_t first, const int32_t* candidates, int32_t count
) noexcept nogil:
    cdef const Boxes* boxes = &state.problem.boxes
    cdef int32_t* labels = state.boxed_labels + first
    cdef Tile* tile = &scratch.tile
    cdef int32_t only = candidates[0]
    cdef uint64_t moved, proposed
    cdef int lane
    take_panel(tile, boxes.panels + first * (state.rows.width + 1), state.rows.n - first)
    if count == 1:
        for lane in range(PANEL):
            tile.nearest[lane] = only
        if not unequal_lanes(tile, labels, tile.nearest):
            return
    memcpy(tile.indices, boxes.order + first, PANEL * sizeof(int32_t))
    if count > 1:
        find_nearest(tile, &state.book, candidates, count)
    if state.proposed_before:  # Hartigan's moves changed labels behind the boxes' back
        for lane in range(PANEL):
            if labels[lane] == UNKNOWN:
                labels[lane] = state.labels[tile.indices[lane]]
    moved = note_moves(state, scratch, labels)
    if moved:
        memcpy(labels, tile.nearest, PANEL * sizeof(int32_t))
    if state.proposes and count > 1:
        proposed = propose_moves(state, scratch, moved)
        while proposed:
            labels[lowest_bit(proposed)] = UNKNOWN
            proposed &= proposed - 1


cdef inline void prefetch_box(const Boxes* boxes, Py_ssize_t first) noexcept nogil:
    cdef Py_ssize_t width = boxes.screen.rows.width + 1, line
    for line in range(ceil_div(width * PANEL, 16)):
        prefetch(boxes.panels + first * width + 16 * line)
    for line in range(ceil_div(PANEL, 16)):
        prefetch(boxes.order + first + 16 * line)


cdef inline void box_search_task(void* context, Py_ssize_t block, Worker* worker) noexcept nogil:
    cdef State* state = <State*>context
    cdef const Boxes* boxes = &state.problem.boxes
    cdef Scratch* scratch = state.scratches + worker.slot
    cdef Py_ssize_t first = block * boxes.block_rows, n_boxes, n_fetched, box
    cdef Py_ssize_t end = min(first + boxes.block_rows, state.rows.n)
    cdef int32_t[PANEL] counts
    while first < end and may_go_on(state, worker, state.book.n):
        n_boxes = min(ceil_div(end - first, PANEL), <Py_ssize_t>PANEL)
        list_by_box(state, scratch, first // PANEL, n_boxes, counts)
        n_fetched = 0
        for box in range(n_boxes):
            while n_fetched < min(box + BOXES_AHEAD, n_boxes):
                if counts[n_fetched] > 1:
                    prefetch_box(boxes, first + n_fetched * PANEL)
                n_fetched += 1
            label_box(
                state, scratch, first + box * PANEL, scratch.candidates + box * state.capacity,
                counts[box],
            )
            scratch.n_nearby += counts[box]
        scratch.n_pruned_tiles += n_boxes
        first += GROUP
