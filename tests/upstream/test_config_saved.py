"""A config.json, however old or sparse, gives the Rope of the object that transformers makes of it.

test_config_sweep.py checks the Ropes of those objects against the models.
"""

import copy
import functools
import json

import pytest
from huggingface_hub.errors import StrictDataclassError

from sinpe_fast._configs import families
from upstream.config_catalog import attempt, catalog, text_part
from upstream.config_catalog import offline as offline
from upstream.config_oracle import parts
from upstream.config_unread import REFUSED, UNLOADABLE

BASES = ("rope_parameters", "rope_scaling", "rope_theta", "layer_rope_theta")
WIDTHS = ("head_dim", "kv_channels", "qk_rope_head_dim", "rotary_dim", "per_layer_config")


@functools.cache
def accepted():
    return {
        name: config
        for name, (config, _) in catalog().items()
        if config.model_type and not isinstance(attempt(config), str)
    }


def without(saved, *keys):
    return {key: value for key, value in saved.items() if key not in keys}


def no_widths(saved):
    """The hidden size grows, so that a default head_dim is not its share by chance."""
    grown = {"hidden_size": 2 * saved["hidden_size"]} if "hidden_size" in saved else {}
    return without(saved, *WIDTHS) | grown


def without_parameter(key, saved):
    def strip(value):
        return {k: strip(v) for k, v in value.items() if k != key} if type(value) is dict else value

    return without(saved, *BASES) | {"rope_parameters": strip(saved.get("rope_parameters"))}


def scaled_by(key, saved):
    return without(saved, *BASES) | {"rope_scaling": {key: "linear", "factor": 2.0}}


FORMS = {
    "no parameters": lambda saved: without(saved, *BASES),
    "no widths": no_widths,
    "no sizes": lambda saved: without(saved, "hidden_size", "num_attention_heads", "embed_dim"),
    "no base": functools.partial(without_parameter, "rope_theta"),
    "no fraction": functools.partial(without_parameter, "partial_rotary_factor"),
    "no section": functools.partial(without_parameter, "mrope_section"),
    "old base": lambda saved: without(saved, *BASES) | {"rope_theta": 777.0, "rope_scaling": None},
    "old scaling": functools.partial(scaled_by, "rope_type"),
    "oldest scaling": functools.partial(scaled_by, "type"),
}

#: Where transformers drops what the file says, and we keep it.
DROPPED = {
    "old base": {
        *("gpt_neox", "gpt_neox_japanese", "modernbert", "modernbert-decoder"),  # not their key
        *("cosmos3_edge_text", "olmo3"),  # a default replaces it, in all layers or in some
    },
    "oldest scaling": {name for name, family in families.TRANSFORMERS.items() if family.sliding},
}


def check(form, cases):
    """Each case gives the Rope of transformers' object, but for exactly those that are listed."""
    refused, unloadable, different = set(), set(), set()
    for name, saved in cases.items():
        if isinstance(ours := attempt(saved), str):
            refused.add(name)
            continue
        try:
            loaded = type(accepted()[name]).from_dict(copy.deepcopy(saved))
        except (KeyError, StrictDataclassError):
            unloadable.add(name)
            continue
        if ours != attempt(loaded):
            different.add(name)
    assert different == DROPPED.get(form, set())
    assert refused == REFUSED.get(form, set())
    assert unloadable == UNLOADABLE.get(form, set())
    assert len(cases) > 2 * len(refused | unloadable)  # most cases were compared


def test_as_saved():
    for name, config in accepted().items():
        assert attempt(json.loads(config.to_json_string(use_diff=True))) == attempt(config), name


@pytest.mark.parametrize("form", FORMS)
def test_keys_left_out_and_old_spellings(form):
    models = {name: config for name, config in accepted().items() if not text_part(config)}
    check(form, {name: FORMS[form](config.to_dict()) for name, config in models.items()})


def test_a_text_part_that_states_only_its_sizes():
    cases = {}
    for name, config in accepted().items():
        if text := parts(config).get("text_config"):
            sizes = ("hidden_size", "num_attention_heads")
            saved = {key: value for key, value in no_widths(text.to_dict()).items() if key in sizes}
            cases[name] = {"model_type": name, "text_config": saved}
    check("only the text's sizes", cases)
