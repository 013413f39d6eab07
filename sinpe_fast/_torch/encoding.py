"""`encode` and `encode_points` on tensors."""

from typing import Any

import torch
from torch import Tensor

from .._encodings import grid
from .._encodings.sinusoid import encode_array
from .._inputs import checks, dtypes
from .._inputs.placement import Placement
from .._inputs.positions import as_numbers
from .._interop import tensors, torch_internals
from .._interop.float_mode import in_standard_mode
from .._spec import presets
from .._spec.conventions import Convention
from . import arguments, gradient, routes, specs, traceable
from .routes import Route
from .specs import Constants, SinusoidSpec


def encode(positions: Any, dim: Any, keywords: dict[str, Any], name: str = "positions") -> Tensor:
    route = routes.choose((positions,), Placement())  # here the positions play the part of x
    if route in (Route.OPERATOR, Route.FORMULAS):
        return _in_graph(positions, dim, keywords, route)
    spec, dtype = specs.of_keywords(dim, **keywords)
    return gradient.recorded(positions, spec, on_kernels(positions, spec, dtype, name))


@in_standard_mode
def on_kernels(
    positions: Tensor, spec: SinusoidSpec, dtype: torch.dtype, name: str = "positions"
) -> Tensor:
    array = as_numbers(name, tensors.share(name, arguments.cpu_value(name, positions)))
    element, execution = dtypes.parse(dtype), spec.execution()
    result = tensors.wrap(
        encode_array(array, spec.dim, spec.convention, element, execution, name=name)
    )
    return result if positions.is_cpu else result.to(positions.device)


@torch_internals.assume_constant_result
def _as_constants(dim: Any, keywords: dict[str, Any]) -> tuple[tuple[Any, ...], torch.dtype]:
    spec, dtype = specs.of_keywords(dim, **keywords)
    return tuple(spec.constants), dtype  # Dynamo takes no other class for a constant


@arguments.quiet
def _in_graph(positions: Any, dim: Any, keywords: dict[str, Any], route: Route) -> Tensor:
    given = arguments.required("positions", positions)
    fields, dtype = _as_constants(arguments.settled(dim), arguments.settled(keywords))
    constants = Constants(*fields)
    if route is Route.FORMULAS:
        return traceable.encode(constants, given, dtype)
    encoded: Tensor = torch.ops.sinpe_fast.encode.default(given, constants.text, dtype)
    return encoded


@torch_internals.assume_constant_result
@in_standard_mode
def _blocks(
    axes: int, dim: Any, order: Any, widths: Any, keywords: dict[str, Any]
) -> tuple[tuple[tuple[int, int, int], ...], tuple[tuple[str, Any], ...]]:
    """Return each block's axis, width and kept channels, and the keywords that replace the preset.

    They are in plain tuples, since Dynamo takes no other class for a constant.
    """
    changes, preset = {name: keywords[name] for name in Convention._fields}, keywords["preset"]
    convention = presets.find(preset, on_grid=True).override(**changes)
    axes = checks.width("the number of axes in points", axes, most=checks.MOST_AXES)
    blocks = grid.channel_blocks(axes, checks.width("dim", dim), order, widths, preset, convention)
    found = tuple((block.axis, block.sinusoid.dim, block.kept) for block in blocks)
    # With no channels there is no block, but the result still needs its shape.
    return found or ((0, 0, 0),), (("preset", None), *convention.keywords().items())


@arguments.quiet
def encode_points(
    points: Any, dim: Any, order: Any, widths: Any, keywords: dict[str, Any]
) -> Tensor:
    """Each block of channels is a call of `encode`, which chooses the route."""
    points = arguments.required("points", points)
    grid.check_points_shape(tuple(points.shape))
    settings = arguments.settled((int(points.shape[-1]), dim, order, widths, keywords))
    blocks, changes = _blocks(*settings)
    keywords = {**keywords, **dict(changes)}
    parts = [
        encode(points[..., axis], width, keywords, f"points[..., {axis}]")[..., :kept]
        for axis, width, kept in blocks
    ]
    return torch.cat(parts, -1)
