"""Warn of a named period whose features are the same in every row, though the data varies."""

import dataclasses
import warnings

import numpy as np

from .._columns import zones
from .._columns.values import Column
from .._features import periods
from .._features.periodic import PeriodicSettings
from .._inputs.execution import Execution

#: For each period, the longer ones that a user may have meant, with the likeliest first.
_LONGER = {
    "minute": ("hour", "day", "week", "year"),
    "hour": ("day", "week", "year"),
    "day": ("week", "year"),
    "week": ("year",),
    "month": ("year",),
    "quarter": ("year",),
    "year": (),
}
_FIRST_ROWS = 64  # which show that most data varies


def _rows(column: Column, rows: slice) -> Column:
    kind, values, nulls, zone = column
    if isinstance(zone, zones.OwnOffsets):
        zone = zone._replace(ticks=zone.ticks[rows])
    return Column(kind, values[rows], None if nulls is None else nulls[rows], zone)


def _varies(settings: PeriodicSettings, period: str, column: Column, execution: Execution) -> bool:
    alone = dataclasses.replace(settings, periods=periods.parse(period, 1), origin=None)
    for part in (_rows(column, slice(_FIRST_ROWS)), column):
        checked = alone.prepare("X", part)
        checked.fill(features := np.empty((len(part.values), 2)), execution)
        present = features if (absent := checked.absent) is None else features[~absent]
        if (present != present[:1]).any():
            return True
    return False


def _cure(settings: PeriodicSettings, period: str, column: Column, execution: Execution) -> str:
    given = [own.label for own in settings.periods if own.harmonics]
    for longer in _LONGER[period]:
        try:
            if not _varies(settings, longer, column, execution):
                continue
        except TypeError:  # as for a year, in which no duration lies
            break
        if longer in given:
            return f"{longer!r} already tells the rows apart, so leave {period!r} out"
        return f"for the {period} of the {longer}, pass {longer!r}"
    return f"leave {period!r} out, or pass a longer duration"


def warn(settings: PeriodicSettings, name: str, column: Column, execution: Execution) -> None:
    """`column` has passed the checks of `settings`."""
    named = [own.label for own in settings.periods if own.is_named and own.harmonics]
    present = column.values[~column.missing()] if named else column.values[:0]
    if not (present != present[:1]).any():
        return
    for period in named:
        if not _varies(settings, period, column, execution):
            warnings.warn(
                f"{name} varies, but all its values lie at the same point of their {period}, so "
                f"the features of the period {period!r} are constant. A period is the cycle that "
                f"repeats: {_cure(settings, period, column, execution)}",
                UserWarning,
                stacklevel=4,  # past `fit` and its wrapper
            )
