"""Reading configs. tests/upstream compares the frequencies with transformers'."""

import json
import types

import numpy as np
import pytest

import sinpe_fast as sp
from support import assert_same_bits, random_array, run_python

LLAMA = {"model_type": "llama", "hidden_size": 64, "num_attention_heads": 4}
DYNAMIC = LLAMA | {"max_position_embeddings": 100, "rope_scaling": {"type": "dynamic", "factor": 2}}
GEMMA_3 = {
    "model_type": "gemma3",
    "text_config": {
        "model_type": "gemma3_text",
        "rope_scaling": {"rope_type": "linear", "factor": 8},
    },
}
NEW = LLAMA | {"rope_parameters": {"rope_type": "default", "rope_theta": 1e6}}
LINEAR = {"type": "linear", "factor": 4}
MISTRAL_PARAMS = {"dim": 4096, "head_dim": 128, "n_heads": 32, "rope_theta": 1e6}
QWEN = {"model_type": "qwen2_vl", "hidden_size": 3584, "num_attention_heads": 28}
FLUX = {"_class_name": "FluxTransformer2DModel", "attention_head_dim": 128}
YARN = {"type": "yarn", "factor": 4.0, "original_max_position_embeddings": 32768}
SECTION = {"mrope_section": [16, 24, 24]}
VL_TEXT = {
    "hidden_size": 3584,
    "num_attention_heads": 28,
    "rope_parameters": {"rope_type": "default", "type": "mrope", "rope_theta": 1e6, **SECTION},
}
VL = {"model_type": "qwen2_5_vl", "text_config": VL_TEXT}
QWEN3_VL = {"model_type": "qwen3_vl", "text_config": {}}
LLAVA = {"model_type": "llava", "text_config": NEW}
PARAMS = {"model_type": "llama", "dim": 5120, "n_heads": 40, "rope_theta": 1e6}
NO_MLA = LLAMA | {"model_type": "deepseek_v2", "use_mla": False, "qk_rope_head_dim": 0}
GEMMA_4 = {
    "model_type": "gemma4_text",
    "head_dim": 8,
    "global_head_dim": 16,
    "rope_parameters": {
        "sliding_attention": {"rope_type": "default", "rope_theta": 1e4},
        "full_attention": {
            "rope_type": "proportional",
            "rope_theta": 1e6,
            "partial_rotary_factor": 0.25,
        },
    },
}


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        (LLAMA | {"rope_scaling": None, "head_dim": None}, sp.Rope(16)),
        (
            LLAMA | {"head_dim": 32.0, "rope_theta": 500, "rope_interleaved": False},
            sp.Rope(32, base=500),
        ),
        (
            LLAMA | {"rope_parameters": {"rope_type": "default", "rope_theta": 7}},
            sp.Rope(16, base=7),
        ),
        (LLAMA | {"model_type": "gpt_neox"}, sp.Rope(16, rotary_dim=4)),
        (
            LLAMA | {"model_type": "gpt_neox", "rotary_pct": 0.5, "rotary_emb_base": 99},
            sp.Rope(16, rotary_dim=8, base=99),
        ),
        (LLAMA | {"model_type": "stablelm_epoch", "rope_pct": 0.25}, sp.Rope(16, rotary_dim=4)),
        (LLAMA | {"model_type": "cohere"}, sp.Rope(16, base=5e5, pairing="interleaved")),
        (
            {"model_type": "gptj", "n_embd": 4096, "n_head": 16, "rotary": True, "rotary_dim": 64},
            sp.Rope(256, rotary_dim=64, pairing="interleaved"),
        ),
        (
            {"model_type": "deepseek_v3", "qk_rope_head_dim": 64, "rope_interleave": False},
            sp.Rope(64),
        ),
        ({"model_type": "llava", "text_config": {"model_type": "llama"}}, sp.Rope(128)),
        (LLAMA | {"model_type": "glm4_moe"}, sp.Rope(16, rotary_dim=8)),
        (LLAMA | {"model_type": "fuyu"}, sp.Rope(16, rotary_dim=8, base=25000)),
        (types.SimpleNamespace(**LLAMA), sp.Rope(16)),
        ({"head_dim": 64, "rope_theta": 1e4}, sp.Rope(64)),
        ({"head_dim": 64}, sp.Rope(64)),
        ({"head_dim": 64, "rope_scaling": None, "max_position_embeddings": 9}, sp.Rope(64)),
        ({"hidden_size": 4096, "num_attention_heads": 32}, sp.Rope(128)),
        ({"dim": 64, "hidden_size": 4096, "n_heads": 32, "rope_theta": 1e4}, sp.Rope(128)),
        (NO_MLA, sp.Rope(16)),
        (NO_MLA | {"qk_rope_head_dim": 64, "head_dim": 64}, sp.Rope(16)),
        (NO_MLA | {"model_type": "deepseek_ocr2_text"}, sp.Rope(16)),
        ({"model_type": "ocr", "language_config": NO_MLA | {"model_type": None}}, sp.Rope(16)),
        (NEW | {"rope_theta": 1000000}, sp.Rope(16, base=1e6)),
        (
            NEW | {"model_type": "cohere2_moe", "rope_theta": 1e4},
            sp.Rope(128, base=1e6, pairing="interleaved"),
        ),
        (LLAMA | {"rope_scaling": {"rope_type": "default", "factor": 1.0}}, sp.Rope(16)),
        (LLAVA | {"rope_theta": 1e6, "rope_scaling": None}, sp.Rope(16, base=1e6)),
        (LLAVA | {"model_type": "musicflamingo", "rope_theta": 1200}, sp.Rope(16, base=1e6)),
        (
            VL | {"rope_theta": 1e6, "rope_scaling": {"type": "mrope", **SECTION}},
            sp.Rope(128, base=1e6, axes=[0] * 16 + [1] * 24 + [2] * 24),
        ),
        (types.SimpleNamespace(**FLUX), sp.Rope.axial((16, 56, 56), pairing="interleaved")),
        (NEW | {"model_type": "Cohere "}, sp.Rope(16, base=1e6, pairing="interleaved")),
        (MISTRAL_PARAMS, sp.Rope(128, base=1e6, pairing="interleaved")),
        (
            {"dim": 512, "n_heads": 8, "rope_theta": 5e5},
            sp.Rope(64, base=5e5, pairing="interleaved"),
        ),
        ({"model_type": "omni", "thinker_config": {"text_config": LLAMA}}, sp.Rope(16)),
        ({"model_type": "llava_llama", "hidden_size": 8, "llm_cfg": LLAMA}, sp.Rope(16)),
        (NEW | {"lm_config": {"head_dim": 2, "rope_theta": 3}}, sp.Rope(16, base=1e6)),
        (
            {"model_type": "aya_vision", "text_config": {"head_dim": 8, "rope_theta": 5}},
            sp.Rope(8, base=5, pairing="interleaved"),
        ),
        (
            {"model_type": "glm_moe_dsa", "indexer_rope_interleave": True, "rope_interleave": True},
            sp.Rope(64, pairing="interleaved"),
        ),
        (FLUX, sp.Rope.axial((16, 56, 56), pairing="interleaved")),
        (
            {"_class_name": "WanTransformer3DModel", "rope_max_seq_len": 1024},
            sp.Rope.axial((44, 42, 42), pairing="interleaved"),
        ),
        (
            {"model_type": "qwen2_vl", "embed_dim": 1280, "hidden_size": 3584}
            | {"num_heads": 16, "patch_size": 14},
            sp.Rope.axial((40, 40), pairing="half"),
        ),
        (
            QWEN | {"rope_scaling": {"type": "mrope", "mrope_section": [4, 40, 20]}},
            sp.Rope(128, base=1e6, axes=[0] * 4 + [1] * 40 + [2] * 20),
        ),
        (QWEN, sp.Rope(128, base=1e6, axes=[0] * 16 + [1] * 24 + [2] * 24)),
        (
            {
                "head_dim": 16,
                "rope_scaling": {"mrope_section": [4, 2, 2], "mrope_interleaved": True},
            },
            sp.Rope(16, axes=[0, 1, 2, 0, 1, 2, 0, 0]),
        ),
    ],
)
def test_spellings(config, expected):
    assert sp.Rope.from_config(config) == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files(tmp_path, encoding):
    path = tmp_path / "config.json"
    path.write_text(
        json.dumps(LLAMA | {"name": "é"}, indent=1, ensure_ascii=False), encoding, newline="\r\n"
    )
    for source in (path, str(path), tmp_path):
        assert sp.Rope.from_config(source) == sp.Rope(16)


