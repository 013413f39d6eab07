"""What is particular to one engine."""

import importlib
import pickle
import re

import dask.dataframe as dd
import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import sinpe_fast as sp
from sinpe_fast import frames
from sinpe_fast._frames import core
from support import STORED, assert_same_bits, run_python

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
    always_copies = make is pd.DataFrame and pd.__version__.startswith("2.")  # as its assign does
    assert np.shares_memory(np.asarray(result["when_day_cos1"]), blocks[0]) != always_copies


@pytest.mark.parametrize("make", [pl.DataFrame, pl.LazyFrame, pa.table])
def test_a_frame_adopts_the_vectors_without_a_copy(make, blocks):
    frame = make({"i": [0.0, None, 2.0]})
    result = frames.with_features(frame, frames.Sinusoidal("i", 8, into="v"))
    result = result.collect() if make is pl.LazyFrame else result
    vectors = (result.to_arrow() if isinstance(result, pl.DataFrame) else pa.table(result))["v"]
    assert vectors.chunk(0).buffers()[-1].address in [block.ctypes.data for block in blocks]


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("dim", [1, 3])
@pytest.mark.parametrize("ranks", [[0, None, 2], [None, 1], [0, 1, 2], [None, None], []])
def test_pandas_has_a_numpy_row_for_each_vector(tmp_path, blocks, ranks, dim, dtype):
    frame = pd.DataFrame({"i": np.array(ranks, float)}, [7] * len(ranks))
    result = frames.with_features(frame, frames.Sinusoidal("i", dim, into="v"), dtype=dtype)
    assert all(row is None or np.shares_memory(row, blocks[0]) for row in result["v"])
    result.to_parquet(tmp_path / "a.parquet")
    for found in (result, pd.read_parquet(tmp_path / "a.parquet")):
        assert found["v"].dtype == object
        assert [row is None for row in found["v"]] == [rank is None for rank in ranks]
        for row, rank in zip(found["v"].dropna(), frame["i"].dropna(), strict=True):
            assert_same_bits(row, sp.encode(rank, dim, dtype=dtype))


def test_dask_keeps_its_vectors_in_arrow():
    frame = dd.from_pandas(pd.DataFrame({"i": [0, None, 0]}), 2)
    fresh = frames.with_features(frame, frames.Sinusoidal("i", 2, into="v"))
    step = pickle.loads((STORED / "dask-vectors-4.pickle").read_bytes())
    for result in (fresh, frame.map_partitions(step, meta=fresh.head(0))):
        vectors = result.compute()["v"]
        assert vectors.dtype == result["v"].dtype == pd.ArrowDtype(pa.list_(pa.float32(), 2))
        assert pa.array(vectors).to_pylist() == [[0, 1], None, [0, 1]]


class Readings(pd.DataFrame):
    _metadata = ("station",)

    @property
    def _constructor(self):
        return Readings


@pytest.mark.parametrize(
    "labels",
    [
        *(pd.Index(["when", other], object) for other in ("a", None, pd.NA, np.nan, 3)),
        pd.Index(["when", pd.NA], "string"),
        pd.CategoricalIndex(["when", "a"], name="field"),
    ],
)
def test_pandas_does_as_assign(labels):
    frame = Readings({0: MORNINGS, 1: 7}, pd.Index([5, 5, 4])).set_axis(labels, axis=1)
    frame.station, frame.attrs = "north", {"units": ["kW"]}
    result = frames.with_features(frame, DAILY)
    expected = frame.assign(when_day_sin1=np.float32(1), when_day_cos1=np.float32(0))
    pd.testing.assert_frame_equal(result, expected)
    assert list(map(repr, result)) == list(map(repr, expected))
    assert (type(result), result.station, result.attrs) == (Readings, "north", frame.attrs)
    result.index.name = "changed"
    result.attrs["units"].append("V")
    assert (frame.index.name, frame.attrs) == (None, {"units": ["kW"]})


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
        (pd.DataFrame({"whne": 1}, MORNINGS.rename(None)), ValueError, "did you mean 'whne'"),
        (pl.LazyFrame({"when": [True]}), TypeError, "column 'when'"),
        (pl.LazyFrame({"when": [[[1]]]}), (TypeError, ValueError), "nested"),
        (pd.Series(MORNINGS), TypeError, "Series; pass a pandas"),
        ({"when": MORNINGS}, TypeError, "dict; pass a pandas"),
    ],
)
def test_frames_that_are_refused(frame, error, message):
    with pytest.raises(error, match=message):
        frames.with_features(frame, DAILY)


