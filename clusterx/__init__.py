"""Exact, fast classical clustering."""

from clusterx import batch, datasets
from clusterx._base.config import show_config
from clusterx._base.result import Clustering, ConvergenceWarning
from clusterx._kernels.build_info import VERSION as __version__
from clusterx.classify.classifiers import (
    Classifier,
    average_distance_classifier,
    centroid_classifier,
    knn_classifier,
    prototype_classifier,
)
from clusterx.density.dbscan import DBSCANResult, dbscan
from clusterx.density.hdbscan import HDBSCANResult, hdbscan
from clusterx.density.k_distances import KDistances, k_distances
from clusterx.density.optics import OPTICSResult, optics
from clusterx.distance.forms import squareform
from clusterx.distance.graphs import graph_distances, graph_jaccard
from clusterx.distance.metrics import Gower, Mahalanobis, Minkowski, SkipMissing
from clusterx.distance.neighbors import Neighbors, RadiusNeighbors, knn, within_radius
from clusterx.distance.pairwise import cdist, pdist, similarity
from clusterx.distance.scaling import standardize
from clusterx.hierarchy.comparison import tree_distance
from clusterx.hierarchy.linkage import cluster_variables, linkage
from clusterx.hierarchy.tree import Tree
from clusterx.mixture.gaussian import gaussian_mixture
from clusterx.mixture.prior import MixturePrior
from clusterx.mixture.result import MixtureResult
from clusterx.mixture.selection import MixtureSelection, select_mixture
from clusterx.partition.kmeans import KMeansResult, kmeans
from clusterx.partition.kmedoids import KMedoidsResult, kmedoids
from clusterx.validation.choice import Choice, choose_k
from clusterx.validation.comparison import Comparison, compare
from clusterx.validation.description import Description, describe
from clusterx.validation.gap import Gap, gap_statistic
from clusterx.validation.indices import (
    SumsOfSquares,
    calinski_harabasz,
    davies_bouldin,
    dunn,
    sums_of_squares,
)
from clusterx.validation.ranking import Ranking, rank
from clusterx.validation.shadow import Shadow, shadow
from clusterx.validation.silhouette import Silhouette, silhouette

__all__ = [
    "Choice",
    "Classifier",
    "Clustering",
    "Comparison",
    "ConvergenceWarning",
    "DBSCANResult",
    "Description",
    "Gap",
    "Gower",
    "HDBSCANResult",
    "KDistances",
    "KMeansResult",
    "KMedoidsResult",
    "Mahalanobis",
    "Minkowski",
    "MixturePrior",
    "MixtureResult",
    "MixtureSelection",
    "Neighbors",
    "OPTICSResult",
    "RadiusNeighbors",
    "Ranking",
    "Shadow",
    "Silhouette",
    "SkipMissing",
    "SumsOfSquares",
    "Tree",
    "__version__",
    "average_distance_classifier",
    "batch",
    "calinski_harabasz",
    "cdist",
    "centroid_classifier",
    "choose_k",
    "cluster_variables",
    "compare",
    "datasets",
    "davies_bouldin",
    "dbscan",
    "describe",
    "dunn",
    "gap_statistic",
    "gaussian_mixture",
    "graph_distances",
    "graph_jaccard",
    "hdbscan",
    "k_distances",
    "kmeans",
    "kmedoids",
    "knn",
    "knn_classifier",
    "linkage",
    "optics",
    "pdist",
    "prototype_classifier",
    "rank",
    "select_mixture",
    "shadow",
    "show_config",
    "silhouette",
    "similarity",
    "squareform",
    "standardize",
    "sums_of_squares",
    "tree_distance",
    "within_radius",
]
