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
#           Twice that is taken off the score, and `raise_first` must add it back twice
#           before `at_most` holds.
#   sparse  A float32 product of m terms is off by m u |x| |c|.

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t

from clusterx._kernels.means.book cimport Book
from clusterx._kernels.means.coding cimport (
    BIAS, BYTES, FLOATS, LENGTH, RESIDUAL, SHORT_LENGTH, SHORTS, SQUARE, STEP, Coding, coded_width,
    pack_floats, round_to_bytes, round_to_shorts, words_in,
)
from clusterx._kernels.means.points cimport Row, row_at, value_at
from clusterx._kernels.means.screen cimport (
    Screen, Tile, exact_distance, fetch_upcoming, lanes_in_use,
)
from clusterx._kernels.tile cimport (
    PANEL, PANEL_VECS, TILE_ROWS, ByteProducts, FullStrip, FusedShortProducts, ShortProducts,
    SquaredGap, Strip, TwoRows, accumulate, height_of, pack_panel,
)
from clusterx._kernels.vector cimport (
    HAS_VNNI, LANES, as_vec, ceil_div, fmadd, from_integers, if_less, less_mask, load, lowest_bit,
    order_max, order_min, real, splat, splat_bits, store, store_transposed, vec, vmax, vsqrt,
)


ctypedef struct Ranks:
    vec nearest[PANEL_VECS]
    vec first[PANEL_VECS]
    vec second[PANEL_VECS]

ctypedef fused Scorer:
    SquaredGap
    ShortProducts
    FusedShortProducts
    ByteProducts


cdef inline real unit_roundoff() noexcept nogil:
    return <real>(1.0 / (1 << 24))


cdef inline vec at_least(const Tile* tile, int v, vec score) noexcept nogil:
    cdef vec root = vsqrt(vmax(score - load(tile.fuzz + v * LANES), splat(0)))
    return (root - load(tile.blur + v * LANES)) * splat(1 - tile.slope)


cdef inline vec at_most(const Tile* tile, int v, vec score) noexcept nogil:
    cdef vec root = vsqrt(vmax(score + load(tile.fuzz + v * LANES), splat(0)))
    return (root + load(tile.blur + v * LANES)) * splat(1 + 2 * tile.slope)


cdef inline vec score_beyond(const Tile* tile, int v, vec distance) noexcept nogil:
    """Scores from this one up belong to centres farther than `distance`."""
    cdef vec root = fmadd(distance, splat(1 + 2 * tile.slope), load(tile.blur + v * LANES))
    return fmadd(root, root, load(tile.fuzz + v * LANES)) * splat(1 + 8 * unit_roundoff())


cdef inline void pack_tile(Tile* tile, int code) noexcept nogil:
    cdef const Screen* screen = tile.screen
    cdef Py_ssize_t width = coded_width(&screen.coding, code)
    cdef const real* rows[PANEL]
    cdef int lane
    tile.panel = tile.own_integers
    if code != FLOATS and screen.kept[code] != NULL and tile.rows == &screen.rows:
        for lane in range(PANEL):
            rows[lane] = screen.kept[code] + tile.indices[lane] * width
        pack_panel(rows, width, tile.own_integers)
        return
    if tile.floats == NULL:
        pack_floats(&screen.coding, tile.rows, tile.indices, tile.own_floats, tile.scratch)
        tile.floats = tile.own_floats
    if code == FLOATS:
        tile.panel = tile.floats
    elif code == SHORTS:
        round_to_shorts(&screen.coding, tile.floats, tile.own_integers)
    else:
        round_to_bytes(&screen.coding, tile.floats, False, tile.own_integers)


cdef inline void use_code(Tile* tile, const Book* book, int code) noexcept nogil:
    cdef const Coding* coding = &tile.screen.coding
    cdef real u = unit_roundoff(), width = <real>coding.n_columns, fuzz = 0, blur = 3 * u, shift
    cdef real underflow = 4e-30 if code == BYTES else 1e-36  # their squares hold the lengths' floor
    cdef real center_blur = 0
    cdef const real* lengths
    cdef vec length
    cdef int v
    pack_tile(tile, code)
    lengths = tile.panel + (words_in(coding, code) + LENGTH) * PANEL
    tile.code = code
    tile.slope = (min(width, <real>256) + 16) * u
    if code == SHORTS:
        shift = <real>(0.51 / SHORT_LENGTH * sqrt(width)) + 8 * u
        fuzz, blur, tile.slope = 64 * u, 2 * shift, shift + 32 * u
        if book.longest < 2 * lengths[0]:  # a better bound on |c|, to judge by one row
            blur, center_blur, tile.slope = shift, shift * book.longest, 32 * u
    elif code == BYTES:
        fuzz, tile.slope = (6 * width + 128) * u, (4 * width + 96) * u
    for v in range(PANEL_VECS):
        length = load(lengths + v * LANES)
        store(tile.fuzz + v * LANES, fmadd(length * length, splat(fuzz), splat(underflow)))
        store(tile.blur + v * LANES, fmadd(length, splat(blur), splat(center_blur)))


