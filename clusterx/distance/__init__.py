"""Distances between rows, and the scaling that comes before them."""
