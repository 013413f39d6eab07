"""The portable RoPE beside the usual one, in JAX and in ONNX Runtime."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import onnxruntime
import pytest

import sinpe_fast as sp
import sinpe_fast.torch as st
import usual
from cases import ROPE, ROPE_START, THREADS, embeddings, name
from sinpe_fast import portable

EXACT = sp.Rope(ROPE[-1])
each_shape = pytest.mark.parametrize("shape", [ROPE, (*ROPE[:2], 1, ROPE[3])], ids=name)


def inputs(shape):
    x, ids = embeddings(shape), ROPE_START + np.arange(shape[2])
    return x, ids, EXACT(x.astype(np.float64), positions=ids)


def written_as_ours(x, ids):
    """The usual angles, with the barrier and the stacking that help ours."""
    angles = ids[None, None, :, None] * usual.frequencies(x.shape[-1])
    cos, sin = jax.lax.optimization_barrier((jnp.cos(angles), jnp.sin(angles)))
    u, v = jnp.split(x, 2, -1)
    return jnp.stack([u * cos - v * sin, u * sin + v * cos], -2).reshape(x.shape)


IN_JAX = {
    "portable": lambda x, ids: portable.rotate(EXACT, x, positions=ids),
    "the usual code": lambda x, ids: usual.rotate(jnp, x, ids, usual.frequencies(x.shape[-1])),
    "the usual code, written as ours": written_as_ours,
}


@each_shape
@pytest.mark.parametrize("label", IN_JAX)
def test_jax(measure, shape, label):
    *arrays, exact = inputs(shape)
    call, (x, ids) = jax.jit(IN_JAX[label]), map(jnp.asarray, arrays)
    measure(f"JAX {shape[2]}", label, lambda: call(x, ids).block_until_ready(), exact)


@functools.cache
def onnx_model(label):
    ours = st.RotaryEmbedding(EXACT, portable=True)
    return usual.exported(ours if label == "portable" else usual.Rotary(ROPE[-1]), ROPE)


@each_shape
@pytest.mark.parametrize("label", ["portable", "the usual code"])
@pytest.mark.parametrize("threads", sorted({1, THREADS}))
def test_onnx_runtime(measure, shape, label, threads):
    """Both thread counts have one label, so the better one counts."""
    x, ids, exact = inputs(shape)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(onnx_model(label).SerializeToString(), options)
    feed = {"x": x, "positions": ids}
    measure(f"ONNX Runtime {shape[2]}", label, lambda: session.run(None, feed)[0], exact)