def test_bad_files(tmp_path):
    with pytest.raises(FileNotFoundError, match="config.json does not exist"):
        sp.Rope.from_config(tmp_path)
    (tmp_path / "config.json").write_text('{"head_dim": 8,}')
    with pytest.raises(ValueError, match="not valid JSON.*line 1"):
        sp.Rope.from_config(tmp_path)


def test_the_pairing_argument_wins():
    assert sp.Rope.from_config(LLAMA | {"model_type": "cohere"}, pairing="half").pairing == "half"


def test_a_long_prompt_does_not_change_later_short_ones():
    saved = json.dumps(DYNAMIC)
    long = sp.Rope.from_config(DYNAMIC, length=1000)
    assert long.frequencies[-1] == pytest.approx(sp.Rope(16).frequencies[-1] / 19)
    assert sp.Rope.from_config(DYNAMIC, length=50) == sp.Rope(16)
    assert json.dumps(DYNAMIC) == saved


def test_layer_types():
    assert sp.Rope.from_config(GEMMA_3, layer_type="sliding_attention") == sp.Rope(256)
    full = sp.Rope.from_config(GEMMA_3, layer_type="full_attention")
    np.testing.assert_array_equal(full.frequencies, sp.Rope(256, base=1e6).frequencies / 8)
    with pytest.raises(ValueError, match="pass layer_type, one of"):
        sp.Rope.from_config(GEMMA_3)
    with pytest.raises(ValueError, match="did you mean 'full_attention'"):
        sp.Rope.from_config(GEMMA_3, layer_type="ful_attention")


