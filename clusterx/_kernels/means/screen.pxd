# Cheap squared distances from a tile of rows to some centres, with a bound on their error.
#
# A score s puts the true distance between `at_least(s)` and `at_most(s)`: about sqrt(s), give or
# take `fuzz` on the square, `blur` on the root, and the share `slope`. With u = 2^-24, x and c
# about the origin, and |c| <= |x| + distance to remove the centre from each bound:
#
#   FLOATS  Rounding moves x and c by u |x| and u |c|; the sum of squares is off by a share.
#   SHORTS  Rounding moves them by sqrt(d) / 64000 of their lengths. The integer product is exact,
#           and combining it with the squares costs 8 u (|x| + |c|)^2.
#   BYTES   The measured rounding errors e bound the product's error by e_x |c| + (|x| + e_x) e_c.
#           Twice that is taken off the score, which so gives only `at_least`.
#   sparse  A float32 product of m terms is off by m u |x| |c|.

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t

from clusterx._kernels.means.book cimport Book, Rounding
from clusterx._kernels.means.coding cimport (
    BYTES, FLOATS, N_CODES, SHORT_LENGTH, SHORTS, Coding, Integers, pack_floats, panel_size,
    round_to_bytes, round_to_shorts, words_in,
)
from clusterx._kernels.means.points cimport Row, Rows, row_at, squared_distance, value_at
from clusterx._kernels.runtime cimport Arena, allocate
from clusterx._kernels.tile cimport (
    PANEL, PANEL_VECS, TILE_ROWS, ByteProducts, FullStrip, ShortProducts, SquaredGap, Strip,
    TwoRows, accumulate,
)
from clusterx._kernels.vector cimport (
    LANES, ceil_div, fmadd, from_integers, less_mask, load, lowest_bit, real, round_up, splat,
    store, store_transposed, vec, vmax, vsqrt,
)


ctypedef struct Screen:  # what all threads share
    Rows rows
    Coding coding
    const real* panels  # all rows as floats, if they are few enough to keep so

ctypedef struct Tile:  # one thread's
    const Screen* screen
    int n  # lanes in use; the others repeat the last row
    int32_t indices[PANEL]
    const real* panel
    real* own_panel
    Integers integers
    double* scratch  # for converted rows
    int code
    real fuzz[PANEL]
    real blur[PANEL]
    real slope
    const int32_t* candidates  # the centres scored
    Py_ssize_t n_candidates
    real* scores  # candidates x PANEL
    double credit[N_CODES]  # the time that each code has saved of late, less its rechecks


cdef inline real unit_roundoff() noexcept nogil:
    return <real>(1.0 / (1 << 24))


cdef inline void open_tile(
    Tile* tile, const Screen* screen, Py_ssize_t capacity, Arena* arena
) noexcept nogil:
    """`tile` must be all zeros."""
    cdef const Rows* rows = &screen.rows
    tile.screen = screen
    tile.scores = <real*>allocate(arena, (round_up(capacity, LANES) + TILE_ROWS) * PANEL, 4)
    if rows.offsets == NULL:
        tile.own_panel = <real*>allocate(arena, panel_size(&screen.coding), sizeof(real))
    if screen.coding.n_codes > 1:
        tile.integers.words = <real*>allocate(arena, words_in(&screen.coding, SHORTS) * PANEL, 4)
    if rows.layout != NULL:
        tile.scratch = <double*>allocate(arena, LANES * rows.padded, sizeof(double))


cdef inline void gather(
    Tile* tile, const Rows* rows, const int32_t* indices, Py_ssize_t n_left
) noexcept nogil:
    """Take the next rows of a list."""
    cdef int lane, n = <int>min(n_left, <Py_ssize_t>PANEL)
    tile.n = n
    if n == PANEL:
        for lane in range(PANEL):
            tile.indices[lane] = indices[lane]
    else:
        for lane in range(PANEL):
            tile.indices[lane] = indices[min(lane, n - 1)]
    tile.panel = tile.own_panel
    if rows.offsets == NULL:
        pack_floats(&tile.screen.coding, rows, tile.indices, tile.own_panel, tile.scratch)


