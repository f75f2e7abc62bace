# The M-step of Celeux and Govaert (1995), Gaussian parsimonious clustering models.
#
# `solve` finds volumes and shapes for given scatters. Where the orientation is shared exactly if
# the shape is, it takes whole matrices. Otherwise axes are found first, and it takes the diagonals
# in those. What is iterated starts from the last step's answer, so the likelihood cannot fall.

from libc.math cimport INFINITY, M_LN2, NAN, exp, fabs, log, sqrt

from clusterx._kernels.elementary cimport log2_of
from clusterx._kernels.mixing.matrices cimport (
    Rotation, add_multiple, clear, diagonalize, dot, from_axes, invert_root, multiply, must_stop,
    rotate, rotate_rows, rotation_to, set_identity, to_axes,
)
from clusterx._kernels.mixing.model cimport (
    COLLAPSED, EMPTY, EQUAL, FITTED, IDENTITY, VARYING, Model, Parameters, Statistics, Status,
    copy_doubles, diagonal_step, new_doubles, shape_start,
)
from clusterx._kernels.runtime cimport Arena, Task, Team, Worker, run_work
from clusterx._kernels.vector cimport LANES, first_lanes, less_mask, load, splat, vec, wide_sum


cdef enum:
    MANY_FACTORS = 64

ctypedef struct Prior:  # normal-inverse-Wishart, as made-up rows of each component
    double count  # 0 for no prior
    const double* scatter  # of the model's size, to be multiplied by `factor`
    double factor
    double mean_count
    const double* mean
    double ridge

ctypedef struct Maximizer:
    const Model* model
    Prior prior
    Team* team
    Py_ssize_t most_rounds  # of an inner iteration
    double* counts
    double* scatters
    double* traces
    double* diagonals  # by component: those of the scatters, of the shapes, and their inverses
    double* spare  # one matrix

ctypedef struct Shapes:  # for `solve`
    bint is_full
    Py_ssize_t size
    const double* scatters
    double* shapes
    double* factors

ctypedef struct Each:  # for a task on each component
    const Maximizer* step
    Shapes shapes
    double* axes


cdef inline Maximizer new_maximizer(
    const Model* model, Prior prior, Py_ssize_t most_rounds, Team* team, Arena* arena
) noexcept nogil:
    return Maximizer(
        model, prior, team, most_rounds, new_doubles(arena, model.k),
        new_doubles(arena, model.k * model.size), new_doubles(arena, model.k),
        new_doubles(arena, 3 * model.k * model.d), new_doubles(arena, model.size),
    )


cdef inline void add_square(
    const Model* model, double* scatter, double factor, const double* gap
) noexcept nogil:
    cdef Py_ssize_t d = model.d, a, b
    for a in range(d):
        if not model.is_full:
            scatter[a] += factor * gap[a] * gap[a]
        for b in range(d if model.is_full else 0):
            scatter[a * d + b] += factor * (gap[a] * gap[b])


cdef inline void add_prior_scatter(
    Maximizer* step, double* scatter, const double* mean, double mean_count
) noexcept nogil:
    cdef Py_ssize_t column
    for column in range(step.model.d):
        step.diagonals[column] = mean[column] - step.prior.mean[column]
    add_multiple(scatter, step.prior.factor, step.prior.scatter, step.model.size)
    add_square(step.model, scatter, mean_count, step.diagonals)


cdef inline bint set_means(
    Maximizer* step, const Statistics* found, Parameters* new
) noexcept nogil:
    """And the proportions, and the counts and scatters to solve for. False if a count is 0."""
    cdef const Model* model = step.model
    cdef Prior prior = step.prior
    cdef Py_ssize_t d = model.d, j, column
    cdef double total = 0, count, pull
    cdef double* scatter
    for j in range(model.k + 1):
        total += found.counts[j]
        if not found.counts[j] >= 0 or (found.counts[j] + prior.count == 0 and j < model.k):
            return False
    if total == found.counts[model.k]:  # all is noise
        return False
    for j in range(model.k + 1):
        new.proportions[j] = found.counts[j] / total
    copy_doubles(new.means, found.means, model.k * d)
    copy_doubles(step.scatters, found.scatters, model.k * model.size)
    for j in range(model.k):
        count, scatter = found.counts[j], step.scatters + j * model.size
        step.counts[j] = count + prior.count
        for column in range(d if prior.ridge else 0):
            scatter[column * diagonal_step(model)] += prior.ridge * step.counts[j]
        if prior.count > 0:
            pull = prior.mean_count / (prior.mean_count + count) if prior.mean_count > 0 else 0
            add_prior_scatter(step, scatter, new.means + j * d, pull * count)
            add_multiple(new.means + j * d, -pull, step.diagonals, d)
    return True


