"""BIRCH's tree, with BETULA's features: a weight, a mean, and the squared deviations from that.

A node is some panels of entries. After an entry's mean come three more columns. Python owns the
nodes, and makes more room when they run out.
"""

from libc.math cimport NAN
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from clusterx._kernels.arrays cimport address_of
from clusterx._kernels.runtime cimport Arena, Monitor, allocate, count_steps, release, should_stop
from clusterx._kernels.scanning cimport Nearest, nearest_in_panels
from clusterx._kernels.tile cimport PANEL


cdef enum:  # the columns after the mean
    WEIGHT
    DEVIATIONS
    CHILD  # -1 in a leaf
    N_MORE

cdef enum:
    MOST_DEPTH = 256

ctypedef struct Tree:
    double* nodes
    int64_t* sizes  # of the nodes, in entries
    Py_ssize_t node_cells
    Py_ssize_t width
    Py_ssize_t branching
    Py_ssize_t n_nodes
    Py_ssize_t root
    double* spare  # a node


cdef inline double* entry_of(const Tree* tree, const double* node, size_t place) noexcept nogil:
    """Its cells are PANEL apart."""
    return <double*>node + place // PANEL * PANEL * (tree.width + N_MORE) + place % PANEL


cdef inline double* node_at(const Tree* tree, Py_ssize_t node) noexcept nogil:
    return tree.nodes + node * tree.node_cells


cdef inline double* more_of(const Tree* tree, double* entry, int column) noexcept nogil:
    return entry + (tree.width + column) * PANEL


cdef inline double square_to(
    const Tree* tree, const double* entry, const double* mean, Py_ssize_t step
) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t column
    for column in range(tree.width):
        total += (entry[column * PANEL] - mean[column * step]) ** 2
    return total


cdef inline void absorb(
    const Tree* tree, double* entry, const double* mean, Py_ssize_t step, double weight,
    double deviations, double square,
) noexcept nogil:
    """`square` is the squared distance between the two means. An entry of weight 0 is empty."""
    cdef double before = more_of(tree, entry, WEIGHT)[0], share = weight / (before + weight)
    cdef Py_ssize_t column
    more_of(tree, entry, WEIGHT)[0] = before + weight
    more_of(tree, entry, DEVIATIONS)[0] += deviations + before * share * square
    for column in range(tree.width):
        entry[column * PANEL] += share * (mean[column * step] - entry[column * PANEL])


cdef inline double* new_entry(Tree* tree, Py_ssize_t node, double child) noexcept nogil:
    cdef double* entry = entry_of(tree, node_at(tree, node), tree.sizes[node])
    tree.sizes[node] += 1
    clear_entry(tree, entry, child)
    return entry


cdef inline void clear_entry(const Tree* tree, double* entry, double child) noexcept nogil:
    cdef Py_ssize_t column
    for column in range(tree.width + CHILD):
        entry[column * PANEL] = 0
    more_of(tree, entry, CHILD)[0] = child


cdef inline void absorb_entry(const Tree* tree, double* entry, double* other) noexcept nogil:
    absorb(
        tree, entry, other, PANEL, more_of(tree, other, WEIGHT)[0],
        more_of(tree, other, DEVIATIONS)[0], square_to(tree, entry, other, PANEL),
    )


cdef inline Py_ssize_t clear_node(Tree* tree, Py_ssize_t node) noexcept nogil:
    cdef Py_ssize_t i
    tree.sizes[node], tree.n_nodes = 0, max(tree.n_nodes, node + 1)
    for i in range(tree.node_cells):
        node_at(tree, node)[i] = NAN
    return node


