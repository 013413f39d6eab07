"""Tell a tensor, and whether a tracer is recording what is done with it."""

import sys
from typing import Any

USE_THE_FACE = "use the modules or `encode` of sinpe_fast.torch, or pass"


def is_tensor(value: Any) -> bool:
    # A framework that the caller never imported cannot have made the value.
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def refuse_tracing(name: str) -> None:
    """Refuse a tensor whose present value a tracer would record as a constant."""
    state = sys.modules["torch"]._C
    tracing = state._is_tracing()
    if state._len_torch_dispatch_stack() or state._is_torch_function_mode_enabled():
        proxies = sys.modules.get("torch.fx.experimental.proxy_tensor")
        tracing = tracing or (proxies and proxies.get_proxy_mode())
    if tracing:
        raise TypeError(
            f"{name} is being traced, and this function would freeze its present value into the "
            f"graph; {USE_THE_FACE} a NumPy array or a number if it is a constant"
        )
