"""Sweep CPU tensors into new ones with one call into C. A short call is mostly overhead."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from .._inputs.arrays import AnyArray
from .._inputs.execution import Execution
from .._inputs.placement import Placement, Tokens, as_arrays
from .._inputs.positions import Limits
from .._interop import team, tensors
from . import threads
from .operations import Operation
from .sweeps import Lookup, Sweep

_TEAM_VALUES = 1 << 16  # the fewest values that are worth another of torch's threads

#: Repeats one call on other tensors, or returns None if they have another form.
Repeat: TypeAlias = Callable[[tuple[AnyArray, ...]], Sequence[AnyArray] | None]


def describe(xs: tuple[AnyArray, ...]) -> bytes | None:
    """Return bytes that stand for the forms of plain CPU tensors; for anything else, None."""
    return exchange.describe(xs) if (exchange := tensors.exchange()) else None


def can_run(sweeps: Sequence[Sweep]) -> bool:
    return all(sweep.runner.backend == "cython" and not sweep.is_staged for sweep in sweeps)


class NativeSweep:
    """The sweeps of tensors that fit one description. native/tensor_sweep.pxi is its C half."""

    def __init__(self, sweeps: Sequence[Sweep], description: bytes, execution: Execution) -> None:
        values = sum(sweep.values for sweep in sweeps)
        loop = team.parallel_for() if execution.in_module and values >= 2 * _TEAM_VALUES else 0
        self._sweeps, self._execution, self._has_team = sweeps, execution, bool(loop)
        self._most_threads = min(values // _TEAM_VALUES, execution.threads or values)
        self._repays_pool = any(sweep.runner.most_threads > 1 for sweep in sweeps)
        build: Any = sweeps[0].runner.loaded.kernels
        self._exchange = tensors.exchange_of(build)
        plans = [(s.order, s.code, s.runner.streams(s.nbytes), s.allocate) for s in sweeps]
        self._in_c = build.TensorSweep(self._exchange, description, plans, tensors.wrap, loop)

    def locate(self, placement: Placement, limits: Limits) -> Tokens:
        """Check a placement. A model's ids mostly count up, and are then read as a start."""
        axes, start = self._sweeps[0].axes, placement.start
        is_alone = type(start) is int and not start and placement.mask is None
        if placement.positions is not None and is_alone and not axes.role.point:
            first = self._exchange.first_of_run(placement.positions, axes.samples, axes.length)
            if first is not None and limits.holds_run(first, axes.length):
                return Tokens.of_run(range(first, first + axes.length))
        return axes.locate(placement, limits)

    def run(
        self, xs: tuple[AnyArray, ...], lookup: Lookup, operation: Operation
    ) -> Sequence[AnyArray]:
        """Return a new tensor for each of xs."""
        count = 1
        if self._most_threads > 1:
            count = min(self._most_threads, threads.limit(self._execution).most)
        if count > 1 and not (self._has_team and team.borrow(count)):
            if self._repays_pool:
                return self._on_arrays(xs, lookup, operation)
            count = 1
        # C declines a tensor that is more than its memory, such as a negated view.
        results = self._in_c.run(xs, lookup.table, lookup.rows, operation, count)
        return results or self._on_arrays(xs, lookup, operation)

    @property
    def is_short(self) -> bool:
        """Whether the sweep always runs on one thread."""
        return self._most_threads <= 1

    def repeater(self, lookup: Lookup, operation: Operation) -> Repeat:
        """Return a `Repeat` of a short sweep."""
        run, table, rows = self._in_c.run, lookup.table, lookup.rows
        return lambda xs: run(xs, table, rows, operation, 1)

    def _on_arrays(
        self, xs: tuple[AnyArray, ...], lookup: Lookup, operation: Operation
    ) -> list[AnyArray]:
        """Sweep the tensors as arrays. This uses our own pool, and reports an unreadable tensor."""
        pairs = zip(self._sweeps, as_arrays(xs), strict=True)
        return [tensors.wrap(s.run(s.allocate(), x, lookup, operation)) for s, x in pairs]
