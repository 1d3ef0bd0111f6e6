"""Choosing the transform by simulation. Arrays only."""
