"""Turn an event log in Parquet into batches for a Transformer. Needs Polars and torch."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from torch.utils.data import DataLoader, TensorDataset

from sinpe_fast import frames

USERS, EVENTS, WIDTH = 500, 20, 128
VECTORS = [
    frames.Sinusoidal("rank", WIDTH, into="pe"),
    # The log's dates are UTC, but do not say so.
    frames.Periodic("when", ["day", "week"], tz="Europe/Berlin", assume_utc=True, into="calendar"),
    # A user's first event has no gap, and a tensor has no nulls.
    frames.Sinusoidal("gap", 16, base=1e8, missing="zero", into="waited"),
]


def write_made_up_log(path):
    seconds = np.random.default_rng(0).choice(365 * 86400, USERS * EVENTS, replace=False)
    when = np.datetime64("2024-01-01", "us") + seconds.astype("m8[s]")
    pl.DataFrame({"user": np.arange(USERS * EVENTS) % USERS, "when": when}).write_parquet(path)


def read_histories(path):
    """Return a tensor for each feature, of shape (users, events, width)."""
    events = pl.scan_parquet(path).sort("user", "when")
    events = events.with_columns(
        rank=pl.int_range(pl.len()).over("user"), gap=pl.col("when").diff().over("user")
    )
    events = frames.with_features(events, *VECTORS).collect()
    return [events[vector.names[0]].to_torch().view(USERS, EVENTS, -1) for vector in VECTORS]


with tempfile.TemporaryDirectory() as folder:
    write_made_up_log(log := Path(folder, "log.parquet"))
    loader = DataLoader(TensorDataset(*read_histories(log)), batch_size=32, shuffle=True)

for vector, tensor in zip(VECTORS, next(iter(loader)), strict=True):
    print(f"{vector.names[0]}: {tuple(tensor.shape)} of {tensor.dtype}")
