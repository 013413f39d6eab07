"""The functions follow torch's default dtype and device, as its own factories do."""

import contextlib

import pytest
import torch
from torch.nn.functional import scaled_dot_product_attention

import sinpe_fast as sp
import sinpe_fast.torch as st
from support import repeated

IDS = torch.arange(6).view(3, 2)
CALLS = {
    "alibi": (lambda: st.alibi(12, 5), lambda dtype: sp.alibi(12, 5, dtype=dtype)),
    "encode": (lambda: st.encode(IDS, 8), lambda dtype: sp.encode(IDS, 8, dtype=dtype)),
    "points": (
        lambda: st.encode_points(IDS, 8),
        lambda dtype: sp.encode_points(IDS, 8, dtype=dtype),
    ),
}


@contextlib.contextmanager
def default_dtype(dtype):
    torch.set_default_dtype(dtype)
    try:
        yield
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize("name", CALLS)
def test_the_default_dtype(name):
    torch.compiler.reset()
    call, plain = CALLS[name]
    compiled = torch.compile(call, backend="aot_eager", fullgraph=True)
    if name != "points":
        repeated(call)
    for dtype in (torch.float32, torch.float64, torch.float16):
        with default_dtype(dtype):
            for result in (call(), call(), compiled()):
                torch.testing.assert_close(result, torch.as_tensor(plain(dtype)), rtol=0, atol=0)


def test_attention_in_float64():
    with default_dtype(torch.float64):
        q, k, v = torch.randn(3, 1, 4, 30, 8)
        attended = scaled_dot_product_attention(q, k, v, attn_mask=st.alibi(4, 30)[None])
        distances = (torch.arange(30) - torch.arange(30)[:, None]).abs()
        bias = -(4.0 ** -torch.arange(1, 5))[:, None, None] * distances
        torch.testing.assert_close(attended, (q @ k.mT / 8**0.5 + bias).softmax(-1) @ v)


@pytest.mark.parametrize("portable", [None, True])
def test_the_default_device_is_for_what_is_no_tensor(portable):
    with torch.device("meta"):
        assert st.encode([1.5, 2], 8, portable=portable).is_meta
        assert st.encode_points([[1, 2]], 8, portable=portable).is_meta
        encoded = st.encode(IDS, 8, portable=portable)
    torch.testing.assert_close(encoded, sp.encode(IDS, 8))
