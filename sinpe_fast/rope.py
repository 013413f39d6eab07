"""Rotary position embedding."""

import functools
import os
from collections.abc import Hashable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ._backends.contract import Array
from ._backends.runner.repeats import Grid
from ._compute.machine import memory
from ._compute.running import handover, lazy
from ._compute.running.apply import apply
from ._compute.running.entry import Outcome, entry
from ._compute.running.operations import Rotate
from ._compute.running.tables import SinusoidTable
from ._encodings.public import public, public_constructor, public_module
from ._inputs import arrays, checks, dtypes
from ._inputs.arrays import AnyArray
from ._inputs.execution import Execution
from ._inputs.placement import POSITIONS, SHIFT, Placement, Role, TokenAxes, axes_of, read_x
from ._inputs.positions import as_numbers
from ._interop import tensors
from ._interop.float_mode import in_standard_mode
from ._spec import rope_settings
from ._spec.rope_settings import PAIRINGS, Pairing, RopeSettings

__all__ = ["Rope"]
public_module(__name__)


class Rope:
    """Rotary position embedding: turns pairs of channels by their position's angles.

    It is immutable, and has no maximum length.

    Parameters
    ----------
    head_dim
        The width of a head, which is the last axis of `x`.
    base
        Pair k turns by base^(-2k / rotary_dim) radians per position; 10000 by default.
    pairing
        "half" pairs channel k with k + rotary_dim/2 (Llama), and "interleaved" pairs 2k
        with 2k + 1 (GPT-J).
    rotary_dim
        How many channels turn, counted from the first; all of them by default.
    frequencies
        Radians per position, one per pair, in place of `base`.
    gain
        Multiplies the turned channels.
    axes
        For each pair, the coordinate of `points` that it follows, counted from 0. `positions`
        and `start` then put every coordinate at the same place, as for text.

    Examples
    --------
    >>> Rope(4)([[1.0, 2, 3, 4]], start=1).round(4)
    array([[-1.9841,  1.9599,  2.4624,  4.0198]])
    """

    # jax.jit refers weakly to what it compiles. The runner reads `_form` and `_rotations`.
    __slots__ = (
        "__weakref__",
        "_form",
        "_points",
        "_radians",
        "_rotations",
        "_settings",
        "_sinusoid",
    )

    @public
    def __init__(
        self,
        head_dim: int,
        *,
        base: float | None = None,
        pairing: Pairing = "half",
        rotary_dim: int | None = None,
        frequencies: ArrayLike | None = None,
        gain: float = 1.0,
        axes: ArrayLike | None = None,
    ) -> None:
        settings = rope_settings.check(
            head_dim=head_dim,
            rotary_dim=rotary_dim,
            pairing=pairing,
            base=base,
            frequencies=frequencies,
            gain=gain,
            axes=axes,
        )
        self._adopt(settings)

    def _adopt(self, settings: RopeSettings) -> None:
        self._sinusoid, self._settings = settings.sinusoid(), settings
        coordinates = max(settings.axes) + 1 if settings.axes else 0
        self._points = Role("points", (coordinates,)) if coordinates else None
        # Ropes of one form share their repeats, whatever their frequencies and gain.
        form = settings.head_dim, settings.rotary_dim, PAIRINGS[settings.pairing], coordinates
        self._form = b"%d %d %d %d" % form
        self._rotations: dict[Hashable, Rotate] = {}
        self._radians: Array | None = None

    def _place(self, positions: Any, points: Any, start: Any = 0, axis: Any = -2) -> Placement:
        if points is None:
            if self._points is not None:
                self._points.refuse_as_positions(positions)
            return Placement(positions, start, None, axis, POSITIONS)
        if self._points is None:
            raise ValueError(
                "got points, but this Rope has one axis; pass positions, or make a Rope with "
                "axes= or Rope.axial"
            )
        if positions is not None:
            raise ValueError("got both positions and points; pass only one of them")
        return Placement(points, start, None, axis, self._points)

    def _rotation(self, role: Role, backward: bool = False, divide: bool = False) -> Rotate:
        """Return the operation. An inverse sets both flags, and a transpose flips `backward`."""
        if (found := self._rotations.get(key := (role.name, backward, divide))) is None:
            settings = self._settings
            table = SinusoidTable(
                self._sinusoid,
                axes=settings.axes if role.point else None,
                gain=1.0 if role.is_shift else settings.gain,
                divide=divide,
                backward=backward,
            )
            found = Rotate(table, PAIRINGS[settings.pairing], settings.head_dim, key)
            found = self._rotations.setdefault(key, found)
        return found

    @classmethod
    def _of(cls, settings: RopeSettings) -> Self:
        rope = cls.__new__(cls)
        rope._adopt(settings)
        return rope

    @classmethod
    @public_constructor
    def axial(
        cls,
        widths: Sequence[int],
        *,
        base: float | None = None,
        pairing: Pairing = "half",
        head_dim: int | None = None,
    ) -> Self:
        """Return a RoPE that gives each coordinate of `points` its own frequencies, fast to slow.

        Parameters
        ----------
        widths
            For each coordinate, how many channels it turns. Pairs are numbered axis by axis.
        base
            Pair k of an axis of width w turns by base^(-2k / w); 10000 by default.
        pairing
            As for `Rope`, over the whole rotary width.
        head_dim
            The width of a head; the sum of `widths` by default.

        Examples
        --------
        >>> rope = Rope.axial([2, 4], base=100)
        >>> rope.axes, rope.frequencies.tolist()
        ((0, 1, 1), [1.0, 1.0, 0.1])
        """
        return cls._of(rope_settings.axial(widths, base, pairing, head_dim))

    @classmethod
    @public_constructor
    def from_config(
        cls,
        config: str | os.PathLike[str] | Any,
        *,
        length: int | None = None,
        pairing: Pairing | None = None,
        layer_type: str | None = None,
    ) -> Self:
        """Return the RoPE of a transformers or diffusers config, or refuse it by name.

        Parameters
        ----------
        config
            A config object, a dict, or the path of a config.json or its folder.
        length
            The sequence length, which the dynamic and longrope kinds need.
        pairing
            Overrides the pairing of the config's family. An unknown `model_type` needs it.
        layer_type
            Picks the RoPE of one type of layer, as in Gemma 3. A type without one is refused.
        """
        from ._configs import read  # imported late, since its tables are large

        found = read(config, length, pairing, layer_type)
        return cls._of(rope_settings.check(**found._asdict()))

    @property
    def head_dim(self) -> int:
        return self._settings.head_dim

    @property
    def rotary_dim(self) -> int:
        return self._settings.rotary_dim

    @property
    def pairing(self) -> str:
        return self._settings.pairing

    @property
    def gain(self) -> float:
        return self._settings.gain

    @property
    def axes(self) -> tuple[int, ...] | None:
        """The coordinate that each pair follows, or None if there is only the position."""
        return self._settings.axes

    @property
    @in_standard_mode
    def frequencies(self) -> Array:
        """Radians per position for each pair, rounded to float64 and read-only."""
        if self._radians is None:
            given = self._settings.frequencies
            radians = self._sinusoid.radians if given is None else np.array(given)
            radians.setflags(write=False)
            self._radians = radians
        return self._radians.view()

    @public
    def __call__(
        self,
        x: ArrayLike,
        *,
        positions: ArrayLike | None = None,
        start: Any = 0,
        points: ArrayLike | None = None,
        axis: int = -2,
        inverse: bool = False,
        out: Any = None,
        backend: str | None = None,
        threads: int | None = None,
    ) -> AnyArray:
        """Return `x` with each token turned by its position, in the dtype of `x`.

        Parameters
        ----------
        positions
            Of shape (S,), (1, S) or (B, S), or with three or more axes that broadcast against x.
        start
            The first position, if `positions` is left out: an integer, or one for each sample.
        points
            For a Rope with axes: shaped as `positions`, with a last axis of coordinates.
        axis
            The sequence axis (S) of x. The batch (B) is the first other one, and channels are last.
        inverse
            Undo the call: turn back, and divide by the gain.
        out
            An array of the result's shape and dtype to fill and return.
        backend, threads
            The backend to use, and the most threads to use. Neither changes a bit of the result.
        """
        return _call.run(
            self, (x,), positions, start, points, axis, inverse, out, backend, threads
        )[0]

    @public
    def qk(
        self,
        q: ArrayLike,
        k: ArrayLike,
        *,
        positions: ArrayLike | None = None,
        start: Any = 0,
        points: ArrayLike | None = None,
        axis: int = -2,
        inverse: bool = False,
        out: Any = None,
        backend: str | None = None,
        threads: int | None = None,
    ) -> tuple[AnyArray, AnyArray]:
        """Return queries and keys turned, with the bits of two calls and one table for both.

        Parameters
        ----------
        q, k
            They have the same tokens, and may differ in their number of heads.
        positions, start, points, axis, inverse, backend, threads
            As in a call of the Rope itself.
        out
            A pair of arrays to fill and return; ``out=(q, k)`` works in place.
        """
        q, k = _qk.run(self, (q, k), positions, start, points, axis, inverse, out, backend, threads)
        return q, k

    @public
    def shift(
        self,
        x: ArrayLike,
        by: ArrayLike,
        *,
        axis: int = -2,
        out: Any = None,
        backend: str | None = None,
        threads: int | None = None,
    ) -> AnyArray:
        """Return turned keys moved to other positions, without applying the gain again.

        Parameters
        ----------
        x
            Keys that this Rope has turned, such as a cache.
        by
            How far each token moves: a number, or any shape that `positions` may have. With
            several axes, every coordinate moves.
        axis, out, backend, threads
            As in a call of the Rope itself.
        """
        return _shift.run(self, (x,), by, axis, out, backend, threads)[0]

    @public
    def tables(
        self,
        positions: ArrayLike | None = None,
        *,
        points: ArrayLike | None = None,
        dtype: Any = None,
        backend: str | None = None,
        threads: int | None = None,
    ) -> tuple[AnyArray, AnyArray]:
        """Return cos and sin times the gain, each with a last axis of rotary_dim // 2 pairs.

        Parameters
        ----------
        positions
            Integers or reals, in any shape.
        points
            In place of `positions`, for a Rope with axes. The pairs replace its last axis.
        dtype
            float32 (the default), float64, float16 or bfloat16.
        backend, threads
            The backend to use, and the most threads to use. Neither changes a bit of the result.
        """
        cos, sin = _tables.run(self, positions, points, dtype, backend, threads)
        return cos, sin

    def __getstate__(self) -> dict[str, object]:
        return self._settings.state()

    @in_standard_mode
    def __setstate__(self, state: dict[str, Any]) -> None:
        self._adopt(rope_settings.from_state(state))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Rope) and self._settings == other._settings

    def __hash__(self) -> int:
        if not hasattr(self, "_settings"):  # torch.compile asks early, and expects this error
            raise TypeError("this Rope is not set up yet")
        return hash(self._settings)

    def __repr__(self) -> str:
        settings = self._settings
        base, is_ladder = settings.base, settings.base is not None and settings.factors is None
        if settings.widths and is_ladder:
            arguments = f"base={base}, pairing={self.pairing!r}, head_dim={self.head_dim}"
            return f"Rope.axial({settings.widths}, {arguments})"
        source = f"base={base}" if is_ladder else "frequencies=..."
        return (
            f"Rope({self.head_dim}, {source}, pairing={self.pairing!r}, "
            f"rotary_dim={self.rotary_dim}, gain={self.gain}{', axes=...' if self.axes else ''})"
        )


