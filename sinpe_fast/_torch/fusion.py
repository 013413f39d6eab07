"""Let Inductor fuse the rotation of a few tokens with the work around it.

An operator costs a trip through Python in every layer, which a decoding step notices. So Inductor
gets the rotation as formulas, and their cosines and sines from one call of the operator `rows`,
which all layers with the same positions share. That call makes the checks, and its values are the
kernels', so the errors and the bits stay the same. The exception is a thread that starts to flush
subnormals after the graph was compiled: the graph then flushes them here too.
"""

import weakref
from collections.abc import Callable, Hashable
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from .._backends import contract
from .._inputs import dtypes
from .._inputs.placement import Placement, TokenAxes, axes_of, check_channels
from .._interop import torch_internals
from .._interop.float_mode import has_default_floats
from .._interop.imports import after_import
from .._interop.torch_internals import is_statically_true
from .._portable.target import precision_of
from .._spec.constants import GraphConstants
from . import arguments, operators, token_rows
from .calls import TorchRotate
from .traceable import DTYPES

# Beyond these sizes of q and k together, our kernels win back the cost of their operator.
_VECTOR_VALUES = 1 << 19
_SCALAR_VALUES = 1 << 14  # Inductor vectorises neither neighbouring pairs nor `_pinned`
_FEW_TOKENS = 8  # in a sequence, where the number of samples is not known

#: The rows that each graph has so far. The placement beside them keeps the ids in their key taken.
_shared: weakref.WeakKeyDictionary[Any, dict[Hashable, tuple[Tensor, Placement]]]
_shared = weakref.WeakKeyDictionary()


def _pays(xs: tuple[Tensor, ...], axes: TokenAxes, constants: GraphConstants) -> bool:
    """Return whether fusing is the faster for all sizes that the graph may get."""
    values = sum(x.numel() for x in xs)
    if xs[0].itemsize == 2 or constants.layout == contract.INTERLEAVED:
        return is_statically_true(values <= _SCALAR_VALUES)
    if isinstance(values, int):
        return values <= _VECTOR_VALUES
    return is_statically_true(axes.length <= _FEW_TOKENS)


def _should_fuse(xs: tuple[Tensor, ...], constants: GraphConstants, placement: Placement) -> bool:
    """Return whether formulas can do the work, and pay. If not, the operator gives any error."""
    first, places = xs[0], placement.positions
    given = [each for each in (*xs, places, placement.start) if isinstance(each, Tensor)]
    if not (
        all(each.is_cpu for each in given)
        and all(x.dtype == first.dtype and x.ndim == first.ndim for x in xs)
        and dtypes.name_of(first.dtype) in dtypes.CODES
        and (places is None or places.ndim <= 2 + len(placement.role.point))
    ):
        return False
    try:
        for x in xs:
            check_channels("x", tuple(x.shape), constants.dim, are_heads=True)
        each = axes_of([tuple(x.shape) for x in xs], placement)
        each[0].check_shapes(placement)
    except (TypeError, ValueError, RuntimeError):  # the last is for a size that depends on data
        return False
    is_shared = is_statically_true(each[0].samples == each[-1].samples) and is_statically_true(
        first.numel() > 0
    )
    return is_shared and _pays(xs, each[0], constants)


def _rows(x: Tensor, operation: TorchRotate, placement: Placement) -> Tensor:
    """Return each token's cosines and then its sines, with the axes of x."""
    axes, working = TokenAxes(tuple(x.shape), placement.axis), DTYPES[precision_of(x.dtype)]
    positions, starts, start, _ = arguments.flattened(placement)
    turning = placement.role.name, operation.backward, operation.divide
    given = positions, starts, start, axes.samples, axes.length, operation.encoding.spec, *turning
    # The graph is functional by now, so one tensor has the same values wherever it is used.
    key = working, *(id(each) if isinstance(each, Tensor) else str(each) for each in given)
    graph = torch_internals.graph_in_progress()
    known = {} if graph is None else _shared.setdefault(graph, {})
    if key not in known:
        known[key] = token_rows.rows(*given, working), placement
    spread: Tensor = axes.spread(known[key][0], inner=1)
    return spread


def _pinned(x: Tensor) -> Tensor:
    """Make Inductor round to a half type here. Within a fused loop it would skip that."""
    return x if x.itemsize > 2 else (x.view(torch.int16) ^ 0).view(x.dtype)


def _turned(x: Tensor, rows: Tensor, constants: GraphConstants) -> Tensor:
    """Do as `formulas.turned`, in one loop: a channel times cos, plus its partner times sin."""
    pairs, x = constants.width // 2, _pinned(x)
    shape, across = (
        ((pairs, 2), -1) if constants.layout == contract.INTERLEAVED else ((2, pairs), -2)
    )
    cos, sin = rows[..., :pairs].unsqueeze(across), rows[..., pairs:].unsqueeze(across)
    signs = (2 * torch.arange(2) - 1).to(rows.dtype).view(2, *[1] * (-1 - across))
    both = torch.unflatten(x[..., : constants.width].to(rows.dtype), -1, shape)
    turned = (both * cos + both.flip(across) * (sin * signs)).flatten(-2).to(x.dtype)
    if constants.dim > constants.width:
        turned = torch.cat((turned, x[..., constants.width :]), -1)
    return _pinned(turned).contiguous()


def _formulas(count: int) -> Callable[..., Any]:
    """Return the formulas of the operator that turns so many tensors."""

    def turn(*given: Any) -> Any:
        xs, (operation, placement) = given[:count], operators.parse_turn(*given[count:])
        keeps_bits = torch_internals.inductor_keeps_bits() and has_default_floats()
        if not (keeps_bits and _should_fuse(xs, operation.encoding.constants, placement)):
            return NotImplemented
        rows = _rows(xs[0], operation, placement)
        turned = tuple(_turned(x, rows, operation.encoding.constants) for x in xs)
        return turned[0] if count == 1 else turned

    return turn


def _register(_: ModuleType) -> None:
    torch_internals.decompose_in_inductor(torch.ops.sinpe_fast.turn.default, _formulas(1))
    torch_internals.decompose_in_inductor(torch.ops.sinpe_fast.turn_qk.default, _formulas(2))


def install() -> None:
    after_import(torch_internals.INDUCTOR, _register)
