"""Gradients to positions, and biases on attention scores, beside the code that they replace."""

import numpy as np
import pytest
import torch
import transformers
from transformers.models.t5.modeling_t5 import T5Attention

import sinpe_fast as sp
import sinpe_fast.torch as st
from cases import ALIBI, T5_BIAS, THREADS, TRAINED_POSITIONS, embeddings, name, timesteps


@pytest.fixture(params=["", " t1"], ids=["all", "t1"])
def suffix(request):
    """Set torch's threads, and return the label's mark for them."""
    torch.set_num_threads(1 if request.param else THREADS)
    return request.param


@pytest.mark.parametrize("shape", TRAINED_POSITIONS, ids=name)
@pytest.mark.parametrize("label", ["st.encode", "torch"])
def test_encode_forward_and_backward(measure, shape, suffix, label):
    dim, upstream = shape[-1], torch.from_numpy(embeddings(shape))
    t = torch.from_numpy(timesteps(shape[:-1])).requires_grad_()
    ladder = 1e4 ** (-torch.arange(0, dim, 2, dtype=torch.float64) / dim)

    def formula(t, frequencies):
        angles = t[..., None] * frequencies
        return torch.cat([angles.sin(), angles.cos()], -1)

    single, wide = ladder.float(), t.double()
    encode = {
        "st.encode": lambda: st.encode(t, dim, layout="sin_cos"),
        "torch": lambda: formula(t, single),
    }[label]
    (exact,) = torch.autograd.grad(formula(wide, ladder), wide, upstream.double())
    call = lambda: torch.autograd.grad(encode(), t, upstream)[0]  # noqa: E731
    measure(f"gradient {name(shape)}", label + suffix, call, exact.numpy())


@pytest.mark.parametrize("shape", ALIBI, ids=name)
@pytest.mark.parametrize("label", ["sp.alibi", "st.alibi", "torch"])
@torch.inference_mode()
def test_alibi(measure, shape, suffix, label):
    (heads, tokens), threads = shape, torch.get_num_threads()
    slopes = -torch.from_numpy(sp.alibi_slopes(heads))[:, None, None]

    def formula():
        positions = torch.arange(tokens, dtype=torch.float32)
        return slopes * (positions - positions[:, None]).abs()

    call = {
        "sp.alibi": lambda: sp.alibi(heads, tokens, threads=threads),
        "st.alibi": lambda: st.alibi(heads, tokens),
        "torch": formula,
    }[label]
    measure(f"alibi {name(shape)}", label + suffix, call, sp.alibi(*shape, dtype=np.float64))


@pytest.mark.parametrize("shape", T5_BIAS, ids=name)
@pytest.mark.parametrize("label", ["RelativeBias", "transformers"])
@torch.inference_mode()
def test_t5_bias(measure, shape, suffix, label):
    heads, tokens = shape
    config = transformers.T5Config(num_heads=heads)
    ours, theirs = st.RelativeBias(heads), T5Attention(config, has_relative_attention_bias=True)
    call = {
        "RelativeBias": lambda: ours(tokens),
        "transformers": lambda: theirs.compute_bias(tokens, tokens),
    }[label]
    measure(f"T5 {name(shape)}", label + suffix, call)
