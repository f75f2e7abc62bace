"""CHAMELEON's choice of merges, among the borders between clusters of a graph."""

from libc.math cimport pow
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from clusterx._kernels.runtime cimport Arena, allocate, release


cdef double APART_SHARE = 0.2  # of its inner cut, under which its borders set a small cluster apart
cdef double SETTLED_SHARE = 0.8  # of the rows, in large clusters, from which no more should form

ctypedef struct Border:
    int32_t low
    int32_t high
    double weight
    double n_edges
    double score

ctypedef struct Cluster:
    double size  # 0 once it has been merged away
    double inner_weight  # of the edges that bisect it
    double n_inner
    double outer_weight
    Border* shared  # with the cluster being merged, or NULL
    bint stands


cdef inline double pull_within(const Cluster* cluster) noexcept nogil:
    return cluster.size * cluster.inner_weight / max(cluster.n_inner, 1)


cdef inline bint outranks(const Border* border, const Border* other) noexcept nogil:
    if border.score != other.score:
        return border.score > other.score
    if border.weight != other.weight:
        return border.weight > other.weight
    return border.low < other.low or (border.low == other.low and border.high < other.high)


cdef class Borders:
    """From each pair of parts once, lower first, with its edges' weight and number."""

    cdef Border* borders
    cdef Cluster* clusters
    cdef Py_ssize_t n_borders, n_parts
    cdef double alpha
    cdef Arena arena

    def __init__(
        self, const int64_t[:, :] pairs, const double[:, :] cuts, const int64_t[:] sizes,
        const double[:, :] inner_cuts, double alpha,
    ):
        cdef Py_ssize_t i
        self.n_borders, self.n_parts, self.alpha = pairs.shape[1], sizes.shape[0], alpha
        self.borders = <Border*>allocate(&self.arena, self.n_borders, sizeof(Border))
        self.clusters = <Cluster*>allocate(&self.arena, self.n_parts, sizeof(Cluster))
        if self.arena.failed:
            raise MemoryError
        for i in range(self.n_parts):
            self.clusters[i] = Cluster(sizes[i], inner_cuts[i, 0], inner_cuts[i, 1], 0, NULL, False)
        for i in range(self.n_borders):
            self.borders[i] = Border(
                <int32_t>pairs[0, i], <int32_t>pairs[1, i], cuts[0, i], cuts[1, i], 0
            )
            self.clusters[pairs[0, i]].outer_weight += cuts[0, i]
            self.clusters[pairs[1, i]].outer_weight += cuts[0, i]
            self.score(self.borders + i)

    def __dealloc__(self):
        release(&self.arena)

    cdef void score(self, Border* border) noexcept nogil:
        """Relative interconnectivity x relative closeness^alpha."""
        cdef const Cluster* one = self.clusters + border.low
        cdef const Cluster* other = self.clusters + border.high
        cdef double closeness = (pull_within(one) + pull_within(other)) / (one.size + other.size)
        border.score = border.weight / ((one.inner_weight + other.inner_weight) / 2) * pow(
            border.weight / border.n_edges / closeness, self.alpha
        )

    cdef bint is_settled(self, Py_ssize_t k, double least_size) noexcept nogil:
        """Mark the clusters that stand on their own, and say whether they must now stay apart."""
        cdef double n_rows = 0, n_in_standing = 0
        cdef Py_ssize_t n_standing = 0, i
        cdef Cluster* cluster
        cdef bint is_apart
        for i in range(self.n_parts):
            cluster = self.clusters + i
            is_apart = cluster.outer_weight < APART_SHARE * cluster.inner_weight
            cluster.stands = cluster.size > 0 and (
                cluster.size >= least_size / (1 + is_apart) or cluster.outer_weight == 0
            )
            n_standing += cluster.stands
            n_rows += cluster.size
            n_in_standing += cluster.size * cluster.stands
        return n_standing <= k and n_in_standing > SETTLED_SHARE * n_rows

    def best(self, Py_ssize_t k, double least_size):
        """The two clusters and their score, or None if no edge joins two that may be merged."""
        cdef const Border* best = NULL
        cdef const Border* border
        cdef bint is_settled
        cdef Py_ssize_t i
        with nogil:
            is_settled = self.is_settled(k, least_size)
            for i in range(self.n_borders):
                border = self.borders + i
                if is_settled and self.clusters[border.low].stands:
                    if self.clusters[border.high].stands:
                        continue
                if best == NULL or outranks(border, best):
                    best = border
        return None if best == NULL else (best.low, best.high, best.score)

    def merge(self, int32_t kept, int32_t gone, double inner_weight, double n_inner):
        """With the cut that bisects their union."""
        cdef Cluster* merged = self.clusters + kept
        cdef Py_ssize_t n_left = 0, i
        cdef Border border
        cdef Border* shared
        cdef int32_t third
        with nogil:
            merged[0] = Cluster(
                merged.size + self.clusters[gone].size, inner_weight, n_inner, 0, NULL, False
            )
            memset(self.clusters + gone, 0, sizeof(Cluster))
            for i in range(self.n_borders):
                border = self.borders[i]
                third = border.high if border.low in (kept, gone) else border.low
                if third in (kept, gone):
                    continue
                if third == border.high or border.high in (kept, gone):
                    merged.outer_weight += border.weight
                    shared = self.clusters[third].shared
                    if shared != NULL:
                        shared.weight += border.weight
                        shared.n_edges += border.n_edges
                        continue
                    border.low, border.high = min(kept, third), max(kept, third)
                    self.clusters[third].shared = self.borders + n_left
                self.borders[n_left], n_left = border, n_left + 1
            self.n_borders = n_left
            for i in range(self.n_parts):
                if self.clusters[i].shared != NULL:
                    self.score(self.clusters[i].shared)
                    self.clusters[i].shared = NULL
