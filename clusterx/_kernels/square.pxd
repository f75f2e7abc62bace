# All the distances among a few rows, which stay in cache.

from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from clusterx._kernels.pairs cimport BLOCK_ROWS, Pairs, Span, fill_block, list_rows
from clusterx._kernels.runtime cimport Arena, Team, Worker, allocate, run_work
from clusterx._kernels.vector cimport LANES, ceil_div, round_up, splat, store_some


cdef enum:
    FETCH_COST = 32  # of a distance from another core, in multiply-adds

ctypedef struct Square:
    Py_ssize_t n
    Py_ssize_t pitch
    double* values  # infinite on the diagonal, and past the end of a row

ctypedef struct Filling:
    Square square
    const Pairs* pairs
    Py_ssize_t scratch_bytes
    char* scratch


cdef inline Py_ssize_t pitch_of(Py_ssize_t n) noexcept nogil:
    return round_up(n, 8) | 8  # odd, in cache lines


cdef inline void square_task(void* context, Py_ssize_t block, Worker* worker) noexcept nogil:
    cdef const Filling* job = <Filling*>context
    cdef Py_ssize_t n = job.square.n, pitch = job.square.pitch, row
    cdef Span rows = Span(block * BLOCK_ROWS, min((block + 1) * BLOCK_ROWS, n))
    cdef double* values = job.square.values
    cdef int64_t[BLOCK_ROWS] listed
    list_rows(rows, listed)
    fill_block(
        job.pairs, listed, rows.end - rows.start, Span(0, n), values + rows.start * pitch, pitch,
        job.scratch + worker.slot * job.scratch_bytes,
    )
    for row in range(rows.start, rows.end):
        values[row * pitch + row] = INFINITY
        store_some(values + row * pitch + n, splat(INFINITY), -n & (LANES - 1))


cdef inline Square new_square(const Pairs* pairs, Team* team, Arena* arena) noexcept nogil:
    """From a float64 source. Afterwards check the arena, and whether the call has ended."""
    cdef Py_ssize_t n = pairs.n_rows, pitch = pitch_of(n)
    cdef Py_ssize_t n_bytes = round_up(pairs.scratch_bytes, 64)
    cdef Filling job = Filling(
        Square(n, pitch, <double*>allocate(arena, n * pitch, 8)), pairs, n_bytes,
        <char*>allocate(arena, team.n_threads, n_bytes),
    )
    cdef double work = <double>n * n * max(pairs.pair_cost - FETCH_COST, 0)
    if not arena.failed:
        run_work(team, square_task, &job, ceil_div(n, BLOCK_ROWS), work)
    return job.square
