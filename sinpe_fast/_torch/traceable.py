"""The kernels' own cosines and sines, for exporters to save and for transforms to see through.

An exported graph evaluates them in float64. It can raise no error of ours, so there a position that
the kernels would refuse gives NaN. Any other graph gets them from the `table` operator.
"""

from typing import Any

import torch
from torch import Tensor

from .._backends import arithmetic, contract
from .._inputs import dtypes
from .._inputs.placement import Role
from .._interop.torch_internals import is_exporting
from .._portable.formulas import CosSin, composed
from .._portable.fourier import Factors, within
from .._portable.target import Target
from .._portable.tokens import Located
from .._spec.constants import GraphConstants

_NOWHERE = 2**62  # out of range for every encoding
#: torch's dtype for each of our names.
DTYPES = {name: getattr(torch, name) for name in dtypes.NAMES}


def places_of(tokens: Located, target: Target, whole: bool = False) -> Any:
    """Return the places on the device: 0 for a pad, and out of range for an invalid token."""
    places: Tensor = target.numbers(tokens.role.name, target.put(tokens.places), whole)
    if tokens.real is not None:
        places = target.where(tokens.real, places, 0)
    if tokens.valid is None:
        return places
    wide = places.double() if places.is_floating_point() else places.long()
    return target.where(tokens.valid, wide, _NOWHERE)


def _constant(values: object, dtype: torch.dtype, beside: Tensor) -> Tensor:
    # Inductor would write a short vector into every expression that uses it, which takes minutes.
    return torch.tensor([values], dtype=dtype, device=beside.device)[0]


def _per_pair(constants: GraphConstants, places: Tensor, role: Role) -> Tensor:
    if role.point:
        return places.index_select(places.ndim - 1, _constant(constants.axes, torch.int64, places))
    return places[..., None]


def _doubles(values: tuple[float, ...], beside: Tensor) -> tuple[Tensor, ...]:
    """The exporter to ONNX would round a Python float to float32, and take a tiny scalar for 0."""
    return _constant(values, torch.float64, beside).chunk(len(values))


# The next three follow `arithmetic` in float64. The kernels round by adding a large number, which
# in a float32 runtime would leave no angle.


def _unless_vanishing(values: Tensor) -> Tensor:
    return torch.where(values.abs() < contract.VANISHING, 0.0, values)


def _part_of_turn(positions: Tensor, high: Tensor, low: Tensor) -> tuple[Tensor, Tensor]:
    positions = _unless_vanishing(positions)
    turns = positions * high
    return turns - turns.round(), arithmetic.product_error(positions, high, turns) + positions * low


def _cos_sin_of_part(part: Tensor, error: Tensor) -> CosSin:
    quarters = (4.0 * (part + error)).round()
    two_pi, *fits = _doubles((contract.TWO_PI, *contract.SINE, *contract.COSINE), part)
    angle, terms = ((part - 0.25 * quarters) + error) * two_pi, len(contract.SINE)
    s, c = arithmetic.fitted(angle, fits[:terms], fits[terms:])
    quarters = quarters - 4.0 * (0.25 * quarters).round()
    # The cosine and sine of -2 to 2 quarter turns. Each is 0, 1 or -1, so the sums are exact.
    cos, sin = composed((c, s), (1.0 - quarters.abs(), quarters * (2.0 - quarters.abs())))
    return cos + 0.0, sin + 0.0


def _as_doubles(values: Tensor) -> Tensor:
    """Convert exactly. An integer that would round becomes NaN."""
    if values.dtype != torch.int64:
        return values.double()
    return torch.where((values >= -(2**53)) & (values <= 2**53), values.double(), torch.nan)


def fourier_pairs(given: Factors) -> CosSin:
    """Evaluate the angles of `fourier`, whose three tensors broadcast against each other."""
    points, frequencies = _as_doubles(given.points), _as_doubles(given.frequencies)
    radian = _doubles(contract.RADIAN, points)
    part, phases = _part_of_turn(points, *arithmetic.in_turns(frequencies, radian)), None
    if given.phases is not None:
        phases = _unless_vanishing(_as_doubles(given.phases))
        high, low = arithmetic.in_turns(phases, radian)
        part = arithmetic.with_phase(*part, *arithmetic.exact_sum(high - high.round(), low))
    is_inside = within(contract.MOST_ANGLE, points * frequencies, phases, torch)
    cos, sin = _cos_sin_of_part(*part)
    return torch.where(is_inside, cos, torch.nan), torch.where(is_inside, sin, torch.nan)


def _evaluated(constants: GraphConstants, places: Tensor, role: Role, divide: bool) -> CosSin:
    wide = _as_doubles(places)
    wide = torch.where(wide.abs() <= _constant(constants.reach, wide.dtype, wide), wide, torch.nan)
    high, low = (
        _constant(constants.high, wide.dtype, wide),
        _constant(constants.low, wide.dtype, wide),
    )
    cos, sin = _cos_sin_of_part(*_part_of_turn(_per_pair(constants, wide, role), high, low))
    if constants.gain == 1 or role.is_shift:
        return cos, sin
    gain = _constant([constants.gain], wide.dtype, wide)
    return (cos / gain, sin / gain) if divide else (cos * gain, sin * gain)


def radians(constants: GraphConstants, dtype: torch.dtype, beside: Tensor) -> Tensor:
    return _constant(constants.radians(), dtype, beside)


def with_derivatives(pairs: CosSin, positions: Tensor, radians: Tensor) -> CosSin:
    """Turn constant pairs by an angle that is zero, but has the derivatives of the true one.

    The values keep their bits, and derivatives of every order and mode follow from torch's own.
    """
    angle = (positions - positions.detach()).to(radians.dtype) * radians
    return composed(pairs, (angle.cos(), angle.sin()))


def cos_sin(constants: GraphConstants, tokens: Located, target: Target, divide: bool) -> CosSin:
    places, role, dtype = places_of(tokens, target), tokens.role, target.working
    if is_exporting():
        cos, sin = _evaluated(constants, places.detach(), role, divide)
        pairs = cos.to(dtype), sin.to(dtype)
    else:
        table = torch.ops.sinpe_fast.table(
            places.detach(), constants.spec, role.name, divide, dtype
        )
        pairs = table[..., : len(constants.high)], table[..., len(constants.high) :]
    if not places.is_floating_point():
        return pairs
    return with_derivatives(
        pairs, _per_pair(constants, places, role), radians(constants, dtype, places)
    )