# Each method as Python makes it. Those on x return a tuple.


@entry
def _call(
    rope: Rope,
    xs: tuple[Any],
    positions: Any,
    start: Any,
    points: Any,
    axis: Any,
    inverse: Any,
    out: Any,
    backend: Any,
    threads: Any,
) -> Outcome:
    execution, inverse = Execution.parse(backend, threads), checks.flag("inverse", inverse)
    x, placement = read_x(xs[0]), rope._place(positions, points, start, axis)
    operation = rope._rotation(placement.role, inverse, inverse)
    if arrays.is_dask(x):
        call = functools.partial(rope.__call__, inverse=inverse, backend=backend, threads=threads)
        return Outcome((lazy.apply(call, operation, x, placement, out),))
    return apply(operation, (x,), placement, execution, out)


@entry
def _qk(
    rope: Rope,
    xs: tuple[Any, Any],
    positions: Any,
    start: Any,
    points: Any,
    axis: Any,
    inverse: Any,
    out: Any,
    backend: Any,
    threads: Any,
) -> Outcome:
    execution, (q, k) = Execution.parse(backend, threads), xs
    xs, placement = (read_x(q, "q"), read_x(k, "k")), rope._place(positions, points, start, axis)
    inverse = checks.flag("inverse", inverse)
    operation = rope._rotation(placement.role, inverse, inverse)
    if not (arrays.is_dask(q) or arrays.is_dask(k)):
        return apply(operation, xs, placement, execution, out)
    lazy.refuse_out("q" if arrays.is_dask(q) else "k", out)  # and no table can be shared
    for name, x in zip("qk", xs, strict=True):
        array = x if arrays.is_dask(x) else arrays.as_array(name, x)
        operation.form.check(name, array.shape, array.dtype)
    axes_of([tuple(x.shape) for x in xs], placement)
    turn = functools.partial(rope, positions=positions, start=start, points=points, axis=axis)
    return Outcome(tuple(turn(x, inverse=inverse, backend=backend, threads=threads) for x in xs))


