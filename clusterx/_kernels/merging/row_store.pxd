# Memory for the rows that are held. It is taken in chunks as needed, up to a cap, and a buffer
# becomes two once the rows have shrunk to half of it. At the cap, the rows that go are those that
# are cheap to compute again and long unused (the GreedyDual rule of Young 1994).

from libc.stdint cimport int32_t

from clusterx._kernels.edges cimport Edge, sort_edges
from clusterx._kernels.runtime cimport Arena, Team, allocate, allocate_zeros
from clusterx._kernels.vector cimport round_up


cdef enum:
    ROW_STEP = 32  # a row's length is a multiple of this
    CHUNK_VALUES = 1 << 20
    EVICTED_SHARE = 16  # one in this many goes at a time

ctypedef struct Buffer:
    double* values  # by column
    int32_t length
    int home  # the thread that last wrote it

ctypedef struct Held:  # by node of the hierarchy
    Buffer buffer  # with NULL values if it is not held
    double worth
    double weight
    int32_t seen  # the merges replayed
    int32_t place  # in `nodes`

ctypedef struct Store:
    Held* held
    int32_t* nodes  # those that are held
    Py_ssize_t n_held
    Buffer* spare
    Py_ssize_t n_spare
    Py_ssize_t most_rows  # that can ever be of use
    Py_ssize_t row_length
    Py_ssize_t budget  # values that may still be allocated
    double least_worth
    Edge* ranking
    Arena* arena


cdef inline void open_store(
    Store* store, Py_ssize_t n, Py_ssize_t n_rows, Arena* arena
) noexcept nogil:
    store.held = <Held*>allocate_zeros(arena, 2 * n, sizeof(Held))
    store.nodes = <int32_t*>allocate(arena, n, sizeof(int32_t))
    store.spare = <Buffer*>allocate(arena, n, sizeof(Buffer))
    store.ranking = <Edge*>allocate(arena, 2 * n, sizeof(Edge))
    store.n_held = store.n_spare = 0
    store.most_rows, store.row_length = n, round_up(n, ROW_STEP)
    store.budget = min(n_rows, n) * store.row_length
    store.least_worth, store.arena = 0, arena


cdef inline void add_spare(Store* store, Buffer spare) noexcept nogil:
    if store.n_spare < store.most_rows:
        store.spare[store.n_spare] = spare
        store.n_spare += 1


cdef inline void hold(Store* store, int32_t node, Buffer buffer, Py_ssize_t seen) noexcept nogil:
    cdef Held* held = store.held + node
    held.buffer, held.seen, held.place = buffer, <int32_t>seen, <int32_t>store.n_held
    store.nodes[store.n_held] = node
    store.n_held += 1


cdef inline Buffer let_go(Store* store, int32_t node) noexcept nogil:
    cdef Held* held = store.held + node
    cdef Buffer buffer = held.buffer
    store.n_held -= 1
    store.nodes[held.place] = store.nodes[store.n_held]
    store.held[store.nodes[held.place]].place = held.place
    held.buffer.values = NULL
    return buffer


cdef inline void mark_used(Store* store, int32_t node, double cost) noexcept nogil:
    store.held[node].worth = store.least_worth + cost


cdef inline bint make_room(Store* store, Py_ssize_t n_rows, Team* team) noexcept nogil:
    """Return whether any row had to go."""
    cdef Py_ssize_t n_held = store.n_held, i
    cdef Py_ssize_t n_short = n_rows - store.n_spare - store.budget // store.row_length
    cdef const Edge* ranked
    if n_short <= 0:
        return False
    for i in range(n_held):
        store.ranking[i] = Edge(store.held[store.nodes[i]].worth, store.nodes[i], 0)
    ranked = sort_edges(store.ranking, store.ranking + n_held, n_held, team)
    for i in range(min(n_short + n_held // EVICTED_SHARE, n_held)):
        add_spare(store, let_go(store, ranked[i].a))
        store.least_worth = ranked[i].length
    return True


cdef inline Buffer take_buffer(Store* store) noexcept nogil:
    """NULL if memory ran out. There must be room."""
    cdef Py_ssize_t n_new = min(CHUNK_VALUES + store.row_length, store.budget) // store.row_length
    cdef Py_ssize_t i
    cdef double* chunk
    if store.n_spare == 0:
        chunk = <double*>allocate(store.arena, n_new * store.row_length, sizeof(double))
        if chunk == NULL:
            return Buffer(NULL, 0, 0)
        store.budget -= n_new * store.row_length
        for i in range(n_new - 1, -1, -1):
            add_spare(store, Buffer(chunk + i * store.row_length, <int32_t>store.row_length, 0))
    store.n_spare -= 1
    return store.spare[store.n_spare]


cdef inline void split(Store* store, Buffer* buffer) noexcept nogil:
    cdef int32_t length = <int32_t>store.row_length
    if buffer.length >= 2 * length:
        add_spare(store, Buffer(buffer.values + length, buffer.length - length, buffer.home))
        buffer.length = length


cdef inline void shrink_buffers(Store* store, Py_ssize_t row_length) noexcept nogil:
    cdef Py_ssize_t i
    store.row_length = row_length
    for i in range(store.n_spare):
        split(store, store.spare + i)
    for i in range(store.n_held):
        split(store, &store.held[store.nodes[i]].buffer)
