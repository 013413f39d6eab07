"""Columns of lists. The oracle is the call on a flat NumPy array, cut into lists by Python."""

import datetime
import functools
import pickle
import re

import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.sql import functions

import sinpe_fast as sp
from _frames.engines import Engine, engines, stop_spark, with_features
from sinpe_fast import frames
from sinpe_fast._frames import arrow, core


def arrow_backed(table):
    return table.to_pandas(types_mapper=pd.ArrowDtype)


def as_objects(table):
    return pd.DataFrame({k: pd.Series(v, dtype=object) for k, v in table.to_pydict().items()})


def in_dask(table):
    parts = [arrow_backed(part) for part in (table[:2], table[:0], table[2:])]
    return dd.from_map(lambda i: parts[i], range(3))


ENGINES = engines()
ENGINES["pandas-objects"] = Engine(as_objects, ENGINES["pandas"].collect)
ENGINES["pandas"] = ENGINES["pandas"]._replace(load=arrow_backed)
ENGINES["dask"] = ENGINES["dask"]._replace(load=in_dask)
TYPED = [name for name in ENGINES if name != "pandas-objects"]
NUMBERS = [[2**53 + 1, None, 7], None, [], [5], [None], [-3, 11]]
CYCLE = frames.Periodic("x", 24)


@pytest.fixture(scope="module", autouse=True)
def _stop_spark():
    yield
    stop_spark()


@pytest.fixture(params=ENGINES)
def name(request):
    return request.param


def extended(name, column, *features, **keywords):
    frame = ENGINES[name].load(column if isinstance(column, pa.Table) else pa.table({"x": column}))
    return ENGINES[name].collect(with_features(frame, *features, **keywords))


def cut(rows, flat):
    items = iter(flat)
    return [None if row is None else [next(items) for _ in row] for row in rows]


def assert_lists(result, feature, rows, flat_call):
    """NaN from `flat_call` stands for a null. Python's floats hold every bit of the others."""
    flat = flat_call([item for row in rows for item in row or ()])
    if "into" in repr(feature):
        expected = [[None if np.isnan(vector[0]) else vector.tolist() for vector in flat]]
    else:
        expected = [[None if v != v else v for v in column.tolist()] for column in flat.T]
    for name, column in zip(feature.names, expected, strict=True):
        assert repr(result[name].to_pylist()) == repr(cut(rows, column))


def cycle(values, **keywords):
    return sp.periodic(values, 24, **{"missing": "nan"} | keywords)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_lengths_nulls_and_bits(name, dtype):
    def encoded(values):
        result = sp.encode([value or 0 for value in values], 5, dtype=dtype)
        return np.where([[value is None] for value in values], np.nan, result)

    reals = [[0.5, None, -1e6], [], None, [3.0], None, [None, 2.25]]
    zeros = functools.partial(cycle, missing="zero", dtype=dtype)
    expected = {
        CYCLE: functools.partial(cycle, dtype=dtype),
        frames.Periodic("x", 24, into="v"): functools.partial(cycle, dtype=dtype),
        frames.Periodic("x", 24, missing="zero", prefix="z"): zeros,
        frames.Periodic("x", 24, missing="zero", into="zv"): zeros,
        frames.Sinusoidal("item", 5): encoded,
        frames.Sinusoidal("item", 5, into="pe"): encoded,
    }
    columns = {"x": NUMBERS, "item": reals}
    result = extended(name, pa.table(columns), *expected, dtype=dtype)
    assert result["x"].to_pylist() == NUMBERS
    assert result["x_24_sin1"].type.value_type == result["v"].type.value_type.value_type == dtype
    for feature, call in expected.items():
        assert_lists(result, feature, columns[feature.column], call)