cdef inline void take_from(Tile* tile, Py_ssize_t first) noexcept nogil:
    """Take consecutive rows, from a multiple of PANEL."""
    cdef const Screen* screen = tile.screen
    cdef int32_t last = <int32_t>(screen.rows.n - 1), lane
    for lane in range(PANEL):
        tile.indices[lane] = min(<int32_t>first + lane, last)
    if screen.panels == NULL:
        gather(tile, &screen.rows, tile.indices, screen.rows.n - first)
    else:
        tile.n = <int>min(screen.rows.n - first, <Py_ssize_t>PANEL)
        tile.panel = screen.panels + first // PANEL * panel_size(&screen.coding)


cdef inline unsigned lanes_in_use(const Tile* tile, int v) noexcept nogil:
    return (1u << min(max(tile.n - v * LANES, 0), <int>LANES)) - 1


cdef inline double exact_distance(
    const Tile* tile, const Book* book, int lane, Py_ssize_t center
) noexcept nogil:
    cdef Row row = row_at(&tile.screen.rows, tile.indices[lane], tile.scratch)
    return squared_distance(&row, book.centers + center)


cdef inline vec at_least(const Tile* tile, int v, vec score) noexcept nogil:
    cdef vec root = vsqrt(vmax(score - load(tile.fuzz + v * LANES), splat(0)))
    return (root - load(tile.blur + v * LANES)) * splat(1 - tile.slope)


cdef inline vec at_most(const Tile* tile, int v, vec score) noexcept nogil:
    cdef vec root = vsqrt(vmax(score + load(tile.fuzz + v * LANES), splat(0)))
    if tile.code == BYTES:
        return splat(INFINITY)
    return (root + load(tile.blur + v * LANES)) * splat(1 + 2 * tile.slope)


cdef inline vec score_beyond(const Tile* tile, int v, vec distance) noexcept nogil:
    """Scores from this one up belong to centres farther than `distance`."""
    cdef vec root = fmadd(distance, splat(1 + 2 * tile.slope), load(tile.blur + v * LANES))
    return fmadd(root, root, load(tile.fuzz + v * LANES)) * splat(1 + 8 * unit_roundoff())


cdef inline void use_code(Tile* tile, int code) noexcept nogil:
    cdef const Coding* coding = &tile.screen.coding
    cdef real u = unit_roundoff(), width = <real>coding.n_columns, fuzz = 0, blur = 3 * u, shift
    cdef vec length
    cdef int v
    tile.code = code
    tile.slope = (min(width, 256) + 16) * u
    if code == SHORTS:
        round_to_shorts(coding, tile.panel, &tile.integers)
        shift = <real>(0.51 / SHORT_LENGTH * sqrt(width)) + 8 * u
        fuzz, blur, tile.slope = 64 * u, 2 * shift, shift + 32 * u
    elif code == BYTES:
        round_to_bytes(coding, tile.panel, &tile.integers)
        fuzz, tile.slope = (6 * width + 128) * u, (4 * width + 96) * u
    for v in range(PANEL_VECS):
        length = load(tile.panel + coding.n_columns * PANEL + v * LANES)
        store(tile.fuzz + v * LANES, fmadd(length * length, splat(fuzz), splat(1e-36)))
        store(tile.blur + v * LANES, length * splat(blur))


cdef inline void score_strip(
    Tile* tile, const Book* book, Strip* strip, Py_ssize_t first
) noexcept nogil:
    cdef int height = TILE_ROWS if Strip is FullStrip else 2, code = tile.code, row, v, i
    cdef Py_ssize_t n_words = words_in(&tile.screen.coding, code)
    cdef const Integers* rounded = &tile.integers
    cdef vec* scores = <vec*>(tile.scores + first * PANEL)
    cdef vec[TILE_ROWS * PANEL_VECS] sums
    cdef int32_t[TILE_ROWS] centers
    cdef const Rounding* center
    cdef vec product, score, residual, length
    for row in range(height):
        centers[row] = tile.candidates[min(first + row, tile.n_candidates - 1)]
        strip.rows[row] = book.words[code] + centers[row] * n_words
    if code == FLOATS:
        accumulate(<SquaredGap*>NULL, strip, tile.panel, 0, n_words, scores)
    elif code == SHORTS:
        accumulate(<ShortProducts*>NULL, strip, rounded.words, 0, n_words, sums)
        for row in range(height):
            center = book.roundings[SHORTS] + centers[row]
            for v in range(PANEL_VECS):
                i = row * PANEL_VECS + v
                scores[i] = fmadd(
                    from_integers(sums[i]) * load(rounded.step + v * LANES),
                    splat(-2 * center.step),
                    load(rounded.square + v * LANES) + splat(center.square),
                )
    else:
        accumulate(<ByteProducts*>NULL, strip, rounded.words, 0, n_words, sums)
        for row in range(height):
            center = book.roundings[BYTES] + centers[row]
            for v in range(PANEL_VECS):
                i = row * PANEL_VECS + v
                residual = load(rounded.residual + v * LANES)
                length = load(tile.panel + 4 * n_words * PANEL + v * LANES)
                product = (
                    (from_integers(sums[i]) - splat(center.bias)) * load(rounded.step + v * LANES)
                )
                product = fmadd(product, splat(center.step), residual * splat(center.length))
                product = fmadd(length + residual, splat(center.residual), product)
                score = load(rounded.square + v * LANES) + splat(center.square)
                scores[i] = fmadd(product, splat(-2), score)


