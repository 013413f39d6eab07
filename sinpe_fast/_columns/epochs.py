"""Read numbers that count a unit from 1970-01-01 in UTC as the instants that they stand for."""

import math
from fractions import Fraction
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from .._backends.arithmetic import product_error
from .._backends.contract import Array
from .._inputs import arrays, checks
from .times import DATES, NAT, NUMBERS, SECONDS
from .values import Column

Epoch: TypeAlias = Literal["D", "s", "ms", "us", "ns"]
UNITS = get_args(Epoch)
#: What to do with numbers that stand for dates.
HINT = (
    "If they are Unix times, give their unit as epoch='D', 's', 'ms', 'us' or 'ns'. Digits such as "
    "20050101 are no count, and must be parsed as dates instead"
)

_MICROSECONDS = {unit: SECONDS[unit] / SECONDS["us"] for unit in UNITS}
#: A real of this size or more has too many microseconds, or nanoseconds, for 64 bits.
_MOST_REAL = {unit: 9.2e18 / max(1, int(length)) for unit, length in _MICROSECONDS.items()}


def parse(epoch: Any) -> str | None:
    return None if epoch is None else checks.choice("epoch", epoch, UNITS)


def _nearest_microseconds(reals: Array, epoch: str) -> Array:
    """Round exactly, with ties to even. One product in doubles would round twice."""
    if epoch == "ns":
        rest = np.fmod(reals, 1000)
        nearer_zero = (reals.astype(np.int64) - rest.astype(np.int64)) // 1000
        is_further = (np.abs(rest) > 500) | ((np.abs(rest) == 500) & (nearer_zero % 2 == 1))
        rounded: Array = nearer_zero + np.where(is_further, np.sign(rest), 0).astype(np.int64)
        return rounded
    whole, length = np.rint(reals), int(_MICROSECONDS[epoch])
    part = reals - whole
    nearest = np.rint(product := part * length)
    if (is_tie := np.abs(product - nearest) == 0.5).any():
        error = product_error(part, float(length), product)
        nearest = np.where(is_tie & (error != 0), product + np.copysign(0.5, error), nearest)
    ticks: Array = whole.astype(np.int64) * length + nearest.astype(np.int64)
    return ticks


def _of_objects(counts: Array, epoch: str) -> tuple[Array, str]:
    """Return the ticks of Python's numbers, and their unit. Whole numbers are not rounded."""
    exact = [Fraction(2**63 if abs(count) == math.inf else count) for count in counts]
    unit = epoch if epoch == "ns" or all(count.denominator == 1 for count in exact) else "us"
    own, length = _MICROSECONDS[epoch], _MICROSECONDS[unit]
    microseconds = (
        count * own if count.denominator == 1 else round(count * own) for count in exact
    )
    return np.array([count // length for count in microseconds], object), unit


def as_instants(name: str, column: Column, epoch: str | None) -> Column:
    """Return a column of numbers as dates in UTC. Without `epoch`, return it as it is."""
    if epoch is None or column.kind is None:
        return column
    given = column.values
    if column.kind != NUMBERS:
        if given.size and column.missing().all():  # nulls have whatever dtype they were given
            return column.as_nulls()
        raise TypeError(
            f"epoch is {epoch!r}, but {name} holds {column.kind}, and no numbers; leave epoch out"
        )
    if given.dtype.kind == "i":  # the least is NaT, as it is among dates
        ticks = given.astype(np.int64, copy=False)
        nulls = None if column.nulls is None else column.nulls | (ticks == NAT)
        return Column(DATES, ticks.view(f"M8[{epoch}]"), nulls, "UTC")

    def check(is_far: Array) -> None:
        if is_far.any():
            where = arrays.element_name(name, given.shape, index := int(is_far.argmax()))
            raise ValueError(
                f"{where} is {checks.brief(given.item(index))}, which with epoch={epoch!r} is too "
                "far from 1970 to be a date; check the value and its unit"
            )

    absent = column.missing()
    counts, unit = np.where(absent, 0, given).ravel(), epoch
    if given.dtype.kind == "f":
        counts = counts.astype(np.float64, copy=False)
        check(np.abs(counts) >= _MOST_REAL[epoch])
        counts, unit = _nearest_microseconds(counts, epoch), "us"
    else:
        if given.dtype.kind == "O":
            counts, unit = _of_objects(counts, epoch)
        check(np.abs(counts) >= np.uint64(2**63))
    dates = counts.astype(np.int64, copy=False).view(f"M8[{unit}]").reshape(given.shape)
    return Column(DATES, dates, absent, "UTC")