def test_times_and_zones(name):
    mornings = [datetime.datetime(2024, 3, 30, 5), None, datetime.datetime(2024, 3, 31, 4)]
    naive = pa.array([mornings, None, [], [datetime.datetime(9999, 12, 1)]])
    table = pa.table(
        {
            "naive": naive,
            "instant": naive.cast(pa.list_(pa.timestamp("us", "UTC"))),
            "day": [[datetime.date(2024, 2, 29), None], [], None, [datetime.date(1600, 1, 1)]],
            "gap": [[datetime.timedelta(hours=-6), None], None, [], [datetime.timedelta(400)]],
        }
    )
    settings = {
        "naive": {"periods": ["day", "year"]},
        "instant": {"periods": "day", "tz": "Europe/Berlin"},
        "day": {"periods": "year"},
        "gap": {"periods": "week"},
    }
    features = [frames.Periodic(column, **own) for column, own in settings.items()]
    result = extended(name, table, *features)
    assert result["instant_day_sin1"][0].as_py() == [1, None, 1]  # 06:00, across a clock change
    for feature in features:
        call = functools.partial(sp.periodic, missing="nan", **settings[feature.column])
        assert_lists(result, feature, table[feature.column].to_pylist(), call)


def hiding(kind):
    """Six lists of two. The first, the last and the third, which is null, hold bad values."""
    flat = pa.array([np.inf, None, 1, 2, None, np.inf, 3, 4, 5, 6, np.inf, None])
    buffers = [pa.py_buffer(np.packbits([1, 1, 0, 1, 1, 1], bitorder="little"))]
    if not pa.types.is_fixed_size_list(kind):
        offsets = np.arange(0, 13, 2, "i8" if pa.types.is_large_list(kind) else "i4")
        buffers.append(pa.py_buffer(offsets))
    return pa.Array.from_buffers(kind, 6, buffers, children=[flat])


KINDS = [pa.list_(pa.float64()), pa.large_list(pa.float64()), pa.list_(pa.float64(), 2)]


@pytest.mark.parametrize("name", [name for name in TYPED if name != "spark"])  # it gets copies
@pytest.mark.parametrize("kind", KINDS, ids=["list", "large", "fixed"])
@pytest.mark.parametrize(
    "spans", [[(1, 5)], [(3, 5)], [(2, 3)], [(3, 5), (1, 1), (1, 4), (2, 3)]], ids=str
)
def test_slices_chunks_and_hidden_values(name, kind, spans):
    engine, whole = ENGINES[name], hiding(kind)
    column = pa.chunked_array([whole[start:end] for start, end in spans])
    if name.startswith("polars"):  # an older one can neither import nor export such slices
        frame = engine.load(pa.table({"x": whole}))
        frame = pl.concat([frame[start:end] for start, end in spans], rechunk=False)
    else:
        frame = engine.load(pa.table({"x": column}))
    features = [frames.Periodic("x", 24, missing="raise", into=into) for into in (None, "v")]
    result = with_features(frame, *features)
    result = engine.collect(result.drop("x") if name.startswith("polars") else result)
    for feature in features:
        assert_lists(result, feature, column.to_pylist(), cycle)
        made = result[feature.names[0]].type
        assert getattr(made, "list_size", None) == getattr(kind, "list_size", None)
        assert made.id == kind.id or name.startswith(("polars", "duckdb"))


@pytest.mark.parametrize("rows", [[], [None, None], [[], []], [[None], None]], ids=str)
@pytest.mark.parametrize("name", TYPED)
def test_lists_without_a_value(name, rows):
    vector = frames.Periodic("x", 24, into="v")
    result = extended(name, pa.array(rows, pa.list_(pa.int64())), CYCLE, vector)
    assert result["x_24_sin1"].to_pylist() == result["v"].to_pylist() == rows
    assert result["x_24_sin1"].type.value_type == pa.float32()


def test_a_missing_element_can_be_an_error(name):
    with pytest.raises(Exception, match="column 'x' has a missing value.*each element counts"):
        extended(name, NUMBERS, frames.Periodic("x", 24, missing="raise"))


