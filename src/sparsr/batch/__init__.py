"""Many files in one run: finding them, naming their results, resuming, and Dask."""

from sparsr.batch.sources import Source, find_sources

__all__ = ["Source", "find_sources"]
