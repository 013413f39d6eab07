"""One body of tests on every engine. The oracle is the call on a NumPy array."""

import contextlib
import datetime
import decimal
import functools
import io
import pickle
import re
import zoneinfo

import mpmath
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq
import pytest
from dask.distributed import Client, LocalCluster

import sinpe_fast as sp
from _frames.engines import engines, from_spark, spark, stop_spark, with_features
from sinpe_fast import frames
from support import assert_same_bits

ENGINES = engines()
BERLIN = zoneinfo.ZoneInfo("Europe/Berlin")
STAMPS = np.array(
    ["2024-03-30T05", "2024-03-31T04", "1969-07-20T20:17:40.25", "NaT", "2040-07-01T12"], "M8[us]"
)
GAPS = np.array([0, 90, "NaT", -5, 86400], "m8[s]").astype("m8[us]")
EVENTS = pa.table(
    {
        "id": [2**53 + 1, 1, None, 3, 4],
        "when": STAMPS,
        "instant": pa.array(STAMPS).cast(pa.timestamp("us", "UTC")),
        "gap": GAPS,
        "price": [0.5, None, float("nan"), -3.0, 1e6],
        "note": ["01.02.2024", None, "c", "d", "e"],
    }
)
CALENDAR = frames.Periodic("when", ["day", "week", "year"], harmonics=[4, 3, 2])


