# Small symmetric matrices, row by row, so that the inner loops are vectorised.

from libc.math cimport fabs, log, sqrt
from libc.string cimport memset

from clusterx._kernels.runtime cimport Team, should_stop
from clusterx._kernels.vector cimport LANES, fmadd, load, splat, store


cdef enum:
    MOST_SWEEPS = 60
    SLOW_SIDE = 128  # from which a routine must look at the stop flag


cdef inline bint must_stop(Py_ssize_t d, Team* team) noexcept nogil:
    return d >= SLOW_SIDE and should_stop(team)


cdef inline void add_multiple(
    double* y, double factor, const double* x, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n // LANES):
        store(y + i * LANES, fmadd(splat(factor), load(x + i * LANES), load(y + i * LANES)))
    for i in range(n // LANES * LANES, n):
        y[i] += factor * x[i]


cdef inline void multiply(double* values, double factor, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        values[i] *= factor


cdef inline double dot(const double* x, const double* y, Py_ssize_t n) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t i
    for i in range(n):
        total += x[i] * y[i]
    return total


cdef inline void clear(double* values, Py_ssize_t n) noexcept nogil:
    memset(values, 0, n * sizeof(double))


cdef inline void set_identity(double* matrix, Py_ssize_t d) noexcept nogil:
    cdef Py_ssize_t i
    clear(matrix, d * d)
    for i in range(d):
        matrix[i * (d + 1)] = 1


cdef inline bint invert_root(
    const double* matrix, Py_ssize_t d, double* factor, double* log_determinant, Team* team
) noexcept nogil:
    """The inverse of the lower Cholesky factor. False if the matrix is singular within rounding.

    Elimination runs on the upper triangle, and on an identity that grows in the lower one.
    """
    cdef Py_ssize_t i, row
    cdef double* pivots
    cdef double pivot, ratio
    for i in range(d * d):
        factor[i] = matrix[i]
    for i in range(d):
        clear(factor + i * d, i)
    log_determinant[0] = 0
    for i in range(d):
        pivots, pivot = factor + i * d, factor[i * (d + 1)]
        if not pivot > 1e-14 * fabs(matrix[i * (d + 1)]) or must_stop(d, team):
            return False
        log_determinant[0] += log(pivot)
        pivots[i] = 1
        for row in range(i + 1, d):
            ratio = -pivots[row] / pivot
            add_multiple(factor + row * d, ratio, pivots, i + 1)
            add_multiple(factor + row * d + row, ratio, pivots + row, d - row)
        multiply(pivots, 1 / sqrt(pivot), i + 1)
        clear(pivots + i + 1, d - i - 1)
    return True


cdef inline void from_axes(
    const double* axes, const double* spreads, Py_ssize_t d, double* matrix, Team* team
) noexcept nogil:
    """The sum of spread x axis x axis'. `spreads` is NULL for ones."""
    cdef Py_ssize_t row, axis
    cdef double along
    for row in range(d):
        if must_stop(d, team):
            return
        clear(matrix + row * d, row + 1)
        for axis in range(d):
            along = axes[axis * d + row] * (1 if spreads == NULL else spreads[axis])
            if along != 0:
                add_multiple(matrix + row * d, along, axes + axis * d, row + 1)
        for axis in range(row):
            matrix[axis * d + row] = matrix[row * d + axis]


cdef inline void to_axes(
    const double* axes, Py_ssize_t d, double* matrix, double* spare, Team* team
) noexcept nogil:
    """matrix = axes x matrix x axes', as twice the transpose of a product."""
    cdef Py_ssize_t row, column, _
    for _ in range(2):
        clear(spare, d * d)
        for row in range(d):
            for column in range(0 if must_stop(d, team) else d):
                add_multiple(spare + row * d, axes[row * d + column], matrix + column * d, d)
        for row in range(d):
            for column in range(d):
                matrix[row * d + column] = spare[column * d + row]


ctypedef struct Rotation:  # of axes p and q: p becomes cosine p + sine q
    Py_ssize_t p
    Py_ssize_t q
    double cosine
    double sine


cdef inline Rotation rotation_to(Py_ssize_t p, Py_ssize_t q, double x, double y) noexcept nogil:
    """By half the angle of (x, y), which is not the origin."""
    cdef double unit = 1 / max(fabs(x), fabs(y))
    cdef double radius = sqrt((x * unit) * (x * unit) + (y * unit) * (y * unit))
    cdef double larger = sqrt(0.5 + 0.5 * fabs(x * unit) / radius)
    cdef double smaller = y * unit / (2 * radius * larger)
    if x >= 0:
        return Rotation(p, q, larger, smaller)
    return Rotation(p, q, smaller, larger)


cdef inline void rotate_rows(Rotation turn, double* matrix, Py_ssize_t d) noexcept nogil:
    cdef double* first = matrix + turn.p * d
    cdef double* second = matrix + turn.q * d
    cdef Py_ssize_t i
    for i in range(d):
        first[i], second[i] = (
            turn.cosine * first[i] + turn.sine * second[i],
            turn.cosine * second[i] - turn.sine * first[i],
        )


cdef inline void rotate(Rotation turn, double* matrix, Py_ssize_t d) noexcept nogil:
    cdef double* first = matrix + turn.p * d
    cdef double* second = matrix + turn.q * d
    cdef Py_ssize_t i
    rotate_rows(turn, matrix, d)
    first[turn.p], first[turn.q], second[turn.q] = (
        turn.cosine * first[turn.p] + turn.sine * first[turn.q],
        turn.cosine * first[turn.q] - turn.sine * first[turn.p],
        turn.cosine * second[turn.q] - turn.sine * second[turn.p],
    )
    second[turn.p] = first[turn.q]
    for i in range(d):
        matrix[i * d + turn.p], matrix[i * d + turn.q] = first[i], second[i]


cdef inline void diagonalize(double* matrix, double* axes, Py_ssize_t d, Team* team) noexcept nogil:
    """Jacobi's method, on a matrix that is given in `axes`. They end by falling eigenvalue.

    What remains off the diagonal changes eigenvalues by its square only.
    """
    cdef bint has_turned = True
    cdef Py_ssize_t n_sweeps = 0, p, q
    cdef double across, first, second
    cdef Rotation turn
    while has_turned and n_sweeps < MOST_SWEEPS:
        has_turned, n_sweeps = False, n_sweeps + 1
        for p in range(d):
            for q in range(d if must_stop(d, team) else p + 1, d):
                across, first, second = matrix[p * d + q], matrix[p * (d + 1)], matrix[q * (d + 1)]
                if first < second or (
                    fabs(across) > 1e-11 * sqrt(fabs(first)) * sqrt(fabs(second))
                ):
                    turn = rotation_to(p, q, first - second, 2 * across)
                    rotate(turn, matrix, d)
                    rotate_rows(turn, axes, d)
                    matrix[p * d + q] = matrix[q * d + p] = 0
                    has_turned = True