cdef inline double log_product(const double* values, Py_ssize_t n) noexcept nogil:
    cdef vec logs = splat(0), value
    cdef double total = 0, product = 1
    cdef Py_ssize_t i = 0
    while i + LANES <= n and n >= MANY_FACTORS:
        value = load(values + i)
        if less_mask(splat(1e-300), value) & less_mask(value, splat(1e300)) != first_lanes(LANES):
            break
        logs, i = logs + log2_of(value), i + LANES
    for i in range(i, n):
        if 1e-100 < values[i] < 1e100 and 1e-200 < product < 1e200:
            product *= values[i]
        else:
            total, product = total + log(product), values[i]
            if not 1e-100 < product < 1e100:
                total, product = total + log(product), 1
    return total + log(product) + wide_sum(logs) * M_LN2


cdef inline double normalize(
    Py_ssize_t d, bint is_full, double* shape, double* factor, Team* team
) noexcept nogil:
    """Scale to determinant 1, and factor. Return the volume before, or 0 if it is singular."""
    cdef Py_ssize_t column
    cdef double log_determinant = 0, volume
    if is_full and not invert_root(shape, d, factor, &log_determinant, team):
        return 0
    if not is_full:
        log_determinant = log_product(shape, d)
    volume = exp(log_determinant / d)
    if not 0 < volume < INFINITY:
        return 0
    multiply(shape, 1 / volume, d * d if is_full else d)
    if is_full:
        multiply(factor, sqrt(volume), d * d)
    for column in range(0 if is_full else d):
        factor[column] = 1 / shape[column]
    return volume


cdef inline void run_each(
    const Maximizer* step, Task task, Shapes shapes, double* axes
) noexcept nogil:
    cdef Each each = Each(step, shapes, axes)
    cdef double work = shapes.size * (0.2 * step.model.d if shapes.is_full else 2)
    run_work(step.team, task, &each, step.model.k, step.model.k * work)


cdef inline void normalize_task(void* context, Py_ssize_t j, Worker* worker) noexcept nogil:
    cdef const Each* each = <Each*>context
    cdef Py_ssize_t d = each.step.model.d, start = j * each.shapes.size
    each.step.traces[j] = d * normalize(
        d, each.shapes.is_full, each.shapes.shapes + start, each.shapes.factors + start,
        &worker.alone,
    )


cdef inline bint normalize_each(const Maximizer* step, Shapes shapes) noexcept nogil:
    cdef Py_ssize_t j
    run_each(step, normalize_task, shapes, NULL)
    for j in range(step.model.k):
        if step.traces[j] == 0:
            return False
    return True


cdef inline const double* inverse_of(
    const Maximizer* step, bint is_full, const double* factor
) noexcept nogil:
    if not is_full:
        return factor
    from_axes(factor, NULL, step.model.d, step.spare, step.team)
    return step.spare


cdef inline bint fit_shapes(Maximizer* step, Shapes shapes, const double* volumes) noexcept nogil:
    """For given volumes. Set each trace of scatter x inverse shape."""
    cdef const Model* model = step.model
    cdef Py_ssize_t size = shapes.size, j
    cdef const double* inverse
    if model.shape == VARYING:
        copy_doubles(shapes.shapes, shapes.scatters, model.k * size)
        return normalize_each(step, shapes)
    for j in range(size):
        shapes.shapes[j] = 1 if model.shape == IDENTITY else 0
    for j in range(model.k if model.shape == EQUAL else 0):
        add_multiple(shapes.shapes, 1 / volumes[j], shapes.scatters + j * size, size)
    if normalize(model.d, shapes.is_full, shapes.shapes, shapes.factors, step.team) == 0:
        return False
    inverse = inverse_of(step, shapes.is_full, shapes.factors)
    for j in range(model.k):
        step.traces[j] = dot(inverse, shapes.scatters + j * size, size)
    return True


cdef inline double fit_volumes(const Maximizer* step, double* volumes) noexcept nogil:
    """Return the largest relative change, or NaN if a volume is not positive."""
    cdef const Model* model = step.model
    cdef double trace = 0, count = 0, change = 0, volume
    cdef Py_ssize_t j
    for j in range(model.k):
        trace, count = trace + step.traces[j], count + step.counts[j]
    for j in range(model.k):
        volume = trace / count if model.volume == EQUAL else step.traces[j] / step.counts[j]
        volume /= model.d
        if not 1e-300 < volume < INFINITY:
            return NAN
        change, volumes[j] = max(change, fabs(volumes[j] / volume - 1)), volume
    return change


cdef inline double solve(Maximizer* step, Shapes shapes, double* volumes) noexcept nogil:
    """Return as `fit_volumes` does. Only a shared shape with varying volumes needs iterating."""
    cdef bint is_coupled = step.model.shape == EQUAL and step.model.volume == VARYING
    cdef double change = NAN
    cdef Py_ssize_t _
    for _ in range(step.most_rounds if is_coupled else 1):
        change = fit_volumes(step, volumes) if fit_shapes(step, shapes, volumes) else NAN
        if not change > 1e-10:
            break
    return change


cdef inline double solve_diagonals(Maximizer* step, Parameters* new) noexcept nogil:
    cdef Py_ssize_t d = step.model.d, n_cells = step.model.k * d, j, axis
    cdef double* diagonals = step.diagonals
    for j in range(step.model.k):
        for axis in range(d):
            diagonals[j * d + axis] = max(step.scatters[j * d * d + axis * (d + 1)], 0)
    return solve(
        step, Shapes(False, d, diagonals, diagonals + n_cells, diagonals + 2 * n_cells), new.volumes
    )


