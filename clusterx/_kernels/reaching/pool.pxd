# A query's many nearest rows so far. Candidates are appended, and now and then cut back to the k
# nearest by dealing them into buckets, where inserting each would take k steps.

from libc.math cimport INFINITY
from libc.stdint cimport INT32_MAX, int32_t
from libc.string cimport memcpy, memset

from clusterx._kernels.heap cimport Entry, precedes
from clusterx._kernels.neighbors cimport insert_before
from clusterx._kernels.runtime cimport Arena, allocate
from clusterx._kernels.vector cimport (
    LANES, ceil_div, if_less, largest_lane, least_lane, load, real, round_up, splat, vec, vmax,
    vmin,
)


cdef enum:
    FEW = 12
    WINDOW = 6  # a bucket with no more is sorted by counting
    CROWDED = 24  # a bucket with more is not sorted by insertion
    TIE_BITS = 6
    TIE_DIGITS = 1 << TIE_BITS

ctypedef struct Pool:
    Py_ssize_t n
    real* distances  # finite
    int32_t* indices
    Entry last  # no later entry is among the k nearest

ctypedef struct Dealer:  # one thread's
    Py_ssize_t k
    Pool* pools
    Pool dealt
    int32_t* buckets  # by entry
    int32_t* ends  # by bucket


cdef inline Pool new_pool(Py_ssize_t capacity, Arena* arena) noexcept nogil:
    return Pool(
        0, <real*>allocate(arena, capacity, sizeof(real)),
        <int32_t*>allocate(arena, capacity, sizeof(int32_t)), Entry(INFINITY, INT32_MAX),
    )


cdef inline Dealer* new_dealers(
    int n_threads, Py_ssize_t n_pools, Py_ssize_t k, Py_ssize_t most_at_once, Arena* arena
) noexcept nogil:
    """A pool that is not full has room for `most_at_once` more."""
    cdef Py_ssize_t capacity = round_up(2 * k + most_at_once + LANES, 16), slot, i
    cdef Dealer* dealers = <Dealer*>allocate(arena, n_threads, sizeof(Dealer))
    for slot in range(0 if arena.failed else n_threads):
        dealers[slot] = Dealer(
            k, <Pool*>allocate(arena, n_pools, sizeof(Pool)), new_pool(capacity + 48, arena),
            <int32_t*>allocate(arena, capacity, sizeof(int32_t)),
            <int32_t*>allocate(arena, capacity, sizeof(int32_t)),
        )
        if arena.failed:
            break
        for i in range(16):  # windows reach past both ends
            dealers[slot].dealt.distances[i] = -INFINITY
        dealers[slot].dealt.distances += 16
        for i in range(n_pools):
            dealers[slot].pools[i] = new_pool(capacity, arena)
    return dealers


cdef inline void empty_pool(Pool* pool) noexcept nogil:
    pool.n, pool.last = 0, Entry(INFINITY, INT32_MAX)


cdef inline bint is_full(const Pool* pool, Py_ssize_t k) noexcept nogil:
    return pool.n >= 2 * k


cdef inline void find_buckets(Pool pool, int32_t* buckets) noexcept nogil:
    """As many as entries, of equal width."""
    cdef vec lows = splat(INFINITY), highs = splat(0)
    cdef Py_ssize_t i
    cdef double low, scale
    for i in range(pool.n, round_up(pool.n, LANES)):
        pool.distances[i] = pool.distances[0]
    for i in range(ceil_div(pool.n, LANES)):
        lows = vmin(lows, load(pool.distances + i * LANES))
        highs = vmax(highs, load(pool.distances + i * LANES))
    low = least_lane(lows)
    scale = (pool.n - 1) / (largest_lane(highs) - low + 1e-290)
    for i in range(pool.n):
        buckets[i] = <int32_t>((pool.distances[i] - low) * scale)


cdef inline void sift(
    real* distances, int32_t* indices, Py_ssize_t n, Py_ssize_t place, Entry entry
) noexcept nogil:
    """Down a heap whose first entry is its largest."""
    cdef Py_ssize_t child, other
    while 2 * place + 1 < n:
        child, other = 2 * place + 1, min(2 * place + 2, n - 1)
        child += precedes(
            Entry(distances[child], indices[child]), Entry(distances[other], indices[other])
        )
        if not precedes(entry, Entry(distances[child], indices[child])):
            break
        distances[place], indices[place] = distances[child], indices[child]
        place = child
    distances[place], indices[place] = <real>entry.key, entry.item


