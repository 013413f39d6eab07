"""Work out the position of each token in x, and which tokens are padding."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn, TypeAlias

import numpy as np

from .._backends.contract import Array
from .._interop import tensors
from . import arrays, checks
from .arrays import AnyArray
from .positions import EXACT, Limits, as_integers, as_numbers

Shape: TypeAlias = tuple[int, ...]

_ALL = slice(None)
_COUNTED = "the position of token"  # what messages call a position that nobody gave


class Role(NamedTuple):
    """Says whether tokens are placed by positions, by points or by a shift."""

    name: str  # of the caller's argument
    point: Shape = ()  # the shape of one token's value: () or (coordinates,)
    is_shift: bool = False  # the values are distances by which to move turned tokens

    def check_point(self, given: Shape) -> None:
        if self.point and given[-1:] != self.point:
            raise ValueError(
                f"{self.name} has shape {given}, but its last axis must hold this Rope's "
                f"{self.point[0]} coordinates; if they come first, move that axis to the end"
            )

    def refuse_as_positions(self, positions: Any) -> None:
        """Refuse M-RoPE's ids as positions. They could broadcast, with a coordinate as a sample."""
        shape, (coordinates,) = leading_shape(positions, 3), self.point
        # An export's symbolic size is no int, and to compare it would constrain it.
        if len(shape) == 3 and isinstance(shape[0], int) and 1 < coordinates == shape[0]:
            raise ValueError(
                f"positions has a first axis of {coordinates}, one entry for each coordinate of "
                "this Rope, as M-RoPE's ids do; move that axis last and pass points=. If they "
                f"are plain positions, repeat them along a new last axis of {coordinates} and pass "
                "that as points="
            )


POSITIONS = Role("positions")
SHIFT = Role("by", is_shift=True)


@dataclass(slots=True)
class Placement:
    """Where the tokens are, in the caller's own arguments. `TokenAxes.locate` checks them."""

    positions: Any = None
    start: Any = 0
    mask: Any = None
    axis: Any = -2
    role: Role = POSITIONS

    def has_starts(self) -> bool:
        """Return whether a converted start is an array, and not an integer or a symbol for one."""
        return not isinstance(self.start, int) and hasattr(self.start, "shape")

    def converted(self, convert: Callable[[str, Any], AnyArray]) -> "Placement":
        """Return the placement with `convert(name, value)` in place of each value that is given."""
        positions = None if self.positions is None else convert(self.role.name, self.positions)
        start = 0 if self.start is None else convert("start", self.start)
        mask = None if self.mask is None else convert("mask", self.mask)
        return Placement(positions, start, mask, self.axis, self.role)


@dataclass(slots=True)
class Tokens:
    """A checked placement."""

    #: An array has shape (1, S) or (B, S), or an axis for each of x's but the last. Points have
    #: one more axis.
    positions: range | Array
    #: If there is padding, booleans in the shape of the positions that mark the real tokens.
    real: Array | None = None
    #: The largest position plus one. It is 0 for points, and if any is a float or negative.
    extent: int = 0

    @staticmethod
    def of_run(run: range) -> "Tokens":
        return Tokens(run, None, run.stop if run.start >= 0 else 0)

    @property
    def count(self) -> int:
        return len(self.positions) if isinstance(self.positions, range) else self.positions.size


def read_x(x: Any, name: str = "x") -> AnyArray:
    """Return x as a NumPy array, a tensor that may be read, or a Dask array."""
    if type(x) is not np.ndarray:
        if tensors.is_tensor(x):
            tensors.check_readable(name, x)
        else:
            x = arrays.check_chunks(name, x) if arrays.is_dask(x) else arrays.as_array(name, x)
    if x.ndim < 2:
        check_rank(name, tuple(x.shape))
    return x


def check_rank(name: str, shape: Shape) -> None:
    if len(shape) < 2:
        raise ValueError(f"{name} has shape {shape}, but needs a sequence axis and a channel axis")


def names_of(xs: Sequence[object]) -> tuple[str, ...]:
    """Return what messages call the one array of a call, or its two."""
    return ("x",) if len(xs) == 1 else ("q", "k")


def as_arrays(xs: Sequence[AnyArray]) -> Sequence[Array]:
    """View the tensors among xs as arrays."""
    if type(xs[0]) is type(xs[-1]) is np.ndarray:
        return xs
    named = zip(names_of(xs), xs, strict=True)
    return [x if type(x) is np.ndarray else tensors.share(name, x) for name, x in named]


def check_channels(name: str, shape: Shape, channels: int, are_heads: bool) -> None:
    if len(shape) >= 2 and shape[-1] == channels:
        return
    if are_heads and len(shape) >= 2:
        raise ValueError(
            f"{name} has shape {shape}, but its last axis must be head_dim={channels}; "
            "give the heads an axis of their own"
        )
    raise ValueError(
        f"{name} has shape {shape}, but needs a sequence axis and a last axis of {channels}"
    )


