"""Rotary position embedding: the work behind `sinpe_fast.Rope`."""

import functools
from typing import Any, Self

import numpy as np
from numpy import ndarray

from .._backends import contract
from .._backends.contract import Array, Positions
from .._engine import apply, fill, lazy, memory
from .._engine.plans import Kind, Operation
from .._engine.threads import Request
from .._inputs import arrays, checks, dtypes
from .._inputs.placement import BY_POSITIONS, Placer, TokenAxes, read_x
from .._inputs.positions import as_numbers
from .._spec import conventions
from .._spec.axes import check_axes
from .._spec.conventions import Convention, Sinusoid
from .keywords import DtypeOptions, ExecutionOptions, Parser

_PAIRINGS = {"half": contract.SIN_COS, "interleaved": contract.INTERLEAVED}
_CONVENTION = Convention(layout="cos_sin")
_STATE_FORMATS = 1, 2  # the second adds axes and widths, and only a Rope with axes is saved in it
_DEFAULTS = Request()

_call_options = Parser("Rope", ExecutionOptions)
_qk_options = Parser("Rope.qk", ExecutionOptions)
_shift_options = Parser("Rope.shift", ExecutionOptions)
_tables_options = Parser("Rope.tables", DtypeOptions)


def _operation(
    sinusoid: Sinusoid, gain: float, backward: bool, divide: bool, placer: Placer, axes: Any
) -> Operation:
    """The inverse turns backward and divides by the gain; the gradient only turns backward."""
    tabulate = fill.tabulator(sinusoid, np.array(axes, np.intp) if placer.point else None)

    def make_table(plan: fill.FillPlan, positions: Positions, working: np.dtype[Any]) -> Array:
        table = tabulate(plan, positions, working)
        if gain != 1:  # it goes in before the one rounding
            exact, table = table, np.empty(table.shape, working)
            plan.route.loaded.kernels.scale(table, exact, gain, divide)
        if backward:
            sines = table[:, sinusoid.width // 2 :]
            np.negative(sines, sines)
        return table

    kind = Kind("rotate", sinusoid.width, sinusoid.width, gain != 1, placer)
    return Operation(kind, sinusoid.limits, make_table if gain != 1 or backward else tabulate)


class Rotation:
    """A Rope's checked settings.

    The exact frequencies of `base` form one ladder, or one for each of `widths`. `factors`
    multiply them.
    """

    def __init__(
        self,
        head_dim: Any,
        base: Any,
        pairing: Any,
        rotary_dim: Any,
        frequencies: Any,
        gain: Any,
        factors: Any = None,
        axes: Any = None,
        widths: Any = None,
    ) -> None:
        self.head_dim = checks.size("head_dim", head_dim, least=2)
        name, width = ("head_dim", head_dim) if rotary_dim is None else ("rotary_dim", rotary_dim)
        width = checks.width(name, width, least=2)
        if width % 2 or width > self.head_dim:
            raise ValueError(
                f"{name} is {width}, but channels turn in pairs within the head; "
                f"pass an even rotary_dim of at most head_dim={head_dim}"
            )
        self.pairing = checks.choice("pairing", pairing, _PAIRINGS)
        self.layout = _PAIRINGS[self.pairing]
        self.gain = checks.positive("gain", gain)
        given = {"base": base, "frequencies": frequencies}
        given = {key: value for key, value in given.items() if value is not None}
        convention = conventions.override(_CONVENTION, given)
        self.axes = None if axes is None else check_axes(axes, width // 2)
        self.coordinates = max(self.axes) + 1 if self.axes else 0
        factors, widths = (None if given is None else tuple(given) for given in (factors, widths))
        if factors is None and widths is None:
            self.sinusoid = conventions.sinusoid(convention, width)
        else:
            self.sinusoid = conventions.ladders(convention, widths or (width,), factors)
        self._turning = _operation(self.sinusoid, self.gain, False, False, BY_POSITIONS, None)
        self._operations = {("positions", False, False): self._turning}
        self.state = {
            "format": _STATE_FORMATS[axes is not None],
            "head_dim": self.head_dim,
            "base": convention.base if frequencies is None else None,
            "pairing": self.pairing,
            "rotary_dim": width,
            "frequencies": convention.frequencies,
            "gain": self.gain,
            "factors": factors,
        }
        if axes is not None:
            self.state |= {"axes": self.axes, "widths": widths}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        fields = dict(state)
        if (found := fields.pop("format")) not in _STATE_FORMATS:
            raise ValueError(
                f"this Rope was saved in format {found}; upgrade sinpe_fast to load it"
            )
        return cls(**fields)

    @functools.cached_property
    def radians(self) -> Array:
        given = self.state["frequencies"]
        radians = self.sinusoid.radians if given is None else np.array(given)
        radians.setflags(write=False)
        return radians

    def operation(self, by: str, backward: bool = False, divide: bool = False) -> Operation:
        """`by` is the argument that places the tokens: "positions", "points", or a shift's "by"."""
        if (found := self._operations.get(key := (by, backward, divide))) is None:
            gain = 1.0 if by == "by" else self.gain
            placer = Placer(by, (self.coordinates,) if by == "points" else ())
            found = _operation(self.sinusoid, gain, backward, divide, placer, self.axes)
            self._operations[key] = found
        return found

    def placed(self, positions: Any, points: Any) -> tuple[str, Any]:
        """Return the name and the value of the argument that places the tokens."""
        if points is None:
            return "positions", positions
        if self.axes is None:
            raise ValueError(
                "got points, but this Rope has one axis; pass positions, or make a Rope with "
                "axes= or Rope.axial"
            )
        if positions is not None:
            raise ValueError("got both positions and points; pass only one of them")
        return "points", points

    def _refuse_width(self, name: str, shape: tuple[int, ...]) -> ValueError:
        return ValueError(
            f"{name} has shape {shape}, but its last axis must be head_dim={self.head_dim}; "
            "give the heads an axis of their own"
        )

    def _read(self, name: str, x: Any) -> Any:
        if (array := read_x(x, name)).shape[-1] != self.head_dim:
            raise self._refuse_width(name, array.shape)
        return array

    # In the rest, `rope` is the public object, which a lazy graph calls for each block.

    def turn(
        self,
        rope: Any,
        x: Any,
        positions: Any,
        start: Any,
        points: Any,
        axis: Any,
        inverse: Any,
        out: Any,
        options: Any,
    ) -> Any:
        request = _call_options.parse(options).request if options else _DEFAULTS
        undo = inverse is not False and checks.flag("inverse", inverse)
        operation = self._turning
        if points is not None or undo:
            by, positions = self.placed(positions, points)
            operation = self.operation(by, undo, undo)
        if (array := read_x(x)).shape[-1] != self.head_dim:
            raise self._refuse_width("x", array.shape)
        if type(array) is not ndarray:
            call = functools.partial(rope.__call__, inverse=undo, **options)
            placer = operation.kind.placer
            return lazy.apply(call, operation.limits, x, positions, start, axis, None, out, placer)
        return apply.apply(
            operation, self.layout, x, array, positions, start, axis, None, out, request
        )

    def turn_pair(
        self,
        rope: Any,
        q: Any,
        k: Any,
        positions: Any,
        start: Any,
        points: Any,
        axis: Any,
        out: Any,
        options: Any,
    ) -> tuple[Any, Any]:
        request = _qk_options.parse(options).request if options else _DEFAULTS
        q_array, k_array = self._read("q", q), self._read("k", k)
        if type(q_array) is not ndarray or type(k_array) is not ndarray:
            lazy.refuse_out("k" if type(q_array) is ndarray else "q", out)
            axes = TokenAxes(q_array.shape, axis, name="q")
            axes.check_same_length(TokenAxes(k_array.shape, axis, name="k"))
            dtypes.of_array("q", q_array.dtype), dtypes.of_array("k", k_array.dtype)
            rest = positions, start, points, axis, False, None, options
            return self.turn(rope, q, *rest), self.turn(rope, k, *rest)
        by, positions = self.placed(positions, points)
        operation = self.operation(by)
        outs, (q_out, k_out) = (
            (None, (None, None)) if out is None else (memory.writable_pair(out), out)
        )
        if q is not q_array or k is not k_array or outs:
            request = request.on(q, q_out).on(k, k_out)
        turned = apply.apply_to_pair(
            operation, self.layout, q_array, k_array, positions, start, axis, outs, request
        )
        return arrays.like(q, turned[0], q_out), arrays.like(k, turned[1], k_out)

    def shift(self, rope: Any, x: Any, by: Any, axis: Any, out: Any, options: Any) -> Any:
        request, operation = _shift_options.parse(options).request, self.operation("by")
        array, limits = self._read("x", x), operation.limits
        if checks.is_scalar(by):
            limits.check("by", by := as_numbers("by", by))
            by = np.broadcast_to(by, TokenAxes(array.shape, axis).length)
        if type(array) is not ndarray:
            call = functools.partial(rope.shift, **options)
            return lazy.apply(call, limits, x, by, 0, axis, None, out, operation.kind.placer)
        return apply.apply(operation, self.layout, x, array, by, 0, axis, None, out, request)

    def tables(self, rope: Any, positions: Any, points: Any, options: Any) -> Any:
        element, _, request, _ = _tables_options.parse(options)
        name, given = self.placed(positions, points)
        operation = self.operation(name)
        placer = operation.kind.placer
        point = placer.point
        if arrays.can_stay_lazy(given):
            placer.check_point(given.shape)
            call = lazy.by_name(rope.tables, name, options)
            return lazy.map_rows(call, name, given, inner=len(point))
        array, pairs = as_numbers(name, given), self.sinusoid.width // 2
        placer.check_point(array.shape)
        shape = *array.shape[: array.ndim - len(point)], pairs
        cos, sin = (memory.allocate(shape, element.dtype) for _ in range(2))
        operation.limits.check(name, array)
        flat = memory.as_doubles(array).reshape(-1, *point)
        table = operation.table(flat, element.working.dtype, request.on(given))
        with np.errstate(all="ignore"):
            cos.reshape(-1, pairs)[:], sin.reshape(-1, pairs)[:] = np.split(table, 2, axis=1)
        return arrays.like(given, cos), arrays.like(given, sin)
