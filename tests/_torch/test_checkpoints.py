"""A model that swaps its own encoding for ours still loads its checkpoints."""

import math

import pytest
import torch
from torch import nn

import sinpe_fast as sp
import sinpe_fast.torch as st

FLOATS = [torch.float32, torch.float64, torch.float16, torch.bfloat16]


# These compute in float32, as the modules that they stand for do.


def inv_freq(dim, base=1e4):
    return 1 / base ** (torch.arange(0, dim, 2).float() / dim)


def angles(length, dim, base=1e4):
    return torch.outer(torch.arange(length).float(), inv_freq(dim, base))


def tutorial_table(length, dim, base=1e4):
    step = torch.exp(torch.arange(0, dim, 2).float() * (-math.log(base) / dim))
    each = torch.arange(length)[:, None] * step
    return torch.stack([each.sin(), each.cos()], -1).flatten(1)[:, :dim]


def fairseq_table(length, dim):
    step = torch.exp(torch.arange(dim // 2) * -(math.log(1e4) / (dim // 2 - 1)))
    each = torch.arange(length)[:, None] * step
    return torch.cat([each.sin(), each.cos()], 1).index_fill(0, torch.tensor(1), 0)


def load(encoding, strict=True, **tensors):
    model = nn.ModuleDict({"position": encoding, "positions": nn.Linear(1, 1)})
    state = model.state_dict() | {f"position.{name}": value for name, value in tensors.items()}
    keys = list(state)
    outcome = model.load_state_dict(state, strict=strict)
    assert list(state) == keys
    assert not encoding.state_dict()
    return outcome


def rotary(**settings):
    return st.RotaryEmbedding(sp.Rope(64, **settings))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(("length", "dim"), [(5000, 512), (1, 8), (50_000, 6), (40, 7), (30, 2)])
def test_a_table_of_any_length_and_dtype(dtype, length, dim):
    table = tutorial_table(length, dim).to(dtype)
    shapes = {"pe": table[None], "by_time": table[:, None], "widened": table.double()}
    parts = {"inv_freq": inv_freq(dim).to(dtype), "a.b": inv_freq(dim)[None, :, None]}
    cosines = angles(length, dim).cos().to(dtype)
    assert not load(st.SinusoidalEncoding(dim), cos=cosines, **shapes, **parts).unexpected_keys


def test_the_row_of_fairseqs_pad():
    assert not load(st.SinusoidalEncoding(32, preset="fairseq"), w=fairseq_table(99, 32))[1]


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("pairing", ["half", "interleaved"])
def test_the_buffers_of_a_rope(dtype, pairing):
    once = angles(8192, 64, 5e5)
    twice = once.repeat(1, 2) if pairing == "half" else once.repeat_interleave(2, 1)
    tensors = {
        "inv_freq": inv_freq(64, 5e5),
        "cos_cached": 1.25 * twice.cos()[None, None],
        "sin": 1.25 * once.sin()[None, :, None],
        "cache": 1.25 * torch.cat([once.cos(), once.sin()], 1),
        "stacked": 1.25 * torch.stack([once.cos(), once.sin()], -1),
        "angles": twice,
    }
    tensors = {name: value.to(dtype) for name, value in tensors.items()}
    tensors["freqs_cis"] = torch.polar(torch.full_like(once, 1.25), once)
    assert not load(rotary(base=5e5, pairing=pairing, gain=1.25), **tensors).unexpected_keys


@pytest.mark.parametrize("kind", ["llama3", "yarn"])
def test_scaled_frequencies_from_transformers(kind):
    import transformers
    from transformers.models.llama.modeling_llama import LlamaRotaryEmbedding

    scaling = {"rope_type": kind, "factor": 32.0, "original_max_position_embeddings": 8192}
    scaling |= {"low_freq_factor": 1.0, "high_freq_factor": 4.0} if kind == "llama3" else {}
    # An old transformers takes this for YaRN's original length, so the two must agree.
    length = 32 * 8192 if kind == "llama3" else 8192
    config = transformers.LlamaConfig(
        rope_theta=5e5, rope_scaling=scaling, max_position_embeddings=length
    )
    stock = LlamaRotaryEmbedding(config)
    cos, sin = stock(torch.ones(1), torch.arange(999)[None])
    module = st.RotaryEmbedding(sp.Rope.from_config(config))
    assert not load(module, inv_freq=stock.inv_freq, cos=cos, sin=sin).unexpected_keys


def test_an_axial_rope_takes_one_axis_and_cannot_judge_a_grid():
    module = st.RotaryEmbedding(sp.Rope.axial([40, 40]))
    grid = module.rope.tables(points=torch.rand(9, 2))[0]
    assert load(module, False, inv_freq=inv_freq(40), grid=grid)[1] == ["position.grid"]


@pytest.mark.parametrize(
    ("encoding", "tensor", "cure"),
    [
        (None, fairseq_table(99, 64), "freq_shift=1.0, as in preset='fairseq' or 'whisper'"),
        (None, torch.from_numpy(sp.table(9, 64, preset="marian")).half(), "preset='marian'"),
        (None, tutorial_table(99, 64, 5e4)[None], "it fits base=50000.0\\."),
        (None, inv_freq(64, 1e3), "it fits base=1000.0\\."),
        (None, inv_freq(64, 10_010), "frequencies="),
        (None, tutorial_table(99, 64)[1:], "pass start=1"),
        (None, tutorial_table(99, 64) + 1e-4, r"LearnedEncoding\(99, 64\)"),
        (None, torch.zeros(1, 99, 64), r"LearnedEncoding\(99, 64\)"),
        (None, tutorial_table(999, 64).index_fill(0, torch.tensor(998), 0.5), "LearnedEncoding"),
        (None, tutorial_table(9, 64).index_fill(0, torch.tensor(5), torch.nan), "LearnedEncoding"),
        (rotary(), inv_freq(64, 1e6).bfloat16(), "a Rope with base=1000000.0\\."),
        (rotary(), inv_freq(64) / 4, "frequencies= to Rope"),
        (rotary(), angles(99, 64).cos().repeat_interleave(2, 1), "with pairing='interleaved'\\."),
        (rotary(), 1.25 * angles(99, 64).cos(), "with gain=1.25\\."),
        (rotary(), torch.rand(99, 32), "Rope.from_config"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.parametrize("strict", [True, False])
def test_other_values_are_an_error_that_names_the_cure(encoding, tensor, cure, strict):
    with pytest.raises(RuntimeError, match=f"position.old has the shape .*{cure}") as caught:
        load(encoding or st.SinusoidalEncoding(64), strict, old=tensor)
    assert "Unexpected" not in str(caught.value)


@pytest.mark.parametrize("encoding", [st.SinusoidalEncoding(16), st.RotaryEmbedding(sp.Rope(32))])
def test_other_keys_stay_unexpected(encoding):
    others = {
        "alpha": torch.ones(1),
        "scale": torch.tensor(2.0),
        "bias": torch.ones(64),
        "ids": torch.zeros(9, 16, dtype=torch.int64),
        "wider": tutorial_table(9, 18),
        "batch": tutorial_table(9, 16).expand(2, 9, 16),
        "empty": torch.ones(0, 16),
        "meta": torch.ones(9, 16, device="meta"),
        "note": "text",
    }
    assert load(encoding, False, **others).unexpected_keys == [f"position.{n}" for n in others]


def test_a_module_alone_and_a_subclass_with_state_of_its_own():
    class Gated(st.SinusoidalEncoding):
        def __init__(self):
            super().__init__(8)
            self.gate, self.mix = nn.Parameter(torch.rand(4)), nn.Linear(8, 8)

    source, target = Gated(), Gated()
    state = source.state_dict() | {"pe": tutorial_table(9, 8)}
    target.load_state_dict(state)
    assert "pe" in state
    torch.testing.assert_close(target.state_dict(), source.state_dict())


def test_frequencies_that_were_stored_before_their_scaling():
    config = {"head_dim": 64, "rope_theta": 1e4, "rope_scaling": {"type": "linear", "factor": 4}}
    scaled = st.RotaryEmbedding(sp.Rope.from_config(config)), st.SinusoidalEncoding(64, scale=0.25)
    for module in scaled:
        assert not load(module, before=inv_freq(64), after=inv_freq(64) / 4).unexpected_keys
        with pytest.raises(RuntimeError, match="position.cos has the shape"):
            load(module, cos=angles(9, 64).cos())
