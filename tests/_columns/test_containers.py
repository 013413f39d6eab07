"""A container is read whole, with its zone, its digits and its nulls, or else refused."""

import datetime as dt
import decimal
import re

import dask.array as da
import duckdb
import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
import xarray as xr

import sinpe_fast as sp
from sinpe_fast._columns import reading
from sinpe_fast._columns.gaps import Missing
from sinpe_fast._features.periodic import PeriodicSettings
from sinpe_fast._inputs.execution import Execution
from sinpe_fast.sklearn import PeriodicEncoder, SinusoidalEncoder
from support import run_python

SIX = pd.Series([pd.Timestamp("2024-01-01 06:00", tz="Asia/Kolkata")], name="a")
NEWEST_TEXT = getattr(pa, "string_view", pa.large_string)()


class Unknown:
    """Another library's column, which offers NumPy's interface and perhaps a dtype."""

    def __init__(self, inner, dtype=None):
        self.inner, self.dtype = inner, dtype

    def __len__(self):
        return len(self.inner)

    def __array__(self, dtype=None, copy=None):
        return np.asarray(self.inner, dtype)


class WithArrow(Unknown):
    @property
    def shape(self):
        return (len(self), 1)

    def __arrow_c_stream__(self, requested_schema=None):
        return self.inner.__arrow_c_stream__(requested_schema)


def test_wrappers_keep_the_zone():
    for frame in (SIX.to_frame(), pl.from_pandas(SIX.to_frame()), pa.table(SIX.to_frame())):
        for wrapped in (nw.from_native(frame), WithArrow(frame)):
            assert sp.periodic(wrapped, "day").tolist() == [[[1, 0]]]
            assert PeriodicEncoder("day").fit_transform(wrapped).tolist() == [[1, 0]]
        streams = all(hasattr(kind, "__arrow_c_stream__") for kind in (frame["a"], pa.ChunkedArray))
        for column in (nw.from_native(frame)["a"], *[WithArrow(frame["a"])] * streams):
            assert sp.periodic(column, "day").tolist() == [[1, 0]]
            assert PeriodicEncoder("day").fit_transform([column]).tolist() == [[1, 0]]
        assert PeriodicEncoder("day").fit_transform([frame["a"]]).tolist() == [[1, 0]]


def test_an_unknown_container_loses_nothing_in_silence():
    zoned, long = pl.from_pandas(SIX), pl.Series([2**60 + 1, None])
    for inner in (zoned, zoned.to_numpy().astype(object)):  # xarray gives the second
        with pytest.raises(ValueError, match="without its zone"):
            sp.periodic(Unknown(inner, zoned.dtype), "day")
    assert sp.periodic(Unknown(SIX.tolist(), SIX.dtype), "day").tolist() == [[1, 0]]
    with pytest.raises(ValueError, match="gets rounded"):
        sp.periodic([Unknown(long, long.dtype)], 4, missing="nan")
    naive = np.array([6], "M8[h]")
    for call in (
        lambda: sp.periodic(Unknown(naive), "day"),
        lambda: sp.periodic([Unknown(naive, "dates")], "day"),
        lambda: PeriodicEncoder("day").fit(Unknown(naive[None])),
        lambda: SinusoidalEncoder().fit([Unknown(naive)]),
    ):
        with pytest.raises(ValueError, match="does not say whether .* time zone.*np.asarray"):
            call()
    assert sp.periodic(Unknown(naive, pl.Datetime()), "day").tolist() == [[1, 0]]
    assert sp.periodic(Unknown(naive, naive.dtype), "day").tolist() == [[1, 0]]
    assert sp.periodic(Unknown([6]), 24).tolist() == [[1, 0]]


@pytest.mark.parametrize("shape", [(), (20,), (4, 5), (2, 2, 5)])
def test_an_array_is_read_as_an_array(shape):
    """xarray's Arrow stream is a table, which holds the coordinates too."""
    hours = np.arange(np.prod(shape, dtype=int)).reshape(shape)
    coords = {f"dim_{axis}": 100 + np.arange(size) for axis, size in enumerate(shape)}
    expected = np.stack([np.sin(hours * np.pi / 12), np.cos(hours * np.pi / 12)], -1)
    for values, period in ((hours, 24), (hours.astype("M8[h]").astype("M8[ns]"), "day")):
        array = xr.DataArray(values, coords, list(coords), name="a")
        for given in (array, array.chunk(), array.variable):
            np.testing.assert_allclose(sp.periodic(given, period), expected, atol=1e-7)
            assert sp.periodic(given, period).shape == expected.shape
        if shape:
            np.testing.assert_allclose(sp.periodic([array], period)[0], expected, atol=1e-7)
        if len(shape) == 2:
            found = PeriodicEncoder(period).fit_transform(array)
            np.testing.assert_allclose(found, expected.reshape(4, 10), atol=1e-7)
            found = SinusoidalEncoder(2).fit_transform(array)
            assert (found == SinusoidalEncoder(2).fit_transform(values)).all()


