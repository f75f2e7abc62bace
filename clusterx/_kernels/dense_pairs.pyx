"""Tiles of distances between dense rows, in any metric."""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t
from libc.string cimport memcpy
from numpy cimport import_array, ndarray

from clusterx._kernels cimport metrics
from clusterx._kernels.arrays cimport checked_cells
from clusterx._kernels.dense_source cimport Source, column_row
from clusterx._kernels.entries cimport Dense, offered
from clusterx._kernels.fetching cimport fetch_ahead
from clusterx._kernels.metrics cimport Metric, finish_sums, redo_pair, sum_strip
from clusterx._kernels.pairs cimport Pairs, Span, wrap_pairs
from clusterx._kernels.runtime cimport Arena, Monitor, Team, Worker, allocate, release, run_tasks
from clusterx._kernels.tile cimport (
    PANEL, PANEL_VECS, TALL_ROWS, TILE_ROWS, FullStrip, OneRow, SquaredGap, Strip, TallStrip,
    TwoRows, accumulate, height_of, pack_narrow, pack_panel, square_gaps_unpacked, vecs_of,
)
from clusterx._kernels.vector cimport (
    LANES, ceil_div, first_lanes, less_mask, lowest_bit, prefetch, real, round_up, splat, store,
    store_some, vec, vmin, vsqrt,
)


cdef enum:
    TILE_BYTES = 256 << 10  # of panels: a share of the second-level cache
    PACKED_CELLS = 1 << 13
    ROWS_TO_KEEP_PANELS = 200  # fewer rows read each panel too seldom to pay for a packed copy
    CACHED_BYTES = 16 << 20  # a larger copy costs fresh pages, and needs twice those rows

cdef dict SUMS = {
    "squares": metrics.SQUARES,
    "gaps": metrics.GAPS,
    "largest_gap": metrics.LARGEST_GAP,
    "relative_gaps": metrics.RELATIVE_GAPS,
    "mismatches": metrics.MISMATCHES,
    "powers": metrics.POWERS,
    "products": metrics.PRODUCTS,
    "bit_mismatches": metrics.BIT_MISMATCHES,
    "bit_jaccard": metrics.BIT_JACCARD,
    "capped_gaps": metrics.CAPPED_GAPS,
    "capped_gaps_over_use": metrics.CAPPED_GAPS_OVER_USE,
}
cdef dict FINISHES = {
    "plain": metrics.PLAIN,
    "root": metrics.ROOT,
    "half": metrics.HALF,
    "cosine": metrics.COSINE,
    "abs_cosine": metrics.ABS_COSINE,
    "arc": metrics.ARC,
}
cdef dict REDOS = {
    "never": metrics.NEVER,
    "scaled_powers": metrics.SCALED_POWERS,
    "unit_gap": metrics.UNIT_GAP,
    "whitened_gap": metrics.WHITENED_GAP,
    "great_circle": metrics.GREAT_CIRCLE,
}

import_array()


