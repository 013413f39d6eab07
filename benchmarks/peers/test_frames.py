"""34 calendar features of a million irregular dates, timed to the finished frame."""

import functools
import subprocess
import sys

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import sinpe_fast as sp
from _frames.engines import from_spark, start_spark, to_spark
from cases import DAY, HARMONICS, STAMPS, THREADS, irregular_stamps, naive_calendar
from sinpe_fast import frames
from sinpe_fast.sklearn import PeriodicEncoder

SETTINGS = {"periods": list(HARMONICS), "harmonics": list(HARMONICS.values())}
CALENDAR = frames.Periodic("when", **SETTINGS)
#: The period, the factor of its phase and the function, for each feature.
TERMS = [
    (period, 2 * np.pi * harmonic, function)
    for period, count in HARMONICS.items()
    for harmonic in range(1, count + 1)
    for function in ("sin", "cos")
]


@functools.cache
def stamps():
    return irregular_stamps(STAMPS)


def exact():
    return sp.periodic(stamps()[-2000:], dtype="float64", **SETTINGS)


def with_calendar(frame):
    return frames.with_features(frame, CALENDAR)


def with_expressions(frame):
    """Polars at its best: each phase is found once, and the angles are float32."""
    when = pl.col("when").dt
    day = when.epoch("us") % DAY / DAY
    phases = {
        "day": day,
        "week": (when.weekday() - 1 + day) / 7,
        "year": (when.ordinal_day() - 1 + day) / (365 + when.is_leap_year().cast(pl.Int32)),
    }
    features = [
        getattr(pl.col(period) * factor, function)().alias(name)
        for name, (period, factor, function) in zip(CALENDAR.names, TERMS, strict=True)
    ]
    narrow = {name: phase.cast(pl.Float32) for name, phase in phases.items()}
    return frame.lazy().with_columns(**narrow).select("when", *features)


def sql_features():
    return [
        f"CAST({function}({period} * {factor}e0) AS FLOAT) AS {name}"
        for name, (period, factor, function) in zip(CALENDAR.names, TERMS, strict=True)
    ]


def with_duckdb_sql(relation):
    day = relation.project(f'"when", epoch_us("when") % {DAY} / {DAY} AS day')
    days = 'dayofyear(make_date(year("when"), 12, 31))'
    phases = (
        f'*, (isodow("when") - 1 + day) / 7 AS week, (dayofyear("when") - 1 + day) / {days} AS year'
    )
    return day.project(phases).project(", ".join(['"when"', *sql_features()]))


def with_spark_sql(frame):
    day = frame.selectExpr("when", f"unix_micros(CAST(when AS TIMESTAMP)) % {DAY} / {DAY} AS day")
    days = "dayofyear(make_date(year(when), 12, 31))"
    phases = "(weekday(when) + day) / 7 AS week", f"(dayofyear(when) - 1 + day) / {days} AS year"
    return day.selectExpr("*", *phases).selectExpr("when", *sql_features())


def check(frame):
    """Every contender must compute the same features."""
    last = pa.table(frame).select(CALENDAR.names)[-2000:]
    assert np.abs(np.stack(last.columns, 1) - exact()).max() < 1e-4


def with_naive_numpy(frame):
    features = naive_calendar(frame["when"].to_numpy())
    return frame.join(pd.DataFrame(features, frame.index, CALENDAR.names, copy=False))


IN_MEMORY = {
    "naive NumPy": (pd.DataFrame, with_naive_numpy),
    "pandas": (pd.DataFrame, with_calendar),
    "Arrow": (pa.table, with_calendar),
    "Polars": (pl.DataFrame, with_calendar),
    "Polars, lazy": (pl.LazyFrame, lambda frame: with_calendar(frame).collect()),
    "Polars expressions": (pl.DataFrame, lambda frame: with_expressions(frame).collect()),
    "DuckDB": (pa.table, lambda table: with_calendar(duckdb.from_arrow(table)).to_arrow_table()),
    "DuckDB SQL": (
        pa.table,
        lambda table: with_duckdb_sql(duckdb.from_arrow(table)).to_arrow_table(),
    ),
}


def test_as_an_array(measure):
    measure("frame", "array", lambda: sp.periodic(stamps(), **SETTINGS), exact())


@pytest.mark.parametrize("label", IN_MEMORY)
def test_in_memory(measure, label):
    make, extend = IN_MEMORY[label]
    frame = make({"when": stamps()})
    if label.startswith("DuckDB"):  # in batches, so that it can share them among its threads
        frame = pa.Table.from_batches(frame.to_batches(1 << 17))
    check(extend(frame))
    measure("frame", label, lambda: extend(frame))


def test_lazy_polars_beside_eager(race):
    frame = pl.DataFrame({"when": stamps()})
    calls = {
        "eager": lambda: with_calendar(frame),
        "lazy": lambda: with_calendar(frame.lazy()).collect(),
    }
    race("lazy Polars", calls, turns=15)


