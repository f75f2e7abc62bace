"""Clustering on a grid."""
