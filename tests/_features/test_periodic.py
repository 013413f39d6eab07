"""Periodic features, against fractions, Python's calendar and mpmath."""

import datetime as dt
import decimal
import zoneinfo
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sinpe_fast as sp
from sinpe_fast._columns.gaps import Missing
from sinpe_fast._features.periodic import PeriodicSettings
from strategies import splits
from support import (
    BUILDS,
    DTYPES,
    assert_same_bits,
    awkward_copies,
    peak_bytes,
    read_only,
    rounded,
    running_on,
    split_finely,
)

NAMES = ["minute", "hour", "day", "week", "month", "quarter", "year"]
BERLIN = zoneinfo.ZoneInfo("Europe/Berlin")
int64s = st.integers(-(2**63), 2**63 - 1)


def exact(values, periods, **keywords):
    """Return the float64 features, on which every backend must agree."""
    results = []
    for build in BUILDS:
        with running_on(build):
            results.append(sp.periodic(values, periods, dtype="float64", **keywords))
        assert_same_bits(results[-1], results[0])
    return results[0]


def assert_true(row, phases, harmonics=(1,)):
    """Hold one value's features to its phases, which are fractions of a turn."""
    turns = [phase * harmonic % 1 for phase in phases for harmonic in harmonics]
    for (sine, cosine), turn in zip(row.reshape(-1, 2), turns, strict=True):
        with mpmath.workdps(40):
            halves = 2 * mpmath.mpf(turn.numerator) / turn.denominator
            truth = mpmath.sinpi(halves), mpmath.cospi(halves)
            assert max(abs(truth[0] - sine), abs(truth[1] - cosine)) < 5e-16
        if (4 * turn).denominator == 1:
            assert_same_bits(np.array([sine, cosine]), np.array(truth, float) + 0.0)


