"""Time zones as settings and in columns, against Python's own clocks."""

import datetime as dt
import io
import zoneinfo

import dask.array as da
import dateutil.tz
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pytest

import sinpe_fast as sp
from sinpe_fast._columns import reading, zones
from support import assert_same_bits, split_finely

BERLIN = zoneinfo.ZoneInfo("Europe/Berlin")
EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
HOUR = dt.timedelta(hours=1)


class CountingZone(dt.tzinfo):
    """Berlin's clock, which counts how often it is asked."""

    calls = 0

    def fromutc(self, moment):
        self.calls += 1
        return moment.replace(tzinfo=dt.UTC).astimezone(BERLIN)


class MisreportingZone(dt.tzinfo):
    """Its clock is UTC's but its offset is not, as dateutil 2 has it in Dublin's repeated hour."""

    def fromutc(self, moment):
        return moment

    def utcoffset(self, moment):
        return HOUR


def instants(seconds, zone="UTC"):
    return pa.array(seconds, pa.timestamp("s", zone))


def test_a_reader_turns_offsets_into_utc():
    text = b"when\n2024-03-30 06:00:00+01:00\n2024-03-31 06:00:00+02:00\n"
    for table in (pl.read_csv(text, try_parse_dates=True), pyarrow.csv.read_csv(io.BytesIO(text))):
        assert sp.periodic(table["when"], "day", tz="Europe/Berlin").tolist() == [[1, 0]] * 2


def test_tz_overrides_whatever_zone_the_values_carry():
    stamp = pd.Timestamp("2025-01-06 11:00", tz="UTC")
    for zone in ("UTC", "America/New_York", "Asia/Kolkata"):
        local = stamp.tz_convert(zone)
        for values in ([local], [local.to_pydatetime()], pd.Series([local]), pa.array([local])):
            assert sp.periodic(values, "day", tz="America/New_York").tolist() == [[1, 0]]


@pytest.mark.parametrize("day", ["1D", "24h", "1440min", 24 * HOUR, np.timedelta64(1, "D")])
def test_tz_is_refused_beside_a_duration_of_one_day(day):
    for periods in (day, [day, "year"], ["week", day]):
        with pytest.raises(ValueError, match="tz is 'Asia/Tokyo'.*pass 'day' in its place"):
            sp.periodic(instants([0]), periods, tz="Asia/Tokyo")


def test_tz_needs_a_period_that_could_use_it():
    six = instants([5 * 3600])
    with pytest.raises(ValueError, match="12h follows no wall clock.*leave tz out"):
        sp.periodic(six, ["12h", "7D"], tz=BERLIN)
    assert sp.periodic(six, ["day", "20h"], tz=BERLIN).tolist() == [[1, 0, 1, 0]]
    assert sp.periodic(six, ["day", "20h"], harmonics=[0, 1], tz=BERLIN).tolist() == [[1, 0]]


@pytest.mark.parametrize("unit", ["D", "h", "7m", "s", "300ms", "us", "ns"])
def test_dates_without_a_zone_can_be_utc(unit):
    stamps = np.array(["2024-03-30T05", "2024-03-31T04", "NaT"], "M8[s]").astype(f"M8[{unit}]")
    local = [
        t and t.replace(tzinfo=dt.UTC).astimezone(BERLIN) for t in stamps.astype("M8[us]").tolist()
    ]
    settings = {"periods": ["day", "month"], "missing": "zero"}
    expected = sp.periodic([t and t.replace(tzinfo=None) for t in local], **settings)
    for values in (stamps, list(stamps), local, da.from_array(stamps, 2)):
        found = sp.periodic(values, tz="Europe/Berlin", assume_utc=True, **settings)
        assert_same_bits(np.asarray(found), expected)
    assert_same_bits(sp.periodic(local, assume_utc=True, **settings), expected)
    assert_same_bits(
        sp.periodic(stamps, assume_utc=True, **settings), sp.periodic(stamps, **settings)
    )
    with pytest.raises(ValueError, match="if they are UTC, pass assume_utc=True"):
        sp.periodic(stamps, tz="Europe/Berlin", **settings)


@pytest.mark.parametrize("origin", ["2024-01-01", "2024-01-01T01:00+01:00"])
def test_an_origin_without_a_zone_is_then_utc_too(origin):
    for stamp in (dt.datetime(2024, 1, 1, 6), dt.datetime(2024, 1, 1, 7, tzinfo=BERLIN)):
        assert sp.periodic(stamp, "1D", origin=origin, assume_utc=True).tolist() == [1, 0]


@pytest.mark.parametrize("dtype", ["M8[D]", "M8[fs]"])
def test_dates_that_cannot_take_an_offset(dtype):
    with pytest.raises(ValueError, match="cannot count an offset"):
        sp.periodic(np.array([2**62], dtype), "day", tz="+01:00", assume_utc=True)


