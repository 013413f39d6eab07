"""The Cython kernels: one source, compiled once per instruction set."""
