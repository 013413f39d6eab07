"""from_config against the rotary code of every model type in transformers."""

import copy
import functools
import re
import sys
from pathlib import Path

import pytest
import torch
import transformers
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

import sinpe_fast as sp
from sinpe_fast._configs import families
from upstream import config_oracle as oracle
from upstream.config_catalog import SWITCHED_ON, attempt, catalog, default_config, text_part, within
from upstream.config_catalog import offline as offline

DOCS = (Path(__file__).parents[2] / "docs/configs.md").read_text(encoding="utf-8")
LENGTH = int(oracle.COORDINATES.max()) + 1
#: A share of the largest score. Their float32 angles account for about 2e-6.
TOLERANCE = 1e-5
#: So small that the slowest pair turns enough to show which coordinate it follows.
SMALL_BASE = {"rope_theta": 20.0}
YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 64}
#: Their code rejects it, or takes the name to mean another kind.
NO_YARN = {"phi3", "phi4_multimodal", "phimoe", "recurrent_gemma"}
#: These run another family's code.
RENAMED = {"fuyu": "persimmon", "kimi_k2": "deepseek_v3", "phi3_v": "phi3"}
#: These turn the hidden states, before the projections.
CONFORMERS = {"seamless_m4t", "wav2vec2-bert", "wav2vec2-conformer"}


@pytest.fixture(autouse=True, scope="module")
def one_torch_thread():
    """On a busy machine, torch's threads wait longer for each other than these products take."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@functools.cache
def documented_refusals():
    rows = re.findall(r"^\| (`.*`) \| (.*) \|$", DOCS.split("## Models that are not read")[1], re.M)
    return {name: why for names, why in rows for name in re.findall("`(.*?)`", names)}


def error(rope, turn):
    """Return how far our scores are from the model's, as a share of the largest."""
    assert turn.points.shape[1] == max(rope.axes or [0]) + 1, "the number of coordinates"
    place = {"points": turn.points} if rope.axes else {"positions": turn.points[:, 0]}
    (q, k), width = (x[:, :1].double() for x in turn.before), rope.head_dim
    # Latent attention turns the last part of a head.
    q, k = (torch.cat([x[..., :-width], rope(x[..., -width:], **place)], -1) for x in (q, k))
    theirs = turn.after[0][:, :1].double() @ turn.after[1][:, :1].double().mT
    return float((q @ k.mT - theirs).abs().max() / theirs.abs().max())


def compare(site):
    turns = oracle.run(site)
    assert turns, "no layer was run"
    for layer_type, turn in turns.items():
        rope = sp.Rope.from_config(site.config, layer_type=layer_type, length=LENGTH)
        if not vars(site.config).get("qk_rope_head_dim"):
            assert rope.head_dim == turn.before[0].shape[-1], layer_type
        assert error(rope, turn) < TOLERANCE, layer_type


def changed(site, changes):
    config = copy.deepcopy(site.config)
    sets = [part for part in config.rope_parameters.values() if isinstance(part, dict)]
    for parameters in sets or [config.rope_parameters]:
        kept = {"rope_type": "proportional"} if "proportional" in parameters.values() else {}
        parameters.update(changes | kept)
    for key in ("layer_rope_theta", "rope_scaling_layers"):  # these repeat what we changed
        vars(config).pop(key, None)
    if hasattr(config, "attn_config"):
        config.attn_config.rope_theta = changes["rope_theta"]
    return site._replace(config=config)


def judge(name, config, parent):
    """Return "matched", "refused", "no RoPE" or "has parts", or fail."""
    outcome = attempt(config)
    if (text := text_part(config)) is not None:
        # Of an encoder and a decoder, the user picks one.
        assert outcome == attempt(text) or (
            isinstance(outcome, str) and (isinstance(attempt(text), str) or "pass one" in outcome)
        )
        return "has parts"
    if (site := oracle.find_site(config, parent)) is None:
        assert isinstance(outcome, str), "it has no RoPE, and was accepted"
        turning = any({"rope_parameters", "rope_theta"} & {*vars(part)} for part in within(config))
        return "has parts" if turning else "no RoPE"
    if isinstance(outcome, str):
        assert documented_refusals().get(name, "not listed").replace("`", "") in outcome
        return "refused"
    compare(site)
    if getattr(site.config, "rope_parameters", None):
        compare(changed(site, SMALL_BASE))
        scaled = changed(site, SMALL_BASE | YARN)
        if name not in NO_YARN and "has no scaling" not in str(attempt(scaled.config)):
            compare(scaled)
    return "matched"


@functools.cache
def verdict(name):
    return judge(name, *catalog()[name])


def named(wanted):
    return {name for name in catalog() if verdict(name) == wanted}


@pytest.mark.parametrize("name", transformers.CONFIG_MAPPING.keys())
def test_a_model_type_is_right_or_refused(name):
    verdict(name)


def test_a_part_with_no_model_type_is_right_or_refused():
    names = [name for name in catalog() if name not in transformers.CONFIG_MAPPING]
    assert "matched" in {verdict(name) for name in names}


@pytest.mark.parametrize("name", SWITCHED_ON)
def test_a_rope_that_is_off_by_default(name):
    assert verdict(name) == "no RoPE"
    assert judge(name, default_config(name, **SWITCHED_ON[name]), None) == "matched"


