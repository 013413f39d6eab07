"""Cosines and sines from look-ups and products, by PE(a + b) = M_a PE(b).

A position's size has three digits in base 256. Each picks an exact row from our kernels, and the
three are composed. No large angle is formed, and no integer passes 2^24, which matters where a
runtime computes integers in float32.

In units of 2^-24, a rounded row is within 1 of the truth, and a product of two rotations adds at
most sqrt(5) (Brent, Percival and Zimmermann, 2007). Only the last row holds the gain, so the
others are within sqrt(1/2). The sum is below 7, or 4.2e-7.
"""

import sys
from typing import Any

import numpy as np

from .. import _caches
from .._backends import loading
from .._backends.contract import Array
from .._inputs.arrays import AnyArray
from .._inputs.placement import POSITIONS, SHIFT
from .._interop import tensors
from .._interop.float_mode import in_standard_mode
from .._interop.torch_internals import assume_constant_result
from .._spec.constants import GraphConstants
from . import specs
from .formulas import CosSin, composed
from .target import Target
from .tokens import Located

_BASE = 256
_LIMIT = _BASE**3


@in_standard_mode
def _make(encoding: specs.GraphEncoding, part: str, precision: str) -> Array:
    constants, working = encoding.constants, np.dtype(precision)
    if part == "radians":
        return np.array(constants.radians(), working)
    if part == "axes":  # each pair's place among all the pairs of all the coordinates
        return np.array([axis * len(constants.axes) + k for k, axis in enumerate(constants.axes)])
    place, gain = int(part[0]), part[1:]
    # A real position just below the limit rounds up to it, so the last place needs one more row.
    positions = np.minimum(np.arange(_BASE + 1.0) * _BASE**place, int(constants.reach))
    table = encoding.cos_sin(POSITIONS if gain else SHIFT, divide=gain == "/")
    return table.rows(positions, working, encoding.execution())


@assume_constant_result
def _constant(spec: str, part: str, precision: str, xp: Any, device: Any) -> tuple[AnyArray]:
    """Return one of an encoding's arrays. It is uploaded once, and lives as long as the encoding.

    It comes in a tuple, since Dynamo would give all of this function's bare tensors one name.
    """
    encoding, key = specs.load(spec), (part, precision, xp and xp.__name__, device)
    if key not in encoding.arrays:
        values = _make(encoding, part, precision)

        def upload() -> None:
            encoding.arrays[key] = values if xp is None else xp.asarray(values, device=device)

        loading.uninterrupted(upload)  # on another thread, so that no tracer records it
        _caches.keep(
            (spec, id(encoding.arrays[key])), encoding.arrays[key]
        )  # counts it in the budget
    return (encoding.arrays[key],)


def _array(constants: GraphConstants, part: str, target: Target) -> AnyArray:
    if target.lifts:
        return target.put(_constant(constants.spec, part, target.precision, None, None)[0])
    return _constant(constants.spec, part, target.precision, target.xp, target.device)[0]


def _split(tokens: Located, limit: int, precision: str) -> tuple[AnyArray, AnyArray, AnyArray]:
    """Return the positions' nearest integers, their fractions or None, and which are in range.

    This runs where the places are, since a device without float64 would round them.
    """
    home = Target(tokens.places, precision)
    xp, places = home.xp, home.numbers(tokens.role.name, tokens.places)
    is_real = xp.isdtype(places.dtype, "real floating")
    if not is_real:
        places = xp.astype(places, home.integer, copy=False)
    elif places.dtype != xp.float64:
        places = xp.astype(places, xp.float32, copy=False)
    inside = xp.logical_and(places > -limit, places < limit)  # Core ML cannot convert `&`
    places = home.where(inside, places, 0)
    if not is_real:
        return places, None, inside
    whole = xp.round(places)
    fraction = xp.astype(places - whole, home.working, copy=False)
    return xp.astype(whole, home.integer), fraction, inside


def _look_up(constants: GraphConstants, part: str, digits: AnyArray, target: Target) -> CosSin:
    xp, rows, pairs = target.xp, _array(constants, part, target), len(constants.high)
    if tensors.is_tensor(rows):  # this exports as one node, and asks for no constant's shape
        found = xp.embedding(rows, digits)
    elif target.is_jax and any(axes := sys.modules["jax"].typeof(digits).sharding.spec):
        found = rows.at[digits].get(out_sharding=type(axes)(*axes, None))  # an explicit mesh
    else:
        found = xp.take(rows, xp.reshape(digits, (-1,)), axis=0)
        found = xp.reshape(found, (*digits.shape, 2 * pairs))
    return found[..., :pairs], found[..., pairs:]


def cos_sin(constants: GraphConstants, tokens: Located, target: Target, divide: bool) -> CosSin:
    """Return each token's pairs, or NaN for a token that is out of range."""
    xp = target.xp
    whole, fraction, inside = _split(tokens, min(_LIMIT, int(constants.reach)), target.precision)
    whole, inside = target.put(whole), target.put(inside)

    gain = "" if constants.gain == 1 or tokens.role.is_shift else "/" if divide else "*"
    size, found = xp.abs(whole), []
    for place in "01":
        rest = xp.astype(size // _BASE, size.dtype)  # Core ML's converter makes this a float
        found.append(_look_up(constants, place, size - rest * _BASE, target))
        size = rest
    last = _look_up(constants, f"2{gain}", size, target)
    cos, sin = composed(composed(found[0], found[1]), last)

    if tokens.role.point:
        inside = xp.all(inside, axis=-1)[..., None]
    if tokens.valid is not None:
        inside = xp.logical_and(inside, tokens.valid)
    sin = xp.where((whole < 0)[..., None], -sin, sin)
    cos, sin = (target.where(inside[..., None], part, xp.nan) for part in (cos, sin))
    if fraction is not None:
        radians = _array(constants, "radians", target)[(*[None] * fraction.ndim, slice(None))]
        angle = target.put(fraction)[..., None] * radians
        cos, sin = composed((cos, sin), (xp.cos(angle), xp.sin(angle)))
    if tokens.role.point:
        shape = *cos.shape[:-2], tokens.role.point[0] * len(constants.axes)
        own = _array(constants, "axes", target)
        cos, sin = (xp.take(xp.reshape(a, shape), own, axis=len(shape) - 1) for a in (cos, sin))
    if target.is_jax:  # XLA would repeat all of this for each head
        cos, sin = sys.modules["jax"].lax.optimization_barrier((cos, sin))
    return cos, sin
