# A k-means problem, and the workspace of one fit.

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memset

from clusterx._kernels.means.book cimport Book, open_book
from clusterx._kernels.means.boxes cimport Boxes
from clusterx._kernels.means.points cimport Center, Rows, Sum
from clusterx._kernels.means.screen cimport Screen, Tile, open_tile
from clusterx._kernels.runtime cimport Arena, Task, Team, allocate, allocate_zeros, run_work
from clusterx._kernels.stream cimport Stream
from clusterx._kernels.tile cimport PANEL
from clusterx._kernels.vector cimport ceil_div, real, round_up


cdef enum Status:
    DONE
    STOPPED
    NO_MEMORY
    TOO_FEW_ROWS  # distinct ones

cdef enum Start:
    GIVEN
    FIRST
    RANDOM
    PLUS_PLUS
    MAXMIN

cdef enum:
    MAX_STRIPES = 16
    MAX_PARTS = 256
    LEAST_K_FOR_GAPS = 12
    SPACERS = 8  # unused places between two tasks' totals, which would else share cache lines

ctypedef struct Problem:
    Screen screen
    Boxes boxes
    Py_ssize_t k
    Start start
    const double* given  # k x width, in scaled units
    Py_ssize_t n_starts
    bint refines
    Py_ssize_t max_iter
    double tol
    bint stops_by_shift  # `tol` is then for the sum of the centres' squared moves
    uint64_t seed
    bint is_spherical
    bint rounds_centers  # to float32
    double heaviest  # the largest weight
    # For rows on other machines (remote.pxd), or NULL: fill `table` for a state's centres.
    bint (*ask)(void* state, bint wants_utility) noexcept nogil
    void* asked
    double* table

ctypedef struct Cluster:
    int64_t count
    double mass  # its weight, or on the sphere the length of its sum
    double drift  # of its centre since the last search
    double gain  # what the last update of its centre took off the inertia
    double error  # this and the rest as of the last measurement
    double farthest
    Py_ssize_t farthest_row

ctypedef struct Tally:  # of one cluster in one stripe of rows
    Sum weight
    int64_t count
    bint is_new

ctypedef struct Spread:  # of one cluster in one part of the rows
    double total
    double farthest
    Py_ssize_t farthest_row

ctypedef struct Scratch:  # one thread's
    Tile tile
    int32_t* queue  # the rows of a block that need a search
    int32_t* second_queue
    int32_t* bucket_ends
    int32_t* candidates
    uint64_t* candidate_bits
    real* radii
    double* center  # room for two
    int64_t n_moved
    int64_t n_proposed
    int64_t n_pruned_tiles  # searched by cluster or by box
    int64_t n_nearby  # their candidates
    int64_t work  # since the last look at the stop flag

ctypedef struct State:
    const Problem* problem
    const Rows* rows
    Team* team
    Arena arena
    Stream stream
    Status status
    Py_ssize_t capacity  # of centres; `book.n` are in use
    Book book
    Cluster* clusters
    Scratch* scratches
    int32_t* all_centers  # 0, 1, 2, ...

    # By row. Bit maps have a bit per row.
    int32_t* labels
    int32_t* other_labels  # where a moved row came from, or where a proposed one would go
    real* leads  # over the second centre, plus its cluster's `spent` at the time
    int32_t* boxed_labels  # in the order of the boxes
    uint64_t* moved
    uint64_t* proposed

    # Bounds, by cluster.
    real* spent  # how much any lead may have shrunk so far
    real* spent_before  # the same, without the other centres' last moves
    real* needed  # rows with no more lead than this are searched
    real* radii  # no row is farther from its centre
    real* drifts
    real* gaps  # capacity x gap_stride, bounds below the distances between centres; or NULL
    real* least_gaps  # a bound above the distance to the nearest other centre
    real* pushes  # see hartigan.pxd
    real* pulls
    real largest_push
    real largest_pull
    Py_ssize_t gap_stride
    uint64_t* moved_centers  # a bit each
    Py_ssize_t n_moved_centers

    # The plan for the next search.
    bint has_labels
    bint has_leads
    bint uses_boxes
    bint uses_gaps
    bint proposes
    bint proposed_before
    double n_nearby  # centres per tile, when last searched by cluster
    int gap_pause
    int next_gap_pause
    Py_ssize_t block_rows

    # Sums by stripe and cluster: `padded` high parts, then as many low parts.
    double* sums
    Tally* tallies
    Py_ssize_t n_stripes
    Py_ssize_t stripe_places
    Py_ssize_t n_shares  # tasks per stripe

    Spread* spreads  # n_parts x (capacity + SPACERS)
    Py_ssize_t n_parts
    Py_ssize_t part_rows
    uint64_t jitter  # a random key that varies which row counts as farthest, or 0
    double inertia  # as last measured, or a bound on it
    bint is_measured

    Center* trial_centers  # for Hartigan's moves
    double* trial_masses
    Py_ssize_t n_iter
    bint converged


