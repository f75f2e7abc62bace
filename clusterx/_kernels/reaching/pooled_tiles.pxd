# Many nearest columns by tiles: a band of rows meets all columns, and each row keeps a pool.
# Bands that are too few for the threads meet the columns in parts, whose lists are then merged.

from libc.math cimport INFINITY, log
from libc.stdint cimport int32_t, int64_t

from clusterx._kernels.neighbors cimport MOST_COLUMNS, Neighbors, new_lists
from clusterx._kernels.pairs cimport (
    BAND_ROWS, BLOCK_ROWS, BLOCK_STEP, Pairs, Span, cached_columns, fill_block, list_rows,
)
from clusterx._kernels.picking cimport FEW_COLUMNS, FEW_NEIGHBORS
from clusterx._kernels.reaching.pool cimport (
    Dealer, Pool, cut_back, empty_pool, is_full, new_dealers, pour,
)
from clusterx._kernels.runtime cimport (
    Arena, Team, Worker, allocate, count_steps, run_tasks, should_stop,
)
from clusterx._kernels.vector cimport (
    LANES, ceil_div, less_mask, list_lanes, load, real, round_up, splat, vec,
)


cdef enum:
    CACHED_ENTRIES = 1 << 14
    SPACERS = 16  # between lines, which would otherwise share their cache sets
    LONG_TABLE = 1 << 18  # cells, which take longer to pack than the pools to start
    PART_COLUMNS = 1 << 13  # or more

ctypedef struct Pooling:
    Neighbors lists  # by part and row
    const Pairs* pairs
    bint are_rows  # the columns
    Py_ssize_t band_rows
    Py_ssize_t strip_rows  # measured at a time,
    Py_ssize_t step  # against so many columns
    Py_ssize_t n_parts
    Dealer* dealers
    Py_ssize_t scratch_bytes
    char* scratch


cdef inline bint wants_whole_bands(const Pairs* pairs) noexcept nogil:
    """A source that prepares its many columns anew at each call should be called seldom."""
    cdef bint is_long = pairs.n_columns * pairs.pair_cost > LONG_TABLE
    return pairs.scratch_bytes > 0 and pairs.n_rows > BLOCK_ROWS and is_long


