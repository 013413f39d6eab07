"""Fourier features in array operations, for frequencies that may be traced.

There are no exact rows to look up. Instead the product of a point and a frequency is kept as its
rounded value and the error of that rounding, and the pair is turned by the one and then by the
other. That relies on the runtime's own sine and cosine of a large angle.
"""

import functools
import math
import sys
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._backends import contract
from .._backends.contract import Array
from .._inputs.arrays import AnyArray
from .._spec.arrangement import Arrangement
from . import mesh
from .formulas import CosSin, composed
from .target import Target

#: With a factor that float32 does not hold, the error is about 2^-46 of the angle.
MOST_INEXACT_ANGLE = 2.0**32
_SPLITS = {"float32": 2.0**12, "float64": 2.0**27}  # half of the type's digits


class Factors(NamedTuple):
    """The arrays of a call. Each is the target library's own, or NumPy's."""

    points: AnyArray
    frequencies: AnyArray
    phases: AnyArray | None


#: Takes factors that broadcast against each other, and returns the pair of each angle.
Evaluate: TypeAlias = Callable[[Factors, Target], CosSin]


class _Number(NamedTuple):
    """An array in the working type. Only `value` has derivatives."""

    value: AnyArray
    high: AnyArray
    low: AnyArray | None  # what `high` lacks, if the array had more digits


def _put_constant(values: Array, target: Target) -> AnyArray:
    """Record float32 values as integers times a few powers of two, which compression keeps."""
    terms: list[AnyArray] = []
    left = values.astype(np.float64)
    while not terms or left.any():
        unit = 2.0 ** max(math.frexp(np.abs(left).max(initial=0))[1] - 24, -149)
        digits = np.trunc(left / unit)
        left -= digits * unit
        terms.append(target.xp.astype(target.put(digits.astype(np.int32)), target.working) * unit)
    return sum(terms[1:], terms[0])


def _lost_digits(array: AnyArray, high: AnyArray, home: Target) -> AnyArray | None:
    """Return what the rounding to `high` took from an array, if its dtype has more digits."""
    xp = home.xp
    if not xp.isdtype(array.dtype, "integral"):
        is_wider = array.dtype == xp.float64 and home.precision == "float32"
        rounded = xp.astype(high, array.dtype)
        return xp.astype(home.detached(array) - rounded, home.working) if is_wider else None
    signed = xp.astype(array, home.integer, copy=False)
    is_wide = xp.iinfo(signed.dtype).bits > 32
    low = xp.astype(signed - xp.astype(high, signed.dtype), home.working)
    if is_wide:  # the plain call refuses these
        low = home.where(xp.logical_and(signed >= -(2**53), signed <= 2**53), low, xp.nan)
    if xp.isdtype(array.dtype, "unsigned integer"):  # a huge one has wrapped
        low = home.where(signed >= 0, low, xp.nan)
    return low


def _number(name: str, array: AnyArray, target: Target) -> _Number:
    """This rounds where the array is, since the target may lack float64."""
    home = Target(array, target.precision)
    home.numbers(name, array)  # checks the dtype
    value = home.xp.astype(array, home.working, copy=False)
    high = home.detached(value)
    if home.xp.isdtype(array.dtype, "integral"):  # it must cast back
        high = home.clipped(
            high, 2.0**54 if home.xp.iinfo(home.integer).bits > 32 else 2.0**31 - 128
        )
    low, put = _lost_digits(array, high, home), target.put
    if home.is_numpy:
        low = low if low is not None and low.any() else None
        is_finite = np.isfinite(high if low is None else high + low).all()
        if is_finite and target.is_exported and target.precision == "float32":
            put = functools.partial(_put_constant, target=target)
    return _Number(put(value), put(high), None if low is None else put(low))


def _halves(x: AnyArray, target: Target) -> tuple[AnyArray, AnyArray]:
    """Split as Veltkamp does. The one product is exact, so a compiler may fuse it at no cost."""
    shifted = x * _SPLITS[target.precision]
    top = (shifted + x) - shifted
    return top, x - top