def _mask_numbers(mask: Any) -> Array:
    array = arrays.as_array("mask", mask)
    if array.dtype.kind == "O":  # booleans beside a null, or from a nullable type
        items = [int(item) if isinstance(item, bool | np.bool_) else item for item in array.flat]
        array = np.fromiter(items, object, len(items)).reshape(array.shape)
    return array if array.dtype.kind == "b" else as_numbers("mask", array)


def check_mask_block(block: Any) -> Array:
    """Return booleans for some part of a mask, which may be all pads."""
    if (array := _mask_numbers(block)).dtype.kind == "b":
        return array
    real: Array = array == 1
    if not (valid := real | (array == 0)).all():
        index = valid.argmin()
        raise ValueError(
            f"{arrays.element_name('mask', array.shape, index)} is {array.item(index)}; "
            "use 1 or True for a real token, and 0 or False for a pad"
        )
    return real


def refuse_additive_mask() -> NoReturn:
    raise ValueError(
        "mask holds floats that are all 0, which in an additive mask means that no token is a pad, "
        "and here that every token is; pass booleans that are True for a real token, such as "
        "mask == 0 for an additive mask"
    )


def check_mask(mask: Any) -> Array:
    """Return booleans for a whole mask."""
    real = check_mask_block(array := _mask_numbers(mask))
    if array.dtype.kind == "f" and real.size and not real.any():
        refuse_additive_mask()
    return real


def leading_shape(value: Any, depth: int) -> Shape:
    """Return up to so many axes of an array or of nested lists, without converting them."""
    if hasattr(value, "shape"):
        return tuple(value.shape)[:depth]
    if depth and isinstance(value, (list, tuple, range)) and len(value):
        return len(value), *leading_shape(value[0], depth - 1)
    return ()


def _is_among(shape: Shape, allowed: Sequence[Shape]) -> bool:
    """Return whether a shape is allowed. Ranks go first, since a tracer guards each size test."""
    return any(len(other) == len(shape) and other == shape for other in allowed)


def check_start_shape(given: Shape, samples: Shape) -> None:
    if not _is_among(given, (samples, (), (1,) * len(samples))):
        raise ValueError(f"start has shape {given}; pass an integer, or shape {samples}")


def check_start(start: Any, samples: Shape) -> int | Array:
    """Return one start as an int, or a start for each sample as an int64 column."""
    if isinstance(found := 0 if start is None else read("start", start), int):
        return found
    check_start_shape(found.shape, samples)
    return found[..., None]


def read(name: str, value: Any) -> int | Array:
    """Check positions, starts or a mask, and return a NumPy array that any library can take.

    Every route calls this for a value that is not already its own array. One start stays an int.
    """
    if name == "mask":
        return check_mask(value)
    if name == "start" and checks.is_scalar(value):
        return EXACT.check_run(checks.integer(name, value), 1).start
    if name == "start":
        return as_integers(name, value)
    array = as_numbers(name, value)
    if array.itemsize > 8:  # a long double must not round into range
        return np.where(np.abs(array) > EXACT.reach, np.inf, array).astype(np.float64)
    return arrays.native(array)


def check_no_start(start: int | Array, name: str) -> None:
    if start if isinstance(start, int) else start.any():
        raise ValueError(
            f"got both {name} and start={checks.brief(np.squeeze(start).tolist())}; "
            f"add start to the {name} instead"
        )


def count_real(real: AnyArray, start: int | AnyArray) -> AnyArray:
    """Number the real tokens from `start`, and give pads 0. The arrays may be Dask's."""
    return (real.cumsum(-1, dtype=np.int64) - 1 + start) * real


def _swapped(array: AnyArray) -> AnyArray:
    """Swap the first two axes. The array API standard lacks the usual method."""
    if hasattr(array, "swapaxes"):
        return array.swapaxes(0, 1)
    return array.__array_namespace__().moveaxis(array, 0, 1)


