from libc.math cimport INFINITY, M_PI, sin, sqrt
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy

from clusterx._kernels cimport metrics
from clusterx._kernels.dense_source cimport Source
from clusterx._kernels.kdtree.build cimport build_tree
from clusterx._kernels.kdtree.layout cimport KdTree, allocate_tree, count_entries
from clusterx._kernels.metrics cimport Metric, finish_sums, redo_pair
from clusterx._kernels.runtime cimport Arena, Team, allocate, release, should_stop
from clusterx._kernels.vector cimport first_lane, real, splat, vec


ctypedef struct Index:
    const Source* source
    KdTree tree
    real* tags  # for the search to set

ctypedef struct Bounds:  # on the sum of gaps, for a distance
    real sure  # up to here, the distance is no larger
    real tie  # from here on, it is no smaller
    real limit  # and from here on, larger


cdef inline bint open_index(
    Index* index, const Source* source, Team* team, Arena* arena
) noexcept nogil:
    """Return whether it is ready."""
    cdef Py_ssize_t n = source.pairs.n_columns, width = source.metric.n_values, row
    cdef Arena scratch = Arena(NULL, False)
    cdef uint64_t* keys = <uint64_t*>allocate(&scratch, n, sizeof(uint64_t))
    cdef real* points = <real*>source.y
    index.source = source
    allocate_tree(&index.tree, n, width, arena)
    index.tags = <real*>allocate(arena, count_entries(&index.tree), sizeof(real))
    if width < source.metric.width:
        points = <real*>allocate(&scratch, n * width, sizeof(real))
        for row in range(0 if scratch.failed else n):
            memcpy(points + row * width, source.y + row * source.metric.width, width * sizeof(real))
    arena.failed |= scratch.failed
    if not arena.failed:
        build_tree(&index.tree, points, keys, team)
    release(&scratch)
    return not (arena.failed or should_stop(team))


cdef inline real sum_for(const Metric* metric, real distance) noexcept nogil:
    if metric.finish == metrics.ROOT:
        return distance * distance
    if metric.finish == metrics.HALF:
        return 2 * distance if distance < 2 else INFINITY
    if metric.finish == metrics.ARC:
        return 4 * sin(distance / 2) ** 2 if distance < M_PI else INFINITY
    return distance


cdef inline Bounds bounds_of(const Metric* metric, real distance) noexcept nogil:
    """The root of a rounded square is the number itself, so plain roots need no slack for ties."""
    cdef real epsilon = 1.2e-7 if sizeof(real) == 4 else 2.3e-16
    cdef real tiny = 1e-37 if sizeof(real) == 4 else 1e-307
    cdef real exact = sum_for(metric, distance), limit = exact * (1 + 4 * epsilon) + tiny
    cdef double root, slack
    if metric.redo == metrics.NEVER and (exact > tiny or distance == 0):
        return Bounds(exact, exact, limit)
    # A pair is redone where its sum has lost a ten-billionth, so no sum is further out than this.
    root = sqrt(exact)
    slack = max(1e-9, 100 * epsilon) * (root + metric.least_trusted) + sqrt(tiny)
    limit = (root + slack) ** 2
    return Bounds(
        INFINITY if exact == INFINITY else (root - slack) ** 2 if root > slack else -1,
        limit if distance > 0 else 0, limit,
    )


cdef inline real redone(
    const Source* source, real distance, const real* x, int32_t column
) noexcept nogil:
    cdef const Metric* metric = &source.metric
    if metric.redo != metrics.NEVER and not metric.least_trusted <= distance <= metric.most_trusted:
        return redo_pair(metric, x, source.y + column * metric.width)
    return distance


cdef inline real distance_from(
    const Source* source, real gap_sum, const real* x, int32_t column
) noexcept nogil:
    cdef vec value = splat(gap_sum)
    finish_sums(&source.metric, &value, 1)
    return redone(source, first_lane(value), x, column)