def calendar_phases(when):
    midnight = dt.datetime.combine(when.date(), dt.time())
    starts = [when.replace(second=0, microsecond=0), midnight.replace(hour=when.hour), midnight]
    starts.append(midnight - dt.timedelta(when.weekday()))
    spans = [
        (s, s + dt.timedelta(0, n)) for s, n in zip(starts, (60, 3600, 86400, 604800), strict=True)
    ]
    for months in (1, 3, 12):
        first = (when.month - 1) // months * months
        spans.append(
            [dt.datetime(when.year + m // 12, m % 12 + 1, 1) for m in (first, first + months)]
        )
    tick = dt.timedelta(microseconds=1)
    return [Fraction((when - start) // tick, (end - start) // tick) for start, end in spans]


lengths = (
    st.sampled_from([1, 7, 24, 365.25, 0.1, 2 * np.pi, 2**62 - 1, 2**62, 10**30, 1e-300, 1e300])
    | st.integers(1, 2**64)
    | st.floats(1e-9, 1e20)
    | st.fractions(Fraction(1, 99), 99)
)


@settings(max_examples=300)
@given(
    st.lists(int64s, min_size=1, max_size=5).map(np.array)
    | st.lists(st.integers(-999, 999), min_size=1, max_size=9).map(np.array)
    | st.lists(st.integers(0, 2**64 - 1), min_size=1, max_size=3).map(np.uint64)
    | st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=3)
    | st.lists(st.floats(-1e6, 1e6), min_size=1, max_size=9).map(np.array),
    lengths,
    st.sampled_from([0, 0, 5, -0.3, 2**70]),
)
def test_numbers_are_exact(values, period, origin):
    features = exact(values, period, harmonics=3, origin=origin)
    for row, value in zip(features, np.asarray(values).tolist(), strict=True):
        assert_true(row, [(Fraction(value) - Fraction(origin)) / Fraction(period)], (1, 2, 3))


def test_high_harmonics():
    numbers, values = [1, 63, 64, 65, 12345, 99_999, 1 << 19], [1, 250_000, 2**63 - 1]
    features = exact(values, 10**6 + 4, harmonics=1 << 19).reshape(3, -1, 2)
    for row, value in zip(features, values, strict=True):
        assert_true(row[np.subtract(numbers, 1)], [Fraction(value, 10**6 + 4)], numbers)


@given(st.integers(-(2**40), 2**40), st.integers(1, 2**30), st.integers(-(2**20), 2**20))
def test_only_the_ratio_counts(value, period, turns):
    expected = exact([value], period, harmonics=5)
    for values, length, origin in (
        ([value + turns * period], period, None),
        ([value + turns * period + 10**30 * period], period, None),
        ([float(value + turns * period)], period, None),
        ([value * 1000], period * 1000, None),
        ([value / 64], period / 64, None),
        ([decimal.Decimal(value) / 10], Fraction(period, 10), None),
        ([value + turns], period, turns),
    ):
        assert_same_bits(exact(values, length, harmonics=5, origin=origin), expected)


@settings(max_examples=200)
@given(
    st.lists(st.datetimes(dt.datetime(2, 1, 1), dt.datetime(9998, 1, 1)), min_size=1, max_size=4)
)
def test_named_periods_follow_the_calendar(dates):
    for row, when in zip(exact(dates, NAMES, harmonics=2), dates, strict=True):
        assert_true(row, calendar_phases(when), (1, 2))


def test_every_edge_of_a_month_in_400_years():
    firsts = np.arange("1800-01", "2200-02", dtype="M8[M]")
    assert (exact(firsts, "month") == [0, 1]).all()
    assert (exact(firsts[::3], "quarter") == [0, 1]).all()
    around = (firsts.astype("M8[s]")[:, None] + [-1, 0, 1]).ravel()
    assert (np.sign(exact(around, "month")[:, 0]).reshape(-1, 3) == [-1, 0, 1]).all()


@pytest.mark.parametrize(("year", "days"), [(1900, 365), (2000, 366), (2023, 365), (2024, 366)])
def test_leap_years(year, days):
    noon = dt.datetime(year, 3, 1) - dt.timedelta(0.5)
    month = Fraction(2 * (days - 337) - 1, 2 * (days - 337))
    assert_true(exact(noon, ["month", "year"]), [month, Fraction(2 * (days - 306) - 1, 2 * days)])


@pytest.mark.parametrize(
    ("texts", "units"),
    [
        (["1969-12-25", "1970-01-01", "2024-02-29", "1700-01-07"], "W D h 7h m 10s ms us ns"),
        (["1969-12-31T23:59:53", "1970-01-01T00:00:07"], "s ns ps fs as"),
        (["1900-01-01", "2000-01-01"], "Y M D ns"),
    ],
)
def test_the_unit_changes_no_bit(texts, units):
    dates, periods = (
        np.array(texts, "M8[s]"),
        [*NAMES, np.timedelta64(36, "h"), dt.timedelta(0, 0.7)],
    )
    expected = exact(dates, periods, harmonics=3, origin="1999-12-31T01:02:03.000000004")
    for unit in units.split():
        tick = (
            Fraction(np.timedelta64(1, unit) / np.timedelta64(1, "s")) if unit in ["W", "7h"] else 1
        )
        if (dates.view(np.int64) % int(tick)).any():
            continue
        ticks = dates.view(np.int64) * 10**18 if unit == "as" else dates.view(np.int64) * 10**15
        stored = ticks.view(f"M8[{unit}]") if unit in ("fs", "as") else dates.astype(f"M8[{unit}]")
        found = exact(stored, periods, harmonics=3, origin="1999-12-31T01:02:03.000000004")
        assert_same_bits(found, expected)


def test_the_ends_of_int64_side_by_side():
    ticks = np.array([2**63 - 2, 2 - 2**63, 2**63 - 3, -1, 0, 2 - 2**63])
    for unit in ("ns", "s", "D", "W"):
        dates = ticks.view(f"M8[{unit}]")
        assert_same_bits(exact(dates, NAMES), np.stack([exact(date, NAMES) for date in dates]))


def test_known_values():
    assert exact([23, 0], 24).round(6).tolist() == [[-0.258819, 0.965926], [0, 1]]
    assert exact(dt.time(18), "day").tolist() == [-1, 0]
    assert exact([dt.timedelta(days=-1.75)], ["day", "week"]).tolist() == [[1, 0, -1, 0]]
    assert exact(dt.date(1970, 1, 2), dt.timedelta(4)).tolist() == [1, 0]
    assert exact(dt.date(2023, 1, 2), ["week", dt.timedelta(4)], origin="2023-01-03").tolist() == [
        0,
        1,
        -1,
        0,
    ]
    assert len(np.unique(exact(43200 + 86400 * np.arange(19_000, 19_694), 86400), axis=0)) == 1


@pytest.mark.parametrize(
    "origin",
    ["2024", "2024-01-01T00:00:00.0000000000", "1600-01-03T00:00:00.000000000", "2024-01-01 00"],
)
def test_an_origin_as_text(origin):
    assert exact(np.datetime64("2024-01-08"), dt.timedelta(7), origin=origin).tolist() == [0, 1]


def test_a_list_that_no_dtype_holds_is_not_rounded():
    assert exact([-3, 2**63 + 1], 4).tolist() == [[1, 0], [1, 0]]


def test_a_range_is_not_rounded():
    assert exact(range(2**63 - 1, 2**63 + 1), 4).tolist() == [[-1, 0], [0, 1]]
    assert exact(range(-3, 2**63 + 2, 2**63 + 4), 4).tolist() == [[1, 0], [1, 0]]


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("15min", 900),
        ("365.25D", 31_557_600),
        ("2W", 1_209_600),
        ("0.1s", "1/10"),
        ("1.5ns", "15e-10"),
    ],
)
def test_a_period_as_text_is_exact(text, seconds):
    ticks = 1_700_000_000_123_456_789
    assert_true(
        exact(np.datetime64(ticks, "ns"), text), [Fraction(ticks, 10**9) / Fraction(seconds)]
    )


def test_many_periods_with_some_switched_off():
    periods, counts = range(2, 42), [0, 2, 2, 2] * 10
    features = exact([12345, None], periods, harmonics=counts, origin=7, missing="zero")
    assert_true(features[0], [Fraction(12338, p) for p in periods if p % 4 != 2], (1, 2))
    assert not features[1].any()


def test_settings_are_values():
    def parse(*arguments):
        return PeriodicSettings.parse(Missing.parse("nan"), *arguments, False)

    first = parse(["day", "90min"], [0, 1], "2024-01-01", "Europe/Berlin")
    periods, origin = ("day", dt.timedelta(minutes=90)), dt.datetime(2024, 1, 1)
    assert {first} == {parse(periods, (0, 1), origin, BERLIN)}
    assert first != parse(periods, (0, 1), origin, "UTC")
    assert (first.suffixes, first.follows_wall_clock) == (("90min_sin1", "90min_cos1"), False)


def test_cached_settings_tell_equal_values_apart():
    periods = [1]
    assert sp.periodic([1], periods).tolist() == [[0, 1]]
    periods[0] = 4
    assert sp.periodic([1], periods).tolist() == [[1, 0]]
    with pytest.raises(TypeError, match="is True"):
        sp.periodic([1], [True])


def test_a_long_double_is_not_rounded():
    value = np.longdouble(2**60) + 1
    assert_same_bits(exact(np.array([value]), 4), exact([int(value)], 4))


def test_the_wall_clock_and_the_elapsed_time():
    mornings = [dt.datetime(2024, 3, day, 6, tzinfo=BERLIN) for day in (30, 31)]
    features = exact(mornings, ["day", dt.timedelta(1)])
    assert_true(features, [Fraction(hour, 24) for hour in (6, 5, 6, 4)])
    repeated = [dt.datetime(2024, 10, 27, 2, 30, tzinfo=BERLIN, fold=fold) for fold in (0, 1)]
    assert_true(exact(repeated, ["day", dt.timedelta(1)]), [Fraction(n, 48) for n in (5, 1, 5, 3)])
    assert exact(mornings, dt.timedelta(1), origin="2024-01-01T06:00+01:00")[0].tolist() == [0, 1]


@given(st.sampled_from(DTYPES), splits, st.sampled_from([[1], [4, 3, 10], [70, 1, 33]]))
@settings(max_examples=25)
def test_rounding_and_splitting_change_no_bit(dtype, split, counts):
    stamps = np.datetime64("1969-12-30", "s") + 450 * np.arange(-3, 597).reshape(2, 3, 100)
    periods = ["day", "week", "year"][: len(counts)]
    expected = rounded(exact(stamps, periods, harmonics=counts), dtype)
    for build in BUILDS:
        with running_on(build), split_finely(*split):
            assert_same_bits(
                sp.periodic(read_only(stamps), periods, harmonics=counts, dtype=dtype), expected
            )


def test_the_guard_on_a_million_values():
    values = np.random.default_rng(0).integers(-(2**62), 2**62, 140_000)
    keywords = {"periods": [10**9 + 7, 1440], "harmonics": [24, 8]}
    expected = rounded(sp.periodic(values, dtype="float64", **keywords), np.float32)
    assert_same_bits(sp.periodic(values, **keywords), expected)  # large enough to be streamed


@pytest.mark.parametrize("dtype", ["i1", "u2", "i8", "u8", "f2", "f4", "f8", "m8[s]"])
def test_any_dtype_and_memory_layout(build, dtype):
    values = np.arange(100).reshape(2, 5, 10).astype(dtype)
    period = np.timedelta64(7, "s") if dtype[0] == "m" else 7
    expected = sp.periodic(np.arange(100).reshape(2, 5, 10), 7, harmonics=2)
    for twin in awkward_copies(values):
        assert_same_bits(sp.periodic(twin, period, harmonics=2), expected)
    for out in awkward_copies(np.zeros_like(expected)):
        assert sp.periodic(values, period, harmonics=2, out=out) is out
        assert_same_bits(out.astype(np.float32), expected)


def test_values_inside_out_are_read_first():
    out = np.arange(4000.0).reshape(2000, 2)
    expected = sp.periodic(out[::-1, 0].copy(), 7, dtype="float64")
    with split_finely(2, 64):
        assert_same_bits(sp.periodic(out[::-1, 0], 7, dtype="float64", out=out), expected)


@pytest.mark.parametrize(
    ("values", "period"),
    [
        ([6, None, 24 * 2**58 + 6], 24),
        ([6, np.nan, 6.0], 24),
        ([6, decimal.Decimal("NaN"), 24 * 10**30 + 6], 24),
        (np.array([6, np.nan, 30], np.float32), 24),
        (np.ma.masked_invalid([6, np.inf, 30]), 24),
        (np.array(["2024-01-01T06", "NaT", "1900-01-01T06"], "M8[h]"), "day"),
        ([dt.time(6), None, dt.time(6)], "day"),
        (
            [
                dt.datetime(2024, 7, 1, 6, tzinfo=BERLIN),
                None,
                dt.datetime(2024, 1, 1, 6, tzinfo=dt.UTC),
            ],
            "day",
        ),
    ],
)
def test_missing_values(values, period):
    with pytest.raises(ValueError, match=r"values\[1\] is missing.*missing='nan'"):
        sp.periodic(values, period)
    for missing, filler in (("nan", np.nan), ("zero", 0)):
        expected = np.array([[1, 0], [filler] * 2, [1, 0]], float)
        assert_same_bits(exact(values, period, missing=missing), expected)


def test_nothing_and_nothing_but_nulls():
    assert sp.periodic([], "day").shape == (0, 2)
    assert sp.periodic(np.empty((3, 0), "M8[s]"), NAMES).shape == (3, 0, 14)
    for values in ([None], np.datetime64("NaT", "s"), np.array([np.nan])):
        assert not sp.periodic(values, "year", missing="zero").any()


@pytest.mark.parametrize("missing", [None, 5])
def test_working_memory_stays_flat(missing):
    stamps = np.arange(1 << 23).astype("M8[m]")
    stamps[missing or slice(0)] = np.datetime64("NaT", "m")
    out = np.empty((len(stamps), 2), np.float32)
    assert (
        peak_bytes(lambda: sp.periodic(stamps, "year", missing="nan", out=out, threads=1)) < 4 << 20
    )


DAY = np.datetime64("2024-01-01")


@pytest.mark.parametrize(
    ("values", "periods", "keywords", "message"),
    [
        (["2024-01-01"], "day", {}, r"values\[0\] is '2024-01-01'; parse it first"),
        (np.array(["2024-01-01"]), "day", {}, "holds text.*fromisoformat"),
        ([True], 2, {}, r"values\[0\] is True"),
        ([1j], 2, {}, r"values\[0\] is 1j"),
        ([[1, 2], [3]], 2, {}, r"values\[0\] is \[1, 2\]"),
        ([np.inf], 2, {"missing": "zero"}, r"values\[0\] is inf"),
        ([1, DAY], 2, {}, "mixes dates and numbers"),
        ([dt.datetime(2024, 1, 1), dt.datetime.now(BERLIN)], "day", {}, "with a time zone and"),
        ([dt.date(1500, 1, 1), np.datetime64(1, "ns")], "day", {}, "coarser unit"),
        (np.array([1], "m8[M]"), "day", {}, "no fixed length"),
        ([1], "day", {}, "holds numbers.*epoch="),
        ([DAY], 24, {}, "holds dates.*a duration or a name"),
        ([DAY], "days", {}, "did you mean 'day'"),
        ([DAY], np.timedelta64(1, "M"), {}, 'the name "month"'),
        ([DAY], DAY, {}, "pass a number, a duration or a name"),
        ([dt.time(1)], "week", {}, "lie in no week"),
        ([dt.timedelta(1)], "year", {}, "lie in no year"),
        ([1], [24, 0], {}, r"periods\[1\] must be positive"),
        ([1], np.nan, {}, "must be finite"),
        ([1], True, {}, "pass a number, a duration"),
        ([1], b"day", {}, "pass a number, a duration"),
        ([DAY], np.timedelta64("NaT", "s"), {}, "pass a number, a duration"),
        ([DAY], dt.timedelta(1), {"origin": "now"}, "origin must be a date"),
        ([1], [], {}, "one period or a list"),
        ([1], {24, 7}, {}, "one period or a list"),
        ([1], [24], {"harmonics": {24: 3}}, "pass a count, or a list"),
        ([1], 24, {"harmonics": 0}, "at least 1"),
        ([1], 24, {"harmonics": 10**9}, "past the limit"),
        ([1], [24, 7], {"harmonics": [1]}, "1 counts for 2 periods"),
        ([1], 24, {"missing": "drop"}, "unknown missing"),
        ([1], 24, {"origin": DAY}, "origin must be one of those too"),
        ([DAY], "day", {"origin": DAY}, "named periods follow the calendar"),
        ([DAY], dt.timedelta(1), {"origin": "01/02/2024"}, "origin must be a date"),
        ([DAY], dt.timedelta(1), {"origin": "2024-01-01T00Z"}, "only one of origin and values"),
        ([1], [24, 7], {"harmonics": [0, 0]}, "at least 1 for some period"),
        ([1], [24, 7], {"harmonics": [1, -1]}, r"harmonics\[1\] must be at least 0"),
        ([DAY], "1M", {}, "a number and one of W, D, h, min"),
        ([DAY], "15m", {}, "such as '15min'"),
        ([DAY], "0.0s", {}, "must be positive, got '0.0s'"),
        ([1], "15min", {}, "holds numbers"),
        ([DAY], "day", {"tz": "UTC"}, "have no time zone, so they may be UTC or local"),
        ([1], 24, {"tz": "UTC"}, "tz is 'UTC', but the period 24 follows no wall clock"),
        *(
            ([DAY], "7h", {"origin": origin}, "origin")
            for origin in ("today", b"2024-03-01", "800-12-25", " 2024-03-01")
        ),
        ([dt.time(1)], "day", {"tz": "UTC"}, "holds times of day, which lie in no time zone"),
        *(
            ([DAY], "day", {"tz": tz}, "not a known time zone; use a name")
            for tz in ("Europe", "", "../x", "x" * 999, "zone.tab", "UTC+1", "+24:00", "+01:60")
        ),
        ([DAY], "day", {"tz": 1}, "tz is 1; pass a tzinfo"),
        ([DAY], "day", {"tz": dt.timedelta(1)}, "less than a day"),
        ([1, 2], 24, {}, "out has shape"),
    ],
)
def test_bad_input(values, periods, keywords, message):
    out = np.ones((1, 2), np.float32)
    with pytest.raises((TypeError, ValueError), match=message):
        sp.periodic(values, periods, out=out, **keywords)
    assert (out == 1).all()
