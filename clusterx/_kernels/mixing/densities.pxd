# The E-step on a block. Logarithms are to base 2.

from libc.math cimport INFINITY, M_LOG2E, M_PI, log2

from clusterx._kernels.elementary cimport MOST_AT_ONCE, raise_two
from clusterx._kernels.mixing.block cimport (
    STRIDE, STRIDE_VECS, Axes, Block, Count, Four, One, Round, Stretched, Three, Two, count_of,
    fetch_next, lines_per_part,
)
from clusterx._kernels.mixing.long_rows cimport Pair, square_rows
from clusterx._kernels.mixing.model cimport (
    IDENTITY, Model, Parameters, new_doubles, shape_start,
)
from clusterx._kernels.runtime cimport Arena
from clusterx._kernels.vector cimport LANES, ceil_div, fmadd, load, splat, store, vec, vmax


cdef enum:
    SOLVED_VECS = 2 + LANES // 8 * 2  # x 4 sums in registers

ctypedef struct Densities:  # a score is peak + slope x the squared distance under the shape
    const Model* model
    Parameters parameters
    double* peaks  # the noise's is last
    double* slopes
    double* whitened_means  # under a shared shape; then d zeros
    double farthest  # the largest squared length of those, in standard deviations


cdef inline Densities new_densities(const Model* model, Arena* arena) noexcept nogil:
    return Densities(
        model, Parameters(NULL, NULL, NULL, NULL, NULL, NULL, 0), new_doubles(arena, model.k + 1),
        new_doubles(arena, model.k), new_doubles(arena, (model.k + 1) * model.d), 0,
    )


cdef inline void set_parameters(Densities* densities, Parameters parameters) noexcept nogil:
    cdef const Model* model = densities.model
    cdef Py_ssize_t d = model.d, j, axis, column
    cdef double along, square
    densities.parameters, densities.farthest = parameters, 0
    densities.peaks[model.k] = log2(parameters.proportions[model.k]) + (
        model.noise_log_density * M_LOG2E
    )
    for j in range(model.k):
        densities.peaks[j] = log2(parameters.proportions[j]) - 0.5 * d * log2(
            2 * M_PI * parameters.volumes[j]
        )
        densities.slopes[j] = -0.5 * M_LOG2E / parameters.volumes[j]
        square = 0
        for axis in range(d if model.is_full and model.n_shapes == 1 else 0):
            along = 0
            for column in range(axis + 1):
                along += parameters.factors[axis * d + column] * parameters.means[j * d + column]
            densities.whitened_means[j * d + axis] = along
            square += along * along
        densities.farthest = max(densities.farthest, square / parameters.volumes[j])


cdef inline void store_scores(
    const Densities* densities, Py_ssize_t j, const vec* squares, int n_vecs, double* scores
) noexcept nogil:
    """A row too far out for float64 still gets a finite score."""
    cdef vec slope = splat(densities.slopes[j]), peak = splat(densities.peaks[j])
    cdef int v
    for v in range(n_vecs):
        store(scores + v * LANES, vmax(fmadd(squares[v], slope, peak), splat(-1e300)))


cdef inline void score_by_axes(
    Axes* axes, const Densities* densities, Py_ssize_t j, const double* cells, Py_ssize_t pitch,
    const double* mean, double* scores,
) noexcept nogil:
    cdef const double* factors = densities.parameters.factors + shape_start(densities.model, j)
    cdef vec[STRIDE_VECS] squares
    cdef Py_ssize_t column
    cdef vec gap
    cdef int v
    for v in range(STRIDE_VECS):
        squares[v] = splat(0)
    for column in range(densities.model.d):
        for v in range(STRIDE_VECS):
            gap = load(cells + column * pitch + v * LANES) - splat(mean[column])
            if Axes is Round:
                squares[v] = fmadd(gap, gap, squares[v])
            else:
                squares[v] = fmadd(gap * splat(factors[column]), gap, squares[v])
    store_scores(densities, j, squares, STRIDE_VECS, scores)