@entry
def _shift(
    rope: Rope, xs: tuple[Any], by: Any, axis: Any, out: Any, backend: Any, threads: Any
) -> Outcome:
    execution, x = Execution.parse(backend, threads), read_x(xs[0])
    operation = rope._rotation(SHIFT)
    if checks.is_scalar(by):
        operation.table.limits.check("by", by := as_numbers("by", by))
        by = np.broadcast_to(by, TokenAxes(tuple(x.shape), axis).length)
    placement = Placement(by, axis=axis, role=SHIFT)
    if arrays.is_dask(x):
        call = functools.partial(rope.shift, backend=backend, threads=threads)
        return Outcome((lazy.apply(call, operation, x, placement, out),))
    return apply(operation, (x,), placement, execution, out)


@entry
def _tables(
    rope: Rope, positions: Any, points: Any, dtype: Any, backend: Any, threads: Any
) -> Outcome:
    element, execution = dtypes.parse(dtype), Execution.parse(backend, threads)
    placement = rope._place(positions, points)
    given, role = placement.positions, placement.role
    if arrays.can_stay_lazy(given):
        role.check_point(given.shape)
        call = lazy.by_name(rope.tables, role.name, dtype=dtype, backend=backend, threads=threads)
        return Outcome(lazy.map_rows(call, role.name, given, inner=len(role.point)))
    places = as_numbers(role.name, given)
    role.check_point(places.shape)
    grid = Grid(places.shape[: places.ndim - len(role.point)], *role.point)
    shape, for_tensor = (*grid.shape, rope.rotary_dim // 2), tensors.is_tensor(given)
    cos, sin = (memory.allocate(shape, element.dtype, for_tensor) for _ in range(2))
    rotation, execution = rope._rotation(role), execution.on(given)
    rotation.table.limits.check(role.name, places)
    rotation.table.fill_halves(cos, sin, places, execution)
    results = arrays.like(given, cos), arrays.like(given, sin)
    return handover.of_rows(results, grid, rotation, execution)
