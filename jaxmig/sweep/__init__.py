"""Many evaluations or fits: in chunks, on one device, several, or a Dask cluster."""
