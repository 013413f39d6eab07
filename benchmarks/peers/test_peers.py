"""The fastest alternatives: warm, compiled, on all cores, with their frequencies ready."""

import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from diffusers.models import embeddings as diffusers

import sinpe_fast as sp
from cases import (
    BATCH,
    GRID,
    ONE_THREAD_TABLES,
    ROPE,
    ROPE_START,
    TABLES,
    THREADS,
    TIMESTEPS,
    TOKENS,
    X_SCALE,
    embeddings,
    last_rows,
    name,
    timesteps,
    token_calls,
    token_ids,
)


@pytest.fixture(autouse=True)
def _torch_at_its_best():
    torch.set_num_threads(THREADS)
    torch.compiler.reset()
    with torch.inference_mode():
        yield


def constants(dim, one_sine, dtype=np.float32):
    """With `one_sine`, a cosine is the sine a quarter turn on, so nothing is interleaved."""
    frequencies = (1e4 ** (-np.arange(0, dim, 2) / dim)).astype(dtype)
    phases = np.tile(dtype([0, np.pi / 2]), dim // 2)
    return frequencies.repeat(2) if one_sine else frequencies, phases


def numpy_table(length, dim, one_sine):
    frequencies, phases = constants(dim, one_sine)

    def call():
        angles = np.arange(length, dtype=np.float32)[:, None] * frequencies
        if one_sine:
            angles += phases
            return np.sin(angles, out=angles)
        table = np.empty((length, dim), np.float32)
        table[:, 0::2] = np.sin(angles)
        table[:, 1::2] = np.cos(angles, out=angles)
        return table

    return call


def torch_table(length, dim, one_sine, angles_in=np.float32):
    frequencies, phases = map(torch.from_numpy, constants(dim, one_sine, angles_in))

    def call():
        positions = torch.arange(length, dtype=frequencies.dtype)[:, None]
        if one_sine:
            return torch.addcmul(phases, positions, frequencies).sin_().float()
        angles = positions * frequencies
        return torch.stack((angles.sin().float(), angles.cos().float()), -1).flatten(1)

    return call


def compiled_table(*arguments, **keywords):
    return torch.compile(torch_table(*arguments, **keywords), dynamic=False, fullgraph=True)


def jax_table(length, dim, one_sine):
    arguments = tuple(map(jnp.asarray, constants(dim, one_sine)))

    @jax.jit  # the frequencies are arguments, or XLA would fold the table into a constant
    def compute(frequencies, phases):
        angles = jnp.arange(length, dtype=jnp.float32)[:, None] * frequencies
        if one_sine:
            return jnp.sin(angles + phases)
        return jnp.stack((jnp.sin(angles), jnp.cos(angles)), -1).reshape(length, dim)

    return lambda: compute(*arguments).block_until_ready()


TABLE_PEERS = {
    "NumPy float32": numpy_table,
    "torch": torch_table,
    "torch.compile": compiled_table,
    "JAX": jax_table,
    # As accurate as ours at these lengths: float64 angles, rounded once.
    "float64 torch": functools.partial(torch_table, angles_in=np.float64),
    "float64 torch.compile": functools.partial(compiled_table, angles_in=np.float64),
}


@pytest.mark.parametrize("shape", TABLES, ids=name)
@pytest.mark.parametrize("peer", TABLE_PEERS)
@pytest.mark.parametrize("one_sine", [False, True], ids=["usual", "one_sine"])
def test_table(measure, shape, peer, one_sine):
    label, call = peer + ", one sine" * one_sine, TABLE_PEERS[peer](*shape, one_sine)
    measure(f"table {name(shape)}", label, call, last_rows(*shape))


@pytest.mark.parametrize("shape", ONE_THREAD_TABLES, ids=name)
@pytest.mark.parametrize("peer", ["torch.compile", "float64 torch.compile"])
def test_table_on_one_thread(measure, shape, peer):
    torch.set_num_threads(1)
    call = TABLE_PEERS[peer](*shape, one_sine=True)
    measure(f"table {name(shape)}", f"{peer}, one sine t1", call, last_rows(*shape))


@pytest.mark.parametrize(
    "label", ["torch, cached table", "torch, cached table t1", "torch.compile, cached table"]
)
def test_add(measure, label):
    torch.set_num_threads(1 if label.endswith("t1") else THREADS)
    x, table = torch.from_numpy(embeddings(BATCH)), torch.from_numpy(sp.table(*BATCH[1:]))

    def call():
        return torch.add(table, x, alpha=X_SCALE)  # one pass

    exact = sp.add(x[-1:].double().numpy(), x_scale=X_SCALE)
    measure(f"add {name(BATCH)}", label, torch.compile(call) if "compile" in label else call, exact)


def onnx_rope(shape, threads, arena=True):
    """With its arena, the default, ONNX Runtime reuses the memory of an earlier result."""
    rope, x = sp.Rope(shape[-1]), embeddings(shape)
    ids = token_ids(shape)
    tables = zip(rope.tables(np.arange(ids.max() + 1)), ("cos", "sin"), strict=True)
    describe, single = onnx.helper.make_tensor_value_info, onnx.TensorProto.FLOAT
    graph = onnx.helper.make_graph(
        [onnx.helper.make_node("RotaryEmbedding", ["x", "cos", "sin", "ids"], ["y"])],
        "rope",
        [describe("x", single, shape), describe("ids", onnx.TensorProto.INT64, ids.shape)],
        [describe("y", single, shape)],
        [onnx.numpy_helper.from_array(*table) for table in tables],
    )
    opset = onnx.helper.make_opsetid("", 23)
    model = onnx.helper.make_model(graph, opset_imports=[opset], ir_version=11)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.enable_cpu_mem_arena = threads, arena
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )
    inputs = {"x": x, "ids": ids}
    return lambda: session.run(["y"], inputs)[0]


