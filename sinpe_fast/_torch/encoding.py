"""`encode` and `encode_points` on tensors."""

from typing import Any

import torch
from torch import Tensor

from .._encodings.sinusoid import encode_array
from .._inputs import dtypes
from .._inputs.placement import Placement
from .._inputs.positions import as_numbers
from .._interop import tensors, torch_internals
from .._interop.float_mode import in_standard_mode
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
    settled = {name: arguments.settled(value) for name, value in keywords.items()}
    fields, dtype = _as_constants(arguments.settled(dim), settled)
    constants = Constants(*fields)
    if route is Route.FORMULAS:
        return traceable.encode(constants, given, dtype)
    encoded: Tensor = torch.ops.sinpe_fast.encode.default(given, constants.text, dtype)
    return encoded
