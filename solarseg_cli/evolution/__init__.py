"""Regions on the solar surface, and how they are followed through time."""
