# A block of rows is held as lines, one for each column or component, with rows across the lanes.
# Only the cells of long rows stay where they are, if the model is diagonal.

from cython cimport floating
from libc.stdint cimport int32_t

from clusterx._kernels.mixing.model cimport Model, Rows, copy_doubles, new_doubles
from clusterx._kernels.pairs cimport Span
from clusterx._kernels.runtime cimport Arena, allocate, allocate_zeros
from clusterx._kernels.vector cimport (
    LANES, ceil_div, fmadd, load_cells, load_first, prefetch, round_up, splat, store,
    store_transposed, vec,
)


cdef enum:
    STRIDE_VECS = 8  # a block's rows come in multiples of this many vectors
    STRIDE = STRIDE_VECS * LANES
    MOST_ROWS = 256  # to pay for the sums across lanes; twice that where those are many and cheap
    LONG_ROW = 128
    CELLS_AHEAD = 64
    LEAST_BY_ROW = 64  # columns
    CACHED_CELLS = 1 << 14  # diagonal models do too little with a cell to wait for it

# A tile's short side, as a compile-time switch.
ctypedef struct One:
    char unused
ctypedef struct Two:
    char unused
ctypedef struct Three:
    char unused
ctypedef struct Four:
    char unused

ctypedef fused Count:
    One
    Two
    Three
    Four

ctypedef struct Round:
    char unused
ctypedef struct Stretched:
    char unused

ctypedef fused Axes:
    Round
    Stretched

ctypedef struct LongRows:  # in the table, or if the model leaves out columns, copies
    const void* first
    bint is_float32
    Py_ssize_t d
    double scale
    const double* origin

ctypedef struct Block:
    Py_ssize_t capacity
    Py_ssize_t pitch  # between lines
    bint is_by_row
    LongRows long_rows
    Py_ssize_t start
    Py_ssize_t n_rows
    Py_ssize_t n_vecs  # in whole strides; the rows past the end weigh 0
    const char* next_rows
    Py_ssize_t n_bytes  # of its rows in the table
    double* cells  # by column; or the origin of any copied long rows, then those
    double* weights
    double* scores  # by component, then the noise: log2 densities, then posteriors x `totals`
    double* totals
    double* tops  # the largest score
    double* spare  # d + 2 lines, or 1 if it is by row
    int32_t* picks
    int32_t* crowded  # components that most of the rows count for


cdef inline int count_of(Count* count) noexcept nogil:
    return 1 if Count is One else 2 if Count is Two else 3 if Count is Three else 4


cdef inline Block new_block(const Model* model, const Rows* rows, Arena* arena) noexcept nogil:
    cdef bint is_by_row = model.d >= LEAST_BY_ROW and not model.is_full
    cdef bint is_tall = not (model.is_full or is_by_row) and 16 <= model.k <= 64
    cdef Py_ssize_t most = MOST_ROWS * (1 + is_tall)
    cdef Py_ssize_t in_cache = CACHED_CELLS // rows.width + 1 if is_by_row else most
    cdef Py_ssize_t capacity = min(most, round_up(min(rows.n, in_cache), 16 if is_by_row else 64))
    cdef Py_ssize_t pitch = round_up(capacity, 64) + 8, n_cells = rows.width * pitch
    if is_by_row:
        n_cells = (capacity + 1) * model.d if model.d < rows.width else 0
    return Block(
        capacity, pitch, is_by_row, LongRows(NULL, False, 0, 0, NULL), 0, 0, 0, NULL, 0,
        <double*>allocate(arena, n_cells, 8),
        new_doubles(arena, pitch), new_doubles(arena, (model.k + 1) * pitch),
        new_doubles(arena, pitch), new_doubles(arena, pitch),
        <double*>allocate(arena, pitch if is_by_row else (model.d + 2) * pitch, 8),
        <int32_t*>allocate_zeros(arena, pitch, sizeof(int32_t)),
        <int32_t*>allocate_zeros(arena, model.k, sizeof(int32_t)),
    )


cdef inline Py_ssize_t row_bytes(const Rows* rows) noexcept nogil:
    return rows.width * (4 if rows.is_float32 else 8)


cdef inline void fetch_next(const Block* block, Py_ssize_t part, Py_ssize_t n_lines) noexcept nogil:
    """A few cache lines of the next block's rows, to arrive while this block is worked on."""
    cdef Py_ssize_t line
    for line in range(n_lines):
        prefetch(block.next_rows + 64 * (part * n_lines + line))


