# Tiles of rows, as each thread loads them to be scored.

from libc.stdint cimport int32_t
from libc.string cimport memcpy

from clusterx._kernels.fetching cimport fetch_ahead
from clusterx._kernels.means.book cimport Book
from clusterx._kernels.means.coding cimport (
    BYTES, FLOATS, N_CODES, SHORTS, Coding, coded_width, plan_coding,
)
from clusterx._kernels.means.points cimport (
    Row, Rows, are_in_place, lines_to_fetch, row_at, squared_distance,
)
from clusterx._kernels.runtime cimport Arena, allocate, allocate_zeros
from clusterx._kernels.tile cimport PANEL
from clusterx._kernels.vector cimport LANES, prefetch, real, round_up, vec


cdef enum:
    NO_CODE = -1

ctypedef struct Screen:  # what all threads share
    Rows rows
    Coding coding
    real* kept[N_CODES]  # all rows, if coded in advance: floats in panels, integers row by row

ctypedef struct Upcoming:  # rows to fetch a few at a time, as a long burst of prefetches is dropped
    const char* rows[PANEL]
    int n_left
    int n_lines  # of cache, per row

ctypedef struct Tile:  # one thread's
    vec alignment
    int32_t indices[PANEL]
    int32_t nearest[PANEL]  # by score
    real first[PANEL]  # the two least scores
    real second[PANEL]
    real fuzz[PANEL]
    real blur[PANEL]
    real slope
    int n  # lanes in use; the others repeat the last row
    const Screen* screen
    const Rows* rows  # the screen's, or centres
    int code  # of `panel`
    const real* panel
    const real* floats  # NULL until packed
    real* own_floats
    real* own_integers
    double* scratch  # for converted rows
    const int32_t* candidates  # the centres scored
    Py_ssize_t n_candidates
    real* scores  # candidates x PANEL
    Upcoming upcoming
    double credit[N_CODES]  # the time that each code has saved of late, less its rechecks


cdef inline void open_screen(Screen* screen, Py_ssize_t k, Arena* arena) noexcept nogil:
    """`screen.rows` must be set."""
    screen.kept[FLOATS] = screen.kept[SHORTS] = screen.kept[BYTES] = NULL
    plan_coding(&screen.coding, &screen.rows, k, arena)


cdef inline void open_tile(
    Tile* tile, const Screen* screen, Py_ssize_t capacity, Arena* arena
) noexcept nogil:
    """`tile` must be all zeros."""
    cdef const Rows* rows = &screen.rows
    tile.screen = screen
    tile.scores = <real*>allocate(arena, round_up(capacity, LANES) * PANEL, 4)
    if rows.offsets == NULL:
        tile.own_floats = <real*>allocate(arena, coded_width(&screen.coding, FLOATS) * PANEL, 4)
    if screen.coding.n_codes > 1:
        tile.own_integers = <real*>allocate(arena, coded_width(&screen.coding, SHORTS) * PANEL, 4)
    if rows.layout != NULL:
        tile.scratch = <double*>allocate(arena, LANES * rows.padded, sizeof(double))


cdef inline Tile* open_tiles(
    const Screen* screen, int n_threads, Py_ssize_t capacity, Arena* arena
) noexcept nogil:
    """One per thread. Check `arena.failed` afterwards."""
    cdef Tile* tiles = <Tile*>allocate_zeros(arena, n_threads, sizeof(Tile))
    cdef int slot
    for slot in range(0 if arena.failed else n_threads):
        open_tile(tiles + slot, screen, capacity, arena)
    return tiles


cdef inline void gather(
    Tile* tile, const Rows* rows, const int32_t* indices, Py_ssize_t n_left
) noexcept nogil:
    """Take the next rows of a list."""
    cdef int lane, n = <int>min(n_left, <Py_ssize_t>PANEL)
    tile.rows, tile.n, tile.code, tile.floats = rows, n, NO_CODE, NULL
    if n == PANEL:
        memcpy(tile.indices, indices, PANEL * sizeof(int32_t))
    else:
        for lane in range(PANEL):
            tile.indices[lane] = indices[min(lane, n - 1)]


cdef inline void take_from(Tile* tile, Py_ssize_t first) noexcept nogil:
    """Take consecutive rows, from a multiple of PANEL."""
    cdef const Screen* screen = tile.screen
    cdef int32_t last = <int32_t>(screen.rows.n - 1), lane
    for lane in range(PANEL):
        tile.indices[lane] = min(<int32_t>first + lane, last)
    take_panel(tile, NULL, screen.rows.n - first)
    if screen.kept[FLOATS] != NULL:
        tile.floats = screen.kept[FLOATS] + first * coded_width(&screen.coding, FLOATS)
        fetch_ahead(tile.floats, coded_width(&screen.coding, FLOATS) * PANEL * sizeof(real))
    elif screen.rows.stride < 64 and are_in_place(&screen.rows):
        fetch_ahead(screen.rows.values + first * screen.rows.stride, PANEL * screen.rows.stride)


cdef inline void take_panel(Tile* tile, const real* floats, Py_ssize_t n_left) noexcept nogil:
    """Take rows, packed already unless `floats` is NULL. `indices` are the caller's to set."""
    tile.rows, tile.code, tile.floats = &tile.screen.rows, NO_CODE, floats
    tile.n = <int>min(n_left, <Py_ssize_t>PANEL)


cdef inline void fetch_upcoming(Upcoming* upcoming, Py_ssize_t n_lines) noexcept nogil:
    cdef int line
    while n_lines > 0 and upcoming.n_left > 0:
        upcoming.n_left -= 1
        for line in range(upcoming.n_lines):
            prefetch(upcoming.rows[upcoming.n_left] + 64 * line)
        n_lines -= upcoming.n_lines


cdef inline void foresee(
    Tile* tile, const int32_t* indices, Py_ssize_t first, Py_ssize_t n
) noexcept nogil:
    """Name the rows after the next, as a list or from `first`, to come in the last code used."""
    cdef const Rows* rows = &tile.screen.rows
    cdef const char* values = rows.values
    cdef Py_ssize_t stride = rows.stride, i
    cdef Upcoming* upcoming = &tile.upcoming
    if tile.code > FLOATS and tile.screen.kept[tile.code] != NULL:
        values = <const char*>tile.screen.kept[tile.code]
        stride = coded_width(&tile.screen.coding, tile.code) * sizeof(real)
    elif rows.subset != NULL or rows.layout != NULL or rows.offsets != NULL:
        return
    if rows.n * stride < 1 << 19:
        return
    n = min(n, <Py_ssize_t>PANEL)
    if indices == NULL:
        if stride < 64 or values == rows.values and tile.screen.kept[FLOATS] != NULL:
            return  # `take_from` fetches these streams
        upcoming.n_lines = <int>min((stride + 63) >> 6, 16)
        for i in range(n):
            upcoming.rows[i] = values + (first + n - 1 - i) * stride
    else:
        upcoming.n_lines = <int>lines_to_fetch(stride)
        for i in range(n):
            upcoming.rows[i] = values + indices[n - 1 - i] * stride
    upcoming.n_left = <int>max(n, 0)
    fetch_upcoming(upcoming, 3 * PANEL)


cdef inline unsigned lanes_in_use(const Tile* tile, int v) noexcept nogil:
    return (1u << min(max(tile.n - v * LANES, 0), <int>LANES)) - 1


cdef inline double exact_distance(
    const Tile* tile, const Book* book, int lane, Py_ssize_t center
) noexcept nogil:
    cdef Row row = row_at(&tile.screen.rows, tile.indices[lane], tile.scratch)
    return squared_distance(&row, book.centers + center)
