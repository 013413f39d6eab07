"""Every private name of torch that we use. Call these only once torch has been imported.

The plain calls must work beside any torch. So where they need a name that is missing, the answer is
the one that takes the slower, safe path.
"""

import functools
import operator
import sys
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

# This module loads before the floating-point mode is set, so it must not load `contract`, whose
# decimal constants Python would read in the caller's mode.
if TYPE_CHECKING:
    from torch import Tensor

    from .._backends.runner.repeats import TorchInterface

Function = TypeVar("Function", bound=Callable[..., object])

#: Dynamo, the tracer of torch.compile, can be at work only once this is in `sys.modules`.
DYNAMO = "torch._dynamo"
#: The dispatch key of an operator's form under `torch.vmap`. Its alias for decompositions is
#: ignored by torch 2.9, which then loops over the samples.
UNDER_VMAP = "FuncTorchBatched"
#: The method through which a module moves and casts its tensors.
MOVES_TENSORS = "_apply"
_PROXIES = "torch.fx.experimental.proxy_tensor"
_MODE_FINDERS = "get_proxy_mode", "get_innermost_proxy_mode"  # its name now, and in an old torch


def is_dynamo_watching() -> bool:
    """Return whether Dynamo is tracing this very code, or would trace what it calls."""
    try:
        compiler = sys.modules["torch"].compiler
        if not hasattr(compiler, "is_dynamo_compiling"):  # an old Dynamo cannot trace the error
            return True
        return bool(compiler.is_dynamo_compiling() or _callback_getter()())
    except AttributeError:
        return True


def hidden_from_dynamo(function: Function) -> Function:
    """Return a function that Dynamo does not trace. Before torch 2.1, that was private."""
    home = getattr(sys.modules["torch"], "compiler", sys.modules[DYNAMO])
    hidden: Function = home.disable(function) if hasattr(home, "disable") else function
    return hidden


@functools.cache
def _callback_getter() -> Callable[[], object]:
    frames = sys.modules["torch"]._C._dynamo.eval_frame
    return getattr(frames, "get_eval_frame_callback", lambda: None)  # an old torch lacks it


def assume_constant_result(function: Function) -> Function:
    """Do as the function of this name in `torch.compiler`, whose imports take a second."""
    vars(function)["_dynamo_marked_constant"] = True
    return function


def in_forward_mode() -> bool:
    """Return whether a tensor may carry a tangent."""
    try:
        return bool(sys.modules["torch"].autograd.forward_ad._current_level >= 0)
    except AttributeError:
        return True


def is_transforming() -> bool:
    """Return whether a tensor may carry a tangent, or be wrapped by `torch.func`."""
    return sys.modules["torch"]._C._are_functorch_transforms_active() or in_forward_mode()


def is_batched(gradient: "Tensor") -> bool:
    """Return whether a gradient may stand for several, as under `is_grads_batched`."""
    try:
        return bool(sys.modules["torch"]._C._functorch.is_legacy_batchedtensor(gradient))
    except AttributeError:
        return True


def _observers() -> tuple[Callable[[], object], ...]:
    state = sys.modules["torch"]._C
    return (
        state._is_tracing,
        state._len_torch_dispatch_stack,
        state._is_torch_function_mode_enabled,
        state._are_functorch_transforms_active,
    )


def is_observed() -> bool:
    """Return whether a tracer, a mode or a transform sees each operation as it runs."""
    try:
        return any(map(operator.call, _observers())) or in_forward_mode()
    except AttributeError:
        return True


def _allocator() -> Callable[[tuple[int, ...], tuple[int, ...], Any], object]:
    """Return Inductor's allocator, which skips the dispatcher, or else the public one."""
    torch = sys.modules["torch"]
    try:
        quick: Callable[..., object] = torch._C._dynamo.guards._empty_strided_cpu
    except AttributeError:
        return lambda shape, _, dtype: torch.empty(*shape, dtype=dtype, device="cpu")
    return quick


def for_runner() -> "TorchInterface | None":
    """Return what the runner needs of torch. Without it, Python makes every call on tensors."""
    from .._backends.runner.repeats import TorchInterface

    torch = sys.modules["torch"]
    try:
        return TorchInterface(
            tensor_type=torch.Tensor,
            parameter_type=torch.nn.Parameter,
            setting_types=(torch.dtype, torch.device),
            observers=_observers(),
            forward_ad=torch.autograd.forward_ad,
            is_grad_enabled=torch.is_grad_enabled,
            get_num_threads=torch.get_num_threads,
            increment_version=torch.autograd.graph.increment_version,
            empty=_allocator(),
            exchange=getattr(torch.Tensor, "__dlpack_c_exchange_api__", None),
            to_dlpack=torch.utils.dlpack.to_dlpack,
        )
    except AttributeError:
        return None


def is_jit_tracing() -> bool:
    return bool(sys.modules["torch"].jit.is_tracing())


def is_recording() -> bool:
    """Return whether `torch.jit.trace` or `make_fx` is recording a graph."""
    finders = (getattr(sys.modules.get(_PROXIES), name, None) for name in _MODE_FINDERS)
    return is_jit_tracing() or any(find() for find in finders if find)


def is_exporting() -> bool:
    """Return whether the graph being recorded must run without this package."""
    compiler = sys.modules["torch"].compiler
    # Under Dynamo in torch 2.9 the public function is always true. Torch 2.16 lacks the flag.
    flag = getattr(compiler, "_is_exporting_flag", None)
    return bool((compiler.is_exporting() if flag is None else flag) or is_jit_tracing())


