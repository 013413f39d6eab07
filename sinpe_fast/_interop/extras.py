"""Import optional dependencies, naming the extra that provides one that is missing."""

import importlib
from typing import Any


def require(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"cannot import {module} ({error}); install sinpe_fast's {extra!r} extra: "
            f'run `pip install ".[{extra}]"` in its checkout'
        ) from error
