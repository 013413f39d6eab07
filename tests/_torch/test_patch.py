"""`patch` on tiny random models, and on a real one."""

import copy
import functools
import io
import pickle
import re

import pytest
import torch
import transformers
from transformers import AutoConfig, AutoModel, AutoModelForCausalLM, AutoTokenizer

import sinpe_fast.torch as st
from sinpe_fast._compute.running.tables import SinusoidTable
from sinpe_fast._torch.patch import stand_ins
from support import examples_in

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
    "eos_token_id": None,
}
LONGROPE = {"rope_type": "longrope", "short_factor": [1.5] * 6, "long_factor": [4.0] * 6}
MROPE = {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [2, 3, 3]}
MODELS = {
    **{name: (name, {}) for name in "llama mistral qwen2 qwen3 phi3 gpt_neox cohere".split()},  # noqa: SIM905
    "gemma3": ("gemma3_text", {"layer_types": ["sliding_attention", "full_attention"]}),
    "phi, which slices heads itself": ("phi", {}),
    "yarn": ("llama", {"rope_parameters": {"rope_type": "yarn", "factor": 4.0, "rope_theta": 1e4}}),
    "dynamic": (
        "llama",
        {"rope_parameters": {"rope_type": "dynamic", "factor": 4.0}, "max_position_embeddings": 12},
    ),
    "longrope": (
        "phi3",
        {
            "rope_parameters": LONGROPE | {"partial_rotary_factor": 0.75},
            "original_max_position_embeddings": 8,
        },
    ),
}
IDS = torch.randint(1, 99, (2, 10), generator=torch.Generator().manual_seed(0))
MASK = torch.tensor([[0] * 3 + [1] * 7, [1] * 10])


def tiny(name="llama", **more):
    family, settings = MODELS.get(name, (name, {}))
    torch.manual_seed(0)
    config = AutoConfig.for_model(family, **copy.deepcopy(TINY | settings | more))
    return AutoModelForCausalLM.from_config(config).eval()


@pytest.fixture
def kernel_calls(monkeypatch):
    """Count the calls of our RoPE on q and k."""
    made, quickest = [], stand_ins.quickest
    monkeypatch.setattr(stand_ins, "quickest", lambda entry: (made.append(1), quickest(entry))[1])
    return made


def logits(model):
    with torch.no_grad():
        return model(IDS).logits


def assert_close(ours, theirs):
    torch.testing.assert_close(ours, theirs, rtol=1e-4, atol=1e-4)


def snapshot(model):
    return [(type(m), sorted(vars(m)), m.training, dict(m._forward_hooks)) for m in model.modules()]


@pytest.mark.parametrize("name", MODELS)
def test_only_that_model_changes_and_remove_restores_it(name, kernel_calls):
    model, other = tiny(name), tiny(name)
    stock, _ = logits(model), logits(other)
    before, seed = snapshot(model), torch.get_rng_state()
    handle = st.patch(model)
    assert torch.equal(torch.get_rng_state(), seed)
    kernel_calls.clear()
    assert_close(logits(model), stock)
    assert len(kernel_calls) == 2
    assert torch.equal(logits(other), stock)
    handle.remove()
    handle.remove()
    assert torch.equal(logits(model), stock)
    assert snapshot(model) == before
    assert len(kernel_calls) == 2


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("length", [1, 10, 3000])
def test_layers_that_share_a_table_get_the_bits_of_training(dtype, length):
    model, ids = tiny().to(dtype), torch.randint(99, (2, length))
    positions = torch.arange(length) + torch.tensor([[0], [10**6]])
    st.patch(model)
    keywords = {"position_ids": positions, "use_cache": True, "logits_to_keep": 1}
    with torch.no_grad():
        shared = model(ids, **keywords).logits
    assert torch.equal(shared, model(ids, **keywords).logits)


@pytest.mark.parametrize("ids", [IDS[:1, :1], IDS[:1], IDS])
@pytest.mark.parametrize("backend", ["auto", "numpy"])
def test_the_layers_come_to_share_their_rows(ids, backend, monkeypatch):
    monkeypatch.setenv("SINPE_BACKEND", backend)
    model = tiny(num_hidden_layers=5)
    st.patch(model)
    with torch.inference_mode():
        expected = model(ids).logits
        monkeypatch.delattr(SinusoidTable, "rows")
        assert torch.equal(model(ids).logits, expected)


@pytest.mark.parametrize("name", ["llama", "gemma3", "phi, which slices heads itself", "cohere"])
def test_a_portable_patch(name, kernel_calls):
    model = tiny(name)
    stock = logits(model)
    with st.patch(model, portable=True):
        kernel_calls.clear()
        for twin in (model, pickle.loads(pickle.dumps(model))):
            assert_close(logits(twin), stock)
        assert not kernel_calls
        with pytest.raises(ValueError, match="already patched with portable=True"):
            st.patch(model)
    assert torch.equal(logits(model), stock)


