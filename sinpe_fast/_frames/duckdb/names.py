"""The name of a feature's function. Stored views hold it, so no release may change it.

It follows from the values that the feature gives, and not from how a call spells or runs it.
"""

import datetime
import hashlib
import zoneinfo

import numpy as np

from ..._columns import clocks, times, zones
from ..._features.kinds import FeatureSettings
from ..._features.periodic import PeriodicSettings
from .functions import Step

_FIRST_HOUR, _HOURS = 365 * 24, 36525 * 24  # a century from 1971; some zones fail before that


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _zone(zone: datetime.tzinfo) -> object:
    """A zone without a name is known by its offsets, since its repr may vary or say too little."""
    if isinstance(zone, zoneinfo.ZoneInfo | datetime.timezone):
        fixed = zone.utcoffset(None)
        if fixed is not None:
            return [(0, fixed // datetime.timedelta(seconds=1))]
        if key := getattr(zone, "key", None):
            return key
    seconds = 3600 * np.arange(_FIRST_HOUR, _FIRST_HOUR + _HOURS, dtype=np.int64)
    clock = clocks.Clock.of("tz", zone, np.dtype("M8[s]"))
    try:
        offsets = np.atleast_1d(clock.each(seconds))
    except (LookupError, OverflowError, ValueError):  # it knows only some years
        return zones.name(zone)
    changes = [0, *(np.flatnonzero(np.diff(offsets)) + 1).tolist()]
    return [(hour, int(offsets[hour])) for hour in changes]


def _origin(origin: object) -> str:
    time = times.as_time("origin", origin)
    return f"{time.seconds} s of {time.kind}" if time else str(origin)


def _meaning(settings: FeatureSettings) -> tuple[object, ...]:
    """Return plain values only, whose repr is the same in every version of every library."""
    shared = settings.missing.filler, _origin(settings.origin)
    if isinstance(settings, PeriodicSettings):
        periods = [
            (period.label if period.is_time else str(period.length), int(period.harmonics))
            for period in settings.periods
        ]
        zone = None if settings.tz is None else _zone(settings.tz)
        return "periodic", *shared, periods, zone, settings.assume_utc
    c = settings.convention
    waves = c.frequencies or (float(c.base), float(c.freq_shift), "ladder")
    convention = waves, float(c.scale), str(c.layout), str(c.odd)
    return "sinusoidal", *shared, settings.width, str(settings.unit), convention


def of_function(step: Step) -> str:
    feature, dtype = step.feature, step.request.keywords["dtype"]
    # The column counts because errors name it.
    form: tuple[object, ...] = str(feature.column), feature._is_vector, dtype, step.takes_digits
    # What later releases have added counts only where it is set.
    form += ("lists",) if step.takes_lists else ()
    form += ("epoch", str(epoch)) if (epoch := feature._settings.epoch) else ()
    text = ascii((form, _meaning(feature._settings)))
    return f"sinpe_fast_{hashlib.sha256(text.encode()).hexdigest()[:24]}"
