# A covariance is a volume times a shape of determinant 1, which includes its orientation.

from libc.stdint cimport int64_t
from libc.string cimport memcpy

from clusterx._kernels.runtime cimport Arena, allocate_zeros


cdef enum Letter:
    IDENTITY
    EQUAL
    VARYING

cdef enum Status:
    FITTED
    EMPTY  # a component lost all its rows
    COLLAPSED
    STOPPED
    NO_MEMORY

# What is asked of rows on other machines. The answer is the two first of `Totals`, then any
# `Statistics`; or for PAIRS, the pairs of each `Vote`.
cdef enum Question:
    START
    MOMENTS
    TOTALS
    PAIRS

ctypedef struct Rows:
    const char* values
    Py_ssize_t n
    Py_ssize_t width
    bint is_float32
    const int64_t* columns  # the model's, in rising order
    double scale
    const double* origin  # by column of the table. A value counts as value x scale - origin.
    const double* weights  # or NULL
    double total_weight
    # For rows on other machines, or NULL. It returns the merged answer, or NULL if stopped.
    const double* (*ask)(const void* sweep, Question question) noexcept nogil
    void* asked
    bint is_by_column  # only for the covariance of all columns

ctypedef struct Model:
    Py_ssize_t k
    Py_ssize_t d
    Letter volume
    Letter shape
    Letter orientation
    bint has_noise
    double noise_log_density
    bint is_full  # matrices are d x d, and otherwise diagonals
    Py_ssize_t size  # of one
    Py_ssize_t n_shapes  # 1 or k
    Py_ssize_t n_axes  # sets of them; 0 where the orientation needs no solving for

ctypedef struct Parameters:  # one array, in this order
    double* proportions  # the noise's is last
    double* volumes
    double* means
    double* shapes
    double* factors  # of each shape: its inverse Cholesky factor, or the inverse of its diagonal
    double* axes  # one to a row
    Py_ssize_t n_values

ctypedef struct Statistics:  # one array, in this order
    double* counts  # the noise's is last
    double* means
    double* scatters  # about those
    Py_ssize_t n_values


cdef inline Model model_of(
    Py_ssize_t k, Py_ssize_t d, Letter volume, Letter shape, Letter orientation
) noexcept nogil:
    cdef bint is_full = orientation != IDENTITY
    return Model(
        k, d, volume, shape, orientation, False, 0, is_full, d * d if is_full else d,
        k if shape == VARYING or orientation == VARYING else 1,
        0 if not is_full or shape == orientation else k if orientation == VARYING else 1,
    )


cdef inline Py_ssize_t count_parameters(const Model* model) noexcept nogil:
    return 1 + model.k * (2 + model.d) + (2 * model.n_shapes + model.n_axes) * model.size


cdef inline Parameters parameters_in(const Model* model, double* values) noexcept nogil:
    cdef double* means = values + 2 * model.k + 1
    cdef double* shapes = means + model.k * model.d
    cdef Py_ssize_t n_cells = model.n_shapes * model.size
    return Parameters(
        values, values + model.k + 1, means, shapes, shapes + n_cells, shapes + 2 * n_cells,
        count_parameters(model),
    )


cdef inline double* new_doubles(Arena* arena, Py_ssize_t n) noexcept nogil:
    return <double*>allocate_zeros(arena, n, sizeof(double))


cdef inline void copy_doubles(double* target, const double* values, Py_ssize_t n) noexcept nogil:
    memcpy(target, values, n * sizeof(double))


cdef inline Statistics new_statistics(const Model* model, Arena* arena) noexcept nogil:
    cdef Py_ssize_t n_values = 1 + model.k * (1 + model.d + model.size)
    cdef double* values = new_doubles(arena, n_values)
    return Statistics(values, values + model.k + 1, values + 1 + model.k * (1 + model.d), n_values)


cdef inline Py_ssize_t shape_start(const Model* model, Py_ssize_t component) noexcept nogil:
    return component * model.size if model.n_shapes > 1 else 0


cdef inline Py_ssize_t diagonal_step(const Model* model) noexcept nogil:
    return model.d + 1 if model.is_full else 1
