"""Every route takes the same odd arguments, and refuses the same bad ones."""

import functools

import numpy as np
import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx

import sinpe_fast as sp
import sinpe_fast.torch as st
from sinpe_fast import portable
from support import repeated, run_python

X = torch.randn(2, 3, 4)


class Calling(torch.nn.Module):
    def __init__(self, module, keywords):
        super().__init__()
        self.module, self.keywords = module, keywords

    def forward(self, x):
        return self.module(x, **self.keywords)


def as_portable(call, _):
    call.module.portable = True
    return call(X)


ROUTES = {
    "kernels": lambda call, _: call(X),
    "autograd": lambda call, _: call(X.clone().requires_grad_()),
    "device": lambda call, device: call.to(device)(X.to(device)).cpu(),
    "operator": lambda call, _: make_fx(call)(X)(X),
    "transform": lambda call, _: torch.func.jvp(call, (X,), (X,))[0],
    "export": lambda call, _: torch.export.export(call, (X,)).module()(X),
    "portable": as_portable,
}
MODULES = {
    "sinusoid": lambda **k: st.SinusoidalEncoding(4, **k),
    "learned": lambda **k: st.LearnedEncoding(9, 4, init="sinusoidal", **k),
}
#: Each odd spelling, and a plain one that means the same.
ODD = [
    ({"start": None}, {}),
    ({"start": np.uint8(2)}, {"start": 2}),
    ({"start": np.array(2)}, {"start": 2}),
    ({"start": torch.tensor(True)}, {"start": 1}),
    ({"start": (torch.tensor(1), 4)}, {"start": [1, 4]}),
    ({"start": np.array([1, 4], object)}, {"start": [1, 4]}),
    ({"positions": range(6, 0, -2), "start": [0, 0]}, {"positions": [6, 4, 2]}),
    ({"positions": np.array([6, 4, 2], ">u8"), "start": None}, {"positions": [6, 4, 2]}),
    ({"positions": np.int8([2, 4, 6])[::-1]}, {"positions": [6, 4, 2]}),
    ({"positions": [torch.tensor(6), 4, np.int16(2)]}, {"positions": [6, 4, 2]}),
    ({"positions": np.longdouble([0.5, 1, 2])}, {"positions": [0.5, 1, 2]}),
    ({"positions": np.array([0.5, 1, 2], object)}, {"positions": [0.5, 1, 2]}),
    ({"mask": np.array([False, True, 1], object)}, {"mask": [0, 1, 1]}),
    ({"mask": [torch.tensor(0), 1, True]}, {"mask": [0, 1, 1]}),
    ({"mask": np.longdouble([0, 1, 1])}, {"mask": [0, 1, 1]}),
    ({"mask": torch.tensor([0, 1, 1]).bfloat16()}, {"mask": [0, 1, 1]}),
    ({"mask": [0, 1, 1], "positions": [2**40, 1, 2]}, {"mask": [0, 1, 1], "start": 1}),
]
BAD = [
    ({"start": True}, TypeError, "start must be an integer"),
    ({"start": 1.0}, TypeError, "start must be an integer"),
    ({"start": 2**70}, ValueError, "start is 1180"),
    ({"start": [1, 2, 3]}, ValueError, "start has shape"),
    ({"start": torch.ones(2)}, TypeError, "start must be integers"),
    ({"positions": [1, 2, 3], "start": 1}, ValueError, "both positions and start"),
    ({"positions": [1, 2]}, ValueError, "positions has shape"),
    ({"positions": 1}, ValueError, "positions has shape"),
    ({"positions": torch.ones(3).bool()}, TypeError, "positions must be integers"),
    ({"positions": ["1", "2", "3"]}, TypeError, "positions must be integers"),
    ({"mask": [1, 2, 1]}, ValueError, r"mask\[1\] is 2"),
    ({"mask": [1, None, 1]}, TypeError, r"mask\[1\] is None"),
    ({"mask": 1}, ValueError, "mask has shape"),
    ({"mask": torch.ones(3, 2)}, ValueError, "mask has shape"),
]


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("name", MODULES)
def test_odd_arguments_are_taken(name, route, lazy_device):
    for odd, plain in ODD:
        if name == "learned" and 0.5 in plain.get("positions", ()):
            continue
        result = ROUTES[route](Calling(MODULES[name](), odd), lazy_device)
        assert torch.equal(result, sp.add(X, **plain)) or route == "portable", odd
        torch.testing.assert_close(result, sp.add(X, **plain), rtol=0, atol=5e-7)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("name", MODULES)
