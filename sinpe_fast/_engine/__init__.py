"""Plans, and the executor that runs them: dispatch, threads, result memory, files and Dask."""
