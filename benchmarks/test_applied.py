"""Calls that read x or real positions, and grids, beside a plain copy."""

import numpy as np
import pytest

import sinpe_fast as sp
from cases import (
    BATCH,
    GRID,
    ROPE_START,
    ROPES,
    TIMESTEPS,
    X_SCALE,
    copy_on_all_threads,
    embeddings,
    fill,
    name,
    timesteps,
)

FLOORS = {"copy": lambda x: x.copy(), "copy, all threads": copy_on_all_threads}


def numpy_add(x, table):
    result = x * np.float32(X_SCALE)
    result += table
    return result


@pytest.mark.parametrize(
    "label", ["auto", "one thread", "mask", "in place", "NumPy, cached table", *FLOORS]
)
def test_add(measure, label):
    x, table = embeddings(BATCH), sp.table(*BATCH[1:])
    mask = np.arange(BATCH[1]) >= np.arange(BATCH[0])[:, None] * 8
    call = {
        "auto": lambda x: sp.add(x, x_scale=X_SCALE),
        "one thread": lambda x: sp.add(x, x_scale=X_SCALE, threads=1),
        "mask": lambda x: sp.add(x, x_scale=X_SCALE, mask=mask),
        "in place": lambda x: sp.add(x, x_scale=0.5, out=x),
        "NumPy, cached table": lambda x: numpy_add(x, table),
        **FLOORS,
    }[label]
    exact = None
    if label in ("auto", "one thread", "NumPy, cached table"):
        exact = sp.add(x[-1:].astype(np.float64), x_scale=X_SCALE)
    measure(f"add {name(BATCH)}", label, lambda: call(x), exact)


@pytest.mark.parametrize("shape", ROPES, ids=name)
@pytest.mark.parametrize("label", ["auto", "one thread", "interleaved", "into out", *FLOORS])
def test_rope(measure, shape, label):
    x, out = embeddings(shape), fill(shape)
    rope = sp.Rope(shape[-1], pairing="interleaved" if label == "interleaved" else "half")
    exact = None if label in FLOORS else rope(x.astype(np.float64), start=ROPE_START)
    call = {
        "one thread": lambda: rope(x, start=ROPE_START, threads=1),
        "into out": lambda: rope(x, start=ROPE_START, out=out),
        **{floor: lambda: FLOORS[label](x) for floor in FLOORS},
    }.get(label, lambda: rope(x, start=ROPE_START))
    measure(f"rope {name(shape)}", label, call, exact)


@pytest.mark.parametrize("shape", TIMESTEPS, ids=name)
def test_timesteps(measure, shape):
    t, dim = timesteps(shape[0]), shape[1]
    exact = sp.encode(t, dim, preset="diffusers_timestep", dtype="float64")
    call = lambda: sp.encode(t, dim, preset="diffusers_timestep")  # noqa: E731
    measure(f"timesteps {name(shape)}", "auto", call, exact)


def test_grid(measure):
    exact = sp.grid(GRID[:2], GRID[2], preset="mae", dtype="float64")
    measure(f"grid {name(GRID)}", "auto", lambda: sp.grid(GRID[:2], GRID[2], preset="mae"), exact)
