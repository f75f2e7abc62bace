"""Estimators with scikit-learn's parameters and attributes. docs/sklearn.md has the differences."""

from clusterx._base.extras import require

require("sklearn", "sklearn", "clusterx.sklearn")

from clusterx.sklearn._centroid import NearestCentroid  # noqa: E402
from clusterx.sklearn._dbscan import DBSCAN  # noqa: E402
from clusterx.sklearn._hdbscan import HDBSCAN  # noqa: E402
from clusterx.sklearn._hierarchy import AgglomerativeClustering, Birch  # noqa: E402
from clusterx.sklearn._kmeans import BisectingKMeans, KMeans  # noqa: E402
from clusterx.sklearn._kmedoids import KMedoids  # noqa: E402
from clusterx.sklearn._minibatch import MiniBatchKMeans  # noqa: E402
from clusterx.sklearn._mixture import GaussianMixture  # noqa: E402
from clusterx.sklearn._neighbors import KNeighborsClassifier  # noqa: E402
from clusterx.sklearn._optics import OPTICS  # noqa: E402

__all__ = [
    "DBSCAN",
    "HDBSCAN",
    "OPTICS",
    "AgglomerativeClustering",
    "Birch",
    "BisectingKMeans",
    "GaussianMixture",
    "KMeans",
    "KMedoids",
    "KNeighborsClassifier",
    "MiniBatchKMeans",
    "NearestCentroid",
]
