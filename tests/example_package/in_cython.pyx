# cython: boundscheck=False, wraparound=False, freethreading_compatible=True
"""Calls clusterx on each table of a stack, from this package's own threads."""

from clusterx_api cimport (
    CX_OK, cx_api, cx_import, cx_kmeans_options, cx_kmeans_outcome, cx_method, cx_metric,
    cx_mixture, cx_status, cx_table,
)
from cython cimport floating
from cython.parallel cimport prange
from libc.stdint cimport int32_t

import numpy as np

cdef const cx_api* cx = cx_import()


cdef cx_table table_at(const floating[:, :, ::1] stack, Py_ssize_t i) noexcept nogil:
    return cx_table(&stack[i, 0, 0], stack.shape[1], stack.shape[2], floating is float)


cdef int check(cx_status status) except -1 nogil:
    if status != CX_OK:
        with gil:
            raise ValueError(cx.describe(status).decode())
    return 0


def distances(const floating[:, :, ::1] stack, cx_metric metric):
    """From each table's rows to the first table's."""
    cdef Py_ssize_t i, n = stack.shape[1]
    cdef floating[:, :, ::1] out = np.empty((len(stack), n, n), np.asarray(stack).dtype)
    for i in prange(stack.shape[0], nogil=True):
        check(cx.distances(table_at(stack, i), table_at(stack, 0), metric, &out[i, 0, 0], 1))
    return np.asarray(out)


def nearest(const floating[:, :, ::1] stack, const double[:, ::1] centers):
    cdef Py_ssize_t i, k = centers.shape[0]
    cdef int32_t[:, ::1] labels = np.empty((len(stack), stack.shape[1]), np.int32)
    cdef double[:, ::1] squares = np.empty_like(labels, float)
    for i in prange(stack.shape[0], nogil=True):
        check(
            cx.nearest_center(
                table_at(stack, i), &centers[0, 0], k, &labels[i, 0], &squares[i, 0], 1
            )
        )
    return np.asarray(labels), np.asarray(squares)


def kmeans(const floating[:, :, ::1] stack, Py_ssize_t k, const double[::1] weights, int n_threads):
    cdef Py_ssize_t i
    cdef cx_kmeans_options options = cx_kmeans_options(
        init=NULL, weights=&weights[0], n_init=2, refine=True, max_iter=1000, tol=1e-7, seed=7
    )
    cdef double[:, :, ::1] centers = np.empty((len(stack), k, stack.shape[2]))
    cdef int32_t[:, ::1] labels = np.empty((len(stack), stack.shape[1]), np.int32)
    cdef cx_kmeans_outcome[::1] outcomes = np.empty(len(stack), "f8,i4,i4")
    for i in prange(stack.shape[0], nogil=True):
        check(
            cx.kmeans(
                table_at(stack, i), k, &options, &centers[i, 0, 0], &labels[i, 0], &outcomes[i],
                n_threads
            )
        )
    return np.asarray(centers), np.asarray(labels), outcomes.base.tolist()


def linkage(const floating[:, :, ::1] stack, cx_method method, cx_metric metric):
    cdef Py_ssize_t i
    cdef double[:, :, ::1] matrices = np.empty((len(stack), stack.shape[1] - 1, 4))
    for i in prange(stack.shape[0], nogil=True):
        check(cx.linkage(table_at(stack, i), method, metric, &matrices[i, 0, 0], 1))
    return np.asarray(matrices)


def e_step(
    const floating[:, :, ::1] stack, const double[::1] proportions, const double[:, ::1] means,
    const double[:, :, ::1] covariances,
):
    cdef Py_ssize_t i, k = means.shape[0]
    cdef cx_mixture mixture = cx_mixture(&proportions[0], &means[0, 0], &covariances[0, 0, 0], k)
    cdef floating[:, :, ::1] posteriors = np.empty(
        (len(stack), stack.shape[1], k), np.asarray(stack).dtype
    )
    cdef double[::1] logliks = np.empty(len(stack))
    for i in prange(stack.shape[0], nogil=True):
        check(cx.e_step(table_at(stack, i), mixture, &posteriors[i, 0, 0], NULL, &logliks[i], 1))
    return np.asarray(posteriors), np.asarray(logliks)
