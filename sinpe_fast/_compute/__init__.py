"""Recipes for calls on x, and all that runs them: dispatch, threads, memory, files and Dask."""
