/* Calls clusterx from C. It keeps the GIL, which would deadlock if the other threads needed it. */

#include "clusterx.h"

static const cx_api *cx;

/* The last merge's height, for each of n tables of float64 that lie end to end. */
static PyObject *top_heights(PyObject *module, PyObject *arguments)
{
    Py_buffer tables;
    Py_ssize_t n_rows, n_columns;
    int i, n;
    if (!PyArg_ParseTuple(arguments, "y*(inn)", &tables, &n, &n_rows, &n_columns))
        return NULL;
    double *matrices = PyMem_Calloc(n, 4 * n_rows * sizeof(double));
    PyObject *heights = matrices ? PyList_New(n) : PyErr_NoMemory();
    if (heights) {
#pragma omp parallel for num_threads(2)
        for (i = 0; i < n; i++) {
            cx_table x = {(double *)tables.buf + i * n_rows * n_columns, n_rows, n_columns, 0};
            double *matrix = matrices + 4 * n_rows * i;
            if (cx->linkage(x, CX_AVERAGE, CX_EUCLIDEAN, matrix, 1) != CX_OK)
                matrix[4 * n_rows - 6] = Py_NAN;
        }
        for (i = 0; i < n; i++)
            PyList_SET_ITEM(heights, i, PyFloat_FromDouble(matrices[4 * n_rows * (i + 1) - 6]));
    }
    PyMem_Free(matrices);
    PyBuffer_Release(&tables);
    return heights;
}

static PyMethodDef functions[] = {{"top_heights", top_heights, METH_VARARGS, NULL}, {NULL}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "in_c", NULL, -1, functions};

PyMODINIT_FUNC PyInit_in_c(void)
{
    cx = cx_import();
    PyObject *module = cx ? PyModule_Create(&definition) : NULL;
#ifdef Py_GIL_DISABLED
    if (module)
        PyUnstable_Module_SetGIL(module, Py_MOD_GIL_NOT_USED);
#endif
    return module;
}
