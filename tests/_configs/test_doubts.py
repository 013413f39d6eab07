"""What is refused as doubtful: a pairing, an unread key or a layer type. A proof settles each."""

import pytest

import sinpe_fast as sp
from sinpe_fast._configs import read, read_proven

PLAIN = {"head_dim": 16, "rope_theta": 500.0}
LLAMA, COHERE, MINE = (PLAIN | {"model_type": name} for name in ("llama", "cohere2", "mine"))
HALF, INTERLEAVED = (sp.Rope(16, base=500, pairing=name) for name in ("half", "interleaved"))
LINEAR = {"rope_type": "linear", "factor": 2}
DYNAMIC = {"rope_type": "dynamic", "factor": 2}
YARN = {"rope_type": "yarn", "factor": 2, "original_max_position_embeddings": 64}
TWO_LAYERS = {"layer_types": ["sliding_attention", "full_attention"]}


@pytest.mark.parametrize(
    "config",
    [
        MINE,
        MINE | {"rope_interleave": None},
        {"model_type": "mine", "text_config": PLAIN},
        {"model_type": "llava", "text_config": MINE},
        PLAIN | {"model_type": "bert", "position_embedding_type": "rotary"},
        PLAIN | {"model_type": "xlm-roberta", "auto_map": {}},
    ],
)
def test_an_unknown_model_type_needs_a_pairing(config):
    with pytest.raises(ValueError, match="model_type '.*pass pairing='half'.*'interleaved'"):
        sp.Rope.from_config(config)
    assert sp.Rope.from_config(config, pairing="half") == HALF
    assert sp.Rope.from_config(config, pairing="interleaved") == INTERLEAVED
    assert read_proven(config, None, None) == HALF._settings


@pytest.mark.parametrize("config", [PLAIN, PLAIN | {"model_type": ""}, {"text_config": PLAIN}])
def test_a_dict_with_no_type_pairs_by_halves(config):
    assert sp.Rope.from_config(config) == HALF


@pytest.mark.parametrize(
    "key", ["rope_interleave", "rope_interleaved", "rotary_emb_interleaved", "rope_traditional"]
)
def test_a_config_may_state_its_pairing(key):
    assert sp.Rope.from_config(MINE | {key: True}) == INTERLEAVED
    assert sp.Rope.from_config(MINE | {key: False}) == HALF


def test_a_scheme_may_name_the_pairing():
    for config in (MINE, COHERE):
        assert sp.Rope.from_config(config | {"position_embedding_type": "rope_gptj"}) == INTERLEAVED
    assert sp.Rope.from_config(MINE | {"position_embedding_type": "rope_gpt_neox"}) == HALF


@pytest.mark.parametrize(
    "config",
    [
        LLAMA | {"rope_traditional": True},
        LLAMA | {"position_embedding_type": "rope_gptj"},
        COHERE | {"rope_interleaved": False},
        MINE | {"rope_interleave": True, "rotary_emb_interleaved": False},
    ],
)
def test_a_disputed_pairing_needs_the_argument(config):
    with pytest.raises(ValueError, match=f"sets {[*config][-1]}=.*pass pairing"):
        sp.Rope.from_config(config)
    assert sp.Rope.from_config(config, pairing="half") == HALF


@pytest.mark.parametrize("value", [{"base": 5}, [5], "dynamic", 5, 0.5, 0, True, False])
@pytest.mark.parametrize(
    "key",
    [
        *("rope_kind", "ropeBase", "RoPE_base", "rope.freq_base", "use_rope2d", "longrope_factor"),
        *("is_neox_style", "yarn_factor", "use_xpos", "theta"),
    ],
)
def test_an_unknown_key_is_refused_wherever_it_stands(key, value):
    places = [
        LLAMA | {key: value},
        LLAMA | {"attn_config": {key: value}},
        LLAMA | {"rope_scaling": LINEAR | {key: value}},
        LLAMA | TWO_LAYERS | {"per_layer_config": {"1": {key: value}}},
        {"model_type": "llava", "text_config": LLAMA, key: value},
    ]
    for config in places:
        with pytest.raises(ValueError, match=f"{key}|rope_scaling sets"):
            sp.Rope.from_config(config)


@pytest.mark.parametrize("value", [{"base": 5}, "dynamic"])
@pytest.mark.parametrize(
    "key",
    [
        *("rotary", "rope", "use_rope", "use_mem_rope", "use_rotary_embedding", "rotary_value"),
        *("no_rope_layers", "no_rope_layer_interval", "indexer_rope_interleave", "rope_interleave"),
    ],
)
def test_a_known_key_is_refused_with_a_value_of_another_type(key, value):
    with pytest.raises(ValueError, match=f"sets {key}="):
        sp.Rope.from_config(LLAMA | {key: value}, pairing="half")


@pytest.mark.parametrize(
    "more",
    [
        {"use_mrope": False, "use_dynamic_ntk": False, "rope_kind": None},
        {"dropout": 0.1, "crop_size": 8, "property": 1, "europe": True},
        {"vision_config": {"rope_theta": 3}},
        {"rotary_dim": 16, "partial_rotary_factor": 1.0},
    ],
)
def test_keys_that_change_nothing(more):
    assert sp.Rope.from_config(LLAMA | more) == HALF


