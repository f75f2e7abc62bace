from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint64_t

from clusterx._kernels.runtime cimport Team, release
from clusterx._kernels.stream cimport next_bits, next_uniform, open_stream
from clusterx._kernels.swapping.search cimport (
    Ending, Order, build, draw_medoids, order_of_all, swap_best, swap_eagerly,
)
from clusterx._kernels.swapping.state cimport (
    GROUP, State, assign_all, clear_medoids, must_end, open_state, set_medoid, take_members,
)
from clusterx._kernels.vector cimport round_up


cdef enum Method:
    FASTER_PAM
    PAM
    CLARA
    CLARANS

ctypedef struct Plan:
    Method method
    Py_ssize_t k
    const int64_t* given  # or NULL
    bint builds  # the first start
    Py_ssize_t n_starts
    Py_ssize_t size  # CLARA's sample, or CLARANS's patience
    Py_ssize_t max_iter
    uint64_t seed

ctypedef struct Best:
    int64_t* medoids  # rows, in rising order
    int32_t* labels
    double cost
    Ending ending
    Py_ssize_t n_distinct  # if fewer than k


cdef inline Ending improve(State* state, const Plan* plan) noexcept nogil:
    """With one medoid there is no second to fall back on, and the best is found directly."""
    if state.k < plan.k:
        return Ending(0, False)
    if plan.k == 1:
        if plan.max_iter > 0 and not plan.builds:
            build(state)
        return Ending(0, True)
    if plan.method == PAM:
        return swap_best(state, plan.max_iter)
    if plan.method == CLARANS:
        return swap_eagerly(state, Order(0, next_bits(&state.stream)), plan.size, plan.max_iter)
    return swap_eagerly(state, order_of_all(state), round_up(state.n, GROUP), plan.max_iter)


cdef inline void take_sample(State* state, const Plan* plan, const Best* best) noexcept nogil:
    """Knuth's selection sampling, beside the best medoids so far, which are the start."""
    cdef Py_ssize_t n_all = state.pairs.n_rows, n = 0, n_kept = 0, row
    cdef Py_ssize_t k = plan.k if best.cost < INFINITY else 0
    for row in range(n_all):
        if n_kept < k and row == best.medoids[n_kept]:
            state.medoids[n_kept] = <int32_t>n
            n_kept += 1
        elif next_uniform(&state.stream) * (n_all - row - k + n_kept) >= plan.size - n - k + n_kept:
            continue
        state.rows[n] = row
        n += 1
    take_members(state, n, False)
    for row in range(k):
        set_medoid(state, <int32_t>row, state.medoids[row])


cdef inline Ending run_on_sample(State* state, const Plan* plan, const Best* best) noexcept nogil:
    """Where a sample has too few distinct rows, the rest are drawn from all."""
    cdef Ending ending
    cdef Py_ssize_t k, i
    take_sample(state, plan, best)
    draw_medoids(state)
    ending, k = improve(state, plan), state.k
    for i in range(k):
        state.medoids[i] = <int32_t>state.rows[state.medoids[i]]
    take_members(state, state.pairs.n_rows, True)
    state.k = k
    assign_all(state)
    draw_medoids(state)
    return Ending(ending.n_iter, ending.converged or k < plan.k)


cdef inline void keep_if_best(State* state, Ending ending, Best* best) noexcept nogil:
    cdef Py_ssize_t i, place
    if state.cost < best.cost * (1 - 1e-12):  # rounding must not choose between equals
        best.cost, best.ending = state.cost, ending
        for i in range(state.k):
            place = i
            while place > 0 and best.medoids[place - 1] > state.medoids[i]:
                best.medoids[place] = best.medoids[place - 1]
                place -= 1
            best.medoids[place] = state.medoids[i]


cdef inline Ending run_start(
    State* state, const Plan* plan, Py_ssize_t start, const Best* best
) noexcept nogil:
    cdef Py_ssize_t i
    state.stream = open_stream(plan.seed, start)
    if plan.method == CLARA and plan.size < state.pairs.n_rows:
        return run_on_sample(state, plan, best)
    clear_medoids(state)
    if plan.builds and start == 0:
        build(state)
        if plan.method == FASTER_PAM and plan.n_starts > 1 and state.k == plan.k > 1:
            return swap_best(state, plan.max_iter * plan.k)  # so the best is no worse than PAM's
        return improve(state, plan)
    for i in range(plan.k if plan.given != NULL else 0):
        if state.near[plan.given[i]] > 0:
            set_medoid(state, <int32_t>state.k, <int32_t>plan.given[i])
    draw_medoids(state)
    return improve(state, plan)


cdef inline bint fit_medoids(State* state, const Plan* plan, Team* team, Best* best) noexcept nogil:
    """`state` needs only its sources and weights. Return False if memory ran out."""
    cdef Py_ssize_t start = 0, i
    cdef Ending ending
    open_state(state, plan.k, team)
    best.cost, best.n_distinct, state.n_stale = INFINITY, 0, 0
    if not state.arena.failed:
        take_members(state, state.pairs.n_rows, True)
    while start < plan.n_starts and best.n_distinct == 0 and not must_end(state):
        ending, start = run_start(state, plan, start, best), start + 1
        if state.k < plan.k:
            best.n_distinct = state.k
        elif not must_end(state):
            keep_if_best(state, ending, best)
    if best.cost < INFINITY and best.n_distinct == 0 and not must_end(state):
        for i in range(plan.k):
            state.medoids[i] = <int32_t>best.medoids[i]
        assign_all(state)
        best.cost = state.cost
        for i in range(state.n):
            best.labels[i] = state.nearest[i]
    release(&state.arena)
    return not state.arena.failed