def test_a_portable_patch_compiles_and_trains():
    torch.compiler.reset()
    models = tiny(), tiny("llama")
    st.patch(models[0], portable=True)
    for model in (torch.compile(models[0], fullgraph=True, backend="aot_eager"), models[1]):
        model(IDS, use_cache=False).logits.sum().backward()
    ours, stock = (model.model.layers[0].self_attn.q_proj.weight.grad for model in models)
    torch.testing.assert_close(ours, stock, rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize("name", ["dynamic", "longrope"])
def test_a_portable_patch_refuses_frequencies_that_follow_the_length(name):
    before = snapshot(model := tiny(name))
    with pytest.raises(ValueError, match="leave portable unset"):
        st.patch(model, portable=True)
    assert snapshot(model) == before


@pytest.mark.parametrize("trained", [False, True])
def test_a_layers_arguments_can_be_kept_and_copied(trained):
    model, ids, hidden = tiny().model, torch.arange(10)[None], torch.randn(1, 10, 64)
    layer = functools.partial(model.layers[0], hidden)
    stock = layer(position_embeddings=model.rotary_emb(hidden, ids))
    st.patch(model)
    with torch.set_grad_enabled(trained):
        embeddings = model.rotary_emb(hidden, ids)
        ids *= 2
        assert_close(layer(position_embeddings=embeddings), stock)
        assert_close(layer(position_embeddings=copy.deepcopy(embeddings)), stock)


@pytest.mark.parametrize("name", MODELS)
def test_generate_with_a_cache_and_left_padding(name):
    model = tiny(name)
    options = {"max_new_tokens": 8, "output_logits": True, "return_dict_in_generate": True}
    stock = model.generate(IDS * MASK, attention_mask=MASK, do_sample=False, **options)
    with st.patch(model):
        ours = model.generate(IDS * MASK, attention_mask=MASK, do_sample=False, **options)
    assert torch.equal(ours.sequences, stock.sequences)
    assert_close(ours.logits, stock.logits)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("checkpointing", [False, True])
def test_training(name, checkpointing):
    model, gradients = tiny(name).train(), []
    if checkpointing:
        model.gradient_checkpointing_enable()
    for _ in ("stock", "patched"):
        torch.manual_seed(0)
        loss = model(IDS, labels=IDS, use_cache=False).loss
        gradients.append(torch.autograd.grad(loss, list(model.parameters())))
        st.patch(model)
    assert model.training
    assert_close(*gradients)


@pytest.mark.parametrize("name", ["llama", "gemma3", "longrope"])
def test_saving_and_copying(name, tmp_path, kernel_calls):
    model = tiny(name)
    stock, keys = logits(model), list(model.state_dict())
    handle = st.patch(model)
    patched = logits(model)
    assert list(model.state_dict()) == keys
    model.save_pretrained(tmp_path)
    assert torch.equal(logits(AutoModelForCausalLM.from_pretrained(tmp_path)), stock)
    assert not re.search(rb"sinpe_fast[.\w]*\._", pickle.dumps(model.get_decoder().rotary_emb))
    torch.save(model, file := io.BytesIO())
    twins = copy.deepcopy(model), torch.load(io.BytesIO(file.getvalue()), weights_only=False)
    handle.remove()
    for twin in twins:
        kernel_calls.clear()
        assert torch.equal(logits(twin), patched)
        assert kernel_calls
        st.patch(twin).remove()
        assert torch.equal(logits(twin), stock)


@pytest.mark.parametrize(
    ("name", "backend"), [("llama", "inductor"), ("gemma3", "eager"), ("longrope", "eager")]
)
def test_compile(name, backend, kernel_calls):
    torch.compiler.reset()
    model = tiny(name)
    stock = logits(model)
    compiled = torch.compile(model, backend=backend, fullgraph=name != "longrope")
    with st.patch(model):
        kernel_calls.clear()
        assert_close(logits(compiled), stock)
        assert kernel_calls
    if backend == "eager":
        kernel_calls.clear()
        assert_close(logits(compiled), stock)
        assert not kernel_calls


@pytest.mark.parametrize("name", ["llama", "longrope"])
def test_export(name):
    model = tiny(name, use_cache=False)
    stock = logits(model)
    st.patch(model)
    program = torch.export.export(model, (IDS,))
    assert "torch.ops.sinpe_fast" not in program.graph_module.code
    assert_close(logits(program.module()), stock)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_a_model_cast_to_a_half_type(dtype):
    """The cast blunts the model's frequencies too, which the probe must allow for."""
    model = tiny().to(dtype)
    exact = logits(copy.deepcopy(model).float())
    stock_error = (logits(model) - exact).abs().mean()
    with st.patch(model):
        assert (logits(model) - exact).abs().mean() < 1.5 * stock_error
    with st.patch(model.float()):
        assert (logits(model) - exact).abs().mean() < stock_error


def test_remove_after_other_libraries_have_wrapped_layers(kernel_calls):
    model = tiny()
    stock, handle = logits(model), st.patch(model)
    for module in (model.model.rotary_emb, model.model.layers[0].self_attn):
        module.forward = functools.partial(module.forward)
    model.model.layers[1] = copy.deepcopy(model.model.layers[1])
    with st.patch(model):
        pass
    kernel_calls.clear()
    logits(model)
    assert kernel_calls
    handle.remove()
    assert torch.equal(logits(model), stock)


def test_the_text_part_of_qwen2_vl(kernel_calls):
    vision = {"depth": 1, "embed_dim": 32, "hidden_size": 64, "num_heads": 2, "patch_size": 2}
    config = transformers.Qwen2VLConfig(
        text_config=TINY | {"rope_parameters": dict(MROPE)},
        vision_config=vision,
        image_token_id=98,
        vision_start_token_id=97,
    )
    model = transformers.Qwen2VLForConditionalGeneration(config).eval()
    ids = torch.tensor([[5, 97, *[98] * 6, 7, 8]])
    inputs = {
        "input_ids": ids,
        "mm_token_type_ids": (ids == 98).int(),
        "pixel_values": torch.randn(24, 24),
        "image_grid_thw": torch.tensor([[1, 4, 6]]),
    }
    options = {"max_new_tokens": 4, "output_logits": True, "return_dict_in_generate": True}
    stock = model.generate(**inputs, **options).logits
    handle = st.patch(model)
    assert handle.left == ("model.visual.rotary_emb", "model.visual.blocks.0.attn")
    assert repr(handle) == (
        "<Patch: patched model.language_model.layers.*.self_attn, model.language_model.rotary_emb; "
        "left model.visual.rotary_emb, model.visual.blocks.*.attn>"
    )
    kernel_calls.clear()
    assert_close(model.generate(**inputs, **options).logits, stock)
    assert len(kernel_calls) == 4 * 2


def with_other_frequencies():
    model = tiny()
    model.model.rotary_emb.inv_freq[-1] *= 1.01
    return model


def with_learned_frequencies():
    model = tiny()
    model.model.rotary_emb.inv_freq = torch.nn.Parameter(model.model.rotary_emb.inv_freq)
    return model


def with_other_axes():
    model = AutoModel.from_config(
        transformers.Qwen2VLTextConfig(**TINY, rope_parameters=dict(MROPE))
    )
    model.rotary_emb.mrope_section = [3, 2, 3]
    return model


def with_a_replaced_forward():
    model = tiny()
    model.model.layers[1].self_attn.forward = model.model.layers[1].self_attn.forward
    return model


def with_another_use_of_cos():
    def use(layer, args, kwargs):
        kwargs["position_embeddings"][0].float()

    model = tiny().train()
    model.model.layers[1].register_forward_pre_hook(use, with_kwargs=True)
    return model


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: tiny("gpt2"), "no rotary module"),
        (lambda: tiny().to("meta"), "meta device"),
        (with_other_frequencies, "not the one that its config describes"),
        (with_learned_frequencies, "has parameters"),
        (with_other_axes, "not the one that its config describes"),
        (with_a_replaced_forward, "replaced the forward of its LlamaAttention"),
        (with_another_use_of_cos, "does not run on text"),
    ],
)
def test_a_model_that_does_not_match_is_left_alone(make, cause):
    model = make()
    before = snapshot(model)
    with pytest.raises(ValueError, match=f"left as it is, because .*{cause}"):
        st.patch(model)
    assert snapshot(model) == before


def test_what_is_no_model():
    with pytest.raises(TypeError, match="must be a transformers model"):
        st.patch(torch.nn.Linear(2, 2))


def test_smollm2_says_the_same():
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    chat = [{"role": "user", "content": "Why is the sky blue?"}]
    inputs = AutoTokenizer.from_pretrained(name).apply_chat_template(
        chat, add_generation_prompt=True, return_tensors="pt", return_dict=True
    )
    stock = model.generate(**inputs, max_new_tokens=40, do_sample=False)
    st.patch(model)
    assert torch.equal(model.generate(**inputs, max_new_tokens=40, do_sample=False), stock)
    assert stock.shape[1] == inputs["input_ids"].shape[1] + 40


def test_the_examples_in_the_docs():
    names = {}
    exec(examples_in("docs/pytorch.md"), names)
    assert names["tokens"].shape == (1, 6)