cdef inline void whiten_axes(
    Count* count, Py_ssize_t first, const double* factor, Py_ssize_t d, const double* cells,
    Py_ssize_t pitch, const double* mean, vec* squares, double* whitened,
) noexcept nogil:
    """A few rows of factor x (x - mean): add their squares, or if there is a place, store them."""
    cdef int height = count_of(count), axis, corner, v
    cdef vec[4 * SOLVED_VECS] sums
    cdef vec[SOLVED_VECS] gaps
    cdef Py_ssize_t column
    factor += first * d
    for v in range(height * SOLVED_VECS):
        sums[v] = splat(0)
    for column in range(first):
        for v in range(SOLVED_VECS):
            gaps[v] = load(cells + column * pitch + v * LANES) - splat(mean[column])
        for axis in range(height):
            for v in range(SOLVED_VECS):
                sums[axis * SOLVED_VECS + v] = fmadd(
                    splat(factor[axis * d + column]), gaps[v], sums[axis * SOLVED_VECS + v]
                )
    for corner in range(height):
        column = first + corner
        for v in range(SOLVED_VECS):
            gaps[v] = load(cells + column * pitch + v * LANES) - splat(mean[column])
        for axis in range(height):
            for v in range(SOLVED_VECS):
                if axis >= corner:
                    sums[axis * SOLVED_VECS + v] = fmadd(
                        splat(factor[axis * d + column]), gaps[v], sums[axis * SOLVED_VECS + v]
                    )
    for axis in range(height):
        for v in range(SOLVED_VECS):
            gaps[v] = sums[axis * SOLVED_VECS + v]
            if whitened == NULL:
                squares[v] = fmadd(gaps[v], gaps[v], squares[v])
            else:
                store(whitened + (first + axis) * pitch + v * LANES, gaps[v])


cdef inline void whiten(
    const double* factor, Py_ssize_t d, const double* cells, Py_ssize_t pitch, const double* mean,
    vec* squares, double* whitened,
) noexcept nogil:
    """SOLVED_VECS vectors of rows. The odd axes go first, where the triangle is narrow."""
    cdef Py_ssize_t first = d % 4
    if first == 1:
        whiten_axes(<One*>NULL, 0, factor, d, cells, pitch, mean, squares, whitened)
    elif first == 2:
        whiten_axes(<Two*>NULL, 0, factor, d, cells, pitch, mean, squares, whitened)
    elif first == 3:
        whiten_axes(<Three*>NULL, 0, factor, d, cells, pitch, mean, squares, whitened)
    while first < d:
        whiten_axes(<Four*>NULL, first, factor, d, cells, pitch, mean, squares, whitened)
        first += 4


