"""Transformer position encodings on the CPU, exact and at the speed of memory."""

from ._dispatch import Plan, backends
from ._sinusoid import encode, explain, table
from ._version import __version__

__all__ = ["Plan", "__version__", "backends", "encode", "explain", "table"]