def test_a_scaling_added_by_hand_keeps_the_other_parameters():
    rope = sp.Rope.from_config(NEW | {"rope_scaling": LINEAR})
    np.testing.assert_array_equal(rope.frequencies, sp.Rope(16, base=1e6).frequencies / 4)
    parameters = {"rope_theta": 7, "partial_rotary_factor": 0.5, "mrope_section": [30, 1, 1]}
    assert sp.Rope.from_config(
        QWEN | {"rope_parameters": parameters | {"rope_type": "yarn"}, "rope_scaling": LINEAR}
    ) == sp.Rope.from_config(QWEN | {"rope_parameters": parameters | LINEAR})
    layers = {"full_attention": {"rope_theta": 7}, "sliding_attention": {"rope_theta": 5}}
    gemma = {"model_type": "gemma3_text", "rope_parameters": layers, "rope_scaling": LINEAR}
    assert sp.Rope.from_config(gemma, layer_type="sliding_attention") == sp.Rope(256, base=5)
    full = sp.Rope.from_config(gemma, layer_type="full_attention")
    np.testing.assert_array_equal(full.frequencies, sp.Rope(256, base=7).frequencies / 4)


@pytest.mark.parametrize(
    "widths",
    [
        {},
        {
            "layer_types": ["sliding_attention", "full_attention"],
            "per_layer_config": {"01": {"head_dim": 16}},
            "global_head_dim": None,
        },
    ],
)
def test_proportional_in_wider_heads(widths):
    assert sp.Rope.from_config(GEMMA_4 | widths, layer_type="sliding_attention") == sp.Rope(8)
    full = sp.Rope.from_config(GEMMA_4 | widths, layer_type="full_attention")
    assert full.frequencies.tolist() == [*sp.Rope(16, base=1e6).frequencies[:2], *[0] * 6]


def test_layers_of_one_type_must_agree():
    config = NEW | {"layer_types": ["full_attention"] * 2, "per_layer_config": {1: {"head_dim": 8}}}
    with pytest.raises(ValueError, match="per_layer_config.*layers of a type differ"):
        sp.Rope.from_config(config, layer_type="full_attention")


def test_a_layer_type_without_rope():
    config = LLAMA | {"rope_parameters": {"sliding_attention": {"rope_theta": 5}, "full": None}}
    assert sp.Rope.from_config(config) == sp.Rope(16, base=5)
    with pytest.raises(ValueError, match="null for 'full': it has no RoPE"):
        sp.Rope.from_config(config, layer_type="full")


