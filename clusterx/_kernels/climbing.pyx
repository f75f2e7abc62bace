"""DENCLUE 2.0's hill climbing, on weighted points in units of the bandwidth.

Each step goes to the kernel-weighted mean of the points within reach, which a k-d tree finds.
"""

from libc.math cimport M_LOG2E
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from clusterx._kernels.elementary cimport exp2_of
from clusterx._kernels.kdtree.build cimport build_tree
from clusterx._kernels.kdtree.layout cimport KdTree, allocate_tree, count_entries, panel_of
from clusterx._kernels.kdtree.walk cimport (
    Walk, Within, gaps_to_points, next_leaf, start_walk,
)
from clusterx._kernels.runtime cimport (
    Arena, Monitor, Worker, allocate, allocate_zeros, count_steps, release, run_tasks, should_stop,
)
from clusterx._kernels.tile cimport PANEL, PANEL_VECS, SquaredGap
from clusterx._kernels.vector cimport (
    LANES, ceil_div, fmadd, if_less, load, splat, vec, wide_sum,
)


cdef enum:
    REACH = 5  # bandwidths, beyond which a kernel is under 4e-6 of its peak
    TASK_POINTS = 16

ctypedef struct Climb:
    KdTree tree
    double* weights  # by place in the tree, and 0 for a box
    const double* points
    double* ends
    double* densities  # by point: where it starts, and where it ends
    double tol
    Py_ssize_t max_iter
    vec* pulls  # by thread and column


cdef inline double pull_at(
    const Climb* climb, const double* x, Py_ssize_t home, vec* pulls
) noexcept nogil:
    """Return the density, and sum kernel x (point - x) by column."""
    cdef Within within = Within(climb.weights, 0, REACH * REACH)
    cdef Py_ssize_t width = climb.tree.width, leaf = home, column
    cdef vec total = splat(0), zero = splat(0), reach = splat(REACH * REACH), kernel, gap
    cdef vec[PANEL_VECS] squares
    cdef const double* cells
    cdef Walk walk
    cdef int v
    for column in range(width):
        pulls[column] = zero
    start_walk(&walk, &climb.tree, x, home)
    while leaf >= 0:
        gaps_to_points(<SquaredGap*>NULL, &climb.tree, x, leaf, squares)
        for v in range(PANEL_VECS):
            kernel = exp2_of(squares[v] * splat(-0.5 * M_LOG2E))
            kernel = if_less(
                squares[v], reach, kernel * load(climb.weights + leaf * PANEL + v * LANES), zero
            )
            total, cells = total + kernel, panel_of(&climb.tree, leaf) + v * LANES
            for column in range(width):
                gap = if_less(
                    squares[v], reach, load(cells + column * PANEL) - splat(x[column]), zero
                )
                pulls[column] = fmadd(kernel, gap, pulls[column])
        leaf = next_leaf(<SquaredGap*>NULL, &within, &walk)
    return wide_sum(total)


cdef void climb_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef const Climb* climb = <Climb*>context
    cdef Py_ssize_t width = climb.tree.width, first = task * TASK_POINTS, place, point, step, column
    cdef vec* pulls = climb.pulls + worker.slot * (width + 2)
    cdef double density, before
    cdef double* x
    for place in range(first, min(first + TASK_POINTS, climb.tree.counts[0])):
        point = climb.tree.order[place]
        x, before = climb.ends + point * width, 0
        memcpy(x, climb.points + point * width, width * sizeof(double))
        for step in range(climb.max_iter + 1):
            density = climb.densities[2 * point + 1] = pull_at(climb, x, place // PANEL, pulls)
            if step == 0:
                climb.densities[2 * point] = density
            if density - before <= climb.tol * density or step == climb.max_iter:
                break
            before = density
            for column in range(width):
                x[column] += wide_sum(pulls[column]) / density
        count_steps(&worker.alone, 1)
        if should_stop(&worker.alone):
            return


def climb_points(
    const double[:, ::1] points, const double[::1] weights, double tol, Py_ssize_t max_iter,
    double[:, ::1] ends, double[:, ::1] densities, Monitor monitor,
):
    """From each point, until a step raises the density by no more than `tol` of it."""
    cdef Py_ssize_t n = points.shape[0], width = points.shape[1], i
    cdef Arena arena = Arena(NULL, False)
    cdef uint64_t* keys = <uint64_t*>allocate(&arena, n, sizeof(uint64_t))
    cdef Climb climb
    allocate_tree(&climb.tree, n, width, &arena)
    climb.weights = <double*>allocate_zeros(&arena, count_entries(&climb.tree), sizeof(double))
    climb.points, climb.ends, climb.densities = &points[0, 0], &ends[0, 0], &densities[0, 0]
    climb.tol, climb.max_iter = tol, max_iter
    climb.pulls = <vec*>allocate(&arena, monitor.team.n_threads * (width + 2), sizeof(vec))
    with nogil:
        if not arena.failed:
            build_tree(&climb.tree, climb.points, keys, &monitor.team)
        if not (arena.failed or should_stop(&monitor.team)):
            for i in range(n):
                climb.weights[i] = weights[climb.tree.order[i]]
            run_tasks(&monitor.team, climb_task, &climb, ceil_div(n, TASK_POINTS))
    release(&arena)
    monitor.raise_if_stopped()
    if arena.failed:
        raise MemoryError
