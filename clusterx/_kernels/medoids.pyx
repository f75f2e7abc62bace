"""k-medoids: the Python entry point. The design is in swapping/__init__.pxd."""

from libc.stdint cimport int64_t

from clusterx._kernels.arrays cimport address_of, int32s, int64s
from clusterx._kernels.pairs cimport pairs_of
from clusterx._kernels.runtime cimport Call, Team
from clusterx._kernels.swapping cimport methods
from clusterx._kernels.swapping.methods cimport Best, Plan, fit_medoids
from clusterx._kernels.swapping.state cimport State


cdef dict METHODS = {
    "fasterpam": methods.FASTER_PAM,
    "pam": methods.PAM,
    "clara": methods.CLARA,
    "clarans": methods.CLARANS,
}


cdef class MedoidsCall(Call):
    """Fills `medoids` and `labels`, from two sources of the same finite float64 distances."""

    cdef State state
    cdef Plan plan
    cdef Best best
    cdef object inputs

    def __init__(self, source, second_source, weights, plan, medoids, labels):
        self.inputs = source, second_source, weights, plan, medoids, labels
        self.state.pairs, self.state.to_medoids = pairs_of(source), pairs_of(second_source)
        self.state.row_weights = <const double*>address_of(weights)
        self.best.medoids, self.best.labels = int64s(medoids), int32s(labels)
        self.plan = Plan(
            METHODS[plan.method], len(medoids), <const int64_t*>address_of(plan.given),
            plan.builds, plan.n_starts, plan.size, plan.max_iter, plan.seed,
        )

    cdef bint run(self, Team* team) noexcept nogil:
        return fit_medoids(&self.state, &self.plan, team, &self.best)

    def outcome(self):
        """The cost, the rounds, whether they converged, and 0 or the too few distinct rows."""
        self.check()
        ending = self.best.ending
        return self.best.cost, ending.n_iter, ending.converged, self.best.n_distinct
