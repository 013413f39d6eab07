"""`encode` on tensors."""

from typing import Any

import torch
from torch import Tensor

from .._encodings.sinusoid import encode_array
from .._inputs import dtypes
from .._inputs.placement import Placement
from .._inputs.positions import as_numbers
from .._interop import tensors, torch_internals
from .._interop.float_mode import in_standard_mode
from . import arguments, routes, specs, traceable
from .routes import Route
from .specs import Constants, SinusoidSpec


def encode(positions: Any, dim: Any, keywords: dict[str, Any]) -> Tensor:
    route = routes.choose((positions,), Placement(positions))
    if route in (Route.KERNELS, Route.DEVICE):
        return on_kernels(positions, *specs.of_keywords(dim, **keywords))
    return _in_graph(positions, dim, keywords, route)


@in_standard_mode
def on_kernels(positions: Tensor, spec: SinusoidSpec, dtype: torch.dtype) -> Tensor:
    array = tensors.share("positions", arguments.cpu_value("positions", positions))
    array, element = as_numbers("positions", array), dtypes.parse(dtype)
    result = tensors.wrap(encode_array(array, spec.dim, spec.convention, element, spec.execution()))
    return result if positions.is_cpu else result.to(positions.device)


@torch_internals.assume_constant_result
def _as_constants(dim: Any, keywords: dict[str, Any]) -> tuple[tuple[Any, ...], torch.dtype]:
    spec, dtype = specs.of_keywords(dim, **keywords)
    return tuple(spec.constants), dtype  # Dynamo takes no other class for a constant


@arguments.quiet
def _in_graph(positions: Any, dim: Any, keywords: dict[str, Any], route: Route) -> Tensor:
    if (given := arguments.tensor("positions", positions)) is None:
        raise TypeError("positions is None; pass a tensor of integers or real numbers")
    settled = {name: arguments.settled(value) for name, value in keywords.items()}
    fields, dtype = _as_constants(arguments.settled(dim), settled)
    constants = Constants(*fields)
    if route is Route.FORMULAS:
        return traceable.encode(constants, given, dtype)
    encoded: Tensor = torch.ops.sinpe_fast.encode.default(given, constants.text, dtype)
    return encoded
