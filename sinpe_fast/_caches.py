"""The one cache of plans, frequencies, time zones and kept rows, within one budget of bytes.

Only a miss is weighed, so a hit costs one look-up. When the budget is spent the whole cache is
emptied, since one entry may hold what another has dropped. There is no lock, which a fork could
leave held; a race at worst makes an entry twice, or leaves one uncounted.
"""

import functools
import sys
from collections.abc import Callable, Hashable
from types import FunctionType
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., object])
Value = TypeVar("Value")

_MOST_BYTES = 96 << 20  # the docs promise 128 MiB, which leaves room for what `_weigh` misses
_ENTRY_BYTES = 8 << 10  # covers the closures and other small parts of a plan
_SAMPLE = 32  # a longer sequence is taken to hold more items like its first ones
_SMALL, _SMALL_BYTES = frozenset((int, float, bool, type(None), FunctionType)), 32

_entries: dict[Hashable, Any] = {}
_spent = 0

#: Return what was kept under a key, or None.
find = _entries.get


def clear() -> None:
    global _spent
    _entries.clear()
    _spent = 0


def has_room(nbytes: int) -> bool:
    return _spent + nbytes + _ENTRY_BYTES <= _MOST_BYTES


def _weigh(value: Any) -> int:
    """Estimate the bytes in arrays, in sequences, and in objects of our own classes."""
    if isinstance(value, tuple | list):
        sample = value[:_SAMPLE]
        large = [item for item in sample if type(item) not in _SMALL]
        nbytes = sum(map(_weigh, large)) + _SMALL_BYTES * (len(sample) - len(large))
        return sys.getsizeof(value) + nbytes * len(value) // (len(sample) or 1)
    if isinstance(value, functools.partial):
        return _weigh(value.args)
    if hasattr(value, "__dict__") and type(value).__module__.startswith("sinpe_fast"):
        return _weigh(tuple(vars(value).values()))
    nbytes = getattr(value, "nbytes", 0)  # on a class, such as `np.float32`, it is no number
    return max(sys.getsizeof(value), nbytes if isinstance(nbytes, int) else 0)


def keep(key: Hashable, value: Value) -> Value:
    """Cache a value in place of any other under this key, if it fits the budget, and return it."""
    global _spent
    nbytes = _ENTRY_BYTES + _weigh((key, value))
    if nbytes <= _MOST_BYTES:
        if (former := _entries.pop(key, None)) is not None:
            _spent -= _ENTRY_BYTES + _weigh((key, former))
        if _spent + nbytes > _MOST_BYTES:
            clear()
        _spent += nbytes
        _entries[key] = value
    return value


def cached(function: Function) -> Function:
    """Cache a function by its positional arguments."""

    @functools.wraps(function)
    def call(*arguments: Hashable) -> object:
        found = find(key := (function, arguments))
        return keep(key, function(*arguments)) if found is None else found

    return cast(Function, call)
