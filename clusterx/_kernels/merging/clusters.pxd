from libc.math cimport sqrt
from libc.stdint cimport INT32_MAX, int32_t

from clusterx._kernels.edges cimport Edge
from clusterx._kernels.runtime cimport Arena, Team, allocate, should_stop


cdef enum:
    MOST_HINTS = 32

cdef enum Method:
    COMPLETE
    AVERAGE
    WEIGHTED
    RMS  # this and the rest work on squared distances
    WARD
    CENTROID  # this and the rest can bring clusters closer
    MEDIAN

ctypedef struct Slot:  # a cluster lives in the slot of one of its rows. Times count merges.
    double distance  # to `nearest`, among the clusters that there were at `searched`
    double weight
    int32_t nearest
    int32_t searched
    int32_t born  # INT32_MAX once it has been merged away
    int32_t size

ctypedef struct Merge:
    int32_t kept  # the slot of the side with more rows
    int32_t dropped
    double distance
    double kept_weight
    double dropped_weight

# Set `nearest` and `distance` of the listed clusters.
ctypedef void (*Find)(void* space, const int32_t* wanted, Py_ssize_t n_wanted) noexcept nogil
ctypedef void (*Join)(void* space, const Merge* merge) noexcept nogil

ctypedef struct Clusters:  # the start of a space's own struct
    Method method
    Py_ssize_t n
    Py_ssize_t n_merged
    Slot* slots
    Edge* edges
    Find find
    Join join
    Py_ssize_t best_batch  # the space's choice
    int32_t hints[MOST_HINTS]  # clusters that will probably be asked about soon
    Py_ssize_t n_hints
    Team* team
    Arena arena


cdef inline Method method_named(str name):
    names = ("complete", "average", "weighted", "rms", "ward", "centroid", "median")
    return <Method><int>names.index(name)


cdef inline bint is_reducible(Method method) noexcept nogil:
    return method < CENTROID


cdef inline bint uses_squares(Method method) noexcept nogil:
    return method >= RMS


cdef inline double dropped_share(Method method, const Merge* merge) noexcept nogil:
    if method == WEIGHTED or method == MEDIAN:
        return 0.5
    return merge.dropped_weight / (merge.kept_weight + merge.dropped_weight)


cdef inline void open_slots(
    Clusters* clusters, const double* weights, const int32_t* rows
) noexcept nogil:
    """Slot i starts with rows[i]. Both arrays may be NULL."""
    cdef Py_ssize_t i
    clusters.n_merged = clusters.n_hints = 0
    clusters.slots = <Slot*>allocate(&clusters.arena, clusters.n, sizeof(Slot))
    if not clusters.arena.failed:
        for i in range(clusters.n):
            clusters.slots[i] = Slot(0, 1, 0, -1, 0, 1)
            if weights != NULL:
                clusters.slots[i].weight = weights[i if rows == NULL else rows[i]]


cdef inline bint is_alive(const Clusters* clusters, int32_t cluster) noexcept nogil:
    return clusters.slots[cluster].born < INT32_MAX


cdef inline bint is_current(const Clusters* clusters, int32_t cluster) noexcept nogil:
    """Whether neither the cluster nor its nearest has merged since it was searched for."""
    cdef const Slot* slot = clusters.slots + cluster
    return slot.searched >= slot.born and slot.searched >= clusters.slots[slot.nearest].born


cdef inline void note_nearest(
    Clusters* clusters, int32_t cluster, int32_t nearest, double distance
) noexcept nogil:
    cdef Slot* slot = clusters.slots + cluster
    slot.nearest, slot.distance, slot.searched = nearest, distance, <int32_t>clusters.n_merged


cdef inline bint must_end(Clusters* clusters) noexcept nogil:
    return clusters.arena.failed or should_stop(clusters.team)


cdef inline Merge begin_merge(Clusters* clusters, int32_t cluster) noexcept nogil:
    """With its nearest."""
    cdef int32_t other = clusters.slots[cluster].nearest
    cdef bint stays = clusters.slots[cluster].size >= clusters.slots[other].size
    cdef Slot* kept = clusters.slots + (cluster if stays else other)
    cdef Slot* dropped = clusters.slots + (other if stays else cluster)
    cdef Merge merge = Merge(
        <int32_t>(kept - clusters.slots), <int32_t>(dropped - clusters.slots),
        clusters.slots[cluster].distance, kept.weight, dropped.weight,
    )
    cdef double height = max(merge.distance, 0)
    if uses_squares(clusters.method):
        height = sqrt(height)
    if is_reducible(clusters.method):  # rounding must not sort a merge before one of its parts
        if kept.born > 0:
            height = max(height, clusters.edges[kept.born - 1].length)
        if dropped.born > 0:
            height = max(height, clusters.edges[dropped.born - 1].length)
    clusters.edges[clusters.n_merged] = Edge(height, merge.kept, merge.dropped)
    return merge


cdef inline void end_merge(Clusters* clusters, Merge merge) noexcept nogil:
    cdef Slot* kept = clusters.slots + merge.kept
    cdef Slot* dropped = clusters.slots + merge.dropped
    clusters.n_merged += 1
    kept.weight += dropped.weight
    kept.size += dropped.size
    kept.born, dropped.born = <int32_t>clusters.n_merged, INT32_MAX


cdef inline Merge merge_nearest(Clusters* clusters, int32_t cluster) noexcept nogil:
    cdef Merge merge = begin_merge(clusters, cluster)
    clusters.join(clusters, &merge)
    end_merge(clusters, merge)
    return merge
