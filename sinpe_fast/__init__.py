"""Transformer position encodings on the CPU, exact and at the speed of memory."""

import importlib
from typing import TYPE_CHECKING

from ._interop.float_mode import default_floats

with default_floats():  # Python reads a decimal constant in the rounding mode of the moment
    from . import _compat, analysis, learned
    from ._compute.machine import threadpoolctl_hook
    from ._encodings.add import add
    from ._encodings.alibi import alibi, alibi_slopes
    from ._encodings.buckets import relative_buckets
    from ._encodings.fourier import fourier
    from ._encodings.grid import encode_points, grid
    from ._encodings.numbering import positions_from_lengths, positions_from_mask
    from ._encodings.public import public_module
    from ._encodings.save import save_table
    from ._encodings.sinusoid import encode, table
    from ._features.periodic import periodic
    from ._version import __version__
    from .plan import Plan, backends, explain
    from .rope import Rope

__all__ = [
    "Plan",
    "Rope",
    "__version__",
    "add",
    "alibi",
    "alibi_slopes",
    "analysis",
    "backends",
    "encode",
    "encode_points",
    "explain",
    "fourier",
    "grid",
    "jit",
    "learned",
    "periodic",
    "positions_from_lengths",
    "positions_from_mask",
    "relative_buckets",
    "save_table",
    "table",
]

if TYPE_CHECKING:
    from . import jit
else:

    def __getattr__(name: str) -> object:
        if name == "jit":  # it imports Numba, so it waits for its first use
            return importlib.import_module(".jit", __name__)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


public_module(__name__)
_compat.install()
threadpoolctl_hook.install()
