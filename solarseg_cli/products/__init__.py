"""The FITS layout of each product, with one writer and one reader."""
