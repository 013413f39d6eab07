"""Choose how a call on tensors runs. Every route gives its result the same bits."""

import enum
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import Parameter

from .._inputs import checks
from .._inputs.placement import Placement
from .._interop import tensors, torch_internals
from . import arguments


class Route(enum.Enum):
    #: Our kernels, on the tensors' own memory. Nothing needs to see the work.
    KERNELS = enum.auto()
    #: The same, and then a node that gives autograd the gradient to x.
    AUTOGRAD = enum.auto()
    #: torch's operations off the CPU, with a table from our kernels that is kept on the device.
    DEVICE = enum.auto()
    #: A custom operator, which the compiler cannot look into and so cannot change.
    OPERATOR = enum.auto()
    #: torch's operations throughout, which exporters can save and any transform can follow.
    FORMULAS = enum.auto()


def check_portable(setting: object) -> bool | None:
    return None if setting is None else checks.flag("portable", setting)


def is_portable(setting: object, *given: object) -> bool:
    """Return whether a call with these tensors and dtypes takes the portable form.

    By default an export does, because many runtimes would compute its float64 in float32.
    """
    if setting is not None:
        return checks.flag("portable", setting)
    if not torch_internals.is_exporting():
        return False
    kinds = [each.dtype if isinstance(each, Tensor) else each for each in given]
    return not any(kind is torch.float64 for kind in kinds)


def choose(xs: tuple[Tensor, ...], placement: Placement, is_gradient: bool = False) -> Route:
    """Return the route for x, or for q and k. A gradient may be a view that C cannot read."""
    if torch.compiler.is_compiling() or torch_internals.is_observed():
        return Route.FORMULAS if torch_internals.is_exporting() else Route.OPERATOR
    x, other = xs[0], xs[-1]
    if not (type(x) is type(other) is Tensor) or (is_gradient and not tensors.are_plain(xs)):
        return Route.OPERATOR
    is_recording, positions = torch.is_grad_enabled(), placement.positions
    if is_recording and (_needs_gradient(positions) or arguments.holds_tensors(positions)):
        return Route.OPERATOR
    if not (x.is_cpu and other.is_cpu):
        return Route.OPERATOR if x.is_meta or other.is_meta else Route.DEVICE
    if not (is_recording and (x.requires_grad or other.requires_grad)):
        return Route.KERNELS
    is_plain = tensors.are_plain((*xs, positions, placement.start, placement.mask))
    return Route.AUTOGRAD if is_plain else Route.OPERATOR


def choose_for_all(values: Sequence[Tensor]) -> Route:
    """Return the route of a call that has no x. The kernels' route then serves every device."""
    if torch.compiler.is_compiling() or torch_internals.is_observed():
        return Route.FORMULAS if torch_internals.is_exporting() else Route.OPERATOR
    are_real = all(type(each) in (Tensor, Parameter) and not each.is_meta for each in values)
    return Route.KERNELS if are_real else Route.OPERATOR


def needs_formulas(positions: Tensor | None) -> bool:
    """Return whether an operator is asked for a derivative other than the gradient to x.

    It must then run as formulas. The operator itself asks, so this works in stored graphs too.
    """
    is_recording = torch.is_grad_enabled()
    return torch_internals.is_transforming() or (is_recording and _needs_gradient(positions))


def _needs_gradient(value: object) -> bool:
    return getattr(value, "requires_grad", False)