def test_an_outer_key_may_be_for_another_part():
    assert sp.Rope.from_config({"text_config": LLAMA, "vision_rope_theta": 3}) == HALF


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"rotary": {"base": 5}}, "rotary={'base': 5}"),
        ({"rope": False}, "rope is False"),
        ({"rope_is_neox_style": False}, "rope_is_neox_style=False"),
        ({"yarn_factor": 4}, "yarn_factor=4"),
        ({"position_embedding_type": "rope_2d"}, "position_embedding_type='rope_2d'"),
        ({"rotary_dim": 8, "partial_rotary_factor": 1.0}, "rotary_dim=8.*turns 16"),
        ({"rope_scaling": {"long_factor": [2] * 8}}, "long_factor=.*set rope_type"),
        ({"rope_scaling": {"full_attention": {}, "factor": 2}}, "factor=2 beside a dict"),
        (
            {"rope_parameters": {"full_attention": YARN | {"factor": 1, "truncate": False}}},
            "truncate=False for a layer type",
        ),
        (
            TWO_LAYERS | {"per_layer_config": {"1": {"rope_parameters": {"rope_theta": 5}}}},
            "per_layer_config's rope_parameters",
        ),
    ],
)
def test_a_value_is_dropped_only_under_a_proof(more, message):
    with pytest.raises(ValueError, match=message):
        sp.Rope.from_config(LLAMA | more)
    assert sp.Rope._of(read_proven(LLAMA | more, None, None)).frequencies == pytest.approx(
        HALF.frequencies, rel=1e-15
    )


def test_an_unknown_family_may_read_a_key_that_its_kind_does_not():
    with pytest.raises(ValueError, match="attention_factor=2"):
        sp.Rope.from_config(MINE | {"rope_scaling": LINEAR | {"attention_factor": 2}})


@pytest.mark.parametrize("layer_type", ["nonsense", "", "Full_Attention", 0, ["full_attention"]])
@pytest.mark.parametrize("config", [PLAIN, LLAMA, LLAMA | TWO_LAYERS])
def test_a_layer_type_must_be_one(config, layer_type):
    with pytest.raises(ValueError, match="unknown layer_type.*full_attention"):
        sp.Rope.from_config(config, layer_type=layer_type)


def test_a_config_that_lists_its_layer_types_has_no_others():
    config = LLAMA | {"layer_types": ["global", "attention", "mamba"]}
    for name in ("global", "attention", "full_attention"):
        assert sp.Rope.from_config(config, layer_type=name) == HALF
    with pytest.raises(ValueError, match="unknown layer_type 'sliding_attention'"):
        sp.Rope.from_config(config, layer_type="sliding_attention")
    with pytest.raises(ValueError, match="'mamba', and this model has no RoPE in such layers"):
        sp.Rope.from_config(config, layer_type="mamba")


@pytest.mark.parametrize(
    ("name", "layer_type"),
    [
        ("cohere2", "full_attention"),
        ("afmoe", "full_attention"),
        ("exaone4", "full_attention"),
        ("qwen3_next", "linear_attention"),
    ],
)
def test_a_layer_without_rope_is_refused_but_under_a_proof(name, layer_type):
    config = PLAIN | {"model_type": name}
    for source in (config, {"model_type": "mine", "text_config": config}):
        with pytest.raises(ValueError, match=f"'{layer_type}', and this model has no RoPE"):
            sp.Rope.from_config(source, layer_type=layer_type)
    assert read_proven(config, None, layer_type) == read(config, None, None, None)


@pytest.mark.parametrize("name", ["mine", "molmo"])
def test_a_proof_needs_no_key_about_rope(name):
    config = {"model_type": name, "hidden_size": 64, "num_attention_heads": 4, "rope_scaling": None}
    assert read_proven(config, None, "its own") == sp.Rope(16)._settings


def test_a_model_of_transformers_is_proven_without_the_keys_of_its_makers():
    lengths = {"max_position_embeddings": 64, "max_trained_positions": 8}
    scaling = {"rope_parameters": {"rope_type": "dynamic", "factor": 2}}
    config = PLAIN | lengths | scaling | {"model_type": "nomic_bert"}
    assert read_proven(config, 64, None) == HALF._settings


def test_a_proven_reading_is_still_checked():
    with pytest.raises(ValueError, match="base must be"):
        read_proven(
            PLAIN | {"max_position_embeddings": 1, "rope_theta": 1e308, "rope_scaling": DYNAMIC},
            1000,
            None,
        )


@pytest.mark.parametrize(
    ("key", "value"),
    [("pos_emb", {"type": "rope", "base": 5e5}), ("position_embedding_base", 5e5)],
)
def test_a_base_under_the_name_of_positions_is_refused(key, value):
    with pytest.raises(ValueError, match=key):
        sp.Rope.from_config({"model_type": "llama", "head_dim": 64, key: value})
