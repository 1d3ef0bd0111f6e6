"""The registrations of the methods for curves."""

from solarseg_cli.pipeline.sizer.curves import causality, changes, relations, samples, trends

METHODS = (*trends.METHODS, *changes.METHODS, *causality.METHODS, *samples.METHODS, *relations.METHODS)
