"""Rotary position embedding: the work behind `sinpe_fast.Rope`."""

import functools
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from numpy import ndarray

from .._backends import contract
from .._backends.contract import Array, Positions
from .._engine import apply, fill, lazy, memory
from .._engine.apply import Kind, Operation
from .._engine.threads import Request
from .._inputs import arrays, checks
from .._inputs.positions import as_numbers
from .._inputs.tokens import read_x
from .._spec import conventions
from .._spec.conventions import Convention, Sinusoid
from .keywords import DtypeOptions, ExecutionOptions, Parser

_PAIRINGS = {"half": contract.SIN_COS, "interleaved": contract.INTERLEAVED}
_CONVENTION = Convention(layout="cos_sin")
_STATE_FORMAT = 1
_DEFAULTS = Request()

_call_options = Parser("Rope", ExecutionOptions)
_tables_options = Parser("Rope.tables", DtypeOptions)


def _operation(sinusoid: Sinusoid, gain: float, backward: bool, divide: bool) -> Operation:
    """The inverse turns backward and divides by the gain; the gradient only turns backward."""
    tabulate = fill.tabulator(sinusoid)

    def make_table(plan: fill.FillPlan, positions: Positions, working: np.dtype[Any]) -> Array:
        table = tabulate(plan, positions, working)
        if gain != 1:  # it goes in before the one rounding
            exact, table = table, np.empty(table.shape, working)
            plan.route.loaded.kernels.scale(table, exact, gain, divide)
        if backward:
            table[:, sinusoid.width // 2 :] *= -1
        return table

    kind = Kind("rotate", sinusoid.width, sinusoid.width, in_float64=gain != 1)
    return Operation(kind, sinusoid.limits, make_table if gain != 1 or backward else tabulate)


class Rotation:
    """A Rope's checked settings. `factors` multiply the exact frequencies of `base`."""

    def __init__(
        self,
        head_dim: Any,
        base: Any,
        pairing: Any,
        rotary_dim: Any,
        frequencies: Any,
        gain: Any,
        factors: Iterable[float] | None = None,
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
        if factors is None:
            self.sinusoid = conventions.sinusoid(convention, width)
        else:
            self.sinusoid = conventions.scaled_sinusoid(convention, factors := tuple(factors))
        self._turning = _operation(self.sinusoid, self.gain, backward=False, divide=False)
        self.state = {
            "format": _STATE_FORMAT,
            "head_dim": self.head_dim,
            "base": convention.base if frequencies is None else None,
            "pairing": self.pairing,
            "rotary_dim": width,
            "frequencies": convention.frequencies,
            "gain": self.gain,
            "factors": factors,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        fields = dict(state)
        if (found := fields.pop("format")) != _STATE_FORMAT:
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

    def operation(self, backward: bool, divide: bool) -> Operation:
        if backward or divide:
            return _operation(self.sinusoid, self.gain, backward, divide)
        return self._turning

    def turn(
        self,
        rope: Any,
        x: Any,
        positions: Any,
        start: Any,
        axis: Any,
        inverse: Any,
        out: Any,
        options: Any,
    ) -> Any:
        """`rope` is the public object, which a lazy graph calls for each block."""
        request = _call_options.parse(options).request if options else _DEFAULTS
        undo = inverse is not False and checks.flag("inverse", inverse)
        operation, array = self.operation(True, True) if undo else self._turning, read_x(x)
        if array.shape[-1] != self.head_dim:
            raise ValueError(
                f"x has shape {array.shape}, but its last axis must be head_dim={self.head_dim}; "
                "give the heads an axis of their own"
            )
        if type(array) is not ndarray:
            call = functools.partial(rope.__call__, inverse=undo, **options)
            return lazy.apply(call, operation.limits, x, positions, start, axis, None, out)
        return apply.apply(
            operation, self.layout, x, array, positions, start, axis, None, out, request
        )

    def tables(self, rope: Any, positions: Any, options: Any) -> Any:
        element, _, request, _ = _tables_options.parse(options)
        if arrays.can_stay_lazy(positions):
            return lazy.map_rows(functools.partial(rope.tables, **options), "positions", positions)
        array, pairs = as_numbers("positions", positions), self.sinusoid.width // 2
        cos, sin = (memory.allocate((*array.shape, pairs), element.dtype) for _ in range(2))
        self.sinusoid.limits.check("positions", array)
        flat = memory.as_doubles(array)
        table = self._turning.table(flat, element.working.dtype, request.on(positions))
        with np.errstate(all="ignore"):
            cos.reshape(-1, pairs)[:], sin.reshape(-1, pairs)[:] = np.split(table, 2, axis=1)
        return arrays.like(positions, cos), arrays.like(positions, sin)
