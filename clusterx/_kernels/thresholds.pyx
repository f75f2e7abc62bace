"""The methods that found a cluster wherever a row is too far from the others."""

from libc.math cimport INFINITY, NAN, sqrt
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset
from numpy cimport NPY_INT32, NPY_INT64, import_array

from clusterx._kernels.arrays cimport int32s, int64s
from clusterx._kernels.pairs cimport Pairs, Span, fill_block, list_rows, pairs_of
from clusterx._kernels.plain cimport new_array
from clusterx._kernels.runtime cimport (
    Arena, Monitor, Team, Worker, allocate, count_steps, release, run_work, should_stop,
)
from clusterx._kernels.scanning cimport Nearest, first_at, nearest_in_panels
from clusterx._kernels.tile cimport PANEL
from clusterx._kernels.vector cimport (
    LANES, ceil_div, first_lanes, largest_lane, least_lane, less_mask, load, lowest_bit, round_up,
    splat, store, vec, vmax, vmin,
)


cdef enum:
    AHEAD = 12  # rows measured before it is known whether one of them founds a cluster
    COLUMNS = 2048
    MANY_CENTERS = 16

import_array()


def follow_leaders(
    const double[:, ::1] rows, double threshold, Py_ssize_t first, Py_ssize_t k,
    double[:, :, ::1] panels, double[::1] sizes, int32_t[::1] labels, Monitor monitor,
):
    """From row `first`, with k centres that move. Return both anew, when the panels are full."""
    cdef Py_ssize_t width = rows.shape[1], i = first, column
    cdef Nearest nearest
    cdef double* cells
    with nogil:
        while i < rows.shape[0] and k < sizes.shape[0]:
            nearest = nearest_in_panels(&rows[i, 0], &panels[0, 0, 0], k, width, width)
            if not sqrt(nearest.square) <= threshold:
                nearest.place, sizes[k], k = k, 0, k + 1
            cells = &panels[nearest.place // PANEL, 0, nearest.place % PANEL]
            sizes[nearest.place] += 1
            for column in range(width):
                if sizes[nearest.place] == 1:
                    cells[column * PANEL] = rows[i, column]
                cells[column * PANEL] += (
                    rows[i, column] - cells[column * PANEL]
                ) / sizes[nearest.place]
            labels[i], i = <int32_t>nearest.place, i + 1
            if i & 255 == 0:
                count_steps(&monitor.team, 256)
                if should_stop(&monitor.team):
                    break
        count_steps(&monitor.team, i & 255 if i == rows.shape[0] else 0)
    monitor.raise_if_stopped()
    return i, k


def panel_rows():
    return PANEL


cdef inline Nearest least_in(double* line, Py_ssize_t n) noexcept nogil:
    cdef vec least = splat(INFINITY)
    cdef Py_ssize_t i
    for i in range(n, round_up(n, LANES)):
        line[i] = NAN
    for i in range(ceil_div(n, LANES)):
        least = vmin(load(line + i * LANES), least)
    return Nearest(least_lane(least), first_at(line, least_lane(least)))


def fix_leaders(
    source, double threshold, int64_t[::1] leaders, int32_t[::1] labels, Monitor monitor
):
    """With leaders that stay, from a source of finite float64 distances. Return their number."""
    cdef Pairs* pairs = pairs_of(source)
    cdef Py_ssize_t n = pairs.n_rows, k = 1, n_picked = 0, done = 1
    cdef Arena arena = Arena(NULL, False)
    cdef double* lines = <double*>allocate(&arena, AHEAD * round_up(n, 16), sizeof(double))
    cdef void* scratch = allocate(&arena, pairs.scratch_bytes, 1)
    cdef int64_t[AHEAD] rows
    cdef Nearest nearest
    cdef Span block
    if arena.failed:
        release(&arena)
        raise MemoryError
    with nogil:
        leaders[0] = labels[0] = 0
        while done < n and not should_stop(&monitor.team):
            block = Span(done, min(done + (AHEAD if n_picked == k else 2), n))
            if n_picked < k:
                pairs.pick(pairs, &leaders[0], k, &monitor.team)
            list_rows(block, rows)
            n_picked = k
            fill_block(pairs, rows, block.end - done, Span(0, k), lines, round_up(k, 16), scratch)
            while done < block.end and k == n_picked:
                nearest = least_in(lines + (done - block.start) * round_up(k, 16), k)
                if nearest.square > threshold:
                    nearest.place, leaders[k], k = k, done, k + 1
                labels[done], done = <int32_t>nearest.place, done + 1
            count_steps(&monitor.team, done - block.start)
    release(&arena)
    monitor.raise_if_stopped()
    return k


ctypedef struct Guesses:  # the farthest rows, measured together since they may well come next
    int64_t rows[AHEAD]
    int n
    int n_used
    double* lines  # or NULL

ctypedef struct Spread:
    const Pairs* pairs
    int64_t center
    int32_t label
    double* distances  # to the nearest centre so far
    int32_t* labels
    double* farthest  # by block
    Py_ssize_t scratch_bytes
    char* scratch
    Guesses* guesses
    const double* known  # the centre's line among those, or NULL


cdef inline Py_ssize_t line_length(Py_ssize_t n) noexcept nogil:
    return min(round_up(n, 8), <Py_ssize_t>COLUMNS)


cdef void guess_task(void* context, Py_ssize_t block, Worker* worker) noexcept nogil:
    cdef Spread job = (<Spread*>context)[0]
    cdef Py_ssize_t n = job.pairs.n_rows
    fill_block(
        job.pairs, job.guesses.rows, job.guesses.n,
        Span(block * COLUMNS, min((block + 1) * COLUMNS, n)), job.guesses.lines + block * COLUMNS,
        n, job.scratch + worker.slot * job.scratch_bytes,
    )


cdef const double* line_of_center(Spread* job, Team* team) noexcept nogil:
    """Without one at hand, guess twice as many as last came true. The centre is the farthest."""
    cdef Guesses* guesses = job.guesses
    cdef Py_ssize_t n = job.pairs.n_rows, n_listed = 0, row, place
    for place in range(guesses.n):
        if guesses.rows[place] == job.center:
            guesses.n_used += 1
            return guesses.lines + place * n
    guesses.n, guesses.n_used = min(2 * guesses.n_used, <int>AHEAD), 1
    for row in range(n):
        place, n_listed = n_listed, min(n_listed + 1, guesses.n)
        while place > 0 and job.distances[row] > job.distances[guesses.rows[place - 1]]:
            place -= 1
            if place + 1 < guesses.n:
                guesses.rows[place + 1] = guesses.rows[place]
        if place < guesses.n:
            guesses.rows[place] = row
    run_work(team, guess_task, job, ceil_div(n, COLUMNS), guesses.n * n * job.pairs.pair_cost)
    return guesses.lines


cdef void spread_task(void* context, Py_ssize_t block, Worker* worker) noexcept nogil:
    cdef Spread job = (<Spread*>context)[0]
    cdef Span columns = Span(block * COLUMNS, min((block + 1) * COLUMNS, job.pairs.n_rows))
    cdef double* line = <double*>(job.scratch + worker.slot * job.scratch_bytes)
    cdef vec largest = splat(0), nearer
    cdef Py_ssize_t n_columns = columns.end - columns.start, i
    cdef unsigned lanes
    cdef int lane
    if job.known != NULL:
        memcpy(line, job.known + columns.start, n_columns * sizeof(double))
    else:
        fill_block(
            job.pairs, &job.center, 1, columns, line, 0, line + line_length(job.pairs.n_rows)
        )
    line -= columns.start
    if columns.start <= job.center < columns.end:
        line[job.center] = 0
    for i in range(columns.end, round_up(columns.end, LANES)):
        line[i] = job.distances[i] = 0
    if job.label == 0:
        memcpy(job.distances + columns.start, line + columns.start, n_columns * sizeof(double))
        memset(job.labels + columns.start, 0, n_columns * sizeof(int32_t))
    i = columns.start
    while i < columns.end:
        lanes = less_mask(load(line + i), load(job.distances + i))
        nearer = vmin(load(line + i), load(job.distances + i))
        largest = vmax(largest, nearer)
        if lanes:
            store(job.distances + i, nearer)
        if lanes == first_lanes(LANES):
            for lane in range(LANES):
                job.labels[i + lane] = job.label
            lanes = 0
        while lanes:
            job.labels[i + lowest_bit(lanes)], lanes = job.label, lanes & (lanes - 1)
        i += LANES
    job.farthest[block] = largest_lane(largest)


def spread_centers(source, double theta, int64_t first, bint looks_ahead, Monitor monitor):
    """Max-min: the labels, the centres' rows, and the threshold."""
    cdef Pairs* pairs = pairs_of(source)
    cdef Py_ssize_t n = pairs.n_rows, n_blocks = ceil_div(n, COLUMNS), k = 0, best, i
    cdef Py_ssize_t n_bytes = round_up(line_length(n) * sizeof(double) + pairs.scratch_bytes, 64)
    labels = new_array(n, -1, NPY_INT32)
    cdef Arena arena = Arena(NULL, False)
    cdef int64_t* centers = <int64_t*>allocate(&arena, n, sizeof(int64_t))
    cdef Guesses guesses
    cdef Spread job = Spread(
        pairs, first, 0, <double*>allocate(&arena, round_up(n, LANES), sizeof(double)),
        int32s(labels), <double*>allocate(&arena, n_blocks, sizeof(double)), n_bytes,
        <char*>allocate(&arena, monitor.team.n_threads, n_bytes), &guesses, NULL,
    )
    cdef double threshold = 0
    guesses.n, guesses.n_used, guesses.lines = 0, 1, NULL
    if looks_ahead:
        guesses.lines = <double*>allocate(&arena, AHEAD * n, sizeof(double))
    if arena.failed:
        release(&arena)
        raise MemoryError
    with nogil:
        while True:
            centers[k], job.label, k = job.center, <int32_t>k, k + 1
            if k > MANY_CENTERS and guesses.lines != NULL:
                job.known = line_of_center(&job, &monitor.team)
            run_work(&monitor.team, spread_task, &job, n_blocks, n * (pairs.pair_cost + 4))
            count_steps(&monitor.team, 1)
            best = 0
            for i in range(n_blocks):
                best = i if job.farthest[i] > job.farthest[best] else best
            if should_stop(&monitor.team) or not job.farthest[best] > threshold:
                break
            threshold = theta * job.farthest[best] if k == 1 else threshold
            job.center = best * COLUMNS + first_at(
                job.distances + best * COLUMNS, job.farthest[best]
            )
    try:
        monitor.raise_if_stopped()
        rows = new_array(k, -1, NPY_INT64)
        memcpy(int64s(rows), centers, k * sizeof(int64_t))
    finally:
        release(&arena)
    return labels, rows, threshold
