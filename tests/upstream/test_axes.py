"""The recipes for RoPE in several axes, against each model's own code."""

import numpy as np
import pytest
import torch
import transformers
from diffusers.models import embeddings
from diffusers.models.transformers import transformer_flux, transformer_wan
from transformers.models.glm4v import modeling_glm4v as glm4v
from transformers.models.qwen2_vl import modeling_qwen2_vl as qwen2_vl
from transformers.models.qwen3_vl import modeling_qwen3_vl as qwen3_vl
from transformers.vision_utils import get_vision_position_ids

from support import examples_in, random_array

LARGEST = 30  # coordinate


@pytest.fixture(scope="module")
def recipes():
    names = {}
    exec(examples_in("docs/models.md"), names)
    return names


def heads(*shape, seed=0):
    return torch.from_numpy(random_array(shape, seed=seed))


def assert_matches(ours, theirs):
    """Their angles are float32, and the channels that they turn are up to 5 in size."""
    torch.testing.assert_close(ours, theirs, rtol=0, atol=5 * (1e-6 + 2e-7 * LARGEST))


TEXT = {
    "qwen2_vl": (qwen2_vl, "Qwen2VLRotaryEmbedding", "Qwen2VLTextConfig", {"rope_theta": 1e6}),
    "qwen3_vl": (qwen3_vl, "Qwen3VLTextRotaryEmbedding", "Qwen3VLTextConfig", {"rope_theta": 5e6}),
    "glm_4v": (
        glm4v,
        "Glm4vTextRotaryEmbedding",
        "Glm4vTextConfig",
        {"rope_theta": 1e4, "partial_rotary_factor": 0.5},
    ),
}


@pytest.mark.parametrize("model", TEXT)
def test_text(recipes, build, model):
    code, rotary, config, parameters = TEXT[model]
    config = getattr(transformers, config)(rope_parameters={"rope_type": "default", **parameters})
    q, k = heads(2, 4, 9, 128), heads(2, 2, 9, 128, seed=1)
    ids = torch.from_numpy(np.random.default_rng(0).integers(0, LARGEST, (3, 2, 9)))
    theirs = code.apply_rotary_pos_emb(q, k, *getattr(code, rotary)(config)(q, ids))
    assert_matches(recipes[model].qk(q, k, points=ids.movedim(0, -1)), theirs)


def test_the_qwen2_vl_vision_tower(recipes, build):
    ids = get_vision_position_ids(torch.tensor([[1, 4, 6]]), 2)
    np.testing.assert_array_equal(recipes["patches"], ids)
    q, k = heads(24, 16, 80), heads(24, 16, 80, seed=1)
    rotary = qwen2_vl.Qwen2VLVisionRotaryEmbedding(transformers.Qwen2VLVisionConfig())
    theirs = qwen2_vl.apply_rotary_pos_emb_vision(q, k, *rotary(q, ids))
    assert_matches(recipes["vision_tower"].qk(q, k, points=ids, axis=0), theirs)


def test_flux(recipes, build):
    ids, x = torch.rand(40, 3) * LARGEST, heads(2, 40, 3, 128)
    tables = transformer_flux.FluxPosEmbed(10000, [16, 56, 56])(ids)
    theirs = embeddings.apply_rotary_emb(x, tables, sequence_dim=1)
    assert_matches(recipes["flux_rope"](x, points=ids, axis=1), theirs)


def test_wan(recipes, build):
    rotary = transformer_wan.WanRotaryPosEmbed(128, patch_size=(1, 2, 2), max_seq_len=32)
    cos, sin = (table[0, :, 0] for table in rotary(torch.empty(1, 16, 3, 8, 10)))
    x = heads(1, 60, 2, 128)
    theirs = embeddings.apply_rotary_emb(x, (cos, sin), sequence_dim=1)
    assert_matches(recipes["wan"](x, points=recipes["cells"], axis=1), theirs)