def test_deepseek_yarn_is_yarn():
    yarn = {"factor": 40, "mscale": 1, "mscale_all_dim": 1}
    ours, plain = (sp.Rope.from_config(scaled(type=t, **yarn)) for t in ("deepseek_yarn", "yarn"))
    assert ours == plain


@pytest.mark.parametrize(
    ("mscales", "gain"), [({"mscale_all_dim": 1.0}, 1.0), ({"mscale": 0.707}, 1.2608), ({}, 1.3689)]
)
def test_deepseek_yarn_has_the_gain_of_vllm(mscales, gain):
    for names in ({"type": "deepseek_yarn"}, {"type": "yarn", "rope_type": "deepseek_yarn"}):
        rope = sp.Rope.from_config(scaled(factor=40, **names, **mscales))
        assert rope.gain == pytest.approx(gain, abs=1e-4)


@pytest.mark.parametrize("pairing", ["half", "interleaved"])
def test_a_params_json_with_a_model_type(pairing):
    assert sp.Rope.from_config(PARAMS, pairing=pairing) == sp.Rope(128, base=1e6, pairing=pairing)


@pytest.mark.parametrize("layer_type", ["full_attention", "sliding_attention"])
def test_outer_keys_are_compared_with_the_layers_that_they_are_for(layer_type):
    copies = {
        "rope_theta": 1e6,
        "rope_local_base_freq": 1e4,
        "rope_scaling": LINEAR | {"factor": 8},
    }
    rope = sp.Rope.from_config(GEMMA_3, layer_type=layer_type)
    assert sp.Rope.from_config(GEMMA_3 | copies, layer_type=layer_type) == rope
    wrong = {"rope_theta": 7, "rope_local_base_freq": 7}
    with pytest.raises(ValueError, match="=7 beside its text_config"):
        sp.Rope.from_config(GEMMA_3 | wrong, layer_type=layer_type)


def test_only_a_config_like_those_of_diffusers_is_asked_for_its_class():
    with pytest.raises(ValueError, match="rope_ratio=500, which from_config does not implement;"):
        sp.Rope.from_config({"head_dim": 64, "rope_ratio": 500})


def test_longrope_takes_its_gain_from_the_mscales():
    factors = {"short_factor": [1] * 8, "long_factor": [2] * 8}
    config = scaled(type="longrope", short_mscale=1.1, long_mscale=1.3, **factors)
    short, long = (sp.Rope.from_config(config, length=length) for length in (64, 65))
    assert (short.gain, long.gain, long.frequencies[0]) == (1.1, 1.3, 0.5)
    del config["rope_scaling"]["short_mscale"]
    with pytest.raises(ValueError, match="no 'short_mscale'"):
        sp.Rope.from_config(config, length=65)


def test_nanochat_turns_the_other_way():
    rope = sp.Rope.from_config(LLAMA | {"model_type": "nanochat"})
    np.testing.assert_array_equal(rope.frequencies, -sp.Rope(16).frequencies)


def test_text_alone_has_the_bits_of_a_plain_rope():
    x = random_array((2, 9, 128))
    assert_same_bits(sp.Rope.from_config(QWEN)(x, start=999), sp.Rope(128, base=1e6)(x, start=999))


def test_transformers_is_not_imported():
    code = f"import sys, sinpe_fast; sinpe_fast.Rope.from_config({QWEN}); print(*sys.modules)"
    assert "transformers" not in run_python(code).split()


