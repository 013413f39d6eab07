"""Transformer position encodings on the CPU, exact and at the speed of memory."""

import importlib as _importlib
from typing import TYPE_CHECKING

from ._dispatch import Plan, backends
from ._modules import pickle_by_name as _pickle_by_name
from ._sinusoid import encode, explain, table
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
    from ._add import add
    from ._alibi import alibi, alibi_slopes
    from ._grid import encode_points, grid
    from ._rope import Rope
    from ._save import save_table
    from ._tokens import positions_from_lengths, positions_from_mask
else:
    # The rest loads on first use, which halves the time to a first table.
    _HOMES = {
        "add": "_add",
        "alibi": "_alibi",
        "alibi_slopes": "_alibi",
        "analysis": "analysis",
        "encode_points": "_grid",
        "grid": "_grid",
        "learned": "learned",
        "positions_from_lengths": "_tokens",
        "positions_from_mask": "_tokens",
        "Rope": "_rope",
        "save_table": "_save",
    }

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = _importlib.import_module(f"{__name__}.{_HOMES[name]}")
        value = globals()[name] = module if name == _HOMES[name] else getattr(module, name)
        return value

    def __dir__() -> list[str]:
        return __all__
