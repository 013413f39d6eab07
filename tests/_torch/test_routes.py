"""Which route a call takes. Each gives the same bits, so no other test would see a wrong choice."""

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx

import sinpe_fast as sp
import sinpe_fast.torch as st
from sinpe_fast._torch import routes
from sinpe_fast._torch.routes import Route
from support import fresh_dispatcher

ROTARY = st.RotaryEmbedding(sp.Rope(8))
X, IDS = torch.ones(2, 3, 8), torch.tensor([4, 1, 7])
TRAINED = X.clone().requires_grad_()


@pytest.fixture
def chosen(monkeypatch):
    found, choose = [], routes.choose
    monkeypatch.setattr(routes, "choose", lambda *a: (found.append(choose(*a)), found[-1])[1])
    with fresh_dispatcher():  # the runner would repeat a call without asking
        yield found


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (lambda: ROTARY(X, IDS), [Route.KERNELS]),
        (lambda: ROTARY.qk(X, X[:1], IDS), [Route.KERNELS]),
        (lambda: st.SinusoidalEncoding(8)(X, mask=[0, 1, 1]), [Route.KERNELS]),
        (lambda: st.encode(IDS, 8), [Route.KERNELS]),
        (lambda: st.encode(TRAINED, 1).backward(X[..., None]), [Route.AUTOGRAD, Route.KERNELS]),
        (torch.no_grad()(lambda: ROTARY(TRAINED)), [Route.KERNELS]),
        (lambda: ROTARY.qk(TRAINED, X, [4, 1, 7]), [Route.AUTOGRAD]),
        (lambda: ROTARY(TRAINED).backward(X), [Route.AUTOGRAD, Route.KERNELS]),
        (lambda: ROTARY(TRAINED).backward(torch._neg_view(X)), [Route.AUTOGRAD, Route.OPERATOR]),
        (lambda: ROTARY(X, IDS.double().requires_grad_()), [Route.OPERATOR]),
        (lambda: ROTARY(X.to("meta")), [Route.OPERATOR]),
        (lambda: torch.vmap(ROTARY)(X), [Route.OPERATOR]),
        (lambda: make_fx(ROTARY)(X), [Route.OPERATOR]),
        (lambda: torch.export.export(ROTARY, (X.double(),)), [Route.FORMULAS]),
    ],
)
def test_the_route(chosen, call, expected):
    call()
    assert chosen == expected


def test_a_fault_in_planning_is_not_taken_for_a_refusal(monkeypatch):
    def fail(*_):
        raise TypeError("a bug")

    monkeypatch.setattr("sinpe_fast._compute.running.handover.of_sweep", fail)
    with pytest.raises(TypeError, match="a bug"):
        ROTARY(torch.ones(11, 13, 8))


def test_the_face_shows_only_its_own_names():
    assert dir(st) == sorted(st.__all__)
    assert not hasattr(st, "table")
