"""Tiles of Euclidean distances between sparse rows.

Dot products come from an inverted index, so only cells that two rows share cost anything. Where
|x|^2 + |y|^2 - 2 x.y has lost too many digits, the pair is redone by direct differences.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport int64_t
from libc.string cimport memset

from clusterx._kernels.pairs cimport Pairs, Span, wrap_pairs
from clusterx._kernels.runtime cimport Arena, Team, allocate, release
from clusterx._kernels.vector cimport (
    LANES, first_lanes, less_mask, load_some, lowest_bit, splat, store_some, vec, vsqrt,
)


cdef enum:
    TILE_COLUMNS = 16384

cdef double RELATIVE_ERROR = 1e-10
cdef double LEAST_NORMAL_SUM = 1e-280

ctypedef struct Compressed:  # rows with sorted, distinct indices
    const double* values
    const int64_t* indices
    const int64_t* offsets

ctypedef struct Source:
    Pairs pairs
    Compressed x
    Compressed y
    Py_ssize_t width
    const int64_t* picked  # the rows of y in use, or NULL for all
    Compressed postings  # those by column
    const double* x_norms  # squared
    const double* y_norms
    double* picked_norms
    double least_share  # of the norms' sum, below which a squared distance is redone
    bint takes_root
    double factor  # the result is offset + factor * (distance, or its square)
    double offset


cdef inline int64_t picked_row(const Source* source, Py_ssize_t column) noexcept nogil:
    return column if source.picked == NULL else source.picked[column]


cdef void pick(void* context, const int64_t* columns, Py_ssize_t n, Team* team) noexcept nogil:
    """Make the inverted index, by a counting sort."""
    cdef Source* source = <Source*>context
    cdef Compressed y = source.y
    cdef int64_t* offsets = <int64_t*>source.postings.offsets
    cdef Py_ssize_t i, row, cell
    cdef int64_t place
    source.picked, source.pairs.n_columns = columns, n
    memset(offsets, 0, (source.width + 2) * sizeof(int64_t))
    for i in range(n):
        row = picked_row(source, i)
        source.picked_norms[i] = source.y_norms[row]
        for cell in range(y.offsets[row], y.offsets[row + 1]):
            offsets[y.indices[cell] + 2] += 1
    for i in range(source.width):
        offsets[i + 2] += offsets[i + 1]
    for i in range(n):
        row = picked_row(source, i)
        for cell in range(y.offsets[row], y.offsets[row + 1]):
            place = offsets[y.indices[cell] + 1]
            offsets[y.indices[cell] + 1] = place + 1
            (<double*>source.postings.values)[place] = y.values[cell]
            (<int64_t*>source.postings.indices)[place] = i


cdef inline int64_t first_from(const int64_t* indices, Span span, int64_t least) noexcept nogil:
    cdef Py_ssize_t middle
    while span.start < span.end:
        middle = (span.start + span.end) // 2
        if indices[middle] < least:
            span.start = middle + 1
        else:
            span.end = middle
    return span.start


cdef void dot_products(
    const Source* source, Py_ssize_t row, Span columns, double* out
) noexcept nogil:
    cdef const Compressed* postings = &source.postings
    cdef Py_ssize_t n_columns = columns.end - columns.start, cell, i
    cdef Span shared
    cdef double value
    memset(out, 0, n_columns * sizeof(double))
    for cell in range(source.x.offsets[row], source.x.offsets[row + 1]):
        value = source.x.values[cell]
        i = source.x.indices[cell]
        shared = Span(postings.offsets[i], postings.offsets[i + 1])
        if columns.start > 0:
            shared.start = first_from(postings.indices, shared, columns.start)
        if columns.end < source.pairs.n_columns:
            shared.end = first_from(postings.indices, shared, columns.end)
        if shared.end - shared.start == n_columns:
            for i in range(n_columns):
                out[i] += value * postings.values[shared.start + i]
        else:
            for i in range(shared.start, shared.end):
                out[postings.indices[i] - columns.start] += value * postings.values[i]


cdef double sum_gaps(
    const Source* source, Py_ssize_t row, Py_ssize_t column, double unit, double* largest
) noexcept nogil:
    """The sum of (gap / unit)^2 over both rows' cells."""
    cdef const Compressed* x = &source.x
    cdef const Compressed* y = &source.y
    cdef int64_t i = x.offsets[row], x_end = x.offsets[row + 1]
    cdef int64_t j = y.offsets[column], y_end = y.offsets[column + 1]
    cdef double total = 0, gap
    cdef bint in_x, in_y
    while i < x_end or j < y_end:
        in_x = i < x_end and (j == y_end or x.indices[i] <= y.indices[j])
        in_y = j < y_end and (i == x_end or y.indices[j] <= x.indices[i])
        gap = fabs((x.values[i] if in_x else 0) - (y.values[j] if in_y else 0))
        largest[0] = max(largest[0], gap)
        total += (gap / unit) * (gap / unit)
        i += in_x
        j += in_y
    return total