cdef void pack_panels(const Source* source, Span columns, real* panels) noexcept nogil:
    """Lanes past the end repeat the last row."""
    cdef Py_ssize_t width = source.metric.width, panel, lane, row
    cdef size_t line
    cdef const real* rows[PANEL]
    for panel in range(ceil_div(columns.end - columns.start, PANEL)):
        row = columns.start + panel * PANEL
        if source.picked == NULL and row + PANEL <= columns.end and width <= LANES:
            pack_narrow(source.y + row * width, <int>width, panels + panel * PANEL * width)
            continue
        for lane in range(PANEL):
            rows[lane] = column_row(source, min(row + lane, columns.end - 1))
        for line in range(min(PANEL * width * sizeof(real), <size_t>8192) // 64):
            prefetch(<const char*>(rows[0] + PANEL * width) + 64 * line)
        pack_panel(rows, width, panels + panel * PANEL * width)


cdef inline Py_ssize_t packed_rows(const Source* source) noexcept nogil:
    """By one task."""
    return round_up(PACKED_CELLS // source.metric.width + 1, PANEL)


cdef void pack_task(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef Source* source = <Source*>context
    cdef Py_ssize_t start = index * packed_rows(source)
    cdef Py_ssize_t end = min(start + packed_rows(source), source.pairs.n_columns)
    pack_panels(source, Span(start, end), source.panels + start * source.metric.width)


cdef void pick(void* context, const int64_t* columns, Py_ssize_t n, Team* team) noexcept nogil:
    cdef Source* source = <Source*>context
    source.picked, source.pairs.n_columns = columns, n
    if source.panels != NULL:
        run_tasks(team, pack_task, source, ceil_div(n, packed_rows(source)))


cdef inline void review(
    const Source* source, const real* x, Py_ssize_t first_column, vec* values
) noexcept nogil:
    cdef const Metric* metric = &source.metric
    cdef unsigned doubtful = (
        less_mask(values[0], splat(metric.least_trusted))
        | less_mask(splat(metric.most_trusted), values[0])
    )
    cdef int lane
    while doubtful:
        lane = lowest_bit(doubtful)
        doubtful &= doubtful - 1
        if first_column + lane < source.pairs.n_columns:
            (<real*>values)[lane] = redo_pair(metric, x, column_row(source, first_column + lane))
    if metric.watches and ~less_mask(values[0], splat(INFINITY)) & first_lanes(
        max(source.pairs.n_columns - first_column, 0)
    ):
        (<Source*>source).pairs.has_fault = True


cdef void review_panel(
    const Source* source, const real** rows, int height, int n_vecs, Py_ssize_t first_column,
    vec* values,
) noexcept nogil:
    cdef int row, v
    for row in range(height):
        for v in range(n_vecs):
            review(source, rows[row], first_column + v * LANES, values + row * n_vecs + v)


cdef inline void put_panel(
    const Source* source, Strip* strip, vec* values, Py_ssize_t first_column, Py_ssize_t n_left,
    real** out, Py_ssize_t done,
) noexcept nogil:
    cdef const Metric* metric = &source.metric
    cdef int height = height_of(strip), n_vecs = vecs_of(strip), i
    cdef unsigned are_trusted = first_lanes(LANES)
    cdef vec least = splat(INFINITY)
    cdef vec[TILE_ROWS * PANEL_VECS] reviewed  # a copy, so that the values can stay in registers
    if metric.redo != metrics.NEVER or metric.watches:
        for i in range(height * n_vecs):
            least = vmin(values[i], least)
            are_trusted &= less_mask(values[i], splat(metric.most_trusted))
        if are_trusted != first_lanes(LANES) or less_mask(least, splat(metric.least_trusted)):
            for i in range(height * n_vecs):
                reviewed[i] = values[i]
            review_panel(source, strip.rows, height, n_vecs, first_column, reviewed)
            for i in range(height * n_vecs):
                values[i] = reviewed[i]
    if metric.is_similarity:
        for i in range(height * n_vecs):
            values[i] = splat(1) - values[i]
    if n_left >= PANEL:
        for i in range(height * n_vecs):
            store(out[i // n_vecs] + done + i % n_vecs * LANES, values[i])
    else:
        for i in range(height * n_vecs):
            store_some(
                out[i // n_vecs] + done + i % n_vecs * LANES, values[i], n_left - i % n_vecs * LANES
            )


cdef void fill_strip(
    const Source* source, Strip* strip, const int64_t* rows, int n_rows, Span columns,
    const real* panels, real** out,
) noexcept nogil:
    """A strip that is not full repeats its last row."""
    cdef const Metric* metric = &source.metric
    cdef int height = height_of(strip), n_vecs = vecs_of(strip), row, i
    cdef Py_ssize_t n_columns = columns.end - columns.start, width = metric.width, done = 0
    cdef vec[TILE_ROWS * PANEL_VECS] squares, values
    cdef real* lines[TALL_ROWS]
    for row in range(height):
        strip.rows[row] = source.x + rows[min(row, n_rows - 1)] * width
        lines[row] = out[min(row, n_rows - 1)]
    if source.pairs.n_columns <= 2 * PANEL:  # rows are then read once, and mostly in order
        fetch_ahead(strip.rows[0], n_rows * width * sizeof(real))
    while done < n_columns and source.is_euclidean:  # the same without leaving the registers
        accumulate(<SquaredGap*>NULL, strip, panels + done * width, 0, metric.n_values, squares)
        if metric.finish == metrics.ROOT:
            for i in range(height * n_vecs):
                squares[i] = vsqrt(squares[i])
        put_panel(source, strip, squares, columns.start + done, n_columns - done, lines, done)
        done += PANEL
    while done < n_columns:
        sum_strip(metric, strip, panels + done * width, values)
        finish_sums(metric, values, height * n_vecs)
        put_panel(source, strip, values, columns.start + done, n_columns - done, lines, done)
        done += PANEL


cdef void fill_unpacked(const Source* source, int64_t row, Span columns, real* out) noexcept nogil:
    """For a lone row. The last panel overlaps the columns before it, so there must be enough."""
    cdef Py_ssize_t width = source.metric.width, first = columns.start, start
    cdef bint are_far = source.pairs.n_columns * width * sizeof(real) > 4 * TILE_BYTES
    cdef real[PANEL] overlapping
    cdef real* line
    cdef vec[PANEL_VECS] squares
    cdef OneRow strip
    cdef int v
    strip.rows[0] = source.x + row * width
    while first < columns.end:
        start = min(first, columns.end - PANEL)
        line = out + first - columns.start if start == first else &overlapping[0]
        square_gaps_unpacked(strip.rows[0], source.y + start * width, width, are_far, squares)
        if source.metric.finish == metrics.ROOT:
            for v in range(PANEL_VECS):
                squares[v] = vsqrt(squares[v])
        put_panel(source, &strip, squares, start, PANEL, &line, 0)
        if start < first:
            memcpy(
                out + first - columns.start, line + first - start,
                (columns.end - first) * sizeof(real),
            )
        first += PANEL


cdef void fill(
    const void* context, const int64_t* rows, Py_ssize_t n_rows, Span columns, void** out,
    void* scratch
) noexcept nogil:
    cdef const Source* source = <const Source*>context
    cdef const real* panels = <real*>scratch
    cdef FullStrip full
    cdef TallStrip tall
    cdef TwoRows two
    cdef OneRow one
    cdef Py_ssize_t done = 0
    cdef int height
    if (
        n_rows == 1 and source.is_euclidean and source.panels == NULL and source.picked == NULL
        and columns.end >= PANEL and source.metric.n_values == source.metric.width
    ):
        fill_unpacked(source, rows[0], columns, <real*>out[0])
        return
    if source.panels == NULL:
        pack_panels(source, columns, <real*>scratch)
    else:
        panels = source.panels + columns.start * source.metric.width
    while columns.end - columns.start <= LANES and done + 2 < n_rows:
        height = <int>min(n_rows - done, height_of(&tall))
        fill_strip(source, &tall, rows + done, height, columns, panels, <real**>out + done)
        done += height
    while done < n_rows:
        height = <int>min(n_rows - done, <int>TILE_ROWS)
        if height > 2:
            fill_strip(source, &full, rows + done, height, columns, panels, <real**>out + done)
        elif height == 2:
            fill_strip(source, &two, rows + done, height, columns, panels, <real**>out + done)
        else:
            fill_strip(source, &one, rows + done, height, columns, panels, <real**>out + done)
        done += height


cdef Metric read_recipe(recipe, Py_ssize_t width, const real* parameters):
    cdef Py_ssize_t n_mask_words
    cdef Metric metric
    (
        sum_name, metric.n_values, finish, metric.exponent, metric.divisor, redo,
        metric.least_trusted, metric.most_trusted, n_mask_words, metric.rescales_missing,
        metric.if_unused, metric.is_similarity, metric.watches, _,
    ) = <tuple>recipe
    metric.sum, metric.finish, metric.redo = SUMS[sum_name], FINISHES[finish], REDOS[redo]
    metric.mask_start, metric.width, metric.parameters = width - n_mask_words, width, parameters
    return metric


cdef void open_source(Source* source, Dense x, Dense y, Team* team, Arena* arena) noexcept nogil:
    """Its metric is set."""
    cdef const Metric* metric = &source.metric
    cdef Py_ssize_t width = x.width, padded = round_up(y.n, PANEL)
    cdef Py_ssize_t tile_columns = min(
        round_up(TILE_BYTES // (width * sizeof(real)) + 1, PANEL), padded
    )
    cdef bint is_large = padded * width * sizeof(real) > CACHED_BYTES
    source.x, source.y = <const real*>x.values, <const real*>y.values
    source.picked, source.panels = NULL, NULL
    source.is_euclidean = (
        metric.sum == metrics.SQUARES and metric.mask_start == width and metric.divisor == 1
        and metric.exponent == 2 and metric.finish in (metrics.PLAIN, metrics.ROOT)
    )
    source.pairs = Pairs(
        fill=fill,
        pick=pick,
        n_rows=x.n,
        n_columns=y.n,
        itemsize=sizeof(real),
        column_step=PANEL,
        tile_columns=tile_columns,
        scratch_bytes=tile_columns * width * sizeof(real),
        pair_cost=width * (20 if metric.sum == metrics.POWERS else 1),
        square=NULL,
        square_pitch=0,
        has_fault=False,
    )
    if x.n >= ROWS_TO_KEEP_PANELS * (1 + is_large) or (x.values == y.values and x.n == y.n):
        source.pairs.scratch_bytes = 0
        source.panels = <real*>allocate(arena, padded * width, sizeof(real))
        pick(source, NULL, y.n, team)


def packed(recipe):
    """As `open_pairs` takes it. It must have no parameters, masks or extra cells."""
    cdef Metric metric = read_recipe(recipe, 0, NULL)
    return (<char*>&metric)[:sizeof(Metric)]


cdef Pairs* open_pairs(
    Dense x, Dense y, const char* metric, Team* team, Arena* arena
) noexcept nogil:
    cdef Source* source = <Source*>allocate(arena, 1, sizeof(Source))
    if not arena.failed:
        memcpy(&source.metric, metric, sizeof(Metric))
        source.metric.n_values = source.metric.mask_start = source.metric.width = x.width
        open_source(source, x, y, team, arena)
    return <Pairs*>source


OPEN_PAIRS = offered(<void*>open_pairs)


cdef Dense dense_of(ndarray rows) except *:
    return Dense(
        checked_cells(rows, True, sizeof(real)), rows.shape[0], rows.shape[1], sizeof(real) == 4, 0
    )


cdef class DensePairs:
    """The distances from each prepared row of `x` to each of `y`."""

    cdef Source source
    cdef Arena arena
    cdef object arrays

    def __init__(self, x, y, recipe, Monitor monitor):
        cdef Dense rows = dense_of(x), others = rows if y is x else dense_of(y)
        cdef const real* parameters = NULL
        self.arrays = x, y, recipe.parameters
        if recipe.parameters is not None:
            parameters = <const real*>dense_of(recipe.parameters).values
        self.source.metric = read_recipe(recipe, rows.width, parameters)
        with nogil:
            open_source(&self.source, rows, others, &monitor.team, &self.arena)
        monitor.raise_if_stopped()
        if self.arena.failed:
            raise MemoryError

    def __dealloc__(self):
        release(&self.arena)

    @property
    def has_fault(self):
        return self.source.pairs.has_fault

    def capsule(self):
        return wrap_pairs(&self.source.pairs)
