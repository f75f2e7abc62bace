# The update of Lance and Williams (1967). A method is its coefficients.
#
# From a third cluster, let x and y be the distances to the kept and the dropped side of a merge at
# distance h. Then the distance to their union is
#
#     x + share (y - x) + pull (x - h) - sag
#
# which, unlike a weighted sum, is exactly x where x and y are equal. Complete linkage has a share
# of 0 or 1, whichever gives the larger. Only Ward's coefficients depend on the third cluster.

from libc.math cimport NAN
from libc.stdint cimport int32_t

from clusterx._kernels.merging.clusters cimport (
    COMPLETE, WARD, Merge, Method, dropped_share, is_reducible,
)
from clusterx._kernels.vector cimport (
    LANES, ceil_div, first_lane, fmadd, load, prefetch_to_write, splat, store, vec, vmax,
)


cdef enum:
    STEPS_AHEAD = 24

ctypedef struct Step:  # a merge, to be replayed
    int32_t kept
    int32_t dropped
    double share
    double drop  # h for Ward, and otherwise the sag
    double weight  # of the union


cdef inline Step step_of(Method method, const Merge* merge) noexcept nogil:
    cdef Step step = Step(
        merge.kept, merge.dropped, dropped_share(method, merge), 0,
        merge.kept_weight + merge.dropped_weight,
    )
    if method == WARD:
        step.drop = merge.distance
    elif not is_reducible(method):
        step.drop = step.share * (1 - step.share) * merge.distance
    return step


cdef inline vec update(
    Method method, const Step* step, vec x, vec y, vec third_weight
) noexcept nogil:
    cdef vec share = splat(step.share), drop = splat(step.drop), pull
    if method == COMPLETE:
        return vmax(x, y)
    if method == WARD:
        pull = third_weight / (third_weight + splat(step.weight))
        share, drop = fmadd(pull, splat(1) - share, share), pull * (drop - x)
    return fmadd(share, y - x, x) - drop


cdef inline void fold_lines(
    Method method, Step step, double* kept, const double* dropped, const double* weights,
    Py_ssize_t n_columns,
) noexcept nogil:
    """Two clusters' rows to their union's. `weights` are the columns', or NULL for ones."""
    cdef vec third = splat(1)
    cdef Py_ssize_t v
    for v in range(ceil_div(n_columns, LANES)):
        if weights != NULL and method == WARD:
            third = load(weights + v * LANES)
        store(
            kept + v * LANES,
            update(method, &step, load(kept + v * LANES), load(dropped + v * LANES), third),
        )


cdef inline void replay(
    Method method, const Step* steps, Py_ssize_t n_steps, double* row, double weight
) noexcept nogil:
    """Merges of columns, within the row of a cluster of this weight."""
    cdef const Step* ahead
    cdef double* kept
    cdef double* dropped
    cdef Py_ssize_t i
    for i in range(n_steps):
        ahead = steps + min(i + STEPS_AHEAD, n_steps - 1)
        prefetch_to_write(row + ahead.kept)
        prefetch_to_write(row + ahead.dropped)
        kept, dropped = row + steps[i].kept, row + steps[i].dropped
        kept[0] = first_lane(
            update(method, steps + i, splat(kept[0]), splat(dropped[0]), splat(weight))
        )
        dropped[0] = NAN