def test_one_row_in_pandas(race):
    frame = pd.DataFrame({"when": stamps()[-1:], "user": 7, "price": 1.5})

    def with_formula():
        features = naive_calendar(frame["when"].to_numpy())
        return pd.concat([frame, pd.DataFrame(features, frame.index, CALENDAR.names)], axis=1)

    pd.testing.assert_frame_equal(with_calendar(frame), with_formula(), atol=1e-4)
    race(
        "one row", {"the formula and concat": with_formula, "pandas": lambda: with_calendar(frame)}
    )


def test_lists(race):
    """Each list holds 20 dates."""
    column = pa.ListArray.from_arrays(np.arange(0, len(stamps()) + 1, 20), stamps())
    table = pa.table({"when": column})
    frame = pl.from_arrow(table)
    for result in (with_calendar(table), with_calendar(frame).to_arrow()):
        check({name: result[name].combine_chunks().flatten() for name in CALENDAR.names})
    calls = {
        "array": lambda: sp.periodic(stamps(), **SETTINGS),
        "Arrow": lambda: with_calendar(table),
        "Polars": lambda: with_calendar(frame),
    }
    race("lists", calls, turns=15)


@pytest.mark.parametrize("width", [1280, 5120])
@pytest.mark.parametrize("label", ["DuckDB", "DuckDB SQL"])
def test_many_columns_in_duckdb(measure, label, width):
    feature, row = frames.Sinusoidal("i", width), duckdb.sql("SELECT i FROM range(1, 2) t(i)")
    sql = ", ".join(
        f"CAST({function}(i * {1e4 ** (-pair / width):e}) AS FLOAT) AS i_{function}{pair // 2}"
        for pair in range(0, width, 2)
        for function in ("sin", "cos")
    )

    def run():
        ours = label == "DuckDB"
        result = frames.with_features(row, feature) if ours else row.project(f"i, {sql}")
        return np.array(result.fetchall())[:, 1:]

    measure(f"{width} columns", label, run, sp.encode([1], width, dtype="float64"))


VECTOR = frames.Sinusoidal("rank", 512, into="pe")
VECTORS = {
    "array": (dict, lambda columns: sp.encode(columns["rank"], 512)),
    "Arrow": (pa.table, lambda table: frames.with_features(table, VECTOR)),
    "Polars": (pl.DataFrame, lambda frame: frames.with_features(frame, VECTOR)),
    "Polars, lazy": (pl.LazyFrame, lambda frame: frames.with_features(frame, VECTOR).collect()),
}


@pytest.mark.parametrize("label", VECTORS)
def test_one_vector_for_each_row(measure, label):
    make, extend = VECTORS[label]
    frame = make({"rank": np.arange(100_000)})
    measure("vector", label, lambda: extend(frame))


@pytest.mark.parametrize("output", ["pandas", "polars"])
def test_the_encoder(measure, output):
    frame = (pd.DataFrame if output == "pandas" else pl.DataFrame)({"when": stamps()})
    encoder = PeriodicEncoder(**SETTINGS).set_output(transform=output).fit(frame)
    check(encoder.transform(frame))
    measure("frame", f"PeriodicEncoder to {output}", lambda: encoder.transform(frame))


@pytest.mark.parametrize("label", ["Polars", "Polars expressions"])
def test_parquet_to_parquet(measure, tmp_path, label):
    source, target = tmp_path / "in.parquet", tmp_path / "out.parquet"
    pl.DataFrame({"when": stamps()}).write_parquet(source)
    extend = with_calendar if label == "Polars" else with_expressions
    measure(
        "parquet",
        label,
        lambda: extend(pl.scan_parquet(source)).sink_parquet(target, compression="snappy"),
    )
    check(pl.read_parquet(target))


@pytest.fixture(scope="module")
def spark():
    session = start_spark(THREADS)
    session.conf.set("spark.sql.session.timeZone", "UTC")
    yield session
    session.stop()


@pytest.mark.parametrize("label", ["Spark", "Spark SQL"])
def test_spark(measure, spark, tmp_path, label):
    for i, part in enumerate(np.array_split(stamps(), THREADS)):
        pl.DataFrame({"when": part}).write_parquet(tmp_path / f"{i}.parquet")
    extend = with_calendar if label == "Spark" else with_spark_sql
    check(from_spark(extend(to_spark(spark, pa.table({"when": stamps()[-2000:]})))))
    writer = extend(spark.read.parquet(str(tmp_path))).write.format("noop").mode("overwrite")
    measure("spark", label, writer.save)


STREAM = """
import numpy as np, pyarrow as pa
from sinpe_fast import frames
batch = pa.record_batch({{"when": np.arange(50_000).astype("M8[m]").astype("M8[us]")}})
reader = pa.RecordBatchReader.from_batches(batch.schema, (batch for _ in range({rows} // 50_000)))
assert sum(map(len, frames.with_features(reader, frames.{feature!r}))) == {rows}
# getrusage would report the peak of the parent, which a new process inherits.
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
@pytest.mark.parametrize("millions", [5, 50])
def test_streaming(measure, benchmark, millions):
    code = STREAM.format(rows=millions * STAMPS, feature=CALENDAR)

    def stream():
        benchmark.extra_info["peak KiB"] = int(
            subprocess.check_output([sys.executable, "-c", code])
        )

    measure("streaming", f"{millions} million rows", stream)
