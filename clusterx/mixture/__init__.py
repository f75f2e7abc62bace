"""Gaussian mixtures, and the search among them."""
