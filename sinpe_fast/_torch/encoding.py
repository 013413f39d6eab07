"""`encode` and `encode_points` on tensors."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._backends.runner.repeats import Grid
from .._compute.machine import memory
from .._compute.running import handover
from .._compute.running.entry import Outcome, torch_entry
from .._compute.running.fill import fill
from .._encodings import grid
from .._inputs import checks, dtypes
from .._inputs.placement import Placement
from .._inputs.positions import as_numbers
from .._interop import tensors, torch_internals
from .._interop.float_mode import in_standard_mode
from .._portable import formulas, specs
from .._portable.formulas import first_channels
from .._portable.specs import GraphSinusoid
from .._portable.target import Target
from .._portable.tokens import Located
from .._spec import presets
from .._spec.constants import GraphConstants
from .._spec.conventions import Convention
from . import arguments, gradient, routes
from .calls import evaluator
from .routes import Route
from .traceable import DTYPES


class Keywords(NamedTuple):
    """The arguments that both functions take, unchecked."""

    dtype: Any
    preset: Any
    changes: tuple[Any, ...]  # the arguments of `Convention.override`
    backend: Any
    threads: Any
    portable: Any

    def settled(self, given: Any) -> "Keywords":
        """Check the dtype and choose the form, while the caller's own places are at hand."""
        dtype = DTYPES[specs.dtype_name(self.dtype)]
        portable = routes.is_portable(self.portable, given, dtype)
        return Keywords(dtype, self.preset, self.changes, self.backend, self.threads, portable)


@torch_entry()
def encode(
    positions: Any,
    dim: Any,
    dtype: Any,
    preset: Any,
    changes: tuple[Any, ...],
    backend: Any,
    threads: Any,
    portable: Any,
) -> Outcome:
    keywords = Keywords(dtype, preset, changes, backend, threads, portable)
    outcome = _encode(positions, dim, keywords.settled(positions))
    return (
        outcome
        if isinstance(positions, Tensor)
        else Outcome(arguments.placed(outcome.result, positions))
    )


@arguments.quiet
def _encode(positions: Any, dim: Any, keywords: Keywords, name: str = "positions") -> Outcome:
    dtype, portable = keywords.dtype, keywords.portable
    naming = dim, keywords.preset, keywords.changes, keywords.backend, keywords.threads
    route = routes.choose((positions,), Placement())  # here the positions play the part of x
    if portable or route is Route.FORMULAS:
        return Outcome(as_formulas(positions, specs.sinusoid_constants(*naming), dtype, portable))
    if route is Route.OPERATOR:
        given, spec = arguments.tensor(name, positions), specs.sinusoid_constants(*naming).spec
        return Outcome(torch.ops.sinpe_fast.encode.default(given, spec, dtype))
    encoding = specs.of_keywords(*naming)
    result, describe = on_kernels(positions, encoding, dtype, name)
    return Outcome(gradient.recorded(positions, encoding, result), describe)


def as_formulas(
    positions: Any, constants: GraphConstants, dtype: torch.dtype, portable: bool
) -> Tensor:
    given = arguments.tensor("positions", positions)
    rows: Tensor = formulas.encode(
        constants, Located(given), Target(given, dtype), evaluator(portable)
    )
    return rows.to(dtype)


@in_standard_mode
def on_kernels(
    positions: Tensor, encoding: GraphSinusoid, dtype: torch.dtype, name: str = "positions"
) -> Outcome:
    array = as_numbers(name, tensors.share(name, arguments.cpu_value(name, positions)))
    shape, sinusoid = (*array.shape, encoding.dim), encoding.sinusoid
    rows = memory.encodings_result(None, shape, dtypes.parse(dtype), for_tensor=True)
    sinusoid.limits.check(name, array)
    recipe, result = fill(rows, array, sinusoid, encoding.execution()), tensors.wrap(rows)
    if not positions.is_cpu:
        return Outcome(result.to(positions.device))
    return handover.of_fill(result, Grid(array.shape), sinusoid, recipe)


@torch_internals.assume_constant_result
@in_standard_mode
def _blocks(
    axes: int, dim: Any, order: Any, widths: Any, preset: Any, changes: tuple[Any, ...]
) -> tuple[tuple[tuple[int, int, int], ...], tuple[Any, ...]]:
    """Return each block's axis, width and kept channels, and the changes that replace the preset.

    They are in plain tuples, since Dynamo takes no other class for a constant.
    """
    convention = presets.find(preset, on_grid=True).override(*changes)
    axes = checks.width("the number of axes in points", axes, most=checks.MOST_AXES)
    blocks = grid.channel_blocks(
        axes, checks.width("dim", dim, is_dim=True), order, widths, preset, convention
    )
    found = tuple((block.axis, block.sinusoid.dim, block.kept) for block in blocks)
    # With no channels there is no block, but the result still needs its shape.
    return found or ((0, 0, 0),), tuple(map(convention.keywords().get, Convention._fields))


@arguments.quiet
def encode_points(given: Any, dim: Any, order: Any, widths: Any, keywords: Keywords) -> Tensor:
    """Encode each block of channels by a call of `_encode`, which chooses the route."""
    points, keywords = arguments.tensor("points", given), keywords.settled(given)
    grid.check_points_shape(tuple(points.shape))
    named = {"points": int(points.shape[-1]), "dim": dim, "order": order, "widths": widths}
    axes, dim, order, widths = [torch_internals.settled(v, name) for name, v in named.items()]
    changes = specs.settled_changes(keywords.changes)
    blocks, changes = _blocks(axes, dim, order, widths, keywords.preset, changes)
    keywords = keywords._replace(preset=None, changes=changes)
    parts = [
        first_channels(
            _encode(points[..., axis], width, keywords, f"points[..., {axis}]").result, kept
        )
        for axis, width, kept in blocks
    ]
    return arguments.placed(formulas.joined(torch.cat, parts, -1), given)
