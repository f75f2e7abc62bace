# What the parts of the space of rows share.

from libc.stdint cimport int32_t, int64_t

from clusterx._kernels.merging.clusters cimport Clusters
from clusterx._kernels.merging.row_store cimport Store
from clusterx._kernels.merging.update cimport Step
from clusterx._kernels.pairs cimport Pairs


ctypedef struct Node:  # of the hierarchy: the n rows, then the merges
    int32_t kept
    int32_t dropped
    int32_t size
    int32_t slot

ctypedef struct Loader:  # a thread's scratch memory
    int32_t* recipe
    double* staged  # distances from the source
    double* lines  # rows being loaded, and above them a stack for folding members
    void* source_scratch

ctypedef struct Plan:  # where a new row's entries come from. Places are in a loader's line.
    int64_t* members  # the source's columns: lone rows, then the members of clusters not held
    double* weights  # the members'
    Py_ssize_t n_members
    Py_ssize_t n_stale  # members that are no longer needed
    Step* steps  # that fold the members' places into their clusters'
    Py_ssize_t n_steps
    const double** holders  # the rows of the other clusters, whose places follow the members'
    Py_ssize_t n_holders
    int32_t* places  # by column; -1, where a line holds NaN, for a dead one
    Py_ssize_t time  # the merges that new rows have seen

ctypedef struct Rows:
    Clusters clusters
    Pairs* pairs
    double unit  # a factor on the source's distances, that keeps their squares in range
    const double* row_weights  # or NULL
    Node* nodes
    Step* steps  # by merge; between columns, if it came after they were last renumbered
    Py_ssize_t n_columns
    int32_t* column_of  # by slot
    int32_t* slot_of  # by column; n in the padding
    double* column_weights
    int32_t* survivors  # while renumbering: the old column of each new one
    Py_ssize_t n_survivors
    Store store
    Plan plan
    Loader* loaders
    Py_ssize_t line_pitch
    int32_t* loads  # nodes
    Py_ssize_t n_loads
    Py_ssize_t n_asked  # the first loads, which are not guesses
    int32_t youngest
    Py_ssize_t n_tasks  # that share the loads
    Py_ssize_t share  # or if they share the columns, each one's
    const int32_t* wanted


cdef inline int32_t node_in(const Rows* rows, int32_t slot) noexcept nogil:
    cdef int32_t born = rows.clusters.slots[slot].born
    return slot if born == 0 else <int32_t>(rows.clusters.n + born - 1)


cdef inline bint is_held(const Rows* rows, int32_t node) noexcept nogil:
    return rows.store.held[node].buffer.values != NULL


cdef inline Py_ssize_t write_recipe(const Rows* rows, int32_t top, int32_t* recipe) noexcept nogil:
    """List a node and all under it, each after its kept and its dropped part. Return how many."""
    cdef Py_ssize_t length = 2 * rows.nodes[top].size - 1, place
    cdef const Node* node
    recipe[length - 1] = top
    for place in range(length - 1, 0, -1):
        node = rows.nodes + recipe[place]
        if node.size > 1:
            recipe[place - 1] = node.dropped
            recipe[place - 2 * rows.nodes[node.dropped].size] = node.kept
    return length
