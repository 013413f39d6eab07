"""A step of a real model, as it comes and after `patch`: the whole of it, and the part in RoPE."""

import copy
import statistics
import time

import pytest
import torch
from transformers import AutoModelForCausalLM

import sinpe_fast.torch as st
from cases import PROMPT, THREADS
from sinpe_fast._torch.patch import stand_ins, subclasses


@pytest.fixture(scope="module")
def models():
    """Return the stock model, and a patched one on the same weights."""
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    stock = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    st.patch(patched := copy.deepcopy(stock, {id(each): each for each in stock.parameters()}))
    return {"stock": stock, "patched": patched}


def stepper(model, phase, in_rope, monkeypatch):
    """Return a step, which appends its time in RoPE to a list."""
    ids, spent = torch.arange(PROMPT)[None], []

    def timed(function):
        def call(*args, **kwargs):
            began = time.perf_counter()
            result = function(*args, **kwargs)
            spent.append(time.perf_counter() - began)
            return result

        return call

    scope, rotary = subclasses.scope(type(model.model.layers[0].self_attn)), model.model.rotary_emb
    monkeypatch.setitem(scope, stand_ins.APPLY, timed(scope[stand_ins.APPLY]))
    monkeypatch.setattr(type(rotary), "forward", timed(type(rotary).forward))
    cache = model(ids).past_key_values if phase == "decoding" else None

    def step():
        spent.clear()
        model(ids[:, :1] if cache else ids, past_key_values=cache, logits_to_keep=1)
        assert len(spent) == 1 + len(model.model.layers)
        in_rope.append(sum(spent))
        if cache:
            assert cache.get_seq_length() == PROMPT + 1
            cache.crop(-1)

    return step


@pytest.mark.parametrize(("phase", "turns"), [("prefill", 5), ("decoding", 31)])
@torch.inference_mode()
def test_step(race, benchmark, monkeypatch, models, phase, turns):
    torch.set_num_threads(THREADS)
    in_rope = {label: [] for label in models}
    steps = {label: stepper(models[label], phase, in_rope[label], monkeypatch) for label in models}
    race(f"SmolLM2 {phase}", steps, after=lambda: None, turns=turns)
    benchmark.extra_info["in RoPE"] = {k: statistics.median(v) for k, v in in_rope.items()}
