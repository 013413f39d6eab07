"""The Numba backend, whose kernels compile on first use."""
