"""Calls that read x or real positions, and grids, beside a plain copy."""

import functools

import numpy as np
import pytest

import sinpe_fast as sp
from cases import (
    BATCH,
    GRID,
    MODEL_INPUTS,
    ROPE,
    ROPE_START,
    SHORT_INPUTS,
    TIMESTEPS,
    TOKENS,
    VISION_LANGUAGE,
    X_SCALE,
    copy,
    copy_on_all_threads,
    embeddings,
    fill,
    image_points,
    name,
    timesteps,
    token_calls,
)
from sinpe_fast._cli.naive import naive_table
from support import ISAS, running_on

FLOORS = {"copy": copy, "copy, all threads": copy_on_all_threads}


def numpy_add(x, table):
    result = x * np.float32(X_SCALE)
    result += table
    return result


@pytest.mark.parametrize(
    "label",
    [
        "auto",
        "computed",
        "one thread",
        "into out",
        "mask",
        "in place",
        "NumPy, cached table",
        *FLOORS,
    ],
)
def test_add(measure, label):
    out = fill(BATCH)
    x, table = embeddings(BATCH), sp.table(*BATCH[1:])
    mask = np.arange(BATCH[1]) >= np.arange(BATCH[0])[:, None] * 8
    call = {
        "auto": lambda x: sp.add(x, x_scale=X_SCALE),
        "computed": lambda x: sp.add(x, x_scale=X_SCALE),
        "one thread": lambda x: sp.add(x, x_scale=X_SCALE, threads=1),
        "into out": lambda x: sp.add(x, x_scale=X_SCALE, out=out),
        "mask": lambda x: sp.add(x, x_scale=X_SCALE, mask=mask),
        "in place": lambda x: sp.add(x, x_scale=0.5, out=x),
        "NumPy, cached table": lambda x: numpy_add(x, table),
        **FLOORS,
    }[label]
    exact = None
    if label in ("auto", "one thread", "NumPy, cached table"):
        exact = sp.add(x[-1:].astype(np.float64), x_scale=X_SCALE)
    measure(f"add {name(BATCH)}", label, lambda: call(x), exact)


@pytest.mark.parametrize("shape", MODEL_INPUTS, ids=name)
@pytest.mark.parametrize("label", ["auto", "computed", "NumPy, kept table", "naive NumPy"])
def test_add_in_a_model(measure, shape, label):
    x, table = embeddings(shape), sp.table(2048, shape[2])
    call = {
        "NumPy, kept table": lambda: x + table[: x.shape[1]],
        "naive NumPy": lambda: x + naive_table(*shape[1:]),
    }.get(label, lambda: sp.add(x))
    measure(f"plain add {name(shape)}", label, call)


@pytest.mark.parametrize("shape", [*SHORT_INPUTS, *MODEL_INPUTS], ids=name)
def test_add_beside_numpy(race, shape):
    x, table = embeddings(shape), sp.table(2048, shape[2])
    calls = {"auto": lambda: sp.add(x), "NumPy": lambda: x + table[: x.shape[1]]}
    race(f"array {name(shape)} float32", calls)


@pytest.mark.parametrize("shape", [ROPE], ids=name)
@pytest.mark.parametrize(
    "label", ["auto", "computed", "one thread", "interleaved", "into out", *FLOORS]
)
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


def naive_rope(x):
    _, _, length, dim = x.shape
    table = naive_table(length, dim, start=ROPE_START)
    (u, v), sin, cos = np.split(x, 2, -1), table[:, 0::2], table[:, 1::2]
    return np.concatenate((u * cos - v * sin, u * sin + v * cos), -1)


