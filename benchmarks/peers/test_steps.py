"""Whole steps of two small models, with our position encoding and with the usual code."""

import pytest
import torch

import models
from cases import LAYERS, THREADS


@pytest.fixture(autouse=True)
def _torch_at_its_best():
    torch.set_num_threads(THREADS)
    torch.compiler.reset()
    with torch.inference_mode():
        yield


def race_models(race, group, ours, usual, *inputs):
    torch.testing.assert_close(ours(*inputs), usual(*inputs), rtol=0, atol=1e-4)
    race(group, {"auto": lambda: ours(*inputs), "the usual code": lambda: usual(*inputs)})


@pytest.mark.parametrize("mode", ["eager", "compiled"])
def test_decoder(race, mode):
    both = [models.Decoder(is_ours, LAYERS) for is_ours in (True, False)]
    if mode == "compiled":
        both = [torch.compile(model, fullgraph=True) for model in both]
    race_models(race, f"decoder, {mode}", *both, torch.tensor([[5]]), torch.tensor([100]))


def test_encoder(race):
    both = [models.encoder(is_ours, min(LAYERS, 2)) for is_ours in (True, False)]
    race_models(race, "encoder", *both, torch.arange(32)[None])
