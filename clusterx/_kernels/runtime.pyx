"""Threads, cancellation and scratch memory for every kernel.

`run_tasks` is the library's one parallel loop. A kernel cuts its work into tasks whose results
do not depend on which thread runs them. Between tasks the calling thread takes the GIL every
50 ms, to let Python handle signals and draw progress; an exception there stops all threads.
"""

from cpython.exc cimport PyErr_CheckSignals
from cpython.mem cimport PyMem_RawFree, PyMem_RawMalloc
from cpython.time cimport monotonic
from cython.parallel cimport prange
from libc.stdint cimport int64_t, uintptr_t
from libc.stdlib cimport free, malloc
from libc.string cimport memset


cdef extern from "primitives.h" nogil:
    const bint CHECKED
    const bint HAS_AVX2  # both the processor and the operating system
    const bint HAS_AVX512
    const bint HAS_OPENMP
    int64_t fetch_add(int64_t* counter, int64_t n)
    void advise_huge_pages(void* start, size_t n_bytes)
    void forbid(void* start, size_t n_bytes)
    void allow(void* start, size_t n_bytes)
    void yield_thread()
    double rough_seconds(
        double (*precise)() noexcept nogil
    )  # from a quicker clock, if there is one
    int omp_get_max_threads()
    int release_thread_pool()

cdef double POLL_SECONDS = 0.05
cdef double WORK_TO_SHARE = 4e4
cdef int SPINS_BEFORE_YIELDING = 1000
cdef size_t CACHE_LINE = 64
cdef size_t PAGE = 4096
cdef size_t HUGE_PAGE = 2 << 20
cdef size_t LARGEST_SHARED = 32 << 10  # of the slabs that hold several requests
cdef size_t MOST_KEPT = 16 << 20
cdef int64_t n_bytes_kept = 128 << 10  # see `keep_pages`

has_openmp = HAS_OPENMP
is_checked = CHECKED
most_threads = MOST_THREADS
work_for_threads = WORK_FOR_THREADS


cdef inline double seconds() noexcept nogil:
    return rough_seconds(monotonic)


def processor_level():
    """0 for baseline, 1 for AVX2, 2 for AVX-512."""
    return 0 if not HAS_AVX2 else 2 if HAS_AVX512 else 1


def openmp_threads():
    return omp_get_max_threads()


def pause_threads():
    """End this thread's OpenMP pool, whose threads a forked child would wait for in vain."""
    return release_thread_pool() == 0


cdef class Monitor:
    """The Python side of a call's team of threads."""

    def __cinit__(self):
        self.signals = Signals(0, 0, seconds() + POLL_SECONDS, <void*>self, False)
        self.team = Team(1, True, &self.signals)

    @property
    def n_threads(self):
        return self.team.n_threads

    @n_threads.setter
    def n_threads(self, int n_threads):
        self.team.n_threads = n_threads

    @property
    def steps_done(self):
        return fetch_add(&self.signals.steps_done, 0)

    @steps_done.setter
    def steps_done(self, int64_t n_steps):
        self.signals.steps_done = n_steps

    @property
    def counts_steps(self):
        return self.signals.counts_steps

    @counts_steps.setter
    def counts_steps(self, bint counts_steps):
        self.signals.counts_steps = counts_steps

    def report(self):
        """Called at each poll, for subclasses to show progress."""

    cdef int raise_if_stopped(self) except -1:
        if self.error is None:
            return 0
        try:
            raise self.error
        finally:
            self.error = None


cdef class Idle:
    """`contextlib.nullcontext` at half its cost, which every small call pays."""

    def __enter__(self):
        pass

    def __exit__(self, kind, error, trace):
        pass


cdef class Call:
    """A whole fit that is ready to run without the GIL, and its multiply-adds."""

    cdef bint run(self, Team* team) noexcept nogil:
        """Return False if memory ran out."""
        return True

    def check(self):
        if not self.has_memory:
            raise MemoryError


