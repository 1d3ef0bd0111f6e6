"""Differential emission measures from band rates. Arrays only."""
