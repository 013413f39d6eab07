"""Families that ship their own code, which is not installed here.

Each expected value is written out from the code that its comment names.
"""

import math

import numpy as np
import pytest

import sinpe_fast as sp
from sinpe_fast._configs import families, own_code

SIZES = {"hidden_size": 4096, "num_attention_heads": 32}
BASED = SIZES | {"rope_theta": 5e5}
INTERNLM = {
    "model_type": "internlm",
    "hidden_size": 5120,
    "num_attention_heads": 40,
    "max_position_embeddings": 4096,
}
QWEN = SIZES | {
    "model_type": "qwen",
    "kv_channels": 128,
    "rotary_emb_base": 10000,
    "rotary_pct": 1.0,
    "seq_length": 8192,
    "max_position_embeddings": 32768,
    "use_dynamic_ntk": True,
    "use_logn_attn": True,
}
NOMIC = {
    "model_type": "nomic_bert",
    "n_embd": 768,
    "n_head": 12,
    "n_positions": 8192,
    "max_trained_positions": 2048,
    "rotary_emb_base": 1000,
}
DYNAMIC = {"rope_type": "dynamic", "factor": 2}
RING = {
    "model_type": "bailing_hybrid",
    "head_dim": 128,
    "partial_rotary_factor": 0.5,
    "qk_rope_head_dim": 64,
}
MIMO = {
    "model_type": "mimo_v2_flash",
    "head_dim": 192,
    "partial_rotary_factor": 0.334,
    "rope_theta": 5e6,
    "swa_rope_theta": 1e4,
}

CASES = [
    # The makers' own modeling files, or copies of them.
    ("internlm", SIZES, sp.Rope(128)),
    ("internlm2", BASED | {"rope_scaling": None}, sp.Rope(128, base=5e5)),
    ("llava_llama", SIZES, sp.Rope(128)),
    ("llava_mistral", BASED, sp.Rope(128, base=5e5)),
    ("llava_qwen2", BASED, sp.Rope(128, base=5e5)),
    ("molmo", BASED | {"rope_impl": "llama", "rope": True}, sp.Rope(128, base=5e5)),
    (
        "moss",
        {"n_embd": 4096, "n_head": 16, "rotary_dim": 64},
        sp.Rope(256, rotary_dim=64, pairing="interleaved"),
    ),
    ("qwen", QWEN | {"use_dynamic_ntk": False, "rotary_pct": 0.5}, sp.Rope(128, rotary_dim=64)),
    ("stablelm_epoch", SIZES | {"rope_pct": 0.25}, sp.Rope(128, rotary_dim=32)),
    ("nemotron-nas", BASED, sp.Rope(128, base=5e5)),
    (
        "openelm",
        {"head_dim": 64, "rope_freq_constant": 500, "rope_max_length": 4096},
        sp.Rope(64, base=500),
    ),
    (
        "phi3small",
        SIZES | {"rope_embedding_base": 500, "rope_position_scale": 1.0},
        sp.Rope(128, base=500),
    ),
    ("minicpm", {"hidden_size": 2304, "num_attention_heads": 36}, sp.Rope(64)),
    ("dots_ocr", BASED, sp.Rope(128, base=5e5)),
    ("kimi_vl", {"text_config": {"qk_rope_head_dim": 64}}, sp.Rope(64, pairing="interleaved")),
    # The ports in vLLM 0.11 and 0.36.
    ("baichuan", SIZES, sp.Rope(128)),
    ("bailing_moe", BASED | {"partial_rotary_factor": 0.5}, sp.Rope(128, base=5e5, rotary_dim=64)),
    ("deepseek", SIZES, sp.Rope(128)),
    (
        "deepseek_vl_v2",
        {"language_config": {"hidden_size": 2560}},
        sp.Rope(64, pairing="interleaved"),
    ),
    ("mimo_v2", {"head_dim": 192, "rope_theta": 5e6}, sp.Rope(192, base=5e6)),
    ("minicpmo", BASED, sp.Rope(128, base=5e5)),
    ("minicpmv", BASED, sp.Rope(128, base=5e5)),
    ("orion", SIZES, sp.Rope(128)),
    ("solar", SIZES, sp.Rope(128)),
    ("step3_text", BASED, sp.Rope(256, base=5e5)),
    ("step3_vl", {"text_config": BASED}, sp.Rope(256, base=5e5)),
    # The ports in mlx-lm 0.32 and mlx-vlm 0.8.
    ("bailing_moe_linear", BASED | {"head_dim": 128}, sp.Rope(128, base=5e5)),
    (
        "hunyuan",
        BASED | {"rope_scaling": {"type": "dynamic", "alpha": 1000.0, "factor": 1.0}},
        sp.Rope(128, base=5e5 * 1000 ** (128 / 126)),
    ),
    ("mimo", SIZES, sp.Rope(128)),
    ("phi4mm", SIZES | {"partial_rotary_factor": 0.75}, sp.Rope(128, rotary_dim=96)),
]


