# A component is thin if its variance in some direction is under a millionth of the columns'. It
# has then collapsed, unless many of its rows differ along that direction.

from libc.float cimport DBL_EPSILON
from libc.math cimport fabs, sqrt
from libc.stdint cimport int64_t

from clusterx._kernels.mixing.block cimport Block, cell_at, read_block
from clusterx._kernels.mixing.densities cimport weigh_block, whiten_block
from clusterx._kernels.mixing.model cimport (
    COLLAPSED, FITTED, NO_MEMORY, PAIRS, VARYING, Model, Parameters, Rows, Status, shape_start,
)
from clusterx._kernels.mixing.passes cimport Pass, prepare_expectation
from clusterx._kernels.runtime cimport Arena, allocate_zeros, release, should_stop


cdef enum:
    THINNEST = 1000000
    MANY_PAIRS = 5  # of rows that differ; with a direction of its own choosing, d / 2 more
    POOLED_PAIRS = 2

ctypedef struct Vote:  # Boyer and Moore's, which pairs off rows with different values
    double value
    Py_ssize_t lead
    Py_ssize_t n_pairs
    Py_ssize_t n_needed  # 0 along an axis that is not thin


cdef inline bint is_resolved(
    const Model* model, const Rows* rows, const Parameters* p
) noexcept nogil:
    """Whether every standard deviation exceeds the rounding of the values near its mean."""
    cdef Py_ssize_t d = model.d, j, axis
    cdef const double* factor
    cdef double rounding, inverse
    cdef int64_t n_lost = 0
    for j in range(model.k):
        factor = p.factors + shape_start(model, j)
        for axis in range(d):
            rounding = fabs(p.means[j * d + axis]) + fabs(
                rows.origin[rows.columns[axis] if d < rows.width else axis]
            )
            rounding *= DBL_EPSILON
            inverse = factor[axis * (d + 1)] ** 2 if model.is_full else factor[axis]
            n_lost += not 4 * rounding * rounding * inverse < p.volumes[j]
    return n_lost == 0


cdef inline double thinness(
    const Model* model, const Parameters* p, const double* variances, Py_ssize_t j, Py_ssize_t axis
) noexcept nogil:
    """The columns' variance over the component's, along one of its whitened axes."""
    cdef const double* factor = p.factors + shape_start(model, j)
    cdef double total = 0 if model.is_full else factor[axis] * variances[axis]
    cdef Py_ssize_t column
    for column in range(axis + 1 if model.is_full else 0):
        total += factor[axis * model.d + column] ** 2 * variances[column]
    return total / p.volumes[j]


cdef inline void open_votes(
    const Model* model, const Parameters* p, const double* variances, Vote* votes
) noexcept nogil:
    """An inverse's trace bounds its largest eigenvalue."""
    cdef Py_ssize_t d = model.d, n_needed = MANY_PAIRS, j, axis
    cdef double total, share
    if model.is_full and model.shape == VARYING:
        n_needed += d // 2
    for j in range(model.k):
        total = 0
        for axis in range(d):
            share = thinness(model, p, variances, j, axis)
            total = total + share if model.is_full else max(total, share)
        for axis in range(d if total > THINNEST else 0):
            if thinness(model, p, variances, j, axis) * (d if model.is_full else 1) > THINNEST:
                votes[j * d + axis].n_needed = n_needed


cdef inline bint are_enough(const Model* model, const Vote* votes) noexcept nogil:
    """Components that share their volume and shape support those together, as none can shrink."""
    cdef bint is_pooled = model.volume != VARYING and model.shape != VARYING
    cdef Py_ssize_t n_pooled, j, axis
    cdef const Vote* vote
    for axis in range(model.d):
        n_pooled = 0
        for j in range(model.k):
            n_pooled += votes[j * model.d + axis].n_pairs
        for j in range(model.k):
            vote = votes + j * model.d + axis
            if vote.n_pairs < vote.n_needed and not (is_pooled and n_pooled >= POOLED_PAIRS):
                return False
    return True


cdef inline void count_pairs(
    const Model* model, const Parameters* p, const Rows* rows, const Block* block, Py_ssize_t j,
    Vote* votes,
) noexcept nogil:
    """Among the rows of the block that go to a component."""
    cdef const double* factor = p.factors + shape_start(model, j)
    cdef Py_ssize_t axis, row
    cdef double least_gap, value
    cdef Vote* vote
    if model.is_full:
        whiten_block(block, factor, model.d, p.means + j * model.d)
    for axis in range(model.d):
        vote = votes + axis
        least_gap = 1e-4 * sqrt(p.volumes[j] if model.is_full else p.volumes[j] / factor[axis])
        if vote.n_pairs >= max(vote.n_needed, <int>POOLED_PAIRS):
            continue
        for row in range(block.n_rows):
            if block.scores[j * block.pitch + row] == 1:
                if model.is_full:
                    value = block.spare[axis * block.pitch + row]
                else:
                    value = cell_at(rows, block.start + row, axis)
                if vote.lead == 0 or fabs(value - vote.value) <= least_gap:
                    vote.value, vote.lead = value, vote.lead + 1
                else:
                    vote.lead, vote.n_pairs = vote.lead - 1, vote.n_pairs + 1


cdef inline bint take_votes(
    Pass* sweep, Parameters p, const double* variances, Vote* votes
) noexcept nogil:
    """Until there are enough. Return whether there are."""
    cdef const Model* model = sweep.model
    cdef Block block = sweep.blocks[0]
    cdef Py_ssize_t row = 0, j
    cdef const double* answer
    open_votes(model, &p, variances, votes)
    prepare_expectation(sweep, p)
    while not are_enough(model, votes):
        if row >= sweep.rows.n or should_stop(sweep.team):
            return False
        if sweep.rows.ask != NULL:
            answer, row = sweep.rows.ask(sweep, PAIRS), sweep.rows.n
            for j in range(0 if answer == NULL else model.k * model.d):
                votes[j].n_pairs = <Py_ssize_t>answer[j]
            continue
        read_block(&block, sweep.rows, model.d, row, sweep.rows.n)
        weigh_block(&sweep.densities, &block)
        for j in range(model.k):
            count_pairs(model, &p, sweep.rows, &block, j, votes + j * model.d)
        row += block.n_rows
    return True


cdef inline Status check_support(Pass* sweep, Parameters p, const double* variances) noexcept nogil:
    cdef Arena arena = Arena(NULL, False)
    cdef Vote* votes = <Vote*>allocate_zeros(&arena, sweep.model.k * sweep.model.d, sizeof(Vote))
    cdef bint is_supported = not arena.failed and take_votes(sweep, p, variances, votes)
    release(&arena)
    return NO_MEMORY if arena.failed else FITTED if is_supported else COLLAPSED