cdef void call_task(void* calls, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef void* call = (<void**>calls)[index]
    (<Call>call).has_memory = (<Call>call).run(&worker.alone)


def run_with_team(Call call not None, Monitor monitor):
    with nogil:
        call.has_memory = call.run(&monitor.team)
    monitor.raise_if_stopped()


def run_side_by_side(tuple calls not None, Monitor monitor):
    """One to a thread, started in their order."""
    cdef Py_ssize_t n_calls = len(calls), i
    cdef Arena arena = Arena(NULL, False)
    cdef void** pointers = <void**>allocate(&arena, n_calls, sizeof(void*))
    if arena.failed:
        raise MemoryError
    try:
        for i in range(n_calls):
            pointers[i] = <void*><Call?>calls[i]
        with nogil:
            run_tasks(&monitor.team, call_task, pointers, n_calls)
    finally:
        release(&arena)
    monitor.raise_if_stopped()


cdef void stop_with(Signals* signals, object error) noexcept:
    (<Monitor>signals.monitor).error = error
    fetch_add(&signals.stopped, 1)


cdef void poll(Signals* signals) noexcept with gil:
    cdef Monitor monitor = <Monitor>signals.monitor
    try:
        PyErr_CheckSignals()
        monitor.report()
    except BaseException as error:
        stop_with(signals, error)
    signals.next_poll = seconds() + POLL_SECONDS


cdef bint should_stop(Team* team) noexcept nogil:
    cdef Signals* signals = team.signals
    if team.is_caller and not signals.stopped and seconds() >= signals.next_poll:
        poll(signals)
    return signals.stopped != 0


cdef void count_steps(Team* team, int64_t n_steps) noexcept nogil:
    if team.signals.counts_steps:
        fetch_add(&team.signals.steps_done, n_steps)


ctypedef struct Queue:
    Task task
    void* context
    int64_t n_tasks
    int64_t n_taken
    int64_t n_finished


cdef inline void run_unless_stopped(Queue* queue, Py_ssize_t index, Worker* worker) noexcept nogil:
    """The clock is not read for a lone task, which may take less time than reading it."""
    if not (worker.alone.signals.stopped or (index > 0 and should_stop(&worker.alone))):
        queue.task(queue.context, index, worker)


cdef void serve(Team* team, Queue* queue, int slot) noexcept nogil:
    cdef Worker worker = Worker(slot, Team(1, team.is_caller and slot == 0, team.signals))
    cdef int64_t index = fetch_add(&queue.n_taken, 1)
    cdef int64_t n_served = 0, n_spins = 0
    while index < queue.n_tasks:
        run_unless_stopped(queue, index, &worker)
        n_served += 1
        index = fetch_add(&queue.n_taken, 1)
    fetch_add(&queue.n_finished, n_served)
    # At OpenMP's barrier the caller could not poll while another thread ends a long task.
    while worker.alone.is_caller and fetch_add(&queue.n_finished, 0) < queue.n_tasks:
        if should_stop(&worker.alone):
            break
        n_spins += 1
        if n_spins > SPINS_BEFORE_YIELDING:  # the other thread may be waiting for this core
            yield_thread()


cdef void run_tasks(Team* team, Task task, void* context, Py_ssize_t n_tasks) noexcept nogil:
    """Run tasks 0 to n_tasks - 1. Once the call is stopped, the rest are skipped."""
    cdef Queue queue = Queue(task, context, n_tasks, 0, 0)
    cdef Worker worker = Worker(0, Team(1, team.is_caller, team.signals))
    cdef Py_ssize_t index
    cdef int slot
    if team.n_threads == 1 or n_tasks <= 1:
        for index in range(n_tasks):
            run_unless_stopped(&queue, index, &worker)
        return
    for slot in prange(team.n_threads, num_threads=team.n_threads, schedule="static"):
        serve(team, &queue, slot)


cdef void run_work(
    Team* team, Task task, void* context, Py_ssize_t n_tasks, double work
) noexcept nogil:
    """The same, but on this thread alone if the tasks' multiply-adds are too few to share."""
    cdef Team alone = Team(1, team.is_caller, team.signals)
    run_tasks(team if work > WORK_TO_SHARE else &alone, task, context, n_tasks)


ctypedef struct Homed:
    Task task
    void* context
    const int* homes
    Py_ssize_t n_tasks
    int n_threads
    int64_t n_claims[MOST_HOMED_TASKS]


cdef inline void claim(Homed* homed, Py_ssize_t index, Worker* worker) noexcept nogil:
    if homed.n_claims[index] == 0 and fetch_add(homed.n_claims + index, 1) == 0:
        if not worker.alone.signals.stopped:
            homed.task(homed.context, index, worker)


cdef void serve_home(void* context, Py_ssize_t turn, Worker* worker) noexcept nogil:
    cdef Homed* homed = <Homed*>context
    cdef Py_ssize_t index, home
    for index in range(homed.n_tasks):
        home = homed.homes[index] if homed.homes else index * homed.n_threads // homed.n_tasks
        if home == worker.slot:
            claim(homed, index, worker)
    for index in range(homed.n_tasks - 1, -1, -1):
        claim(homed, index, worker)


cdef void run_at_homes(
    Team* team, Task task, void* context, const int* homes, Py_ssize_t n_tasks, double work
) noexcept nogil:
    """The same, but up to MOST_HOMED_TASKS each prefer the thread in a given slot.

    Without `homes`, each thread has a stretch of the tasks. Memory that another core has just
    written can be slower to reach than main memory.
    """
    cdef Homed homed
    if n_tasks > MOST_HOMED_TASKS:
        run_work(team, task, context, n_tasks, work)
        return
    homed.n_threads = team.n_threads
    homed.task, homed.context, homed.homes, homed.n_tasks = task, context, homes, n_tasks
    memset(homed.n_claims, 0, n_tasks * sizeof(int64_t))
    run_work(team, serve_home, &homed, min(team.n_threads, n_tasks), work)


ctypedef struct Slab:  # the start of one piece from the system's allocator
    void* older
    char* unused
    char* end


cdef inline Slab* add_slab(Arena* arena, size_t n_bytes) noexcept nogil:
    """With room for these bytes. A large request gets its own, which goes behind the newest."""
    cdef Slab* newest = <Slab*>arena.newest
    cdef bint is_shared = 4 * n_bytes <= LARGEST_SHARED and not CHECKED
    cdef size_t before = 0 if newest == NULL else newest.end - <char*>newest
    cdef size_t room = n_bytes
    cdef Slab* slab
    cdef char* start
    if is_shared:
        room = min(4 * max(n_bytes, before), LARGEST_SHARED)
    slab = <Slab*>PyMem_RawMalloc(sizeof(Slab) + CACHE_LINE + room)
    if slab == NULL:
        return NULL
    start = <char*>((<uintptr_t>(slab + 1) + CACHE_LINE - 1) // CACHE_LINE * CACHE_LINE)
    slab[0] = Slab(newest, start, start + room)
    forbid(slab + 1, CACHE_LINE + room)  # in a checked build, slack must not hide an overrun
    if is_shared or newest == NULL:
        arena.newest = slab
    else:
        slab.older, newest.older = newest.older, slab
    if n_bytes >= HUGE_PAGE:
        advise_huge_pages(<void*>(<uintptr_t>start // PAGE * PAGE), n_bytes)
    return slab


cdef void* allocate(Arena* arena, Py_ssize_t count, size_t itemsize) noexcept nogil:
    """Aligned memory, or NULL with `arena.failed` set."""
    # The spare line keeps arrays of a round size out of each other's cache sets.
    cdef size_t n_bytes = (<size_t>count * itemsize + 2 * CACHE_LINE - 1) // CACHE_LINE * CACHE_LINE
    cdef Slab* slab = <Slab*>arena.newest
    if not 0 <= <double>count * itemsize < 2.0 ** 62:
        slab = NULL
    elif slab == NULL or <size_t>(slab.end - slab.unused) < n_bytes:
        slab = add_slab(arena, n_bytes)
    if slab == NULL:
        arena.failed = True
        return NULL
    allow(slab.unused, count * itemsize)
    slab.unused += n_bytes
    return slab.unused - n_bytes


cdef void* allocate_zeros(Arena* arena, Py_ssize_t count, size_t itemsize) noexcept nogil:
    cdef void* memory = allocate(arena, count, itemsize)
    if memory != NULL:
        memset(memory, 0, count * itemsize)
    return memory


cdef inline void keep_pages(int64_t n_bytes) noexcept nogil:
    """glibc gives a free heap back to the system once it is twice the largest piece freed so far.

    Calls in a loop would each wait for fresh pages, so free one piece that is as large as theirs.
    """
    cdef volatile uintptr_t piece  # or the compiler would leave it out
    cdef int64_t n_more = n_bytes - n_bytes_kept
    if n_more > 0:
        fetch_add(&n_bytes_kept, n_more)
        piece = <uintptr_t>malloc(n_bytes)
        free(<void*>piece)


cdef void release(Arena* arena) noexcept nogil:
    cdef Slab* slab = <Slab*>arena.newest
    cdef size_t n_bytes = 0
    while slab != NULL:
        n_bytes, slab = n_bytes + (slab.end - <char*>slab), <Slab*>slab.older
    keep_pages(min(2 * n_bytes, MOST_KEPT))
    while arena.newest != NULL:
        slab = <Slab*>arena.newest
        arena.newest = slab.older
        PyMem_RawFree(slab)
