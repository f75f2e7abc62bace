"""Judging a clustering, and choosing among several."""
