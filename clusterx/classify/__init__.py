"""Classifiers that go by distance."""
