"""What torch is doing to the present call: running it, transforming it or recording it."""

import torch
from torch.autograd import forward_ad
from torch.compiler import is_compiling

from .._interop import torch_internals as dynamo

_has_transform = torch._C._are_functorch_transforms_active
_dispatch_modes = torch._C._len_torch_dispatch_stack
_has_function_mode = torch._C._is_torch_function_mode_enabled
_is_tracing = torch._C._is_tracing
_is_grad_enabled = torch.is_grad_enabled
_dynamos_callback = dynamo.callback_getter()


def is_transforming() -> bool:
    """Return whether a tensor may carry a tangent, or be wrapped by `torch.func`."""
    return _has_transform() or forward_ad._current_level >= 0


def is_eager() -> bool:
    """Return whether nothing but reverse-mode autograd may need to see the operations."""
    return not (
        is_compiling()
        or _is_tracing()
        or _dispatch_modes()
        or _has_function_mode()
        or _has_transform()
        or forward_ad._current_level >= 0
    )


def is_unobserved(*tensors: torch.Tensor) -> bool:
    """Return whether, in an eager call, neither autograd nor Dynamo would follow what we do."""
    if _is_grad_enabled() and any(tensor.requires_grad for tensor in tensors):
        return False
    return not _dynamos_callback()


def is_exporting() -> bool:
    """Return whether the graph being recorded must run without this package."""
    # Before torch 2.10, Dynamo takes `torch.compiler.is_exporting()` to be always true.
    return torch.compiler._is_exporting_flag or torch.jit.is_tracing()  # type: ignore[attr-defined,no-untyped-call]