class TokenAxes:
    """Where the tokens of an x with this shape lie: S along `sequence`, and B along `batch`."""

    def __init__(self, shape: Shape, axis: Any, role: Role = POSITIONS, name: str = "x") -> None:
        ndim, index = len(shape), checks.integer("axis", axis)
        if not -ndim <= index < ndim:
            raise ValueError(
                f"axis is {checks.brief(index)}, but {name} has {ndim} axes; name its sequence axis"
            )
        if index in (-1, ndim - 1):
            raise ValueError(f"axis {index} is the channel axis of {name}; name its sequence axis")
        self.shape, self.sequence, self.role, self.name = shape, index % ndim, role, name
        self.batch = 1 if self.sequence == 0 else 0  # not used if x is a matrix
        self.length, self.samples = shape[self.sequence], shape[self.batch] if ndim > 2 else 1
        self._masks = (self.samples, self.length), (self.length,), (1, self.length)
        self._places = [(*allowed, *role.point) for allowed in self._masks]

    def spread(self, per_token: AnyArray, inner: int = 0) -> AnyArray:
        """View an array of a checked shape with the axes of x, less its channels.

        Its last `inner` axes stay as they are. It may be of any library.
        """
        rank = per_token.ndim - inner
        if rank == len(self.shape) - 1 and (rank != 2 or self.sequence):
            return per_token
        if rank > 2:
            return per_token[(*[None] * (len(self.shape) - 1 - rank), ...)]
        if len(self.shape) == 2:
            return per_token[0, ...]
        if rank == 2 and self.sequence == 0:
            per_token = _swapped(per_token)
        own = (self.sequence, self.batch)[:rank]
        return per_token[(*[_ALL if a in own else None for a in range(len(self.shape) - 1)], ...)]

    def _misfit(self, name: str, given: Shape, allowed: Sequence[Shape]) -> str:
        shapes = dict.fromkeys(map(str, sorted(allowed, key=lambda shape: (len(shape), shape))))
        return (
            f"{name} has shape {given}, but {self.name} of shape {self.shape} with its sequence on "
            f"axis {self.sequence} needs {' or '.join(shapes)}"
        )

    def check_mask_shape(self, given: Shape) -> None:
        if not _is_among(given, self._masks):
            raise ValueError(self._misfit("mask", given, self._masks))

    def check_places_shape(self, given: Shape) -> None:
        if _is_among(given, self._places):
            return
        self.role.check_point(given)
        lead, rows = given[: len(given) - len(self.role.point)], self.shape[:-1]
        pairs = zip(lead[::-1], rows[::-1], strict=False)
        if not (2 < len(lead) <= len(rows) and all(n == 1 or n == full for n, full in pairs)):
            per_head = f", or three or more axes that broadcast to {rows}" * (len(rows) > 2)
            message = self._misfit(self.role.name, given, self._places) + per_head
            if self.role == POSITIONS and len(given) == 3:
                message += "; if its first axis holds coordinates, move that last and pass points="
            raise ValueError(message)

    def check_shapes(self, placement: Placement) -> None:
        """Check a placement whose values are in arrays that cannot be read yet."""
        if placement.has_starts():
            check_start_shape(tuple(placement.start.shape), (self.samples,))
        if placement.mask is not None:
            self.check_mask_shape(tuple(placement.mask.shape))
        if placement.positions is not None:
            self.check_places_shape(tuple(placement.positions.shape))

    def locate(self, placement: Placement, limits: Limits) -> Tokens:
        """Check the arguments that place the tokens."""
        start, real = self._start(placement), self._real(placement.mask)
        if placement.positions is not None:
            name, (places, real) = self.role.name, self._given(placement.positions, start, real)
        elif real is not None:
            name, places = _COUNTED, count_real(real, start)
        elif isinstance(start, int):
            return Tokens.of_run(limits.check_run(start, self.length))
        else:
            name, places = _COUNTED, start + np.arange(self.length)
        return self._tokens(places, real, limits.check(name, places))

    def _start(self, placement: Placement) -> int | Array:
        """Return one start as an int, or a start for each sample as a column."""
        if type(placement.start) is int and placement.mask is None:
            return placement.start  # the caller checks it, with the run that it starts
        start = check_start(placement.start, (self.samples,))
        return start if isinstance(start, int) or start.size != 1 else start.item()

    def _real(self, mask: Any) -> Array | None:
        """Return a checked mask as a matrix of booleans."""
        if mask is None:
            return None
        real = check_mask(mask)
        self.check_mask_shape(real.shape)
        return np.atleast_2d(real)

    def _given(
        self, positions: Any, start: int | Array, real: Array | None
    ) -> tuple[Array, Array | None]:
        """Return the caller's positions or points, and the mask in a shape that fits them."""
        places = as_numbers(self.role.name, positions)
        check_no_start(start, self.role.name)
        self.check_places_shape(places.shape)
        if real is None:
            return places, None
        fitted: Array = self.spread(real) if places.ndim > 2 else real
        return np.where(fitted, places, 0), fitted  # a pad's position may be anything

    def _tokens(self, places: Array, real: Array | None, bounds: tuple[Any, Any]) -> Tokens:
        """Give checked places the shape that `Tokens` promises."""
        (low, high), inner = bounds, len(self.role.point)
        extent = high + 1 if type(high) is int and low >= 0 and places.size and not inner else 0
        if extent and places.size == 1 == self.length and real is None:
            return Tokens.of_run(range(low, extent))
        if (rank := places.ndim - inner) != 2:
            places = places[None] if rank == 1 else self.spread(places, inner)
        return Tokens(places, None if real is None else np.broadcast_to(real, places.shape), extent)


def axes_of(shapes: Sequence[Shape], placement: Placement) -> list[TokenAxes]:
    """Return the axes of x; or those of q and of k, which must have the same tokens."""
    named = zip(names_of(shapes), shapes, strict=True)
    each = [TokenAxes(shape, placement.axis, placement.role, name) for name, shape in named]
    if len(each) == 2 and each[0].length != each[1].length:
        raise ValueError(
            f"q has {each[0].length} tokens and k has {each[1].length}, so they cannot share "
            "positions; check axis, or turn each by a call of its own"
        )
    return each
