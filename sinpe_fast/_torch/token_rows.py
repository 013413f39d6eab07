"""The operator `rows`, which gives a fused rotation its cosines and sines. Importing registers it.

Inductor's caches name it, so its schema must not change.
"""

from typing import Any

import torch
from torch import Tensor

from .._compute.running import handover
from .._compute.running.entry import Outcome, torch_entry
from .._inputs import dtypes
from .._inputs.placement import Placement, TokenAxes
from .._interop import tensors
from .._interop.float_mode import in_standard_mode
from .._portable import specs
from .._portable.specs import GraphRope
from . import operators


def _rows_of_tokens_shape(
    positions: Tensor | None, starts: Tensor | None, length: int, rope: GraphRope, by: str
) -> tuple[int, ...]:
    if positions is not None:
        is_by_sample = positions.ndim == 2 + len(rope.role(by).point)
        return positions.shape[0] if is_by_sample else 1, length, rope.constants.width
    return 1 if starts is None else starts.numel(), length, rope.constants.width


@torch_entry()
@in_standard_mode
def _rows_of_tokens(
    rope: GraphRope,
    positions: Tensor | None,
    start: Any,
    samples: int,
    length: int,
    role: str,
    backward: bool,
    divide: bool,
    dtype: torch.dtype,
) -> Outcome:
    placement = Placement(positions, start, role=rope.role(role))
    rotation, execution = rope.rope._rotation(placement.role, backward, divide), rope.execution()
    axes = TokenAxes((samples, length, rope.dim), -2, placement.role)
    tokens = axes.locate(placement, rotation.table.limits)
    grid, places = handover.grid_of(tokens, placement.role), tokens.positions
    places = places if isinstance(places, range) else places.reshape(-1, *placement.role.point)
    values = rotation.table.rows(places, dtypes.parse(dtype).dtype, execution)
    return handover.of_rows(
        tensors.wrap(values.reshape(*grid.shape, -1)), grid, rotation, execution
    )


def _rows_kernel(
    positions: Tensor | None,
    starts: Tensor | None,
    start: int,
    samples: int,
    length: int,
    spec: str,
    *rest: Any,
) -> Any:
    rope, first = specs.load_rope(spec), start if starts is None else starts
    return _rows_of_tokens.run(rope, positions, first, samples, length, *rest)


def _fake_rows(
    positions: Tensor | None,
    starts: Tensor | None,
    start: int,
    samples: int,
    length: int,
    spec: str,
    by: str,
    backward: bool,
    divide: bool,
    dtype: torch.dtype,
) -> Tensor:
    shape = _rows_of_tokens_shape(positions, starts, length, specs.load_rope(spec), by)
    return torch.empty(shape, dtype=dtype, device="cpu")


_library: Any = torch.library.Library("sinpe_fast", "FRAGMENT")  # type: ignore[no-untyped-call]
_library.define(
    "rows(Tensor? positions, Tensor? starts, SymInt start, SymInt samples, SymInt length, "
    "str spec, str by, bool backward, bool divide, ScalarType dtype) -> Tensor",
    tags=operators.TAGS,
)
_library.impl("rows", _rows_kernel, "CompositeExplicitAutograd")
torch.library.register_fake("sinpe_fast::rows", _fake_rows, lib=_library)
rows = torch.ops.sinpe_fast.rows.default
