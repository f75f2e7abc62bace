"""A Gibbs sampler for a Gaussian mixture, with Dirichlet and normal-inverse-Wishart priors.

A component's sums are about a fixed anchor, and change only by the rows that change their label.
"""

from libc.math cimport INFINITY, M_LOG2E, M_PI, cos, log, pow, sqrt
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy

from clusterx._kernels.arrays cimport address_of
from clusterx._kernels.elementary cimport exp2_of, log2_of
from clusterx._kernels.mixing.matrices cimport add_multiple, clear, dot, invert_root
from clusterx._kernels.runtime cimport (
    Arena, Call, Team, Worker, allocate, allocate_zeros, count_steps, release, run_work,
    should_stop,
)
from clusterx._kernels.stream cimport Stream, next_bits, next_uniform, open_stream, uniform_at
from clusterx._kernels.vector cimport (
    LANES, ceil_div, fmadd, if_less, lane_numbers, less_mask, load, lowest_bit, splat, store, vabs,
    vec, vmax, wide_sum,
)


cdef enum:
    VECS = 4
    BLOCK = VECS * LANES  # rows
    MOST_STRIPES = 16
    NEGLIGIBLE = 54  # in powers of two, under the likeliest component

ctypedef struct Prior:
    double concentration
    double mean_count
    double dof
    const double* mean
    const double* scatter

ctypedef struct Chain:
    const double* cells  # by column, in whole blocks
    Py_ssize_t n
    Py_ssize_t pitch
    Py_ssize_t d
    Py_ssize_t k
    const double* anchors
    Prior prior
    double* labels
    Py_ssize_t n_sums  # per component: the count, the gaps, and their products
    Py_ssize_t n_stripes
    Py_ssize_t stripe_pitch
    double* sums  # then each stripe's changes, and its log-likelihood
    double* draw  # per component: the proportion, the mean, and the inverse Cholesky factor
    double* peaks  # log2 of each component's highest weighted density
    uint64_t key
    vec* scratch  # by thread
    double* work


cdef inline void move_row(
    const Chain* chain, Py_ssize_t row, Py_ssize_t j, double sign, double* sums, double* gaps
) noexcept nogil:
    cdef Py_ssize_t d = chain.d, a
    sums += j * chain.n_sums
    for a in range(d):
        gaps[a] = chain.cells[a * chain.pitch + row] - chain.anchors[j * d + a]
    sums[0] += sign
    add_multiple(sums + 1, sign, gaps, d)
    for a in range(d):
        add_multiple(sums + 1 + d + a * d, sign * gaps[a], gaps, a + 1)


cdef inline void score_block(
    const Chain* chain, Py_ssize_t first, vec* gaps, vec* scores, vec* tops
) noexcept nogil:
    cdef Py_ssize_t d = chain.d, j, a, b
    cdef const double* mean
    cdef vec[VECS] along, squares
    cdef int v
    for v in range(VECS):
        tops[v] = splat(-INFINITY)
    for j in range(chain.k):
        mean = chain.draw + j * chain.n_sums + 1
        for v in range(VECS):
            squares[v] = splat(0)
        for a in range(d):
            for v in range(VECS):
                gaps[a * VECS + v] = load(
                    chain.cells + a * chain.pitch + first + v * LANES
                ) - splat(mean[a])
                along[v] = splat(0)
            for b in range(a + 1):
                for v in range(VECS):
                    along[v] = fmadd(splat(mean[d + a * d + b]), gaps[b * VECS + v], along[v])
            for v in range(VECS):
                squares[v] = fmadd(along[v], along[v], squares[v])
        for v in range(VECS):
            scores[j * VECS + v] = fmadd(squares[v], splat(-0.5 * M_LOG2E), splat(chain.peaks[j]))
            tops[v] = vmax(tops[v], scores[j * VECS + v])


