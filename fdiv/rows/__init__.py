"""Encoded rows, in memory or on Dask: their blocks, their pilot and their scaling."""
