"""One result of every type, on a few rows of iris."""

import functools

import numpy as np
import pandas as pd
from scipy import sparse

import clusterx as cx
from clusterx._base.gate import as_table
from clusterx._base.job import Job
from clusterx.distance.scaling import Scaling

_FLOWERS = cx.datasets.iris()
ROWS = pd.DataFrame(_FLOWERS.X[::3], columns=_FLOWERS.columns)
SPECIES = np.array(_FLOWERS.classes)[_FLOWERS.labels[::3]]
MIXED = ROWS.assign(
    species=SPECIES,
    size=pd.cut(ROWS.sepal_length, 3, labels=["small", "medium", "large"]),
    seen=pd.date_range("2020-01-01", periods=len(ROWS)),
).mask(np.eye(len(ROWS), 7, dtype=bool))
PETALS = ROWS[["petal_length", "petal_width"]]
MATRIX = cx.cdist(ROWS, ROWS)
SPARSE = sparse.csr_array(ROWS.to_numpy() * (ROWS.to_numpy() > 2))
GAPPY = MIXED[ROWS.columns]


def scaled(method):
    scaling = Scaling.of(as_table(ROWS, "X", Job()), method, Job())
    values = pd.DataFrame(cx.standardize(ROWS, method), columns=ROWS.columns)
    return cx.ScaledResult(cx.kmeans(values, 3, rng=0), scaling)


def three(X):
    return cx.kmeans(X, 3, rng=0)


# By name: the rows, and what makes a result of them.
EXAMPLES = {
    "clustering": (ROWS, lambda X: cx.Clustering(three(X).labels, 3)),
    "kmeans": (ROWS, three),
    "kmeans-float32": (ROWS.astype("float32"), lambda X: cx.kmeans(X, 3, metric="cosine", rng=0)),
    "bisecting": (ROWS, lambda X: cx.bisecting_kmeans(X, 4, rng=0)),
    "genetic": (ROWS, lambda X: cx.genetic_kmeans(X, 3, rng=0)),
    "isodata": (ROWS, lambda X: cx.isodata(X, 3, rng=0)),
    "minibatch": (ROWS, lambda X: cx.minibatch_kmeans(X, 3, rng=0)),
    "minibatch-chunks": (ROWS, lambda X: cx.minibatch_kmeans(iter([X, X]), 3, rng=0)),
    "kmedoids": (ROWS, lambda X: cx.kmedoids(X, 3, metric=cx.Minkowski(3), rng=0)),
    "kmedoids-gower": (
        MIXED,
        lambda X: cx.kmedoids(X, 3, metric=cx.Gower(column_weights={"species": 2}), rng=0),
    ),
    "kmedoids-matrix": (MATRIX, lambda X: cx.kmedoids(X, 3, metric="precomputed", rng=0)),
    "kmedoids-sparse": (SPARSE, lambda X: cx.kmedoids(X, 3, rng=0)),
    "kmedoids-missing": (GAPPY, lambda X: cx.kmedoids(X, 3, metric=cx.SkipMissing(), rng=0)),
    "leader": (ROWS, lambda X: cx.leader(X, 2)),
    "maxmin": (ROWS, lambda X: cx.maxmin(X, metric=cx.Mahalanobis(X.cov()))),
    "tree": (ROWS, lambda X: cx.linkage(X, names=SPECIES)),
    "tree-cut": (ROWS, lambda X: cx.choose_k(X, 4, method="ward", rng=0).best),
    "birch": (ROWS, lambda X: cx.birch(X, 0.5, k=3)),
    "cure": (ROWS, lambda X: cx.cure(X, 3, rng=0)),
    "chameleon": (ROWS, lambda X: cx.chameleon(X, 2, rng=0)),
    "mixture": (ROWS, lambda X: cx.gaussian_mixture(X, 2, rng=0)),
    "mixture-noise": (
        ROWS.assign(one=1.0),
        lambda X: cx.gaussian_mixture(X, 2, "EEI", noise=True, rng=0),
    ),
    "bayesian": (PETALS, lambda X: cx.bayesian_mixture(X, 2, n_draws=40, rng=0)),
    "selection": (ROWS, lambda X: cx.select_mixture(X, 4, rng=0)),
    "dbscan": (ROWS, lambda X: cx.dbscan(X, 1.4, metric="mahalanobis")),
    "hdbscan": (ROWS, cx.hdbscan),
    "optics": (ROWS, cx.optics),
    "denclue": (PETALS, cx.denclue),
    "sting": (PETALS, cx.sting),
    "cells": (PETALS, lambda X: cx.sting(X).query()),
    "wavecluster": (PETALS, cx.wavecluster),
    "clique": (ROWS, cx.clique),
    "subspace": (ROWS, lambda X: cx.clique(X).clusters[0]),
    "centroid": (ROWS, lambda X: cx.centroid_classifier(X, SPECIES)),
    "average": (
        ROWS.median() < ROWS,
        lambda X: cx.average_distance_classifier(X, SPECIES, metric="jaccard"),
    ),
    "voting": (MIXED, lambda X: cx.knn_classifier(X, X.index % 2, metric="gower")),
    "prototype": (ROWS, lambda X: cx.prototype_classifier(X, SPECIES.tolist(), rng=0)),
    "scaled-sd": (ROWS, lambda X: scaled("sd")),
    "scaled-rank": (ROWS, lambda X: scaled("rank")),
    "k-distances": (ROWS, cx.k_distances),
    "knn": (ROWS, lambda X: cx.knn(X, 3)),
    "radius": (ROWS, lambda X: cx.within_radius(X, 0.5)),
    "silhouette": (ROWS, lambda X: cx.silhouette(X, SPECIES)),
    "sums": (ROWS, lambda X: cx.sums_of_squares(X, SPECIES)),
    "shadow": (ROWS, lambda X: cx.shadow(X, three(X))),
    "description": (ROWS, lambda X: cx.describe(X, SPECIES)),
    "comparison": (ROWS, lambda X: cx.compare(three(X), SPECIES)),
    "gap": (ROWS, lambda X: cx.gap_statistic(X, 5, n_refs=10, rng=0)),
    "choice": (ROWS, lambda X: cx.choose_k(X, 6, rng=0)),
    "ranking": (ROWS, lambda X: cx.rank(X, {"species": pd.Series(SPECIES), "k-means": three(X)})),
    "batch-kmeans": (
        ROWS,
        lambda X: cx.batch.kmeans(X, [2, 2, 99], by=SPECIES, rng=0, errors="keep"),
    ),
    "batch-trees": (ROWS, lambda X: cx.batch.linkage(X, by=SPECIES)),
    "batch-mixtures": (ROWS, lambda X: cx.batch.gaussian_mixture([X, X[:30]], 2, "EII", rng=0)),
}


@functools.cache
def example(name):
    X, make = EXAMPLES[name]
    return make(X), X