cdef void labels_task(void* context, Py_ssize_t stripe, Worker* worker) noexcept nogil:
    cdef const Chain* chain = <Chain*>context
    cdef Py_ssize_t n_blocks = ceil_div(chain.n, BLOCK), block, first, row, j
    cdef double* changes = chain.sums + (stripe + 1) * chain.stripe_pitch
    cdef vec* gaps = chain.scratch + worker.slot * VECS * (chain.d + chain.k)
    cdef vec* scores = gaps + VECS * chain.d
    cdef vec total, target, labels, loglik = splat(0)
    cdef double[BLOCK] uniforms, drawn
    cdef vec[VECS] tops
    cdef unsigned moved
    cdef int v, lane
    clear(changes, chain.stripe_pitch)
    for block in range(
        stripe * n_blocks // chain.n_stripes, (stripe + 1) * n_blocks // chain.n_stripes
    ):
        score_block(chain, block * BLOCK, gaps, scores, tops)
        for lane in range(BLOCK):
            uniforms[lane] = uniform_at(chain.key, block * BLOCK + lane)
        for v in range(VECS):
            first, total, labels = block * BLOCK + v * LANES, splat(0), splat(0)
            for j in range(chain.k):
                if less_mask(tops[v] - splat(NEGLIGIBLE), scores[j * VECS + v]):
                    total = total + exp2_of(vmax(scores[j * VECS + v] - tops[v], splat(-500)))
                scores[j * VECS + v] = total
            target = total * load(uniforms + v * LANES)
            for j in range(chain.k - 1):
                labels = if_less(scores[j * VECS + v], target, labels + splat(1), labels)
            loglik = if_less(
                lane_numbers(), splat(chain.n - first), loglik + tops[v] + log2_of(total), loglik
            )
            store(drawn, labels)
            moved = less_mask(splat(0), vabs(labels - load(chain.labels + first)))
            while moved:
                lane, moved = lowest_bit(moved), moved & (moved - 1)
                row = first + lane
                if row < chain.n:
                    move_row(chain, row, <Py_ssize_t>chain.labels[row], -1, changes, <double*>gaps)
                    move_row(chain, row, <Py_ssize_t>drawn[lane], 1, changes, <double*>gaps)
                chain.labels[row] = drawn[lane]
        if block & 63 == 63 and should_stop(&worker.alone):
            return
    changes[chain.k * chain.n_sums] = wide_sum(loglik) / M_LOG2E


cdef inline double next_normal(Stream* stream) noexcept nogil:
    """Box and Muller's."""
    cdef double radius = sqrt(-2 * log(next_uniform(stream)))
    return radius * cos(2 * M_PI * next_uniform(stream))


cdef double next_gamma(Stream* stream, double shape) noexcept nogil:
    """Marsaglia and Tsang's (2000), which accepts 95% of its tries or more."""
    cdef double boost = 1, base, normal, cube = 1
    cdef int _
    if shape < 1:
        boost, shape = pow(next_uniform(stream), 1 / shape), shape + 1
    base = shape - 1.0 / 3
    for _ in range(1000):
        normal = next_normal(stream)
        cube = (1 + normal / sqrt(9 * base)) ** 3
        if cube > 0 and log(next_uniform(stream)) < normal**2 / 2 + base * (1 - cube + log(cube)):
            break
    return boost * base * cube


cdef bint draw_component(Chain* chain, Py_ssize_t j, Stream* stream, Team* team) noexcept nogil:
    """The factor is Bartlett's triangle times that of the posterior scatter."""
    cdef Py_ssize_t d = chain.d, a, b
    cdef const double* sums = chain.sums + j * chain.n_sums
    cdef double* mean = chain.draw + j * chain.n_sums + 1
    cdef double* factor = mean + d
    cdef double* scatter = chain.work
    cdef double* root = scatter + d * d
    cdef double* center = root + d * d  # the posterior's, from the anchor
    cdef double* offset = center + d  # the prior's
    cdef double count = sums[0] + chain.prior.mean_count, unused
    for a in range(d):
        offset[a] = chain.prior.mean[a] - chain.anchors[j * d + a]
        center[a] = (sums[1 + a] + chain.prior.mean_count * offset[a]) / count
        for b in range(a + 1):
            scatter[a * d + b] = scatter[b * d + a] = (
                chain.prior.scatter[a * d + b] + sums[1 + d + a * d + b]
                + chain.prior.mean_count * offset[a] * offset[b] - count * center[a] * center[b]
            )
    if not invert_root(scatter, d, root, &unused, team):
        return False
    chain.draw[j * chain.n_sums] = next_gamma(stream, chain.prior.concentration + sums[0])
    chain.peaks[j] = 0
    clear(factor, d * d)
    for a in range(d):
        for b in range(a):
            add_multiple(factor + a * d, next_normal(stream), root + b * d, b + 1)
        add_multiple(
            factor + a * d, sqrt(
                2 * next_gamma(stream, (chain.prior.dof + sums[0] - d + 1 + a) / 2)
            ),
            root + a * d, a + 1,
        )
        chain.peaks[j] += log(factor[a * (d + 1)] / sqrt(2 * M_PI))
        offset[a] = next_normal(stream) / sqrt(count) - dot(factor + a * d, offset, a)
        offset[a] /= factor[a * (d + 1)]
        mean[a] = chain.anchors[j * d + a] + (center[a] + offset[a])
    return True