cdef inline void whiten_block(
    const Block* block, const double* factor, Py_ssize_t d, const double* mean
) noexcept nogil:
    """Into the spare lines."""
    cdef Py_ssize_t i, row
    for i in range(block.n_vecs // SOLVED_VECS):
        row = i * SOLVED_VECS * LANES
        whiten(factor, d, block.cells + row, block.pitch, mean, NULL, block.spare + row)


cdef inline void score_by_triangles(const Densities* densities, const Block* block) noexcept nogil:
    cdef Py_ssize_t d = densities.model.d, pitch = block.pitch, row, i, j
    cdef Py_ssize_t k = densities.model.k
    cdef Py_ssize_t n_fetched = lines_per_part(block, block.n_vecs // SOLVED_VECS * k)
    cdef vec[SOLVED_VECS] squares
    cdef int v
    for i in range(block.n_vecs // SOLVED_VECS):
        row = i * SOLVED_VECS * LANES
        for j in range(k):
            fetch_next(block, i * k + j, n_fetched)
            for v in range(SOLVED_VECS):
                squares[v] = splat(0)
            whiten(
                densities.parameters.factors + j * d * d, d, block.cells + row, pitch,
                densities.parameters.means + j * d, squares, NULL,
            )
            store_scores(densities, j, squares, SOLVED_VECS, block.scores + j * pitch + row)


cdef inline void score_long_rows(
    Axes* axes, const Densities* densities, const Block* block
) noexcept nogil:
    cdef const Model* model = densities.model
    cdef Py_ssize_t d = model.d, n_vecs = ceil_div(block.n_rows, LANES), part, row, j, other
    cdef Py_ssize_t n_pairs = ceil_div(model.k, 2), n_parts = n_vecs * n_pairs
    cdef vec[2] squares
    cdef Pair pair
    for part in range(n_parts):
        row, j = part // n_pairs * LANES, part % n_pairs * 2
        for other in range(2):
            pair.means[other] = densities.parameters.means + (j + other) * d
            pair.factors[other] = densities.parameters.factors + shape_start(model, j + other)
        if j + 1 < model.k:
            square_rows(axes, <Two*>NULL, block, row, pair, part, n_parts, squares)
        else:
            square_rows(axes, <One*>NULL, block, row, pair, part, n_parts, squares)
        for other in range(j, min(j + 2, model.k)):
            store_scores(
                densities, other, squares + other - j, 1, block.scores + other * block.pitch + row
            )


cdef inline void score_block(const Densities* densities, const Block* block) noexcept nogil:
    cdef const Model* model = densities.model
    cdef Py_ssize_t d = model.d, pitch = block.pitch, row, i, j
    cdef Py_ssize_t n_fetched = lines_per_part(block, block.n_vecs // STRIDE_VECS * model.k)
    cdef const double* cells = block.cells
    cdef const double* means = densities.parameters.means
    cdef double* scores
    if block.is_by_row:
        if model.shape == IDENTITY:
            score_long_rows(<Round*>NULL, densities, block)
        else:
            score_long_rows(<Stretched*>NULL, densities, block)
        return
    if model.is_full and model.n_shapes > 1:
        score_by_triangles(densities, block)
        return
    if model.is_full:  # whitened once, the components are spheres
        cells, means = block.spare, densities.whitened_means
        whiten_block(block, densities.parameters.factors, d, means + model.k * d)
    for i in range(block.n_vecs // STRIDE_VECS):
        row = i * STRIDE
        for j in range(model.k):
            fetch_next(block, i * model.k + j, n_fetched)
            scores = block.scores + j * pitch + row
            if model.is_full or model.shape == IDENTITY:
                score_by_axes(<Round*>NULL, densities, j, cells + row, pitch, means + j * d, scores)
            else:
                score_by_axes(
                    <Stretched*>NULL, densities, j, cells + row, pitch, means + j * d, scores
                )


cdef inline void weigh_block(const Densities* densities, const Block* block) noexcept nogil:
    """From cells to posteriors. The likeliest component gets exactly 1 of a row's total."""
    cdef Py_ssize_t k = densities.model.k, pitch = block.pitch, i, j
    cdef Py_ssize_t n_lines = k + densities.model.has_noise
    cdef vec[MOST_AT_ONCE] tops, totals, shares
    cdef double* scores
    cdef int v
    score_block(densities, block)
    for i in range(block.n_vecs if densities.model.has_noise else 0):
        store(block.scores + k * pitch + i * LANES, splat(densities.peaks[k]))
    for i in range(block.n_vecs // MOST_AT_ONCE):
        scores = block.scores + i * MOST_AT_ONCE * LANES
        for v in range(MOST_AT_ONCE):
            tops[v], totals[v] = splat(-INFINITY), splat(0)
        for j in range(n_lines):
            for v in range(MOST_AT_ONCE):
                tops[v] = vmax(load(scores + j * pitch + v * LANES), tops[v])
        for j in range(n_lines):
            for v in range(MOST_AT_ONCE):
                shares[v] = load(scores + j * pitch + v * LANES) - tops[v]
            raise_two(shares, MOST_AT_ONCE)
            for v in range(MOST_AT_ONCE):
                store(scores + j * pitch + v * LANES, shares[v])
                totals[v] = totals[v] + shares[v]
        for v in range(MOST_AT_ONCE):
            store(block.tops + (i * MOST_AT_ONCE + v) * LANES, tops[v])
            store(block.totals + (i * MOST_AT_ONCE + v) * LANES, totals[v])
