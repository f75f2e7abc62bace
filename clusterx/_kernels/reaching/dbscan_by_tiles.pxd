# From the near pairs if they are few. Otherwise three sweeps:
# count each row's neighbours until it has enough, join the core rows, and give each other row its
# nearest core row.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy

from clusterx._kernels.edges cimport Edge
from clusterx._kernels.heap cimport Entry, precedes
from clusterx._kernels.numbering cimport number_by_first_row
from clusterx._kernels.pairs cimport BLOCK_ROWS, Pairs
from clusterx._kernels.reaching.density cimport Density
from clusterx._kernels.reaching.near_pairs cimport NearPairs, find_near_pairs
from clusterx._kernels.reaching.tile_search cimport (
    PITCH, Band, Bands, lanes_within, new_bands, next_tile, open_band, run_bands,
)
from clusterx._kernels.runtime cimport Arena, Team, Worker, allocate, count_steps, release
from clusterx._kernels.union_find cimport find_root, reset_sets, unite_among_threads
from clusterx._kernels.vector cimport (
    LANES, ceil_div, if_less, load, load_some, lowest_bit, splat, vec, wide_sum,
)


ctypedef struct Scan:
    const Density* density
    int32_t* parents  # among the core rows


cdef inline void count_task(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef const Bands* bands = <Bands*>context
    cdef const Density* density = (<Scan*>bands.context).density
    cdef double[BLOCK_ROWS] counts
    cdef Py_ssize_t n_short, first, i
    cdef vec total, weights
    cdef Band band
    open_band(bands, index, 0, &band)
    n_short = band.n_rows
    for i in range(BLOCK_ROWS):
        counts[i] = 0
    while n_short > 0 and next_tile(bands, &band, worker):
        n_short = 0
        for i in range(band.n_rows):
            if band.columns.start <= band.rows[i] < band.columns.end:
                band.lines[i * PITCH + band.rows[i]] = 0  # a matrix's diagonal is not trusted
            total, first = splat(0), band.columns.start
            while first < band.columns.end:
                weights = load_some(density.weights + first, band.columns.end - first)
                total = if_less(
                    splat(density.eps), load(band.lines + i * PITCH + first), total, total + weights
                )
                first += LANES
            counts[i] += wide_sum(total)
            n_short += counts[i] < density.least
    for i in range(band.n_rows):
        density.is_core[band.rows[i]] = counts[i] >= density.least


cdef inline void join_task(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef const Bands* bands = <Bands*>context
    cdef Scan scan = (<Scan*>bands.context)[0]
    cdef Py_ssize_t first, i, v
    cdef int32_t root, other
    cdef unsigned lanes
    cdef Band band
    open_band(bands, index, index * BLOCK_ROWS, &band)
    while next_tile(bands, &band, worker):
        for i in range(band.n_rows):
            root = find_root(scan.parents, <int32_t>(index * BLOCK_ROWS + i))
            for v in range(ceil_div(band.columns.end - band.columns.start, LANES)):
                first = band.columns.start + v * LANES
                lanes = lanes_within(&band, i, first, scan.density.eps)
                while lanes:
                    other, lanes = <int32_t>first + lowest_bit(lanes), lanes & (lanes - 1)
                    if scan.parents[other] != root:
                        unite_among_threads(scan.parents, root, other)
                        root = find_root(scan.parents, root)
    count_steps(&worker.alone, band.n_rows)


cdef inline void border_task(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef const Bands* bands = <Bands*>context
    cdef Scan scan = (<Scan*>bands.context)[0]
    cdef double[BLOCK_ROWS] least
    cdef Py_ssize_t first, column, i, v
    cdef unsigned lanes
    cdef Band band
    open_band(bands, index, 0, &band)
    for i in range(band.n_rows):
        least[i], scan.density.labels[band.rows[i]] = INFINITY, -1
    while next_tile(bands, &band, worker):
        for i in range(band.n_rows):
            for v in range(ceil_div(band.columns.end - band.columns.start, LANES)):
                first = band.columns.start + v * LANES
                lanes = lanes_within(&band, i, first, scan.density.eps)
                while lanes:
                    column, lanes = first + lowest_bit(lanes), lanes & (lanes - 1)
                    if band.lines[i * PITCH + column] < least[i]:
                        least[i] = band.lines[i * PITCH + column]
                        scan.density.labels[band.rows[i]] = find_root(scan.parents, <int32_t>column)
    count_steps(&worker.alone, band.n_rows)


cdef inline void scan_rows(Bands* bands, Scan* scan, int64_t* rows, Team* team) noexcept nogil:
    cdef const Density* density = scan.density
    cdef Py_ssize_t n = bands.n_rows, n_core = 0, n_other = 0, row
    run_bands(bands, count_task, team)
    if team.signals.stopped:
        return
    for row in range(n):
        if density.is_core[row]:
            rows[n_core], n_core = row, n_core + 1
        else:
            rows[n - 1 - n_other], n_other = row, n_other + 1
    reset_sets(scan.parents, n_core)
    bands.pairs.pick(bands.pairs, rows, n_core, team)
    bands.rows, bands.n_rows = rows, n_core
    run_bands(bands, join_task, team)
    for row in range(n_core):
        density.labels[rows[row]] = find_root(scan.parents, <int32_t>row)
    bands.rows, bands.n_rows = rows + n_core, n_other
    run_bands(bands, border_task, team)
    if not team.signals.stopped:
        number_by_first_row(density.labels, n, scan.parents, n)


cdef inline void scan_pairs(const NearPairs* near, Scan* scan, double* numbers) noexcept nogil:
    """`numbers` has room for one per row: its weight within eps, and then its way to a core row."""
    cdef Density density = scan.density[0]
    cdef Py_ssize_t n = near.bands.n_rows, row, i
    cdef int32_t* hosts = density.labels
    cdef int32_t host
    cdef Edge edge
    memcpy(numbers, density.weights, n * sizeof(double))
    for i in range(near.n):
        edge = near.edges[i]
        numbers[edge.a] += density.weights[edge.b]
        numbers[edge.b] += density.weights[edge.a]
    for row in range(n):
        density.is_core[row] = numbers[row] >= density.least
        hosts[row], numbers[row] = <int32_t>row if density.is_core[row] else -1, INFINITY
    reset_sets(scan.parents, n)
    for i in range(near.n):
        edge = near.edges[i]
        if density.is_core[edge.a] and density.is_core[edge.b]:
            unite_among_threads(scan.parents, edge.a, edge.b)
        elif density.is_core[edge.a] or density.is_core[edge.b]:
            host = edge.a if density.is_core[edge.a] else edge.b
            row = edge.a ^ edge.b ^ host
            if precedes(Entry(edge.length, host), Entry(numbers[row], hosts[row])):
                numbers[row], hosts[row] = edge.length, host
    for row in range(n):
        density.labels[row] = -1 if hosts[row] < 0 else find_root(scan.parents, hosts[row])
    number_by_first_row(density.labels, n, scan.parents, n)


cdef inline bint dbscan_by_tiles(Pairs* pairs, Density density, Team* team) noexcept nogil:
    """Return False if memory ran out."""
    cdef Py_ssize_t n = pairs.n_rows, row
    cdef Arena arena = Arena(NULL, False)
    cdef Scan scan = Scan(&density, <int32_t*>allocate(&arena, n, sizeof(int32_t)))
    cdef Bands bands = new_bands(pairs, &scan, team, &arena)
    cdef int64_t* rows = <int64_t*>allocate(&arena, n, sizeof(int64_t))
    cdef NearPairs near
    cdef double* ones = <double*>allocate(
        &arena, n if density.weights == NULL else 0, sizeof(double)
    )
    if not arena.failed:
        if density.weights == NULL:
            density.weights = ones
            for row in range(n):
                ones[row] = 1
        if find_near_pairs(&near, &bands, density.eps, True, team, &arena):
            scan_pairs(&near, &scan, <double*>rows)
            count_steps(team, n)
        elif not arena.failed:
            scan_rows(&bands, &scan, rows, team)
    release(&arena)
    return not arena.failed
