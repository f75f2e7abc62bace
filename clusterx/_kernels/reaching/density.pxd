from libc.stdint cimport int32_t


ctypedef struct Density:  # a DBSCAN problem, by row
    double eps
    double least  # weight within eps, of a core row
    const double* weights  # or NULL
    char* is_core
    int32_t* labels  # first any number below n for each cluster, or -1
