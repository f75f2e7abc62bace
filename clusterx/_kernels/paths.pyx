"""A graph's shortest paths, one source to a task, and its components."""

from cython cimport floating
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t

from clusterx._kernels.heap cimport Heap, change_key, empty_heap, push, remove
from clusterx._kernels.runtime cimport (
    Arena, Monitor, Worker, allocate, count_steps, release, run_tasks,
)
from clusterx._kernels.union_find cimport reset_sets, unite_among_threads


ctypedef struct Scratch:
    double* distances
    Heap heap  # breadth-first search takes its `places` for a queue

ctypedef struct Paths:
    Py_ssize_t n
    const int64_t* offsets
    const int32_t* targets
    const double* lengths  # or NULL if all are `step`
    double step
    void* out
    bint is_float32
    Scratch* scratches


cdef void search_breadth_first(const Paths* paths, int32_t source, Scratch scratch) noexcept nogil:
    cdef const int32_t* targets = paths.targets
    cdef double* distances = scratch.distances
    cdef int32_t* queue = scratch.heap.places
    cdef Py_ssize_t n_done = 0, n_queued = 1, edge
    cdef int32_t node, target
    cdef double further, known
    queue[0] = source
    while n_done < n_queued < paths.n:
        node = queue[n_done]
        further = distances[node] + paths.step
        for edge in range(paths.offsets[node], paths.offsets[node + 1]):
            target = queue[n_queued] = targets[edge]
            known = distances[target]
            distances[target] = min(known, further)
            n_queued += further < known
        n_done += 1


cdef void search_nearest_first(const Paths* paths, int32_t source, Scratch scratch) noexcept nogil:
    """Dijkstra's method."""
    cdef const int32_t* targets = paths.targets
    cdef const double* lengths = paths.lengths
    cdef double* distances = scratch.distances
    cdef Heap heap = scratch.heap
    cdef Py_ssize_t edge
    cdef int32_t node, target
    cdef double here, further
    push(&heap, source, 0)
    while heap.n > 0:
        node, here = heap.entries[0].item, heap.entries[0].key
        remove(&heap, node)
        for edge in range(paths.offsets[node], paths.offsets[node + 1]):
            target, further = targets[edge], here + lengths[edge]
            if further < distances[target]:
                if distances[target] == INFINITY:
                    push(&heap, target, further)
                else:
                    change_key(&heap, target, further)
                distances[target] = further


cdef void source_task(void* context, Py_ssize_t source, Worker* worker) noexcept nogil:
    cdef const Paths* paths = <Paths*>context
    cdef Scratch scratch = paths.scratches[worker.slot]
    cdef Py_ssize_t n = paths.n, node
    if not paths.is_float32:
        scratch.distances = <double*>paths.out + source * n
    for node in range(n):
        scratch.distances[node] = INFINITY
    scratch.distances[source] = 0
    if paths.lengths == NULL:
        search_breadth_first(paths, <int32_t>source, scratch)
    else:
        search_nearest_first(paths, <int32_t>source, scratch)
    for node in range(n if paths.is_float32 else 0):
        (<float*>paths.out)[source * n + node] = <float>scratch.distances[node]
    count_steps(&worker.alone, 1)


def shortest_paths(
    const int64_t[::1] offsets, const int32_t[::1] targets, const double[::1] lengths, double step,
    floating[:, ::1] out, Monitor monitor,
):
    """Edges are in compressed rows. `lengths` is None if all are `step`."""
    cdef Py_ssize_t n = out.shape[0], slot
    cdef Arena arena = Arena(NULL, False)
    cdef Paths paths = Paths(
        n, &offsets[0], NULL, NULL, step, &out[0, 0], floating is float,
        <Scratch*>allocate(&arena, monitor.team.n_threads, sizeof(Scratch)),
    )
    if targets.shape[0] > 0:
        paths.targets = &targets[0]
    if lengths is not None:
        paths.lengths = &lengths[0]
    for slot in range(0 if arena.failed else monitor.team.n_threads):
        paths.scratches[slot] = Scratch(
            <double*>allocate(&arena, n, sizeof(double)), empty_heap(n + 1, &arena)
        )
    if not arena.failed:
        with nogil:
            run_tasks(&monitor.team, source_task, &paths, n)
    release(&arena)
    monitor.raise_if_stopped()
    if arena.failed:
        raise MemoryError


def join_nodes(const int64_t[::1] ends, const int64_t[::1] other_ends, int32_t[::1] roots):
    """Give each node the lowest one that the edges connect it to."""
    cdef Py_ssize_t i
    with nogil:
        reset_sets(&roots[0], roots.shape[0])
        for i in range(ends.shape[0]):
            unite_among_threads(&roots[0], <int32_t>ends[i], <int32_t>other_ends[i])
        for i in range(roots.shape[0]):  # a parent is lower, and so is already done
            roots[i] = <int32_t>i if roots[i] < 0 else roots[roots[i]]
