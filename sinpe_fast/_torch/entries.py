"""The calls of the fixed modules, as the runner knows them. Each gives a tensor for each of xs.

A module passes its attributes in every call, since its user may change them at any time.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._compute.running.entry import Outcome, torch_entry
from .._inputs import checks
from .._inputs.placement import SHIFT, Placement
from .._portable.specs import GraphRope, GraphSinusoid
from . import arguments, calls, routes
from .calls import TorchAdd, TorchRotate

_CHEAP_VALUES = 1 << 15  # adding this many costs less than a node written in Python
_MOST_ALPHA = torch.finfo(torch.float16).max  # `torch.add` refuses one that overflows the dtype


def _add_with_gradient(
    results: tuple[Tensor], _: GraphSinusoid, xs: tuple[Tensor], x_scale: float, *placing: object
) -> tuple[Tensor]:
    (x,), scale = xs, float(x_scale)
    if x.numel() > _CHEAP_VALUES or abs(scale) > _MOST_ALPHA:
        return (calls.add_node(x, results, scale),)
    # torch's own node has the gradient that we need and, like ours, saves no tensor.
    scaled = torch.add(results[0], x, alpha=scale)
    scaled.data = results[0]
    return (scaled,)


@torch_entry(_add_with_gradient)
def add(
    encoding: GraphSinusoid,
    xs: tuple[Tensor],
    x_scale: Any,
    positions: Any,
    start: Any,
    mask: Any,
    axis: Any,
    portable: Any,
) -> Outcome:
    operation = TorchAdd(encoding, x_scale, routes.is_portable(portable, *xs, positions))
    return calls.run(operation, xs, Placement(positions, start, mask, axis))


def _rotation(
    rope: GraphRope, positions: Any, start: Any, points: Any, axis: Any, inverse: Any
) -> tuple[TorchRotate, Placement]:
    placement = rope.rope._place(positions, points, start, axis)
    inverse = checks.flag("inverse", inverse)
    return TorchRotate(rope, inverse, inverse), placement


def _rotate_with_gradient(
    results: Sequence[Tensor], rope: GraphRope, xs: tuple[Tensor, ...], *rest: Any
) -> list[Tensor]:
    operation, placement = _rotation(rope, *rest[:-1])  # a repeat is never portable
    return calls.recorded(operation, xs, placement.converted(arguments.tensor), results)


@torch_entry(_rotate_with_gradient)
def rotate(
    rope: GraphRope,
    xs: tuple[Tensor, ...],
    positions: Any,
    start: Any,
    points: Any,
    axis: Any,
    inverse: Any,
    portable: Any,
) -> Outcome:
    operation, placement = _rotation(rope, positions, start, points, axis, inverse)
    operation.portable = routes.is_portable(portable, *xs, placement.positions)
    return calls.run(operation, xs, placement)


@torch_entry()
@arguments.quiet
def shift(rope: GraphRope, xs: tuple[Tensor], by: Any, axis: Any, portable: Any) -> Outcome:
    operation = TorchRotate(rope, portable=routes.is_portable(portable, *xs, by))
    (axes,) = arguments.check_each(xs, rope.dim, Placement(axis=axis), are_heads=True)
    if type(by) is int and operation.portable:  # this makes the tensor without an upload
        by = torch.full((), by if abs(by) < 2**62 else 2**62, device=xs[0].device)
    distances = arguments.tensor("by", by)
    if not distances.ndim:
        distances = distances.expand(axes.length)
    return calls.run(operation, xs, Placement(distances, 0, None, axis, SHIFT))