cdef inline void open_ranks(Ranks* ranks) noexcept nogil:
    cdef int v
    for v in range(PANEL_VECS):
        ranks.nearest[v] = splat(0)
        ranks.first[v] = ranks.second[v] = splat(INFINITY)


cdef inline void rank(Ranks* ranks, int v, vec score, int32_t center) noexcept nogil:
    """Negative scores may be misordered, but two of them leave the row in doubt anyway."""
    ranks.nearest[v] = if_less(score, ranks.first[v], as_vec(splat_bits(center)), ranks.nearest[v])
    ranks.second[v] = order_min(ranks.second[v], order_max(ranks.first[v], score))
    ranks.first[v] = order_min(ranks.first[v], score)


cdef inline void store_ranks(const Ranks* ranks, Tile* tile) noexcept nogil:
    cdef int v
    for v in range(PANEL_VECS):
        store(<real*>tile.nearest + v * LANES, ranks.nearest[v])
        store(tile.first + v * LANES, ranks.first[v])
        store(tile.second + v * LANES, ranks.second[v])


cdef inline void rank_scores(Tile* tile) noexcept nogil:
    cdef Ranks ranks
    cdef Py_ssize_t i
    cdef int v
    open_ranks(&ranks)
    for i in range(tile.n_candidates):
        for v in range(PANEL_VECS):
            rank(&ranks, v, load(tile.scores + i * PANEL + v * LANES), tile.candidates[i])
    store_ranks(&ranks, tile)


cdef inline vec to_score(
    Scorer* term, vec total, const real* row, const real* center
) noexcept nogil:
    """`row` and `center` point to their facts."""
    cdef vec product, residual
    if Scorer is SquaredGap:
        return total
    elif Scorer is ByteProducts:
        residual = load(row + RESIDUAL * PANEL)
        product = (from_integers(total) - splat(center[BIAS])) * load(row + STEP * PANEL)
        product = fmadd(product, splat(center[STEP]), residual * splat(center[LENGTH]))
        product = fmadd(load(row + LENGTH * PANEL) + residual, splat(center[RESIDUAL]), product)
        return fmadd(product, splat(-2), load(row + SQUARE * PANEL) + splat(center[SQUARE]))
    else:
        product = from_integers(total) * (load(row + STEP * PANEL) * splat(-2))
        return fmadd(
            product, splat(center[STEP]), load(row + SQUARE * PANEL) + splat(center[SQUARE])
        )


cdef inline void raise_first(Tile* tile, const Book* book) noexcept nogil:
    cdef Py_ssize_t n_words = words_in(&tile.screen.coding, BYTES)
    cdef Py_ssize_t width = coded_width(&tile.screen.coding, BYTES)
    cdef const real* row
    cdef const real* center
    cdef int lane
    for lane in range(PANEL):
        row = tile.panel + n_words * PANEL + lane
        center = book.words[BYTES] + tile.nearest[lane] * width + n_words
        tile.first[lane] += 4 * (
            row[RESIDUAL * PANEL] * center[LENGTH]
            + (row[LENGTH * PANEL] + row[RESIDUAL * PANEL]) * center[RESIDUAL]
        )