cdef inline Py_ssize_t lines_per_part(const Block* block, Py_ssize_t n_parts) noexcept nogil:
    return min(block.n_bytes // (64 * n_parts) + 1, 32)


cdef inline double value_at(const Rows* rows, Py_ssize_t row, Py_ssize_t axis) noexcept nogil:
    """As the table has it."""
    cdef Py_ssize_t cell = row * rows.width + rows.columns[axis]
    return (<const float*>rows.values)[cell] if rows.is_float32 else (<double*>rows.values)[cell]


cdef inline double cell_at(const Rows* rows, Py_ssize_t row, Py_ssize_t axis) noexcept nogil:
    return value_at(rows, row, axis) * rows.scale - rows.origin[rows.columns[axis]]


cdef inline void point_long_rows(Rows rows, Block* block, Py_ssize_t d) noexcept nogil:
    cdef double* copies = block.cells + d
    cdef Py_ssize_t row, axis
    block.long_rows = LongRows(
        rows.values + block.start * row_bytes(&rows), rows.is_float32, d, rows.scale, rows.origin
    )
    if d == rows.width:
        return
    for axis in range(d):
        block.cells[axis] = rows.origin[rows.columns[axis]]
    for row in range(block.n_rows):
        for axis in range(d):
            copies[row * d + axis] = value_at(&rows, block.start + row, axis)
    block.long_rows = LongRows(copies, False, d, rows.scale, block.cells)


cdef inline void read_columns(Rows rows, const Block* block) noexcept nogil:
    """Of a table that lies by column. Rows past the end repeat the last."""
    cdef Py_ssize_t n_rows = block.n_rows, column, first, i
    cdef double* line
    cdef vec values, shift
    for column in range(rows.width):
        line, first = block.cells + column * block.pitch, column * rows.n + block.start
        shift = splat(-rows.origin[column])
        for i in range(ceil_div(n_rows, LANES)):
            values = load_cells(rows.values, rows.is_float32, first + i * LANES, n_rows - i * LANES)
            store(line + i * LANES, fmadd(values, splat(rows.scale), shift))
        for i in range(n_rows, block.n_vecs * LANES):
            line[i] = line[n_rows - 1]


cdef inline void turn_columns(
    const floating* values, const Rows* rows, const Block* block, Py_ssize_t first, Span vecs
) noexcept nogil:
    """Up to LANES columns. Rows past the end repeat the last."""
    cdef int n = <int>min(rows.width - first, <int>LANES), lane
    cdef Py_ssize_t width = rows.width, pitch = block.pitch, v
    cdef const floating* last = values + (block.start + block.n_rows - 1) * width + first
    cdef const floating* row
    cdef double* lines = block.cells + first * pitch
    cdef vec shift = -load_first(rows.origin + first, n), scale = splat(rows.scale)
    cdef vec[LANES] by_row
    values += block.start * width + first
    for v in range(vecs.start, vecs.end):
        for lane in range(LANES):
            row = min(values + (v * LANES + lane) * width, last)
            if width > LONG_ROW:
                prefetch(row + CELLS_AHEAD)
            by_row[lane] = fmadd(load_cells(row, sizeof(floating) == 4, 0, n), scale, shift)
        store_transposed(by_row, n, lines + v * LANES, pitch)


cdef inline void point_block(
    Block* block, const Rows* rows, Py_ssize_t start, Py_ssize_t end
) noexcept nogil:
    """All but the cells."""
    cdef Py_ssize_t n_rows = min(end - start, block.capacity), i
    cdef double* weights = block.weights
    block.start, block.n_rows = start, n_rows
    block.n_bytes = n_rows * row_bytes(rows)
    block.next_rows = rows.values + (start + n_rows) * row_bytes(rows)
    block.n_vecs = ceil_div(n_rows, STRIDE) * STRIDE_VECS
    for i in range(block.n_vecs * LANES):
        weights[i] = 1 if i < n_rows else 0
    if rows.weights != NULL:
        copy_doubles(weights, rows.weights + start, n_rows)


cdef inline void read_block(
    Block* block, const Rows* rows, Py_ssize_t d, Py_ssize_t start, Py_ssize_t end
) noexcept nogil:
    cdef Py_ssize_t pitch = block.pitch, i
    point_block(block, rows, start, end)
    if block.is_by_row:
        point_long_rows(rows[0], block, d)
        return
    if rows.is_by_column or rows.width == 1:
        read_columns(rows[0], block)
        return
    # The processor fetches ahead along a few long rows, but not along many.
    cdef Py_ssize_t step = 1 if rows.width > LONG_ROW else STRIDE_VECS
    cdef Span vecs = Span(0, 0)
    while vecs.end < block.n_vecs:
        vecs = Span(vecs.end, vecs.end + step)
        for i in range(ceil_div(rows.width, LANES)):
            if rows.is_float32:
                turn_columns(<const float*>rows.values, rows, block, i * LANES, vecs)
            else:
                turn_columns(<const double*>rows.values, rows, block, i * LANES, vecs)
    for i in range(d):
        if rows.columns[i] != i:
            copy_doubles(block.cells + i * pitch, block.cells + rows.columns[i] * pitch, pitch)
