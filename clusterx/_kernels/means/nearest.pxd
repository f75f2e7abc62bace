# From a tile's scores to each row's nearest centre, exactly.

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t

from clusterx._kernels.means.book cimport Book
from clusterx._kernels.means.coding cimport FLOATS, SHORTS
from clusterx._kernels.means.points cimport prefetch_row
from clusterx._kernels.means.scoring cimport at_least, at_most, score, score_beyond
from clusterx._kernels.means.screen cimport Tile, exact_distance, fetch_upcoming, lanes_in_use
from clusterx._kernels.tile cimport PANEL, PANEL_VECS
from clusterx._kernels.vector cimport (
    LANES, if_less, less_mask, load, lowest_bit, real, splat, store, vec, vmin,
)


cdef inline real root_above(double square) noexcept nogil:
    return <real>(sqrt(square) * (1 + 1e-6) + 1e-30)


cdef inline Py_ssize_t settle(
    Tile* tile, const Book* book, int v, unsigned doubtful
) noexcept nogil:
    """Decide the doubtful lanes of one vector by exact distances. Return how many it took."""
    cdef int32_t* nearest = tile.nearest + v * LANES
    cdef real* upper = tile.first + v * LANES
    cdef real* lower = tile.second + v * LANES
    cdef double[LANES] least, runner_up
    cdef int32_t[LANES] favourite
    cdef real[LANES] rest_lanes
    cdef vec limit, value, rest = splat(INFINITY)
    cdef unsigned lanes = doubtful
    cdef Py_ssize_t i, n_checks = 0
    cdef double distance
    cdef int32_t center
    cdef int lane
    while lanes:
        prefetch_row(tile.rows, tile.indices[v * LANES + lowest_bit(lanes)])
        lanes &= lanes - 1
    lanes = doubtful
    while lanes:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        favourite[lane], runner_up[lane] = nearest[lane], INFINITY
        least[lane] = exact_distance(tile, book, v * LANES + lane, nearest[lane])
        upper[lane] = root_above(least[lane])
        n_checks += 1
    doubtful &= ~less_mask(load(upper), load(lower))
    if not doubtful:
        return n_checks

    limit = score_beyond(tile, v, load(upper))
    for i in range(tile.n_candidates):
        value = load(tile.scores + i * PANEL + v * LANES)
        rest = vmin(rest, if_less(value, limit, splat(INFINITY), value))
        lanes = less_mask(value, limit) & doubtful
        while lanes:
            lane = lowest_bit(lanes)
            lanes &= lanes - 1
            center = tile.candidates[i]
            if center == favourite[lane]:
                continue
            distance = exact_distance(tile, book, v * LANES + lane, center)
            n_checks += 1
            runner_up[lane] = min(runner_up[lane], max(distance, least[lane]))
            if distance < least[lane] or (distance == least[lane] and center < nearest[lane]):
                least[lane], nearest[lane] = distance, center
    store(rest_lanes, at_least(tile, v, rest))
    while doubtful:
        lane = lowest_bit(doubtful)
        doubtful &= doubtful - 1
        upper[lane] = root_above(least[lane])
        lower[lane] = min(rest_lanes[lane], <real>(sqrt(runner_up[lane]) * (1 - 1e-6)))
    return n_checks


cdef inline int pick_code(Tile* tile, Py_ssize_t n_candidates) noexcept nogil:
    """The coarsest code that repays rounding the rows, and has not needed too many rechecks."""
    cdef int code = tile.screen.coding.n_codes - 1
    while code > FLOATS:
        if n_candidates >= (96 if code != SHORTS else 16 if tile.screen.kept[code] == NULL else 0):
            if tile.credit[code] >= 0:
                break
            tile.credit[code] += 0.02 * saving(tile, code, n_candidates)  # to try again some time
        code -= 1
    return code


cdef inline double saving(const Tile* tile, int code, Py_ssize_t n_candidates) noexcept nogil:
    """In cycles per tile, roughly, over the next finer code."""
    return 0.5 * PANEL_VECS * n_candidates * (tile.screen.coding.n_columns >> code)


cdef inline void find_nearest(
    Tile* tile, const Book* book, const int32_t* candidates, Py_ssize_t n_candidates
) noexcept nogil:
    """Set `nearest`, and make `first` a bound above its distance and `second` one below others'."""
    cdef int code = pick_code(tile, n_candidates), v
    cdef Py_ssize_t n_checks = 0
    cdef vec upper, lower
    cdef unsigned doubtful
    cdef double saved
    score(tile, book, code, candidates, n_candidates)
    fetch_upcoming(&tile.upcoming, 16 * PANEL)
    for v in range(PANEL_VECS):
        upper = at_most(tile, v, load(tile.first + v * LANES))
        lower = at_least(tile, v, load(tile.second + v * LANES))
        store(tile.first + v * LANES, upper)
        store(tile.second + v * LANES, lower)
        doubtful = ~less_mask(upper, lower) & lanes_in_use(tile, v)
        if doubtful:
            n_checks += settle(tile, book, v, doubtful)
    if code != FLOATS:
        saved = saving(tile, code, n_candidates)
        tile.credit[code] = min(
            tile.credit[code] + saved - n_checks * (60 + 0.3 * tile.screen.coding.n_columns),
            16 * saved,
        )
