"""From segmentations to a series."""
