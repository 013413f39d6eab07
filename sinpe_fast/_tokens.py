"""Work out the position of each token in x, and which tokens are padding."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from . import _arrays, _checks, _interop, _positions
from ._backends.contract import Array
from ._positions import Limits

#: The sequence axis of x, counted from 0; the positions, which as an array have shape (1, S)
#: or (B, S); and booleans of that shape that mark the real tokens, if there is padding.
#: A named tuple would add a tenth to the time of a one-token call.
Tokens: TypeAlias = tuple[int, range | Array, Array | None]


def sequence_axis(shape: tuple[int, ...], axis: Any) -> int:
    ndim = len(shape)
    index = axis if type(axis) is int else _checks.integer("axis", axis)
    if not -ndim <= index < ndim:
        raise ValueError(f"axis is {index}, but x has {ndim} axes; name its sequence axis")
    if index in (-1, ndim - 1):
        raise ValueError(f"axis {index} is the channel axis of x; name its sequence axis")
    return index % ndim


def batch_axis(axis: int) -> int:
    """Return the first axis other than the sequence; a matrix has only its channels there."""
    return 1 if axis == 0 else 0


def batch_size(shape: tuple[int, ...], axis: int) -> int:
    return shape[batch_axis(axis)] if len(shape) > 2 else 1


def spread(per_token: Any, axis: int, ndim: int) -> Any:
    """View a (1 or B, S) array with the axes of x, less its channels."""
    if ndim == 2:
        return per_token[0]
    if axis == 0:
        return per_token.T[(..., *[None] * (ndim - 3))]
    return per_token[(slice(None), *[None] * (axis - 1), slice(None), *[None] * (ndim - axis - 2))]


def check_shape(name: str, given: tuple[int, ...], shape: tuple[int, ...], axis: int) -> None:
    length = shape[axis]
    allowed = ((length,), (1, length), (batch_size(shape, axis), length))
    if given not in allowed:
        raise ValueError(
            f"{name} has shape {given}, but x of shape {shape} with its sequence on axis {axis} "
            f"needs {' or '.join(map(str, dict.fromkeys(allowed)))}"
        )


def check_mask(mask: Any) -> Array:
    array = _interop.as_array("mask", mask)
    if array.dtype.kind == "b":
        return array
    array = _positions.as_numbers("mask", array)
    real: Array = array == 1
    if not (valid := real | (array == 0)).all():
        index = valid.argmin()
        raise ValueError(
            f"{_arrays.element_name('mask', array.shape, index)} is {array.item(index)}; "
            "use 1 or True for a real token, and 0 or False for a pad"
        )
    return real


def check_start(start: Any, samples: tuple[int, ...]) -> Any:
    """Return one start as an int, or a start for each sample as an int64 column."""
    if _checks.is_scalar(start):
        return _positions.EXACT.check_run(_checks.integer("start", start), 1).start
    array = _positions.as_integers("start", start)
    if array.shape not in (samples, (1,) * len(samples)):
        raise ValueError(f"start has shape {array.shape}; pass an integer, or shape {samples}")
    return array[..., None]


def check_no_start(start: Any) -> None:
    if start if type(start) is int else start.any():
        raise ValueError(
            f"got both positions and start={np.squeeze(start)}; add start to the positions instead"
        )


def _count_from(start: Any, offsets: Array, real: Array | None) -> Array:
    counted: Array = offsets + start
    return counted if real is None else counted * real


def locate(
    shape: tuple[int, ...], axis: Any, positions: Any, start: Any, mask: Any, limits: Limits
) -> Tokens:
    """Check the arguments that place the tokens of an x with this shape."""
    axis = sequence_axis(shape, axis)
    if type(start) is not int or mask is not None:
        start = check_start(start, (batch_size(shape, axis),))
    if positions is None and mask is None and type(start) is int:
        return axis, limits.check_run(start, shape[axis]), None

    real = None
    if mask is not None:
        real = check_mask(mask)
        check_shape("mask", real.shape, shape, axis)
        real = real.reshape(1, -1) if real.ndim == 1 else real
    if positions is None:
        name = "the position of token"
        offsets = np.arange(shape[axis])[None] if real is None else real.cumsum(-1) - 1
        array = _count_from(start, offsets, real)
    else:
        name = "positions"
        check_no_start(start)
        array = _positions.as_numbers(name, positions)
        check_shape(name, array.shape, shape, axis)
        if real is not None:  # a pad's position is never used, so it may be anything
            array = np.where(real, array, 0)
    limits.check(name, array)
    if real is None and array.size == 1 and array.dtype.kind != "f":  # decoding one token
        return axis, range(array.item(), array.item() + 1), None
    array = array[None] if array.ndim == 1 else array
    return axis, array, None if real is None else np.broadcast_to(real, array.shape)


def positions_from_mask(mask: ArrayLike, *, start: Any = 0) -> Any:
    """Number the real tokens along the last axis from `start`; pads get 0.

    `start` is an integer, or holds one for each sequence.

    Examples
    --------
    >>> positions_from_mask([0, 0, 1, 1, 1], start=2)
    array([0, 0, 2, 3, 4])
    """
    real = check_mask(mask)
    if real.ndim == 0:
        raise ValueError(f"mask is the scalar {mask!r}; it needs a sequence axis")
    offsets = real.cumsum(-1, dtype=np.int64) - 1
    return _interop.like(mask, _count_from(check_start(start, real.shape[:-1]), offsets, real))


def positions_from_lengths(lengths: ArrayLike, *, start: Any = 0) -> Any:
    """Number the tokens of packed sequences, restarting from `start` in each.

    `start` is an integer, or holds one for each sequence.

    Examples
    --------
    >>> positions_from_lengths([3, 1, 1, 0, 2])
    array([0, 1, 2, 0, 0, 0, 1])
    """
    counts = _positions.as_integers("lengths", lengths)
    if counts.ndim != 1:
        raise ValueError(f"lengths has shape {counts.shape}; pass a vector, one per sequence")
    if (counts < 0).any():
        index = counts.argmin()
        raise ValueError(f"lengths[{index}] is {counts[index]}; a length must be at least 0")
    shifts = _count_from(
        check_start(start, counts.shape), (counts - counts.cumsum())[:, None], None
    )
    result = _arrays.allocate((int(counts.sum(dtype=np.float64)),), counts.dtype)
    np.add(np.arange(len(result)), np.repeat(shifts, counts), out=result)
    return _interop.like(lengths, result)
