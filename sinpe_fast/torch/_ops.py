"""The custom operators. They are opaque to torch.compile, which so cannot change their bits."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from .. import _add, _apply, _dtypes, _positions, _tokens
from .._backends import contract
from .._dispatch import Request
from .._positions import Limits
from .._tokens import Tokens
from . import _specs

_DTYPES = tuple(getattr(torch, name) for name in _dtypes.NAMES)


def working(dtype: torch.dtype) -> torch.dtype:
    if dtype not in _DTYPES:
        raise TypeError(f"x has dtype {dtype}; convert it to one of {', '.join(_dtypes.NAMES)}")
    return torch.promote_types(dtype, torch.float32)


def _on_cpu(tensor: Tensor | None) -> Tensor | None:
    return None if tensor is None else tensor.cpu()


def _start(starts: Tensor | None, start: int) -> Any:
    return start if starts is None else starts.cpu().numpy()


def _locate(
    x: Tensor, limits: Limits, positions: Tensor | None, start: Any, axis: int, mask: Tensor | None
) -> Tokens:
    return _tokens.locate(tuple(x.shape), axis, _on_cpu(positions), start, _on_cpu(mask), limits)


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
    encoding = _specs.load(spec)
    limits, operation = encoding.sinusoid.limits, _add.add_operation(encoding.sinusoid, x_scale)
    tokens = _locate(x, limits, positions, _start(starts, start), axis, mask)
    if x.is_cpu:
        array, element = _apply.check_x(x.detach())
        _apply.check_x_scale(x_scale, element)
        result: Tensor = _apply.apply(operation, x, array, element, tokens, None, encoding.request)
        return result
    table, rows = encoding.tables.lookup(None, operation, limits, encoding.request, x, tokens)
    return add_rows(x, table, rows, x_scale).contiguous()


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
    rope = encoding.rope
    if x.is_cpu:
        result: Tensor = rope._rotate(backward, divide, x.detach(), _on_cpu(positions), first, axis)
        return result
    limits, operation = rope._sinusoid.limits, rope._operation(backward, divide)
    tokens = _locate(x, limits, positions, first, axis, None)
    table, rows = encoding.tables.lookup(
        (backward, divide), operation, limits, Request(), x, tokens
    )
    return _rotate_rows(x, table, rows, int(operation.argument)).contiguous()


def _rows_shape(x: Tensor, axis: int) -> list[int]:
    axis = _tokens.sequence_axis(tuple(x.shape), axis)
    return [n if a in (axis, _tokens.batch_axis(axis)) else 1 for a, n in enumerate(x.shape[:-1])]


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
    limits = _positions.TableLimits(length)
    tokens = _locate(x, limits, positions, _start(starts, start), axis, mask)
    rows = np.broadcast_to(_apply.own_rows(tokens, x.ndim), _rows_shape(x, axis))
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
