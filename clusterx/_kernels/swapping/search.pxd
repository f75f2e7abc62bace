from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint64_t

from clusterx._kernels.runtime cimport count_steps
from clusterx._kernels.stream cimport bits_at, next_bits, next_uniform
from clusterx._kernels.swapping.offers cimport is_gain, weigh_offers
from clusterx._kernels.swapping.state cimport (
    GROUP, MOST_OFFERS, Offer, State, clear_medoids, must_end, renew, set_medoid,
)
from clusterx._kernels.vector cimport LANES, ceil_div, fmadd, load, splat, vec, wide_sum


cdef enum:
    DRAWN_BLOCK = 128

ctypedef struct Ending:
    Py_ssize_t n_iter
    bint converged

ctypedef struct Order:  # of candidates: groups of neighbouring members a stride apart, or draws
    Py_ssize_t stride  # 0 for draws
    uint64_t key


cdef inline Offer best_offer(State* state, bint swaps) noexcept nogil:
    """Among all members that are on no medoid. Rounding must not choose between equal ones."""
    cdef Offer best = Offer(INFINITY, -1, 0)
    cdef Py_ssize_t member = 0, i
    cdef double scale
    while member < state.n and not must_end(state):
        state.n_offers = 0
        while member < state.n and state.n_offers < MOST_OFFERS:
            state.offers[state.n_offers].member = <int32_t>member
            state.n_offers += state.near[member] > 0
            member += 1
        weigh_offers(state, swaps)
        for i in range(state.n_offers):
            scale = state.cost if swaps else state.offers[i].change
            if state.offers[i].change < best.change - 1e-13 * scale:
                best = state.offers[i]
    return best


cdef inline void build(State* state) noexcept nogil:
    """Add the medoid that lowers the cost most, until there are enough or no row is left."""
    cdef Offer offer
    clear_medoids(state)
    while state.k < state.most_k:
        offer = best_offer(state, False)
        if offer.member < 0 or must_end(state):
            return
        set_medoid(state, <int32_t>state.k, offer.member)
    renew(state)


cdef inline double chance_of(const State* state, Py_ssize_t member) noexcept nogil:
    return state.weights[member] * (state.near[member] if state.k > 0 else 1)


cdef inline double chances_of(const State* state, Py_ssize_t first, Py_ssize_t end) noexcept nogil:
    """In whole vectors."""
    cdef vec total = splat(0)
    while first < end:
        total = fmadd(
            load(
                state.weights + first
            ), load(state.near + first) if state.k > 0 else splat(1), total
        )
        first += LANES
    return wide_sum(total)


cdef inline void draw_medoids(State* state) noexcept nogil:
    """Add medoids in proportion to weight x distance, until there are enough or no row is left."""
    cdef Py_ssize_t chosen, first, start, i
    cdef double total, part
    while state.k < state.most_k:
        total, chosen = chances_of(state, 0, state.n) * next_uniform(&state.stream), -1
        first = start = 0
        while first + DRAWN_BLOCK < state.n:
            part = chances_of(state, first, first + DRAWN_BLOCK)
            if total < part:
                break
            start = first if part > 0 else start  # to fall back on, should rounding overshoot
            total, first = total - part, first + DRAWN_BLOCK
        for i in range(start, state.n):
            if state.near[i] > 0:
                total, chosen = total - (chance_of(state, i) if i >= first else 0), i
                if total < 0:
                    break
        if chosen < 0 or must_end(state):
            return
        set_medoid(state, <int32_t>state.k, <int32_t>chosen)
    renew(state)


cdef inline void swap(State* state, Offer offer) noexcept nogil:
    set_medoid(state, offer.place, offer.member)
    renew(state)
    count_steps(state.team, 1)


cdef inline Ending swap_best(State* state, Py_ssize_t max_iter) noexcept nogil:
    """PAM's SWAP. A round is one swap."""
    cdef Ending ending = Ending(0, False)
    cdef double before
    cdef Offer offer
    while ending.n_iter < max_iter and not ending.converged:
        offer, before = best_offer(state, True), state.cost
        if must_end(state):
            break
        ending.n_iter += 1
        if offer.member >= 0 and is_gain(state, &offer):
            swap(state, offer)
        ending.converged = not state.cost < before
    return ending


cdef inline Order order_of_all(State* state) noexcept nogil:
    """A stride near the golden section meets all parts of a sorted table early."""
    cdef Py_ssize_t n_groups = ceil_div(state.n, GROUP), a = 0, b
    cdef Py_ssize_t stride = <Py_ssize_t>(0.618 * n_groups)
    while a != 1:
        stride += 1
        a, b = stride, n_groups
        while b:
            a, b = b, a % b
    return Order(stride, next_bits(&state.stream) % n_groups)


cdef inline Py_ssize_t candidate_at(
    const State* state, Order order, Py_ssize_t turn, Py_ssize_t before
) noexcept nogil:
    """It may be past the last member. `before` is that of the turn before, or -1."""
    cdef Py_ssize_t n_groups = ceil_div(state.n, GROUP)
    if order.stride == 0:
        return bits_at(order.key, turn) % state.n
    if before >= 0 and turn % GROUP:
        return before + 1
    return (order.key + turn // GROUP % n_groups * order.stride) % n_groups * GROUP + turn % GROUP


cdef inline Ending swap_eagerly(
    State* state, Order order, Py_ssize_t patience, Py_ssize_t max_iter
) noexcept nogil:
    """Make each swap that gains, until `patience` turns bring none. That many turns are a round."""
    cdef Py_ssize_t turn = 0, last_swap = 0, n_wanted, member, i
    cdef Py_ssize_t[MOST_OFFERS] turns
    cdef double before
    while turn < min(last_swap + patience, max_iter * patience) and not must_end(state):
        n_wanted = GROUP * state.team.n_threads * (1 + (turn - last_swap) // (8 * GROUP))
        if turn - last_swap < GROUP:  # swaps are frequent, and most offers would be wasted
            n_wanted = 2 + turn - last_swap
        state.n_offers, member = 0, -1
        while turn < min(last_swap + patience, max_iter * patience):
            member, turn = candidate_at(state, order, turn, member), turn + 1
            if member < state.n and state.near[member] > 0:
                state.offers[state.n_offers].member, turns[state.n_offers] = <int32_t>member, turn
                state.n_offers += 1
                if state.n_offers == min(n_wanted, <Py_ssize_t>MOST_OFFERS, state.n):
                    break
        weigh_offers(state, True)
        for i in range(0 if must_end(state) else state.n_offers):
            if is_gain(state, state.offers + i):
                before, turn = state.cost, turns[i]
                swap(state, state.offers[i])
                if state.cost < before:  # as it is, unless a matrix is a little asymmetric
                    last_swap = turn
                break
    return Ending(ceil_div(turn, patience), turn >= last_swap + patience)
