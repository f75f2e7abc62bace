from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libc.string cimport memset

from clusterx._kernels.edges cimport Edge
from clusterx._kernels.runtime cimport Arena, Team, allocate, count_steps
from clusterx._kernels.union_find cimport find_root, reset_sets, unite


cdef enum:
    UNKNOWN = -1

ctypedef struct Forest:
    Py_ssize_t n
    Py_ssize_t n_components
    int32_t* components  # by row; numbered in the order of their first rows
    int32_t* nearest  # by row: its nearest row in another component, or UNKNOWN
    double* lengths  # by row: the distance to that, or if UNKNOWN a lower bound
    Edge* exits  # by component: its shortest edge out, as far as is known
    int32_t* parents  # by component
    int32_t* numbers
    Edge* edges


cdef inline void plant_forest(
    Forest* forest, Py_ssize_t n, Edge* edges, Arena* arena
) noexcept nogil:
    cdef Py_ssize_t row
    forest.n = forest.n_components = n
    forest.components = <int32_t*>allocate(arena, n, sizeof(int32_t))
    forest.nearest = <int32_t*>allocate(arena, n, sizeof(int32_t))
    forest.lengths = <double*>allocate(arena, n, sizeof(double))
    forest.exits = <Edge*>allocate(arena, n, sizeof(Edge))
    forest.parents = <int32_t*>allocate(arena, n, sizeof(int32_t))
    forest.numbers = <int32_t*>allocate(arena, n, sizeof(int32_t))
    forest.edges = edges
    if not arena.failed:
        for row in range(n):
            forest.components[row], forest.nearest[row], forest.lengths[row] = <int32_t>row, -1, 0


cdef inline void choose_exits(Forest* forest) noexcept nogil:
    cdef const int32_t* components = forest.components
    cdef const int32_t* nearest = forest.nearest
    cdef const double* lengths = forest.lengths
    cdef Edge* exits = forest.exits
    cdef Py_ssize_t row
    for row in range(forest.n_components):
        exits[row] = Edge(INFINITY, UNKNOWN, UNKNOWN)
    for row in range(forest.n):
        if (nearest[row] != UNKNOWN) & (lengths[row] < exits[components[row]].length):
            exits[components[row]] = Edge(lengths[row], <int32_t>row, nearest[row])


cdef inline void add_edge(Forest* forest, Edge edge) noexcept nogil:
    forest.edges[forest.n - forest.n_components] = edge
    forest.n_components -= 1


cdef inline void take_exits(Forest* forest, Team* team) noexcept nogil:
    """Join along each exit, but for one of any ring of equal ones. `numbers` maps old to new."""
    cdef Py_ssize_t n_before = forest.n_components, i
    cdef int32_t* parents = forest.parents
    cdef int32_t* numbers = forest.numbers
    cdef int32_t root, other, n_numbered = 0
    reset_sets(parents, n_before)
    for i in range(n_before):
        if forest.exits[i].b != UNKNOWN:
            root = find_root(parents, <int32_t>i)
            other = find_root(parents, forest.components[forest.exits[i].b])
            if root != other:
                unite(parents, root, other)
                add_edge(forest, forest.exits[i])
    memset(numbers, 0xff, n_before * sizeof(int32_t))
    for i in range(n_before):
        root = find_root(parents, <int32_t>i)
        other = numbers[root]
        numbers[i] = numbers[root] = other if other >= 0 else n_numbered
        n_numbered += other < 0
    for i in range(forest.n):
        forest.components[i] = numbers[forest.components[i]]
    count_steps(team, n_before - forest.n_components)