def test_an_array_that_would_lose_its_zone_is_refused():
    with pytest.raises(ValueError, match="without its zone"):
        sp.periodic(xr.DataArray(pd.Index(SIX)), "day")


def test_streams_and_expressions_are_refused():
    table = pa.table({"a": [1]})
    for lazy in (
        table.to_reader(),
        duckdb.sql("select 1"),
        nw.from_native(table).lazy(),
        nw.col("a"),
    ):
        with pytest.raises(TypeError, match="map_batches"):
            sp.periodic(lazy, 24)


@pytest.mark.parametrize(
    "dtype",
    [pa.time64("ns"), pa.duration("ns"), pa.timestamp("ns"), pa.timestamp("ns", "Asia/Tokyo")],
    ids=str,
)
def test_nanoseconds_survive(dtype):
    arrow, expected = pa.array([250, None, 500], dtype), [[1, 0], [0, 0], [0, -1]]
    runs = pc.run_end_encode(pa.array([0, 250, 250, None, 500, 500], dtype))[2:5]
    for column in (arrow, runs, pa.chunked_array([runs[:1], runs[1:]]), pl.Series(arrow)):
        assert sp.periodic(column, "1us", missing="zero").tolist() == expected
        assert sp.periodic([column], "1us", missing="zero").tolist() == [expected]
        found = PeriodicEncoder("1us", missing="zero").fit_transform([column])
        assert found.reshape(3, 2).tolist() == expected


@pytest.mark.parametrize(
    "values",
    [pa.array([1, None, 3]).dictionary_encode(), pa.array(np.float16([1, np.nan, 3]))],
    ids=["dictionary", "float16"],
)
def test_runs_that_arrow_itself_cannot_decode(values):
    runs = pa.RunEndEncodedArray.from_arrays([2, 3, 4], values)
    assert sp.periodic(runs[1:], 4, missing="zero").tolist() == [[1, 0], [0, 0], [-1, 0]]


def test_the_encoder_rounds_no_integer_beside_a_boolean_or_a_null():
    encoder = PeriodicEncoder(4, missing="zero")
    objects = np.array([[True], [2**60 + 1], [None]], object)
    assert encoder.fit_transform(objects).tolist() == [[1, 0], [1, 0], [0, 0]]
    assert encoder.fit_transform([pl.Series([2**60 + 1, None])]).tolist() == [[1, 0, 0, 0]]


def test_pandas_periods_count_from_their_start():
    months = pd.PeriodIndex(["2023-02", None], freq="M")
    for column in (months, pd.Series(months), pd.Categorical(months), months.tolist()):
        found = sp.periodic(column, "year", missing="zero")
        np.testing.assert_allclose(found, [[0.508671, 0.860961], [0, 0]], rtol=0, atol=1e-6)
    fine = pd.PeriodIndex(["2023-02-01 00:00:00.000000250"], freq="ns")
    for column in (fine, fine.tolist()):
        assert sp.periodic(column, "1us").tolist() == [[1, 0]]


def test_monthly_data_shows_six_harmonics():
    found = sp.periodic(range(12), 12, harmonics=10).reshape(12, 10, 2)
    assert not found[:, 5, 0].any()
    assert (found[:, 6:] * [-1, 1] == found[:, 4:0:-1]).all()


@pytest.mark.parametrize(
    "dtype", ["timestamp", "timestamptz", "timestamp_ms", "timestamp_ns", "date"]
)
def test_duckdb_infinities_are_missing(dtype):
    rows = "('infinity'), ('-infinity'), (null), ('2024-01-01 00:00:00+00')"
    query = f"select x::{dtype} as a from (values {rows}) t(x)"
    tables = [pa.table(duckdb.sql(query)), duckdb.sql(query).pl()]
    if dtype != "date":  # DuckDB itself refuses those
        tables += [duckdb.sql(query).df(), duckdb.sql(query).fetchnumpy()]
    for table in tables:
        found = sp.periodic(table["a"], "year", tz="UTC", assume_utc=True, missing="zero")
        assert found.tolist() == [[0, 0]] * 3 + [[0, 1]]
        with pytest.raises(ValueError, match=r"values\[0\] is missing"):
            sp.periodic(table["a"][1:2], "year")


