"""The kernels, which setup.py compiles here with the avx2 flags."""

include "kernels.pxi"
