"""Make a call in Python the first time, and let the runner repeat it in C."""

import functools
import inspect
import itertools
import sys
from collections.abc import Callable
from typing import Any, Generic, NamedTuple, ParamSpec

from ... import _caches
from ..._backends import loading
from ..._backends.runner.repeats import Host, Repeat
from ..._interop import team, torch_internals
from ..._interop.float_mode import in_standard_mode
from ..machine import threads

Parameters = ParamSpec("Parameters")

_serials = itertools.count()


class Outcome(NamedTuple):
    """What a call in Python gives."""

    result: Any
    #: If the runner may be able to repeat the call, a function that describes it, or gives None.
    describe: Callable[[], Repeat | None] | None = None


class Options(NamedTuple):
    #: The call is part of `sinpe_fast.torch`, so tracers and modes count even if it has no tensor.
    is_torch: bool = False
    #: Takes the results and the call's arguments if one of the `differentiable` parameters needs a
    #: gradient, and records the node. The runner declines any other call that needs one.
    with_gradient: Callable[..., Any] | None = None
    differentiable: tuple[str, ...] = ("xs",)
    #: Python's result follows the caller's floating-point mode, so only the default is repeated.
    follows_float_mode: bool = False


class Entry(Generic[Parameters]):
    """A function whose repeats run in C. Call `run`, with every argument by position.

    The runner knows what an argument is by its parameter's name, from `MEANINGS` in calls.pxi.
    The values of those may change from one repeat to the next, so the function must decide nothing
    by them that C does not check again. Any other parameter is a setting, and is part of the key.
    """

    def __init__(self, function: Callable[Parameters, Outcome], options: Options) -> None:
        self._function, self._options, self._serial = function, options, next(_serials)
        self._in_c: Any = None
        # The extension is loaded only once a call has used it. `run` then becomes its function.
        self.run: Callable[Parameters, Any] = self.in_python

    def in_python(self, *arguments: Parameters.args, **_: Parameters.kwargs) -> Any:
        """Make the call in Python, where a compiler can trace it too."""
        result, describe = self._function(*arguments)  # type: ignore[call-arg]
        if describe is not None:
            self._file(arguments, describe)
        return result

    @in_standard_mode
    def _file(self, arguments: tuple[object, ...], describe: Callable[[], Repeat | None]) -> None:
        if self._in_c is None or _lacks_torch():
            loading.locked(self._connect)
        key = self._in_c.unknown_key(arguments)
        if key is not None and (record := describe()):
            _caches.keep(key, (_runner().compile_repeat(record), record))  # the record is weighed

    def _connect(self) -> None:
        runner = _runner()
        if _lacks_torch() and (interface := torch_internals.for_runner()):
            runner.use_torch(interface)
        if self._in_c is None:
            names = list(inspect.signature(self._function).parameters)
            self._in_c = runner.Entry(self._serial, names, self.in_python, self._options)
            self.run = self._in_c.run


@functools.cache
def _runner() -> Any:
    runner: Any = loading.module("sinpe_fast._backends.runner.compiled")
    runner.use_host(Host(_caches.find, threads.held_to, team.note_borrowing))
    return runner


def _lacks_torch() -> bool:
    return sys.modules.get("torch") is not None and not _runner().has_torch()


def entry(function: Callable[Parameters, Outcome]) -> Entry[Parameters]:
    return Entry(function, Options())


def torch_entry(
    with_gradient: Callable[..., Any] | None = None,
    differentiable: tuple[str, ...] = ("xs",),
    follows_float_mode: bool = False,
) -> Callable[[Callable[Parameters, Outcome]], Entry[Parameters]]:
    """Return a decorator that does as `entry`, with these `Options`."""
    options = Options(True, with_gradient, differentiable, follows_float_mode)
    return lambda function: Entry(function, options)
