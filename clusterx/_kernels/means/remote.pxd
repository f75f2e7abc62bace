# A fit whose rows lie on other machines. Each sums up its own rows as a table with a line per
# cluster, and Python merges the tables. Lloyd's rounds and the breaths then run here as ever, on
# a stand-in for the rows: each cluster's farthest one.
#
# A line holds the four columns below; the weight and the sums, as high parts and then as low parts;
# and the farthest row, in scaled units.

from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from clusterx._kernels.means.points cimport Row, Sum, add_to, row_at, value_at
from clusterx._kernels.means.state cimport Cluster, State, Tally


cdef enum:
    COUNT
    ERROR
    UTILITY
    FARTHEST
    TOTALS


cdef inline double* line_of(const State* state, double* table, Py_ssize_t j) noexcept nogil:
    return table + j * (TOTALS + 2 + 3 * state.rows.width)


cdef inline void add_sum(double* high, Py_ssize_t step, double term, double rest) noexcept nogil:
    cdef Sum total = Sum(high[0], high[step] + rest)
    add_to(&total, term)
    high[0], high[step] = total.high, total.low


cdef inline void write_lines(State* state, double* table) noexcept nogil:
    """Into zeros, after a search and a measurement."""
    cdef Py_ssize_t width = state.rows.width, padded = state.rows.padded, j, stripe, place, i
    cdef const double* sums
    cdef Cluster cluster
    cdef double* line
    cdef Row row
    for j in range(state.book.n):
        line, cluster = line_of(state, table, j), state.clusters[j]
        line[<int>COUNT], line[<int>ERROR], line[
            <int>FARTHEST
        ] = cluster.count, cluster.error, cluster.farthest
        line += TOTALS
        for stripe in range(state.n_stripes):
            place = stripe * state.stripe_places + j
            sums = state.sums + 2 * place * padded
            add_sum(
                line, width + 1, state.tallies[place].weight.high, state.tallies[place].weight.low
            )
            for i in range(width):
                add_sum(line + 1 + i, width + 1, sums[i], sums[padded + i])
        if cluster.farthest > 0:
            row = row_at(state.rows, cluster.farthest_row, state.scratches.tile.scratch)
            for i in range(width):
                line[2 * width + 2 + i] = value_at(&row, i)


cdef inline bint search_remotely(State* state) noexcept nogil:
    """Return whether any sum has changed."""
    cdef Py_ssize_t width = state.rows.width, padded = state.rows.padded, j, i
    cdef bint has_changed = state.problem.ask(state, False)
    cdef double* farthest = <double*>state.rows.values
    cdef const double* line
    memset(state.sums, 0, state.capacity * 2 * padded * sizeof(double))
    for j in range(state.book.n):
        line = line_of(state, state.problem.table, j)
        state.clusters[j].count = <int64_t>line[<int>COUNT]
        line += TOTALS
        state.tallies[j] = Tally(Sum(line[0], line[width + 1]), state.clusters[j].count, True)
        memcpy(state.sums + 2 * j * padded, line + 1, width * sizeof(double))
        memcpy(state.sums + (2 * j + 1) * padded, line + width + 2, width * sizeof(double))
        for i in range(width):
            farthest[j * width + i] = line[2 * width + 2 + i] / state.rows.scale
    state.is_measured = False
    return has_changed


cdef inline double total_remotely(State* state, bint of_utility) noexcept nogil:
    """The errors came with the last search."""
    cdef const double* line
    cdef Cluster* cluster
    cdef double total = 0
    cdef Py_ssize_t j
    if of_utility:
        state.problem.ask(state, True)
    for j in range(state.book.n):
        line, cluster = line_of(state, state.problem.table, j), state.clusters + j
        cluster.error = line[<int>UTILITY if of_utility else <int>ERROR]
        cluster.farthest, cluster.farthest_row = line[<int>FARTHEST], j
        total += cluster.error
    return total
