"""The ``dem`` command: from a segmentation to a DEM for each segment."""
