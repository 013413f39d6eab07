"""What `patch` does on every transformers that it supports. .ci/neighbours runs the oldest."""

import copy

import pytest
import torch
import transformers
from transformers import AutoConfig, AutoModel, AutoModelForCausalLM

import sinpe_fast.torch as st

TINY = {
    "vocab_size": 99,
    "hidden_size": 64,
    "intermediate_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 16,
    "max_position_embeddings": 64,
    "initializer_range": 0.2,  # so that positions sway the attention
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
LONGROPE = {"type": "longrope", "short_factor": [1.5] * 8, "long_factor": [4.0] * 8}
SHORTER = {"original_max_position_embeddings": 16}


def tiny(family, **more):
    torch.manual_seed(0)
    config = AutoConfig.for_model(family, **copy.deepcopy(TINY | more))
    return AutoModelForCausalLM.from_config(config).eval()


@torch.no_grad()
def assert_patch_changes_nothing(model):
    inputs = [torch.randint(99, (1, length)) for length in (10, 16, 17, 40, 64, 65, 100)]
    stock = [model(ids).logits for ids in inputs]
    assert len(st.patch(model).patched) >= 3
    torch.testing.assert_close([model(ids).logits for ids in inputs], stock, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        *((name, {}) for name in ("llama", "mistral", "qwen2", "phi", "cohere")),
        ("llama", {"rope_scaling": {"rope_type": "dynamic", "factor": 4.0}}),
        ("llama", {"rope_scaling": {"rope_type": "yarn", "factor": 4.0}}),
        ("phi3", {"rope_scaling": LONGROPE, **SHORTER}),
    ],
)
def test_a_patched_model_agrees_at_every_length(family, settings):
    assert_patch_changes_nothing(tiny(family, **settings))


def test_a_model_that_older_versions_gave_no_get_decoder():
    model = tiny("gpt_neox")
    if transformers.__version__.startswith("4.48."):  # its attention has another form there
        with pytest.raises(ValueError, match="no layer of it calls apply_rotary_pos_emb"):
            st.patch(model)
    else:
        assert_patch_changes_nothing(model)


def test_a_length_that_only_some_versions_read():
    """transformers 4 ignores the original length in this place, so the patch must be refused."""
    scaling = LONGROPE | SHORTER | {"factor": 4.0, "attention_factor": 1.2}
    model = tiny("llama", rope_scaling=scaling)
    if hasattr(model.config, "rope_parameters"):
        assert_patch_changes_nothing(model)
    else:
        with pytest.raises(ValueError, match="not the one that its config describes: at 17 tokens"):
            st.patch(model)


def test_a_model_that_switches_one_token_late_is_refused():
    model = tiny("phi3", rope_scaling=LONGROPE, **SHORTER)
    late = tiny("phi3", rope_scaling=LONGROPE, original_max_position_embeddings=17).model.rotary_emb

    class LateRotaryEmbedding(type(late)):
        def forward(self, x, position_ids):
            if position_ids.max() == 16:
                return late(x, position_ids)
            return super().forward(x, position_ids)

    model.model.rotary_emb.__class__ = LateRotaryEmbedding
    with pytest.raises(ValueError, match="not the one that its config describes: at 17 tokens"):
        st.patch(model)


@pytest.mark.parametrize(
    ("family", "advice"),
    [
        ("whisper", "preset='whisper'"),
        ("marian", "preset='marian'"),
        ("t5", "RelativeBias"),
        ("bloom", "sinpe_fast.torch.alibi"),
        ("gpt2", "LearnedEncoding"),
        ("bert", "LearnedEncoding"),
        ("gptj", "RotaryEmbedding.qk"),
    ],
)
def test_a_refusal_names_the_call_that_fits(family, advice):
    with torch.device("meta"):
        model = AutoModel.from_config(AutoConfig.for_model(family))
    with pytest.raises(ValueError, match=f"left as it is, because .*{advice}"):
        st.patch(model)