cdef void split(Tree* tree, Py_ssize_t node, double* entry, Py_ssize_t parent) noexcept nogil:
    """About its two farthest entries. `entry` stands for the node in its parent."""
    cdef Py_ssize_t n = tree.sizes[node], i, j
    cdef Py_ssize_t[2] nodes, seeds
    cdef double* summaries[2]
    cdef double* moved
    cdef double largest = -1, square
    cdef int side
    memcpy(tree.spare, node_at(tree, node), tree.node_cells * sizeof(double))
    for i in range(n):
        for j in range(i):
            square = square_to(
                tree, entry_of(tree, tree.spare, i), entry_of(tree, tree.spare, j), PANEL
            )
            if square > largest:
                largest, seeds[0], seeds[1] = square, j, i
    nodes[0], nodes[1] = clear_node(tree, node), clear_node(tree, tree.n_nodes)
    clear_entry(tree, entry, node)
    summaries[0], summaries[1] = entry, new_entry(tree, parent, nodes[1])
    for i in range(n):
        moved = entry_of(tree, tree.spare, i)
        side = i == seeds[1] or (
            square_to(tree, moved, entry_of(tree, tree.spare, seeds[1]), PANEL)
            < square_to(tree, moved, entry_of(tree, tree.spare, seeds[0]), PANEL)
        )
        absorb_entry(tree, new_entry(tree, nodes[side], more_of(tree, moved, CHILD)[0]), moved)
        absorb_entry(tree, summaries[side], moved)


cdef inline bint insert(Tree* tree, const double* row, double weight, double limit) noexcept nogil:
    """`limit` is the threshold's square. Return False if the tree has grown too deep."""
    cdef Py_ssize_t[MOST_DEPTH] path
    cdef double* entries[MOST_DEPTH]
    cdef Py_ssize_t node = tree.root, depth = 0
    cdef Nearest nearest
    cdef double* entry
    cdef double before
    while True:
        nearest = nearest_in_panels(
            row, node_at(tree, node), tree.sizes[node], tree.width, tree.width + N_MORE
        )
        entry, path[depth] = entry_of(tree, node_at(tree, node), nearest.place), node
        if not more_of(tree, entry, CHILD)[0] >= 0:
            break
        absorb(tree, entry, row, 1, weight, 0, nearest.square)
        entries[depth], node, depth = entry, <Py_ssize_t>more_of(tree, entry, CHILD)[0], depth + 1
    before = more_of(tree, entry, WEIGHT)[0]
    if more_of(
        tree, entry, DEVIATIONS
    )[0] + before * weight / (before + weight) * nearest.square <= limit * (before + weight):
        absorb(tree, entry, row, 1, weight, 0, nearest.square)
        return True
    absorb(tree, new_entry(tree, node, -1), row, 1, weight, 0, 0)
    if depth == MOST_DEPTH - 2:
        return False
    while depth > 0 and tree.sizes[path[depth]] > tree.branching:
        split(tree, path[depth], entries[depth - 1], path[depth - 1])
        depth -= 1
    if tree.sizes[tree.root] > tree.branching:
        tree.root = clear_node(tree, tree.n_nodes)
        split(tree, path[0], new_entry(tree, tree.root, path[0]), tree.root)
    return True


def node_shape(Py_ssize_t width, Py_ssize_t branching):
    return branching // PANEL + 1, width + N_MORE, PANEL


def insert_rows(
    const double[:, ::1] rows, weights, double threshold, Py_ssize_t branching,
    double[:, :, :, ::1] nodes, int64_t[::1] sizes, int64_t[::1] state, Monitor monitor,
):
    """`state` is the number of nodes, the root and the depth. Return the rows inserted.

    That is fewer than all if the nodes are about to run out, and -1 if the tree is too deep.
    """
    cdef Py_ssize_t node_cells = nodes.shape[1] * nodes.shape[2] * PANEL, i = 0, root
    cdef const double* row_weights = <const double*>address_of(weights)
    cdef Arena arena = Arena(NULL, False)
    cdef Tree tree = Tree(
        &nodes[0, 0, 0, 0], &sizes[0], node_cells, rows.shape[1], branching, state[0], state[1],
        <double*>allocate(&arena, node_cells, sizeof(double)),
    )
    cdef double weight
    if arena.failed:
        raise MemoryError
    with nogil:
        if tree.n_nodes == 0:
            clear_node(&tree, 0)
        while 0 <= i < rows.shape[0] and tree.n_nodes + state[2] + 2 <= nodes.shape[0]:
            weight, root = 1 if row_weights == NULL else row_weights[i], tree.root
            i = i + 1 if weight == 0 or insert(&tree, &rows[i, 0], weight, threshold**2) else -1
            state[2] += tree.root != root
            if i & 255 == 0 and should_stop(&monitor.team):
                break
        count_steps(&monitor.team, i)
    state[0], state[1] = tree.n_nodes, tree.root
    release(&arena)
    monitor.raise_if_stopped()
    return i
