"""A step of a real model, as it comes and after `patch`: the whole of it, and the part in RoPE."""

import time

import pytest
import torch
from transformers import AutoModelForCausalLM

import sinpe_fast.torch as st
from cases import PROMPT, THREADS
from sinpe_fast._torch.patch import stand_ins, subclasses


@pytest.fixture(scope="module")
def model():
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    return AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)


@pytest.mark.parametrize("phase", ["prefill", "decoding"])
@pytest.mark.parametrize("label", ["stock", "patched"])
@torch.inference_mode()
def test_step(measure, benchmark, monkeypatch, request, model, phase, label):
    torch.set_num_threads(THREADS)
    ids, spent, steps = torch.arange(PROMPT)[None], [], []

    def timed(function):
        def call(*args, **kwargs):
            began = time.perf_counter()
            result = function(*args, **kwargs)
            spent.append(time.perf_counter() - began)
            return result

        return call

    if label == "patched":
        request.addfinalizer(st.patch(model).remove)
    scope, rotary = subclasses.scope(type(model.model.layers[0].self_attn)), model.model.rotary_emb
    monkeypatch.setitem(scope, stand_ins.APPLY, timed(scope[stand_ins.APPLY]))
    monkeypatch.setattr(type(rotary), "forward", timed(type(rotary).forward))
    cache = model(ids).past_key_values if phase == "decoding" else None

    def step():
        spent.clear()
        model(ids[:, :1] if cache else ids, cache=cache, logits_to_keep=1)
        assert len(spent) == 1 + len(model.model.layers)
        steps.append(sum(spent))

    measure(f"SmolLM2 {phase}", label, step)
    benchmark.extra_info["in RoPE"] = min(steps)
