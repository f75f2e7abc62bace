"""A real table, and the seeded generators that the benchmark uses."""

from clusterx.datasets.generators import bits, clustered, embeddings, gaussian
from clusterx.datasets.photographs import patches, pixels
from clusterx.datasets.tables import Dataset, iris

__all__ = ["Dataset", "bits", "clustered", "embeddings", "gaussian", "iris", "patches", "pixels"]
