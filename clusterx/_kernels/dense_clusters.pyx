"""DBSCAN: the Python entry point. The design is in reaching/__init__.pxd."""

from libc.stdint cimport int32_t

from clusterx._kernels.arrays cimport address_of
from clusterx._kernels.dense_source cimport Source
from clusterx._kernels.pairs cimport Pairs, pairs_of
from clusterx._kernels.reaching.dbscan_by_tiles cimport dbscan_by_tiles
from clusterx._kernels.reaching.dbscan_by_tree cimport dbscan_by_tree
from clusterx._kernels.reaching.dbscan_in_cache cimport dbscan_in_cache, suits_cache
from clusterx._kernels.reaching.density cimport Density
from clusterx._kernels.runtime cimport Call, Team


cdef class DbscanCall(Call):
    """Fills `labels` and `core`, from a source of finite float64 distances."""

    cdef Pairs* pairs
    cdef bint by_tree
    cdef Density density
    cdef object inputs

    def __init__(self, source, bint by_tree, double eps, double least, weights, labels, core):
        self.inputs = source, weights, labels, core
        self.pairs, self.by_tree = pairs_of(source), by_tree
        self.density = Density(
            eps, least, <const double*>address_of(weights), <char*>address_of(core),
            <int32_t*>address_of(labels),
        )

    cdef bint run(self, Team* team) noexcept nogil:
        if self.by_tree:
            return dbscan_by_tree(<Source*>self.pairs, self.density, team)
        if suits_cache(self.pairs, self.density):
            return dbscan_in_cache(self.pairs, self.density, team)
        return dbscan_by_tiles(self.pairs, self.density, team)
