"""Turn an event log in Parquet into padded batches for a Transformer. Needs Polars and torch."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import torch
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader

from sinpe_fast import frames

LONGEST = 20  # a history keeps this many of a user's latest events
VECTORS = [
    frames.Sinusoidal("rank", 128, into="pe"),
    # The log's times are Unix milliseconds.
    frames.Periodic("when", ["day", "week"], epoch="ms", tz="Europe/Berlin", into="calendar"),
    # A user's first event has no gap, and a tensor has no nulls.
    frames.Sinusoidal("gap", 16, base=1e8, missing="zero", into="waited"),
]
NAMES = [vector.names[0] for vector in VECTORS]


def write_made_up_log(path, users=500, events=8000):
    random = np.random.default_rng(0)
    when = 1_704_067_200_000 + random.integers(365 * 86_400_000, size=events)
    log = pl.DataFrame({"user": random.integers(users, size=events), "when": when})
    log.with_row_index("id").write_parquet(path)


def read_histories(path):
    """Return one row for each user, with a list of vectors for each feature."""
    events = pl.scan_parquet(path).drop_nulls(["user", "when"])
    events = events.sort("user", "when", "id")  # the id breaks ties in time
    histories = events.group_by("user", maintain_order=True).agg(
        rank=pl.int_range(pl.len()).head(LONGEST),
        when=pl.col("when").tail(LONGEST),
        gap=pl.duration(milliseconds=pl.col("when").diff()).tail(LONGEST),
    )
    return frames.with_features(histories, *VECTORS).collect()


def batches(histories, size, shuffle=True):
    """Yield tensors of shape (users, events, width), and a mask that is true for the padding.

    The mask is what `TransformerEncoder` takes as `src_key_padding_mask`.
    """

    def pad(rows):
        users = histories[rows]
        lengths = users["when"].list.len().to_list()
        batch = {
            name: pad_sequence(users[name].explode().to_torch().split(lengths), batch_first=True)
            for name in NAMES
        }
        return batch | {"padding": torch.arange(max(lengths)) >= torch.tensor(lengths)[:, None]}

    yield from DataLoader(range(len(histories)), size, shuffle, collate_fn=pad)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        write_made_up_log(log := Path(folder, "log.parquet"))
        histories = read_histories(log)
    for name, tensor in next(batches(histories, 32, shuffle=False)).items():
        print(f"{name}: {tuple(tensor.shape)} of {tensor.dtype}")