def test_bad_arguments_are_refused(name, route, lazy_device):
    for keywords, error, message in BAD:
        with pytest.raises(error, match=message):
            ROUTES[route](Calling(MODULES[name](), keywords), lazy_device)
    with pytest.raises(ValueError, match="x_scale is 1e\\+39, beyond float32"):
        ROUTES[route](Calling(MODULES[name](x_scale=1e39), {}), lazy_device)


@pytest.mark.parametrize("add", [sp.add, portable.add])
def test_the_functions_agree(add):
    for odd, plain in ODD:
        np.testing.assert_allclose(add(X.numpy(), **odd), sp.add(X, **plain), rtol=0, atol=5e-7)
    for keywords, error, message in BAD:
        with pytest.raises(error, match=message):
            add(X.numpy(), **keywords)


@pytest.mark.parametrize("trained", [False, True])
def test_qk_takes_none_for_a_start(trained):
    q, module = X.clone().requires_grad_(trained), st.RotaryEmbedding(sp.Rope(4))
    torch.testing.assert_close(module.qk(q, q, start=None), module.qk(q, q), rtol=0, atol=0)


def test_the_operators_are_kept_out_of_cuda_graphs():
    for name in ("add", "turn", "turn_qk", "encode", "learned_rows", "table"):
        assert torch.Tag.cudagraph_unsafe in getattr(torch.ops.sinpe_fast, name).default.tags


def test_a_dtensor_is_refused_with_a_cure_that_works():
    code = """
        import torch, torch.distributed as dist, sinpe_fast as sp, sinpe_fast.torch as st
        from torch.distributed.tensor import DTensor, Shard, init_device_mesh
        from sinpe_fast import portable
        dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
        x = DTensor.from_local(torch.ones(3, 4), init_device_mesh("cpu", (1,)), [Shard(0)])
        calls = st.RotaryEmbedding(sp.Rope(4)), st.SinusoidalEncoding(4, portable=True)
        for call in (*calls, st.LearnedEncoding(3, 4), portable.add, lambda x: st.encode(x, 2)):
            try:
                call(x)
            except TypeError as error:
                print("to_local" in str(error))
            assert DTensor.from_local(call(x.to_local()), x.device_mesh, x.placements).any()
    """
    assert run_python(code).split()[-5:] == ["True"] * 5


@pytest.mark.parametrize("kind", [st.SinusoidalEncoding, functools.partial(st.LearnedEncoding, 9)])
def test_an_additive_mask_without_pads_is_refused(kind):
    torch.compiler.reset()
    module, x, mask = kind(8), torch.ones(2, 3, 8), torch.ones(2, 3)
    with torch.no_grad():
        repeated(lambda: module(x, mask=mask))
        for call in (module, torch.compile(module, backend="aot_eager", fullgraph=True)):
            with pytest.raises(ValueError, match="additive mask"):
                call(x, mask=0 * mask)


@pytest.mark.parametrize("portable", [None, True])
def test_the_ids_of_m_rope_are_no_positions(portable):
    module = st.RotaryEmbedding(sp.Rope(6, axes=[0, 1, 2]), portable=portable)
    x, ids = torch.ones(3, 3, 5, 6), torch.ones(3, 3, 5, dtype=torch.long)
    for call in (module, lambda x, ids: module.qk(x, x, ids)):
        with pytest.raises(ValueError, match="pass points="):
            call(x, ids)
    with pytest.raises(ValueError, match="pass points="):
        torch.export.export(module, (x, ids))
