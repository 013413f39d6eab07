"""`patch` proves its reading of a config, so it takes what `from_config` refuses as doubtful."""

import copy
import pickle

import pytest
import torch
from transformers import LlamaConfig, LlamaModel

import sinpe_fast as sp
import sinpe_fast.torch as st

SIZES = {"vocab_size": 9, "hidden_size": 32, "intermediate_size": 8, "num_attention_heads": 2}
IDS = torch.arange(9)[None]


class OwnConfig(LlamaConfig):
    model_type = "mine"


@pytest.mark.parametrize(
    ("kind", "more", "doubt"),
    [
        (OwnConfig, {}, "pass pairing"),
        (LlamaConfig, {"rotary": {"base": 5}}, "rotary="),
        (LlamaConfig, {"yarn_factor": 4}, "yarn_factor="),
    ],
)
@torch.no_grad()
def test_a_doubtful_config_is_patched_and_stored(kind, more, doubt):
    config = kind(**SIZES, **more, num_hidden_layers=1, initializer_range=0.2)
    with pytest.raises(ValueError, match=doubt):
        sp.Rope.from_config(config)
    model = LlamaModel(config).eval()
    stock = model(IDS).last_hidden_state
    st.patch(model)
    for each in (model, copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert not isinstance(each.rotary_emb(stock, IDS)[0], torch.Tensor)
        torch.testing.assert_close(each(IDS).last_hidden_state, stock, rtol=1e-4, atol=1e-4)
