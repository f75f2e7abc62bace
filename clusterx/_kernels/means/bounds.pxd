# Which rows can keep their label unseen, after Hamerly (2010).
#
# A row's lead is its distance to the second centre less that to the first. When centres move,
# it shrinks by at most its own centre's drift plus the largest drift among its possible seconds:
# the centres within 2 x radius + least gap of its own (Newling and Fleuret 2016). That loss is
# totalled per cluster in `spent`, so a round writes nothing for the rows that it skips.

from libc.math cimport INFINITY
from libc.stdint cimport uint64_t
from libc.string cimport memset

from clusterx._kernels.means.book cimport code_centers, note_longest
from clusterx._kernels.means.coding cimport SHORTS
from clusterx._kernels.means.scoring cimport at_least, at_most, score
from clusterx._kernels.means.screen cimport Tile, gather
from clusterx._kernels.means.state cimport State, run_over
from clusterx._kernels.runtime cimport Worker
from clusterx._kernels.tile cimport PANEL, PANEL_VECS
from clusterx._kernels.vector cimport (
    LANES, ceil_div, fmadd, if_less, load, real, splat, store, vec, vmax,
)


cdef inline real rounded_up(double value) noexcept nogil:
    return <real>(value * (1 + 4e-7) + 1e-30) if value > 0 else 0


cdef inline void code_task(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef State* state = <State*>context
    cdef Tile* tile = &state.scratches[worker.slot].tile
    cdef Py_ssize_t j
    for j in range(index * PANEL, min((index + 1) * PANEL, state.book.n)):
        if state.drifts[j] > 0 or not state.has_leads:
            code_centers(
                &state.book, &state.problem.screen.coding, state.rows, index * PANEL,
                tile.own_floats, tile.own_integers,
            )
            return


cdef inline void gap_task(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    """The gaps from PANEL centres to all, and in `needed` the largest drift that matters."""
    cdef State* state = <State*>context
    cdef Tile* tile = &state.scratches[worker.slot].tile
    cdef Py_ssize_t k = state.book.n, first = index * PANEL, j, start
    cdef vec reach, gap, threat, drift
    cdef int v
    gather(tile, &state.book.as_rows, state.all_centers + first, k - first)
    score(
        tile, &state.book, min(state.problem.screen.coding.n_codes - 1, <int>SHORTS),
        state.all_centers, k,
    )
    for j in range(tile.n):
        tile.scores[(first + j) * PANEL + j] = INFINITY  # a centre is no threat to itself
    for v in range(PANEL_VECS):
        start = first + v * LANES
        reach = at_most(tile, v, load(tile.second + v * LANES))
        store(state.least_gaps + start, reach)
        reach = fmadd(load(state.radii + start), splat(2), reach) * splat(1 + 1e-6)
        threat = splat(0)
        for j in range(k):
            gap = at_least(tile, v, load(tile.scores + j * PANEL + v * LANES))
            store(state.gaps + j * state.gap_stride + start, gap)
            drift = if_less(gap, reach, splat(state.drifts[j]), splat(0))
            threat = vmax(threat, drift)
        store(state.needed + start, threat)
    for j in range(first, first + tile.n):
        state.gaps[j * state.gap_stride + j] = 0


cdef inline void threaten_all(State* state) noexcept nogil:
    """Without gaps, any other centre may be a row's second."""
    cdef real largest = 0, second = 0
    cdef Py_ssize_t j
    for j in range(state.book.n):
        second = max(second, min(largest, state.drifts[j]))
        largest = max(largest, state.drifts[j])
    for j in range(state.book.n):
        state.needed[j] = second if state.drifts[j] == largest else largest


cdef inline void follow_centers(State* state) noexcept nogil:
    """Bring the codes, gaps and bounds up to date with the centres."""
    cdef Py_ssize_t k = state.book.n, n_panels = ceil_div(k, PANEL), j
    cdef double width = state.rows.width
    cdef real drift
    state.n_moved_centers = 0
    memset(state.moved_centers, 0, state.gap_stride // 8)
    for j in range(k):
        drift = rounded_up(state.clusters[j].drift)
        state.drifts[j], state.clusters[j].drift = drift, 0
        state.radii[j] = rounded_up(<double>state.radii[j] + drift) if state.has_leads else 0
        state.moved_centers[j >> 6] |= <uint64_t>(drift > 0) << (j & 63)
        state.n_moved_centers += drift > 0
    run_over(state, code_task, n_panels, 4 * k * width)
    note_longest(&state.book, &state.problem.screen.coding)

    state.uses_gaps = (
        state.gaps != NULL and state.has_labels and state.gap_pause == 0 and not state.uses_boxes
    )
    state.gap_pause = max(state.gap_pause - 1, 0)
    if state.uses_gaps:
        run_over(state, gap_task, n_panels, k * k * (width + 24) / 8)
    else:
        threaten_all(state)

    for j in range(k):
        if not state.has_leads:
            state.spent[j] = 0
        state.spent_before[j] = rounded_up(<double>state.spent[j] + state.drifts[j])
        if state.has_leads and state.drifts[j] + state.needed[j] > 0:
            state.spent[j] = rounded_up(<double>state.spent_before[j] + state.needed[j])
        state.needed[j] = state.spent[j]