cdef inline void score_sparse(Tile* tile, const Book* book) noexcept nogil:
    """Centres run across the lanes here, and each block of scores is then transposed."""
    cdef const Rows* rows = &tile.screen.rows
    cdef Row[PANEL] lanes
    cdef real[PANEL] squares
    cdef real[LANES] center_squares
    cdef vec[LANES] block
    cdef vec product
    cdef const real* columns
    cdef const Row* row
    cdef double square, share
    cdef Py_ssize_t group, cell
    cdef int lane, v
    tile.code, tile.slope = FLOATS, 0
    for lane in range(PANEL):
        lanes[lane] = row_at(rows, tile.indices[lane], NULL)
        square = 0
        for cell in range(lanes[lane].n_values):
            square += value_at(lanes + lane, cell) * value_at(lanes + lane, cell)
        share = (lanes[lane].n_values + 16) * unit_roundoff()
        squares[lane] = <real>square
        tile.fuzz[lane] = <real>(4 * share * square + 1e-34) if share < 0.1 else INFINITY
        tile.blur[lane] = 0
        tile.slope = max(tile.slope, <real>min(2 * share, 0.2))
    for group in range(ceil_div(book.n, LANES)):
        columns = book.words[FLOATS] + group * LANES * rows.width
        for lane in range(LANES):
            center_squares[lane] = <real>book.centers[min(group * LANES + lane, book.n - 1)].square.high
        for v in range(PANEL_VECS):
            for lane in range(LANES):
                row, product = lanes + v * LANES + lane, splat(0)
                for cell in range(row.n_values):
                    product = fmadd(
                        splat(<real>value_at(row, cell)),
                        load(columns + row.indices[cell] * LANES), product,
                    )
                block[lane] = fmadd(
                    product, splat(-2), splat(squares[v * LANES + lane]) + load(center_squares)
                )
            store_transposed(block, LANES, tile.scores + (group * PANEL + v) * LANES, PANEL)


cdef inline void score(
    Tile* tile, const Book* book, int code, const int32_t* candidates, Py_ssize_t n_candidates
) noexcept nogil:
    """For sparse rows the candidates must be all centres, in order."""
    cdef Py_ssize_t first = 0
    cdef FullStrip full
    cdef TwoRows two
    tile.candidates, tile.n_candidates = candidates, n_candidates
    if tile.panel == NULL:
        score_sparse(tile, book)
        return
    use_code(tile, code)
    while first < n_candidates:
        if n_candidates - first > 4:
            score_strip(tile, book, &full, first)
            first += TILE_ROWS
        else:
            score_strip(tile, book, &two, first)
            first += 2


cdef inline void score_closely(
    Tile* tile, const Book* book, const int32_t* all_centers
) noexcept nogil:
    """Scores to be used as they are: any that is not good to a few per cent is made exact."""
    cdef vec blur, noise
    cdef real* scores
    cdef unsigned are_noisy
    cdef Py_ssize_t center
    cdef int v, lane
    score(tile, book, FLOATS, all_centers, book.n)
    for v in range(PANEL_VECS):
        blur = load(tile.blur + v * LANES) * splat(64)
        noise = fmadd(blur, blur, load(tile.fuzz + v * LANES) * splat(32))
        for center in range(book.n):
            scores = tile.scores + center * PANEL + v * LANES
            are_noisy = less_mask(load(scores), noise) & lanes_in_use(tile, v)
            while are_noisy:
                lane = lowest_bit(are_noisy)
                are_noisy &= are_noisy - 1
                scores[lane] = <real>exact_distance(tile, book, v * LANES + lane, center)
