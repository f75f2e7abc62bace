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
from clusterx.compiled import get_include
from clusterx.density.dbscan import DBSCANResult, dbscan
from clusterx.density.denclue import DenclueResult, denclue
from clusterx.density.hdbscan import HDBSCANResult, hdbscan
from clusterx.density.k_distances import KDistances, k_distances
from clusterx.density.optics import OPTICSResult, optics
from clusterx.distance.forms import squareform
from clusterx.distance.graphs import graph_distances, graph_jaccard
from clusterx.distance.metrics import Gower, Mahalanobis, Minkowski, SkipMissing
from clusterx.distance.neighbors import Neighbors, RadiusNeighbors, knn, within_radius
from clusterx.distance.pairwise import cdist, pdist, similarity
from clusterx.distance.scaling import standardize
from clusterx.grid.clique import CliqueResult, SubspaceCluster, clique
from clusterx.grid.sting import Cells, StingResult, sting
from clusterx.grid.wavecluster import WaveClusterResult, wavecluster
from clusterx.hierarchy.birch import BirchResult, birch
from clusterx.hierarchy.chameleon import ChameleonResult, chameleon
from clusterx.hierarchy.comparison import tree_distance
from clusterx.hierarchy.cure import CureResult, cure
from clusterx.hierarchy.linkage import linkage
from clusterx.hierarchy.tree import Tree
from clusterx.hierarchy.variables import cluster_variables
from clusterx.mixture.bayesian import BayesianMixture, bayesian_mixture
from clusterx.mixture.gaussian import gaussian_mixture
from clusterx.mixture.prior import MixturePrior
from clusterx.mixture.result import MixtureResult
from clusterx.mixture.selection import MixtureSelection, select_mixture
from clusterx.partition.bisecting import BisectingResult, bisecting_kmeans
from clusterx.partition.genetic import GeneticResult, genetic_kmeans
from clusterx.partition.isodata import IsodataResult, isodata
from clusterx.partition.kmeans import KMeansResult, kmeans
from clusterx.partition.kmedoids import KMedoidsResult, kmedoids
from clusterx.partition.leader import leader
from clusterx.partition.maxmin import maxmin
from clusterx.partition.minibatch import MiniBatchResult, minibatch_kmeans
from clusterx.partition.threshold import ThresholdResult
from clusterx.scaled import ScaledResult
from clusterx.storage import load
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
    "BayesianMixture",
    "BirchResult",
    "BisectingResult",
    "Cells",
    "ChameleonResult",
    "Choice",
    "Classifier",
    "CliqueResult",
    "Clustering",
    "Comparison",
    "ConvergenceWarning",
    "CureResult",
    "DBSCANResult",
    "DenclueResult",
    "Description",
    "Gap",
    "GeneticResult",
    "Gower",
    "HDBSCANResult",
    "IsodataResult",
    "KDistances",
    "KMeansResult",
    "KMedoidsResult",
    "Mahalanobis",
    "MiniBatchResult",
    "Minkowski",
    "MixturePrior",
    "MixtureResult",
    "MixtureSelection",
    "Neighbors",
    "OPTICSResult",
    "RadiusNeighbors",
    "Ranking",
    "ScaledResult",
    "Shadow",
    "Silhouette",
    "SkipMissing",
    "StingResult",
    "SubspaceCluster",
    "SumsOfSquares",
    "ThresholdResult",
    "Tree",
    "WaveClusterResult",
    "__version__",
    "average_distance_classifier",
    "batch",
    "bayesian_mixture",
    "birch",
    "bisecting_kmeans",
    "calinski_harabasz",
    "cdist",
    "centroid_classifier",
    "chameleon",
    "choose_k",
    "clique",
    "cluster_variables",
    "compare",
    "cure",
    "datasets",
    "davies_bouldin",
    "dbscan",
    "denclue",
    "describe",
    "dunn",
    "gap_statistic",
    "gaussian_mixture",
    "genetic_kmeans",
    "get_include",
    "graph_distances",
    "graph_jaccard",
    "hdbscan",
    "isodata",
    "k_distances",
    "kmeans",
    "kmedoids",
    "knn",
    "knn_classifier",
    "leader",
    "linkage",
    "load",
    "maxmin",
    "minibatch_kmeans",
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
    "sting",
    "sums_of_squares",
    "tree_distance",
    "wavecluster",
    "within_radius",
]
