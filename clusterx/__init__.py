"""Exact, fast classical clustering."""

from clusterx import batch, datasets
from clusterx._base.config import show_config
from clusterx._base.result import Clustering, ConvergenceWarning
from clusterx._kernels.build_info import VERSION as __version__
from clusterx.distance.forms import squareform
from clusterx.distance.graphs import graph_distances, graph_jaccard
from clusterx.distance.metrics import Gower, Mahalanobis, Minkowski, SkipMissing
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
    "Clustering",
    "Comparison",
    "ConvergenceWarning",
    "Description",
    "Gap",
    "Gower",
    "KMeansResult",
    "KMedoidsResult",
    "Mahalanobis",
    "Minkowski",
    "MixturePrior",
    "MixtureResult",
    "MixtureSelection",
    "Ranking",
    "Shadow",
    "Silhouette",
    "SkipMissing",
    "SumsOfSquares",
    "Tree",
    "__version__",
    "batch",
    "calinski_harabasz",
    "cdist",
    "choose_k",
    "cluster_variables",
    "compare",
    "datasets",
    "davies_bouldin",
    "describe",
    "dunn",
    "gap_statistic",
    "gaussian_mixture",
    "graph_distances",
    "graph_jaccard",
    "kmeans",
    "kmedoids",
    "linkage",
    "pdist",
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
]
