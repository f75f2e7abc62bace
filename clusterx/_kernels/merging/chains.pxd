# Nearest-neighbour chains (Murtagh 1983), many at a time.
#
# A chain follows known neighbours, merges a pair that is mutually nearest, and stops at a cluster
# whose neighbour is not known. The stops of all chains are one batch for the space. The first
# chain alone is the textbook method, so there are O(n) rounds. Where the others only repeat their
# searches, as around one growing cluster, fewer are started.

from libc.stdint cimport int32_t

from clusterx._kernels.merging.clusters cimport (
    Clusters, Merge, Slot, is_alive, is_current, merge_nearest, must_end,
)
from clusterx._kernels.runtime cimport allocate, count_steps


cdef enum:
    NOBODY = -1
    SEARCHES_PER_MERGE = 6  # beyond which chains are too many; a lone chain needs 3

ctypedef struct Link:
    int32_t round  # in which a chain last came by
    int32_t follower  # the cluster that it came from

ctypedef struct Chains:
    Clusters* clusters
    Link* links
    int32_t round
    int32_t* wanted
    Py_ssize_t n_wanted
    int32_t* stack  # clusters left behind, for new chains to start from
    Py_ssize_t n_stacked
    int32_t* pool  # failing those, all clusters in turn; it sheds the dead ones as it is read
    Py_ssize_t n_pooled
    Py_ssize_t n_read
    Py_ssize_t n_kept


cdef inline void leave_behind(Chains* chains, int32_t cluster) noexcept nogil:
    if cluster != NOBODY and chains.n_stacked < chains.clusters.n:
        chains.stack[chains.n_stacked] = cluster
        chains.n_stacked += 1


cdef inline void release_follower(Chains* chains, int32_t cluster) noexcept nogil:
    leave_behind(chains, chains.links[cluster].follower)
    chains.links[cluster].follower = NOBODY


cdef inline void follow(Chains* chains, int32_t cluster) noexcept nogil:
    """Distances fall strictly along a chain, so neither ties nor rounding can close a loop."""
    cdef Clusters* clusters = chains.clusters
    cdef const Slot* slots = clusters.slots
    cdef int32_t nearest
    cdef bint goes_on
    cdef Merge merge
    if not is_alive(clusters, cluster):
        return
    while chains.links[cluster].round != chains.round:
        chains.links[cluster].round = chains.round
        if is_current(clusters, cluster):
            nearest = slots[cluster].nearest
            goes_on = slots[nearest].distance < slots[cluster].distance
            if goes_on or not is_current(clusters, nearest):
                chains.links[nearest].follower = cluster
                cluster = nearest
                continue
            merge = merge_nearest(clusters, cluster)
            release_follower(chains, merge.kept)
            release_follower(chains, merge.dropped)
            cluster = merge.kept
            chains.links[cluster].round = chains.round
        chains.wanted[chains.n_wanted] = cluster
        chains.n_wanted += 1


cdef inline int32_t next_start(Chains* chains) noexcept nogil:
    cdef int32_t cluster
    if chains.n_stacked > 0:
        chains.n_stacked -= 1
        return chains.stack[chains.n_stacked]
    if chains.n_read == chains.n_pooled:
        chains.n_pooled, chains.n_read, chains.n_kept = chains.n_kept, 0, 0
    cluster = chains.pool[chains.n_read]
    chains.pool[chains.n_kept] = cluster
    chains.n_read += 1
    chains.n_kept += is_alive(chains.clusters, cluster)
    return cluster


cdef inline void merge_by_chains(Clusters* clusters) noexcept nogil:
    cdef Py_ssize_t n = clusters.n, n_chains = clusters.best_batch, n_stops, n_before, i, _
    cdef Chains chains = Chains(
        clusters, <Link*>allocate(&clusters.arena, n, sizeof(Link)), 0,
        <int32_t*>allocate(&clusters.arena, n_chains, sizeof(int32_t)), 0,
        <int32_t*>allocate(&clusters.arena, n, sizeof(int32_t)), 0,
        <int32_t*>allocate(&clusters.arena, n, sizeof(int32_t)), n, 0, 0,
    )
    if clusters.arena.failed:
        return
    for i in range(n):
        chains.links[i], chains.pool[i] = Link(0, NOBODY), <int32_t>i
    while not must_end(clusters):
        chains.round += 1
        n_stops, chains.n_wanted, n_before = chains.n_wanted, 0, clusters.n_merged
        for i in range(n_stops):
            if chains.n_wanted < n_chains:
                follow(&chains, chains.wanted[i])
            else:
                leave_behind(&chains, chains.wanted[i])
        for _ in range(4 * n_chains):
            if chains.n_wanted >= n_chains:
                break
            follow(&chains, next_start(&chains))
        count_steps(clusters.team, clusters.n_merged - n_before)
        if clusters.n_merged == n - 1:
            return
        clusters.find(clusters, chains.wanted, chains.n_wanted)
        n_chains = min(
            (n_chains + SEARCHES_PER_MERGE * (clusters.n_merged - n_before)) // 2 + 1,
            clusters.best_batch, (n - clusters.n_merged) // 2 + 1,
        )
