# For a few columns: a copy of the rows in Z-order, so that each panel fills a small box.
#
# The order only decides how tight the boxes are. Each box has an anchor at its middle and a
# radius about it, and the anchors are panels too, so that the screen can score them.

from libc.math cimport exp, log
from libc.stdint cimport int32_t

from clusterx._kernels.elementary cimport whole_number_shift
from clusterx._kernels.means.coding cimport FLOATS, coded_width, pack_floats
from clusterx._kernels.means.points cimport Rows
from clusterx._kernels.means.screen cimport Screen
from clusterx._kernels.runtime cimport Arena, Team, Worker, allocate, allocate_zeros, run_tasks
from clusterx._kernels.sorting cimport Digit, sort_rows
from clusterx._kernels.tile cimport PANEL, PANEL_VECS
from clusterx._kernels.vector cimport (
    LANES, as_bits, as_vec, bits, ceil_div, fmadd, largest_lane, load, prefetch, real, round_up,
    splat, splat_bits, store, vabs, vec, vmax, vmin, vsqrt,
)


cdef enum:
    MAX_BOX_WIDTH = 4
    GROUP = PANEL * PANEL  # the rows of one panel of anchors
    MAX_BLOCK_ROWS = 1 << 18  # sorted on their own, within the caches
    DIGIT_BITS = 12  # a key has two digits

ctypedef struct Boxes:
    const Screen* screen
    Py_ssize_t block_rows
    int32_t* order  # the row in each place; NULL if there are no boxes
    real* panels
    real* anchors
    real* radii
    real typical_length


cdef inline bint suits_boxes(const Rows* rows, Py_ssize_t k) noexcept nogil:
    """A cluster should be a few boxes across, and a full search dearer than sorting."""
    return (
        rows.offsets == NULL and rows.layout == NULL and rows.width <= MAX_BOX_WIDTH and k >= 6
        and min(rows.n, <Py_ssize_t>MAX_BLOCK_ROWS) >= max(k << (2 * rows.width), 2048)
    )


