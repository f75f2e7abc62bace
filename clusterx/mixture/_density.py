"""A fitted mixture as the kernels evaluate it."""

from typing import NamedTuple, Self

import numpy as np

from clusterx import _kernels
from clusterx._base.job import Job
from clusterx._base.types import Array
from clusterx._kernels.records import quick
from clusterx.mixture import _models
from clusterx.mixture._fitting import Cell, Outputs, Problem, round_cost
from clusterx.mixture._space import Space


@quick
class Density(NamedTuple):
    """In the units of its space. A covariance is a volume times a shape."""

    model: str
    space: Space
    noise_log_density: float | None
    proportions: Array  # the noise's is last
    volumes: Array
    means: Array
    shapes: Array  # one or k; matrices, or their diagonals
    factors: Array  # their inverse Cholesky factors, or the inverses of diagonals

    @classmethod
    def of(cls, problem: Problem, cell: Cell) -> Self:
        kernel = _kernels.load("mixture", 8)
        parts = kernel.parts_of(cell.letters, cell.k, problem.d, cell.parameters)
        return cls(cell.model, problem.sample.space, problem.plan.noise_log_density, *parts)

    @classmethod
    def of_whitenings(
        cls, model: str, space: Space, proportions: Array, means: Array, roots: Array
    ) -> Self:
        """From each covariance's inverse Cholesky factor, or its diagonal. It has no shapes."""
        is_full = roots.ndim == 3
        sizes = np.exp(np.log(roots.diagonal(0, 1, 2) if is_full else roots).mean(axis=1))
        factors = roots / sizes[:, None, None] if is_full else (roots / sizes[:, None]) ** 2
        factors = factors[: _models.count_shapes(model, len(means))]
        return cls(
            model,
            space,
            None,
            np.append(proportions, [0.0]).astype(float),
            sizes**-2,
            means,
            factors,
            factors,
        )

    def whitenings(self) -> Array:
        """The reverse, in the table's units."""
        sizes = self.space.scale / np.sqrt(self.volumes)
        if self.factors.ndim == 3:
            return np.tril(self.factors) * sizes[:, None, None]
        return np.asarray(np.sqrt(self.factors) * sizes[:, None])

    def in_order(self, spreads: Array) -> Self:
        """By the means' first column, or where those are equal but for rounding, the next."""
        order = np.lexsort(np.round(self.means / spreads, 3).T[::-1])
        by_shape = order if len(self.shapes) > 1 else slice(None)
        return self._replace(
            proportions=np.append(self.proportions[order], self.proportions[-1]),
            volumes=self.volumes[order],
            means=self.means[order],
            shapes=self.shapes[by_shape],
            factors=self.factors[by_shape],
        )

    def evaluate(self, values: Array, outputs: Outputs, job: Job) -> None:
        k, d = self.means.shape
        _kernels.load("mixture", 8).assign(
            self.space.rows_of(values),
            _models.letters_of(self.model),
            k,
            self.noise_log_density,
            np.concatenate([part.ravel() for part in self[3:]]),
            outputs,
            self.space.log_unit,
            job.sized(round_cost(self.model, k, len(values), d)),
        )

    def covariance(self, component: int) -> Array:
        """Among all the table's columns, in its units."""
        space, shape = self.space, self.shapes[component % len(self.shapes)]
        inner = self.volumes[component] * (shape if shape.ndim == 2 else np.diag(shape))
        return space.covariances_in_table(inner)

    def deviations(self, component: int, normals: Array) -> Array:
        """From standard normal rows."""
        factor = self.factors[component % len(self.factors)]
        shaped = (
            normals @ np.linalg.inv(factor).T if factor.ndim == 2 else normals / np.sqrt(factor)
        )
        deviations: Array = shaped * np.sqrt(self.volumes[component])
        return deviations
