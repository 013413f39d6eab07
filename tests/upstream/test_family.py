"""RoPE, ALiBi and resizing against ONNX, transformers and torch."""

import copy
import importlib

import numpy as np
import pytest
import torch
import transformers
from onnx.reference.ops.op_rotary_embedding import rotary_embedding
from transformers.modeling_rope_utils import ROPE_INIT_FUNCTIONS
from transformers.models.bloom.modeling_bloom import build_alibi_tensor
from transformers.models.gptj import modeling_gptj
from transformers.models.llama import modeling_llama
from transformers.models.mpt.modeling_mpt import build_mpt_alibi_tensor

import sinpe_fast as sp
from support import assert_same_bits, random_array

ORIGINAL = "original_max_position_embeddings"
LONGROPE = {
    "short_factor": [1 + k / 50 for k in range(8)],
    "long_factor": [1.0 + k for k in range(8)],
}
SCALINGS = [
    {"type": "linear", "factor": 2.5},
    {"type": "dynamic", "factor": 3.0},
    {"rope_type": "yarn", "factor": 4.0},
    {"rope_type": "yarn", "factor": None, ORIGINAL: 64, "beta_fast": 8, "beta_slow": 2},
    {"rope_type": "yarn", "factor": 8.0, ORIGINAL: 32, "truncate": False, "attention_factor": 1.2},
    {"rope_type": "yarn", "factor": 8.0, ORIGINAL: 32, "mscale": 1.0, "mscale_all_dim": 0.7},
    {"rope_type": "longrope", ORIGINAL: 32, **LONGROPE},
    {"rope_type": "longrope", ORIGINAL: 32, "factor": 3.0, **LONGROPE},
    {
        "rope_type": "llama3",
        "factor": 8.0,
        ORIGINAL: 64,
        "low_freq_factor": 1.0,
        "high_freq_factor": 4.0,
    },
    {
        "rope_type": "llama3",
        "factor": 16.0,
        ORIGINAL: 64,
        "low_freq_factor": 1.0,
        "high_freq_factor": 1.0,
    },
]
SMALL = {"hidden_size": 64, "num_attention_heads": 4, "max_position_embeddings": 256}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("pairing", ["half", "interleaved"])
@pytest.mark.parametrize("width", [64, 38])
def test_onnx_reference_operator(build, dtype, pairing, width):
    rope, x = sp.Rope(64, pairing=pairing, rotary_dim=width), random_array((2, 3, 9, 64), dtype)
    ids = np.random.default_rng(0).integers(0, 99, (2, 9))
    angles = np.arange(99)[:, None] * 1e4 ** (-np.arange(0, width, 2) / width)
    keywords = {"interleaved": pairing == "interleaved", "rotary_embedding_dim": width}
    theirs = rotary_embedding(x, np.cos(angles), np.sin(angles), ids, **keywords)
    np.testing.assert_allclose(
        rope(x, positions=ids), theirs, atol=1e-6 if dtype == np.float32 else 1e-13
    )
    tables = rope.tables(np.arange(99), dtype=dtype)
    assert_same_bits(rope(x, positions=ids), rotary_embedding(x, *tables, ids, **keywords))


@pytest.mark.parametrize("scaling", SCALINGS, ids=str)
@pytest.mark.parametrize("length", [32, 33, 1000])
@pytest.mark.parametrize("head", [{}, {"head_dim": 32, "partial_rotary_factor": 0.5}])
def test_scaling_kinds(tmp_path, scaling, length, head):
    old = SMALL | head | {"rope_theta": 5e4, "rope_scaling": scaling}
    config = transformers.LlamaConfig(**copy.deepcopy(old))
    kind = config.rope_parameters["rope_type"]
    frequencies, gain = ROPE_INIT_FUNCTIONS[kind](config, seq_len=length)
    config.save_pretrained(tmp_path)
    for source in (old, config, tmp_path):
        rope = sp.Rope.from_config(source, length=length)
        np.testing.assert_allclose(rope.frequencies, frequencies, rtol=1e-6)
        assert rope.gain == pytest.approx(gain, rel=1e-12)


def rotary_module(config):
    modeling = importlib.import_module(
        type(config).__module__.replace("configuration_", "modeling_")
    )
    (name,) = (n for n in vars(modeling) if n.endswith("RotaryEmbedding") and "Vision" not in n)
    return getattr(modeling, name)(config)


def assert_same_frequencies(saved, config):
    module = rotary_module(config)
    layers = [name for name, part in config.rope_parameters.items() if isinstance(part, dict)]
    for layer in layers or [None]:
        rope, prefix = (
            sp.Rope.from_config(saved, length=1, layer_type=layer),
            f"{layer}_" * bool(layer),
        )
        np.testing.assert_allclose(
            rope.frequencies, getattr(module, f"{prefix}inv_freq"), rtol=2e-6
        )
        assert rope.gain == pytest.approx(getattr(module, f"{prefix}attention_scaling"))


