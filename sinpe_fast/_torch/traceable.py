"""The encodings as torch operations, which exporters can save and every transform can see through.

An exported graph can raise no error of ours, so there a position that the kernels would refuse
gives NaN. Elsewhere the table still comes from the kernels, through the `table` operator.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from .._backends import contract
from .._inputs.placement import (
    POSITIONS,
    Placement,
    Role,
    TokenAxes,
    check_no_start,
    check_start_shape,
)
from .._interop.torch_internals import is_exporting
from . import formulas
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


def _locate(x: Tensor, placement: Placement) -> tuple[Tensor, Tensor | None]:
    """Do as `TokenAxes.locate`. Return the places and the real tokens, with the axes of x."""
    positions, start, mask, role = (
        placement.positions,
        placement.start,
        placement.mask,
        placement.role,
    )
    axes, real, valid = TokenAxes(tuple(x.shape), placement.axis, role), None, None
    if isinstance(start, Tensor):
        check_start_shape(tuple(start.shape), (axes.samples,))
        start = _numbers("start", start, whole=True).to(x.device)[..., None]
    if mask is not None:
        axes.check_mask_shape(tuple(mask.shape))
        mask = mask.to(x.device)
        real = mask if mask.dtype == torch.bool else mask != 0
        valid = None if mask.dtype == torch.bool else axes.spread((mask == 1) | ~real)
    if positions is not None:
        axes.check_places_shape(tuple(positions.shape))
        places = axes.spread(_numbers(role.name, positions).to(x.device), len(role.point))
        if isinstance(start, Tensor):
            places = _nowhere_unless((start == 0).all(), places)
        else:
            check_no_start(int(start), role.name)
    elif real is not None:
        places = axes.spread(real.long().cumsum(-1) - 1 + start)
    else:
        places = axes.spread(torch.arange(axes.length, device=x.device) + start)
    if real is not None:
        real = axes.spread(real)
        places = torch.where(real, places, 0)
    return places if valid is None else _nowhere_unless(valid, places), real


def _constant(values: object, dtype: torch.dtype, beside: Tensor) -> Tensor:
    # Inductor would write a short vector into every expression that uses it, which takes minutes.
    return torch.tensor([values], dtype=dtype, device=beside.device)[0]


def _per_pair(spec: Constants, places: Tensor, role: Role) -> Tensor:
    if role.point:
        return places.index_select(places.ndim - 1, _constant(spec.axes, torch.int64, places))
    return places[..., None]


def _evaluated(spec: Constants, places: Tensor, role: Role, divide: bool) -> tuple[Tensor, Tensor]:
    wide = places.double()
    if places.dtype == torch.int64:  # before the conversion can round them into range
        wide = torch.where((places >= -(2**53)) & (places <= 2**53), wide, torch.nan)
    wide = torch.where(wide.abs() <= _constant(spec.reach, wide.dtype, wide), wide, torch.nan)
    high, low = _constant(spec.high, wide.dtype, wide), _constant(spec.low, wide.dtype, wide)
    cos, sin = formulas.cos_sin(_per_pair(spec, wide, role), high, low)
    if spec.gain == 1 or role.is_shift:
        return cos, sin
    gain = _constant([spec.gain], wide.dtype, wide)
    return (cos / gain, sin / gain) if divide else (cos * gain, sin * gain)


def radians(spec: Constants, dtype: torch.dtype, beside: Tensor) -> Tensor:
    return _constant([turns * contract.TWO_PI for turns in spec.high], dtype, beside)


def _cos_sin(
    spec: Constants,
    places: Tensor,
    dtype: torch.dtype,
    role: Role = POSITIONS,
    divide: bool = False,
) -> tuple[Tensor, Tensor]:
    count = len(spec.high)
    if is_exporting():
        cos, sin = _evaluated(spec, places.detach(), role, divide)
        cos, sin = cos.to(dtype), sin.to(dtype)
    else:
        table = torch.ops.sinpe_fast.table(places.detach(), spec.text, role.name, divide, dtype)
        cos, sin = table[..., :count], table[..., count:]
    if not places.is_floating_point():
        return cos, sin
    rates = radians(spec, dtype, places)
    return formulas.with_derivatives(cos, sin, _per_pair(spec, places, role), rates)


def encode(spec: Constants, positions: Tensor, dtype: torch.dtype) -> Tensor:
    cos, sin = _cos_sin(spec, _numbers("positions", positions), working(dtype))
    zero = [torch.zeros_like(positions, dtype=cos.dtype)[..., None]]
    joined = torch.cat([cos, sin, *(zero if 2 * len(spec.high) in spec.order else ())], -1)
    return joined.index_select(joined.ndim - 1, _constant(spec.order, torch.int64, cos)).to(dtype)


def add(x: Tensor, spec: Constants, placement: Placement, scale: float) -> Tensor:
    places, real = _locate(x, placement)
    return formulas.added(x, encode(spec, places, working(x.dtype)), real, scale).contiguous()


def turn(
    xs: Sequence[Tensor], spec: Constants, placement: Placement, backward: bool, divide: bool
) -> list[Tensor]:
    """Turn each x. Those of one rank and working type share a table."""
    results, tables = [], {}
    for x in xs:
        places, _ = _locate(x, placement)
        dtype = working(x.dtype)
        if (x.ndim, dtype) not in tables:
            cos, sin = _cos_sin(spec, places, dtype, placement.role, divide)
            tables[x.ndim, dtype] = cos, -sin if backward else sin
        results.append(formulas.turned(x, *tables[x.ndim, dtype], spec))
    return results


def learned_rows(x: Tensor, length: int, placement: Placement) -> Tensor:
    """Return each token's row, or PAD. One outside the table gets a row that no look-up accepts."""
    places, real = _locate(x, placement)
    rows = _numbers("positions", places, whole=True)
    rows = torch.where(rows < 0, length, rows)
    return rows if real is None else torch.where(real, rows, contract.PAD)
