"""The fastest alternatives: warm, compiled, on all cores, with their frequencies ready."""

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
    ROPE_START,
    ROPES,
    TABLES,
    THREADS,
    TIMESTEPS,
    X_SCALE,
    embeddings,
    last_rows,
    name,
    timesteps,
)


@pytest.fixture(autouse=True)
def _torch_at_its_best():
    torch.set_num_threads(THREADS)
    torch.compiler.reset()
    with torch.inference_mode():
        yield


def constants(dim, one_sine):
    """With `one_sine`, a cosine is the sine a quarter turn on, so nothing is interleaved."""
    frequencies = (1e4 ** (-np.arange(0, dim, 2) / dim)).astype(np.float32)
    phases = np.tile(np.float32([0, np.pi / 2]), dim // 2)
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


def torch_table(length, dim, one_sine):
    frequencies, phases = map(torch.from_numpy, constants(dim, one_sine))

    def call():
        positions = torch.arange(length, dtype=torch.float32)[:, None]
        if one_sine:
            return torch.addcmul(phases, positions, frequencies).sin_()
        angles = positions * frequencies
        return torch.stack((angles.sin(), angles.cos()), -1).flatten(1)

    return call


def compiled_table(length, dim, one_sine):
    return torch.compile(torch_table(length, dim, one_sine), dynamic=False, fullgraph=True)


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
}


@pytest.mark.parametrize("shape", TABLES, ids=name)
@pytest.mark.parametrize("peer", TABLE_PEERS)
@pytest.mark.parametrize("one_sine", [False, True], ids=["usual", "one_sine"])
def test_table(measure, shape, peer, one_sine):
    label, call = peer + ", one sine" * one_sine, TABLE_PEERS[peer](*shape, one_sine)
    measure(f"table {name(shape)}", label, call, last_rows(*shape))


@pytest.mark.parametrize("label", ["torch, cached table", "torch.compile, cached table"])
def test_add(measure, label):
    x, table = torch.from_numpy(embeddings(BATCH)), torch.from_numpy(sp.table(*BATCH[1:]))

    def call():
        return torch.add(table, x, alpha=X_SCALE)  # one pass

    exact = sp.add(x[-1:].double().numpy(), x_scale=X_SCALE)
    measure(f"add {name(BATCH)}", label, torch.compile(call) if "compile" in label else call, exact)


@pytest.mark.parametrize("shape", ROPES, ids=name)
@pytest.mark.parametrize("threads", sorted({1, THREADS}))
@pytest.mark.parametrize("arena", [True, False], ids=["arena", "no_arena"])
def test_onnx_rope(measure, shape, threads, arena):
    """With its arena, the default, ONNX Runtime reuses the memory of an earlier result."""
    rope, x = sp.Rope(shape[-1]), embeddings(shape)
    ids = np.arange(ROPE_START, ROPE_START + shape[2], dtype=np.int64)[None]
    tables = zip(rope.tables(np.arange(ROPE_START + shape[2])), ("cos", "sin"), strict=True)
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
    inputs, exact = {"x": x, "ids": ids}, rope(x.astype(np.float64), start=ROPE_START)
    label = f"ONNX Runtime t{threads}" + ", no arena" * (not arena)
    measure(f"rope {name(shape)}", label, lambda: session.run(["y"], inputs)[0], exact)


@pytest.mark.parametrize("shape", TIMESTEPS, ids=name)
def test_timesteps(measure, shape):
    t, dim = torch.from_numpy(timesteps(shape[0])), shape[1]
    exact = sp.encode(t.numpy(), dim, preset="diffusers_timestep", dtype="float64")
    call = diffusers.get_timestep_embedding
    measure(f"timesteps {name(shape)}", "diffusers", lambda: call(t, dim), exact)


def test_grid(measure):
    side, _, dim = GRID
    measure(
        f"grid {name(GRID)}",
        "diffusers",
        lambda: diffusers.get_2d_sincos_pos_embed(dim, side, base_size=side, output_type="pt"),
        sp.grid((side, side), dim, preset="mae", dtype="float64"),
    )