@pytest.mark.parametrize(
    "saved",
    [
        {
            "model_type": "gemma3_text",
            "rope_theta": 2e6,
            "rope_local_base_freq": 500.0,
            "rope_scaling": SCALINGS[2],
        },
        {
            "model_type": "modernbert",
            "position_embedding_type": "absolute",
            "global_rope_theta": 9e4,
            "local_rope_theta": 700.0,
        },
        {
            "model_type": "olmo3",
            "rope_theta": 5e5,
            "rope_scaling": SCALINGS[4] | {"truncate": True},
        },
        {"model_type": "gpt_oss"},
        {"model_type": "gpt_neox", "rotary_pct": 0.5, "rotary_emb_base": 777},
        {"model_type": "phi3", ORIGINAL: 32, "rope_scaling": {"type": "su", **LONGROPE}},
    ],
    ids=lambda saved: saved["model_type"],
)
def test_old_spellings(saved):
    saved = SMALL | saved
    assert_same_frequencies(saved, transformers.AutoConfig.for_model(**copy.deepcopy(saved)))


def test_gptj():
    x = torch.from_numpy(random_array((1, 9, 2, 256)))
    sin, cos = modeling_gptj.create_sinusoidal_positions(9, 64)[None].chunk(2, dim=-1)
    theirs = torch.cat([modeling_gptj.apply_rotary_pos_emb(x[..., :64], sin, cos), x[..., 64:]], -1)
    ours = sp.Rope.from_config(transformers.GPTJConfig())(x, axis=1)
    np.testing.assert_allclose(ours, theirs, atol=1e-5)


@pytest.mark.parametrize("scaling", [None, SCALINGS[2], SCALINGS[8]], ids=str)
@torch.no_grad()
def test_a_small_llama_gives_the_same_logits(monkeypatch, scaling):
    torch.manual_seed(0)
    sizes = {
        "vocab_size": 99,
        "intermediate_size": 64,
        "num_hidden_layers": 2,
        "num_key_value_heads": 2,
    }
    config = transformers.LlamaConfig(
        **SMALL, **sizes, initializer_range=0.2, rope_scaling=copy.copy(scaling)
    )
    model, ids = transformers.LlamaForCausalLM(config).eval(), torch.randint(99, (2, 40))
    expected = model(ids).logits

    def logits_with(rope):
        monkeypatch.setattr(
            modeling_llama, "apply_rotary_pos_emb", lambda q, k, *_: (rope(q), rope(k))
        )
        return model(ids).logits

    np.testing.assert_allclose(logits_with(sp.Rope.from_config(config)), expected, atol=1e-4)
    assert (
        logits_with(sp.Rope.from_config(config, pairing="interleaved")) - expected
    ).abs().max() > 0.1


def test_slopes_match_bloom_and_mpt():
    for heads in range(1, 129):
        bloom = build_alibi_tensor(torch.ones(1, 2), heads, torch.float32)[:, 0, 1]
        np.testing.assert_allclose(sp.alibi_slopes(heads), bloom, rtol=1e-6)
        mpt = -build_mpt_alibi_tensor(heads, 2, alibi_bias_max=16)[:, 0, 0]
        np.testing.assert_allclose(sp.alibi_slopes(heads, max_bias=16), mpt, rtol=1e-6)


def test_causal_bias_gives_blooms_attention():
    theirs = build_alibi_tensor(torch.ones(1, 9), 12, torch.float32) + torch.full(
        (9, 9), -torch.inf
    ).triu(1)
    ours = torch.from_numpy(sp.alibi(12, 4, 9, causal=True))
    np.testing.assert_allclose(ours.softmax(-1), theirs[:, -4:].softmax(-1), atol=1e-6)


@pytest.mark.parametrize("antialias", [False, True])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ((14, 14), (24, 24)),
        ((14, 9), (5, 20)),
        ((7, 30), (7, 4)),
        ((1, 2), (3, 5)),
        ((9, 9), (1, 2)),
        ((50,), (128,)),
        ((50,), (7,)),
    ],
)
def test_resize_matches_torch(old, new, antialias):
    weights = random_array((2 + np.prod(old), 3), np.float64)
    image = torch.from_numpy(weights[2:].T.reshape(1, 3, -1, old[-1]))
    size = (1, *new)[-2:]
    theirs = torch.nn.functional.interpolate(image, size, mode="bicubic", antialias=antialias)
    ours = sp.learned.resize(weights, old, new, prefix=2, antialias=antialias)
    np.testing.assert_allclose(ours[2:], theirs.reshape(3, -1).T, rtol=0, atol=1e-13)
