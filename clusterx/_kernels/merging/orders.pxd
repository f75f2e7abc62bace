from clusterx._kernels.merging.chains cimport merge_by_chains
from clusterx._kernels.merging.closest cimport merge_by_closest
from clusterx._kernels.merging.clusters cimport Clusters, is_reducible, must_end


cdef inline bint merge_all(Clusters* clusters) noexcept nogil:
    """In the order that suits the method. Return whether it came to the end."""
    if must_end(clusters):
        return False
    if is_reducible(clusters.method):
        merge_by_chains(clusters)
    else:
        merge_by_closest(clusters)
    return not must_end(clusters)