@pytest.mark.parametrize("dtype", ["M8[ns]", "M8[us]", "M8[s]", "m8[ns]"])
def test_the_largest_ticks_are_missing_in_every_container(dtype):
    ticks = np.array([2**63 - 1, 1 - 2**63, 0]).view(dtype)
    series, arrow = pd.Series(ticks), pa.array(ticks)
    columns = [ticks, list(ticks), ticks.astype(ticks.dtype.newbyteorder()), np.ma.array(ticks)]
    columns += [series, series.astype("category"), xr.DataArray(ticks), da.from_array(ticks, 1)]
    columns += [arrow, list(arrow), pd.Series(pd.arrays.ArrowExtensionArray(arrow))]
    if "ns" in dtype:  # in coarser units, these libraries have no such times
        columns += [series.tolist(), series.astype(object), pl.Series(ticks)]
    expected = [[0, 0], [0, 0], [0, 1]]
    for column in columns:
        assert np.asarray(sp.periodic(column, "day", missing="zero")).tolist() == expected
        assert sp.periodic([column], "day", missing="zero").tolist() == [expected]
        with pytest.raises(ValueError, match=r"values\[0\] is missing"):
            np.asarray(sp.periodic(column, "day"))
    for encoder in (PeriodicEncoder("day", missing="zero"), SinusoidalEncoder(2, missing="zero")):
        for table in (ticks[:, None], series.to_frame(), pa.table({"a": arrow})):
            assert encoder.fit_transform(table).tolist() == expected


@pytest.mark.parametrize("unit", ["Y", "M", "D", "h"])
def test_the_largest_ticks_stay_missing_in_a_finer_unit(unit):
    ticks = np.array([2**63 - 1, 1 - 2**63, 0]).view(f"M8[{unit}]")
    for values in (ticks, np.ma.array(ticks)):
        found = sp.periodic(values, "day", tz="+06:00", assume_utc=True, missing="zero")
        assert found.tolist() == [[0, 0], [0, 0], [1, 0]]


def test_the_next_tick_is_a_date_and_the_largest_still_a_setting():
    ticks = np.array([2**63 - 2, 2 - 2**63])
    assert (sp.periodic(ticks.view("M8[ns]"), "7ns") == sp.periodic(ticks, 7)).all()
    assert sp.periodic(ticks.view("M8[ns]")[1], "4ns", origin=pd.Timestamp.min).tolist() == [1, 0]


def test_arrows_intervals():
    intervals = pa.array([(1, 0, 0), (0, -3, 6 * 3600 * 10**9), None], pa.month_day_nano_interval())
    assert sp.periodic(intervals[1:], "day", missing="zero").tolist() == [[1, 0], [0, 0]]
    assert sp.periodic(pa.array([(0, 1, 250)], intervals.type), "1us").tolist() == [[1, 0]]
    with pytest.raises(ValueError, match="interval of months"):
        sp.periodic(intervals, "day")
    with pytest.raises(ValueError, match="too long"):
        sp.periodic(pa.array([(0, 2**31 - 1, 0)], intervals.type), "day")


def empty_and_null(make, dtypes):
    return [make(items, dtype) for dtype in dtypes for items in ([], [None])]


@pytest.mark.parametrize(
    "column",
    [
        *empty_and_null(
            lambda items, dtype: pa.nulls(len(items), dtype),
            [
                *(pa.string(), NEWEST_TEXT, pa.dictionary(pa.int8(), pa.large_string())),
                *(pa.bool_(), pa.binary(), pa.list_(pa.int8()), pa.struct({"a": pa.int8()})),
            ],
        ),
        *empty_and_null(
            lambda items, dtype: pl.Series(items, dtype=dtype),
            [pl.String, pl.Categorical, pl.Enum(["a"]), pl.Boolean, pl.Binary, pl.List(pl.Int8)],
        ),
        *empty_and_null(
            lambda items, dtype: pd.Series(items, dtype=dtype),
            ["string", "boolean", "bool[pyarrow]", pd.CategoricalDtype(["a"]), "interval"],
        ),
    ],
)
def test_the_dtype_alone_decides_a_refusal(column):
    with pytest.raises((TypeError, ValueError), match="holds text|has dtype|nested type|parse it"):
        reading.read("values", column)


