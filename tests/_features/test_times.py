"""Periodic features of the columns that pandas, Polars, Arrow and Dask hold."""

import datetime as dt
import pickle
import zoneinfo

import dask.array as da
import dask.dataframe as dd
import dateutil.tz
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
import torch
from statsmodels.tsa.deterministic import CalendarFourier

import sinpe_fast as sp
from support import assert_same_bits, run_python

NAMES = ["minute", "hour", "day", "week", "month", "quarter", "year"]
DAY = dt.timedelta(1)


def holders(series):
    """Yield the same column as each library holds it."""
    arrow = pa.array(series)
    yield from (series, pd.Index(series), series.array, series.astype("category"), series.tolist())
    yield from (arrow, pa.chunked_array([arrow[:1], arrow[1:]]), arrow.dictionary_encode())
    yield from (pd.Series(arrow, dtype=pd.ArrowDtype(arrow.type)), pl.from_arrow(arrow))


def features(values, periods, **keywords):
    return sp.periodic(values, periods, dtype="float64", missing="nan", **keywords)


@pytest.mark.parametrize(
    ("name", "code"), list(zip(NAMES[2:], ["D", "W", "ME", "QE", "YE"], strict=True))
)
def test_named_periods_agree_with_statsmodels(name, code):
    dates = pd.date_range("1899-12-25", "2025-01-05", freq="1000003s")
    theirs = CalendarFourier(code, 3).in_sample(dates)
    np.testing.assert_allclose(features(dates, name, harmonics=3), theirs, rtol=0, atol=1e-14)


@pytest.mark.parametrize(
    "zone", ["Europe/Berlin", "Asia/Kolkata", "Australia/Lord_Howe", "Pacific/Apia", "UTC"]
)
@pytest.mark.parametrize("unit", ["ms", "ns"])
@pytest.mark.parametrize(("first", "step"), [("2011-09-20", "4h"), ("1890-01-01", "1801h")])
def test_zones(zone, unit, first, step):
    """Dense dates, and sparse ones that span more than one page of the zone's rules."""
    instants = pd.Series(pd.date_range(first, periods=1000, freq=step, unit=unit, tz="UTC"))
    local = instants.dt.tz_convert(zone).mask(instants.index == 3)
    wall = [
        None
        if pd.isna(t)
        else t.to_pydatetime().astimezone(zoneinfo.ZoneInfo(zone)).replace(tzinfo=None)
        for t in instants.mask(local.isna())
    ]
    expected = np.hstack([features(wall, NAMES), features(local.dt.tz_convert(None), DAY)])
    for column in holders(local):
        assert_same_bits(features(column, [*NAMES, DAY]), expected)


@pytest.mark.parametrize(
    "zone", ["Europe/Berlin", dateutil.tz.gettz("Europe/Berlin")], ids=["name", "dateutil"]
)
@pytest.mark.parametrize("change", ["2024-03-31 01:00", "2024-10-27 01:00"])
def test_the_very_tick_of_a_clock_change(zone, change):
    ticks = pd.Timestamp(change, tz="UTC").as_unit("ns") + pd.to_timedelta(
        [-(10**15), -1, 0, 1, 10**15] * 9
    )
    local = ticks.tz_convert(zone)
    for count in (3, len(local)):
        assert_same_bits(
            features(local[:count], "day"), features(local[:count].tz_localize(None), "day")
        )


def test_nine_in_berlin_and_a_fixed_offset():
    nines = pd.date_range("2024-03-29 09:00", "2024-10-29 09:00", freq="D", tz="Europe/Berlin")
    assert len(np.unique(features(nines, "day", harmonics=4), axis=0)) == 1
    half_past = pa.array([1800], pa.timestamp("s", "+05:30"))
    assert features(half_past, "day").tolist() == [[1, 0]]
    end = pd.Timestamp.max - pd.Timedelta(1)
    last = pd.Series([end], dtype="M8[ns, UTC]").dt.tz_convert(dt.timezone(DAY / 2))
    assert_same_bits(features(last, "day"), features([end - DAY / 2], "day"))


@pytest.mark.parametrize(
    ("items", "dtype", "period"),
    [
        ([2**62 + 1, None, -5], "Int64", 24),
        ([2**64 - 1, None, 5], "UInt64", 24),
        ([0.5, None, -5], "Float64", 24),
        ([DAY / 7, None, -DAY], "m8[us]", "week"),
        ([dt.date(1900, 3, 1), None, dt.date(2000, 2, 29)], object, "year"),
        ([dt.time(18), None, dt.time(0, 0, 0, 1)], object, "day"),
    ],
)
def test_nulls_round_nothing(items, dtype, period):
    expected = features(items, period)
    assert np.isnan(expected).any(1).tolist() == [False, True, False]
    for column in holders(pd.Series(items, dtype=dtype)):
        assert_same_bits(features(column, period), expected)
        with pytest.raises(ValueError, match=r"values\[1\] is missing"):
            sp.periodic(column, period)


def test_tables_and_lists_of_columns_keep_their_zones():
    local = pd.Series(pd.date_range("2024-03-30", periods=5, freq="13h", tz="Europe/Berlin"))
    frame, expected = pd.DataFrame({"a": local, "b": local}), features(local, "day")
    for table in (frame, pl.from_pandas(frame), pa.table(frame)):
        assert_same_bits(features(table, "day"), np.stack([expected] * 2, 1))
    for column in (local, pl.from_pandas(local), pa.array(local)):
        assert_same_bits(features([column], "day"), expected[None])


def test_text_says_how_to_parse_it():
    for column in holders(pd.Series(["2024-01-01", "2024-01-02"])):
        with pytest.raises(TypeError, match="parse it first"):
            sp.periodic(column, "day")


def test_dask_stays_lazy_and_tensors_stay_tensors():
    stamps = np.arange(60).reshape(6, 10).astype("M8[h]")
    stamps[2, 2], periods = np.datetime64("NaT", "h"), ["day", "month"]
    with da.core.config.set(scheduler=lambda *_, **__: pytest.fail("it was computed")):
        lazy = pickle.loads(pickle.dumps(features(da.from_array(stamps, (4, 3)), periods)))
    assert_same_bits(lazy.compute(), features(stamps, periods))
    assert torch.equal(sp.periodic(torch.tensor([6]), 24), torch.tensor([[1.0, 0]]))


def test_the_core_imports_none_of_them():
    code = """
        import datetime, sys, sinpe_fast as sp
        sp.periodic([datetime.datetime.now(datetime.UTC), None], "year", missing="nan")
        print({"pandas", "polars", "pyarrow", "dask", "numba", "narwhals"} & set(sys.modules))
    """
    assert run_python(code) == "set()"


def test_wrapped_columns_keep_their_zone_or_are_refused():
    local = pd.Series(pd.date_range("2024-03-30 06:00", periods=2, freq="D", tz="Europe/Berlin"))
    assert features(pc.run_end_encode(pa.array(local)), "day").tolist() == [[1, 0]] * 2
    assert features(local, DAY, origin=pa.array(local)[0])[0].tolist() == [0, 1]
    polars = pl.from_pandas(local)
    for nested in (polars.reshape((2, 1)), polars.to_frame().to_struct(), pa.array([[1], [2]])):
        with pytest.raises(ValueError, match="nested type"):
            sp.periodic(nested, "day")
    for lazy in (polars.to_frame().lazy(), pl.col("a"), dd.from_pandas(local.to_frame("a"))):
        with pytest.raises(TypeError, match="map_batches"):
            sp.periodic(lazy, "day")
