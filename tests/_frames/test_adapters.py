"""What is particular to one engine."""

import gc

import dask.dataframe as dd
import duckdb
import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pytest

from sinpe_fast import frames
from sinpe_fast._frames import core
from support import run_python

DAILY = frames.Periodic("when", "day")
MORNINGS = pd.date_range("2024-03-30 06:00", periods=3, tz="Europe/Berlin", name="when")


@pytest.fixture
def blocks(monkeypatch):
    """The blocks that the core has computed for at least one row."""
    made, compute = [], core.Request.compute

    def noting(*arguments):
        if (block := compute(*arguments)).values.size:
            made.append(block.values)
        return block

    monkeypatch.setattr(core.Request, "compute", noting)
    return made


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_frame_adopts_the_columns_without_a_copy(make, blocks):
    result = frames.with_features(make({"when": np.arange(99).astype("M8[ms]")}), DAILY)
    assert np.shares_memory(np.asarray(result["when_day_cos1"]), blocks[0])


@pytest.mark.parametrize(
    "index", [MORNINGS, MORNINGS[[0, 0, 1]], pd.MultiIndex.from_arrays([[7, 7, 8], MORNINGS])]
)
def test_pandas_keeps_its_index_and_can_read_it(index):
    frame = pd.DataFrame({0: [6, 6, 30]}, index).rename_axis(columns="field")
    frame.attrs["unit"] = "kW"
    result = frames.with_features(frame, DAILY, frames.Periodic(0, 24))
    assert list(result) == [0, "when_day_sin1", "when_day_cos1", "0_24_sin1", "0_24_cos1"]
    assert result.iloc[:, 1:].to_numpy().tolist() == [[1, 0, 1, 0]] * 3
    assert result.index.equals(index)
    assert (result.attrs, result.columns.name) == ({"unit": "kW"}, "field")
    result.iloc[0] = 9
    assert frame[0].tolist() == [6, 6, 30]


def test_dask_reads_its_index_and_keeps_its_divisions():
    frame = dd.from_pandas(pd.DataFrame({"load": [1, 2, 3]}, MORNINGS), 2)
    result = frames.with_features(frame, DAILY)
    assert result.divisions == frame.divisions
    assert result["when_day_sin1"].compute().tolist() == [1, 1, 1]


@pytest.mark.parametrize(
    ("frame", "error", "message"),
    [
        (pd.DataFrame([[1, 2]], columns=["when", "when"]), ValueError, "2 columns named 'when'"),
        (pd.DataFrame({("when", "a"): MORNINGS}), ValueError, "several levels"),
        (
            pd.DataFrame({"when": MORNINGS, "when_day_cos1": 0}),
            ValueError,
            "'when_day_cos1' is taken",
        ),
        (pd.DataFrame({"a": 1}, MORNINGS.rename(None)), ValueError, "rename_axis"),
        (dd.from_dict({"when": [1]}, 1).astype("category"), TypeError, "as_known"),
        (duckdb.sql("SELECT today() AS when, [1::VARIANT] v"), TypeError, "'v' is a VARIANT"),
        (pl.LazyFrame({"when": [True]}), TypeError, "column 'when'"),
        (pl.LazyFrame({"when": [[1]]}), (TypeError, ValueError), "nested"),
        (pd.Series(MORNINGS), TypeError, "Series; pass a pandas"),
        ({"when": MORNINGS}, TypeError, "dict; pass a pandas"),
    ],
)
def test_frames_that_are_refused(frame, error, message):
    with pytest.raises(error, match=message):
        frames.with_features(frame, DAILY)


def test_a_narwhals_frame_stays_one():
    frame = nw.from_native(pl.from_pandas(MORNINGS.to_frame()).lazy())
    assert frames.with_features(frame, DAILY).collect()["when_day_sin1"].to_list() == [1, 1, 1]


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
def test_polars_pushes_down_and_computes_each_row_once(tmp_path, blocks, engine):
    path = tmp_path / "events.parquet"
    pl.DataFrame(
        {"id": range(99), "when": np.arange(99).astype("M8[ms]"), "text": "a"}
    ).write_parquet(path)
    query = frames.with_features(pl.scan_parquet(path), DAILY).filter(pl.col("id") < 9)
    query = query.select("when_day_sin1", "when_day_cos1")
    scan = query.explain().partition("Parquet SCAN")[2]
    assert "2/3 COLUMNS" in scan
    assert "SELECTION" in scan
    assert len(query.collect(engine=engine)) == sum(block.shape[1] for block in blocks) == 9