def naive_timesteps(t, dim):
    angles = t[:, None] * 1e4 ** (-np.arange(dim // 2) / (dim // 2 - 1))
    return np.hstack((np.sin(angles), np.cos(angles))).astype(np.float32)


@pytest.mark.parametrize("kind", ["add", "rope", "timesteps"])
def test_naive_numpy(measure, kind):
    """Each computes its table in the call."""
    shape = {"add": BATCH, "rope": ROPE, "timesteps": TIMESTEPS[-1]}[kind]
    x, t, dim = embeddings(shape), timesteps(shape[0]), shape[-1]
    call, exact = {
        "add": (lambda: numpy_add(x, naive_table(*shape[1:])), lambda: sp.add(x, x_scale=X_SCALE)),
        "rope": (lambda: naive_rope(x), lambda: sp.Rope(dim)(x, start=ROPE_START)),
        "timesteps": (
            lambda: naive_timesteps(t, dim),
            lambda: sp.encode(t, dim, preset="diffusers_timestep"),
        ),
    }[kind]
    measure(f"{kind} {name(shape)}", "naive NumPy", call, exact())


@pytest.mark.parametrize("kind", ["add", "rope"])
def test_first_call(measure_first, kind):
    """A small call has loaded the kernels, so this pays for pages and threads, not for imports."""
    shape, call = {
        "add": (BATCH, f"sp.add(x, x_scale={X_SCALE})"),
        "rope": (ROPE, f"sp.Rope(x.shape[-1])(x, start={ROPE_START})"),
    }[kind]
    setup = (
        f"import numpy as np, sinpe_fast as sp; call = lambda x: {call}\n"
        f"x = np.ones({shape}, np.float32); call(x[:1, ..., :8, :])"
    )
    measure_first(f"{kind} {name(shape)}", "first call", setup, "result = call(x)")


AXES = {
    "Qwen2-VL": sp.Rope(128, base=1e6, axes=np.repeat([0, 1, 2], [16, 24, 24])),
    "Qwen3-VL": sp.Rope(128, base=1e6, axes=[0, 1, 2] * 20 + [0] * 4),
    "axial, real points": sp.Rope.axial([16, 56, 56]),
}


@pytest.mark.parametrize("shape", [VISION_LANGUAGE, (1, 28, 1, 128)], ids=name)
@pytest.mark.parametrize("label", ["plain", *AXES])
def test_several_axes(measure, shape, label):
    x, points = embeddings(shape), image_points(2048)[None, -shape[2] :]
    if label == "plain":
        rope, placement = sp.Rope(128), {"positions": ROPE_START + np.arange(shape[2])[None]}
    else:
        rope, placement = AXES[label], {"points": points / 1.7 if "real" in label else points}
    measure(f"axes {name(shape)}", label, lambda: rope(x, **placement))


@pytest.mark.parametrize("shape", TOKENS, ids=name)
def test_one_token(race, shape):
    race(f"one token {name(shape)}", token_calls(shape))


@pytest.mark.parametrize("isa", ISAS)
def test_pairings_in_float16(race, isa):
    x = embeddings((1, 8, 256, 128)).astype(np.float16)
    ropes = {pairing: sp.Rope(128, pairing=pairing) for pairing in ("half", "interleaved")}
    with running_on(f"cython-{isa}"):
        race(f"float16 on {isa}", {k: functools.partial(rope, x) for k, rope in ropes.items()})


@pytest.mark.parametrize("shape", TIMESTEPS, ids=name)
@pytest.mark.parametrize(("label", "threads"), [("auto", None), ("one thread", 1)])
def test_timesteps(measure, shape, label, threads):
    t, dim = timesteps(shape[0]), shape[1]
    exact = sp.encode(t, dim, preset="diffusers_timestep", dtype="float64")
    call = lambda: sp.encode(t, dim, preset="diffusers_timestep", threads=threads)  # noqa: E731
    measure(f"timesteps {name(shape)}", label, call, exact)


def test_grid(measure):
    exact = sp.grid(GRID[:2], GRID[2], preset="mae", dtype="float64")
    measure(f"grid {name(GRID)}", "auto", lambda: sp.grid(GRID[:2], GRID[2], preset="mae"), exact)
