"""Add a trained table. torch does the arithmetic on every route, and we only find the rows."""

import torch
from torch import Tensor

from .._compute.operations import check_x_scale
from .._inputs.placement import Placement
from .._inputs.positions import TableLimits
from .._portable import formulas
from .._portable.target import Target
from .._portable.tokens import locate
from . import arguments, device, routes, traceable
from .device import Entries
from .routes import Route


def add(x: Tensor, weight: Tensor, placement: Placement, scale: float, portable: bool) -> Tensor:
    route = Route.FORMULAS if portable else routes.choose((x,), placement)
    if route in (Route.OPERATOR, Route.FORMULAS):
        entries = _in_graph(x, weight, placement, route, portable)
    else:
        (axes,) = arguments.check_each((x,), weight.shape[1], placement, are_heads=False)
        tokens = axes.locate(arguments.on_cpu(placement), TableLimits(len(weight)))
        entries = device.at_positions(weight, axes, tokens)
    result: Tensor = formulas.added(x, *entries, check_x_scale(scale, x))
    return result.contiguous()


@arguments.quiet
def _in_graph(
    x: Tensor, weight: Tensor, placement: Placement, route: Route, portable: bool
) -> Entries:
    length, dim = weight.shape
    arguments.check_each((x,), dim, placement, are_heads=False)
    placement = placement.converted(arguments.tensor)
    if route is Route.OPERATOR:
        placing = *arguments.flattened(placement), placement.mask
        rows = torch.ops.sinpe_fast.learned_rows.default(x.detach(), length, *placing)
        return device.at_rows(weight, rows, placement.mask is not None)
    target = Target(x, x.dtype)
    tokens = locate(x, placement, target)
    rows = traceable.places_of(tokens, target, whole=True)
    inside = torch.logical_and(rows >= 0, rows < length)
    # A row past the end fails the look-up in most runtimes, and on a GPU that ends the process.
    # OpenVINO returns zeros for it.
    found = torch.nn.functional.embedding(
        target.where(inside, rows, 0 if portable else length), weight
    )
    return Entries(target.where(inside[..., None], found, torch.nan), tokens.real)