cdef inline void run_over(State* state, Task task, Py_ssize_t n_tasks, double work) noexcept nogil:
    run_work(state.team, task, state, n_tasks, work)


cdef inline double coincidence(const State* state) noexcept nogil:
    """The squared distance up to which a row is on its centre. On the sphere, rounding apart."""
    if not state.problem.is_spherical:
        return 0
    return 1e-14 if state.problem.rounds_centers else 1e-30 * sqrt(state.rows.width + 1)


cdef inline real* open_reals(State* state) noexcept nogil:
    return <real*>allocate_zeros(&state.arena, state.gap_stride, sizeof(real))


cdef inline void open_scratch(State* state, Scratch* scratch) noexcept nogil:
    cdef Arena* arena = &state.arena
    open_tile(&scratch.tile, &state.problem.screen, max(state.capacity, 32), arena)
    scratch.queue = <int32_t*>allocate(arena, 2 * state.block_rows, sizeof(int32_t))
    scratch.second_queue = scratch.queue + state.block_rows
    scratch.bucket_ends = <int32_t*>allocate(arena, state.capacity + 1, sizeof(int32_t))
    scratch.candidates = <int32_t*>allocate(
        arena, state.capacity * (1 if state.boxed_labels == NULL else PANEL), sizeof(int32_t)
    )
    scratch.candidate_bits = <uint64_t*>allocate(arena, state.gap_stride // 64, sizeof(uint64_t))
    scratch.radii = open_reals(state)
    scratch.center = <double*>allocate(arena, 2 * state.rows.padded, sizeof(double))


cdef inline void plan_sizes(State* state) noexcept nogil:
    """Blocks may follow the threads, since a search's result is exact. Stripes and parts not."""
    cdef const Rows* rows = state.rows
    cdef Py_ssize_t n = rows.n, capacity = state.capacity, n_threads = state.team.n_threads
    cdef Py_ssize_t n_values = n * rows.width if rows.offsets == NULL else rows.offsets[n]
    cdef Py_ssize_t n_pieces = min(n_values >> 19, 8)  # a few long rows are worth sharing too
    cdef Py_ssize_t n_blocks = ceil_div(n, max(16384, 256 * capacity))
    if n_threads > 1:
        n_blocks = max(n_blocks, (4 if n > 512 * capacity * n_threads else 2) * n_threads)
        n_blocks = round_up(n_blocks, n_threads)
    state.block_rows = round_up(ceil_div(n, n_blocks), 64)
    state.gap_stride = round_up(capacity, 64)
    state.n_stripes = min(max(n // 4096, n_pieces), n_values // (128 * capacity * rows.padded))
    state.n_stripes = min(max(state.n_stripes, 1), <Py_ssize_t>MAX_STRIPES)
    state.stripe_places = capacity + (SPACERS if state.n_stripes > 1 and rows.padded < 256 else 0)
    state.n_shares = n_threads
    if state.n_stripes >= 4 * n_threads or state.n_stripes % n_threads == 0:
        state.n_shares = 1
    state.n_parts = min(max(ceil_div(n, max(2048, 8 * capacity)), n_pieces), <Py_ssize_t>MAX_PARTS)
    state.part_rows = round_up(ceil_div(n, state.n_parts), PANEL)
    state.n_parts = ceil_div(n, state.part_rows)


cdef inline void open_state(
    State* state, const Problem* problem, Team* team, Py_ssize_t capacity, int32_t* labels
) noexcept nogil:
    """Check `state.arena.failed` afterwards. Labels go to `labels` unless that is NULL."""
    cdef const Rows* rows = &problem.screen.rows
    cdef Arena* arena = &state.arena
    cdef Py_ssize_t n = rows.n, n_places, j
    cdef int slot
    memset(state, 0, sizeof(State))
    state.problem, state.rows, state.team, state.capacity = problem, rows, team, capacity
    plan_sizes(state)
    n_places = state.n_stripes * state.stripe_places
    open_book(&state.book, &problem.screen.coding, rows, capacity, arena)
    state.clusters = <Cluster*>allocate(arena, capacity, sizeof(Cluster))
    state.scratches = <Scratch*>allocate_zeros(arena, team.n_threads, sizeof(Scratch))
    state.all_centers = <int32_t*>allocate(arena, max(capacity, 32), sizeof(int32_t))
    state.moved_centers = <uint64_t*>allocate(arena, state.gap_stride // 64, sizeof(uint64_t))

    state.labels = labels if labels != NULL else <int32_t*>allocate(arena, n, sizeof(int32_t))
    state.other_labels = <int32_t*>allocate(arena, n, sizeof(int32_t))
    state.leads = <real*>allocate(arena, round_up(n, PANEL), sizeof(real))
    if problem.boxes.order != NULL:
        state.boxed_labels = <int32_t*>allocate(arena, round_up(n, PANEL), sizeof(int32_t))
    state.moved = <uint64_t*>allocate_zeros(arena, 2 * ceil_div(n, 64), sizeof(uint64_t))
    state.proposed = state.moved + ceil_div(n, 64)

    state.spent, state.spent_before = open_reals(state), open_reals(state)
    state.needed, state.radii = open_reals(state), open_reals(state)
    state.drifts, state.least_gaps = open_reals(state), open_reals(state)
    state.pushes, state.pulls = open_reals(state), open_reals(state)
    if (
        rows.offsets == NULL and LEAST_K_FOR_GAPS <= problem.k <= n // 8
        and capacity * capacity <= max(1 << 23, n * rows.width // 2)
    ):
        state.gaps = <real*>allocate(arena, capacity * state.gap_stride, sizeof(real))

    state.sums = <double*>allocate(arena, n_places * rows.padded, 16)
    state.tallies = <Tally*>allocate(arena, n_places, sizeof(Tally))
    state.spreads = <Spread*>allocate(arena, state.n_parts * (capacity + SPACERS), sizeof(Spread))
    if arena.failed:
        return
    for j in range(max(capacity, 32)):
        state.all_centers[j] = <int32_t>j
    for slot in range(team.n_threads):
        open_scratch(state, state.scratches + slot)


cdef inline void clear_state(State* state) noexcept nogil:
    """Forget the last start."""
    cdef Py_ssize_t n_sums = state.n_stripes * state.stripe_places
    memset(state.labels, 255, state.rows.n * sizeof(int32_t))
    memset(state.sums, 0, n_sums * 2 * state.rows.padded * sizeof(double))
    memset(state.tallies, 0, n_sums * sizeof(Tally))
    memset(state.clusters, 0, state.capacity * sizeof(Cluster))
    state.uses_boxes = state.boxed_labels != NULL
    if state.uses_boxes:
        memset(state.boxed_labels, 255, round_up(state.rows.n, PANEL) * sizeof(int32_t))
    state.book.n = state.problem.k
    state.status = DONE
    state.has_labels = state.has_leads = state.is_measured = False
    state.gap_pause, state.next_gap_pause = 0, 4
    state.n_nearby = 0
    state.inertia = INFINITY
    state.jitter = 0
