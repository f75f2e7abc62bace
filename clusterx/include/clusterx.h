/* clusterx for compiled callers. docs/compiled.md is the manual.
 *
 * Call cx_import() once, with the GIL. No function of the table needs the GIL or takes it, and all
 * may run on many threads at once. Arrays are contiguous, by row, and the caller's own. */

#ifndef CLUSTERX_H
#define CLUSTERX_H

#include <Python.h>
#include <stddef.h>
#include <stdint.h>

/* The table only grows at its end, so a build works with every later release. */
#ifndef CX_API_VERSION
#define CX_API_VERSION 1
#endif

typedef enum {
    CX_OK,
    CX_BAD_ARGUMENT,
    CX_NOT_FINITE,
    CX_NO_MEMORY,
    CX_TOO_FEW_ROWS, /* distinct ones, for k */
    CX_SINGULAR
} cx_status;

typedef enum { CX_EUCLIDEAN, CX_SQEUCLIDEAN, CX_MANHATTAN, CX_CHEBYSHEV } cx_metric;

typedef enum {
    CX_SINGLE, CX_COMPLETE, CX_AVERAGE, CX_WEIGHTED, CX_WARD, CX_CENTROID, CX_MEDIAN
} cx_method;

typedef struct {
    const void *values;
    ptrdiff_t n_rows;
    ptrdiff_t n_columns;
    int is_float32; /* and otherwise float64 */
} cx_table;

/* As the keywords of clusterx.kmeans. */
typedef struct {
    const double *init;    /* k x d, or NULL for k-means++ */
    const double *weights; /* n, above 0, or NULL */
    int n_init;
    int refine;
    int max_iter;
    double tol;
    uint64_t seed;
} cx_kmeans_options;

typedef struct {
    double inertia;
    int n_iter;
    int converged;
} cx_kmeans_outcome;

typedef struct {
    const double *proportions; /* k */
    const double *means;       /* k x d */
    const double *covariances; /* k x d x d */
    ptrdiff_t k;
} cx_mixture;

/* Outputs that are void pointers have the table's precision. */
typedef struct {
    int version;

    const char *(*describe)(cx_status status);

    /* out: x's rows by y's. The tables have one precision. */
    cx_status (*distances)(cx_table x, cx_table y, cx_metric metric, void *out, int n_threads);

    /* centers: k x d. labels: n. squares, the squared distances: n, or NULL. */
    cx_status (*nearest_center)(cx_table x, const double *centers, ptrdiff_t k, int32_t *labels,
                                double *squares, int n_threads);

    cx_status (*kmeans)(cx_table x, ptrdiff_t k, const cx_kmeans_options *options, double *centers,
                        int32_t *labels, cx_kmeans_outcome *outcome, int n_threads);

    /* matrix: (n - 1) x 4, in SciPy's format. The last three methods are Euclidean only. */
    cx_status (*linkage)(cx_table x, cx_method method, cx_metric metric, double *matrix,
                         int n_threads);

    /* posteriors: n x k. log_densities: n. Any of the three outputs may be NULL. */
    cx_status (*e_step)(cx_table x, cx_mixture mixture, void *posteriors, void *log_densities,
                        double *loglik, int n_threads);
} cx_api;

/* NULL, with an exception set, if clusterx is missing or older than this header. */
static inline const cx_api *cx_import(void)
{
    const cx_api *api = NULL;
    PyObject *module = PyImport_ImportModule("clusterx.compiled");
    PyObject *capsule = module ? PyObject_CallMethod(module, "_table", "i", CX_API_VERSION) : NULL;
    if (capsule)
        api = (const cx_api *)PyCapsule_GetPointer(capsule, "clusterx.api");
    Py_XDECREF(capsule);
    Py_XDECREF(module);
    return api;
}

#endif