def test_a_narwhals_frame_must_be_unwrapped():
    frame = nw.from_native(MORNINGS.to_frame())
    with pytest.raises(TypeError, match="frame is a narwhals.*; pass a pandas"):
        frames.with_features(frame, DAILY)
    assert frames.with_features(frame.to_native(), DAILY)["when_day_sin1"].tolist() == [1, 1, 1]


@pytest.mark.parametrize("namespace", ["narwhals", "narwhals.stable.v1", "narwhals.stable.v2"])
@pytest.mark.parametrize("native", [MORNINGS.to_frame(), pl.from_pandas(MORNINGS.to_frame())])
def test_a_narwhals_column_is_read(namespace, native):
    frame = importlib.import_module(namespace).from_native(native)
    assert sp.periodic(frame["when"], "day").tolist() == [[1, 0]] * 3


def test_a_connection_is_for_duckdb_only():
    with pytest.raises(TypeError, match="connection is for a DuckDB relation"):
        frames.with_features(MORNINGS.to_frame(), DAILY, connection=object())


def test_a_lazy_polars_frame_pickles_by_public_names():
    frame = pl.from_pandas(MORNINGS.to_frame()).lazy()
    result = frames.with_features(frame, DAILY, frames.Sinusoidal("when", 3, into="v"))
    assert set(re.findall(rb"sinpe_fast[.\w]*", stored := pickle.dumps(result))) == {
        b"sinpe_fast.frames"
    }
    assert pickle.loads(stored).collect().equals(result.collect())


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
@pytest.mark.parametrize("name", ["i", "*", "^.*$", "^(é$", "^$", "a.b"])
def test_a_pickled_polars_plan_takes_its_column_by_name(tmp_path, engine, name):
    path, table = tmp_path / "a.parquet", pa.table({name: [1], "other": [2]})
    pq.write_table(table, path)
    stored = pickle.dumps(
        frames.with_features(pl.scan_parquet(path), frames.Periodic(name, 4, prefix="p"))
    )
    pq.write_table(table.select([1, 0]), path)
    assert pickle.loads(stored).collect(engine=engine).rows() == [(2, 1, 1, 0)]
    pq.write_table(table.rename_columns(["one", "other"]), path)
    with pytest.raises(pl.exceptions.ColumnNotFoundError):
        pickle.loads(stored).collect(engine=engine)


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
@pytest.mark.parametrize("file", ["polars-steps-3.pickle", "polars-steps-4.pickle"])
def test_a_stored_polars_plan_refuses_another_column_in_its_place(engine, file):
    step, dtype = pickle.loads((STORED / file).read_bytes())[0], pl.Float32
    returns = pl.Struct({"when_day_sin1": dtype, "when_day_cos1": dtype})
    by_place = pl.nth(0).map_batches(step, returns, is_elementwise=True)
    frame = pl.from_pandas(MORNINGS.to_frame()).lazy().with_columns(paid=pl.col("when"))
    assert frame.select(by_place).collect(engine=engine).unnest("when").rows() == [(1, 0)] * 3
    with pytest.raises(ValueError, match="finds column 'when' by its place, where 'paid' now is"):
        frame.select("paid", "when").select(by_place).collect(engine=engine)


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
    assert len(query.collect(engine=engine)) == sum(map(len, blocks)) == 9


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


def test_arrow_keeps_its_metadata():
    schema = pa.schema([pa.field("when", pa.date32(), False, {"a": "b"})], {"c": "d"})
    result = frames.with_features(pa.table([[3]], schema), DAILY).schema
    assert result.remove(2).remove(1).equals(schema, check_metadata=True)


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
        print(frames.with_features(frame, *features, frames.Sinusoidal("t", 2, into="v")).shape)
    """
    assert run_python(code) == "(2, 6)"


def test_the_core_imports_no_engine():
    loaded = run_python("import sys, sinpe_fast as sp; sp.periodic([1], 2); print(*sys.modules)")
    assert not {"narwhals", "pandas", "polars", "pyarrow"} & set(loaded.split())
