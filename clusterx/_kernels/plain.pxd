# Small, plain arrays and results, for calls whose general path would outlast their work.
#
# Such a call returns None for whatever it does not take, faults included, which the general path
# then words. Both paths run the same kernels, so their results are the same.
# A module that uses this must call `import_array`.

from cpython.dict cimport PyDict_SetItem
from cpython.object cimport PyObject, PyTypeObject
from cpython.sequence cimport PySequence_Fast_ITEMS
from libc.math cimport INFINITY
from numpy cimport (
    NPY_ARRAY_WRITEABLE, NPY_FLOAT32, NPY_FLOAT64, PyArray_CheckExact, PyArray_CLEARFLAGS,
    PyArray_DATA, PyArray_DIMS, PyArray_EMPTY, PyArray_ISBEHAVED_RO, PyArray_NDIM, PyArray_STRIDES,
    PyArray_TYPE, PyArray_ZEROS, ndarray, npy_intp,
)

from clusterx._kernels.entries cimport Dense, Extent, FindExtent
from clusterx._kernels.runtime cimport MOST_THREADS, Arena, Signals, Team, allocate


cdef extern from "Python.h":
    object PyType_GenericAlloc(PyTypeObject* kind, Py_ssize_t n_items)
    object PyObject_GenericGetDict(object instance, void* context)

cdef enum:
    MOST_VALUES = 1 << 19

ctypedef struct View:
    Dense rows  # n is 0 if the array is not taken
    Py_ssize_t row_step
    Py_ssize_t column_step
    bint is_ready  # to be read in place

ctypedef struct Alone:  # a call on this thread, too short to poll
    Signals signals
    Team team
    Arena arena


cdef inline void begin_alone(Alone* call) noexcept nogil:
    call.signals = Signals(0, 0, 0, NULL, False)
    call.team, call.arena = Team(1, False, &call.signals), Arena(NULL, False)


cdef inline bint is_thread_count(n_threads):
    return n_threads is None or type(n_threads) is int and 1 <= n_threads <= MOST_THREADS


cdef inline View view_of(array) noexcept:
    cdef View view = View(Dense(NULL, 0, 0, False, 0), 0, 0, False)
    cdef const npy_intp* shape
    cdef const npy_intp* strides
    cdef bint is_float32
    if not PyArray_CheckExact(array) or PyArray_NDIM(<ndarray>array) != 2:
        return view
    is_float32 = PyArray_TYPE(<ndarray>array) == NPY_FLOAT32
    shape, strides = PyArray_DIMS(<ndarray>array), PyArray_STRIDES(<ndarray>array)
    if (
        (is_float32 or PyArray_TYPE(<ndarray>array) == NPY_FLOAT64)
        and PyArray_ISBEHAVED_RO(<ndarray>array) and 0 < shape[0] * shape[1] <= MOST_VALUES
        and (strides[0] | strides[1]) & (3 if is_float32 else 7) == 0
    ):
        view.rows = Dense(PyArray_DATA(<ndarray>array), shape[0], shape[1], is_float32, 0)
        view.row_step = strides[0] >> (3 - is_float32)
        view.column_step = strides[1] >> (3 - is_float32)
        view.is_ready = (
            (view.row_step == shape[1] or shape[0] == 1)
            and (view.column_step == 1 or shape[1] == 1)
        )
    return view


cdef inline Dense copied_to(View view, void* copy) noexcept nogil:
    cdef Dense rows = view.rows
    cdef Py_ssize_t row, column, cell
    for row in range(0 if copy == NULL else rows.n):
        for column in range(rows.width):
            cell = row * view.row_step + column * view.column_step
            if rows.is_float32:
                (<float*>copy)[row * rows.width + column] = (<const float*>rows.values)[cell]
            else:
                (<double*>copy)[row * rows.width + column] = (<const double*>rows.values)[cell]
    rows.values = copy
    return rows


cdef inline Dense in_order(View view, Arena* arena) noexcept nogil:
    cdef Dense rows = view.rows
    if view.is_ready:
        return rows
    return copied_to(view, allocate(arena, rows.n * rows.width, 4 if rows.is_float32 else 8))


cdef inline bint is_finite(
    Dense* rows, FindExtent find_extent, Alone* call, Extent* extent
) noexcept nogil:
    """Also set the rows' largest magnitude."""
    if call.arena.failed or not find_extent(rows.values, rows.n * rows.width, &call.team, extent):
        return False
    rows.largest = extent.largest
    return extent.largest < INFINITY and not extent.has_nan


cdef inline ndarray new_array(Py_ssize_t n_rows, Py_ssize_t width, int kind):
    """Of one dimension if the width is negative."""
    cdef npy_intp[2] shape = [n_rows, width]
    return PyArray_EMPTY(1 + (width >= 0), shape, kind, False)


cdef inline ndarray new_zeros(npy_intp n, int kind):
    return PyArray_ZEROS(1, &n, kind, False)


cdef inline int kind_of(Dense rows) noexcept:
    return NPY_FLOAT32 if rows.is_float32 else NPY_FLOAT64


cdef inline void freeze_array(value) noexcept:
    if isinstance(value, ndarray):
        PyArray_CLEARFLAGS(<ndarray>value, NPY_ARRAY_WRITEABLE)


cdef inline object filled_result(kind, tuple fields, PyObject** values):
    """A frozen dataclass from all its fields, without any checks of its own."""
    cdef Py_ssize_t i
    result = PyType_GenericAlloc(<PyTypeObject*>kind, 0)
    own = PyObject_GenericGetDict(result, NULL)
    for i in range(len(fields)):
        freeze_array(<object>values[i])
        PyDict_SetItem(own, fields[i], <object>values[i])
    return result


cdef inline object new_result(kind, tuple values):
    cdef tuple fields = kind.__match_args__
    if len(values) != len(fields):
        raise TypeError(f"{kind.__name__} has {len(fields)} fields")
    return filled_result(kind, fields, PySequence_Fast_ITEMS(values))