@pytest.mark.parametrize(("name", "config", "expected"), CASES, ids=[case[0] for case in CASES])
def test_a_family_needs_no_argument(name, config, expected):
    rope = sp.Rope.from_config(config | {"model_type": name})
    assert (rope.head_dim, rope.pairing, rope.gain) == (expected.head_dim, expected.pairing, 1)
    np.testing.assert_allclose(rope.frequencies, expected.frequencies, rtol=1e-14)


def test_every_record_has_a_case():
    assert {case[0] for case in CASES} == {*own_code.OWN_CODE, *own_code.TEXT_PARTS}
    assert not own_code.OWN_CODE.keys() & families.TRANSFORMERS.keys()


def slowest(config, length):
    return sp.Rope.from_config(config, length=length).frequencies[-1]


@pytest.mark.parametrize(
    ("rotary", "expected"),
    [
        ({"base": 10000, "type": "dynamic"}, 2.887e-5),
        ({"base": 10000, "type": "dynamic", "scaling_factor": 2}, 1.650e-5),
        ({"base": 1e6, "type": "origin"}, 1.241e-6),
    ],
)
def test_the_rotary_dict_of_internlm(rotary, expected):
    config = INTERNLM | {"rotary": rotary, "rope_scaling": None}
    assert slowest(config, 16384) == pytest.approx(expected, rel=4e-4)
    assert config == INTERNLM | {"rotary": rotary, "rope_scaling": None}


@pytest.mark.parametrize("length", [1, 8192, 8193, 16384, 16385, 32768, 32769])
def test_the_dynamic_ntk_of_qwen_grows_in_steps(length):
    growth = max(1, 2 ** math.ceil(math.log2(length / 8192) + 1) - 1)
    assert slowest(QWEN, length) == pytest.approx(1e4 ** (-126 / 128) / growth, rel=1e-14)


def test_the_dynamic_ntk_of_qwen_is_on_by_default():
    config = {key: value for key, value in QWEN.items() if key != "use_dynamic_ntk"}
    assert slowest(config, 8193) == slowest(QWEN, 8193) != slowest(QWEN, 8192)


def longrope(name, context, **more):
    factors = {"short_factor": [2] * 64, "long_factor": [4] * 64}
    scaling = {"type": "longrope", "original_max_position_embeddings": 64, **factors, **more}
    return SIZES | {"model_type": name, "max_position_embeddings": context, "rope_scaling": scaling}


@pytest.mark.parametrize(
    ("context", "length", "fastest", "gain"),
    [(64, 64, 1 / 2, 1), (64, 65, 1 / 4, 1), (4096, 1, 1 / 4, 2**0.5)],
)
def test_the_longrope_of_minicpm_follows_its_whole_context(context, length, fastest, gain):
    rope = sp.Rope.from_config(longrope("minicpm", context), length=length)
    assert (rope.frequencies[0], rope.gain) == pytest.approx((fastest, gain))


def test_the_longrope_of_phi_3_small():
    config = longrope("phi3small", 4096, type="su", long_mscale=1.19)
    short, long = (sp.Rope.from_config(config, length=length) for length in (64, 65))
    assert (short.frequencies[0], short.gain) == (1 / 2, 1)
    assert (long.frequencies[0], long.gain) == (1 / 4, 1.19)


@pytest.mark.parametrize(
    "scaling",
    [
        {"rotary_scaling_factor": 2, "rotary_head_dim": False},
        {"rope_scaling": DYNAMIC},
        {"rope_parameters": DYNAMIC, "rotary_scaling_factor": 2, "max_position_embeddings": 8192},
        {"rotary_scaling_factor": 2, "max_trained_positions": None},
    ],
)
def test_the_dynamic_ntk_of_nomic_counts_from_the_trained_length(scaling):
    assert slowest(NOMIC | scaling, 8192) == pytest.approx(1.773e-4, rel=4e-4)
    assert sp.Rope.from_config(NOMIC | scaling, length=2048) == sp.Rope(64, base=1000)


