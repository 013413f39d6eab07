"""The portable face on tensors, and the modules with `portable=True`."""

import gc
import pickle
import weakref

import numpy as np
import pytest
import torch
from torch.export import Dim
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import portable_suite as suite
import sinpe_fast as sp
import sinpe_fast.torch as st
from sinpe_fast import _caches, portable
from sinpe_fast._portable import specs
from support import STORED

ROPE = sp.Rope(16, rotary_dim=12, gain=1.3, axes=[0, 1] * 3)


class TestTorch(suite.Suite):
    asarray = staticmethod(torch.from_numpy)


class Model(torch.nn.Module):
    def __init__(self, portable):
        super().__init__()
        self.sinusoid = st.SinusoidalEncoding(16, preset="whisper", x_scale=1.7, portable=portable)
        self.learned = st.LearnedEncoding(400, 16, init="sinusoidal", portable=portable)
        self.rotary = st.RotaryEmbedding(ROPE, portable=portable)

    def forward(self, x, ids, mask):
        is_portable, points = self.rotary.portable, torch.stack([ids, ids // 3], -1) / 2
        turn = (lambda *a, **k: portable.rotate(ROPE, *a, **k)) if is_portable else self.rotary
        return (
            self.sinusoid(x, ids),
            self.sinusoid(x, mask=mask, start=131_072),
            self.learned(x, ids % 400, mask=mask),
            self.learned(x, start=5),
            *self.rotary.qk(x, x[:, :1], start=ids[:, 0]),
            self.rotary(x, points=points, inverse=True),
            self.rotary.shift(x, -40),
            turn(x, start=x.shape[2]),
            st.encode(ids, 7, odd="zero", portable=is_portable),
            st.encode_points(points, 10, portable=is_portable),
        )


def model_inputs(batch=2, length=5, device="cpu"):
    ids = 1_000_000 + torch.arange(length) + 5 * torch.arange(batch)[:, None]
    return torch.randn(batch, 3, length, 16).to(device), ids.to(device), (ids % 3 > 0).to(device)


def assert_exact(results, given):
    exact = Model(False)(*(each.cpu() for each in given))
    torch.testing.assert_close([each.cpu() for each in results], exact, rtol=0, atol=3e-6)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_a_half_model_keeps_its_rows_in_float32(dtype):
    module, x = st.RotaryEmbedding(ROPE, portable=True).to(dtype), torch.randn(99, 16).to(dtype)
    assert not module.state_dict()
    differs = module(x, start=10**7) != ROPE(x, start=10**7)
    assert differs.float().mean() < 0.01
    torch.testing.assert_close(module(x, start=10**7), ROPE(x, start=10**7))


@pytest.mark.parametrize("portable", [False, True])
@pytest.mark.parametrize(
    "halves", [(torch.float16, torch.bfloat16), (torch.bfloat16, torch.float16)]
)
def test_one_half_type_under_autocast_to_the_other(halves, portable):
    (x, ids, mask), model = model_inputs(), Model(portable)
    x, interleaved = x.to(halves[0]), sp.Rope(16, pairing="interleaved")

    def run():
        turn = st.RotaryEmbedding(interleaved, portable=portable)
        return (
            *model(x, ids, mask),
            torch.vmap(turn)(x),
            st.encode_points(x, 32, dtype=x.dtype, portable=portable),
            st.encode([x[0], x[1]], 3, dtype=x.dtype, odd="zero", portable=portable),
        )

    expected = run()
    with torch.autocast("cpu", halves[1]):
        results = run()
    torch.testing.assert_close(results, expected, rtol=0, atol=0)


def test_a_module_lets_go_of_its_rows():
    module = st.SinusoidalEncoding(6, base=77, portable=True)
    module(torch.ones(2, 6))
    portable.encode(torch.arange(2), 6, base=77)  # so the cache keeps the encoding
    rows = weakref.ref(next(iter(module._rows.values())))
    del module
    encoding = specs.of_keywords(6, None, (77, None, None, None, None, None))
    _caches.clear()
    gc.collect()
    assert (rows(), encoding.dim) == (None, 6)


def test_derivatives_in_both_modes():
    x = torch.randn(3, 16, dtype=torch.float64, requires_grad=True)
    t = torch.tensor([0.0, -7.25, 70_000.4], dtype=torch.float64, requires_grad=True)
    for call in (
        st.SinusoidalEncoding(16, x_scale=2, portable=True),
        lambda x, t: portable.rotate(ROPE, x, points=torch.stack([t, t / 2], -1)),
    ):
        assert torch.autograd.gradcheck(
            call, (x, t), check_forward_ad=True, check_batched_grad=True
        )
        assert torch.autograd.gradgradcheck(call, (x, t))


@pytest.mark.parametrize(("backend", "dynamic"), [("inductor", None), ("aot_eager", True)])
def test_it_compiles_to_one_graph_without_an_operator_of_ours(backend, dynamic):
    torch.compiler.reset()
    compiled = torch.compile(Model(True), fullgraph=True, backend=backend, dynamic=dynamic)
    given = model_inputs()
    compiled(*given)
    with torch.profiler.profile() as profile:
        results = compiled(*given)
    assert not [event for event in profile.events() if "sinpe_fast::" in event.name]
    assert_exact(results, given)


@pytest.mark.parametrize("strict", [False, True])
def test_export_at_a_dynamic_length(strict):
    batch, length = Dim("batch"), Dim("length")
    shapes = {0: batch, 2: length}, {0: batch, 1: length}, {0: batch, 1: length}
    _caches.clear()  # so that rows are first made under the tracer
    program = torch.export.export(Model(True), model_inputs(), dynamic_shapes=shapes, strict=strict)
    assert "float64" not in str(program.graph)
    for given in (model_inputs(1, 1), model_inputs(3, 300)):
        assert_exact(program.module()(*given), given)
        assert_exact(Model(True)(*given), given)


@pytest.mark.parametrize("mode", ["real", "fake", "symbolic"])
def test_make_fx(mode):
    module, x = st.RotaryEmbedding(sp.Rope(16, base=len(mode)), portable=True), torch.randn(3, 16)
    assert torch.equal(make_fx(module, tracing_mode=mode)(-x)(x), module(x))


class Traffic(TorchDispatchMode):
    """Lists the operations that touch the host."""

    def __init__(self):
        super().__init__()
        self.seen = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **(kwargs or {}))
        leaves = tree_leaves((args, kwargs, result))
        if any(isinstance(leaf, torch.Tensor) and leaf.is_cpu and leaf.ndim for leaf in leaves):
            self.seen.append(operation)
        return result


def test_after_one_call_nothing_passes_between_the_host_and_the_device(monkeypatch):
    """Reading a meta tensor's value would raise."""
    model, given = Model(True).to("meta"), model_inputs(device="meta")
    model(*given)
    monkeypatch.delattr("array_api_compat.torch.asarray")
    with Traffic() as traffic:
        assert all(result.is_meta for result in model(*given))
    assert traffic.seen == []
    _caches.clear()
    model.sinusoid(given[0]), model.rotary(given[0])  # a module holds its rows itself


def test_on_the_lazy_device(lazy_device):
    given = model_inputs(device=lazy_device)
    results = Model(True).to(lazy_device)(*given)
    assert {result.device.type for result in results} == {"lazy"}
    assert_exact(results, given)


def test_a_row_outside_a_learned_table_is_nan():
    module = st.LearnedEncoding(9, 4, portable=True)
    result = module(torch.ones(4, 4), torch.tensor([8, 9, -1, -1]), mask=[1, 1, 1, 0])
    assert result.isnan().all(1).tolist() == [False, True, True, False]


def test_the_attribute_can_be_set_later_and_is_stored():
    for module in torch.load(STORED / "modules-1.pt", weights_only=False):
        assert module.portable is False
        module.portable = True
        twin = pickle.loads(pickle.dumps(module))
        assert "portable=True" in repr(twin)
        assert twin(torch.ones(1, 16), start=2**24)[0, 0].isnan()
        twin.portable = "no"
        with pytest.raises(TypeError, match="portable must be True or False"):
            twin(torch.ones(1, 16))


def test_a_tensor_beside_another_librarys_x_is_read():
    x = np.ones((3, 4), np.float32)
    np.testing.assert_array_equal(portable.add(x, positions=torch.arange(3)), sp.add(x))