@pytest.mark.parametrize("shape", [ROPE], ids=name)
@pytest.mark.parametrize("threads", sorted({1, THREADS}))
@pytest.mark.parametrize("arena", [True, False], ids=["arena", "no_arena"])
def test_onnx_rope(measure, shape, threads, arena):
    exact = sp.Rope(shape[-1])(embeddings(shape).astype(np.float64), positions=token_ids(shape))
    label = f"ONNX Runtime t{threads}" + ", no arena" * (not arena)
    measure(f"rope {name(shape)}", label, onnx_rope(shape, threads, arena), exact)


@pytest.mark.parametrize("shape", TOKENS, ids=name)
def test_one_token(race, shape):
    rope, x, calls = sp.Rope(shape[-1]), torch.from_numpy(embeddings(shape)), token_calls(shape)
    calls["a tensor"] = lambda: rope(x, start=ROPE_START)
    for threads, arena in itertools.product({1, THREADS}, (True, False)):
        calls[f"ONNX Runtime t{threads}, {arena=}"] = rival = onnx_rope(shape, threads, arena)
        np.testing.assert_allclose(rival(), calls["ids"](), atol=1e-5)
    race(f"token {name(shape)}", calls)


@pytest.mark.parametrize("shape", TIMESTEPS, ids=name)
@pytest.mark.parametrize("label", ["diffusers", "diffusers t1"])
def test_timesteps(measure, shape, label):
    torch.set_num_threads(1 if label.endswith("t1") else THREADS)
    t, dim = torch.from_numpy(timesteps(shape[0])), shape[1]
    exact = sp.encode(t.numpy(), dim, preset="diffusers_timestep", dtype="float64")
    call = diffusers.get_timestep_embedding
    measure(f"timesteps {name(shape)}", label, lambda: call(t, dim), exact)


def test_grid(measure):
    side, _, dim = GRID
    measure(
        f"grid {name(GRID)}",
        "diffusers",
        lambda: diffusers.get_2d_sincos_pos_embed(dim, side, base_size=side, output_type="pt"),
        sp.grid((side, side), dim, preset="mae", dtype="float64"),
    )