@pytest.mark.parametrize(
    "read", [pa.csv.read_csv, lambda path: pl.read_csv(path, try_parse_dates=True)]
)
def test_a_reader_that_turns_offsets_into_utc(tmp_path, read):
    (path := tmp_path / "a.csv").write_text(
        "when\n2024-03-30 06:00:00+01:00\n2024-03-31 06:00:00+02:00\n"
    )
    result = pa.table(
        frames.with_features(read(path), frames.Periodic("when", "day", tz="Europe/Berlin"))
    )
    assert (result[1].to_pylist(), result[2].to_pylist()) == ([1, 1], [0, 0])


def test_polars_drops_a_feature_that_is_not_used():
    frame = pl.LazyFrame({"id": [1], "when": pl.Series([None], dtype=pl.Date)})
    query = frames.with_features(frame, frames.Periodic("when", "day", missing="raise"))
    assert query.select("id").collect().item() == 1


@pytest.mark.parametrize("unit", ["s", "h", "D"])
def test_the_unit_of_a_column_changes_no_bit(unit):
    stamps = np.random.default_rng(0).integers(-(2 * 10**12), 2 * 10**12, 4000).astype("M8[ms]")
    feature = frames.Sinusoidal("t", 6, unit=unit)
    tables = (pa.table({"t": stamps.astype(f"M8[{ticks}]")}) for ticks in ("ms", "us", "ns"))
    ms, us, ns = (frames.with_features(t, feature, dtype="float64").drop(["t"]) for t in tables)
    assert ms == us == ns


def test_duckdb_keeps_its_limits():
    connection = duckdb.connect(config={"threads": 1, "memory_limit": "512MiB"})
    result = frames.with_features(connection.sql("SELECT today() AS when"), DAILY)
    asking = "current_setting('threads'), current_setting('memory_limit')"
    assert result.project(asking).fetchall() == [(1, "512.0 MiB")]


def test_duckdb_results_share_no_setting():
    def result_in(zone):
        connection = duckdb.connect()
        connection.execute("SET TimeZone = ?", [zone])
        return frames.with_features(connection.sql("SELECT today() AS when"), DAILY)

    first, second = result_in("Asia/Tokyo"), result_in("Europe/Berlin")
    asking = "current_setting('TimeZone'), current_setting('default_order')"
    before = second.project(asking).fetchall()
    first.query("v", "SET default_order = 'desc'")
    assert first.project(asking).fetchall() == [("Asia/Tokyo", "DESC")]
    assert second.project(asking).fetchall() == before


@pytest.mark.parametrize("threads", [1, 4])
def test_a_duckdb_result_takes_more_features(threads):
    result = duckdb.connect(config={"threads": threads}).sql("SELECT range i FROM range(400001)")
    for prefix in "abc":
        result = frames.with_features(result, frames.Periodic("i", 4, prefix=prefix))
    assert result.aggregate("count(*), sum(a_4_cos1 * c_4_cos1)").fetchall() == [(400001, 200001)]


def test_arrow_keeps_its_metadata():
    schema = pa.schema([pa.field("when", pa.date32(), False, {"a": "b"})], {"c": "d"})
    result = frames.with_features(pa.table([[3]], schema), DAILY).schema
    assert result.remove(2).remove(1).equals(schema, check_metadata=True)


