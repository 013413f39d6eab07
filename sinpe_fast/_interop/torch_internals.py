"""Hide a call from torch.compile, which would rewrite our NumPy as torch operations."""

import functools
import sys
from collections.abc import Callable
from typing import Any

#: It can be at work only once this is in `sys.modules`.
MODULE = "torch._dynamo"


def is_watching() -> bool:
    """Return whether Dynamo is tracing this very code, or would trace what it calls."""
    torch = sys.modules["torch"]
    return bool(torch.compiler.is_dynamo_compiling() or callback_getter()())


@functools.cache
def callback_getter() -> Callable[[], object]:
    frames = sys.modules["torch"]._C._dynamo.eval_frame
    return getattr(frames, "get_eval_frame_callback", lambda: None)  # an old torch lacks it


def unwatched(function: Callable[..., Any]) -> Any:
    """Return the function behind a graph break."""
    return sys.modules["torch"].compiler.disable(function)
