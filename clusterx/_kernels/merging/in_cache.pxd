# A few rows: their whole matrix, in which a merge rewrites a row and its column.
#
# The order is that of `closest`, for every method, with a line of keys in the heap's place. The
# living clusters keep the first rows and columns, so the matrix shrinks as they merge.

from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, NAN
from libc.stdint cimport int32_t

from clusterx._kernels.merging.clusters cimport (
    WARD, Clusters, Merge, Method, begin_merge, end_merge, is_current, is_reducible, note_nearest,
    open_slots, uses_squares,
)
from clusterx._kernels.merging.rounds cimport Living, find_nearest, merge_in_rounds, merge_twins
from clusterx._kernels.merging.update cimport Step, step_of, update
from clusterx._kernels.pairs cimport Pairs
from clusterx._kernels.runtime cimport allocate, count_steps
from clusterx._kernels.scanning cimport (
    Nearest, Scan, nearest_in_line, nearest_of, new_scan, scan_next, set_in_line,
)
from clusterx._kernels.square cimport Square, new_square, pitch_of
from clusterx._kernels.vector cimport (
    LANES, ceil_div, if_less, load, round_up, splat, store, vec,
)


ctypedef struct InCache:
    Square square  # of the living clusters
    double* weights  # by column, as are the next two
    double* keys  # the last known distances to the nearest; NaN while one is in hand
    int32_t* slots
    int32_t* columns  # by slot


cdef inline void scan_up_to(Scan* scan, vec values, Py_ssize_t n) noexcept nogil:
    scan_next(scan, if_less(scan.numbers, splat(n), values, splat(INFINITY)))


cdef inline Nearest search_line(const double* line, Py_ssize_t n) noexcept nogil:
    cdef Scan scan = new_scan()
    cdef Py_ssize_t v
    for v in range(ceil_div(n, LANES)):
        scan_up_to(&scan, load(line + v * LANES), n)
    return nearest_of(scan)


cdef inline void close_gap(InCache* own, Step step) noexcept nogil:
    """Write the union's column, and move the last cluster to the dropped one's place."""
    cdef Py_ssize_t n = own.square.n - 1, pitch = own.square.pitch, i
    cdef double* values = own.square.values
    cdef double* kept = values + step.kept * pitch
    cdef double* moved = values + step.dropped * pitch
    cdef const double* last = values + n * pitch
    cdef double* row = values
    own.square.n, own.weights[step.kept] = n, step.weight
    own.weights[step.dropped], own.slots[step.dropped] = own.weights[n], own.slots[n]
    own.columns[own.slots[n]] = step.dropped
    for i in range(ceil_div(n, LANES)):
        store(moved + i * LANES, load(last + i * LANES))
    moved[step.kept], moved[step.dropped] = kept[n], INFINITY
    kept[step.dropped], kept[step.kept] = kept[n], INFINITY
    for i in range(ceil_div(n, 2)):  # the row after the last is no longer of use
        row[step.kept], row[step.dropped] = kept[2 * i], moved[2 * i]
        row[pitch + step.kept], row[pitch + step.dropped] = kept[2 * i + 1], moved[2 * i + 1]
        row += 2 * pitch


cdef inline double noted(
    Clusters* clusters, const InCache* own, int32_t slot, Nearest nearest
) noexcept nogil:
    """Return the slot's key. Where all its distances have overflowed, any other will do."""
    if nearest.square == INFINITY:
        note_nearest(clusters, slot, own.slots[own.slots[0] == slot], INFINITY)
        return DBL_MAX
    note_nearest(clusters, slot, own.slots[nearest.place], nearest.square)
    return nearest.square


cdef inline Nearest fold_line(const InCache* own, Method method, Step step) noexcept nogil:
    """Into the first of the two lines, and search it. Their own columns are not finite."""
    cdef double* first = own.square.values + min(step.kept, step.dropped) * own.square.pitch
    cdef const double* kept = own.square.values + step.kept * own.square.pitch
    cdef const double* dropped = own.square.values + step.dropped * own.square.pitch
    cdef Py_ssize_t n = own.square.n, v
    cdef Scan scan = new_scan()
    cdef vec folded
    for v in range(ceil_div(n, LANES)):
        folded = update(
            method, &step, load(kept + v * LANES), load(dropped + v * LANES),
            load(own.weights + v * LANES),
        )
        store(first + v * LANES, folded)
        scan_up_to(&scan, folded, n)
    return nearest_of(scan)


