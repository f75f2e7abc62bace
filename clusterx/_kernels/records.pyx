"""Quick constructors for named tuples and results, of which a small call makes about ten."""

from cpython.object cimport PyObject
from cpython.ref cimport Py_INCREF
from cpython.tuple cimport PyTuple_New, PyTuple_SET_ITEM
from numpy cimport import_array

from clusterx._kernels.plain cimport filled_result


cdef extern from "Python.h":
    ctypedef void* vectorcallfunc
    ctypedef struct PyTypeObject:
        vectorcallfunc tp_vectorcall
        object (*tp_call)(object, object, object)
        object (*tp_new)(PyTypeObject*, object, PyObject*)
    PyTypeObject PyTuple_Type, PyType_Type
    Py_ssize_t PyVectorcall_NARGS(size_t flags)

import_array()


cdef object constructed(kind, PyObject** given, Py_ssize_t n, PyObject* keywords):
    """By the class's own constructor, which also words any mistake."""
    names = () if keywords == NULL else <tuple>keywords
    return PyType_Type.tp_call(
        kind, tuple([<object>given[i] for i in range(n)]),
        {name: <object>given[n + i] for i, name in enumerate(names)},
    )


cdef object new_named_tuple(kind, PyObject** given, size_t flags, PyObject* keywords):
    cdef tuple fields = kind.__match_args__, names = () if keywords == NULL else <tuple>keywords
    cdef Py_ssize_t n = PyVectorcall_NARGS(flags), n_used = min(n, len(fields)), i
    cdef dict defaults = kind._field_defaults if n < len(fields) else None
    values = PyTuple_New(len(fields))
    for i in range(len(fields)):
        if i < n:
            value = <object>given[i]
        elif n_used - n < len(names) and names[n_used - n] is fields[i]:
            value, n_used = <object>given[n_used], n_used + 1
        elif fields[i] in defaults:
            value = defaults[fields[i]]
        else:
            return constructed(kind, given, n, keywords)
        Py_INCREF(value)
        PyTuple_SET_ITEM(values, i, value)
    if n_used < n + len(names):
        return constructed(kind, given, n, keywords)
    return PyTuple_Type.tp_new(<PyTypeObject*>kind, (values,), NULL)


cdef object new_dataclass(kind, PyObject** given, size_t flags, PyObject* keywords):
    cdef tuple fields = kind.__match_args__, names = () if keywords == NULL else <tuple>keywords
    cdef Py_ssize_t n = PyVectorcall_NARGS(flags)
    if n + len(names) != len(fields) or (names and names != fields[n:]):
        return constructed(kind, given, n, keywords)
    return filled_result(kind, fields, given)


def quick(type kind not None):
    """Decorate a named tuple, or a `Result` that has no checks of its own. Not inherited."""
    (<PyTypeObject*>kind).tp_vectorcall = (
        <vectorcallfunc>new_named_tuple if issubclass(kind, tuple)
        else <vectorcallfunc>new_dataclass
    )
    return kind
