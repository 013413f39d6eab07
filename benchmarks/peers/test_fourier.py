"""Fourier features in NeRF's order and in TGN's, beside the code that those models have."""

import functools

import pytest
import torch
from torch import nn

import sinpe_fast.torch as st
from cases import EVENTS, FEW_POINTS, RAY_POINTS, THREADS, TIME_BANDS

BANDS = 2.0 ** torch.arange(10)
TURNS = 21


@pytest.fixture(autouse=True)
def _torch_at_its_best():
    torch.set_num_threads(THREADS)
    torch.compiler.reset()
    torch.manual_seed(0)


def ours(points):
    return st.fourier(points, BANDS, inputs="first")


def listed(points):
    waves = [wave(points * band) for band in BANDS.tolist() for wave in (torch.sin, torch.cos)]
    return torch.cat([points, *waves], -1)


_FREQUENCIES, _PHASES = (
    BANDS.repeat_interleave(6),
    torch.tensor([0, torch.pi / 2] * 10).repeat_interleave(3),
)


def one_sin(points):
    """Its rows are long, which makes it faster than a product that broadcasts over three axes."""
    angles = torch.addcmul(_PHASES, points.repeat(1, 20), _FREQUENCIES)
    return torch.cat([points, angles.sin() if angles.requires_grad else angles.sin_()], -1)


def broadcast(points):
    angles = points[:, None, None, :] * BANDS[:, None, None] + _PHASES[2:4, None]
    return torch.cat([points, angles.sin().flatten(1)], -1)


def nerf_encodings(compiled=True):
    usual = {"a list": listed, "one sin": one_sin, "one sin, broadcast": broadcast}
    for label, call in list(usual.items())[1:] if compiled else ():
        usual[f"torch.compile, {label}"] = torch.compile(call, dynamic=False)
    return {"auto": ours, **usual}


def checked(calls, tolerance):
    """Require every contender to give our result, to a share of its largest value."""
    expected = calls["auto"]()
    for call in calls.values():
        assert (call() - expected).abs().max() <= tolerance * expected.abs().max()
    return calls


@pytest.mark.parametrize("count", [RAY_POINTS, FEW_POINTS], ids=["many", "few"])
def test_nerf(race, count):
    points = 4 * torch.rand(count, 3) - 2
    calls = {label: functools.partial(call, points) for label, call in nerf_encodings().items()}
    race(f"NeRF, {count}", checked(calls, 1e-3), turns=TURNS)


def test_nerf_with_backward_to_the_points(race):
    points, grad = (4 * torch.rand(RAY_POINTS, 3) - 2).requires_grad_(), torch.randn(RAY_POINTS, 63)

    def step(call):
        return torch.autograd.grad(call(points), points, grad)[0]

    calls = {label: functools.partial(step, call) for label, call in nerf_encodings().items()}
    race("NeRF, with backward", checked(calls, 1e-3), turns=TURNS)


class Times(nn.Linear):
    """TGN's time encoding, with its first frequencies."""

    def __init__(self):
        super().__init__(1, TIME_BANDS)
        self.weight.data[:, 0] = 10 ** -torch.linspace(0, 9, TIME_BANDS)

    def ours(self, times):
        return st.fourier(times, self.weight.T, phases=self.bias, waves="cos")

    def usual(self, times):
        return self(times).cos()


@pytest.mark.parametrize("count", [EVENTS, FEW_POINTS], ids=["many", "few"])
@pytest.mark.parametrize("mode", ["inference", "parameters", "with backward"])
def test_tgn(race, count, mode):
    module, times, grad = Times(), 2e6 * torch.rand(count, 1), torch.randn(count, TIME_BANDS)

    def step(call):
        if mode != "with backward":
            return call(times)
        return torch.autograd.grad(call(times), (module.weight, module.bias), grad)[1]

    encodings = {"auto": module.ours, "linear and cos": module.usual}
    encodings["torch.compile"] = torch.compile(module.usual, dynamic=False)
    with torch.set_grad_enabled(mode != "inference"):
        calls = {label: functools.partial(step, call) for label, call in encodings.items()}
        race(f"TGN, {count}, {mode}", checked(calls, 0.2))


@pytest.mark.parametrize("mode", ["inference", "training", "training on slopes"])
def test_coordinate_network(race, mode):
    """With slopes, the loss is on the gradient by the points, as for a signed distance field."""
    points = (4 * torch.rand(RAY_POINTS // 4, 3) - 2).requires_grad_(mode == "training on slopes")
    layers = nn.Linear(63, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 1)
    network, ready = nn.Sequential(*layers), ours(points.detach())
    optimizer = torch.optim.Adam(network.parameters(), 1e-6)

    def step(encode):
        values = network(encode(points))
        if mode == "inference":
            return
        if points.requires_grad:
            (values,) = torch.autograd.grad(values.sum(), points, create_graph=True)
        optimizer.zero_grad()
        values.square().mean().backward(inputs=list(network.parameters()))
        optimizer.step()

    encodings = nerf_encodings(compiled=False)
    if not points.requires_grad:
        encodings["no encoding"] = lambda _: ready
    with torch.set_grad_enabled(mode != "inference"):
        calls = {label: functools.partial(step, encode) for label, encode in encodings.items()}
        race(f"coordinate network, {mode}", calls, turns=TURNS)
