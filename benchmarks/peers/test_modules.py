"""The torch modules, on the views that attention passes, beside the code that they replace."""

import pytest
import torch
import transformers
from transformers.models.llama.modeling_llama import apply_rotary_pos_emb
from transformers.models.qwen2_vl import modeling_qwen2_vl as qwen2_vl

import sinpe_fast as sp
import sinpe_fast.torch as st
from cases import (
    HEADS,
    MODEL_INPUTS,
    PROMPT,
    QK,
    ROPE_START,
    SHORT_INPUTS,
    THREADS,
    VISION_LANGUAGE,
    embeddings,
    image_points,
    name,
)
from models import UsualEncoding

CONTENDERS = ["auto", "transformers", "torch.compile"]


@pytest.fixture(autouse=True)
def _torch_at_its_best():
    torch.set_num_threads(THREADS)
    torch.compiler.reset()


def attention_call(label, heads, tokens, dtype, trained=False):
    """Return q, k, and a call that turns them. The rivals have cos and sin ready."""
    rope, ids = sp.Rope(heads[2]), ROPE_START + torch.arange(tokens)[None]
    projections = (torch.from_numpy(embeddings((1, tokens, n, heads[2]))) for n in heads[:2])
    q, k = (x.to(dtype).requires_grad_(trained).transpose(1, 2) for x in projections)
    cos, sin = (table.repeat(1, 1, 2) for table in rope.tables(ids, dtype=dtype))
    module, compiled = st.RotaryEmbedding(rope), torch.compile(apply_rotary_pos_emb, dynamic=False)
    compiled_qk = torch.compile(module.qk, dynamic=False)
    calls = {
        "auto": lambda: module.qk(q, k, ids),
        "auto, compiled": lambda: compiled_qk(q, k, ids),
        "transformers": lambda: apply_rotary_pos_emb(q, k, cos, sin),
        "torch.compile": lambda: compiled(q, k, cos, sin),
    }
    return q, k, calls[label]


def case(heads, tokens, dtype):
    return f"{heads[0]}+{heads[1]} of {heads[2]}, {tokens}, {dtype}"


@pytest.mark.parametrize("shape", QK, ids=name)
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("label", CONTENDERS)
@torch.inference_mode()
def test_qk(measure, shape, dtype, label):
    _, _, call = attention_call(label, shape[:3], shape[3], getattr(torch, dtype))
    measure(f"qk {case(shape, shape[3], dtype)}", label, call)


@pytest.mark.parametrize("shape", [shape for shape in QK if shape[3] > 1], ids=name)
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("label", CONTENDERS)
def test_qk_forward_and_backward(measure, shape, dtype, label):
    q, k, call = attention_call(label, shape[:3], shape[3], getattr(torch, dtype), trained=True)
    upstream = [torch.ones_like(x) for x in (q, k)]  # in their layout, as attention returns them
    group = f"qk {case(shape, shape[3], dtype)}, with backward"
    measure(group, label, lambda: torch.autograd.grad(call(), (q, k), upstream))


class UsualLearned(torch.nn.Embedding):
    def forward(self, x):
        return x + super().forward(torch.arange(x.size(1)))


def encoding_call(form, is_ours, x):
    dim = x.shape[-1]
    if form == "learned":
        module = (st.LearnedEncoding if is_ours else UsualLearned)(2048, dim).to(x.dtype)
    else:
        scale = 1 if form == "plain" else dim**0.5
        module = (st.SinusoidalEncoding if is_ours else UsualEncoding)(dim, x_scale=scale).to(
            x.dtype
        )
    if form == "backward":
        x, upstream = x.requires_grad_(), torch.ones_like(x)
        return lambda: torch.autograd.grad(module(x), x, upstream)
    ids = [torch.arange(x.size(1)).repeat(len(x), 1)] if form == "ids" else []
    return lambda: module(x, *ids)


@pytest.mark.parametrize("shape", [*SHORT_INPUTS, *MODEL_INPUTS], ids=name)
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("form", ["plain", "scaled", "ids", "backward", "learned"])
def test_encoding(race, shape, dtype, form):
    x = torch.from_numpy(embeddings(shape)).to(getattr(torch, dtype), copy=True)
    with torch.inference_mode(form != "backward"):
        calls = {"auto": encoding_call(form, True, x), "usual": encoding_call(form, False, x)}
        race(f"{form} {name(shape)} {dtype}", calls)


@pytest.mark.parametrize("shape", [*SHORT_INPUTS, *MODEL_INPUTS], ids=name)
@pytest.mark.usefixtures("no_kept_rows")
@torch.inference_mode()
def test_encoding_without_kept_rows(race, shape):
    x = torch.from_numpy(embeddings(shape)).clone()
    calls = {"auto": encoding_call("scaled", True, x), "usual": encoding_call("scaled", False, x)}
    race(f"computed {name(shape)} float32", calls)


@pytest.mark.parametrize("shape", [(*heads, PROMPT) for heads in HEADS], ids=name)
@torch.inference_mode()
def test_compiled_qk(race, shape):
    labels = "auto, compiled", "torch.compile"
    calls = {
        label: attention_call(label, shape[:3], shape[3], torch.float32)[2] for label in labels
    }
    race(f"compiled qk {case(shape, shape[3], 'float32')}", calls)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("when", ["in a loop", "after a matmul"])
@torch.inference_mode()
def test_qk_of_one_token(race, dtype, when):
    """In a model, a layer's weights have pushed the call's code and data out of the caches."""
    weights, hidden = torch.ones(4096, 2048), torch.ones(2048)
    calls = {
        label: attention_call(label, HEADS[0], 1, getattr(torch, dtype))[2] for label in CONTENDERS
    }
    race(f"qk {when}, {dtype}", calls, (lambda: weights @ hidden) if "matmul" in when else None)


@pytest.mark.parametrize("shape", [VISION_LANGUAGE], ids=name)
@torch.inference_mode()
def test_qwen2_vl(measure, shape):
    """It builds its table and applies it to the queries alone: the keys have no heads."""
    config = transformers.Qwen2VLTextConfig(rope_parameters={"rope_theta": 1e6})
    rotary, q = qwen2_vl.Qwen2VLRotaryEmbedding(config), torch.from_numpy(embeddings(shape))
    ids = torch.from_numpy(image_points(shape[2]).T[:, None].copy())
    exact = sp.Rope.from_config(config)(q.double(), points=ids.movedim(0, -1)).numpy()
    call = lambda: qwen2_vl.apply_rotary_pos_emb(q, q[:, :0], *rotary(q, ids))[0]  # noqa: E731
    measure(f"axes {name(shape)}", "transformers, Qwen2-VL", call, exact)