def _exact_product(a: AnyArray, b: AnyArray, target: Target) -> tuple[AnyArray, AnyArray]:
    (a_top, a_rest), (b_top, b_rest), product = _halves(a, target), _halves(b, target), a * b
    if target.is_jax:  # XLA would repeat the product below, and fuse it there without its rounding
        product = sys.modules["jax"].lax.optimization_barrier(product)
    return product, a_top * b_top - product + a_top * b_rest + a_rest * b_top + a_rest * b_rest


def zero_angle(given: Factors, target: Target) -> AnyArray:
    """Return an angle that is exactly zero, but has the derivatives of the true one."""
    (points, frequencies, phases), fixed = given, target.detached(given.points)
    angle = (points - fixed) * frequencies + fixed * (frequencies - target.detached(frequencies))
    return angle if phases is None else angle + (phases - target.detached(phases))


def within(limit: float, product: AnyArray, phases: AnyArray | None, xp: Any) -> AnyArray:
    """Return where an angle and both of its terms are below a size."""
    is_inside = xp.abs(product) < limit
    for term in () if phases is None else (phases, product + phases):
        is_inside = xp.logical_and(is_inside, xp.abs(term) < limit)
    return is_inside


def cos_sin(given: Factors, target: Target) -> CosSin:
    """Evaluate in the working type alone."""
    xp, points = target.xp, _number("points", given.points, target)
    frequencies = _number("frequencies", given.frequencies, target)
    phases = None if given.phases is None else _number("phases", given.phases, target)
    product, rest = _exact_product(points.high, frequencies.high, target)
    lows = [] if phases is None or phases.low is None else [phases.low]
    for one, other in ((points, frequencies), (frequencies, points)):
        lows += [] if one.low is None else [one.low * other.high]
    for low in lows:
        rest = rest + low
    values = Factors(points.value, frequencies.value, None if phases is None else phases.value)
    rest = rest + zero_angle(values, target)
    pairs = composed((xp.cos(product), xp.sin(product)), (xp.cos(rest), xp.sin(rest)))
    if phases is not None:
        pairs = composed(pairs, (xp.cos(phases.high), xp.sin(phases.high)))
    terms = product, None if phases is None else phases.high
    is_inside = within(contract.MOST_ANGLE, *terms, xp)
    if lows and target.precision == "float32":
        is_exact = sum(map(xp.abs, lows[1:]), xp.abs(lows[0])) == 0
        is_accurate = xp.logical_or(is_exact, within(MOST_INEXACT_ANGLE, *terms, xp))
        is_inside = xp.logical_and(is_inside, is_accurate)
    cos, sin = (target.where(is_inside, target.bounded(each, 1.0), xp.nan) for each in pairs)
    return cos, sin


def _spread(given: Factors, arrangement: Arrangement) -> Factors:
    """Give each array an axis for bands and one for coordinates, in the order of the channels."""
    by_axis = arrangement.order.index("axis") < arrangement.order.index("band")

    def per_band(array: AnyArray) -> AnyArray:
        if array is None or (by_axis and array.ndim == 2):
            return array
        return array.T if array.ndim == 2 else array[None, :] if by_axis else array[:, None]

    points = given.points[..., None] if by_axis else given.points[..., None, :]
    return Factors(points, per_band(given.frequencies), per_band(given.phases))


def features(
    given: Factors, arrangement: Arrangement, target: Target, evaluate: Evaluate, quarters: int = 0
) -> AnyArray:
    """Return the rows of `fourier` in the working type, each angle so many quarter turns on."""
    given = Factors(mesh.with_whole_rows(given.points), given.frequencies, given.phases)
    xp, (cos, sin) = target.xp, evaluate(_spread(given, arrangement), target)
    for _ in range(quarters % 4):
        cos, sin = 0.0 - sin, cos
    waves = [sin if wave == "sin" else cos for wave in arrangement.waves]
    rows = (
        waves[0] if len(waves) == 1 else xp.stack(waves, axis=arrangement.order.index("wave") - 3)
    )
    channels = arrangement.wave_channels
    rows = xp.reshape(rows, (*given.points.shape[:-1], channels.stop - channels.start))
    if arrangement.inputs is None:
        return rows
    home = Target(given.points, target.precision)
    inputs = target.put(home.xp.astype(given.points, home.working, copy=False))
    parts = [inputs, rows] if arrangement.inputs == "first" else [rows, inputs]
    return xp.concat(parts, axis=-1)
