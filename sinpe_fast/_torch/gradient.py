"""The gradient of `encode` to its positions: the sum over pairs of w (g_sin cos - g_cos sin)."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .._backends import contract
from .._inputs.placement import POSITIONS, Placement
from .._portable.specs import GraphSinusoid
from .._portable.target import precision_of
from . import routes, traceable
from .routes import Route


def recorded(positions: Tensor, encoding: GraphSinusoid, result: Tensor) -> Tensor:
    """Return `result`, the encoding of `positions`, with a node if they need a gradient."""
    if not (positions.requires_grad and torch.is_grad_enabled()):
        return result
    # The node keeps only copies, so the caller may overwrite both the positions and the result.
    node: Tensor = _EncodeNode.apply(positions.clone(), lambda: result, encoding)  # type: ignore[no-untyped-call]
    return node


class _EncodeNode(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, positions: Tensor, result: Callable[[], Tensor], encoding: GraphSinusoid
    ) -> Tensor:
        encoded, width = result(), encoding.sinusoid.width
        working = traceable.DTYPES[precision_of(encoded.dtype)]
        if encoded.dtype == working and width % 2 == 0:
            table, ctx.channels = encoded.clone(), encoding.channels
        else:  # the result is too coarse, or lacks its last cosine
            table = torch.ops.sinpe_fast.table(
                positions, encoding.spec, POSITIONS.name, False, working
            )
            ctx.channels = contract.channel_slices(width + width % 2, contract.COS_SIN)
        ctx.encoding = encoding
        ctx.save_for_backward(positions, table)
        return encoded

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        (positions, table), encoding = ctx.saved_tensors, ctx.encoding
        route, grad = routes.choose((grad,), Placement(positions), True), grad.to(table.dtype)
        sin, cos = (table[..., channels] for channels in ctx.channels)
        every = slice(0, encoding.dim, 1)  # batched gradients fail on a slice of everything
        to_sin, to_cos = (grad if each == every else grad[..., each] for each in encoding.channels)
        if encoding.sinusoid.width % 2:
            to_cos = torch.nn.functional.pad(to_cos, (0, 1))
        if route is Route.KERNELS:  # no higher derivative is needed, so work in place
            to_angles = (to_sin * cos).addcmul_(to_cos, sin, value=-1)
            radians = torch.from_numpy(encoding.radians).to(table.dtype)
            total = torch.mv(to_angles.reshape(positions.numel(), len(radians)), radians)
            return total.view(positions.shape), None, None
        radians = traceable.radians(encoding.constants, table.dtype, table)
        if routes.needs_formulas(positions):  # a higher derivative may follow
            cos, sin = traceable.with_derivatives((cos, sin), positions[..., None], radians)
        return ((to_sin * cos - to_cos * sin) * radians).sum(-1), None, None