@pytest.mark.parametrize("zone", ["Europe/Berlin", dateutil.tz.gettz("Europe/Berlin")])
def test_a_named_zone_has_summer_time_in_2040(zone):
    """pandas 2 takes a name from pytz. The rules of pytz and dateutil end with 2037."""
    instant = dt.datetime(2040, 7, 1, 6, tzinfo=BERLIN).astimezone(dt.UTC)
    local = pd.Series([instant]).dt.tz_convert(zone)
    objects = local.tolist(), local.astype(object), [local[0].to_pydatetime()]
    for values in (local, local.astype("category"), pd.Index(local), *objects):
        assert sp.periodic(values, "day").tolist() == [[1, 0]]
    assert sp.periodic([instant], "day", tz=local.dt.tz).tolist() == [[1, 0]]


@pytest.mark.parametrize(
    "zone",
    ["+01:00", "+0100", "+01", "UTC+01:00", "GMT+01:00", "Etc/GMT-1", HOUR, dt.timezone(HOUR)],
)
def test_an_offset_in_any_form(zone):
    assert sp.periodic(instants([5 * 3600]), "day", tz=zone).tolist() == [[1, 0]]
    if isinstance(zone, str):
        assert sp.periodic(instants([5 * 3600], zone), "day").tolist() == [[1, 0]]


@pytest.mark.parametrize(
    "zone",
    ["Europe/Berlin", "Europe/Dublin", "Pacific/Apia", "Africa/Casablanca", "America/Sao_Paulo"],
)
def test_unsorted_dates_over_all_years(zone):
    random = np.random.default_rng(0)
    seconds = np.r_[
        random.integers(-62_135_000_000, 253_402_000_000, 300),
        random.integers(1_290_000_000, 1_340_000_000, 20_000) // 1800 * 1800,
    ]
    seconds = random.permutation(np.r_[seconds, seconds - 1])
    clock = zoneinfo.ZoneInfo(zone)
    wall = [
        (EPOCH + dt.timedelta(0, s)).astimezone(clock).replace(tzinfo=None)
        for s in seconds.tolist()
    ]
    expected = sp.periodic(np.array(wall, "M8[s]"), "week", dtype="float64")
    with split_finely(2, 1 << 16):
        assert_same_bits(sp.periodic(instants(seconds), "week", tz=zone, dtype="float64"), expected)


def test_a_zone_is_asked_once_for_each_day_even_beside_the_year_9999():
    seconds = np.random.default_rng(0).integers(0, 1000 * 86400, 1_000_000) + 1_600_000_000
    seconds[500] = 253_402_214_400  # 9999-12-31
    zone = CountingZone()
    found = sp.periodic(instants(seconds), "day", tz=zone, threads=1)
    assert_same_bits(found, sp.periodic(instants(seconds, "Europe/Berlin"), "day"))
    assert (calls := zone.calls) < 2200
    sp.periodic(instants(seconds[:2000]), "day", tz=zone)
    assert zone.calls == calls


def test_dublin_whose_summer_time_is_negative():
    utc = pd.date_range("2023-10-29", periods=3, freq="h", tz="UTC")
    dublin = dateutil.tz.gettz("Europe/Dublin")
    expected, local = sp.periodic([1, 1, 2], 24), utc.tz_convert(dublin)
    assert_same_bits(sp.periodic(utc, "day", tz=dublin), expected)
    assert_same_bits(sp.periodic(utc[1:], "day", tz=MisreportingZone()), expected[1:])
    for values in (local, local.tolist(), [t.astimezone(dublin) for t in utc.to_pydatetime()]):
        assert_same_bits(sp.periodic(values, "day"), expected)


@pytest.mark.parametrize(
    ("name", "forms"),
    [
        ("Europe/Berlin", ["Europe/Berlin", BERLIN, dateutil.tz.gettz("Europe/Berlin")]),
        (
            "UTC",
            ["UTC", "Etc/UTC", "+00:00", dt.UTC, dateutil.tz.UTC, dateutil.tz.gettz("Etc/UTC")],
        ),
        ("+01:00", ["+01:00", dt.timezone(HOUR, "CET"), dateutil.tz.tzoffset(None, 3600)]),
    ],
)
def test_a_zone_has_one_name(name, forms):
    for zone in forms:
        local = pd.Series(pd.date_range("2024-01-01", periods=2, freq="180D", tz=zone))
        for values in (local, local.tolist(), [local], pa.array(local), pl.from_pandas(local)):
            assert zones.names(reading.read("values", values).zone) == (name,)


def test_other_names():
    mixed = [EPOCH, EPOCH.astimezone(BERLIN)]
    for values in (mixed, [pd.Series(mixed, dtype=object)]):
        assert zones.names(reading.read("values", values).zone) == ("Europe/Berlin", "UTC")
    assert zones.names(None) == ()
    assert [zones.name(z) for z in ("Mars/Olympus", CountingZone())] == [
        "Mars/Olympus",
        "CountingZone",
    ]
