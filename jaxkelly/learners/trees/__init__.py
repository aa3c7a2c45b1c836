"""Histogram-boosted trees with vector leaves."""
