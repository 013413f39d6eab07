"""A plan changes no bit and no refusal, however many calls have used it."""

import dataclasses
import datetime
import pickle
import zoneinfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import sinpe_fast as sp
from sinpe_fast import _caches, frames
from sinpe_fast._features import periods
from sinpe_fast._features.periodic import PeriodicSettings
from sinpe_fast._frames.core import Request
from support import assert_same_bits

PERIODS = ["day", "week", "month", "year", "90min"]
REQUEST = Request.parse([], None, None, None)
HOLDERS = {
    "Arrow": lambda array: array,
    "chunks": lambda array: pa.chunked_array([array[:3], array[3:]]),
    "Polars": pl.Series,
    "pandas": lambda array: array.to_pandas(),
}


def around_changes(unit):
    """Return each quarter of an hour, and the tick before it, around two changes of the clocks."""
    days = np.array(["1969-12-31", "2024-03-30", "2024-10-26"], f"M8[{unit}]")
    stamps = (days[:, None] + np.arange(200) * np.timedelta64(15, "m")).ravel()
    return np.concatenate([stamps, stamps - np.timedelta64(1, unit)])


@pytest.mark.parametrize("holder", HOLDERS)
@pytest.mark.parametrize("unit", ["ms", "us", "ns"])
@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/St_Johns", "Etc/GMT+5"])
def test_warm_batches_follow_the_wall_clock(holder, unit, zone):
    stamps = around_changes(unit)
    absent = np.arange(len(stamps)) % 7 == 5
    wall = pd.DatetimeIndex(stamps, tz="UTC").tz_convert(zone).tz_localize(None).to_numpy()
    parts = [
        sp.periodic(wall, PERIODS[:-1], harmonics=2),
        sp.periodic(stamps, "90min", harmonics=2),
    ]
    expected = np.where(absent[:, None], np.float32(0), np.hstack(parts))
    array = pa.array(stamps, pa.timestamp(unit, zone), mask=absent)
    _caches.clear()
    for into in (None, "vector", None):
        feature = frames.Periodic("t", PERIODS, harmonics=2, missing="zero", into=into)
        for rows in (slice(0, 4), slice(5, 6), slice(5, 700), slice(699, None)):
            block = REQUEST.compute(feature, HOLDERS[holder](array[rows]))
            assert_same_bits(block.values, expected[rows])


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("far", ["2024-01-01", "1850-06-01", "2200-06-01", "9999-12-31"])
def test_one_pass_gives_the_bits_of_the_steps(dtype, far):
    stamps = np.append(around_changes("us"), np.array([far, "NaT"], "M8[us]"))
    options = {"tz": "Europe/Berlin", "assume_utc": True, "missing": "nan", "dtype": dtype}
    options |= {
        "periods": [*PERIODS, *(f"{n}h" for n in range(5, 11))],
        "origin": "2020-01-01T01:02",
    }
    expected = sp.periodic(stamps, backend="numpy", **options)
    for _ in range(2):
        assert_same_bits(sp.periodic(stamps, **options), expected)


def test_a_value_under_a_null_is_not_read():
    ticks = pa.py_buffer(np.array([21600, 2**62, 64800]))
    array = pa.Array.from_buffers(
        pa.timestamp("s", "Europe/London"), 3, [pa.py_buffer(b"\5"), ticks]
    )
    for _ in range(2):
        found = sp.periodic(array, "day", missing="zero")
        assert_same_bits(found[[0, 2]], sp.periodic([7, 19], 24))  # London kept summer time in 1970
        assert not found[1].any()


def test_a_warm_call_parses_and_plans_nothing(monkeypatch):
    column = pa.array(around_changes("us"), pa.timestamp("us", "UTC"))
    feature = frames.Periodic("t", PERIODS, tz="Asia/Tokyo")
    stored = pickle.dumps(feature)
    _caches.clear()
    expected = sp.periodic(column, PERIODS, tz="Asia/Tokyo")
    monkeypatch.delattr(PeriodicSettings, "_plan")
    monkeypatch.delattr(periods, "parse")
    assert_same_bits(sp.periodic(column[:9], list(PERIODS), tz="Asia/Tokyo"), expected[:9])
    assert_same_bits(REQUEST.compute(feature, pl.Series(column)).values, expected)
    assert pickle.dumps(feature) == stored


@pytest.mark.parametrize(
    ("ticks", "dtype", "message"),
    [
        ([0, None], pa.timestamp("s", "UTC"), "missing value .* in row 1"),
        ([0, 2**63 - 1], pa.timestamp("s", "UTC"), "missing value .* in row 1"),
        ([0, 2**40], pa.timestamp("s", "UTC"), "outside the years 1 to 9999"),
        ([0, 1], pa.timestamp("s"), "have no time zone"),
        ([0, 1], pa.duration("s"), "lie in no time zone"),
        ([0, 1], pa.int64(), "holds numbers"),
    ],
)
def test_refusals_after_a_warm_call(ticks, dtype, message):
    for name in "ab":  # which share a plan, but not a message
        feature = frames.Periodic(name, "day", tz="Europe/Berlin", missing="raise")
        for _ in range(2):
            REQUEST.compute(feature, pa.array([0, 1], pa.timestamp("s", "UTC")))
            with pytest.raises((TypeError, ValueError), match=f"column '{name}'.*{message}"):
                REQUEST.compute(feature, pa.array(ticks, dtype))


@pytest.mark.parametrize(
    "wrong", [{"periods": True}, {"harmonics": True}, {"harmonics": 1.0}, {"origin": False}]
)
def test_an_equal_setting_of_another_type_is_still_refused(wrong):
    right = {"periods": 1, "harmonics": 1, "origin": 0}
    sp.periodic([0.25], **right)
    with pytest.raises((TypeError, ValueError), match=next(iter(wrong))):
        sp.periodic([0.25], **right | wrong)


@pytest.mark.parametrize("holder", [list, np.array])
def test_periods_that_are_edited_in_place(holder):
    given = holder([24])
    assert sp.periodic(6, given).tolist() == [1, 0]
    given[0] = 12
    assert sp.periodic(6, given).tolist() == [0, -1]


def test_zones_that_come_and_go_keep_their_own_plans():
    @dataclasses.dataclass
    class East(datetime.tzinfo):  # it has no hash, and the next one may get its address
        hours: int

        def utcoffset(self, _):
            return datetime.timedelta(hours=self.hours)

        def dst(self, _):
            return datetime.timedelta()

    for hours in range(12):
        assert_same_bits(sp.periodic(0, "day", epoch="s", tz=East(hours)), sp.periodic(hours, 24))


def test_an_origin_in_the_repeated_hour():
    first = datetime.datetime(2024, 10, 27, 2, 30, tzinfo=zoneinfo.ZoneInfo("Europe/Berlin"))
    found = [
        sp.periodic(
            int(first.timestamp()), "4h", epoch="s", origin=first.replace(fold=fold)
        ).tolist()
        for fold in (0, 1)
    ]
    assert found == [[0, 1], [-1, 0]]
