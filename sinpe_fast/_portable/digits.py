"""Cosines and sines from look-ups and products, by PE(a + b) = M_a PE(b).

A position's size has three digits in base 256. Each picks an exact row from our kernels, and the
three are composed. No large angle is formed, and no integer passes 2^24, which matters where a
runtime computes integers in float32.

In units of 2^-24, a rounded row is within 1 of the truth, and a product of two rotations adds at
most sqrt(5) (Brent, Percival and Zimmermann, 2007). Only the last row holds the gain, so the
others are within sqrt(1/2). The sum is below 7, or 4.2e-7.

A real position has digits after the point too, until what is left turns no pair by more than 2
radians. Each adds 3 units. The runtime's own sine and cosine finish the work, and add about 9.
"""

import math
import sys
from typing import NamedTuple

from .._inputs.arrays import AnyArray
from .._interop import tensors
from .._interop.torch_internals import assume_constant_result, is_jit_tracing
from .._spec.constants import GraphConstants
from . import digit_rows, mesh, specs
from .digit_rows import BASE, Part
from .formulas import CosSin, composed
from .target import Target
from .tokens import Located

#: Every position is below this in size.
LIMIT = BASE**3
_MOST_RADIANS = 2.0


class _Digits(NamedTuple):
    """Positions, taken apart. One that is out of range counts as 0."""

    is_inside: AnyArray
    is_negative: AnyArray
    whole: AnyArray  # of the size
    #: For reals, the digits after the point by their place, and what is left in the last place.
    after_point: list[tuple[int, AnyArray]]
    rest: tuple[int, AnyArray] | None


@assume_constant_result
def _for_reals(spec: str) -> tuple[int, float]:
    """Return how many digits after the point are needed, and the reach in float32.

    That is rounded down, so that a comparison admits no position beyond the reach.
    """
    constants = specs.load(spec).constants
    count, largest = 0, max(map(abs, constants.radians()), default=0.0)
    while largest > _MOST_RADIANS:
        count, largest = count + 1, largest / BASE
    step = 2.0 ** (math.frexp(constants.reach)[1] - 24)
    return count, constants.reach // step * step


def _split(constants: GraphConstants, tokens: Located, precision: str) -> _Digits:
    """This runs where the places are, since a device without float64 would round them."""
    home = Target(tokens.places, precision)
    xp, places, reach = home.xp, home.numbers(tokens.role.name, tokens.places), constants.reach
    is_real = xp.isdtype(places.dtype, "real floating")
    # A trace checks no dtype, so one that is made on integers may later get reals.
    given = (
        places.clone() if tensors.is_tensor(places) and is_jit_tracing() and not is_real else None
    )
    if not is_real:
        places, reach = xp.astype(places, home.integer, copy=False), int(reach)
    elif places.dtype != xp.float64:
        places, reach = xp.astype(places, xp.float32, copy=False), _for_reals(constants.spec)[1]
    if reach < LIMIT:  # Core ML cannot convert `&`
        is_inside = xp.logical_and(places >= -reach, places <= reach)
    else:
        is_inside = xp.logical_and(places > -LIMIT, places < LIMIT)
    inside = home.where(is_inside, places, 0)

    if is_real:
        is_negative = inside < 0
        size = xp.where(is_negative, -inside, inside)  # `abs` has no derivative at 0
        whole, rest = xp.astype(size, home.integer), size - xp.floor(size)
    elif given is not None:
        is_negative, whole = given < 0, xp.abs(inside)
        rest = home.where(is_inside, xp.abs(xp.astype(given - places, home.working)), 0)
    else:
        return _Digits(is_inside, inside < 0, xp.abs(inside), [], None)
    count, after_point = _for_reals(constants.spec)[0], []
    for place in range(1, count + 1):  # every step is exact
        digit = xp.floor(rest := rest * BASE)
        rest = rest - digit
        after_point.append((-place, xp.astype(digit, home.integer)))
    rest = xp.astype(rest, home.working, copy=False)
    return _Digits(is_inside, is_negative, whole, after_point, (-count, rest))


def _look_up(constants: GraphConstants, part: Part, digits: AnyArray, target: Target) -> CosSin:
    xp, rows, pairs = target.xp, digit_rows.find(constants, part, target), len(constants.high)
    if tensors.is_tensor(rows):  # this exports as one node, and asks for no constant's shape
        found = xp.embedding(rows, digits)
    elif (found := mesh.look_up(rows, digits)) is None:
        found = xp.take(rows, xp.reshape(digits, (-1,)), axis=0)
        found = xp.reshape(found, (*digits.shape, 2 * pairs))
    return found[..., :pairs], found[..., pairs:]


def _of_size(constants: GraphConstants, digits: _Digits, gain: str, target: Target) -> CosSin:
    """Compose one row at a time, so that an eager library holds few at once."""
    xp, size, wanted = target.xp, target.put(digits.whole), []
    for place in range(2):
        higher = xp.astype(size // BASE, size.dtype)  # Core ML's converter makes this a float
        wanted.append((Part("rows", place), size - higher * BASE))
        size = higher
    wanted += [(Part("rows", place), target.put(digit)) for place, digit in digits.after_point]
    wanted.append((Part("rows", 2, gain), size))
    pairs = _look_up(constants, *wanted[0], target)
    for part, digit in wanted[1:]:
        pairs = composed(pairs, _look_up(constants, part, digit, target))
    if digits.rest is None:
        return pairs
    place, rest = digits.rest
    radians = digit_rows.find(constants, Part("radians", place), target)
    angle = target.put(rest)[..., None] * radians[(*[None] * rest.ndim, slice(None))]
    return composed(pairs, (xp.cos(angle), xp.sin(angle)))


def cos_sin(constants: GraphConstants, tokens: Located, target: Target, divide: bool) -> CosSin:
    """Return each token's pairs, or NaN for a token that is out of range."""
    xp, digits = target.xp, _split(constants, tokens, target.precision)
    gain = "" if constants.gain == 1 or tokens.role.is_shift else "/" if divide else "*"
    bound = abs(1 / constants.gain if gain == "/" else constants.gain if gain else 1.0)
    cos, sin = _of_size(constants, digits, gain, target)
    sin = xp.where(target.put(digits.is_negative)[..., None], -sin, sin)

    is_valid = target.put(digits.is_inside)
    if tokens.role.point:
        is_valid = xp.all(is_valid, axis=-1)
        shape = *cos.shape[:-2], tokens.role.point[0] * len(constants.axes)
        own = digit_rows.find(constants, Part("axes"), target)
        cos, sin = (xp.take(xp.reshape(a, shape), own, axis=len(shape) - 1) for a in (cos, sin))
    if tokens.valid is not None:
        is_valid = xp.logical_and(is_valid, tokens.valid)
    cos = target.where(is_valid[..., None], target.bounded(cos, bound), xp.nan)
    sin = target.where(is_valid[..., None], target.bounded(sin, bound), xp.nan)
    if target.is_jax:  # XLA would repeat all of this for each head
        cos, sin = sys.modules["jax"].lax.optimization_barrier((cos, sin))
    return cos, sin
