"""Smoothing, the transform, k-means and sums, on plain arrays."""
