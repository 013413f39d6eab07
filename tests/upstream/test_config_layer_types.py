"""A layer_type is accepted exactly if the model's forward pass turns some layer of that type."""

import json

import pytest

import sinpe_fast as sp
from upstream import config_oracle as oracle
from upstream.config_catalog import attempt, catalog, default_config, text_part
from upstream.config_catalog import offline as offline

#: These take more than tokens, so the oracle cannot run them.
NOT_RUN = {
    *("lfm3_vl_vision", "muse_glimmer_vision", "muse_spark_vision"),
    *("liquid_codec_decoder", "liquid_codec_encoder", "t5_gemma_module", "t5gemma2_decoder"),
}
FEW = {"num_hidden_layers": 4}


def accepts(config, layer_type):
    try:
        sp.Rope.from_config(config, layer_type=layer_type)
    except ValueError as error:
        assert repr(layer_type) in str(error)  # noqa: PT017
        return False
    return True


def compare(config, without_lists=True):
    """Return the types that have no RoPE."""
    turns = list(zip(config.layer_types, oracle.layers_that_turn(config), strict=True))
    theirs = {name: (name, True) in turns for name in config.layer_types}
    saved = json.loads(config.to_json_string())
    forms = [config, saved]
    if without_lists and "layer_types" in saved:  # an older file leaves them to the config's class
        lists = ("layer_types", "no_rope_layers", "layer_rope_theta", "per_layer_config")
        sparse = {key: value for key, value in saved.items() if key not in lists}
        if type(config).from_dict(dict(sparse)).layer_types == config.layer_types:
            forms.append(sparse)
    for form in forms:
        assert {name: accepts(form, name) for name in theirs} == theirs, config.model_type
    return {name for name, turned in theirs.items() if not turned}


def test_every_model_with_several_types_of_layer():
    mixed = {
        name: config
        for name, (config, _) in catalog().items()
        if len(set(getattr(config, "layer_types", None) or ())) > 1
        and text_part(config) is None
        and not isinstance(attempt(config), str)
    }
    assert mixed.keys() >= NOT_RUN
    without = {name: compare(config) for name, config in mixed.items() if name not in NOT_RUN}
    assert without["cohere2"] == without["afmoe"] == without["exaone4"] == {"full_attention"}
    assert without["qwen3_next"] == {"linear_attention"}
    assert not without["gemma2"]


@pytest.mark.parametrize(
    ("name", "settings", "without"),
    [
        ("exaone4", {"sliding_window": None, "layer_types": ["full_attention"] * 4}, set()),
        ("cohere2_moe", {"first_k_dense_replace": 1}, set()),
        (
            "cohere2_moe",
            {"first_k_dense_replace": 2, "prefix_dense_sliding_window_pattern": 2},
            {"full_attention"},
        ),
        ("llama4_text", {"attention_chunk_size": None}, set()),
        ("smollm3", {}, set()),
        ("smollm3", {"use_sliding_window": True, "sliding_window": 4}, {"sliding_attention"}),
        ("granite_swa", {"layer_rope_theta": [0, 1e4, 1e4, 1e4]}, {"full_attention"}),
        ("lfm2", {"layer_types": ["conv", "full_attention"] * 2}, {"conv"}),
    ],
)
def test_settings_that_move_the_rope(name, settings, without):
    set_by_a_list = any(isinstance(value, list) for value in settings.values())
    config = default_config(name, **FEW, **settings)
    assert compare(config, without_lists=not set_by_a_list) == without