@pytest.mark.parametrize("name", [name for name in TYPED if name != "spark"])  # it has no such
def test_an_infinite_date_is_missing(name):
    column = pa.array([[2**63 - 1, 0, 1 - 2**63]], pa.list_(pa.timestamp("ns")))
    result = extended(name, column, frames.Periodic("x", "day"))
    assert result["x_day_cos1"].to_pylist() == [[None, 1, None]]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([[1]], "column 'x' holds numbers"),
        ([["2024-01-01"]], "column 'x'.*parse it first"),
        ([[True]], "column 'x'.*pass"),
        ([[[1]]], "column 'x' holds lists that are nested"),
        ([[{"a": 1}]], "column 'x'.*pass"),
    ],
)
def test_a_wrong_type_is_refused_at_the_call(name, rows, message):
    table = pa.table({"x": rows})
    frame = ENGINES[name].load(table[:0] if name in TYPED else table)
    with pytest.raises((TypeError, ValueError), match=message):
        with_features(frame, frames.Periodic("x", "day"))


@pytest.mark.parametrize("name", ["duckdb", "spark"])
def test_instants_of_a_session_need_a_zone(name):
    table = pa.table({"x": pa.array([[0]], pa.list_(pa.timestamp("us", "UTC")))})
    with pytest.raises(ValueError, match="column 'x' holds instants.*tz="):
        with_features(ENGINES[name].load(table), frames.Periodic("x", "day"))


def test_spark_without_arrow_functions(monkeypatch):
    monkeypatch.delattr(functions, "arrow_udf", raising=False)
    features = CYCLE, frames.Periodic("x", 24, into="v")
    for rows in (NUMBERS, [None, []]):
        result = extended("spark", pa.array(rows, pa.list_(pa.int64())), *features)
        for feature in features:
            assert_lists(result, feature, rows, cycle)


@pytest.mark.parametrize("name", [name for name in TYPED if name != "spark"])
def test_many_batches(name):
    random = np.random.default_rng(0)
    rows = [random.integers(99, size=n).tolist() if n < 4 else None for n in np.arange(5000) % 5]
    table = pa.table({"x": rows})
    result = extended(name, table[:300] if name == "arrow-reader" else table, CYCLE)
    assert_lists(result, CYCLE, rows[: len(result)], cycle)


def test_chunks_that_together_outgrow_small_lists(monkeypatch):
    monkeypatch.setattr(arrow, "_MOST_IN_SMALL_LISTS", 4)
    result = extended("arrow-table", NUMBERS, CYCLE)
    assert pa.types.is_large_list(result["x_24_sin1"].type)
    assert_lists(result, CYCLE, NUMBERS, cycle)


@pytest.mark.parametrize(
    "rows",
    [
        [np.array([2**53 + 1]), np.array([0.5]), np.array([]), None],
        [np.nan, np.arange(3), pd.NA, np.arange(9)[::4]],
        [(1, 2), range(2), pd.Series([3]), pd.array([4, None], "Int64")],
        [[], None],
    ],
)
def test_pandas_takes_lists_and_arrays_of_any_kind(rows):
    frame = pd.DataFrame({"x": np.fromiter(rows, object)}, [7] * len(rows))
    found = frames.with_features(frame, CYCLE)["x_24_cos1"]
    for row, result in zip(rows, found, strict=True):
        if hasattr(row, "__len__"):
            np.testing.assert_array_equal(result, cycle(row)[:, 1], strict=True)
        else:
            assert result is None


def test_pandas_keeps_zones_and_masks_within_lists():
    mornings = pd.date_range("2024-03-30 06:00", periods=2, tz="Europe/Berlin")
    masked = np.ma.array([6, 7], mask=[False, True])
    frame = pd.DataFrame({"t": [mornings.array, list(mornings)], "x": [masked, masked]})
    result = frames.with_features(frame, frames.Periodic("t", "day"), CYCLE)
    np.testing.assert_array_equal(np.stack(result["t_day_sin1"]), [[1, 1]] * 2)
    np.testing.assert_array_equal(np.stack(result["x_24_sin1"]), [[1, np.nan]] * 2)


@pytest.mark.parametrize(
    ("rows", "message"),
    [([[1], 2], "row 1 is 2"), ([2, [1]], r"is \[1\]"), ([np.ones((1, 1))], "nested in lists")],
)
def test_pandas_refuses_mixed_objects(rows, message):
    with pytest.raises(TypeError, match=message):
        frames.with_features(pd.DataFrame({"x": np.fromiter(rows, object)}), CYCLE)


