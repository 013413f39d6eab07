"""Each engine's way from an Arrow table to its own kind of frame, and back."""

import functools
import os
import sys
from collections.abc import Callable
from typing import NamedTuple

import dask.dataframe as dd
import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset
from pyspark.sql import SparkSession
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema

from sinpe_fast import frames


class Engine(NamedTuple):
    load: Callable
    collect: Callable
    is_lazy: bool = False
    read_folder: Callable | None = None
    write_folder: Callable | None = None  # partitioned by the column "part"


def start_spark(cores=2):
    """Local mode on loopback, or with SPARK_API_MODE=connect a local server of Spark Connect.

    Its zone is one that no test's data has.
    """
    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    settings = {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.driver.host": "127.0.0.1",
        "spark.sql.session.timeZone": "America/New_York",
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.sql.shuffle.partitions": "2",
    }
    return SparkSession.builder.master(f"local[{cores}]").config(map=settings).getOrCreate()


spark = functools.cache(start_spark)


def stop_spark():
    if spark.cache_info().currsize:
        spark().stop()
        spark.cache_clear()


def to_spark(session, table):
    """Without a schema, Spark would take dates that have no zone for instants."""
    schema = from_arrow_schema(table.schema, prefer_timestamp_ntz=True)
    return session.createDataFrame([tuple(row.values()) for row in table.to_pylist()], schema)


def from_spark(frame):
    """Spark 3 has only a private way to Arrow."""
    if hasattr(frame, "toArrow"):
        return frame.toArrow()
    batches = frame._collect_as_arrow()
    return pa.Table.from_batches(batches, None if batches else to_arrow_schema(frame.schema))


def with_features(frame, *features, **keywords):
    """DuckDB 1 must be told the connection, and all relations here have the default one."""
    if isinstance(frame, duckdb.DuckDBPyRelation):
        keywords["connection"] = duckdb.default_connection()
    return frames.with_features(frame, *features, **keywords)


def _pandas(table):
    return table.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)


def _from_pandas(frame):
    return pa.Table.from_pandas(frame, preserve_index=False)


def _dask(table):
    """The second of its partitions is empty."""
    frame = _pandas(table)
    return dd.from_map(lambda rows: frame.iloc[rows], [slice(2), slice(0), slice(2, None)])


def _write_arrow(data, folder):
    options = {"format": "parquet", "partitioning": ["part"], "partitioning_flavor": "hive"}
    pa.dataset.write_dataset(data, folder, **options)


def _dataset(folder):
    return pa.dataset.dataset(folder, partitioning="hive")


def _lazy_polars(engine):
    return Engine(
        lambda table: pl.from_arrow(table, rechunk=False).lazy(),
        lambda frame: frame.collect(engine=engine).to_arrow(),
        True,
        pl.scan_parquet,
        lambda frame, folder: frame.collect(engine=engine).write_parquet(
            folder, partition_by="part"
        ),
    )


def engines():
    """Spark starts only when a test needs it."""
    return {
        "pandas": Engine(
            _pandas,
            _from_pandas,
            False,
            pd.read_parquet,
            lambda frame, folder: frame.to_parquet(folder, partition_cols=["part"]),
        ),
        "polars": Engine(
            pl.from_arrow,
            pl.DataFrame.to_arrow,
            False,
            lambda folder: pl.scan_parquet(folder).collect(),
            lambda frame, folder: frame.write_parquet(folder, partition_by="part"),
        ),
        "polars-lazy": _lazy_polars("in-memory"),
        "polars-streaming": _lazy_polars("streaming"),
        "arrow-table": Engine(
            lambda table: pa.concat_tables([table[:2], table[:0], table[2:]]),
            lambda table: table,
            False,
            lambda folder: _dataset(folder).to_table(),
            _write_arrow,
        ),
        "arrow-batch": Engine(
            lambda table: pa.record_batch(
                [c.combine_chunks() for c in table.columns], table.schema
            ),
            pa.table,
        ),
        "arrow-reader": Engine(
            lambda table: table.to_reader(2),
            lambda reader: reader.read_all(),
            True,
            lambda folder: _dataset(folder).scanner().to_reader(),
            _write_arrow,
        ),
        "dask": Engine(
            _dask,
            lambda frame: _from_pandas(frame.compute()),
            True,
            dd.read_parquet,
            lambda frame, folder: frame.to_parquet(folder, partition_on="part", write_index=False),
        ),
        "duckdb": Engine(
            duckdb.from_arrow,
            lambda relation: relation.to_arrow_table(),
            True,
            lambda folder: duckdb.read_parquet(f"{folder}/*/*.parquet", hive_partitioning=True),
            lambda relation, folder: relation.write_parquet(folder, partition_by=["part"]),
        ),
        "spark": Engine(
            lambda table: to_spark(spark(), table),
            from_spark,
            True,
            lambda folder: spark().read.parquet(folder),
            lambda frame, folder: frame.write.partitionBy("part").parquet(folder),
        ),
    }
