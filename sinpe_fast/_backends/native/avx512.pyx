"""The kernels, which setup.py compiles here with the avx512 flags."""

include "kernels.pxi"
