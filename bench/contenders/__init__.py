"""Who races. A contender takes a workload's inputs and settings, and a seed.

Its imports are inside it, so that each process loads one library only; the first, untimed call
pays for them.
"""

from bench.contenders import (
    baselines,
    batches,
    classical,
    density,
    distances,
    kmeans,
    linkage,
    medoids,
    mixtures,
    validation,
)
from bench.contenders.registry import CONTENDERS, OURS, OURS_ALONE, Contender, UnsupportedError

__all__ = [
    "CONTENDERS",
    "OURS",
    "OURS_ALONE",
    "Contender",
    "UnsupportedError",
    "baselines",
    "batches",
    "classical",
    "density",
    "distances",
    "kmeans",
    "linkage",
    "medoids",
    "mixtures",
    "validation",
]
