"""A table as the k-means kernels read it."""

from typing import NamedTuple

import numpy as np

from clusterx import _kernels
from clusterx._base.cells import FLOAT64, is_memory_map, is_ready
from clusterx._base.directions import row_lengths
from clusterx._base.gate import Table, magnitudes
from clusterx._base.job import Job
from clusterx._base.scales import power_of_two
from clusterx._base.sparse import columns_in_use
from clusterx._base.types import Array, Labels
from clusterx._kernels.records import quick

MAX_ROWS = 2**31 - 128
_TOP_EXPONENT = 44  # of the largest scaled value: squares and their sums then fit in float32
_LIGHTEST = 1e-200  # weight, relative to the heaviest
_SMALL_MAP_BYTES = 1 << 16


@quick
class Source(NamedTuple):
    """Rows in scaled units: times `scale`, or for cosine each times its factor."""

    values: Array
    n_rows: int
    width: int
    scale: float
    factors: Array | None
    needs_converting: bool = False
    is_memory_map: bool = False
    indices: Array | None = None  # of sparse rows
    offsets: Array | None = None
    columns: Array | None = None  # those that sparse rows and their centres use
    subset: Array | None = None  # the rows of positive weight, if not all
    weights: Array | None = None  # times `weight_scale`
    weight_scale: float = 1.0
    heaviest: float = 1.0

    @property
    def row_cost(self) -> float:
        """Multiply-adds for one distance."""
        return self.width if self.offsets is None else len(self.values) / self.n_rows

    def scaled(self, centers: Array) -> Array:
        """Centres in the kernel's columns and units."""
        if self.columns is not None:
            centers = centers.take(self.columns, axis=1)
        scaled: Array = np.multiply(centers, self.scale, dtype=FLOAT64, order="C")
        return scaled

    def in_table_units(self, inertia: float) -> float:
        return inertia / self.scale / self.scale / self.weight_scale

    def unscaled(self, centers: Array, table: Table) -> Array:
        """The reverse, in the table's precision."""
        centers *= 1 / self.scale
        if self.columns is None:
            return centers.astype(table.dtype, copy=False)
        full = np.zeros((len(centers), table.width), table.dtype)
        full[:, self.columns] = centers
        return full


def scales_for(largest: Array) -> Array:
    """Those that `open_source` gives tables with these largest magnitudes."""
    scales: Array = np.ldexp(1.0, np.minimum(_TOP_EXPONENT - np.frexp(largest)[1], 1000))
    return scales


def open_source(table: Table, k: int, is_cosine: bool, centers: Array | None, job: Job) -> Source:
    """The rows, to be compared with `k` centres: `centers`, if they are known yet."""
    n_rows, width = table.values.shape
    if n_rows > MAX_ROWS:
        raise ValueError(f"{table.name} has {n_rows:,} rows, and the limit is {MAX_ROWS:,}")
    if is_cosine:
        scale, factors = 1.0, _inverse_lengths(table, job)
    else:
        largest = table.largest
        if centers is not None:
            largest = max(largest, magnitudes(centers, job)[1])
        scale, factors = power_of_two(largest, _TOP_EXPONENT), None

    rows = table.values
    if not table.is_sparse:
        converts = not is_ready(rows, table.dtype)
        is_map = converts or (rows.nbytes > _SMALL_MAP_BYTES and is_memory_map(rows))
        return Source(rows, n_rows, width, scale, factors, converts, is_map)
    columns = None
    if width * k > len(rows.values):  # centres are dense, so unused columns would cost dearly
        of_centers = [] if centers is None else [np.flatnonzero(centers.any(axis=0))]
        columns = columns_in_use(width, rows.indices, *of_centers)
        columns = columns if len(columns) < 0.8 * width else None
    if columns is not None:
        rows = rows.in_columns(columns)
    source = Source(rows.values, n_rows, rows.width, scale, factors)
    return source._replace(indices=rows.indices, offsets=rows.offsets, columns=columns)


def _inverse_lengths(table: Table, job: Job) -> Array:
    lengths = row_lengths(table, job)
    if not 1e-300 < lengths.min() <= lengths.max() < 1e300:
        row = np.argmax((lengths <= 1e-300) | (lengths >= 1e300))
        raise ValueError(
            f"row {row} of {table.name} has length {lengths[row]:g}, outside 1e-300 to 1e300"
        )
    return np.reciprocal(lengths, out=lengths)


def weighted(source: Source, weights: Array) -> Source:
    """Rows of weight 0 are left out altogether, so that they cannot influence anything."""
    heaviest = float(weights.max())
    subset, factors = None, source.factors
    if not weights.all():
        subset = np.flatnonzero(weights).astype(np.int64, copy=False)
        weights, factors = weights[subset], None if factors is None else factors[subset]
    if weights.min() < _LIGHTEST * heaviest:
        raise ValueError(f"weights must be 0 or at least {_LIGHTEST:g} of the largest")
    scale = power_of_two(heaviest, 0)
    return source._replace(
        n_rows=len(weights),
        factors=factors,
        subset=subset,
        weights=weights * scale,
        weight_scale=scale,
        heaviest=heaviest * scale,
    )


def nearest_centers(source: Source, scaled_centers: Array, job: Job) -> Labels:
    labels = np.empty(source.n_rows, np.int32)
    job.sized(source.n_rows * (len(scaled_centers) + 16) * (source.row_cost + 4))
    _kernels.load("kmeans", 4).predict(source, scaled_centers, labels, job)
    return labels


def squares_to(source: Source, scaled_centers: Array, labels: Labels, job: Job) -> Array:
    """From each row to its label's centre, in scaled units."""
    squares = np.empty(source.n_rows)
    job.sized(source.n_rows * (8 * source.row_cost + 30))
    _kernels.load("kmeans", 4).squares_to(source, scaled_centers, labels, squares, job)
    return squares


def assigned(table: Table, centers: Array, weights: Array | None, job: Job) -> tuple[Labels, float]:
    """Each row's nearest centre, and the inertia."""
    source = open_source(table, len(centers), False, centers, job)
    labels = nearest_centers(source, scaled := source.scaled(centers), job)
    squares = squares_to(source, scaled, labels, job)
    unit = 1.0 if weights is None else power_of_two(float(weights.max()), 0)
    total = float((squares if weights is None else squares * (weights * unit)).sum())
    return labels, total / source.scale / source.scale / unit
