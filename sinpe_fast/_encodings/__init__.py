"""The public functions, with one file for each family of calls."""
