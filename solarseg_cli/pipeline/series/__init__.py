"""Many sets into one folder: one model, resumable, locally or on Dask."""
