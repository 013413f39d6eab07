"""Parse a feature's arguments once for each way in which they are written."""

import datetime
import functools
import sys
from collections.abc import Callable
from fractions import Fraction
from typing import Any, cast

import numpy as np

from .. import _caches
from .._caches import Function
from .._columns import zones

_BY_VALUE = frozenset((bool, Fraction, datetime.timedelta, datetime.date, type))
_MOST_ITEMS = 1 << 10  # of a list or an array, since its key is a copy


class _NoSpellingError(Exception):
    """The value may change unseen, or may equal one that means something else."""


def _spelling(value: Any, depth: int) -> tuple[Any, ...]:
    """Return a key that tells 1, 1.0 and True apart, and that changes with a list's contents."""
    kind = type(value)
    if (kind is list or kind is tuple) and depth and len(value) <= _MOST_ITEMS:
        return kind, *[
            item if item is None or type(item) in (str, int) else _spelling(item, depth - 1)
            for item in value
        ]
    if kind in _BY_VALUE:
        return kind, value
    if kind is float:
        return kind, value.hex()
    if kind is np.ndarray or isinstance(value, np.generic):
        if value.dtype.kind in "iufmMU" and value.size <= _MOST_ITEMS:
            return kind, value.dtype.str, value.shape, value.tobytes()
    elif isinstance(value, datetime.tzinfo):
        return kind, zones.identity(value)
    elif kind is datetime.datetime:
        return kind, value.isoformat(), value.fold, value.tzinfo and zones.identity(value.tzinfo)
    elif (pandas := sys.modules.get("pandas")) and kind in (pandas.Timedelta, pandas.Timestamp):
        zone = getattr(value, "tzinfo", None)
        return kind, _spelling(value.asm8, 0), zone and zones.identity(zone)
    raise _NoSpellingError


def parsed_once(parse: Function) -> Function:
    """Cache a function of a user's arguments, if all are plain values. Pass them by position."""

    @functools.wraps(parse)
    def call(*arguments: Any) -> Any:
        try:
            key = parse, _spelling(arguments, 3)
        except _NoSpellingError:
            return cast(Callable[..., Any], parse)(*arguments)
        # The entry holds the arguments, so no other zone can take the address of one in its key.
        return (_caches.find(key) or _caches.keep(key, (parse(*arguments), arguments)))[0]

    return cast(Function, call)
