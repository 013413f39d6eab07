"""Work out the position of each token in x, and which tokens are padding."""

from typing import Any, TypeAlias

import numpy as np
from numpy import ndarray  # looking it up in NumPy each time shows in a one-token call

from .._backends.contract import Array
from . import arrays, checks, tensors
from .positions import EXACT, Limits, as_integers, as_numbers

#: The positions, which as an array have shape (1, S) or (B, S), and booleans of that shape
#: that mark the real tokens, if there is padding.
Tokens: TypeAlias = tuple[range | Array, Array | None]


def read_x(x: Any) -> Any:
    """Return x as a NumPy array, or as it is if it is a Dask array."""
    if type(x) is not ndarray:
        if tensors.is_tensor(x):
            x = tensors.view("x", x)
        else:
            x = arrays.check_chunks("x", x) if arrays.is_dask(x) else arrays.as_array("x", x)
    if x.ndim < 2:
        raise ValueError(f"x has shape {x.shape}, but needs a sequence axis and a channel axis")
    return x


def check_mask(mask: Any) -> Array:
    array = arrays.as_array("mask", mask)
    if array.dtype.kind == "O":  # booleans beside a null, or from a nullable type
        items = [int(item) if isinstance(item, bool | np.bool_) else item for item in array.flat]
        array = np.fromiter(items, object, len(items)).reshape(array.shape)
    if array.dtype.kind == "b":
        return array
    array = as_numbers("mask", array)
    real: Array = array == 1
    if not (valid := real | (array == 0)).all():
        index = valid.argmin()
        raise ValueError(
            f"{arrays.element_name('mask', array.shape, index)} is {array.item(index)}; "
            "use 1 or True for a real token, and 0 or False for a pad"
        )
    return real


def check_start_shape(given: tuple[int, ...], samples: tuple[int, ...]) -> None:
    if given != samples and given not in ((), (1,) * len(samples)):
        raise ValueError(f"start has shape {given}; pass an integer, or shape {samples}")


def check_start(start: Any, samples: tuple[int, ...]) -> Any:
    """Return one start as an int, or a start for each sample as an int64 column."""
    if checks.is_scalar(start):
        return EXACT.check_run(checks.integer("start", start), 1).start
    array = as_integers("start", start)
    check_start_shape(array.shape, samples)
    return array[..., None]


def check_no_start(start: Any) -> None:
    if start if type(start) is int else start.any():
        raise ValueError(
            f"got both positions and start={checks.brief(np.squeeze(start).tolist())}; "
            "add start to the positions instead"
        )


def count_real(real: Any, start: Any) -> Any:
    """Number the real tokens from `start`, and give pads 0. The arrays may be Dask's."""
    return (real.cumsum(-1, dtype=np.int64) - 1 + start) * real


class TokenAxes:
    """Where the tokens of an x with this shape lie: S along `sequence`, and B along `batch`."""

    def __init__(self, shape: tuple[int, ...], axis: Any) -> None:
        ndim, index = len(shape), checks.integer("axis", axis)
        if not -ndim <= index < ndim:
            raise ValueError(
                f"axis is {checks.brief(index)}, but x has {ndim} axes; name its sequence axis"
            )
        if index in (-1, ndim - 1):
            raise ValueError(f"axis {index} is the channel axis of x; name its sequence axis")
        self.shape, self.sequence = shape, index % ndim
        self.batch = 1 if self.sequence == 0 else 0  # a matrix has only its channels there
        self.length, self.samples = shape[self.sequence], shape[self.batch] if ndim > 2 else 1
        self._allowed = (1, self.length), (self.length,), (self.samples, self.length)

    def spread(self, per_token: Any) -> Any:
        """View a (1 or B, S) array with the axes of x, less its channels."""
        axis, others = self.sequence, len(self.shape) - 3
        if others < 0:
            return per_token[0]
        if axis == 0:
            return per_token.T[(..., *[None] * others)]
        return per_token[(slice(None), *[None] * (axis - 1), ..., *[None] * (others - axis + 1))]

    def check_shape(self, name: str, given: tuple[int, ...]) -> None:
        if given not in self._allowed:
            allowed = dict.fromkeys(sorted(self._allowed, key=len))
            raise ValueError(
                f"{name} has shape {given}, but x of shape {self.shape} with its sequence on "
                f"axis {self.sequence} needs {' or '.join(map(str, allowed))}"
            )

    def locate(self, positions: Any, start: Any, mask: Any, limits: Limits) -> Tokens:
        """Check the arguments that place the tokens."""
        if type(start) is not int or mask is not None:
            start = check_start(start, (self.samples,))
            if type(start) is not int and start.size == 1:
                start = start.item()
        if positions is None and mask is None and type(start) is int:
            return limits.check_run(start, self.length), None

        real = None
        if mask is not None:
            real = check_mask(mask)
            self.check_shape("mask", real.shape)
            real = np.atleast_2d(real)
        if positions is not None:
            name, array = "positions", as_numbers("positions", positions)
            check_no_start(start)
            self.check_shape(name, array.shape)
            if real is not None:  # a pad's position is never used, so it may be anything
                array = np.where(real, array, 0)
        else:
            name = "the position of token"
            if real is not None:
                array = count_real(real, start)
            else:
                array = start if self.length == 1 else start + np.arange(self.length)
        limits.check(name, array)
        array = array[None] if array.ndim == 1 else array
        return array, None if real is None else np.broadcast_to(real, array.shape)
