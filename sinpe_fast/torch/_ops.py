"""The custom operators. They are opaque to torch.compile, which so cannot change their bits."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._backends import contract
from .._backends.float_mode import in_standard_mode
from .._engine import apply
from .._inputs import dtypes, tensors
from .._inputs.positions import TableLimits
from .._inputs.tokens import TokenAxes, read_x
from . import _specs
from ._device import own_rows

_DTYPES = tuple(getattr(torch, name) for name in dtypes.NAMES)


def working(dtype: torch.dtype) -> torch.dtype:
    if dtype not in _DTYPES:
        raise TypeError(f"x has dtype {dtype}; convert it to one of {', '.join(dtypes.NAMES)}")
    return torch.promote_types(dtype, torch.float32)


def _on_cpu(tensor: Tensor | None) -> Tensor | None:
    return None if tensor is None else tensor.cpu()


def _start(starts: Tensor | None, start: int) -> Any:
    return start if starts is None else tensors.view("start", starts.cpu())


# The next two take copies where views would do: lazy devices allow no view within an operator.


def add_rows(x: Tensor, table: Tensor, rows: Tensor, x_scale: float) -> Tensor:
    """Do what the `add` kernel does, in torch operations."""
    dtype = working(x.dtype)
    scaled = x.to(dtype) * x_scale
    entries = torch.nn.functional.embedding(rows.clamp(min=0), table).to(dtype)
    real = torch.unsqueeze_copy(rows != contract.PAD, -1)
    return torch.where(real, scaled + entries, scaled).to(x.dtype)


def _rotate_rows(x: Tensor, table: Tensor, rows: Tensor, pairing: int) -> Tensor:
    """Do what the `rotate` kernel does, in torch operations."""

    def channels(tensor: Tensor, part: slice) -> Tensor:
        return torch.slice_copy(tensor, tensor.ndim - 1, part.start, part.stop, part.step)

    width, entries = table.shape[1], torch.nn.functional.embedding(rows, table)
    sin, cos = (channels(entries, p) for p in contract.channel_slices(width, contract.COS_SIN))
    u, v = (channels(x, p).to(table.dtype) for p in contract.channel_slices(width, pairing))
    axis = x.ndim if pairing == contract.INTERLEAVED else x.ndim - 1
    pairs = torch.stack((u * cos - v * sin, u * sin + v * cos), axis).to(x.dtype)
    turned = torch.view_copy(pairs.contiguous(), (*x.shape[:-1], width))
    if width == x.shape[-1]:
        return turned
    return torch.cat((turned, channels(x, slice(width, x.shape[-1], 1))), -1)


@in_standard_mode
def _apply(
    encoding: Any,
    variant: Any,
    operation: apply.Operation,
    argument: float,
    x: Tensor,
    positions: Tensor | None,
    start: Any,
    axis: int,
    mask: Tensor | None,
) -> Tensor:
    """Run an operation on the kernels, or with a table that `encoding` keeps on x's device."""
    positions, mask, request = _on_cpu(positions), _on_cpu(mask), encoding.request
    if x.is_cpu:
        array = read_x(x.detach())
        apply.check_x_scale(argument, array)
        result: Tensor = apply.apply(
            operation, argument, x, array, positions, start, axis, mask, None, request
        )
        return result
    axes = TokenAxes(tuple(x.shape), axis)
    tokens = axes.locate(positions, start, mask, operation.limits)
    table, rows = encoding.tables.lookup(variant, operation, request, x, axes, tokens)
    if operation.kind.kernel == "add":
        return add_rows(x, table, rows, argument).contiguous()
    return _rotate_rows(x, table, rows, int(argument)).contiguous()


@torch.library.custom_op("sinpe_fast::add", mutates_args=())
def add(
    x: Tensor,
    spec: str,
    positions: Tensor | None,
    starts: Tensor | None,
    start: int,
    axis: int,
    mask: Tensor | None,
    x_scale: float,
) -> Tensor:
    encoding, first = _specs.load(spec), _start(starts, start)
    return _apply(encoding, None, encoding.operation, x_scale, x, positions, first, axis, mask)


@torch.library.custom_op("sinpe_fast::rotate", mutates_args=())
def rotate(
    x: Tensor,
    spec: str,
    positions: Tensor | None,
    starts: Tensor | None,
    start: int,
    axis: int,
    backward: bool,
    divide: bool,
) -> Tensor:
    encoding, first = _specs.load_rope(spec), _start(starts, start)
    rotation, variant = encoding.rope._rotation, (backward, divide)
    operation, pairing = rotation.operation(*variant), rotation.layout
    return _apply(encoding, variant, operation, pairing, x, positions, first, axis, None)


def _rows_shape(x: Tensor, axis: int) -> list[int]:
    axes = TokenAxes(tuple(x.shape), axis)
    return [n if a in (axes.sequence, axes.batch) else 1 for a, n in enumerate(x.shape[:-1])]


@torch.library.custom_op("sinpe_fast::learned_rows", mutates_args=())
def learned_rows(
    x: Tensor,
    length: int,
    positions: Tensor | None,
    starts: Tensor | None,
    start: int,
    axis: int,
    mask: Tensor | None,
) -> Tensor:
    """Return each token's checked row in a learned table, or PAD."""
    axes, first = TokenAxes(tuple(x.shape), axis), _start(starts, start)
    tokens = axes.locate(_on_cpu(positions), first, _on_cpu(mask), TableLimits(length))
    rows = np.broadcast_to(own_rows(axes, tokens), _rows_shape(x, axis))
    return torch.from_numpy(rows.astype(np.int64, order="C")).to(x.device)


def _like_x(x: Tensor, *_: Any) -> Tensor:
    return x.new_empty(x.shape)


add.register_fake(_like_x)
rotate.register_fake(_like_x)
learned_rows.register_fake(
    lambda x, length, positions, starts, start, axis, mask: x.new_empty(
        _rows_shape(x, axis), dtype=torch.int64
    )
)