cdef inline double turn_shared_axes(Maximizer* step, Parameters* new) noexcept nogil:
    """One sweep of plane rotations, each the best for the variances in hand. Return the gain.

    Turning by t changes the sum of the traces by x cos 2t + y sin 2t, less x.
    """
    cdef Py_ssize_t k = step.model.k, d = step.model.d, p, q, j
    cdef const double* inverses = step.diagonals + 2 * k * d
    cdef const double* scatter
    cdef double x, y, contrast, gain = 0
    cdef Rotation turn
    for p in range(d):
        for q in range(d if must_stop(k * d, step.team) else p + 1, d):
            x = y = 0
            for j in range(k):
                scatter = step.scatters + j * d * d
                contrast = (inverses[j * d + q] - inverses[j * d + p]) / new.volumes[j]
                x += contrast * (scatter[p * (d + 1)] - scatter[q * (d + 1)]) / 2
                y += contrast * scatter[p * d + q]
            if y == 0:
                continue
            turn = rotation_to(p, q, x, y)
            gain += fabs(y * turn.sine / turn.cosine)
            rotate_rows(turn, new.axes, d)
            for j in range(k):
                rotate(turn, step.scatters + j * d * d, d)
    return gain


cdef inline void to_axes_task(void* context, Py_ssize_t j, Worker* worker) noexcept nogil:
    """The shape is spare until it is made anew."""
    cdef const Each* each = <Each*>context
    cdef const Model* model = each.step.model
    cdef double* scatter = each.step.scatters + j * model.size
    cdef double* axes = each.axes + (model.orientation == VARYING) * j * model.size
    to_axes(axes, model.d, scatter, each.shapes.shapes + j * model.size, &worker.alone)
    if model.orientation == VARYING:
        diagonalize(scatter, axes, model.d, &worker.alone)


cdef inline void from_axes_task(void* context, Py_ssize_t j, Worker* worker) noexcept nogil:
    cdef const Each* each = <Each*>context
    cdef const Model* model = each.step.model
    from_axes(
        each.axes + (model.orientation == VARYING) * j * model.size,
        each.step.diagonals + (model.k + (model.shape == VARYING) * j) * model.d, model.d,
        each.shapes.shapes + j * model.size, &worker.alone,
    )


cdef inline bint solve_in_axes(
    Maximizer* step, Shapes whole, Parameters* new, bint is_first
) noexcept nogil:
    cdef const Model* model = step.model
    cdef bint is_shared = model.orientation == EQUAL, has_gained = is_shared
    cdef Py_ssize_t n_sweeps = 0, j
    cdef double count = 0, change
    for j in range(model.n_axes if is_first else 0):
        set_identity(new.axes + j * model.size, model.d)
    if is_first and is_shared:
        clear(step.spare, model.size)
        for j in range(model.k):
            add_multiple(step.spare, 1, step.scatters + j * model.size, model.size)
        diagonalize(step.spare, new.axes, model.d, step.team)
    for j in range(model.k):
        count += step.counts[j]
    run_each(step, to_axes_task, whole, new.axes)
    change = solve_diagonals(step, new)
    while has_gained and change == change and n_sweeps < step.most_rounds:
        has_gained = turn_shared_axes(step, new) > 1e-13 * count
        change, n_sweeps = solve_diagonals(step, new), n_sweeps + 1
    if change != change:
        return False
    run_each(step, from_axes_task, whole, new.axes)
    return normalize_each(step, whole)


cdef inline Status maximize(
    Maximizer* step, const Statistics* found, Parameters* new, bint is_first
) noexcept nogil:
    """Unless it is the first step, `new` holds the last one's answer."""
    cdef const Model* model = step.model
    cdef Shapes shapes = Shapes(model.is_full, model.size, step.scatters, new.shapes, new.factors)
    cdef double change
    cdef Py_ssize_t j
    if not set_means(step, found, new):
        return EMPTY
    for j in range(model.k if is_first else 0):
        new.volumes[j] = 1
    if model.n_axes > 0:
        return FITTED if solve_in_axes(step, shapes, new, is_first) else COLLAPSED
    change = solve(step, shapes, new.volumes)
    return FITTED if change == change else COLLAPSED


cdef inline double log_prior(Maximizer* step, const Parameters* parameters) noexcept nogil:
    """But for a constant."""
    cdef const Model* model = step.model
    cdef const double* inverse = NULL
    cdef double total = 0
    cdef Py_ssize_t j
    for j in range(model.k if step.prior.count > 0 else 0):
        if j < model.n_shapes:
            inverse = inverse_of(step, model.is_full, parameters.factors + shape_start(model, j))
        clear(step.scatters, model.size)
        add_prior_scatter(
            step, step.scatters, parameters.means + j * model.d, step.prior.mean_count
        )
        total += step.prior.count * model.d * log(parameters.volumes[j])
        total += dot(inverse, step.scatters, model.size) / parameters.volumes[j]
    return -total / 2
