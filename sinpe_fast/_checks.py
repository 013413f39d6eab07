"""Checks of scalar arguments. Each error names the argument, the value and the cure."""

import math
import operator
from collections.abc import Collection
from typing import Any

import numpy as np


def is_scalar(value: Any) -> bool:
    return isinstance(value, str) or not getattr(value, "ndim", hasattr(value, "__len__"))


def integer(name: str, value: Any) -> int:
    if type(value) is int:
        return value
    if not isinstance(value, bool | np.bool_):
        try:
            return operator.index(value)
        except TypeError:
            pass
    raise TypeError(f"{name} must be an integer, got {value!r}")


def size(name: str, value: Any, least: int = 0) -> int:
    number = value if type(value) is int else integer(name, value)
    if number < least:
        raise ValueError(f"{name} must be at least {least}, got {number}")
    return number


def sizes(name: str, values: Any, least: int = 0) -> tuple[int, ...]:
    """Return a sequence of sizes as a tuple; a lone size stands for a sequence of one."""
    try:
        items = tuple(values)
    except TypeError:
        return (size(name, values, least),)
    return tuple(size(f"{name}[{i}]", item, least) for i, item in enumerate(items))


def real(name: str, value: Any) -> float:
    if type(value) is float and math.isfinite(value):
        return value
    is_number = hasattr(value, "__float__") and getattr(value, "ndim", 0) == 0
    if not is_number or isinstance(value, bool | np.bool_ | np.complexfloating | str | bytes):
        raise TypeError(f"{name} must be a real number, got {value!r}")
    try:
        number = float(value)
    except OverflowError:
        number = math.inf
    if not math.isfinite(number):
        raise ValueError(f"{name} must be finite, got {value!r}")
    return number


def positive(name: str, value: Any) -> float:
    number = real(name, value)
    if number <= 0:
        raise ValueError(f"{name} must be positive and finite, got {value!r}")
    return number


def flag(name: str, value: Any) -> bool:
    if value is True or value is False:
        return value
    if isinstance(value, np.bool_):
        return bool(value)
    raise TypeError(f"{name} must be True or False, got {value!r}")


def alternatives(value: Any, known: Collection[str]) -> str:
    """Return the end of a message about an unknown name: the nearest one, then all."""
    import difflib

    nearest = difflib.get_close_matches(str(value).lower(), known, n=1)
    return f"{f'; did you mean {nearest[0]!r}?' if nearest else '.'} Known: {', '.join(known)}"


def choice(name: str, value: Any, known: Collection[str]) -> str:
    if isinstance(value, str) and value in known:
        return value
    raise ValueError(f"unknown {name} {value!r}{alternatives(value, known)}")
