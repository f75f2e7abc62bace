# Points on a line, where every cluster is a run of neighbours.
#
# Only adjacent runs can be closest, and no merge brings them closer to the next, in any method. So
# one pass over the sorted points merges each pair that is closer than the pairs on either side.

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t

from clusterx._kernels.edges cimport Edge, sort_edges, write_hierarchy
from clusterx._kernels.merging.clusters cimport COMPLETE, WARD, Merge, Method, dropped_share
from clusterx._kernels.runtime cimport Arena, Team, allocate, count_steps, release, should_stop


cdef enum:
    STEPS_TO_POLL = 1 << 18

ctypedef struct Run:  # the centre is held from both ends, so that no distance loses digits
    double first
    double last
    double before  # from `first` to the centre
    double after  # from the centre to `last`
    double weight
    double height  # at which it was made
    double key  # at which it would join the run on its left
    int32_t row


cdef inline double between_centers(const Run* left, const Run* right) noexcept nogil:
    return left.after + (right.first - left.last) + right.before


cdef inline double height_of(Method method, const Run* left, const Run* right) noexcept nogil:
    cdef double factor = 1
    if method == COMPLETE:
        return right.last - left.first
    if method == WARD:
        factor = sqrt(2 * left.weight * right.weight / (left.weight + right.weight))
    return between_centers(left, right) * factor


cdef inline Run joined(Method method, const Run* left, const Run* right) noexcept nogil:
    cdef Merge rightward = Merge(0, 0, 0, left.weight, right.weight)
    cdef Merge leftward = Merge(0, 0, 0, right.weight, left.weight)
    cdef double distance = between_centers(left, right)
    return Run(
        left.first, right.last, left.before + dropped_share(method, &rightward) * distance,
        right.after + dropped_share(method, &leftward) * distance, left.weight + right.weight,
        max(right.key, left.height, right.height), 0, left.row,  # rounding must not sort it first
    )


cdef inline void merge_runs(
    Method method, Run* runs, Py_ssize_t n, Team* team, Edge* edges
) noexcept nogil:
    """Keys fall up to `top`. The runs from `waiting` on are still to be looked at."""
    cdef Py_ssize_t top = -1, waiting = 0, n_merged = 0
    cdef double key
    cdef Run both
    while n_merged < n - 1:
        key = INFINITY if top < 0 or waiting == n else height_of(method, runs + top, runs + waiting)
        if top < 1 or key < runs[top].key:
            top, waiting = top + 1, waiting + 1
            runs[top] = runs[waiting - 1]
            runs[top].key = key
            continue
        both = joined(method, runs + top - 1, runs + top)
        edges[n_merged] = Edge(both.height, both.row, runs[top].row)
        top, waiting, n_merged = top - 2, waiting - 1, n_merged + 1
        runs[waiting] = both
        if n_merged % STEPS_TO_POLL == 0 and should_stop(team):
            return


cdef inline void sort_points(
    const double* points, Py_ssize_t n, Team* team, Edge* out, Edge* spare
) noexcept nogil:
    """As the lengths of edges from their rows. Edges sort by magnitude, so signs come after."""
    cdef Py_ssize_t n_negative = 0, n_others, i
    cdef Edge* by_magnitude
    cdef bint is_negative
    for i in range(n):
        out[i] = Edge(points[i], <int32_t>i, 0)
        n_negative += points[i] < 0
    by_magnitude, n_others = sort_edges(out, spare, n, team), n_negative
    for i in range(n if by_magnitude == out else 0):
        spare[i] = out[i]
    for i in range(n):
        is_negative = spare[i].length < 0
        n_negative, n_others = n_negative - is_negative, n_others + (not is_negative)
        out[n_negative if is_negative else n_others - 1] = spare[i]


cdef inline bint merge_on_line(
    const double* points, Py_ssize_t n, const double* weights, bint is_single, Method method,
    Team* team, double* matrix,
) noexcept nogil:
    """For two points or more. Return False if memory ran out."""
    cdef Arena arena = Arena(NULL, False)
    cdef Edge* edges = <Edge*>allocate(&arena, n, sizeof(Edge))
    cdef Run* runs = <Run*>allocate(&arena, 0 if is_single else n, sizeof(Run))
    cdef Edge point
    cdef Py_ssize_t i
    if not arena.failed:
        sort_points(points, n, team, edges, <Edge*>matrix)
        if is_single:
            for i in range(n - 1):
                edges[i].length, edges[i].b = edges[i + 1].length - edges[i].length, edges[i + 1].a
        elif not should_stop(team):
            for i in range(n):
                point = edges[i]
                runs[i] = Run(
                    point.length, point.length, 0, 0, 1 if weights == NULL else weights[point.a], 0,
                    0, point.a,
                )
            merge_runs(method, runs, n, team, edges)
        arena.failed = not (should_stop(team) or write_hierarchy(edges, n, True, team, matrix))
        count_steps(team, n - 1)
    release(&arena)
    return not arena.failed
