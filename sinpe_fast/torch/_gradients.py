"""The derivatives of the operators, for autograd and for torch.func."""

from typing import Any

import torch
from torch import Tensor

from . import _ops

_NO_OTHER_GRADIENTS = (None,) * 7


class _Add(torch.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(*inputs: Any) -> Any:
        return _ops.add(*inputs)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.x_scale = inputs[-1]

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        return grad if ctx.x_scale == 1 else grad * ctx.x_scale, *_NO_OTHER_GRADIENTS

    @staticmethod
    def jvp(ctx: Any, tangent: Tensor, *_: Any) -> Any:
        return tangent * ctx.x_scale


class _Rotate(torch.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(*inputs: Any) -> Any:
        return _ops.rotate(*inputs)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        _, ctx.spec, positions, starts, *ctx.scalars = inputs
        ctx.save_for_backward(positions, starts)
        ctx.save_for_forward(positions, starts)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        """A rotation's transpose turns the other way, with the same gain."""
        start, axis, backward, divide = ctx.scalars
        turned = rotate(grad, ctx.spec, *ctx.saved_tensors, start, axis, not backward, divide)
        return turned, *_NO_OTHER_GRADIENTS

    @staticmethod
    def jvp(ctx: Any, tangent: Tensor, *_: Any) -> Any:
        return rotate(tangent, ctx.spec, *ctx.saved_tensors, *ctx.scalars)


_ops.add.register_autograd(_Add.backward, setup_context=_Add.setup_context)
_ops.rotate.register_autograd(_Rotate.backward, setup_context=_Rotate.setup_context)


def _call(operator: Any, function: Any, inputs: tuple[Any, ...]) -> Tensor:
    # A bare operator drops forward-mode tangents, and torch.compile refuses a Function that
    # handles them.
    result: Tensor = (operator if torch.compiler.is_compiling() else function.apply)(*inputs)
    return result


def add(*inputs: Any) -> Tensor:
    return _call(_ops.add, _Add, inputs)


def rotate(*inputs: Any) -> Tensor:
    return _call(_ops.rotate, _Rotate, inputs)