cdef inline void merge_in_square(Clusters* clusters, InCache own, Method method) noexcept nogil:
    """The next least key is sought beside a line's nearest, since each takes long to come out."""
    cdef int32_t slot = own.slots[nearest_in_line(own.keys, own.square.n).place], following_slot
    cdef int32_t column, other
    cdef Nearest nearest, following
    cdef Merge merge
    cdef Step step
    cdef double key
    while own.square.n > 1:
        column = own.columns[slot]
        set_in_line(own.keys, column, NAN)
        if is_current(clusters, slot):
            other = own.columns[clusters.slots[slot].nearest]
            set_in_line(own.keys, other, NAN)
            following = nearest_in_line(own.keys, own.square.n)
            following_slot = own.slots[following.place]
            merge = begin_merge(clusters, slot)
            end_merge(clusters, merge)
            step, slot = step_of(method, &merge), merge.kept
            step.kept, step.dropped = own.columns[step.kept], own.columns[step.dropped]
            nearest = fold_line(&own, method, step)
            key = noted(clusters, &own, slot, nearest)
            step.kept, step.dropped = min(column, other), max(column, other)
            set_in_line(own.keys, step.dropped, own.keys[own.square.n - 1])
            set_in_line(own.keys, own.square.n - 1, NAN)
            close_gap(&own, step)
            own.slots[step.kept], own.columns[slot] = slot, step.kept
        else:
            following = nearest_in_line(own.keys, own.square.n)
            following_slot = own.slots[following.place]
            nearest = search_line(own.square.values + column * own.square.pitch, own.square.n)
            key = noted(clusters, &own, slot, nearest)
        if following.square < key:
            set_in_line(own.keys, own.columns[slot], key)
            slot = following_slot


cdef inline void start_lines(Living own, double unit, bint squares, bint weighs) noexcept nogil:
    """From the source's distances to the method's."""
    cdef Square square = own.square
    cdef double* line
    cdef vec distance, weight, other
    cdef Py_ssize_t row, v
    for row in range(square.n if unit != 1 or squares or weighs else 0):
        line, weight = square.values + row * square.pitch, splat(own.weights[row])
        for v in range(ceil_div(square.n, LANES)):
            distance = load(line + v * LANES) * splat(unit)
            distance = distance * distance if squares else distance
            if weighs:
                other = load(own.weights + v * LANES)
                distance = distance * ((other + other) * weight / (weight + other))
            store(line + v * LANES, distance)


cdef inline void merge_the_rest(Clusters* clusters, Living living) noexcept nogil:
    cdef InCache own = InCache(
        living.square, living.weights, living.keys, living.slots, living.slots + clusters.n
    )
    cdef Py_ssize_t n = own.square.n, i
    for i in range(n if n > 1 else 0):
        own.columns[own.slots[i]] = <int32_t>i
        own.keys[i] = noted(
            clusters, &own, own.slots[i], Nearest(own.keys[i], <Py_ssize_t>living.places[i])
        )
    for i in range(n, round_up(n, LANES)):
        own.keys[i] = NAN
    merge_in_square(clusters, own, clusters.method)


cdef inline bint merge_in_cache(
    Clusters* clusters, const Pairs* pairs, const double* weights, double unit, bint of_points
) noexcept nogil:
    """`of_points`, the source gives squares between points. Return whether to sort the edges."""
    cdef Py_ssize_t n = clusters.n, pitch = pitch_of(n), n_before, i
    cdef Method method = clusters.method
    cdef bint weighs = method == WARD and weights != NULL, needs_sorting
    cdef bint has_rounds = is_reducible(method)
    cdef Living own
    open_slots(clusters, weights, NULL)
    own.square = new_square(pairs, clusters.team, &clusters.arena)
    own.weights = <double*>allocate(&clusters.arena, 4 * pitch, sizeof(double))
    if clusters.arena.failed or clusters.team.signals.stopped:
        return False
    own.keys, own.places = own.weights + pitch, own.weights + 2 * pitch
    own.slots = <int32_t*>(own.weights + 3 * pitch)
    for i in range(pitch):
        own.weights[i], own.slots[i] = clusters.slots[i].weight if i < n else 1, <int32_t>i
    start_lines(own, unit, uses_squares(method) and not of_points, weighs)
    find_nearest(own, has_rounds)
    if of_points and weights == NULL:
        merge_twins(clusters, &own)
    if own.square.n < n:
        start_lines(own, 1, False, method == WARD)
        find_nearest(own, has_rounds)
    n_before = own.square.n
    if has_rounds:
        merge_in_rounds(clusters, &own)
    needs_sorting = own.square.n < n_before
    merge_the_rest(clusters, own)
    count_steps(clusters.team, n - 1)
    return needs_sorting
