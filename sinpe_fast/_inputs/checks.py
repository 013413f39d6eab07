"""Checks of scalar arguments. Each error names the argument, the value and the cure."""

import itertools
import math
import operator
import reprlib
import sys
from collections.abc import Collection
from typing import Any

import numpy as np

from .._interop import tensors

# Limits, far above real use, on the sizes that cost time before any result is written.
MOST_WIDTH = 1 << 20  # channels of an encoding, and heads
MOST_AXES = 1 << 16  # coordinates of a point
MOST_ARRAY_AXES = 64 if int(np.__version__.partition(".")[0]) > 1 else 32  # NumPy's own


class _Brief(reprlib.Repr):
    def repr_int(self, x: int, level: int) -> str:
        # Python refuses to print the longest integers.
        return super().repr_int(x, level) if x.bit_length() < 4096 else f"~2**{x.bit_length()}"


def brief(value: object) -> str:
    """Return a value's repr, cut short enough for a message."""
    printer = _Brief()
    printer.maxlevel, printer.maxlong, printer.maxstring, printer.maxother = 2, 72, 72, 72
    return printer.repr(value)


def refuse_masked(name: str, value: object) -> None:
    if type(value) is not np.ndarray and isinstance(value, np.ndarray) and np.ma.is_masked(value):
        raise ValueError(f"{name} has masked elements; fill them first, with {name}.filled(...)")


def _refuse_hidden(name: str, value: Any, is_dim: bool = False) -> None:
    """Refuse a scalar whose conversion would drop a mask, a derivative or a trace."""
    refuse_masked(name, value)
    tensors.check_setting(name, value, is_dim)


def is_scalar(value: Any) -> bool:
    return isinstance(value, str) or not getattr(value, "ndim", hasattr(value, "__len__"))


def integer(name: str, value: Any, *, is_dim: bool = False) -> int:
    if type(value) is int:
        return value
    _refuse_hidden(name, value, is_dim)
    if not isinstance(value, bool | np.bool_):
        try:
            return operator.index(value)
        except (TypeError, RuntimeError):  # torch raises RuntimeError
            pass
    raise TypeError(f"{name} must be an integer, got {brief(value)}")


def size(name: str, value: Any, least: int = 0, *, is_dim: bool = False) -> int:
    number = integer(name, value, is_dim=is_dim)
    if number < least:
        raise ValueError(f"{name} must be at least {least}, got {brief(number)}")
    return number


def past_limit(name: str, number: int, most: int = MOST_WIDTH) -> str:
    return f"{name} is {brief(number)}, past the limit of {most}"


def width(
    name: str, value: Any, least: int = 0, most: int = MOST_WIDTH, *, is_dim: bool = False
) -> int:
    if (number := size(name, value, least, is_dim=is_dim)) > most:
        raise ValueError(f"{past_limit(name, number, most)}; use a smaller one")
    return number


def array_axes(name: str, count: int) -> None:
    width(f"the number of axes of {name}", count, most=MOST_ARRAY_AXES)


def sizes(name: str, values: Any, least: int = 0) -> tuple[int, ...]:
    """Return a size for each axis as a tuple; a lone size stands for a sequence of one."""
    if isinstance(values, set | frozenset):
        raise TypeError(f"{name} is the set {brief(values)}, which has no order; pass a list")
    try:
        items = tuple(itertools.islice(values, MOST_AXES + 1))
    except TypeError:
        return (size(name, values, least),)
    if len(items) > MOST_AXES:
        raise ValueError(f"{name} has more than the limit of {MOST_AXES} axes; pass fewer")
    return tuple(size(f"{name}[{i}]", item, least) for i, item in enumerate(items))


def real(name: str, value: Any) -> float:
    if type(value) is float and abs(value) <= sys.float_info.max:  # Dynamo can follow this test
        return value
    _refuse_hidden(name, value)
    is_number = hasattr(value, "__float__") and getattr(value, "ndim", 0) == 0
    if not is_number or isinstance(value, bool | np.bool_ | np.complexfloating | str | bytes):
        raise TypeError(f"{name} must be a real number, got {brief(value)}")
    try:
        number = float(value)
    except OverflowError:
        number = math.inf
    except RuntimeError:  # a tensor that holds no value
        raise TypeError(f"{name} must be a real number, got {brief(value)}") from None
    if not math.isfinite(number):
        raise ValueError(f"{name} must be finite, got {brief(value)}")
    return number


def positive(name: str, value: Any) -> float:
    number = real(name, value)
    if number <= 0:
        raise ValueError(f"{name} must be positive and finite, got {brief(value)}")
    return number


def flag(name: str, value: Any) -> bool:
    if value is True or value is False:
        return value
    if isinstance(value, np.bool_):
        return bool(value)
    raise TypeError(f"{name} must be True or False, got {brief(value)}")


def alternatives(value: object, known: Collection[str]) -> str:
    """Return the end of a message about an unknown name: the nearest one, then all."""
    import difflib

    text = value[:99] if isinstance(value, str) else brief(value)
    nearest = difflib.get_close_matches(text.lower(), known, n=1)
    return f"{f'; did you mean {nearest[0]!r}?' if nearest else '.'} Known: {', '.join(known)}"


def choice(name: str, value: Any, known: Collection[str]) -> str:
    if isinstance(value, str) and value in known:
        return value
    raise ValueError(f"unknown {name} {brief(value)}{alternatives(value, known)}")
