"""One body of tests on every engine. The oracle is the call on a NumPy array."""

import datetime
import functools
import pickle
import zoneinfo

import numpy as np
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq
import pytest
from dask.distributed import Client, LocalCluster
from pyspark.sql import SparkSession

import sinpe_fast as sp
from _frames.engines import engines, start_spark
from sinpe_fast import frames
from support import assert_same_bits

ENGINES = engines(functools.cache(start_spark))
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
    if session := SparkSession.getActiveSession():
        session.stop()


@pytest.fixture(params=ENGINES)
def name(request):
    return request.param


def extended(name, table, *features, **keywords):
    frame = ENGINES[name].load(table)
    result = frames.with_features(frame, *features, **keywords)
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


def test_an_empty_frame(name):
    waiting = frames.Sinusoidal("gap", 2)
    result = extended(name, EVENTS[:0], CALENDAR, waiting)
    assert result.num_rows == 0
    assert result.schema.types[6:] == [pa.float32()] * 20


@pytest.mark.parametrize("missing", ["null", "zero"])
def test_a_column_that_is_all_null(name, missing):
    table = pa.table({"when": pa.nulls(3, pa.timestamp("us"))})
    features = [
        frames.Periodic("when", "day", missing=missing),
        frames.Sinusoidal("when", 2, missing=missing),
    ]
    result = extended(name, table, *features).to_pydict()
    assert list(result.values())[1:] == [[None if missing == "null" else 0] * 3] * 4


def test_a_missing_value_can_be_an_error(name):
    with pytest.raises(Exception, match="column 'when' has a missing value"):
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
        (frames.Periodic("note", "day"), TypeError, "column 'note' holds text.*(%d|dd)"),
        (frames.Sinusoidal("note", 2), TypeError, "column 'note' holds text"),
        (frames.Periodic("id", "day"), TypeError, "column 'id' holds numbers"),
        (frames.Periodic("when", 24), TypeError, "column 'when' holds dates"),
        (frames.Periodic("gap", "month"), TypeError, "column 'gap' holds durations"),
        (frames.Periodic("when", "hour", tz="UTC"), (TypeError, ValueError), "zone"),
        (frames.Sinusoidal("gap", 2, origin="2024-01-01"), TypeError, "leave origin out"),
        (frames.Periodic("instant", "day", prefix="when", tz="UTC"), ValueError, "is taken"),
    ],
)
def test_a_mistake_is_refused_at_the_call(name, feature, error, message):
    with pytest.raises(error, match=message):
        frames.with_features(ENGINES[name].load(EVENTS), CALENDAR, feature)


@pytest.mark.parametrize("name", ["duckdb", "spark"])
def test_instants_of_a_session_need_a_zone(name):
    with pytest.raises(ValueError, match="column 'instant' holds instants.*tz="):
        frames.with_features(ENGINES[name].load(EVENTS), frames.Periodic("instant", "day"))


@pytest.mark.parametrize("name", [name for name in ENGINES if name not in ("duckdb", "spark")])
def test_elsewhere_the_columns_own_zone_counts(name):
    table = pa.table({"t": EVENTS["instant"][:3].cast(pa.timestamp("us", "Europe/Berlin"))})
    result = extended(name, table, frames.Periodic("t", "day"), dtype="float16")
    assert result["t_day_sin1"].to_pylist()[:2] == [1, 1]
    assert result["t_day_sin1"].type == pa.float16()


@pytest.mark.parametrize("name", [name for name, engine in ENGINES.items() if engine.is_lazy])
def test_a_lazy_frame_reads_no_row(name):
    """Its first row would raise."""
    frame = ENGINES[name].load(EVENTS[3:])
    result = frames.with_features(frame, frames.Periodic("when", "day", missing="raise"))
    with pytest.raises(Exception, match="missing value"):
        ENGINES[name].collect(result)


@pytest.mark.parametrize("name", [name for name in ENGINES if name != "arrow-reader"])
def test_a_result_can_be_run_twice_and_extended(name):
    engine, frame = ENGINES[name], ENGINES[name].load(EVENTS.select(["when", "id"]))
    result = frames.with_features(frames.with_features(frame, CALENDAR), frames.Periodic("id", 7))
    assert engine.collect(result) == engine.collect(result)
    assert engine.collect(result).shape == (5, 22)
    assert engine.collect(frame).column_names == ["when", "id"]


@pytest.mark.parametrize("name", [name for name, engine in ENGINES.items() if engine.read_folder])
def test_partitioned_parquet_in_and_out(name, tmp_path):
    ids = np.arange(150_000)
    stamps = np.datetime64("2020-01-01", "us") + np.random.default_rng(0).integers(
        10**14, size=ids.size
    )
    table = pa.table({"id": ids, "when": stamps, "part": ids % 3})
    source, target = str(tmp_path / "in"), str(tmp_path / "out")
    pq.write_to_dataset(table, source, ["part"])
    engine = ENGINES[name]
    engine.write_folder(frames.with_features(engine.read_folder(source), CALENDAR), target)
    assert len(list((tmp_path / "out").glob("part=*"))) == 3
    result = pa.dataset.dataset(target).to_table().sort_by("id")
    expected = sp.periodic(stamps, ["day", "week", "year"], harmonics=[4, 3, 2])
    assert_features(result, CALENDAR, expected)


def test_a_dask_graph_names_public_modules_only():
    stored = pickle.dumps(
        frames.with_features(ENGINES["dask"].load(EVENTS).persist(), CALENDAR).expr.func
    )
    assert b"sinpe_fast.frames" in stored
    assert b"sinpe_fast._" not in stored