@pytest.fixture(scope="module", autouse=True)
def _workers():
    options = {"threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster):
        yield
    stop_spark()


@pytest.fixture(params=ENGINES)
def name(request):
    return request.param


def extended(name, table, *features, **keywords):
    frame = ENGINES[name].load(table)
    result = with_features(frame, *features, **keywords)
    assert isinstance(frame, type(result))
    return ENGINES[name].collect(result)


def assert_features(table, feature, expected):
    """NaN in `expected` stands for a null."""
    columns = [table.column(name) for name in feature.names]
    assert_same_bits(np.stack([column.to_numpy() for column in columns], 1), expected)
    nulls = np.stack([column.is_null().to_numpy() for column in columns], 1)
    np.testing.assert_array_equal(nulls, np.isnan(expected))


def encoded(counts, dim, **keywords):
    known = ~np.isnan(counts)
    result = sp.encode(np.where(known, counts, 0), dim, **keywords)
    result[~known] = np.nan
    return result


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_names_nulls_and_bits(name, dtype):
    periodic = functools.partial(sp.periodic, missing="nan", dtype=dtype)
    aware = [t and t.replace(tzinfo=datetime.UTC).astimezone(BERLIN) for t in STAMPS.tolist()]
    prices = np.array([0.5, np.nan, np.nan, -3, 1e6])
    expected = {
        CALENDAR: periodic(STAMPS, ["day", "week", "year"], harmonics=[4, 3, 2]),
        frames.Periodic("instant", ["day", "month"], tz="Europe/Berlin"): periodic(
            aware, ["day", "month"]
        ),
        frames.Periodic("when", "day", tz="Europe/Berlin", assume_utc=True, prefix="utc"): periodic(
            aware, "day"
        ),
        frames.Periodic("instant", "15min"): periodic(STAMPS, np.timedelta64(15, "m")),
        frames.Periodic("id", 4): periodic([2**53 + 1, 1, None, 3, 4], 4),
        frames.Periodic("gap", "hour", missing="zero"): periodic(GAPS, "hour", missing="zero"),
        frames.Sinusoidal("gap", 6, prefix="wait"): encoded(
            GAPS / np.timedelta64(1, "s"), 6, dtype=dtype
        ),
        frames.Sinusoidal("when", 4, unit="ms"): encoded(
            (STAMPS - np.datetime64(0, "s")) / np.timedelta64(1, "ms"), 4, dtype=dtype
        ),
        frames.Sinusoidal("price", 5, preset="whisper"): encoded(
            prices, 5, preset="whisper", dtype=dtype
        ),
    }
    result = extended(name, EVENTS, *expected, dtype=dtype)
    assert result.column_names == EVENTS.column_names + [n for f in expected for n in f.names]
    for feature, values in expected.items():
        assert_features(result, feature, values)
    own = ENGINES[name].collect(ENGINES[name].load(EVENTS))
    assert result.select(own.column_names).schema.types == own.schema.types
    assert repr(result.select(own.column_names).to_pylist()) == repr(own.to_pylist())
    assert result["instant_day_sin1"].to_pylist()[:2] == [1, 1]  # 06:00, across a clock change


def assert_vectors(column, expected):
    """A row of NaN in `expected` stands for a null."""
    rows, nulls = column.to_pylist(), np.isnan(expected[:, 0])
    assert [row is None for row in rows] == nulls.tolist()
    assert column.type.value_type == pa.from_numpy_dtype(expected.dtype)
    assert_same_bits(np.array([row for row in rows if row], expected.dtype), expected[~nulls])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_feature_as_one_vector(name, dtype):
    seconds = GAPS / np.timedelta64(1, "s")
    expected = {
        frames.Sinusoidal("gap", 512, into="pe"): encoded(seconds, 512, dtype=dtype),
        frames.Sinusoidal("gap", 1, into="a.b"): encoded(seconds, 1, dtype=dtype),
        frames.Periodic("when", "day", into="clock", missing="zero"): sp.periodic(
            STAMPS, "day", missing="zero", dtype=dtype
        ),
    }
    result = extended(name, EVENTS.select(["gap", "when"]), *expected, dtype=dtype)
    assert result.column_names == ["gap", "when", "pe", "a.b", "clock"]
    for column, values in zip(result.columns[2:], expected.values(), strict=True):
        assert name in ("spark", "pandas") or column.type.list_size == values.shape[1]
        assert_vectors(column, values)


def test_far_dates_days_and_decimals(name):
    """The first time does not exist in the zone of Spark's session."""
    stamps = np.array(["2024-03-10T02:30", "9999-12-31T23:59:59.999999", "1600-01-01"], "M8[us]")
    days, digits = stamps.astype("M8[D]"), decimal.Decimal("1700000000.123456789")
    table = pa.table({"t": stamps, "d": days, "x": [digits, None, -digits]})
    table = table.drop_columns(["d", "x"]) if name == "dask" else table  # they would be objects
    with mpmath.workdps(40):
        sine = float(mpmath.sin(mpmath.mpf(str(digits))))
    features = frames.Periodic("t", "year"), frames.Periodic("d", "year"), frames.Sinusoidal("x", 1)
    result = extended(name, table, *features[: table.num_columns], dtype="float64")
    assert_features(result, features[0], sp.periodic(stamps, "year", dtype="float64"))
    if name != "dask":
        assert_features(result, features[1], sp.periodic(days, "year", dtype="float64"))
        assert result["x_sin0"].to_pylist() == [sine, None, -sine]


def test_an_empty_frame(name):
    waiting, vector = frames.Sinusoidal("gap", 2), frames.Sinusoidal("gap", 2, into="v")
    result = extended(name, EVENTS[:0], CALENDAR, waiting, vector)
    assert result.num_rows == 0
    assert result.schema.types[6:-1] == [pa.float32()] * 20
    if name == "pandas":  # an object column has only the type of its rows
        assert result["v"].type == pa.null()
    else:
        assert result["v"].type.value_type == pa.float32()


def test_a_column_that_is_all_null_is_judged_by_its_type(name):
    table, feature = pa.table({"n": pa.nulls(3, pa.int64())}), frames.Periodic("n", "day")
    if name.startswith("pandas"):  # there the dtype of nulls is an accident
        assert extended(name, table, feature)["n_day_sin1"].null_count == 3
    else:
        with pytest.raises(TypeError, match="column 'n' holds numbers"):
            extended(name, table, feature)


@pytest.mark.parametrize("setting", [{"unit": "h"}, {"origin": "2024-01-01"}])
def test_so_is_its_use_of_a_unit_or_an_origin(name, setting):
    table, feature = pa.table({"n": pa.nulls(3, pa.int64())}), frames.Sinusoidal("n", 1, **setting)
    if name.startswith("pandas"):
        assert extended(name, table, feature)["n_sin0"].null_count == 3
    else:
        with pytest.raises(TypeError, match="column 'n' holds numbers"):
            extended(name, table, feature)


def test_an_origin_with_a_zone(name):
    feature = frames.Sinusoidal("instant", 1, unit="h", origin="2024-03-30T06:00+01:00")
    assert_features(extended(name, EVENTS[:2], feature), feature, np.float32(np.sin([[0], [23]])))


@pytest.mark.parametrize("name", [name for name in ENGINES if name != "spark"])  # it has no such
def test_an_infinite_date_is_missing(name):
    table = pa.table({"t": pa.array([2**63 - 1, 1 - 2**63, 0], pa.timestamp("ns"))})
    features = frames.Periodic("t", "day"), frames.Sinusoidal("t", 2)
    result = extended(name, table, *features)
    for feature in features:
        assert_features(result, feature, np.float32([[np.nan] * 2, [np.nan] * 2, [0, 1]]))


@pytest.mark.parametrize("missing", ["null", "zero"])
def test_a_column_that_is_all_null(name, missing):
    table = pa.table({"when": pa.nulls(3, pa.timestamp("us"))})
    features = [
        frames.Periodic("when", "day", missing=missing),
        frames.Sinusoidal("when", 2, missing=missing),
        frames.Sinusoidal("when", 2, missing=missing, into="v"),
    ]
    result = extended(name, table, *features).to_pydict()
    assert result.pop("v") == [None if missing == "null" else [0, 0]] * 3
    assert list(result.values())[1:] == [[None if missing == "null" else 0] * 3] * 4


def test_a_missing_value_can_be_an_error(name):
    with pytest.raises(Exception, match="column 'when' has a missing value.*'null' or 'zero'"):
        extended(name, EVENTS, frames.Periodic("when", "day", missing="raise"))


def test_odd_names_stay_names(name):
    odd = [
        "a b",
        "a.b",
        'say "hi"',
        "it's",
        "`x`",
        "^a.*$",
        "*",
        "#1",
        "1); DROP TABLE t; --",
        "c1",
    ]
    table = pa.table({column: [6 * i, 1, 2] for i, column in enumerate(odd)})
    features = [frames.Periodic(column, 24) for column in odd]
    result = extended(name, table, *features)
    assert result.column_names[: len(odd)] == odd
    for feature in features:
        assert result[feature.column].to_pylist() == table[feature.column].to_pylist()
        assert_features(result, feature, sp.periodic(table[feature.column].to_numpy(), 24))


@pytest.mark.parametrize(
    ("feature", "error", "message"),
    [
        (frames.Periodic("whne", "day"), ValueError, "no column 'whne'; did you mean 'when'"),
        (
            frames.Periodic("note", "day"),
            TypeError,
            "column 'note'.*parse it first.*(ISO8601|%Y-%m|yyyy-MM)",
        ),
        (frames.Sinusoidal("note", 2), TypeError, "column 'note'.*parse it first"),
        (frames.Periodic("id", "day"), TypeError, "column 'id' holds numbers"),
        (frames.Periodic("when", 24), TypeError, "column 'when' holds dates"),
        (frames.Periodic("gap", "month"), TypeError, "column 'gap' holds durations"),
        (frames.Periodic("when", "hour", tz="UTC"), (TypeError, ValueError), "zone"),
        (frames.Sinusoidal("gap", 2, origin="2024-01-01"), TypeError, "leave origin out"),
        (frames.Sinusoidal("price", 2, unit="h"), TypeError, "unit is 'h', but column 'price'"),
        (frames.Sinusoidal("instant", 2, origin="2024-01-01"), ValueError, "origin has none"),
        (frames.Sinusoidal("when", 2, origin="2024-01-01T00Z"), ValueError, "'when' has none"),
        (frames.Periodic("instant", "day", prefix="when", tz="UTC"), ValueError, "is taken"),
    ],
)
def test_a_mistake_is_refused_at_the_call(name, feature, error, message):
    with pytest.raises(error, match=message):
        with_features(ENGINES[name].load(EVENTS), CALENDAR, feature)


@pytest.mark.parametrize("name", ["duckdb", "spark"])
def test_instants_of_a_session_need_a_zone(name):
    with pytest.raises(ValueError, match="column 'instant' holds instants.*tz="):
        with_features(ENGINES[name].load(EVENTS), frames.Periodic("instant", "day"))


@pytest.mark.parametrize("name", [name for name in ENGINES if name not in ("duckdb", "spark")])
def test_elsewhere_the_columns_own_zone_counts(name):
    table = pa.table({"t": EVENTS["instant"][:3].cast(pa.timestamp("us", "Europe/Berlin"))})
    result = extended(name, table, frames.Periodic("t", "day"))
    assert result["t_day_sin1"].to_pylist()[:2] == [1, 1]


def test_float16_is_given_or_refused(name):
    if name in ("duckdb", "spark") or ("polars" in name and not hasattr(pl, "Float16")):
        with pytest.raises(ValueError, match="has no dtype float16"):
            extended(name, EVENTS, CALENDAR, dtype="float16")
    else:
        assert extended(name, EVENTS, CALENDAR, dtype="float16").schema.types[-1] == pa.float16()


@pytest.mark.parametrize("name", [name for name, engine in ENGINES.items() if engine.is_lazy])
def test_a_lazy_frame_reads_no_row(name):
    """Its first row would raise."""
    frame = ENGINES[name].load(EVENTS[3:])
    result = with_features(frame, frames.Periodic("when", "day", missing="raise"))
    with pytest.raises(Exception, match="missing value"):
        ENGINES[name].collect(result)


@pytest.mark.parametrize("name", [name for name in ENGINES if name != "arrow-reader"])
def test_a_result_can_be_run_twice_and_extended(name):
    engine, frame = ENGINES[name], ENGINES[name].load(EVENTS.select(["when", "id"]))
    result = with_features(with_features(frame, CALENDAR), frames.Periodic("id", 7))
    assert engine.collect(result) == engine.collect(result)
    assert engine.collect(result).shape == (5, 22)
    assert engine.collect(frame).column_names == ["when", "id"]


def parquet_takes_null_vectors():
    """Older pyarrow fails on them, whoever made them."""
    table = pa.table({"v": pa.array([None, [1]], pa.list_(pa.int8(), 1))})
    with contextlib.suppress(pa.ArrowException):
        pq.write_table(table, file := io.BytesIO())
        return pq.read_table(file).num_rows == 2
    return False


@pytest.mark.parametrize("name", [name for name, engine in ENGINES.items() if engine.read_folder])
def test_partitioned_parquet_in_and_out(name, tmp_path):
    ids = np.arange(150_000)
    stamps = np.datetime64("2020-01-01", "us") + np.random.default_rng(0).integers(
        10**14, size=ids.size
    )
    gaps = np.where((ids % 7 == 0) & parquet_takes_null_vectors(), np.nan, ids)
    table = pa.table({"id": ids, "when": stamps, "gap": gaps, "part": ids % 3})
    source, target = str(tmp_path / "in"), str(tmp_path / "out")
    pq.write_to_dataset(table, source, ["part"])
    engine, vector = ENGINES[name], frames.Sinusoidal("gap", 4, into="v")
    engine.write_folder(with_features(engine.read_folder(source), CALENDAR, vector), target)
    assert len(list((tmp_path / "out").glob("part=*"))) == 3
    if name == "duckdb":  # pyarrow cannot read its null arrays, even those from plain SQL
        result = engine.collect(engine.read_folder(target)).sort_by("id")
    else:
        result = pa.dataset.dataset(target).to_table().sort_by("id")
    assert_vectors(result["v"], encoded(gaps, 4))
    expected = sp.periodic(stamps, ["day", "week", "year"], harmonics=[4, 3, 2])
    assert_features(result, CALENDAR, expected)


def test_a_dask_graph_names_public_modules_only():
    stored = pickle.dumps(with_features(ENGINES["dask"].load(EVENTS).persist(), CALENDAR).expr.func)
    assert b"sinpe_fast.frames" in stored
    assert b"sinpe_fast._" not in stored


def test_spark_keeps_its_plan(tmp_path, capsys):
    table = pa.table({"i": [1, 2, 3, 4], "text": list("abcd"), "part": [0, 0, 1, 1]})
    pq.write_to_dataset(table, tmp_path, ["part"])
    frame = spark().read.parquet(str(tmp_path))
    result = with_features(frame, frames.Periodic("i", 4)).filter((frame.i > 3) & (frame.part == 1))
    assert result.select(frame.i, "i_4_cos1").collect() == [(4, 1)]
    result.select("i_4_cos1").explain("formatted")
    plan = capsys.readouterr().out
    assert re.search(r"PartitionFilters: .*\(part#\d+ = 1\)", plan)
    assert re.search(r"PushedFilters: .*GreaterThan\(i,3\)", plan)
    assert "ReadSchema: struct<i:bigint>" in plan


def test_spark_tells_names_apart_by_case():
    result = with_features(spark().sql("SELECT 2 I, 1 i"), frames.Periodic("i", 4))
    assert (result.columns[:2], result.collect()) == (["I", "i"], [(2, 1, 1, 0)])


def test_spark_raises_on_no_row_that_a_join_has_dropped():
    rows = spark().sql("SELECT id, nullif(id, 0) i FROM range(3)")
    joined = rows.join(spark().sql("SELECT id * id id FROM range(1, 2)"), "id")
    result = with_features(joined, frames.Periodic("i", 4, missing="raise"))
    assert result.filter("i_4_sin1 > 0").collect() == [(1, 1, 1, 0)]


def test_spark_reads_only_its_sources():
    frame = spark().sql(
        "SELECT INTERVAL '1-2' YEAR TO MONTH m, 1 twin, 2 twin, 1Y i, INTERVAL 6 HOURS h, NULL n"
    )
    features = frames.Periodic("i", 4), frames.Periodic("h", "day"), frames.Periodic("n", "day")
    result = with_features(frame, *features)
    assert result.schema[:6] == frame.schema
    assert list(from_spark(result.drop("m", "twin")).to_pylist()[0].values())[3:] == [
        1,
        0,
        1,
        0,
        None,
        None,
    ]
    with pytest.raises(TypeError, match="column 'm' has dtype interval year to month"):
        with_features(frame, frames.Periodic("m", "day"))
