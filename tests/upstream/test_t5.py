"""T5's buckets and bias, against transformers."""

import pytest
import torch
import transformers
from transformers.models.t5.modeling_t5 import T5Attention

import sinpe_fast as sp
import sinpe_fast.torch as st

RELEASED = [(32, 128), (320, 800), (512, 2048)]  # T5 and its descendants, WavLM, CPM-Ant


@pytest.mark.parametrize(("buckets", "max_distance"), RELEASED)
@pytest.mark.parametrize("bidirectional", [True, False])
def test_buckets(buckets, max_distance, bidirectional):
    offsets = torch.arange(-5000, 5000)
    theirs = T5Attention._relative_position_bucket(offsets, bidirectional, buckets, max_distance)
    options = {"buckets": buckets, "max_distance": max_distance, "bidirectional": bidirectional}
    assert torch.equal(sp.relative_buckets(offsets, **options), theirs)


@pytest.fixture(scope="module")
def t5_small():
    return transformers.T5Model.from_pretrained("google-t5/t5-small")


@pytest.mark.parametrize("stack", ["encoder", "decoder"])
@pytest.mark.parametrize(("queries", "keys"), [(300, 300), (1, 300), (7, 40)])
def test_bias_with_the_released_weights(t5_small, stack, queries, keys):
    attention = getattr(t5_small, stack).block[0].layer[0].SelfAttention
    module = st.RelativeBias(attention.n_heads, bidirectional=stack == "encoder")
    module.load_state_dict(attention.relative_attention_bias.state_dict())
    ours = module(queries, keys)
    theirs = attention.compute_bias(queries, keys, past_seen_tokens=keys - queries)[0]
    assert torch.equal(ours, theirs)
    upstream = torch.randint(-9, 9, ours.shape).float()  # whole numbers sum alike in any order
    (expected,) = torch.autograd.grad(theirs, attention.relative_attention_bias.weight, upstream)
    assert torch.equal(torch.autograd.grad(ours, module.weight, upstream)[0], expected)