cdef bint sweep(Chain* chain, Stream* stream, Team* team) noexcept nogil:
    """Draw the parameters, and then the labels. False if a scatter is singular."""
    cdef Py_ssize_t n_values = chain.k * chain.n_sums, j
    cdef double total = 0
    for j in range(chain.k):
        if not draw_component(chain, j, stream, team):
            return False
        total += chain.draw[j * chain.n_sums]
    for j in range(chain.k):
        chain.draw[j * chain.n_sums] /= total
        chain.peaks[j] = (chain.peaks[j] + log(chain.draw[j * chain.n_sums])) * M_LOG2E
    chain.key, chain.sums[n_values] = next_bits(stream), 0
    run_work(team, labels_task, chain, chain.n_stripes, chain.n * (n_values + 20.0))
    for j in range(chain.n_stripes):
        add_multiple(chain.sums, 1, chain.sums + (j + 1) * chain.stripe_pitch, n_values + 1)
    return True


cdef class ChainCall(Call):
    """Fills `draws`, by draw and component, and their log-likelihoods.

    `cells` holds the rows by column, padded with zeros to a multiple of 32.
    """

    cdef Chain chain
    cdef const int32_t[::1] start
    cdef double[:, :, ::1] draws
    cdef double[::1] logliks
    cdef Py_ssize_t burn_in
    cdef Stream stream
    cdef readonly bint is_singular
    cdef object inputs

    def __init__(self, cells, start, anchors, prior, burn_in, seed, number, draws, logliks):
        cdef Chain* chain = &self.chain
        self.inputs, self.start, self.draws, self.logliks = (
            cells, anchors, prior
        ), start, draws, logliks
        self.burn_in, self.stream = burn_in, open_stream(seed, number)
        chain.cells, chain.anchors = <const double*>address_of(cells), <const double*>address_of(
            anchors
        )
        chain.n, chain.pitch, chain.d, chain.k = len(start), cells.shape[1], len(cells), len(
            anchors
        )
        chain.prior = Prior(
            prior.concentration, prior.mean_count, prior.dof, <const double*>address_of(prior.mean),
            <const double*>address_of(prior.scatter),
        )
        chain.n_sums, chain.n_stripes = draws.shape[2], min(chain.n // 4096 + 1, <int>MOST_STRIPES)
        chain.stripe_pitch = chain.k * chain.n_sums + 16

    cdef bint run(self, Team* team) noexcept nogil:
        cdef Chain* chain = &self.chain
        cdef Py_ssize_t d = chain.d, k = chain.k, n_values = k * chain.n_sums, i
        cdef Arena arena = Arena(NULL, False)
        chain.labels = <double*>allocate_zeros(&arena, chain.pitch, sizeof(double))
        chain.sums = <double*>allocate_zeros(&arena, (chain.n_stripes + 1) * chain.stripe_pitch, 8)
        chain.draw = <double*>allocate(&arena, n_values + k + 2 * d * (d + 1), sizeof(double))
        chain.peaks, chain.work = chain.draw + n_values, chain.draw + n_values + k
        chain.scratch = <vec*>allocate(&arena, team.n_threads * VECS * (d + k), sizeof(vec))
        for i in range(0 if arena.failed else chain.n):
            chain.labels[i] = self.start[i]
            move_row(chain, i, self.start[i], 1, chain.sums, chain.work)
        for i in range(-self.burn_in, self.draws.shape[0]):
            if arena.failed or self.is_singular or should_stop(team):
                break
            self.is_singular = not sweep(chain, &self.stream, team)
            if i >= 0:
                memcpy(&self.draws[i, 0, 0], chain.draw, n_values * sizeof(double))
                self.logliks[i] = chain.sums[n_values]
            count_steps(team, 1)
        release(&arena)
        return not arena.failed
