# Threads, cancellation and scratch memory for every kernel.

from libc.stdint cimport int64_t


cdef enum:
    MOST_HOMED_TASKS = 256
    MOST_THREADS = 1024
    WORK_FOR_THREADS = 2_000_000  # multiply-adds; less takes about as long as waking a thread

ctypedef struct Signals:  # shared by all threads of a call
    int64_t stopped
    int64_t steps_done
    double next_poll
    void* monitor
    bint counts_steps  # only for a bar, since threads contend for the count

ctypedef struct Team:
    int n_threads
    bint is_caller  # the team's first thread is the one that came from Python
    Signals* signals

ctypedef struct Worker:
    int slot  # below the team's n_threads, to pick scratch memory by
    Team alone  # this thread as a team of one, for nested work

ctypedef void (*Task)(void* context, Py_ssize_t index, Worker* worker) noexcept nogil

ctypedef struct Arena:  # allocations that are freed together
    void* newest
    bint failed


cdef class Monitor:
    cdef Signals signals
    cdef Team team
    cdef object error

    cdef int raise_if_stopped(self) except -1


cdef class Call:
    cdef public double work
    cdef bint has_memory

    cdef bint run(self, Team* team) noexcept nogil


cdef bint should_stop(Team* team) noexcept nogil
cdef void stop_with(Signals* signals, object error) noexcept
cdef void count_steps(Team* team, int64_t n_steps) noexcept nogil
cdef void run_tasks(Team* team, Task task, void* context, Py_ssize_t n_tasks) noexcept nogil
cdef void run_work(
    Team* team, Task task, void* context, Py_ssize_t n_tasks, double work
) noexcept nogil
cdef void run_at_homes(
    Team* team, Task task, void* context, const int* homes, Py_ssize_t n_tasks, double work
) noexcept nogil
cdef void* allocate(Arena* arena, Py_ssize_t count, size_t itemsize) noexcept nogil
cdef void* allocate_zeros(Arena* arena, Py_ssize_t count, size_t itemsize) noexcept nogil
cdef void release(Arena* arena) noexcept nogil
