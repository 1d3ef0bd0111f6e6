"""Fast, checked reading of images from FITS files. Knows nothing of the Sun."""
