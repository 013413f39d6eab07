"""The encodings as torch operations, which exporters can save and every transform can see through.

An exported graph can raise no error of ours, so there a position that the kernels would refuse
gives NaN. Elsewhere the table still comes from the kernels, through the `table` operator.
"""

from typing import Any

import torch
from torch import Tensor

from .._backends import contract
from .._inputs import placement as tokens
from .._inputs.placement import BY_POSITIONS, Placer, TokenAxes
from . import formulas as _formulas
from . import state as _state
from .formulas import working
from .specs import Constants

_NOWHERE = 2**62  # a position that nothing accepts


def _numbers(name: str, tensor: Tensor, whole: bool = False) -> Tensor:
    if tensor.dtype == torch.bool or tensor.is_complex() or (whole and tensor.is_floating_point()):
        kinds = "integers" if whole else "integers or real numbers"
        raise TypeError(f"{name} must be {kinds}, got dtype {tensor.dtype}")
    if tensor.dtype == torch.uint64:
        return torch.where(tensor.long() < 0, _NOWHERE, tensor.long())
    return tensor.long() if whole else tensor


def _nowhere_unless(valid: Tensor, places: Tensor) -> Tensor:
    return torch.where(
        valid, places.double() if places.is_floating_point() else places.long(), _NOWHERE
    )


def locate(
    x: Tensor,
    placer: Placer,
    positions: Tensor | None,
    starts: Tensor | None,
    start: Any,
    axis: int,
    mask: Tensor | None,
) -> tuple[Tensor, Tensor | None]:
    """Do as `TokenAxes.locate`, and give both results the axes of x, less its channels."""
    axes, real, valid = TokenAxes(tuple(x.shape), axis, placer), None, None
    if starts is not None:
        tokens.check_start_shape(tuple(starts.shape), (axes.samples,))
        start = _numbers("start", starts, whole=True).to(x.device)[..., None]
    if mask is not None:
        axes.check_mask_shape(tuple(mask.shape))
        mask = mask.to(x.device)
        real = mask if mask.dtype == torch.bool else mask != 0
        valid = None if mask.dtype == torch.bool else axes.spread((mask == 1) | ~real)
    if positions is not None:
        axes.check_places_shape(tuple(positions.shape))
        places = axes.spread(_numbers(placer.name, positions).to(x.device), len(placer.point))
        if starts is not None:
            places = _nowhere_unless((start == 0).all(), places)
        else:
            tokens.check_no_start(int(start), placer.name)
    elif real is not None:
        places = axes.spread(real.long().cumsum(-1) - 1 + start)
    else:
        places = axes.spread(torch.arange(axes.length, device=x.device) + start)
    if real is not None:
        real = axes.spread(real)
        places = torch.where(real, places, 0)
    return places if valid is None else _nowhere_unless(valid, places), real


def _constant(values: Any, dtype: torch.dtype, beside: Tensor) -> Tensor:
    # Inductor would write a short vector into every expression that uses it, which takes minutes.
    return torch.tensor([values], dtype=dtype, device=beside.device)[0]


def _per_pair(spec: Constants, places: Tensor, by: str) -> Tensor:
    if by == "points":
        return places.index_select(places.ndim - 1, _constant(spec.axes, torch.int64, places))
    return places[..., None]


def _evaluated(spec: Constants, places: Tensor, by: str, divide: bool) -> tuple[Tensor, Tensor]:
    wide = places.double()
    if places.dtype == torch.int64:  # before the conversion can round them into range
        wide = torch.where((places >= -(2**53)) & (places <= 2**53), wide, torch.nan)
    wide = torch.where(wide.abs() <= _constant(spec.reach, wide.dtype, wide), wide, torch.nan)
    high, low = _constant(spec.high, wide.dtype, wide), _constant(spec.low, wide.dtype, wide)
    cos, sin = _formulas.cos_sin(_per_pair(spec, wide, by), high, low)
    if spec.gain == 1 or by == "by":
        return cos, sin
    gain = _constant([spec.gain], wide.dtype, wide)
    return (cos / gain, sin / gain) if divide else (cos * gain, sin * gain)


def _cos_sin(
    spec: Constants, places: Tensor, dtype: torch.dtype, by: str = "positions", divide: bool = False
) -> tuple[Tensor, Tensor]:
    count = len(spec.high)
    if _state.is_exporting():
        cos, sin = _evaluated(spec, places.detach(), by, divide)
        cos, sin = cos.to(dtype), sin.to(dtype)
    else:
        table = torch.ops.sinpe_fast.table(places.detach(), spec.text, by, divide, dtype)
        cos, sin = table[..., :count], table[..., count:]
    if not places.is_floating_point():
        return cos, sin
    radians = _constant([turns * contract.TWO_PI for turns in spec.high], dtype, places)
    return _formulas.with_derivatives(cos, sin, _per_pair(spec, places, by), radians)


def encode(spec: Constants, positions: Tensor, dtype: torch.dtype) -> Tensor:
    cos, sin = _cos_sin(spec, _numbers("positions", positions), working(dtype))
    zero = [torch.zeros_like(positions, dtype=cos.dtype)[..., None]]
    joined = torch.cat([cos, sin, *(zero if 2 * len(spec.high) in spec.order else ())], -1)
    return joined.index_select(joined.ndim - 1, _constant(spec.order, torch.int64, cos)).to(dtype)


def add(
    x: Tensor,
    spec: Constants,
    positions: Tensor | None,
    starts: Tensor | None,
    start: Any,
    axis: int,
    mask: Tensor | None,
    x_scale: float,
) -> Tensor:
    places, real = locate(x, BY_POSITIONS, positions, starts, start, axis, mask)
    return _formulas.added(x, encode(spec, places, working(x.dtype)), real, x_scale).contiguous()


def turn(
    xs: tuple[Tensor, ...],
    spec: Constants,
    by: str,
    positions: Tensor | None,
    starts: Tensor | None,
    start: Any,
    axis: int,
    backward: bool,
    divide: bool,
) -> list[Tensor]:
    """Turn each x. Those of one rank and working type share a table."""
    results, tables, count = [], {}, len(spec.high)
    placer = Placer(by, (max(spec.axes) + 1,) if by == "points" else ())
    for x in xs:
        places, _ = locate(x, placer, positions, starts, start, axis, None)
        dtype = working(x.dtype)
        if (x.ndim, dtype) not in tables:
            cos, sin = _cos_sin(spec, places, dtype, by, divide)
            tables[x.ndim, dtype] = cos, -sin if backward else sin
        cos, sin = tables[x.ndim, dtype]
        results.append(_formulas.turned(x, cos, sin, count, spec.pairing, spec.has_rest))
    return results


def learned_rows(x: Tensor, length: int, *placement: Any) -> Tensor:
    """Return each token's row, or PAD. One outside the table gets a row that no look-up accepts."""
    places, real = locate(x, BY_POSITIONS, *placement)
    rows = _numbers("positions", places, whole=True)
    rows = torch.where(rows < 0, length, rows)
    return rows if real is None else torch.where(real, rows, contract.PAD)
