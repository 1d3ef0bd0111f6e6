"""The registrations of the methods for curves."""

from solarseg_cli.pipeline.sizer.curves import samples, trends

METHODS = (*trends.METHODS, *samples.METHODS)
