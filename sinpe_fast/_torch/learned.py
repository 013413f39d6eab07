"""Add a trained table. torch does the arithmetic, except in the runner's repeats."""

from typing import Any

import torch
from torch import Tensor

from .._backends.runner.repeats import SweepRepeat, Threads
from .._compute.planning import dispatch, recipes
from .._compute.running import handover
from .._compute.running.entry import Outcome, torch_entry
from .._compute.running.operations import Add, check_x_scale
from .._compute.running.tables import LearnedTable
from .._inputs import dtypes
from .._inputs.execution import Execution
from .._inputs.placement import Placement, Tokens, as_arrays
from .._inputs.positions import TableLimits
from .._interop import tensors
from .._portable import formulas
from .._portable.target import Target
from .._portable.tokens import locate
from . import arguments, device, routes, traceable
from .device import TokenRows
from .routes import Route


@torch_entry(follows_float_mode=True)
def add(
    xs: tuple[Tensor],
    weights: Tensor,
    x_scale: Any,
    positions: Any,
    start: Any,
    mask: Any,
    axis: Any,
    portable: Any,
) -> Outcome:
    (x,), placement = xs, Placement(positions, start, mask, axis)
    portable = routes.is_portable(portable, x)
    route = Route.FORMULAS if portable else routes.choose(xs, placement)
    if route in (Route.OPERATOR, Route.FORMULAS):
        return Outcome(_added(x, _in_graph(x, weights, placement, route, portable), x_scale))
    (axes,) = arguments.check_each(xs, weights.shape[1], placement, are_heads=False)
    tokens = axes.locate(arguments.on_cpu(placement), TableLimits(len(weights)))
    results = _added(x, device.at_positions(weights, axes, tokens), x_scale)
    if route is not Route.KERNELS or results[0].requires_grad or not _has_runner():
        return Outcome(results)
    return Outcome(results, lambda: _repeat(x, weights, placement, tokens))


def _added(x: Tensor, entries: TokenRows, x_scale: Any) -> tuple[Tensor]:
    return (formulas.added(x, *entries, check_x_scale(x_scale, x)).contiguous(),)


def _has_runner() -> bool:
    return dispatch.kernels_for_runner(Execution.parse(None, None).backend) is not None


def _repeat(x: Tensor, weights: Tensor, placement: Placement, tokens: Tokens) -> SweepRepeat | None:
    """Describe the call as `learned.add` would make it, which gives the same bits."""
    if weights.ndim != 2 or dtypes.name_of(weights.dtype) not in dtypes.CODES:
        return None
    operation = Add(LearnedTable(tensors.share("weight", weights)), 1.0)
    execution = Execution.parse("cython", None, in_module=True)
    recipe = recipes.find(operation.form, as_arrays((x,)), placement, execution)
    if not handover.can_sweep(recipe, tokens):
        return None
    repeat = handover.of_sweep(operation, recipe, tokens, (x,))
    if repeat.threads and not repeat.threads.team:  # torch's own addition has its threads
        return repeat._replace(threads=Threads(None, needs_python=True))
    return repeat


@arguments.quiet
def _in_graph(
    x: Tensor, weight: Tensor, placement: Placement, route: Route, portable: bool
) -> TokenRows:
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
    return TokenRows(target.where(inside[..., None], found, torch.nan), tokens.real)