cdef double redo_pair(const Source* source, Py_ssize_t row, Py_ssize_t column) noexcept nogil:
    cdef double largest = 0, total
    column = picked_row(source, column)
    total = sum_gaps(source, row, column, 1, &largest)
    if not source.takes_root:
        return total
    if LEAST_NORMAL_SUM < total < INFINITY or largest == 0 or largest == INFINITY:
        return sqrt(total)
    return largest * sqrt(sum_gaps(source, row, column, largest, &largest))


cdef void fill(
    const void* context, const int64_t* rows, Py_ssize_t n_rows, Span columns, void** out,
    void* scratch
) noexcept nogil:
    cdef const Source* source = <const Source*>context
    cdef Py_ssize_t i, row, done, n_left
    cdef double* line
    cdef vec norms, values
    cdef unsigned doubtful
    cdef int lane
    for i in range(n_rows):
        row, line = rows[i], <double*>out[i]
        dot_products(source, row, columns, line)
        done = 0
        while done < columns.end - columns.start:
            n_left = columns.end - columns.start - done
            norms = (
                splat(source.x_norms[row])
                + load_some(source.picked_norms + columns.start + done, n_left)
            )
            values = norms - splat(2) * load_some(line + done, n_left)
            doubtful = ~(
                less_mask(norms * splat(source.least_share) + splat(LEAST_NORMAL_SUM), values)
                & less_mask(values, splat(INFINITY))
            ) & first_lanes(n_left)
            if source.takes_root:
                values = vsqrt(values)
            store_some(line + done, splat(source.offset) + splat(source.factor) * values, n_left)
            while doubtful:
                lane = lowest_bit(doubtful)
                doubtful &= doubtful - 1
                line[done + lane] = source.offset + source.factor * redo_pair(
                    source, row, columns.start + done + lane
                )
            done += LANES


cdef Compressed view_rows(rows):
    cdef const double[::1] values = rows.values
    cdef const int64_t[::1] indices = rows.indices
    cdef const int64_t[::1] offsets = rows.offsets
    if values.shape[0] == 0:
        return Compressed(NULL, NULL, &offsets[0])
    return Compressed(&values[0], &indices[0], &offsets[0])


cdef class SparsePairs:
    """offset + factor * the distance, or its square, from each row of `x` to each of `y`."""

    cdef Source source
    cdef Arena arena
    cdef object arrays

    def __init__(
        self, x, y, const double[::1] x_norms, const double[::1] y_norms,
        Py_ssize_t longest_row, bint takes_root, double factor, double offset,
    ):
        self.arrays = x, y, x_norms, y_norms
        self.source = Source(
            pairs=Pairs(
                fill=fill,
                pick=pick,
                n_rows=x_norms.shape[0],
                n_columns=y_norms.shape[0],
                itemsize=sizeof(double),
                column_step=1,
                tile_columns=min(y_norms.shape[0], <Py_ssize_t>TILE_COLUMNS),
                scratch_bytes=0,
                pair_cost=8 + 8.0 * len(y.values) / y_norms.shape[0],
                square=NULL,
                square_pitch=0,
                has_fault=False,
            ),
            x=view_rows(x),
            y=view_rows(y),
            width=y.width,
            picked=NULL,
            postings=Compressed(
                <double*>allocate(&self.arena, len(y.values), sizeof(double)),
                <int64_t*>allocate(&self.arena, len(y.values), sizeof(int64_t)),
                <int64_t*>allocate(&self.arena, y.width + 2, sizeof(int64_t)),
            ),
            x_norms=&x_norms[0],
            y_norms=&y_norms[0],
            picked_norms=<double*>allocate(&self.arena, y_norms.shape[0], sizeof(double)),
            least_share=(longest_row + 4) * DBL_EPSILON / RELATIVE_ERROR,
            takes_root=takes_root,
            factor=factor,
            offset=offset,
        )
        if self.arena.failed:
            raise MemoryError
        with nogil:
            pick(&self.source, NULL, y_norms.shape[0], NULL)

    def __dealloc__(self):
        release(&self.arena)

    def capsule(self):
        return wrap_pairs(&self.source.pairs)