def scaled(**parameters):
    return LLAMA | {"max_position_embeddings": 64, "rope_scaling": parameters}


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (DYNAMIC, "pass length"),
        (scaled(rope_type="spiral"), "rope_type='spiral'"),
        (scaled(rope_type="axial"), "Rope.axial"),
        (scaled(rope_type="proportional", partial_rotary_factor=2), "turns 16 of 8 pairs"),
        (scaled(type="mrope", mrope_section=[2, 3, 3]), "no such M-RoPE for model_type 'llama'"),
        (scaled(rope_type="default", mrope_section=[2, 3, 3]), "mrope_section"),
        (scaled(type="dynamic", factor=1, alpha=1000), "alpha=1000"),
        (scaled(type="yarn", factor=2, long_mscale=1.2), "long_mscale=1.2"),
        (scaled(type="linear"), "no 'factor'"),
        (scaled(factor=2), "no rope_type"),
        (scaled(type="linear", factor=0), "factor must be positive"),
        (scaled(type="linear", factor="2"), "factor must be a real number"),
        (scaled(type="yarn", factor=2, truncate="no"), "truncate must be True or False"),
        (LLAMA | {"rope_scaling": "linear"}, "rope_scaling must be a dict"),
        (LLAMA | {"rope_ratio": 500}, "rope_ratio=500"),
        (LLAMA | {"use_dynamic_ntk": True}, "use_dynamic_ntk"),
        (LLAMA | {"rope_interleaved": True}, "pass pairing"),
        (LLAMA | {"partial_rotary_factor": 0.2}, "rotary width of 3"),
        (LLAMA | {"num_attention_heads": 0}, "num_attention_heads must be at least 1"),
        (LLAMA | {"model_type": "new"}, "says nothing of RoPE"),
        (
            {"model_type": "voxtral", "text_config": LLAMA | {"model_type": "new"}},
            "'new' says nothing of RoPE",
        ),
        ({"n_embd": 768, "n_head": 12}, "no RoPE"),
        ({"head_dim": 64, "use_rotary_positional_embeddings": False}, "no RoPE"),
        (LLAMA | {"model_type": "bert", "rope_theta": 1e4}, "'bert', a model that has no RoPE"),
        (LLAMA | {"model_type": "nemotron_h", "rope_theta": 1e4, "auto_map": {}}, "has no RoPE"),
        (LLAMA | {"model_type": "esm"}, "position_embedding_type is 'absolute'"),
        ({"_class_name": "SD3Transformer2DModel", "attention_head_dim": 64}, "has no RoPE"),
        ({"_class_name": "HunyuanDiT2DModel", "attention_head_dim": 88}, "Rope.axial"),
        ({"_class_name": "WanModel", "model_type": "t2v", "head_dim": 128}, "Rope.axial"),
        (FLUX | {"axes_dims_rope": [16, 56]}, r"axes_dims_rope is \[16, 56\].*sum to 128"),
        ({"attention_head_dim": 128, "axes_dims_rope": [16, 56, 56]}, "needs its _class_name"),
        (
            {"model_type": "t5gemma", "encoder": NEW, "decoder": NEW},
            "'encoder', 'decoder'.*pass one",
        ),
        (MISTRAL_PARAMS | {"yarn": {"factor": 16}}, "yarn="),
        (MISTRAL_PARAMS | {"use_scaled_rope": True}, "use_scaled_rope.*config.json with pairing="),
        (PARAMS, "dim=5120.*model_type='llama'; pass pairing"),
        (VL | {"rope_scaling": YARN | SECTION}, "rope_scaling=.*yarn.* beside its text_config"),
        (VL | {"rope_scaling": {"mrope_section": [32, 16, 16]}}, "beside its text_config"),
        (QWEN3_VL | {"rope_parameters": YARN}, "rope_parameters=.* beside its text_config"),
        (QWEN3_VL | {"rope_theta": 5}, "rope_theta=5 beside its text_config.*its defaults"),
        (LLAVA | {"rope_theta": 5}, "rope_theta=5 beside.*1000000.0.*remove the outer"),
        (LLAVA | {"partial_rotary_factor": 0.5}, "partial_rotary_factor=0.5 beside"),
        ({"thinker_config": LLAVA, "rope_scaling": YARN}, "beside its thinker_config"),
        (NEW | {"rope_theta": 5e6}, "rope_theta=5000000.0, and 1000000.0 in rope_parameters"),
        (NEW | {"model_type": "cohere2_moe", "rope_theta": 5}, "remove the wrong one"),
        (GEMMA_4 | {"rope_theta": 1e4}, "rope_theta=10000.0, and 1000000.0"),
        (scaled(partial_rotary_factor=0.5) | {"rotary_pct": 0.25}, "rotary_pct=0.25, and 0.5"),
        (NEW | {"rope_scaling": LINEAR | {"rope_theta": 5}}, "and 5 in rope_scaling"),
        (scaled(type="linear", rope_type="yarn", factor=2), "'yarn'.*'linear'.*different kinds"),
        (scaled(rope_type="default", factor=2), "factor=2 but rope_type='default'"),
        (NO_MLA | {"use_mla": True}, "qk_rope_head_dim is 0, so it has no RoPE"),
        (NO_MLA | {"model_type": "deepseek_v3"}, "qk_rope_head_dim is 0"),
        ({"qk_rope_head_dim": 64, "mla_use_nope": True}, "mla_use_nope is True"),
        ({"n_embd": 768, "n_head": 12, "rope_scaling": None}, "n_embd=768.*no RoPE"),
        ({"n_embd": 768, "n_head": 12, "rope_interleaved": False}, "no RoPE"),
        ({"d_model": 64, "num_attention_heads": 4}, "d_model=64.*no RoPE"),
        ({"head_dim": 64, "type_vocab_size": 2}, "type_vocab_size=2.*no RoPE"),
        ({"head_dim": 64, "n_positions": 9}, "n_positions=9.*no RoPE"),
        ({"head_dim": 64, "patch_size": 14}, "patch_size=14.*no RoPE"),
        ({"head_dim": 64, "rope_theta": 1e4, "_diffusers_version": "0.30"}, "_class_name.*axial"),
        (LLAMA | {"model_type": "qwen2", "rope_scaling": {"type": "mrope"}}, "no such M-RoPE"),
        (
            {"model_type": "qwen3_vl_text", "rope_scaling": {"mrope_section": [2, 2, 2]}},
            "sum to the 64 pairs",
        ),
        (NEW | {"rope_theta": 5, "rope_scaling": LINEAR}, "rope_theta=5, and 1000000.0"),
        (GEMMA_4 | {"rope_scaling": LINEAR}, "move the scaling"),
        (GEMMA_4 | {"per_layer_config": {"1": {"head_dim": 8}}}, "list the type of every layer"),
        ({"model_type": "gemma4_text", "rope_theta": 1e4}, "for each layer type"),
        (LLAMA | {"model_type": "apertus"}, "no 'rope_parameters'"),
        (LLAMA | {"rope_theta": 1e4, "rotary_emb_base": 5}, "mean the same"),
        (LLAMA | {"model_type": "dbrx", "attn_config": {"rope_theta": 5e5}}, "attn_config"),
        (LLAMA | {"model_type": "mistral_large4_text"}, "weights hold its frequencies"),
        (QWEN | {"rope_scaling": {"mrope_section": "2,3,3"}}, "must be a list of integers"),
        (QWEN | {"rope_scaling": {"mrope_interleaved": True}}, "does the opposite"),
        (QWEN | {"model_type": "new", "rope_scaling": {"mrope_section": [64]}}, "no such M-RoPE"),
        ({"model_type": "pixtral", "head_dim": 64, "rope_scaling": LINEAR}, "has no scaling"),
        ({"model_type": "pixtral", "head_dim": 66}, "multiple of 4"),
        (LLAMA | {"model_type": "falcon", "alibi": True}, "alibi"),
        (
            LLAMA | {"model_type": "glm4v", "rope_theta": 1e4},
            "mrope_section is .* sum to the 8 pairs",
        ),
        (LLAMA | {"model_type": "minimax", "rotary_dim": 8}, "rotary_dim=8"),
        (LLAMA | {"use_mem_rope": False}, "has no RoPE"),
        (LLAMA | {"position_embeddings_type": "relative"}, "has no RoPE"),
        (LLAMA | {"position_embedding_type": None}, "has no RoPE"),
        (LLAMA | {"rope_theta": None}, "rope_theta is null"),
        ({"rope_theta": 1e4}, "no 'hidden_size'"),
        ([1, 2], "config must be"),
    ],
)
def test_refusals(config, message):
    with pytest.raises((ValueError, TypeError), match=message):
        sp.Rope.from_config(config)


@pytest.mark.parametrize("pairing", [None, "half"])
def test_a_null_rope_scaling_is_no_sign_of_rope(pairing):
    with pytest.raises(ValueError, match="'mine' says nothing of RoPE.*add rope_theta"):
        sp.Rope.from_config(LLAMA | {"model_type": "mine", "rope_scaling": None}, pairing=pairing)


@pytest.mark.parametrize("size", [24, 33 << 20])
def test_a_gguf_file_is_named_as_one(tmp_path, size):
    (path := tmp_path / "model.gguf").write_bytes(b"GGUF\x03".ljust(size, b"\0"))
    with pytest.raises(ValueError, match="is a GGUF file, .* not read.* / rope_freqs"):
        sp.Rope.from_config(path)