def test_duckdb_keeps_every_type_and_the_sessions_zone():
    connection = duckdb.connect()
    connection.execute("SET TimeZone = 'Asia/Tokyo'; CREATE TYPE mood AS ENUM ('sad', 'o, k')")
    connection.execute("""
        CREATE TABLE t AS SELECT DATE '2024-01-01' "when", 2::UHUGEINT << 126 a, uuid() b,
        'o, k'::mood c, TIMETZ '12:00:00+02' d, '{"a": 1}'::JSON e, '101'::BIT f, now() g,
        {'u': [uuid(), NULL], 's': 'NULL, ''x'' ]'} h, INTERVAL 1 MONTH i, MAP {1: 2.5} j,
        'infinity'::TIMESTAMP k, -(1::HUGEINT << 126) l, '\\x00'::BLOB m, [0.1::DOUBLE, 'nan'] n,
        [INTERVAL '3000000 hours'] o, union_value(a := 1)::UNION(a INT, b TEXT) p
    """)
    relation = connection.table("t")
    result = frames.with_features(relation, DAILY)
    assert result.types[:-2] == relation.types
    as_text = "COLUMNS(*)::VARCHAR"
    assert result.project(as_text).fetchall()[0][:-2] == relation.project(as_text).fetchall()[0]


@pytest.mark.parametrize(
    "kind", ["DATE", "TIMESTAMP", "TIMESTAMP_S", "TIMESTAMP_NS", "TIMESTAMPTZ"]
)
def test_duckdbs_infinity_is_missing(kind):
    relation = duckdb.connect().sql(f"SELECT unnest(['infinity', '-infinity'])::{kind} t")
    result = frames.with_features(relation, frames.Periodic("t", "1h"))
    assert result.project("#2, #3").fetchall() == [(None, None)] * 2


def test_duckdbs_intervals_and_wide_numbers():
    relation = duckdb.connect().sql(
        "SELECT TIMESTAMP '2024-03-02 06:00' - TIMESTAMP '2024-01-01' a, "
        "(1::HUGEINT << 100) + 1 b, 0.25::DECIMAL(4, 2) c, INTERVAL 1 MONTH d, "
        "-INTERVAL '3000018 hours' e"
    )
    features = [frames.Periodic("a", "day"), frames.Periodic("b", 4), frames.Periodic("c", 1)]
    features.append(frames.Periodic("e", "day"))
    assert frames.with_features(relation, *features).fetchall()[0][5:] == (1, 0) * 4
    with pytest.raises(duckdb.Error, match="months"):
        frames.with_features(relation, frames.Sinusoidal("d", 2)).fetchall()


def test_duckdb_names_ignore_case():
    relation = duckdb.connect().sql("SELECT DATE '2024-01-01' \"when\", 1 WHEN_DAY_SIN1")
    with pytest.raises(ValueError, match="'when_day_sin1' is taken"):
        frames.with_features(relation, DAILY)
    with pytest.raises(ValueError, match="DuckDB has no dtype float16"):
        frames.with_features(relation, DAILY, dtype="float16")


def test_a_duckdb_result_is_live_and_leaves_the_connection_free():
    connection = duckdb.connect()
    connection.execute("CREATE TABLE t AS SELECT range i FROM range(1000000)")
    result = frames.with_features(connection.table("t"), frames.Periodic("i", 4))
    gc.collect()
    assert result.limit(2).fetchall() == [(0, 0, 1), (1, 1, 0)]
    connection.execute("INSERT INTO t VALUES (1)")
    assert result.aggregate("count(*), sum(i_4_sin1)").fetchall() == [(1000001, 1)]
    twice = result.set_alias("a").join(result.set_alias("b"), "i")
    assert twice.aggregate("count(*)").fetchall() == [(1000003,)]


@pytest.mark.parametrize(
    ("make", "others"),
    [
        ("import polars; frame = polars.DataFrame", "pandas pyarrow"),
        ("import pandas; frame = pandas.DataFrame", "polars pyarrow"),
        ("import pyarrow; frame = pyarrow.table", "polars"),
    ],
)
def test_an_engine_needs_no_other(make, others):
    code = f"""
        import datetime, sys
        sys.modules.update(dict.fromkeys("{others} sklearn dask duckdb pyspark numba".split()))
        from sinpe_fast import frames
        {make}({{"t": [datetime.datetime(2024, 1, 1, 6), None]}})
        features = frames.Periodic("t", "day"), frames.Sinusoidal("t", 2)
        print(frames.with_features(frame, *features).shape)
    """
    assert run_python(code) == "(2, 5)"


def test_the_core_imports_no_engine():
    loaded = run_python("import sys, sinpe_fast as sp; sp.periodic([1], 2); print(*sys.modules)")
    assert not {"narwhals", "pandas", "polars", "pyarrow"} & set(loaded.split())