@pytest.mark.parametrize("name", sorted(CONFORMERS))
def test_conformers(name):
    assert verdict(name) == "no RoPE"
    config = default_config(name, position_embeddings_type="rotary", rotary_embedding_base=20)
    code = sys.modules[type(config).__module__.replace("configuration_", "modeling_")]
    (rotary,) = (value for key, value in vars(code).items() if "Rotary" in key)
    (layer,) = (v(config) for v in vars(code).values() if hasattr(v, "_apply_rotary_embedding"))
    x, rope = torch.randn(1, 9, config.hidden_size), sp.Rope.from_config(config)
    theirs = layer._apply_rotary_embedding(x, rotary(config)(x))
    ours = rope(x.unflatten(-1, (layer.num_heads, -1)), axis=1).flatten(-2)
    torch.testing.assert_close(ours, theirs, atol=1e-5, rtol=0)


@pytest.mark.parametrize(("name", "original"), RENAMED.items())
def test_a_renamed_family(name, original):
    saved = catalog()[original][0].to_dict() | {"model_type": name, "rope_interleave": None}
    assert verdict(original) == "matched"
    assert attempt(saved) == attempt(catalog()[original][0])


def longrope(pairs, trained, **more):
    short, long = ([1 + k / step for k in range(pairs)] for step in (50, 2))
    factors = {"short_factor": short, "long_factor": long}
    return {"type": "longrope", "original_max_position_embeddings": trained, **factors, **more}


MSCALES = {"short_mscale": 1.1, "long_mscale": 1.3}


@pytest.mark.parametrize(
    ("name", "scaling"),
    [
        ("hunyuan_v1_dense", {"type": "dynamic", "alpha": 1000.0, "factor": 1.0}),
        ("hunyuan_v1_dense", {"type": "dynamic", "factor": 2.0}),
        ("phi3", longrope(48, 4096)),
        ("phimoe", longrope(64, 64, **MSCALES)),
        (
            "phimoe",
            longrope(64, 16, **MSCALES) | {"long_factor": [2.0] * 64, "short_factor": [2.0] * 64},
        ),
        (
            "sarvam_mla",
            {**YARN, "rope_type": "deepseek_yarn", "mscale": 1.0, "mscale_all_dim": 0.7},
        ),
        ("qwen2_vl_text", {"type": "mrope", "mrope_section": [10, 30, 24]}),
        ("qwen3_vl_text", {"mrope_section": [40, 9, 15], "mrope_interleaved": True}),
        ("ernie4_5_vl_moe_text", {"mrope_section": [30, 30, 4]}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_scalings_and_sections_of_one_family(name, scaling):
    saved = {"rope_scaling": scaling, **SMALL_BASE}
    config = default_config(name, **saved)
    compare(oracle.find_site(config))
    old = {key: value for key, value in config.to_dict().items() if key != "rope_parameters"}
    assert attempt(old | saved) == attempt(config)


def test_transformers_ignores_the_long_factor_of_phimoe():
    """The one place where we knowingly differ from it. Its short factors are then our Rope."""
    config = default_config("phimoe", rope_scaling=longrope(64, 16, **MSCALES))
    (turn,) = oracle.run(oracle.find_site(config)).values()
    assert error(sp.Rope.from_config(config, length=LENGTH), turn) > 0.01
    config.rope_parameters["long_factor"] = config.rope_parameters["short_factor"]
    assert error(sp.Rope.from_config(config, length=LENGTH), turn) < TOLERANCE


def test_the_docs_list_what_is_refused():
    assert named("refused") == set(documented_refusals())


def test_the_docs_count_what_matches():
    matched, refused = len(named("matched")), len(named("refused"))
    sentence = (
        f"Of {matched + refused} configs with a RoPE, {matched} match and the {refused} above"
    )
    assert sentence in " ".join(DOCS.split())


def test_nearly_every_text_decoder_matches():
    texts = (text_part(config) for config, _ in catalog().values())
    decoders = {*MODEL_FOR_CAUSAL_LM_MAPPING_NAMES, *(text.model_type for text in texts if text)}
    matched, refused = (len(named(kind) & decoders) for kind in ("matched", "refused"))
    sentence = f"Of the {matched + refused} text decoders among them, {matched} match."
    assert sentence in " ".join(DOCS.split())
    assert matched > 150
    assert matched / (matched + refused) >= 0.95


def test_every_record_is_checked():
    """And so is every family that we call interleaved."""
    read = {
        n for n, family in families.TRANSFORMERS.items() if not (family.refusal or family.no_rope)
    }
    unchecked = read - named("matched") - set(SWITCHED_ON) - CONFORMERS - named("refused")
    assert unchecked == set(RENAMED)
    assert not {
        name for name in named("refused") & read if families.TRANSFORMERS[name].pairing != "half"
    }
    assert {name for name in named("matched") if name in transformers.CONFIG_MAPPING} <= read


def test_a_leftover_base_gives_no_rope_to_a_model_without():
    for name in named("no RoPE") & set(transformers.CONFIG_MAPPING.keys()):
        config = catalog()[name][0].to_dict() | {"rope_theta": 1e4, "head_dim": 64}
        assert isinstance(attempt(config), str), name


@pytest.mark.parametrize("name", ["llama", "deepseek_v3", "qwen3_vl_text", "qwen2_vl_vision"])
def test_the_comparison_can_fail(name):
    site = changed(oracle.find_site(*catalog()[name]), SMALL_BASE)
    (turn,), rope = oracle.run(site).values(), sp.Rope.from_config(site.config)
    other = {"half": "interleaved", "interleaved": "half"}[rope.pairing]
    wrong = [
        sp.Rope.from_config(site.config, pairing=other),
        sp.Rope.from_config(changed(site, {"rope_theta": 20.02}).config),
    ]
    if rope.axes:  # only the slowest pair follows another coordinate
        axes = [*rope.axes[:-1], int(not rope.axes[-1])]
        wrong.append(sp.Rope(rope.head_dim, frequencies=rope.frequencies, axes=axes))
    assert all(error(each, turn) > 10 * TOLERANCE for each in wrong)
