"""Time zones: reading one from a setting or a column, and naming it."""

import contextlib
import datetime
import re
from collections.abc import Hashable
from typing import Any, NamedTuple, TypeAlias

from .. import _caches
from .._backends.contract import Array
from .._inputs.checks import brief

# "UTC+1" is left out, since it lies east of Greenwich in Java and west of it in POSIX.
_OFFSET = re.compile(r"[+-]\d\d([0-5]\d)?|(UTC|GMT)?[+-]\d\d(:[0-5]\d){1,2}", re.ASCII)
_LIBRARIES = "datetime", "zoneinfo", "pytz", "dateutil"


class OwnOffsets(NamedTuple):
    """The zone of a column of objects, each of which brings its own offset from UTC."""

    ticks: Array
    names: tuple[str, ...]  # of the zones that occur


Zone: TypeAlias = datetime.tzinfo | str | OwnOffsets


def find(text: str) -> datetime.tzinfo | None:
    """Return the zone that a name or an offset stands for, if there is one."""
    import zoneinfo

    if text in ("UTC", "Z"):
        return datetime.UTC
    with contextlib.suppress(KeyError, OSError, ValueError):
        if _OFFSET.fullmatch(text):
            return datetime.time.fromisoformat(f"00:00{text.lstrip('UTCGM')}").tzinfo
        zone = zoneinfo.ZoneInfo(text)
        return zone if (fixed := zone.utcoffset(None)) is None else datetime.timezone(fixed)
    return None


def standard(zone: datetime.tzinfo) -> datetime.tzinfo:
    """Return zoneinfo's zone for a named one of pytz or dateutil, whose rules end with 2037."""
    is_other = type(zone).__module__.partition(".")[0] in ("pytz", "dateutil")
    return (find(key) or zone) if is_other and (key := _key(zone)) else zone


def parse(name: str, zone: Any) -> datetime.tzinfo:
    """Return the zone that a name, an offset or a tzinfo stands for."""
    if isinstance(zone, datetime.tzinfo):
        return standard(zone)
    if isinstance(zone, datetime.timedelta):
        if abs(zone) >= datetime.timedelta(1) or zone % datetime.timedelta(seconds=1):
            raise ValueError(f"{name} is {brief(zone)}; pass whole seconds, and less than a day")
        return datetime.timezone(datetime.timedelta(seconds=zone.total_seconds()))
    cure = "a name such as 'Europe/Berlin' or an offset such as '+01:00'"
    if not isinstance(zone, str):
        raise TypeError(f"{name} is {brief(zone)}; pass a tzinfo, a timedelta, {cure}")
    if found := find(zone):
        return found
    if not find("Europe/Berlin"):
        raise ValueError(f"{name} is {brief(zone)}, but no zones are installed; pip install tzdata")
    raise ValueError(f"{name} is {brief(zone)}, which is not a known time zone; use {cure}")


def identity(zone: Zone | None) -> Hashable:
    """Return a key for a zone. It may be an address, so whatever it finds must hold the zone."""
    if zone is None or type(zone) is str or type(zone) is datetime.timezone:
        return zone
    return OwnOffsets if isinstance(zone, OwnOffsets) else id(zone)  # dateutil's have no hash


def _key(zone: Any) -> str | None:
    """Return a tzinfo's name in the tz database, from where zoneinfo, pytz or dateutil keeps it."""
    for attribute in ("key", "zone", "_filename"):
        if isinstance(text := getattr(zone, attribute, None), str):
            return text.replace("\\", "/").rpartition("zoneinfo/")[2]
    return None


def name(zone: datetime.tzinfo | str) -> str:
    """Return a name that is the same whichever library holds the zone. No zone is refused."""
    if key := zone if isinstance(zone, str) else _key(zone):
        zone = find(key) or key
    if isinstance(zone, str):
        return zone
    if type(zone).__module__.partition(".")[0] not in _LIBRARIES:
        # Its repr may hold an address, and utcoffset(None) need not mean that the offset is fixed.
        return type(zone).__name__ if type(zone).__repr__ is object.__repr__ else repr(zone)
    fixed = zone.utcoffset(None)
    if fixed is None:
        return key or repr(zone)
    return datetime.timezone(fixed).tzname(None).removeprefix("UTC") or "UTC"


def distinct_names(zones: list[Any]) -> tuple[str, ...]:
    distinct = {id(zone): zone for zone in zones}  # dateutil's cannot be hashed
    return tuple(sorted({own for zone in distinct.values() for own in names(zone)}))


def names(zone: Zone | None) -> tuple[str, ...]:
    """Return the names of the zones that a column's dates have."""
    if zone is None:
        return ()
    if isinstance(zone, OwnOffsets):
        return zone.names
    key = names, identity(zone)
    return ((_caches.find(key) or _caches.keep(key, (name(zone), zone)))[0],)


def is_offset(name: str) -> bool:
    """Return whether a zone's name is that of a fixed offset other than UTC."""
    return name.startswith(("+", "-"))
