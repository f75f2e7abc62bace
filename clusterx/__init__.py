"""Exact, fast classical clustering."""

from clusterx import datasets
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

__all__ = [
    "Clustering",
    "ConvergenceWarning",
    "Gower",
    "KMeansResult",
    "Mahalanobis",
    "Minkowski",
    "MixturePrior",
    "MixtureResult",
    "MixtureSelection",
    "SkipMissing",
    "Tree",
    "__version__",
    "cdist",
    "cluster_variables",
    "datasets",
    "gaussian_mixture",
    "graph_distances",
    "graph_jaccard",
    "kmeans",
    "linkage",
    "pdist",
    "select_mixture",
    "show_config",
    "similarity",
    "squareform",
    "standardize",
    "tree_distance",
]
