"""Keep a fitted encoder on the wall clock that it saw in `fit`."""

from typing import TypeAlias

from .._columns import zones
from .._columns.values import Column

#: The name of a column's zone, the names of its zones if its dates had several, or None.
Fitted: TypeAlias = str | tuple[str, ...] | None

_UNLISTED = "mixed offsets"  # what formats 3 and 4 stored in place of several names


def seen(column: Column) -> Fitted:
    names = zones.names(column.zone)
    return names[0] if len(names) == 1 else names or None


def as_in_fit(name: str, column: Column, fitted: Fitted) -> Column:
    """Return the column in the zone of `fit`, or refuse it if `fit` showed no one clock."""
    found = zones.names(column.zone)
    known = (fitted,) if isinstance(fitted, str) else fitted
    if known is None or set(found) <= set(known):
        return column
    # An offset may be one season of a zone, so we cannot tell which clock another one is on.
    if len(known) == 1 and not zones.is_offset(known[0]) and (zone := zones.find(known[0])):
        return column._replace(zone=zone)
    if fitted == _UNLISTED and (len(found) > 1 or zones.is_offset(found[0])):
        return column
    if column.missing().all():  # a batch of nulls has whatever zone it was given
        return column
    new = next(zone for zone in found if zone not in known)
    raise ValueError(
        f"{name} has the time zone {new}, but had {' and '.join(known)} in fit, which does not "
        "say what wall clock to follow; name one, as in tz='Europe/Berlin'. To keep each date on "
        "its own clock, drop the zones in fit and in transform"
    )