def settled(value: Any, name: str) -> Any:
    """Return a setting as plain values. If it is a symbol, the graph is guarded on its value."""
    torch = sys.modules.get("torch")
    if torch is None or not torch.compiler.is_compiling() or isinstance(value, bool):
        return value
    if isinstance(value, (list, tuple)):
        return tuple(settled(item, name) for item in value)
    if isinstance(value, (int, float, torch.SymInt, torch.SymFloat)):
        return torch.fx.experimental.symbolic_shapes.guard_scalar(value)
    is_symbolic = isinstance(value, np.ndarray) and torch.compiler.is_dynamo_compiling()
    if is_symbolic or isinstance(value, torch.Tensor):
        cure = "; or call fourier, whose frequencies may be a tensor" * (name == "frequencies")
        raise TypeError(
            f"{name} is an array or a tensor, which a graph would freeze; pass Python's numbers, "
            f"as from .tolist() outside the compiled code{cure}"
        )
    return value


def is_statically_true(condition: object) -> bool:
    """Return whether a condition on symbols holds for all their values."""
    symbols = sys.modules["torch"].fx.experimental.symbolic_shapes
    return bool(symbols.statically_known_true(condition))


def assert_in_graph(condition: "Tensor", message: str) -> None:
    """Fail if a tensor of one boolean is false, without reading it on the host."""
    sys.modules["torch"].ops.aten._assert_async.msg(condition, message)


def below_autograd() -> AbstractContextManager[None]:
    """Return a context in which an operator goes on to its kernel."""
    guard: AbstractContextManager[None] = sys.modules["torch"]._C._AutoDispatchBelowAutograd()
    return guard


#: Importing this module of Inductor's also imports its decompositions and its settings.
INDUCTOR = "torch._inductor.lowering"


def decompose_in_inductor(custom: Any, formulas: Callable[..., Any]) -> None:
    """Have Inductor, and no other compiler, replace a custom operator with formulas.

    Those may return NotImplemented to keep the operator. So does a torch that lacks these names.
    """
    try:
        inductor = sys.modules["torch"]._inductor
        table, register = inductor.decomposition, inductor.decomposition.register_decomposition
        forget = table.fast_random_decomps.cache_clear  # it holds a copy of the decompositions
        sys.modules[INDUCTOR].make_fallback(custom, warn=False, override_decomp=True)
    except (AttributeError, TypeError):
        return
    register([custom])(formulas)
    forget()


def inductor_keeps_bits() -> bool:
    """Return whether Inductor's C++ will neither fuse nor reorder floating-point operations."""
    try:
        settings = sys.modules["torch"]._inductor.config
        fuses = settings.cpp.enable_floating_point_contract_flag not in ("off", False)
        return settings.cpu_backend == "cpp" and not (
            fuses or settings.cpp.enable_unsafe_math_opt_flag
        )
    except AttributeError:
        return False


def graph_in_progress() -> object:
    """Return an object that stands for the graph that `make_fx` is recording, or None."""
    find = getattr(sys.modules.get(_PROXIES), _MODE_FINDERS[0], None)
    return getattr(find and find(), "tracer", None)


def library_path() -> str:
    """Return the shared library through which torch's C interface and its OpenMP can be found."""
    return str(sys.modules["torch"]._C.__file__)


Node = Any  # of either tracer's graph


def _reaches(
    node: Node, sources: Callable[[Node], Iterable[Node]], varies: Callable[[Node], bool]
) -> bool:
    waiting, seen = [node], {node}
    while waiting:
        if varies(node := waiting.pop()):
            return True
        waiting += (new := set(sources(node)) - seen)
        seen |= new
    return False


def _varies_in_trace(tensor: "Tensor") -> bool:
    if tensor.requires_grad:  # the tracer cannot hold such a constant
        return True
    return _reaches(
        sys.modules["torch"]._C._get_value_trace(tensor),
        lambda value: () if value.node().kind() == "prim::GetAttr" else value.node().inputs(),
        lambda value: value.node().kind() == "prim::Param" or value.node().isNondeterministic(),
    )


def _varies_in_fx(value: object) -> bool:
    torch, proxies = sys.modules["torch"], sys.modules.get(_PROXIES)
    if not proxies or not (mode := proxies.get_proxy_mode()):
        return False
    if not isinstance(value, torch.Tensor):  # a symbol; torch.export guards it, make_fx does not
        return not torch.compiler.is_compiling()
    if (slot := proxies.get_proxy_slot(value, mode.tracer, None)) is None:
        return False
    random = torch.Tag.nondeterministic_seeded
    return _reaches(
        slot.proxy.node,
        lambda node: node.all_input_nodes,
        lambda node: node.op == "placeholder" or random in getattr(node.target, "tags", ()),
    )


def follows_traced_inputs(value: "Tensor") -> bool:
    """Return whether a tensor or a symbol varies with the inputs of a program being traced."""
    state = sys.modules["torch"]._C
    try:
        if state._is_tracing():
            return _varies_in_trace(value)
        has_mode = state._len_torch_dispatch_stack() or state._is_torch_function_mode_enabled()
        return bool(has_mode) and _varies_in_fx(value)
    except AttributeError:  # then whatever is being traced counts as varying
        return is_recording()