@pytest.mark.parametrize("make", [pd.Series, pl.Series, pa.array])
@pytest.mark.parametrize("first", ["text", True])
def test_periodic_takes_a_batch_of_nulls_whatever_its_dtype(make, first):
    assert sp.periodic(make([first, None])[1:], "day", missing="zero").tolist() == [[0, 0]]


def test_an_empty_column_is_checked_and_one_of_no_type_fits_all():
    settings = PeriodicSettings.parse(Missing.parse("zero"), "day", 1, None, "Europe/Berlin", False)
    for dtype, message in (
        (pa.int8(), "holds numbers"),
        (pa.decimal128(9, 2), "holds numbers"),
        (pa.date32(), "no time zone"),
        (pa.time32("s"), "no time zone"),
    ):
        for column in (pa.chunked_array([], dtype), pl.Series(pa.array([], dtype))):
            with pytest.raises((TypeError, ValueError), match=message):
                settings.prepare("a", reading.read("a", column))
    zoned = pa.chunked_array([], pa.timestamp("s", "UTC"))
    for column in (zoned, pa.nulls(2), pl.Series([None]), pd.Series([None], dtype="category")):
        prepared = settings.prepare("a", reading.read("a", column))
        prepared.fill(out := np.ones((len(column), 2), order="F"), Execution.parse(None, None))
        assert not out.any()
    assert sp.periodic(pl.Series([decimal.Decimal("0.25")]), 1).tolist() == [[1, 0]]


@pytest.mark.parametrize(
    "wrap",
    [
        *(list, np.array, pd.Series, pl.Series, pa.array),
        lambda v: pd.Series(v, dtype=object),
        lambda v: pd.Series(v, dtype="category"),
        lambda v: pl.Series(v, dtype=pl.Categorical),
        lambda v: pa.array(v).dictionary_encode(),
        lambda v: pa.array(v, NEWEST_TEXT),
    ],
)
def test_the_cure_for_text_reads_iso_and_guesses_nothing(wrap):
    column = wrap(["2023-02-01 00:00:00"])
    with pytest.raises(TypeError, match="parse it first") as refusal:
        sp.periodic(column, "year")
    cure, scope = (
        re.search("as in (.*)", str(refusal.value))[1],
        {"datetime": dt, "pd": pd, "pl": pl},
    )
    parsed = eval(cure, scope | {"column": column, "pyarrow": pa})
    assert sp.periodic(parsed, "year")[0] == pytest.approx([0.508671, 0.860961], abs=1e-6)
    with pytest.raises((ValueError, pl.exceptions.PolarsError)):
        eval(cure, scope | {"column": wrap(["01.02.2023 00:00:00"]), "pyarrow": pa})


@pytest.mark.parametrize("dtype", [pa.duration("ns"), pa.timestamp("us")], ids=str)
def test_the_least_tick_is_not_null(dtype):
    arrow = pa.array([-(2**63), None, 1]).cast(dtype)
    expected = sp.periodic([-(2**63), None, 1], 7, missing="zero")
    for column in (arrow, pl.Series(arrow), pd.Series(pd.arrays.ArrowExtensionArray(arrow))):
        assert (sp.periodic(column, f"7{dtype.unit}", missing="zero") == expected).all()
        assert (sp.periodic(column[:1], f"7{dtype.unit}") == expected[0]).all()
    with pytest.raises(ValueError, match="too far"):
        SinusoidalEncoder(2, missing="zero").fit(pa.table({"a": arrow}))


def test_an_index_within_a_batch_says_so():
    with pytest.raises(ValueError, match=r"values\[1\] is missing.*within one Dask chunk"):
        sp.periodic(da.from_array(np.array([1, 2, 3, np.nan]), 2), 24).compute()
    with pytest.raises(ValueError, match="in row 1 .rows count from 0 within the batch.*='nan' or"):
        PeriodicEncoder(24).fit([[1], [np.nan]])


def test_polars_needs_no_pyarrow():
    code = """
        import datetime as dt, sys
        sys.modules["pyarrow"] = None
        import polars as pl, sinpe_fast as sp
        for item in dt.datetime(2024, 1, 1, 6, tzinfo=dt.UTC), dt.time(6), dt.timedelta(0.25):
            frame = pl.DataFrame({"a": [item, None]})
            print(sp.periodic(frame, "day", missing="zero").sum(), end=" ")
    """
    assert run_python(code) == "1.0 1.0 1.0"
