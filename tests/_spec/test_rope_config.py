"""Reading configs. tests/upstream compares the frequencies with transformers'."""

import json
import types

import numpy as np
import pytest

import sinpe_fast as sp

LLAMA = {"model_type": "llama", "hidden_size": 64, "num_attention_heads": 4}
DYNAMIC = LLAMA | {"max_position_embeddings": 100, "rope_scaling": {"type": "dynamic", "factor": 2}}
GEMMA_3 = {
    "model_type": "gemma3",
    "text_config": {
        "model_type": "gemma3_text",
        "rope_scaling": {"rope_type": "linear", "factor": 8},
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


def scaled(**parameters):
    return LLAMA | {"max_position_embeddings": 64, "rope_scaling": parameters}


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (DYNAMIC, "pass length"),
        (scaled(rope_type="proportional"), "rope_type='proportional'"),
        (scaled(type="mrope", mrope_section=[2, 3, 3]), "mrope"),
        (scaled(rope_type="default", mrope_section=[2, 3, 3]), "mrope_section"),
        (scaled(type="dynamic", factor=1, alpha=1000), "alpha=1000"),
        (scaled(type="longrope", long_mscale=1.2), "long_mscale=1.2"),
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
        (LLAMA | {"model_type": "bert"}, "says nothing of RoPE"),
        (LLAMA | {"model_type": "falcon", "alibi": True}, "alibi"),
        (LLAMA | {"model_type": "nanochat"}, "turns the other way"),
        (LLAMA | {"model_type": "glm4v", "rope_theta": 1e4}, "mrope"),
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
