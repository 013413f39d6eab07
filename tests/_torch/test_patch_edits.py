"""A patched model follows a later edit of its rotary module, or raises."""

import copy
import io

import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM

import sinpe_fast.torch as st

IDS = torch.randint(1, 99, (2, 10), generator=torch.Generator().manual_seed(0))


def in_place(rotary):
    rotary.inv_freq /= 4


def through_data(rotary):
    rotary.inv_freq.data.div_(4)


def by_assignment(rotary):
    rotary.inv_freq = rotary.inv_freq / 4


def as_a_new_buffer(rotary):
    rotary.register_buffer("inv_freq", rotary.inv_freq / 4, persistent=False)


def after_a_cast(rotary):
    rotary.double().float().inv_freq[1:].mul_(0.25)


def of_the_gain(rotary):
    rotary.attention_scaling = 1.5


EDITS = [in_place, through_data, by_assignment, as_a_new_buffer, after_a_cast, of_the_gain]
each_edit = pytest.mark.parametrize("edit", EDITS)


def llama(**more):
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 8, "num_attention_heads": 2, "vocab_size": 99}
    more |= {"num_hidden_layers": 1, "initializer_range": 0.2, "use_cache": False}
    return AutoModelForCausalLM.from_config(AutoConfig.for_model("llama", **sizes, **more)).eval()


def edited(edit, **options):
    """Return a model that was patched and then edited, and the logits of one without the patch."""
    model, stock = llama(), llama()
    st.patch(model, **options)
    for each in (model, stock):
        edit(each.model.rotary_emb)
    assert (logits(stock) - logits(llama())).abs().max() > 0.01
    return model, logits(stock)


def logits(model):
    with torch.no_grad():
        return model(IDS).logits


def has_our_rope(model):
    first = IDS[:, :1] * 0  # a step that stretches no frequencies
    return not isinstance(model.model.rotary_emb(torch.ones(1), first)[0], torch.Tensor)


@each_edit
@pytest.mark.parametrize("portable", [None, True])
def test_an_edit_is_followed_and_copied(edit, portable):
    model, expected = edited(edit, portable=portable)
    torch.save(model, file := io.BytesIO())
    loaded = torch.load(io.BytesIO(file.getvalue()), weights_only=False)
    for each in (model, copy.deepcopy(model), loaded):
        assert torch.equal(logits(each), expected)


@each_edit
@pytest.mark.parametrize("strict", [False, True])
def test_an_export_follows_it(edit, strict):
    model, expected = edited(edit)
    program = torch.export.export(model, (IDS,), strict=strict)
    torch.testing.assert_close(logits(program.module()), expected)


@each_edit
def test_compiled_code_follows_it_or_raises(edit):
    torch.compiler.reset()
    st.patch(model := llama())
    compiler = "inductor" if edit is in_place else "aot_eager"
    compiled = torch.compile(model, backend=compiler, fullgraph=True)
    torch.testing.assert_close(logits(compiled), logits(model))
    edit(model.model.rotary_emb)
    if edit is of_the_gain:
        torch.testing.assert_close(logits(compiled), edited(edit)[1])
    else:
        with pytest.raises(RuntimeError, match="edited after sinpe_fast.torch.patch"):
            logits(compiled)


def test_an_edit_that_is_undone():
    model, _ = edited(in_place)
    assert not has_our_rope(model)
    model.model.rotary_emb.inv_freq *= 4
    assert has_our_rope(model)


def test_frequencies_that_become_a_parameter_are_trained():
    st.patch(model := llama())
    rotary = model.model.rotary_emb
    rotary.inv_freq = torch.nn.Parameter(rotary.inv_freq)
    assert not has_our_rope(model)


def test_the_config_of_a_model_that_reads_it_in_every_step():
    models = [
        llama(max_position_embeddings=4, rope_scaling={"rope_type": "dynamic", "factor": 2.0})
        for _ in range(2)
    ]
    st.patch(models[0])
    assert has_our_rope(models[0])
    for model in models:
        model.config.rope_scaling["factor"] = 8.0
    assert torch.equal(*map(logits, models))


def test_a_move_or_a_cast_is_no_edit():
    st.patch(model := llama(rope_theta=1e9))
    half, brain = torch.float16, torch.bfloat16
    for casts in ([torch.float64], [half, brain, half, torch.float32], [brain, half, brain]):
        twin = copy.deepcopy(model)
        for dtype in casts:
            assert has_our_rope(twin.to(dtype).train())
    model.model.rotary_emb.inv_freq = model.model.rotary_emb.inv_freq.clone().half()
    assert has_our_rope(model)
    assert has_our_rope(model.to("meta"))


def test_a_new_rotary_module_of_the_patched_class_is_stock():
    st.patch(model := llama())
    other = llama(rope_theta=50.0)
    model.model.rotary_emb = type(model.model.rotary_emb)(other.config)
    assert torch.equal(logits(model), logits(other))


@pytest.mark.parametrize("edit", [in_place, of_the_gain])
def test_an_edit_after_a_step_that_stretched_the_frequencies_raises(edit):
    scaling = {"rope_type": "dynamic", "factor": 2.0}
    st.patch(model := llama(rope_scaling=scaling, max_position_embeddings=8))
    logits(model)
    edit(model.model.rotary_emb)
    with pytest.raises(RuntimeError, match="edited after a long step"):
        logits(model)