cdef inline void sort_as_heap(real* distances, int32_t* indices, Py_ssize_t n) noexcept nogil:
    """By (distance, index)."""
    cdef Py_ssize_t i
    cdef Entry entry
    for i in range(n // 2 - 1, -1, -1):
        sift(distances, indices, n, i, Entry(distances[i], indices[i]))
    for i in range(n - 1, 0, -1):
        entry = Entry(distances[i], indices[i])
        distances[i], indices[i] = distances[0], indices[0]
        sift(distances, indices, i, 0, entry)


cdef inline void insert_each(real* distances, int32_t* indices, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(1, n):
        insert_before(distances, indices, i, Entry(distances[i], indices[i]))


cdef inline void sort_ties(int32_t* indices, Py_ssize_t n, int32_t* spare) noexcept nogil:
    """By radix."""
    cdef int32_t[TIE_DIGITS] starts
    cdef int32_t* items = indices
    cdef int32_t largest = 0, total, digit
    cdef Py_ssize_t i
    cdef int shift = 0
    for i in range(n):
        largest = max(largest, indices[i])
    while shift < 31 and largest >> shift:
        memset(starts, 0, TIE_DIGITS * sizeof(int32_t))
        for i in range(n):
            starts[items[i] >> shift & (TIE_DIGITS - 1)] += 1
        total = 0
        for i in range(TIE_DIGITS):
            starts[i], total = total, total + starts[i]
        for i in range(n):
            digit = items[i] >> shift & (TIE_DIGITS - 1)
            spare[starts[digit]] = items[i]
            starts[digit] += 1
        items, spare, shift = spare, items, shift + TIE_BITS
    if items != indices:
        memcpy(indices, items, n * sizeof(int32_t))


cdef inline void sort_bucket(
    real* distances, int32_t* indices, Py_ssize_t n, int32_t* spare
) noexcept nogil:
    """Most crowds are equal rows."""
    cdef Py_ssize_t n_unlike = 0, n_falls = 0, i
    if n <= CROWDED:
        insert_each(distances, indices, n)
        return
    for i in range(1, n):
        n_unlike += distances[i] != distances[0]
        n_falls += indices[i] < indices[i - 1]
    if n_unlike:
        sort_as_heap(distances, indices, n)
    elif n_falls:
        sort_ties(indices, n, spare)


cdef inline bint has_falls(const real* distances, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(1, n):
        if distances[i] < distances[i - 1]:
            return True
    return False


cdef inline void place_by_rank(Pool dealt, Py_ssize_t n, int32_t* moves, Pool out) noexcept nogil:
    """Sort the first n, where only entries within a window of each other are out of order.

    An entry moves by how many near it are on the wrong side, which takes no branch to count.
    """
    cdef Py_ssize_t n_ties = 0, v, i
    cdef const real* start
    cdef vec own, move
    cdef int gap, lane
    for i in range(WINDOW + LANES):
        dealt.distances[n + i] = INFINITY
    for v in range(ceil_div(n, LANES)):
        start = dealt.distances + v * LANES
        own, move = load(start), splat(0)
        for gap in range(1, WINDOW):
            move = if_less(load(start + gap), own, move + splat(1), move)
            move = if_less(own, load(start - gap), move - splat(1), move)
        for lane in range(LANES):
            moves[v * LANES + lane] = <int32_t>(<real*>&move)[lane]
    for i in range(n):
        v = i + moves[i]
        out.distances[v], out.indices[v] = dealt.distances[i], dealt.indices[i]
    for i in range(1, n):
        n_ties += out.distances[i] == out.distances[i - 1]
    if n_ties:
        insert_each(out.distances, out.indices, n)


cdef inline void cut_back(Pool* pool, const Dealer* dealer, bint sorts) noexcept nogil:
    """To the k nearest, of which the farthest is last. The pool must not be empty."""
    cdef Pool own = pool[0], dealt = dealer.dealt
    cdef Py_ssize_t k = min(dealer.k, own.n), first = 0, end = 0, i
    cdef int32_t* buckets = dealer.buckets
    cdef int32_t* ends = dealer.ends
    cdef int32_t total = 0, place
    find_buckets(own, buckets)
    memset(ends, 0, own.n * sizeof(int32_t))
    for i in range(own.n):
        ends[buckets[i]] += 1
    for i in range(own.n):
        ends[i], total = total, total + ends[i]
    for i in range(own.n):
        place = ends[buckets[i]]
        ends[buckets[i]] = place + 1
        dealt.distances[place], dealt.indices[place] = own.distances[i], own.indices[i]
    i = 0
    while end < k:
        first, end, i = end, ends[i], i + 1
        if end - first > WINDOW and (sorts or end >= k):
            sort_bucket(dealt.distances + first, dealt.indices + first, end - first, buckets)
    if sorts and has_falls(dealt.distances, end):
        place_by_rank(dealt, end, buckets, own)
    else:
        first = 0 if sorts else first
        insert_each(dealt.distances + first, dealt.indices + first, end - first)
        memcpy(own.distances, dealt.distances, k * sizeof(real))
        memcpy(own.indices, dealt.indices, k * sizeof(int32_t))
    pool.n, pool.last = k, Entry(own.distances[k - 1], own.indices[k - 1])


cdef inline void pour(
    Pool* pool, const Dealer* dealer, real* distances, int32_t* indices
) noexcept nogil:
    """Write the k nearest in order. Any that are lacking are infinitely far."""
    cdef Py_ssize_t i
    if pool.n:
        cut_back(pool, dealer, True)
    memcpy(distances, pool.distances, pool.n * sizeof(real))
    memcpy(indices, pool.indices, pool.n * sizeof(int32_t))
    for i in range(pool.n, dealer.k):
        distances[i], indices[i] = INFINITY, INT32_MAX


cdef inline void sort_list(
    real* distances, int32_t* indices, Py_ssize_t n, Dealer dealer
) noexcept nogil:
    """By (distance, index), unless one is NaN. The dealer's pool must have room for them."""
    cdef Pool pool = dealer.pools[0]
    cdef Py_ssize_t n_unknown = 0, i
    for i in range(n):
        n_unknown += distances[i] != distances[i]
    if n_unknown:
        return
    if n <= FEW:
        insert_each(distances, indices, n)
        return
    memcpy(pool.distances, distances, n * sizeof(real))
    memcpy(pool.indices, indices, n * sizeof(int32_t))
    pool.n = dealer.k = n
    pour(&pool, &dealer, distances, indices)
