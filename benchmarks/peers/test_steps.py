"""Whole steps of two small models, with our position encoding and with the usual code."""

import functools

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


def race_models(race, group, variants, *inputs):
    ours, usual, without = (functools.partial(model, *inputs) for model in variants)
    torch.testing.assert_close(ours(), usual(), rtol=0, atol=1e-4)
    race(group, {"auto": ours, "the usual code": usual, "no encoding": without})


@pytest.mark.parametrize("mode", ["eager", "compiled"])
def test_decoder(race, mode):
    variants = models.decoders(LAYERS)
    if mode == "compiled":
        variants = [torch.compile(model, fullgraph=True) for model in variants]
    race_models(race, f"decoder, {mode}", variants, torch.tensor([[5]]), torch.tensor([100]))


def test_encoder(race):
    race_models(race, "encoder", models.encoders(min(LAYERS, 2)), torch.arange(32)[None])