cdef inline Py_ssize_t rows_per_band(const Pairs* pairs, Py_ssize_t k, Team* team) noexcept nogil:
    cdef Py_ssize_t most = min(max(CACHED_ENTRIES // k, <int>BLOCK_ROWS), <int>BAND_ROWS)
    if wants_whole_bands(pairs):
        if pairs.n_columns < (PART_COLUMNS + 8 * k) * team.n_threads:
            most = min(most, ceil_div(pairs.n_rows, team.n_threads))
        return ceil_div(pairs.n_rows, ceil_div(pairs.n_rows, most))
    return max(min(most, pairs.n_rows // (4 * team.n_threads)) // BLOCK_ROWS, 1) * BLOCK_ROWS


cdef inline Py_ssize_t count_parts(const Pairs* pairs, Py_ssize_t k, Team* team) noexcept nogil:
    cdef Py_ssize_t n_bands = ceil_div(pairs.n_rows, rows_per_band(pairs, k, team))
    cdef Py_ssize_t wanted = ceil_div(4 * (team.n_threads - 1), n_bands)
    return max(min(wanted, pairs.n_columns // (PART_COLUMNS + 8 * k)), 1)


cdef inline bint suits_pools(
    const Pairs* pairs, Py_ssize_t k, bint are_rows, Team* team
) noexcept nogil:
    """Insertion takes longer, but among one set of rows it needs only half the distances."""
    cdef double insertion
    if pairs.n_columns <= FEW_COLUMNS and k <= FEW_NEIGHBORS:
        return False
    if count_parts(pairs, k, team) > 1 or (wants_whole_bands(pairs) and not are_rows):
        return True
    insertion = (k - FEW_NEIGHBORS) * k * log(<double>pairs.n_columns / k + 1)
    return 200 * insertion > are_rows * pairs.n_columns * (pairs.pair_cost + 8)


cdef inline void admit_line(Pool* pool, const real* line, Span columns) noexcept nogil:
    """`line` is indexed by column. Those rise, so one that ties with the last comes after it."""
    cdef Py_ssize_t n = pool.n, first = columns.start, i
    cdef vec limit = splat(<real>pool.last.key)
    cdef int32_t* indices = pool.indices
    cdef real* distances = pool.distances
    while first + LANES <= columns.end:
        n += list_lanes(indices + n, <int32_t>first, less_mask(load(line + first), limit))
        first += LANES
    for i in range(first, columns.end):
        indices[n] = <int32_t>i
        n += line[i] < pool.last.key
    for i in range(pool.n, n):
        distances[i] = line[indices[i]]
    pool.n = n


cdef inline void admit_strip(
    const Pooling* job, Span rows, Span columns, Pool* pools, int slot
) noexcept nogil:
    cdef real* lines = <real*>(job.scratch + slot * job.scratch_bytes)
    cdef int64_t[BAND_ROWS] listed
    cdef Py_ssize_t pitch = job.step + SPACERS, i
    cdef real* line
    list_rows(rows, listed)
    fill_block(
        job.pairs, listed, rows.end - rows.start, columns, lines, pitch,
        lines + job.strip_rows * pitch,
    )
    for i in range(rows.end - rows.start):
        line = lines + i * pitch - columns.start
        if job.are_rows and columns.start <= listed[i] < columns.end:
            line[listed[i]] = INFINITY
        admit_line(pools + i, line, columns)
        if is_full(pools + i, job.lists.k):
            cut_back(pools + i, job.dealers + slot, False)


cdef inline void pools_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef const Pooling* job = <Pooling*>context
    cdef const Dealer* dealer = job.dealers + worker.slot
    cdef Py_ssize_t first = task // job.n_parts * job.band_rows, k = dealer.k, i
    cdef Py_ssize_t part = task % job.n_parts, n = job.pairs.n_columns
    cdef Py_ssize_t span = round_up(ceil_div(n, job.n_parts), BLOCK_STEP)
    cdef Py_ssize_t last = min((part + 1) * span, n), place = (part * job.pairs.n_rows + first) * k
    cdef Py_ssize_t end = min(first + job.band_rows, job.pairs.n_rows)
    cdef Span columns = Span(0, part * span), rows
    for i in range(end - first):
        empty_pool(dealer.pools + i)
    while columns.end < last:
        columns = Span(columns.end, min(columns.end + job.step, last))
        rows = Span(first, first)
        while rows.end < end:
            rows = Span(rows.end, min(rows.end + job.strip_rows, end))
            admit_strip(job, rows, columns, dealer.pools + rows.start - first, worker.slot)
            if should_stop(&worker.alone):
                return
    for i in range(end - first):
        pour(dealer.pools + i, dealer, job.lists.distances + place, job.lists.indices + place)
        place += k
    count_steps(&worker.alone, (end - first) * (part == 0))


cdef inline void merge_parts(const Pooling* job, Neighbors lists) noexcept nogil:
    cdef Pool* pool = job.dealers.pools
    cdef Py_ssize_t k = lists.k, n_rows = job.pairs.n_rows, row, part, i
    for row in range(n_rows):
        empty_pool(pool)
        for part in range(job.n_parts):
            for i in range((part * n_rows + row) * k, (part * n_rows + row + 1) * k):
                pool.distances[pool.n] = job.lists.distances[i]
                pool.indices[pool.n] = job.lists.indices[i]
                pool.n += job.lists.distances[i] < INFINITY
                if is_full(pool, k):
                    cut_back(pool, job.dealers, False)
        pour(pool, job.dealers, lists.distances + row * k, lists.indices + row * k)


cdef inline void find_by_pools(
    const Pairs* pairs, Neighbors lists, bint are_rows, Team* team, Arena* arena
) noexcept nogil:
    cdef Py_ssize_t band_rows = rows_per_band(pairs, lists.k, team)
    cdef Py_ssize_t strip_rows = band_rows if wants_whole_bands(pairs) else <int>BLOCK_ROWS
    cdef Py_ssize_t step = min(
        <int>MOST_COLUMNS // (1 + strip_rows // (2 * BLOCK_ROWS)) // BLOCK_STEP * BLOCK_STEP,
        cached_columns(pairs),
    )
    cdef Py_ssize_t n_bytes = round_up(
        strip_rows * (step + SPACERS) * sizeof(real) + pairs.scratch_bytes, 64
    )
    cdef Py_ssize_t n_parts = count_parts(pairs, lists.k, team)
    cdef int n_threads = team.n_threads
    cdef Pooling job = Pooling(
        lists, pairs, are_rows, band_rows, strip_rows, step, n_parts,
        new_dealers(n_threads, min(band_rows, pairs.n_rows), lists.k, MOST_COLUMNS, arena), n_bytes,
        <char*>allocate(arena, n_threads, n_bytes),
    )
    if n_parts > 1:
        job.lists = new_lists(n_parts * pairs.n_rows, lists.k, arena)
    if not arena.failed:
        run_tasks(team, pools_task, &job, n_parts * ceil_div(pairs.n_rows, band_rows))
    if n_parts > 1 and not (arena.failed or team.signals.stopped):
        merge_parts(&job, lists)
