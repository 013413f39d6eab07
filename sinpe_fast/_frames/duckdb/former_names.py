"""The digests in the names that views of format 4 call: `sinpe_fast_<digest>_<number>`.

One hashed the repr of a call. So here a call is written out in the other ways in which it could
have been made for the same values, and a digest that matches is no guess.
"""

import contextlib
import datetime
import hashlib
import itertools
import sys
import zoneinfo
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..._columns import zones
from ..._features.periodic import PeriodicSettings
from ..core import Feature
from .functions import Step

_BACKENDS = None, "auto", "cython", "numba", "numpy"
_THREADS = None, *range(1, 257)
_LIBRARIES_OF_ZONES = "datetime", "zoneinfo", "pytz", "dateutil"

Execution = tuple[object, object]  # the backend and the threads, as they were given


def _digests(step: Step, executions: list[Execution], **reprs: str) -> Iterator[str]:
    """Hash the call with these reprs in place of its feature's own arguments."""
    feature, dtype = step.feature, step.request.keywords["dtype"]
    reprs = {key: repr(value) for key, value in feature._arguments.items()} | reprs
    name = type(feature).__name__
    arguments = ", ".join(f"{key}={text}" for key, text in reprs.items())
    start = hashlib.sha256(f"({name}({arguments}), {{'dtype': '{dtype}'".encode())
    for backend, threads in executions:
        end = f", 'backend': {backend!r}, 'threads': {threads!r}}}, {step.takes_digits})"
        (whole := start.copy()).update(end.encode())
        yield whole.hexdigest()[:16]


def _execution(step: Step) -> Execution:
    return step.request.keywords["backend"], step.request.keywords["threads"]


def own_digest(step: Step) -> str:
    return next(_digests(step, [_execution(step)]))


def prints_in_full(value: Any) -> bool:
    """Return whether its repr tells a feature, or an argument of one, from every other."""
    if isinstance(value, Feature):
        return all(map(prints_in_full, value._arguments.values()))
    if isinstance(value, list | tuple):
        return all(map(prints_in_full, value))
    if isinstance(value, datetime.tzinfo):
        return type(value).__module__.partition(".")[0] in _LIBRARIES_OF_ZONES
    if hasattr(value, "dtype") and not isinstance(value, np.generic):  # arrays round and abridge
        return "float" not in str(value.dtype).lower() and "..." not in repr(value)
    return True


def _same_zone(zone: datetime.tzinfo) -> list[str]:
    """dateutil prints the path of its file, and pytz the offset of some season."""
    key = str(zones.name(zone))
    reprs = [repr(zone), repr(key), f"zoneinfo.ZoneInfo(key={key!r})"]
    if isinstance(zone, zoneinfo.ZoneInfo):
        folders = "", "/usr/share/zoneinfo/", *(f"{path}/" for path in zoneinfo.TZPATH)
        reprs += [f"tzfile({folder + key!r})" for folder in folders]
    if pytz := sys.modules.get("pytz"):
        with contextlib.suppress(KeyError):
            local, today = pytz.timezone(key), datetime.datetime.now()
            seasons = (local.localize(today.replace(month=month, day=15)) for month in (1, 7))
            reprs += [repr(local), *(repr(season.tzinfo) for season in seasons)]
    return reprs


def all_digests(step: Step) -> Iterator[str]:
    """Yield the call's digest for each backend, count of threads and spelling of its zone."""
    executions = [_execution(step), *itertools.product(_BACKENDS, _THREADS)]
    yield from _digests(step, executions)
    settings = step.feature._settings
    if isinstance(settings, PeriodicSettings) and settings.tz is not None:
        for text in set(_same_zone(settings.tz)):
            yield from _digests(step, executions, tz=text)
