# Each component's sums over a block, about a centre, and what they say of its mean and scatter.
#
# Sums along the columns are the count, then the first moments, then the second. Those for full
# scatters are kept tile by tile, as the registers hold them. Their lines are the root of the weight
# times (1, x - centre), whose products give the count and the first moments too.

from libc.stdint cimport int32_t

from clusterx._kernels.mixing.block cimport Block, Count, Four, One, Three, Two, count_of
from clusterx._kernels.mixing.long_rows cimport add_rows
from clusterx._kernels.mixing.model cimport Model
from clusterx._kernels.vector cimport (
    LANES, ceil_div, fmadd, if_less, less_mask, list_lanes, load, lookup, round_up, splat, store,
    sum_each, vec, vsqrt, wide_sum,
)


cdef enum:
    SIDE = 3 + LANES // 8  # of a tile of products
    TILE = (SIDE * SIDE + LANES - 1) // LANES * LANES
    STRIP = 8  # sums by column, at a time
    CACHED_BANDS = 3
    PICK_COST = 26  # of picking a vector's rows from a line, in half multiply-adds

cdef enum Order:
    MEANS
    VARIANCES
    PRODUCTS

ctypedef struct FirstOnly:
    char unused
ctypedef struct FirstAndSecond:
    char unused

ctypedef fused Moments:
    FirstOnly
    FirstAndSecond

ctypedef struct Square:
    char unused
ctypedef struct Triangle:
    char unused

ctypedef fused Outline:
    Square
    Triangle

ctypedef struct Members:  # lines of the rows that count
    const double* cells
    const double* weights
    Py_ssize_t n_vecs


