"""Add features to an event log, from Parquet to Parquet. Needs Polars, DuckDB and pyarrow."""

import tempfile
from pathlib import Path

import duckdb
import numpy as np
import polars as pl

from sinpe_fast import frames

ROWS = 1_000_000
FEATURES = [
    frames.Periodic("when", ["day", "week"], harmonics=[2, 1], tz="Europe/Berlin"),
    frames.Sinusoidal("rank", 4),
    frames.Sinusoidal("gap", 4, base=1e8),
]
WINDOWS = """
    SELECT *, row_number() OVER past - 1 AS rank, epoch("when" - lag("when") OVER past) AS gap
    FROM events WINDOW past AS (PARTITION BY user ORDER BY "when")
"""


def write_made_up_log(path):
    random = np.random.default_rng(0)
    seconds = random.choice(365 * 86400, ROWS, replace=False)
    when = pl.Series(np.datetime64("2024-01-01", "us") + seconds.astype("m8[s]"))
    log = {"user": random.integers(5000, size=ROWS), "when": when.dt.replace_time_zone("UTC")}
    pl.DataFrame(log).write_parquet(path, row_group_size=100_000)


def with_polars(source, target):
    events = pl.scan_parquet(source).with_columns(
        rank=pl.int_range(pl.len()).over("user", order_by="when"),
        gap=pl.col("when").diff().dt.total_seconds(fractional=True).over("user", order_by="when"),
    )
    frames.with_features(events, *FEATURES).sink_parquet(target)


def with_duckdb(source, target):
    events = duckdb.connect().read_parquet(source).query("events", WINDOWS)
    frames.with_features(events, *FEATURES).write_parquet(target)


def read_features(path):
    names = [name for feature in FEATURES for name in feature.names]
    return pl.read_parquet(path).sort("user", "rank").select("user", "rank", *names)


with tempfile.TemporaryDirectory() as folder:
    log, first, second = (str(Path(folder, f"{name}.parquet")) for name in ("log", "a", "b"))
    write_made_up_log(log)
    with_polars(log, first)
    with_duckdb(log, second)
    result = read_features(first)
    print(result.head(3))
    print(
        f"Polars and DuckDB agree on all {len(result):,} rows:",
        result.equals(read_features(second)),
    )
