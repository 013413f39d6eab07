"""The gradient of `encode` to its positions, against mpmath and the textbook formula."""

import mpmath
import numpy as np
import pytest
import torch

import sinpe_fast.torch as st
from support import LAYOUTS, random_array, true_row

DOUBLE = torch.float64


def true_slopes(position, dim, **convention):
    with mpmath.workdps(60):
        step = mpmath.mpf(2) ** -50
        rows = (true_row(position + sign * step, dim, **convention) for sign in (1, -1))
        return [float((a - b) / (2 * step)) for a, b in zip(*rows, strict=True)]


def textbook(t, dim):
    angles = t.double()[..., None] * 1e4 ** (-torch.arange(0, dim, 2, dtype=DOUBLE) / dim)
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(-2)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("odd", ["natural", "zero", "round_up"])
@pytest.mark.parametrize("dim", [1, 6, 7])
@pytest.mark.parametrize("create_graph", [False, True])
def test_every_convention_far_out(layout, odd, dim, create_graph):
    places, convention = [0.0, -3.25, 2.0**40 + 0.5], {"layout": layout, "odd": odd, "scale": -3}
    t, upstream = torch.tensor(places, dtype=DOUBLE), random_array((3, dim), np.float64)
    encoded = st.encode(t.requires_grad_(), dim, dtype=DOUBLE, **convention)
    (grad,) = torch.autograd.grad(encoded, t, torch.from_numpy(upstream), create_graph=create_graph)
    slopes = [true_slopes(place, dim, **convention) for place in places]
    assert grad.tolist() == pytest.approx((upstream * slopes).sum(-1), abs=1e-13)


@pytest.mark.parametrize("shape", [(), (0,), (2, 0), (5, 1, 60)], ids=str)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
def test_a_half_result_does_not_blunt_the_gradient(shape, dtype):
    t = torch.from_numpy(np.array(100 * random_array(shape))).requires_grad_()
    upstream = torch.from_numpy(random_array((*shape, 20))).to(dtype)
    with torch.autocast("cpu"):
        ours = torch.autograd.grad(st.encode(t, 20, dtype=dtype), t, upstream)
    torch.testing.assert_close(ours, torch.autograd.grad(textbook(t, 20), t, upstream.double()))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_vectorised_jacobian_at_width_one(layout):
    t, call = torch.tensor([0.5, 2.0]), lambda t: st.encode(t, 1, layout=layout)[:, 0]
    found = torch.autograd.functional.jacobian(call, t, vectorize=True)
    torch.testing.assert_close(found, t.cos().diag())


@pytest.mark.parametrize("dim", [6, 7])
def test_torchs_own_checks(dim):
    t = torch.tensor([[0.5, -7.25, 31.0]], dtype=DOUBLE, requires_grad=True)
    call = lambda t: st.encode(t, dim, layout="cos_sin", dtype=DOUBLE)  # noqa: E731
    assert torch.autograd.gradcheck(call, t, check_forward_ad=True, check_batched_grad=True)
    assert torch.autograd.gradgradcheck(call, t, check_fwd_over_rev=True, check_batched_grad=True)


def test_the_fourth_derivative_of_a_sine_is_itself():
    t = torch.tensor(0.7, dtype=DOUBLE, requires_grad=True)
    value = st.encode(t, 2, dtype=DOUBLE)[0]
    for _ in range(4):
        (value,) = torch.autograd.grad(value, t, create_graph=True)
    assert value.item() == pytest.approx(np.sin(0.7), abs=1e-15)


@pytest.mark.parametrize("kind", ["parameter", "lazy", "bfloat16"])
def test_other_kinds_of_positions(kind, lazy_device):
    t = torch.tensor([0.5, -7.25, 31.0], requires_grad=True)
    given = {
        "parameter": torch.nn.Parameter(t),
        "lazy": t.to(lazy_device),
        "bfloat16": t.bfloat16(),
    }[kind]
    (ours,) = torch.autograd.grad(st.encode(given, 8).sum(), given)
    (theirs,) = torch.autograd.grad(textbook(t, 8).sum(), t)
    assert ours.device == given.device
    torch.testing.assert_close(ours.cpu(), theirs.to(given.dtype))


def test_the_result_and_the_positions_may_be_overwritten():
    t = torch.tensor([0.5, -7.25], requires_grad=True)
    stepped = t + 0
    encoded = st.encode(stepped, 8).mul_(2)
    stepped += 1
    ours, theirs = (torch.autograd.grad(y.sum(), t) for y in (encoded, 2 * textbook(t, 8)))
    torch.testing.assert_close(ours, theirs)