cdef inline Py_ssize_t score_strips(
    Scorer* term, Strip* kind, Tile* tile, const Book* book, Py_ssize_t first, Ranks* shared
) noexcept nogil:
    """Score and rank candidates from `first`, while they fill strips. Return where that ended."""
    cdef int height = height_of(kind), row, v
    cdef Py_ssize_t n_words = words_in(&tile.screen.coding, tile.code), n = tile.n_candidates
    cdef Py_ssize_t width = coded_width(&tile.screen.coding, tile.code)
    cdef const real* words = book.words[tile.code]
    cdef const real* panel = tile.panel
    cdef const int32_t* candidates = tile.candidates
    cdef real* scores = tile.scores
    cdef vec[TILE_ROWS * PANEL_VECS] sums
    cdef Ranks ranks = shared[0]
    cdef Strip strip
    cdef int least = height if Strip is FullStrip else 1
    while first + least <= n:
        for row in range(height):
            strip.rows[row] = words + width * candidates[
                first + row if least > 1 else min(first + row, n - 1)
            ]
        fetch_upcoming(&tile.upcoming, 8 + n_words // 4)
        accumulate(term, &strip, panel, 0, n_words, sums)
        for row in range(height):
            for v in range(PANEL_VECS):
                sums[row * PANEL_VECS + v] = to_score(
                    term, sums[row * PANEL_VECS + v], panel + n_words * PANEL + v * LANES,
                    strip.rows[row] + n_words,
                )
        for row in range(height):
            if least > 1 or first + row < n:
                for v in range(PANEL_VECS):
                    rank(&ranks, v, sums[row * PANEL_VECS + v], candidates[first + row])
                    store(scores + (first + row) * PANEL + v * LANES, sums[row * PANEL_VECS + v])
        first += height
    shared[0] = ranks
    return first


cdef inline void score_with(Scorer* term, Tile* tile, const Book* book) noexcept nogil:
    cdef Ranks ranks
    cdef Py_ssize_t first
    open_ranks(&ranks)
    first = score_strips(term, <FullStrip*>NULL, tile, book, 0, &ranks)
    score_strips(term, <TwoRows*>NULL, tile, book, first, &ranks)
    store_ranks(&ranks, tile)


cdef inline double sparse_products(
    const Row* row, const real* panel, int n_vecs, vec* products
) noexcept nogil:
    """With a panel of centres. Return the row's own square."""
    cdef vec[PANEL_VECS] sums
    cdef double square = 0, value
    cdef Py_ssize_t cell
    cdef int v
    for v in range(PANEL_VECS):
        sums[v] = splat(0)
    for cell in range(row.n_values):
        value = value_at(row, cell)
        square += value * value
        for v in range(PANEL_VECS):
            if v == 0 or v < n_vecs:
                sums[v] = fmadd(
                    splat(<real>value), load(panel + row.indices[cell] * PANEL + v * LANES), sums[v]
                )
    for v in range(PANEL_VECS):
        products[v] = sums[v]
    return square


cdef inline void score_sparse(Tile* tile, const Book* book) noexcept nogil:
    """Centres run across the lanes here, and each block of scores is then transposed."""
    cdef Py_ssize_t width = coded_width(&tile.screen.coding, FLOATS), first = 0
    cdef real[PANEL] center_squares
    cdef vec[PANEL_VECS * PANEL] blocks  # by vector of centres, then by row
    cdef vec[PANEL_VECS] products
    cdef double square, share
    cdef int lane, v, w, n_vecs
    cdef Row row
    tile.code, tile.slope = FLOATS, 0
    while first < book.n:
        n_vecs = <int>min(ceil_div(book.n - first, LANES), <Py_ssize_t>PANEL_VECS)
        for lane in range(PANEL):
            center_squares[lane] = <real>book.centers[min(first + lane, book.n - 1)].square.high
        for lane in range(PANEL):
            row = row_at(tile.rows, tile.indices[lane], NULL)
            square = sparse_products(&row, book.words[FLOATS] + first * width, n_vecs, products)
            for v in range(PANEL_VECS):
                blocks[v * PANEL + lane] = fmadd(
                    products[v], splat(-2), splat(<real>square) + load(center_squares + v * LANES)
                )
            share = (row.n_values + 16) * unit_roundoff()
            tile.fuzz[lane] = <real>(4 * share * square + 1e-34) if share < 0.1 else INFINITY
            tile.blur[lane] = 0
            tile.slope = max(tile.slope, <real>min(2 * share, 0.2))
        for v in range(n_vecs):
            for w in range(PANEL_VECS):
                store_transposed(
                    blocks + v * PANEL + w * LANES, LANES,
                    tile.scores + (first + v * LANES) * PANEL + w * LANES, PANEL,
                )
        first += PANEL


cdef inline void score(
    Tile* tile, const Book* book, int code, const int32_t* candidates, Py_ssize_t n_candidates
) noexcept nogil:
    """Score and rank. For sparse rows the candidates must be all centres, in order."""
    tile.candidates, tile.n_candidates = candidates, n_candidates
    if tile.rows.offsets != NULL:
        score_sparse(tile, book)
        rank_scores(tile)
        return
    if code != tile.code:
        use_code(tile, book, code)
    if code == FLOATS:
        score_with(<SquaredGap*>NULL, tile, book)
    elif code == BYTES:
        score_with(<ByteProducts*>NULL, tile, book)
        raise_first(tile, book)
    elif HAS_VNNI:
        score_with(<FusedShortProducts*>NULL, tile, book)
    else:
        score_with(<ShortProducts*>NULL, tile, book)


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
        if not less_mask(load(tile.first + v * LANES), noise):
            continue
        for center in range(book.n):
            scores = tile.scores + center * PANEL + v * LANES
            are_noisy = less_mask(load(scores), noise) & lanes_in_use(tile, v)
            while are_noisy:
                lane = lowest_bit(are_noisy)
                are_noisy &= are_noisy - 1
                scores[lane] = <real>exact_distance(tile, book, v * LANES + lane, center)
        rank_scores(tile)