cdef inline Py_ssize_t count_strips(Order order, Py_ssize_t d) noexcept nogil:
    return ceil_div(d, STRIP if order == MEANS else STRIP // 2)


cdef inline Py_ssize_t padded_width(Py_ssize_t d) noexcept nogil:
    return round_up(d, STRIP)


cdef inline Py_ssize_t count_sums(Order order, Py_ssize_t d) noexcept nogil:
    cdef Py_ssize_t n_bands = ceil_div(d + 1, SIDE)
    if order == PRODUCTS:
        return n_bands * (n_bands + 1) // 2 * TILE
    return STRIP + (1 + (order == VARIANCES)) * padded_width(d)


cdef inline void add_lanes(const vec* vectors, int n, double* sums) noexcept nogil:
    cdef int i
    for i in range(n // LANES):
        store(sums + i * LANES, load(sums + i * LANES) + sum_each(vectors + i * LANES))


cdef inline void add_strip_of(
    Moments* moments, Members members, Py_ssize_t strip, Py_ssize_t d, Py_ssize_t pitch,
    const double* center, double* sums,
) noexcept nogil:
    cdef int width = STRIP if Moments is FirstOnly else STRIP // 2, i
    cdef const double* lines[STRIP]
    cdef vec[STRIP] running, centers
    cdef vec weight, gap, weighted
    cdef double[STRIP] totals
    cdef Py_ssize_t column, v
    for i in range(STRIP):
        running[i] = splat(0)
    for i in range(width):
        column = min(strip * width + i, d - 1)
        lines[i], centers[i] = members.cells + column * pitch, splat(center[column])
    for v in range(members.n_vecs):
        weight = load(members.weights + v * LANES)
        for i in range(width):
            gap = load(lines[i] + v * LANES) - centers[i]
            if Moments is FirstOnly:
                running[i] = fmadd(weight, gap, running[i])
            else:
                weighted = weight * gap
                running[i] = running[i] + weighted
                running[width + i] = fmadd(weighted, gap, running[width + i])
    for i in range(STRIP // LANES):
        store(totals + i * LANES, sum_each(running + i * LANES))
    sums += STRIP + strip * width
    for i in range(width):
        sums[i] += totals[i]
    sums += padded_width(d)
    for i in range(STRIP - width):
        sums[i] += totals[width + i]


cdef inline void add_strip(
    Order order, Members members, Py_ssize_t strip, Py_ssize_t d, Py_ssize_t pitch,
    const double* center, double* sums,
) noexcept nogil:
    if order == MEANS:
        add_strip_of(<FirstOnly*>NULL, members, strip, d, pitch, center, sums)
    else:
        add_strip_of(<FirstAndSecond*>NULL, members, strip, d, pitch, center, sums)


cdef inline void add_tile(
    Outline* outline, Count* count, const double* left, const double* right, Py_ssize_t pitch,
    Py_ssize_t n_vecs, double* sums,
) noexcept nogil:
    """Products of lines: a triangle of `count` of them, or SIDE on the left by `count`."""
    cdef int width = min(count_of(count), <int>SIDE), a, b
    cdef int height = width if Outline is Triangle else SIDE
    cdef vec[TILE] running
    cdef vec[SIDE] rights
    cdef Py_ssize_t v
    cdef vec x
    for a in range(TILE):
        running[a] = splat(0)
    for v in range(n_vecs):
        for b in range(width):
            rights[b] = load(right + b * pitch + v * LANES)
        for a in range(height):
            x = rights[a] if Outline is Triangle else load(left + a * pitch + v * LANES)
            for b in range(width):
                if Outline is Square or b <= a:
                    running[a * SIDE + b] = fmadd(x, rights[b], running[a * SIDE + b])
    add_lanes(running, TILE, sums)


cdef inline void add_tiles(
    Count* first_count, const double* lines, Py_ssize_t n_lines, Py_ssize_t pitch,
    Py_ssize_t n_vecs, double* sums,
) noexcept nogil:
    """The odd lines make the first band."""
    cdef const double* second = lines + count_of(first_count) * pitch
    cdef Py_ssize_t n_bands = (n_lines - 1) // SIDE, first = 0, end, band, other
    cdef const double* left
    cdef double* own
    add_tile(<Triangle*>NULL, first_count, lines, lines, pitch, n_vecs, sums)
    while first < n_bands:  # these stay in the first-level cache, while all others come by
        end = min(first + CACHED_BANDS, n_bands)
        for other in range(-1, end):
            for band in range(max(first, other), end):
                left = second + band * SIDE * pitch
                own = sums + ((band + 1) * (band + 2) // 2 + other + 1) * TILE
                if other < 0:
                    add_tile(<Square*>NULL, first_count, left, lines, pitch, n_vecs, own)
                elif other < band:
                    add_tile(
                        <Square*>NULL, <Four*>NULL, left, second + other * SIDE * pitch, pitch,
                        n_vecs, own,
                    )
                else:
                    add_tile(<Triangle*>NULL, <Four*>NULL, left, left, pitch, n_vecs, own)
        first = end


cdef inline void add_products(
    Members members, Py_ssize_t d, Py_ssize_t pitch, const double* center, bint are_whole,
    double* lines, double* sums,
) noexcept nogil:
    """`lines` are d + 1 to work in. Weights that `are_whole` are 0 or 1."""
    cdef Py_ssize_t column, v
    cdef vec middle, weight
    for v in range(members.n_vecs):
        weight = load(members.weights + v * LANES)
        store(lines + v * LANES, weight if are_whole else vsqrt(weight))
    for column in range(d):
        middle = splat(center[column])
        for v in range(members.n_vecs):
            store(
                lines + (column + 1) * pitch + v * LANES,
                load(lines + v * LANES)
                * (load(members.cells + column * pitch + v * LANES) - middle),
            )
    if d % SIDE == 0:
        add_tiles(<One*>NULL, lines, d + 1, pitch, members.n_vecs, sums)
    elif d % SIDE == 1:
        add_tiles(<Two*>NULL, lines, d + 1, pitch, members.n_vecs, sums)
    elif d % SIDE == 2:
        add_tiles(<Three*>NULL, lines, d + 1, pitch, members.n_vecs, sums)
    else:
        add_tiles(<Four*>NULL, lines, d + 1, pitch, members.n_vecs, sums)


cdef inline Py_ssize_t list_members(const Block* block, const double* weights) noexcept nogil:
    """The rows of positive weight, in `block.picks`. Return how many there are."""
    cdef Py_ssize_t n = 0, v
    cdef unsigned counted
    for v in range(block.n_vecs):
        counted = less_mask(splat(0), load(weights + v * LANES))
        n += list_lanes(block.picks + n, <int32_t>(v * LANES), counted)
    return n


cdef inline Members pick_members(
    const Block* block, const double* weights, Py_ssize_t d
) noexcept nogil:
    """Copy the rows of positive weight to the spare lines."""
    cdef double* lines = block.spare
    cdef int32_t* picks = block.picks
    cdef Py_ssize_t n = list_members(block, weights), n_vecs = ceil_div(n, LANES)
    cdef Py_ssize_t pitch = block.pitch, column, v
    for v in range(n):
        lines[v] = weights[picks[v]]
    for v in range(n, n_vecs * LANES):
        lines[v], picks[v] = 0, 0
    for column in range(d):
        for v in range(n_vecs):
            store(
                lines + (column + 1) * pitch + v * LANES,
                lookup(block.cells + column * pitch, pitch, picks + v * LANES),
            )
    return Members(lines + pitch, lines, n_vecs)


cdef inline double weigh_members(
    const Block* block, double* shares, double least_share, double* total_weight
) noexcept nogil:
    """Turn shares into weights, with none up to `least_share`. Return how many rows count."""
    cdef const double* weights = block.weights
    cdef vec total = splat(0), counted = splat(0), least = splat(least_share), share, weight
    cdef Py_ssize_t v
    for v in range(block.n_vecs):
        share = load(shares + v * LANES)
        weight = if_less(least, share, share * load(weights + v * LANES), splat(0))
        store(shares + v * LANES, weight)
        total, counted = total + weight, if_less(least, share, counted + splat(1), counted)
    total_weight[0] = wide_sum(total)
    return wide_sum(counted)


cdef inline void add_moments(
    Order order, const Block* block, const Model* model, const double* centers,
    const double* proportions, bint are_whole, double* sums,
) noexcept nogil:
    """With `proportions`, shares too small to change a digit of a count are left out."""
    cdef Py_ssize_t d = model.d, pitch = block.pitch, n_sums = count_sums(order, d)
    cdef Py_ssize_t n_crowded = 0, strip, i, j
    cdef double cost = d + 6 if order == PRODUCTS else 4 if order == VARIANCES else 2, total
    cdef double n_counted
    cdef double most_picked = block.n_vecs * LANES * (cost - 24.0 / d) / (cost + PICK_COST)
    cdef double* weights
    cdef double* own
    cdef Members members
    for j in range(model.k):
        weights = block.scores + j * pitch
        n_counted = weigh_members(
            block, weights, 0 if proportions == NULL else 1e-17 * proportions[j], &total
        )
        if n_counted == 0:
            continue
        own, members = sums + j * n_sums, Members(block.cells, weights, block.n_vecs)
        own[0] += 0 if order == PRODUCTS else total
        if block.is_by_row:
            add_rows(
                block, weights, list_members(block, weights), centers + j * d, own + STRIP,
                own + STRIP + padded_width(d) if order == VARIANCES else NULL,
            )
            continue
        if n_counted < most_picked:
            members = pick_members(block, weights, d)
        if order == PRODUCTS:
            add_products(members, d, pitch, centers + j * d, are_whole, block.spare, own)
            continue
        block.crowded[n_crowded] = <int32_t>j
        n_crowded += not n_counted < most_picked
        for strip in range(count_strips(order, d) if n_counted < most_picked else 0):
            add_strip(order, members, strip, d, pitch, centers + j * d, own)
    for strip in range(count_strips(order, d)):  # in this order, its columns stay in cache
        for i in range(n_crowded):
            j = block.crowded[i]
            members = Members(block.cells, block.scores + j * pitch, block.n_vecs)
            add_strip(order, members, strip, d, pitch, centers + j * d, sums + j * n_sums)


cdef inline double product_sum(const double* sums, size_t d, size_t a, size_t b) noexcept nogil:
    """Of lines a >= b."""
    cdef size_t n_odd = d % SIDE + 1
    a, b = a if a < n_odd else a + SIDE - n_odd, b if b < n_odd else b + SIDE - n_odd
    return sums[(a // SIDE * (a // SIDE + 1) // 2 + b // SIDE) * TILE + a % SIDE * SIDE + b % SIDE]


cdef inline void read_moments(
    Order order, const double* sums, Py_ssize_t d, const double* center, double* mean,
    double* scatter,
) noexcept nogil:
    """The count is the first sum. `mean` must not be `center`."""
    cdef const double* seconds = sums + STRIP + padded_width(d)
    cdef double count = sums[0]
    cdef Py_ssize_t a, b
    for a in range(d):
        mean[a] = product_sum(sums, d, a + 1, 0) if order == PRODUCTS else sums[STRIP + a]
    for a in range(d):
        mean[a] = mean[a] / count if count > 0 else 0
    for a in range(d if order == VARIANCES else 0):
        scatter[a] = max(seconds[a] - count * mean[a] * mean[a], 0)
    for a in range(d if order == PRODUCTS else 0):
        for b in range(a + 1):
            scatter[a * d + b] = scatter[b * d + a] = (
                product_sum(sums, d, a + 1, b + 1) - count * mean[a] * mean[b]
            )
    for a in range(d):
        mean[a] += center[a]
