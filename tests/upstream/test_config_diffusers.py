"""from_config against the rotary code of each diffusers class that it knows."""

import inspect
import itertools
import json
import re
import sys

import diffusers
import pytest
import torch

import sinpe_fast as sp
from sinpe_fast._configs.families import DIFFUSERS
from upstream.config_catalog import attempt

WITH_ROPE = sorted(name for name, family in DIFFUSERS.items() if not family.no_rope)
GRID = (2, 3, 5)
IDS = torch.randint(40, (30, 4), generator=torch.Generator().manual_seed(0))
SMALL = {"num_attention_heads": 2, "num_key_value_heads": 2, "hidden_size": 32}
#: Other values for whichever of these keys a class takes.
CHANGED = {"attention_head_dim": 44, "head_dim": 44, "rope_theta": 20.0, "rotary_dim": 20}


def build(name, changes):
    model_class = getattr(diffusers, name)
    keys = inspect.signature(model_class.__init__).parameters
    settings = {key: 1 for key in keys if re.fullmatch(r"num_\w*layers", key)}
    settings |= {key: value for key, value in (SMALL | changes).items() if key in keys}
    for key in {"axes_dims_rope", "rope_axes_dim"} & set(keys) if changes else ():
        settings[key] = (8, 20, 16) if len(keys[key].default) == 3 else (4, 8, 20, 12)
    if "vace_layers" in keys:
        settings["vace_layers"] = [0]
    for key in {"ffn_dim", "intermediate_size", "approximator_hidden_dim"} & set(keys):
        settings[key] = 8  # these layers are never run, and are slow to fill with weights
    return model_class(**settings).eval()


def tables_and_place(model):
    """Return the output of a model's rotary code for 30 tokens, and where they are."""
    if hasattr(model, "pos_embed"):
        points = IDS[:, : len(model.pos_embed.axes_dim)]
        return model.pos_embed(points), {"points": points}
    if hasattr(model, "rope"):
        patch = model.config.patch_size
        patch = (model.config.patch_size_t, patch, patch) if isinstance(patch, int) else patch
        video = torch.zeros(1, 1, *(size * count for size, count in zip(patch, GRID, strict=True)))
        return model.rope(video), {"points": list(itertools.product(*map(range, GRID)))}
    if hasattr(model, "rotary_emb"):
        return model.rotary_emb(30, "cpu"), {}
    make = diffusers.models.transformers.ace_step_transformer._ace_step_rotary_freqs
    return make(30, model.config.head_dim, model.config.rope_theta, "cpu", torch.float32), {}


class Met(Exception):
    """Carries q and k, as (1, tokens, heads, width), out of a layer."""


def q_and_k(model, tables, monkeypatch):
    def meet(query, key, *_, **__):
        raise Met(query, key)

    def rotary_key(layer):
        names = inspect.signature(layer.processor.__call__).parameters
        return next((name for name in names if "rotary" in name), None)

    layers = (part for part in model.modules() if hasattr(part, "processor"))
    layer = next(layer for layer in layers if rotary_key(layer))
    code = sys.modules[type(layer.processor).__module__]
    monkeypatch.setattr(code, "dispatch_attention_fn", meet)
    x = torch.randn(1, 30, layer.to_q.in_features, generator=torch.Generator().manual_seed(0))
    text = {"encoder_hidden_states": x[:, :0]} if getattr(layer, "add_q_proj", None) else {}
    if "Video15" in type(model).__name__:
        text["attention_mask"] = torch.ones(1, 0)
    with pytest.raises(Met) as met:
        layer.processor(layer, x, **text, **{rotary_key(layer): tables})
    return met.value.args


def scores(q, k):
    return torch.einsum("bshd,bthd->bhst", q, k)


@pytest.mark.parametrize("changes", [{}, CHANGED], ids=["default", "changed"])
@pytest.mark.parametrize("name", WITH_ROPE)
@torch.no_grad()
def test_the_scores_are_the_same(name, changes, monkeypatch):
    model = build(name, changes)
    saved = json.loads(model.to_json_string())
    rope, ((cos, sin), place) = sp.Rope.from_config(saved), tables_and_place(model)
    before = q_and_k(model, (torch.ones_like(cos), torch.zeros_like(sin)), monkeypatch)
    theirs = scores(*q_and_k(model, (cos, sin), monkeypatch))
    ours = scores(*(rope(x, axis=1, **place) for x in before))
    assert (ours - theirs).abs().max() < 1e-5 * theirs.abs().max()
    assert (scores(*before) - theirs).abs().max() > 0.01 * theirs.abs().max()
    if not changes:
        assert sp.Rope.from_config({"_class_name": name}) == rope


def test_no_other_class_is_accepted():
    """A model built in memory has no _class_name in its config, so that is tried too."""
    classes = {name: getattr(diffusers.models, name) for name in diffusers.models.__all__}
    accepted = set()
    for name, model_class in classes.items():
        if isinstance(model_class, type) and issubclass(model_class, diffusers.ModelMixin):
            keys = inspect.signature(model_class.__init__).parameters
            live = {key: p.default for key, p in keys.items() if p.default is not p.empty}
            saved = attempt(live | {"_class_name": name})
            assert isinstance(attempt(live), str) or attempt(live) == saved, name
            if isinstance(saved, str):
                assert re.search("Rope.axial|has no RoPE", saved), name
            else:
                accepted.add(name)
    assert accepted == set(WITH_ROPE)


@pytest.mark.parametrize("name", sorted(set(DIFFUSERS) - set(WITH_ROPE)))
def test_classes_with_no_rope(name):
    source = inspect.getsource(sys.modules[getattr(diffusers.models, name).__module__])
    assert not re.search(r"(?i)rotary|(?<![a-z])rope", source)
    with pytest.raises(ValueError, match="has no RoPE"):
        sp.Rope.from_config({"_class_name": name, "attention_head_dim": 64})
