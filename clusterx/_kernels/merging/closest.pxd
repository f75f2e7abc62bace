# Always the closest pair, after Müllner (2011), Modern hierarchical, agglomerative clustering
# algorithms. A cluster's last known distance bounds those to all clusters of that time, so the
# least one in the heap is the closest pair's if it is still current, and is renewed otherwise.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from clusterx._kernels.heap cimport Heap, change_key, empty_heap, push, remove
from clusterx._kernels.merging.clusters cimport (
    MOST_HINTS, Clusters, Merge, is_current, merge_nearest, must_end,
)
from clusterx._kernels.runtime cimport allocate, count_steps


cdef enum:
    LOOK_AHEAD = 7  # entries at the top of the heap that are renewed together


cdef inline void hint_at_top(Clusters* clusters, const Heap* heap) noexcept nogil:
    cdef Py_ssize_t i
    clusters.n_hints = min(heap.n, <Py_ssize_t>MOST_HINTS)
    for i in range(clusters.n_hints):
        clusters.hints[i] = heap.entries[i].item


cdef inline void merge_by_closest(Clusters* clusters) noexcept nogil:
    cdef Heap heap = empty_heap(clusters.n, &clusters.arena)
    cdef int32_t* wanted = <int32_t*>allocate(&clusters.arena, clusters.n, sizeof(int32_t))
    cdef Py_ssize_t n_wanted, n_searched = 0, i
    cdef Merge merge
    while n_searched < clusters.n and not must_end(clusters):
        n_wanted = 0
        while n_searched < clusters.n and n_wanted < clusters.best_batch:
            wanted[n_wanted] = <int32_t>n_searched
            n_wanted += not is_current(clusters, <int32_t>n_searched)
            n_searched += 1
        clusters.find(clusters, wanted, n_wanted)
    if must_end(clusters):
        return
    for i in range(clusters.n):
        push(&heap, <int32_t>i, clusters.slots[i].distance)
    while heap.n > 1 and not must_end(clusters):
        if is_current(clusters, heap.entries[0].item):
            merge = merge_nearest(clusters, heap.entries[0].item)
            remove(&heap, merge.dropped)
            change_key(&heap, merge.kept, -INFINITY)
            count_steps(clusters.team, 1)
            if heap.n == 1:
                return
        n_wanted = 0
        for i in range(min(heap.n, <Py_ssize_t>LOOK_AHEAD, clusters.best_batch)):
            wanted[n_wanted] = heap.entries[i].item
            n_wanted += not is_current(clusters, wanted[n_wanted])
        hint_at_top(clusters, &heap)
        clusters.find(clusters, wanted, n_wanted)
        for i in range(n_wanted):
            change_key(&heap, wanted[i], clusters.slots[wanted[i]].distance)
