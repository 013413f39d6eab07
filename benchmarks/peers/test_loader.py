"""Batches through a real DataLoader with two workers."""

import functools

import numpy as np
import pytest
import torch

import sinpe_fast as sp
from cases import LOADER_BATCH, LOADER_BATCHES, X_SCALE, embeddings, name
from sinpe_fast._cli.naive import naive_table

cached_table = functools.cache(naive_table)


def with_sinpe_fast(samples):
    batch = np.stack(samples)
    return torch.from_numpy(sp.add(batch, x_scale=X_SCALE, out=batch))


def with_numpy(make_table, samples):
    batch = np.stack(samples)
    batch *= np.float32(X_SCALE)
    batch += make_table(*batch.shape[1:])
    return torch.from_numpy(batch)


def without_encoding(samples):
    return torch.from_numpy(np.stack(samples))


COLLATORS = {
    "auto": with_sinpe_fast,
    "NumPy, recomputed table": functools.partial(with_numpy, naive_table),
    "NumPy, cached table": functools.partial(with_numpy, cached_table),
    "no encoding": without_encoding,
}


@pytest.mark.parametrize("label", COLLATORS)
def test_loader(measure, label):
    loader = torch.utils.data.DataLoader(
        list(embeddings(LOADER_BATCH)) * LOADER_BATCHES,
        batch_size=LOADER_BATCH[0],
        collate_fn=COLLATORS[label],
        num_workers=2,
        persistent_workers=True,
    )
    measure(f"loader {name(LOADER_BATCH)}", label, lambda: sum(len(batch) for batch in loader))
