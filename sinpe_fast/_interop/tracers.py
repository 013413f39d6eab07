"""Tell a tensor, and whether reading its value would lose a derivative or freeze a trace."""

import sys
from collections.abc import Callable, Iterable
from typing import Any

USE_THE_FACE = "use the modules or `encode` of sinpe_fast.torch, or pass"


def is_tensor(value: Any) -> bool:
    # A framework that the caller never imported cannot have made the value.
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def has_derivative(tensor: Any) -> bool:
    if tensor.requires_grad and sys.modules["torch"].is_grad_enabled():
        return True
    # Asking for a tangent is slow, and outside a dual level there is none.
    forward_ad = sys.modules["torch.autograd.forward_ad"]
    return forward_ad._current_level >= 0 and forward_ad.unpack_dual(tensor).tangent is not None


def _reaches(node: Any, sources: Callable[[Any], Iterable[Any]], varies: Any) -> bool:
    waiting, seen = [node], {node}
    while waiting:
        if varies(node := waiting.pop()):
            return True
        waiting += (new := set(sources(node)) - seen)
        seen |= new
    return False


def _varies_in_trace(tensor: Any) -> bool:
    def sources(value: Any) -> Any:
        return () if value.node().kind() == "prim::GetAttr" else value.node().inputs()

    def varies(value: Any) -> Any:
        return value.node().kind() == "prim::Param" or value.node().isNondeterministic()

    if tensor.requires_grad:  # the tracer cannot hold such a constant
        return True
    return _reaches(sys.modules["torch"]._C._get_value_trace(tensor), sources, varies)


def _varies_in_fx(value: Any) -> bool:
    proxies = sys.modules.get("torch.fx.experimental.proxy_tensor")
    if not proxies or not (mode := proxies.get_proxy_mode()):
        return False
    if not is_tensor(value):  # a symbol, which torch.export guards and make_fx does not
        return not sys.modules["torch"].compiler.is_compiling()
    if (slot := proxies.get_proxy_slot(value, mode.tracer, None)) is None:
        return False
    random = sys.modules["torch"].Tag.nondeterministic_seeded
    return _reaches(
        slot.proxy.node,
        lambda node: node.all_input_nodes,
        lambda node: node.op == "placeholder" or random in getattr(node.target, "tags", ()),
    )


def refuse_tracing(name: str, value: Any) -> None:
    """Refuse a tensor or a symbol that follows a traced program's inputs."""
    state = sys.modules["torch"]._C
    if state._is_tracing():
        varies = _varies_in_trace(value)
    else:
        has_mode = state._len_torch_dispatch_stack() or state._is_torch_function_mode_enabled()
        varies = has_mode and _varies_in_fx(value)
    if varies:
        raise TypeError(
            f"{name} is being traced, and this function would freeze its present value into the "
            f"graph; {USE_THE_FACE} a NumPy array or a number if it is a constant"
        )


def check_setting(name: str, value: Any) -> None:
    """Refuse a scalar of torch's that must not become a constant."""
    if is_tensor(value):
        if has_derivative(value):
            raise ValueError(
                f"{name} requires gradients, and none flow to a setting; pass {name}.detach(), or "
                "multiply by it in torch"
            )
    elif type(value).__name__ not in ("SymInt", "SymFloat"):
        return
    if not name.endswith("dim"):  # a model's widths are fixed, though they are read from a shape
        refuse_tracing(name, value)