cdef inline real typical_length(const Screen* screen) noexcept nogil:
    """The geometric mean of some rows' distances from the origin."""
    cdef real[(MAX_BOX_WIDTH + 1) * PANEL] panel
    cdef const real* lengths = panel + screen.rows.width * PANEL
    cdef int32_t[PANEL] indices
    cdef Py_ssize_t sample, n_counted = 0
    cdef double total = 0
    cdef int lane
    for sample in range(ceil_div(64, PANEL)):
        for lane in range(PANEL):
            indices[lane] = <int32_t>((sample * PANEL + lane) * screen.rows.n // 64)
        pack_floats(&screen.coding, &screen.rows, indices, panel, NULL)
        for lane in range(PANEL):
            if lengths[lane] > 1e-14:
                total += log(lengths[lane])
                n_counted += 1
    return <real>exp(total / max(n_counted, 1))


cdef inline void write_keys(const Boxes* boxes, const real* panel, int32_t* keys) noexcept nogil:
    """x / (|x| + length) gives outliers a few cells of the grid, and the bulk the rest."""
    cdef int width = <int>boxes.screen.rows.width, n_bits = min(2 * DIGIT_BITS // width, 20)
    cdef vec half = splat(<real>((1 << (n_bits - 1)) - 1)), value
    cdef bits[MAX_BOX_WIDTH] cells
    cdef bits key
    cdef int v, column, bit
    for v in range(PANEL_VECS):
        for column in range(width):
            value = load(panel + column * PANEL + v * LANES)
            value = value / (vabs(value) + splat(2 * boxes.typical_length))
            cells[column] = as_bits(fmadd(value, half, half + whole_number_shift()))
        key = splat_bits(0)
        for bit in range(n_bits - 1, -1, -1):
            for column in range(width):
                key = (key + key) | ((cells[column] >> bit) & splat_bits(1))
        store(<real*>keys + v * LANES, as_vec(key))


cdef inline void enclose(Boxes* boxes, Py_ssize_t box) noexcept nogil:
    cdef Py_ssize_t width = boxes.screen.rows.width, column
    cdef const real* panel = boxes.panels + box * (width + 1) * PANEL
    cdef real* anchor = boxes.anchors + box // PANEL * (width + 1) * PANEL + box % PANEL
    cdef vec[PANEL_VECS] squares
    cdef vec least, largest, gap
    cdef real middle, size = 0
    cdef int v
    for v in range(PANEL_VECS):
        squares[v] = splat(1e-30)
    for column in range(width):
        least = largest = load(panel + column * PANEL)
        for v in range(1, PANEL_VECS):
            least = vmin(least, load(panel + column * PANEL + v * LANES))
            largest = vmax(largest, load(panel + column * PANEL + v * LANES))
        middle = (largest_lane(largest) - largest_lane(-least)) / 2
        anchor[column * PANEL] = middle
        size += middle if middle > 0 else -middle
        for v in range(PANEL_VECS):
            gap = load(panel + column * PANEL + v * LANES) - splat(middle)
            squares[v] = fmadd(gap, gap, squares[v])
    for v in range(1, PANEL_VECS):
        squares[0] = vmax(squares[0], squares[v])
    anchor[width * PANEL] = size  # at least its length, which is all that the screen needs
    boxes.radii[box] = largest_lane(vsqrt(squares[0])) * <real>1.00001 + size * <real>2e-7


cdef inline void box_task(void* context, Py_ssize_t block, Worker* worker) noexcept nogil:
    cdef Boxes* boxes = <Boxes*>context
    cdef const Screen* screen = boxes.screen
    cdef Py_ssize_t start = block * boxes.block_rows, width = coded_width(&screen.coding, FLOATS)
    cdef Py_ssize_t n = min(boxes.block_rows, screen.rows.n - start), padded = round_up(n, PANEL)
    cdef Py_ssize_t box, place
    cdef int32_t* order = boxes.order + start
    # Until the rows are packed, their panels have room for the keys and a second order.
    cdef int32_t* keys = <int32_t*>(boxes.panels + start * width)
    cdef int32_t* halfway = keys + padded
    cdef real[(MAX_BOX_WIDTH + 1) * PANEL] panel
    cdef int32_t[1 << DIGIT_BITS] ends
    cdef int32_t last = (1 << DIGIT_BITS) - 1
    for place in range(padded):
        order[place] = <int32_t>(start + min(place, n - 1))
    for box in range(padded // PANEL):
        pack_floats(&screen.coding, &screen.rows, order + box * PANEL, panel, NULL)
        write_keys(boxes, panel, keys + box * PANEL)
    sort_rows(order, n, keys - start, Digit(0, last, last), ends, halfway)
    sort_rows(halfway, n, keys - start, Digit(DIGIT_BITS, last, last), ends, order)
    for place in range(n, padded):
        order[place] = order[n - 1]
    for box in range(padded // PANEL):
        for place in range((box + 1) * PANEL, min((box + 2) * PANEL, n)):
            prefetch(screen.rows.values + order[place] * screen.rows.stride)
        pack_floats(
            &screen.coding, &screen.rows, order + box * PANEL,
            boxes.panels + (start + box * PANEL) * width, NULL,
        )
        enclose(boxes, start // PANEL + box)


cdef inline void build_boxes(
    Boxes* boxes, const Screen* screen, Team* team, Arena* arena
) noexcept nogil:
    cdef Py_ssize_t n = screen.rows.n, width = coded_width(&screen.coding, FLOATS)
    cdef Py_ssize_t n_blocks = ceil_div(n, MAX_BLOCK_ROWS), n_anchors = round_up(n, GROUP) // PANEL
    if n > 8 * GROUP * team.n_threads:
        n_blocks = round_up(n_blocks, team.n_threads)
    boxes.screen = screen
    boxes.block_rows = round_up(ceil_div(n, n_blocks), max(<int>GROUP, 64))
    boxes.typical_length = typical_length(screen)
    boxes.order = <int32_t*>allocate(arena, round_up(n, PANEL), sizeof(int32_t))
    boxes.panels = <real*>allocate(arena, round_up(n, PANEL) * width, sizeof(real))
    boxes.anchors = <real*>allocate_zeros(arena, n_anchors * width, sizeof(real))
    boxes.radii = <real*>allocate_zeros(arena, n_anchors, sizeof(real))
    if not arena.failed:
        run_tasks(team, box_task, boxes, ceil_div(n, boxes.block_rows))
