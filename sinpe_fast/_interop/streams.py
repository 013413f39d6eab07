"""Keep a cached tensor's memory valid for the work that a GPU has yet to do with it."""

import sys
from typing import Any

#: Nothing tells us when a captured graph is dropped, so what one reads stays for good.
_captured: dict[int, Any] = {}


def note_use(tensor: Any) -> None:
    """Call this before each use of a tensor that the cache may free at any time.

    torch's allocator waits only for the stream that made a tensor, unless it is told of another.
    """
    if getattr(tensor, "is_cuda", False):
        cuda = sys.modules["torch"].cuda
        if cuda.is_current_stream_capturing():
            _captured[id(tensor)] = tensor
        else:
            tensor.record_stream(cuda.current_stream(tensor.device))
