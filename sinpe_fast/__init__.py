"""Transformer position encodings on the CPU, exact and at the speed of memory."""

import importlib
from typing import TYPE_CHECKING

from ._alibi import alibi, alibi_slopes
from ._dispatch import Plan, backends
from ._grid import encode_points, grid
from ._modules import pickle_by_name as _pickle_by_name
from ._rope import Rope
from ._save import save_table
from ._sinusoid import add, encode, explain, table
from ._tokens import positions_from_lengths, positions_from_mask
from ._version import __version__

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
    "grid",
    "learned",
    "positions_from_lengths",
    "positions_from_mask",
    "save_table",
    "table",
]

_pickle_by_name(__name__)

if TYPE_CHECKING:
    from . import analysis, learned
else:

    def __getattr__(name: str) -> object:
        if name in ("analysis", "learned"):
            return importlib.import_module(f"{__name__}.{name}")
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