def test_a_factor_of_one_is_dynamic_too_in_nomic():
    plain = slowest(NOMIC | {"rotary_scaling_factor": None}, 8192)
    assert slowest(NOMIC | {"rotary_scaling_factor": 1}, 8192) == pytest.approx(plain / 4)


@pytest.mark.parametrize("more", [{}, {"rotary_dim": 64, "rope_interleave": True}])
def test_the_two_kinds_of_layer_in_ring(more):
    linear = sp.Rope.from_config(RING | more, layer_type="linear_attention")
    assert linear == sp.Rope(128, base=6e6, rotary_dim=64, pairing="half")
    full = sp.Rope.from_config(RING | more, layer_type="full_attention")
    assert full == sp.Rope(64, base=6e6, pairing="interleaved")


def test_the_linear_layers_of_its_successor_have_no_rope():
    config = RING | {"kda_safe_gate": True}
    assert sp.Rope.from_config(config) == sp.Rope(64, base=6e6, pairing="interleaved")
    with pytest.raises(ValueError, match="no RoPE in such layers"):
        sp.Rope.from_config(config, layer_type="linear_attention")


def test_the_linear_layers_of_its_predecessor_share_out_the_hidden_size():
    config = BASED | {"model_type": "bailing_moe_linear", "head_dim": 64}
    assert sp.Rope.from_config(config, layer_type="linear_attention") == sp.Rope(128, base=5e5)


@pytest.mark.parametrize("name", ["mimo_v2_flash", "mimo_v2"])
@pytest.mark.parametrize("more", [{}, {"swa_head_dim": 192, "rope_scaling": {"type": "default"}}])
def test_the_sliding_layers_of_mimo(name, more):
    config = MIMO | more | {"model_type": name}
    for layer_type, base in (("full_attention", 5e6), ("sliding_attention", 1e4)):
        rope = sp.Rope.from_config(config, layer_type=layer_type)
        assert rope == sp.Rope(192, rotary_dim=64, base=base)
    narrow = sp.Rope.from_config(config | {"swa_head_dim": 96}, layer_type="sliding_attention")
    assert narrow == sp.Rope(96, rotary_dim=32)


ORIGIN = {"base": 1e6, "type": "origin"}


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (INTERNLM | {"rotary": ORIGIN | {"type": "dynamic"}}, "pass length"),
        (INTERNLM | {"rotary": ORIGIN | {"type": "ntk"}}, "config's rotary 'ntk'"),
        (INTERNLM | {"rotary": ORIGIN | {"scale_base": 512}}, "rotary=.*scale_base"),
        (INTERNLM | {"rotary": {"type": "origin"}}, r"rotary\['base'\]"),
        (INTERNLM | {"rotary": ORIGIN, "rope_theta": 1e4}, "rotary=.*rope_theta=.*disagree"),
        (INTERNLM | {"rotary": ORIGIN, "rope_scaling": DYNAMIC}, "rope_scaling=.*disagree"),
        (QWEN, "pass length"),
        (NOMIC | {"rotary_scaling_factor": 4, "rope_parameters": DYNAMIC}, "disagree"),
        (RING, "pass layer_type"),
        (MIMO, "pass layer_type"),
        (MIMO | {"rope_scaling": DYNAMIC}, "move the scaling"),
        (MIMO | {"rope_parameters": {"sliding_attention": {"rope_theta": 5}}}, "disagree"),
        (INTERNLM | {"model_type": "baichuan"}, "5120.*sinpe_fast.alibi"),
        (BASED | {"model_type": "molmo", "rope_impl": "interleave"}, "rope_impl='interleave'"),
        (SIZES | {"model_type": "molmo"}, "no 'rope_theta'"),
        (SIZES | {"model_type": "phi3small", "rope_position_scale": 2}, "rope_position_scale=2"),
        (BASED | {"model_type": "phi3small", "rope_embedding_base": 7}, "rope_embedding_base=7"),
    ],
)
def test_refusals(config, message):
    with pytest.raises((ValueError, TypeError), match=message):
        sp.Rope.from_config(config)
