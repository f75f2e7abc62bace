# A binary min-heap of items 0 to n - 1 whose keys can change. Equal keys go by item.

from libc.stdint cimport int32_t

from clusterx._kernels.runtime cimport Arena, allocate


ctypedef struct Entry:
    double key
    int32_t item

ctypedef struct Heap:
    Entry* entries  # the least is first
    int32_t* places  # by item
    Py_ssize_t n


cdef inline Heap empty_heap(Py_ssize_t n_items, Arena* arena) noexcept nogil:
    return Heap(
        <Entry*>allocate(arena, n_items, sizeof(Entry)),
        <int32_t*>allocate(arena, n_items, sizeof(int32_t)),
        0,
    )


cdef inline bint precedes(Entry entry, Entry other) noexcept nogil:
    return (entry.key < other.key) | ((entry.key == other.key) & (entry.item < other.item))


cdef inline void put(Heap* heap, Py_ssize_t place, Entry entry) noexcept nogil:
    heap.entries[place] = entry
    heap.places[entry.item] = <int32_t>place


cdef inline void settle(Heap* heap, Py_ssize_t place, Entry entry) noexcept nogil:
    """Fill the hole at `place`, moving it up or down to where the entry belongs."""
    cdef Py_ssize_t child
    while place > 0 and precedes(entry, heap.entries[(place - 1) >> 1]):
        put(heap, place, heap.entries[(place - 1) >> 1])
        place = (place - 1) >> 1
    while 2 * place + 1 < heap.n:
        child = 2 * place + 1
        child += precedes(heap.entries[min(child + 1, heap.n - 1)], heap.entries[child])
        if not precedes(heap.entries[child], entry):
            break
        put(heap, place, heap.entries[child])
        place = child
    put(heap, place, entry)


cdef inline void push(Heap* heap, int32_t item, double key) noexcept nogil:
    heap.n += 1
    settle(heap, heap.n - 1, Entry(key, item))


cdef inline void change_key(Heap* heap, int32_t item, double key) noexcept nogil:
    settle(heap, heap.places[item], Entry(key, item))


cdef inline void remove(Heap* heap, int32_t item) noexcept nogil:
    heap.n -= 1
    if heap.places[item] < heap.n:
        settle(heap, heap.places[item], heap.entries[heap.n])
