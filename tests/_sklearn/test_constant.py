"""`fit` warns of a named period that is constant on data that varies."""

import warnings

import numpy as np
import pytest

pd = pytest.importorskip("pandas")
PeriodicEncoder = pytest.importorskip("sinpe_fast.sklearn").PeriodicEncoder


def dates(step, count=100, **options):
    return pd.DataFrame({"t": pd.date_range("2024-03-01", periods=count, freq=step, **options)})


@pytest.mark.parametrize(
    ("frame", "periods", "cure"),
    [
        (dates("h"), "hour", "for the hour of the day, pass 'day'"),
        (dates("min"), "minute", "for the minute of the hour, pass 'hour'"),
        (dates("MS"), "month", "for the month of the year, pass 'year'"),
        (dates("D", tz="Europe/Berlin"), "day", "for the day of the week, pass 'week'"),
        (dates("h"), ["hour", "day"], "'day' already tells the rows apart"),
        (dates("YS"), "year", "leave 'year' out"),
        (dates("7D") - pd.Timestamp("2024-01-01"), "day", "leave 'day' out"),
    ],
)
def test_the_warning_names_the_period_that_was_meant(frame, periods, cure):
    with pytest.warns(UserWarning, match=f"column 't' varies.*{cure}") as caught:
        PeriodicEncoder(periods).fit(frame)
    assert [warning.filename for warning in caught] == [__file__]


def test_unix_times_with_gaps():
    with pytest.warns(UserWarning, match="pass 'day'"):
        PeriodicEncoder("hour", epoch="s", missing="zero").fit([[np.nan], [900], [4500]])


@pytest.mark.parametrize(
    ("frame", "options"),
    [
        (dates("h"), {"periods": "day"}),
        (dates("h"), {"periods": "1h"}),
        (dates("h"), {"periods": ["hour", "day"], "harmonics": [0, 1]}),
        (dates("h", 1), {"periods": "hour"}),
        (dates("h").iloc[[3, 3]], {"periods": "hour"}),
        (pd.concat([dates("h"), dates("min", 2)]), {"periods": "hour"}),
        (dates("D", tz="UTC"), {"periods": "day", "tz": "Europe/Berlin"}),
    ],
)
def test_no_warning(frame, options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        PeriodicEncoder(**options).fit(frame)
    assert not caught