def test_a_polars_plan_with_lists_pickles_and_knows_its_schema():
    frame = pl.LazyFrame({"x": NUMBERS})
    plan = frames.with_features(frame, CYCLE, frames.Periodic("x", 24, into="v"))
    result = pickle.loads(pickle.dumps(plan)).collect()
    assert result.schema == plan.collect_schema()
    assert_lists(result.to_arrow(), CYCLE, NUMBERS, cycle)


def test_duckdb_converts_each_element():
    relation = duckdb.sql(f"""
        SELECT [{24 * 10**20 + 6}::HUGEINT, NULL] x, [INTERVAL 6 HOURS] gap,
            ['infinity'::DATE, '2024-01-01']::DATE[2] d, 6 flat
    """)
    features = CYCLE, frames.Periodic("gap", "day"), frames.Periodic("d", "day")
    result = with_features(relation, *features).project("x_24_sin1, gap_day_sin1, d_day_cos1")
    assert result.fetchall() == [([1, None], [1], (None, 1))]
    flat = with_features(relation.project("flat AS x"), CYCLE)  # the same feature, without lists
    assert flat.fetchall() == [(6, 1, 0)]


def test_unix_times(name):
    stamps = np.array(["2024-03-30T05", "2024-03-31T04", "1969-07-20T20:17:40.25"], "M8[ms]")
    first, second, third = stamps.view("i8").tolist()
    rows = [[first, None, second], None, [third]]
    table = pa.table({"x": rows, "flat": [first / 1000, second / 1000, third / 1000]})
    local = frames.Periodic("x", "day", epoch="ms", tz="Europe/Berlin")
    in_utc = frames.Periodic("flat", "day", epoch="s")
    hours = frames.Sinusoidal("x", 2, epoch="ms", unit="h", origin="2024-03-30T05:00Z")
    result = extended(name, table, local, in_utc, hours)
    assert result["x_day_sin1"][0].as_py() == [1, None, 1]  # 06:00, across a clock change
    assert result["flat_day_cos1"].to_pylist() == sp.periodic(stamps, "day")[:, 1].tolist()
    assert result["x_sin0"][0].as_py() == [0, None, float(np.float32(np.sin(23)))]
    with pytest.raises(TypeError, match="epoch is 'ms', but column 'x' holds dates"):
        with_features(ENGINES[name].load(pa.table({"x": [stamps.tolist()]})), local)


def test_duckdb_has_a_function_for_each_epoch():
    relation = duckdb.sql("SELECT 21600 x")
    features = [frames.Periodic("x", "day", epoch=unit, prefix=unit) for unit in ("s", "D")]
    features += [frames.Sinusoidal("x", 1, epoch=unit, prefix=str(unit)) for unit in (None, "ms")]
    result = with_features(relation, *features)
    assert result.fetchall() == [(21600, 1, 0, 0, 1, *np.float32(np.sin([21600, 21.6])))]
    assert len(set(re.findall(r"sinpe_fast_\w+", result.sql_query()))) == 4


@pytest.mark.parametrize("name", ["arrow-reader", "polars-streaming", "duckdb"])
def test_a_stream_computes_a_batch_at_a_time(name, tmp_path, monkeypatch):
    rows, sizes, compute = 600_000, [], core.Request.compute

    def noting(request, feature, values, *others):
        sizes.append(len(values))
        return compute(request, feature, values, *others)

    monkeypatch.setattr(core.Request, "compute", noting)
    column = pa.ListArray.from_arrays(np.arange(0, 2 * rows + 1, 2), np.arange(2 * rows))
    (tmp_path / "part=0").mkdir()
    pq.write_table(pa.table({"x": column}), tmp_path / "part=0/a.parquet", row_group_size=20_000)
    result = ENGINES[name].collect(with_features(ENGINES[name].read_folder(str(tmp_path)), CYCLE))
    assert len(result) == rows
    assert sum(sizes) == 2 * rows >= 4 * max(sizes)
