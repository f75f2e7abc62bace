"""Fits on Dask collections."""
