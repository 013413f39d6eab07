"""The runner on tensors and under the modules, and the tensors that calls return."""

import contextlib
import gc
import sys

import numpy as np
import pytest
import torch
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils._python_dispatch import TorchDispatchMode

import call_sequences
import sinpe_fast as sp
import sinpe_fast.torch as st
from call_sequences import CHOICES, PLAIN_CALLS, Arguments, check_sequence, outcome
from sinpe_fast._compute.machine import cores
from sinpe_fast._interop import team
from support import DTYPES, counting_python, fresh_dispatcher, repeated, run_python

TENSOR_CHOICES = CHOICES | {
    "layout": (
        ["plain", "transposed", "every other row", "broadcast"],
        ["strided channels", "channels first"],
    ),
    "number": (["i8", "i4", "f8", "f4"], ["u1", "i2", "f2", "?"]),
    "container": (["array", "strided", "list"], ["mixed list"]),
    "out": ([None, None, "new", "x", "strided"], ["other dtype", "other shape", "crossed", "list"]),
    "odd one": (["x", "out", "places", "start", "mask", "weights"], []),
    "oddity": ([None], ["trained", "negated", "parameter", "cut short", "meta", "array", "sparse"]),
    "mode": (["grad", "no_grad", "inference"], []),
    "trained": ([False, True], []),
    "portable": ([False], [0, None]),
}
MODES = {"grad": torch.enable_grad, "no_grad": torch.no_grad, "inference": torch.inference_mode}


class TensorArguments(Arguments):
    def given(self, array, name):
        oddity = self.case["oddity"] if name == self.case["odd one"] else None
        if oddity == "array":
            return super().given(array, name)
        if array.dtype.kind == "V":
            tensor = torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
        else:
            tensor = torch.from_numpy(array)
        if oddity == "cut short" and tensor.numel():
            (tensor := tensor.clone()).untyped_storage().resize_(tensor.nbytes - 1)
            return tensor
        if oddity in ("meta", "sparse"):
            return tensor.to("meta") if oddity == "meta" else tensor.to_sparse()
        if tensor.is_floating_point():
            tensor = torch.nn.Parameter(tensor, False) if oddity == "parameter" else tensor
            tensor = torch._neg_view(tensor) if oddity == "negated" else tensor
            tensor.requires_grad_(oddity == "trained")
        return super().given(tensor, name)


def contents(value):
    if not isinstance(value, torch.Tensor):
        return call_sequences.contents(value)
    values = (
        None
        if value.is_meta
        else call_sequences.contents(value.detach().double().numpy(force=True))
    )
    return type(value), value.dtype, values, value.requires_grad, value.is_contiguous()


def _through(module, a, xs, call):
    """Set a module's attributes, call it, and add the gradients to its results."""
    vars(module).update(a.some("axis", "portable"))
    if a.case["trained"]:
        xs = [x.requires_grad_() if torch.is_tensor(x) and x.is_floating_point() else x for x in xs]
    results = call(*xs)
    results = results if isinstance(results, tuple) else (results,)
    trained = [(x, y) for x, y in zip(xs, results, strict=True) if x.requires_grad and y.grad_fn]
    return *results, *(torch.autograd.grad(y, x, y.detach())[0] for x, y in trained)


_modules = {}  # the runner knows a sinusoid by its identity


def _sinusoidal(a):
    convention = a.case["convention"]
    key = a.dim, repr(convention)
    module = _modules.get(key) or _modules.setdefault(
        key, st.SinusoidalEncoding(a.dim, **convention)
    )
    module.x_scale, placing = a.case["x_scale"], {"start": a.start(), "mask": a.mask()}
    x, positions = a.given(a.floats(a.shape), "x"), a.places()
    return _through(module, a, [x], lambda x: module(x, positions, **placing))


def _learned(a):
    # torch itself does this addition, and would read past the end of a storage that is cut short.
    name = "unharmed" if a.case["oddity"] == "cut short" else "x"
    module, x = st.LearnedEncoding(1, 1), a.given(a.floats(a.shape), name)
    weight = a.floats((64, a.dim), {"f2": "f2", "f8": "f8"}.get(a.case["weights"]), "plain")
    weight = torch.from_numpy(weight.astype(np.float64)).to(getattr(torch, weight.dtype.name))
    module.weight, module.x_scale = torch.nn.Parameter(weight, False), a.case["x_scale"]
    placing = {"positions": a.places(), "start": a.start(), "mask": a.mask()}
    return _through(module, a, [x], lambda x: module(x, **placing))


def _rotary(a):
    return _modules.setdefault(a.rope(), st.RotaryEmbedding(a.rope()))


def _rotate(a):
    module, keywords = _rotary(a), {"start": a.start(), **a.placing(), **a.some("inverse")}
    return _through(module, a, [a.given(a.floats(a.shape), "x")], lambda x: module(x, **keywords))


def _qk(a):
    module, keywords = _rotary(a), {"start": a.start(), **a.placing()}
    return _through(module, a, a.qk_and_out()[:2], lambda q, k: module.qk(q, k, **keywords))


def _shift(a):
    module, by = _rotary(a), a.places(default="scalar")
    return _through(module, a, [a.given(a.floats(a.shape), "x")], lambda x: module.shift(x, by))


def _alibi(a):
    lengths = int(a.rng.integers(-1, 9)), int(a.rng.choice([7, 8, 70, 3000]))
    return st.alibi(a.length, *lengths, dtype=a.case["result"], **a.some("causal", "max_bias"))


def _encode(a):
    positions = a.places(default="scalar")
    return st.encode(positions, a.dim, dtype=a.case["result"], **a.case["convention"])


CALLS = PLAIN_CALLS | {
    "SinusoidalEncoding": _sinusoidal,
    "LearnedEncoding": _learned,
    "RotaryEmbedding": _rotate,
    "RotaryEmbedding.qk": _qk,
    "RotaryEmbedding.shift": _shift,
    "st.alibi": _alibi,
    "st.encode": _encode,
}


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.filterwarnings("ignore:The given NumPy array is not writable")
def test_sequences_of_similar_calls(name):
    def call(arguments):
        with MODES[arguments.case["mode"]]():
            try:
                return CALLS[name](arguments)
            except (RuntimeError, AttributeError) as error:  # torch's own, for an odd tensor
                raise TypeError(type(error).__name__) from None

    def make_outcome(case, seed):
        return outcome(call, TensorArguments(case, seed), contents)

    shares = [check_sequence(f"{name} {i}", make_outcome, TENSOR_CHOICES) for i in range(16)]
    assert np.mean(shares) > 0.15, "so few calls reached the runner that this proves little"


ROPE = sp.Rope(32)
ROTARY, SINUSOIDAL = st.RotaryEmbedding(ROPE), st.SinusoidalEncoding(32, x_scale=1.5)
IDS = torch.tensor([[7, 3, 90], [0, 1, 2]])


@pytest.mark.parametrize("dtype", [getattr(torch, dtype.name) for dtype in DTYPES], ids=str)
@pytest.mark.parametrize("trained", [False, True])
def test_the_runner_takes_a_models_calls(dtype, trained):
    x = torch.randn(2, 3, 4, 32, dtype=dtype, requires_grad=trained).transpose(1, 2)
    calls = [
        lambda: ROTARY(x, start=IDS[:, 0]),
        lambda: ROTARY.qk(x[:, :3], x[:, 3:], IDS.int())[1],
        lambda: SINUSOIDAL(x, mask=IDS > 2),
    ]
    for call in calls:
        repeated((lambda: torch.autograd.grad(call().sum(), x)) if trained else call)  # noqa: B023
    with torch.no_grad():
        learned = st.LearnedEncoding(99, 32).to(dtype)
        repeated(lambda: learned(x, IDS))
        repeated(lambda: ROTARY.shift(x, 5))
        assert torch.equal(repeated(lambda: st.encode(IDS.to(dtype), 8)), st.encode(IDS, 8))
        assert torch.equal(repeated(lambda: SINUSOIDAL(x, mask=(IDS > 2).to(dtype))), calls[2]())
        repeated(lambda: st.alibi(4, 1, 9, dtype=dtype, device=x.device))


class Listing(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.seen = []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        self.seen.append(str(function))
        return function(*args, **(kwargs or {}))


def test_a_known_call_is_still_seen_by_modes_tracers_and_transforms():
    x = torch.randn(3, 32)
    expected = repeated(lambda: ROTARY(x))
    repeated(lambda: ROPE(x))
    with Listing() as mode:
        ROTARY(x)
    assert "sinpe_fast.turn.default" in mode.seen
    assert torch.equal(make_fx(ROTARY)(-x)(x), expected)
    assert torch.equal(torch.func.jvp(ROTARY, (x,), (x,))[1], expected)
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(x, x)
        assert torch.equal(forward_ad.unpack_dual(ROTARY(dual)).tangent, expected)
        with pytest.raises(ValueError, match="requires gradients"):
            ROPE(dual)
    with pytest.raises(TypeError, match="being traced"):
        make_fx(lambda x: ROPE(x))(x)
    repeated(lambda: st.alibi(2, 3))
    with torch.device("meta"):
        assert st.alibi(2, 3).is_meta


def test_a_known_call_ignores_the_flushing_of_subnormals_where_python_does():
    x, learned = torch.full((3, 32), 1e-40), st.LearnedEncoding(3, 32).requires_grad_(False)
    learned.weight.zero_()
    kept = repeated(lambda: ROTARY(x))
    assert repeated(lambda: learned(x)).view(torch.int32).all()
    assert torch.set_flush_denormal(True)
    try:
        turned, added = repeated(lambda: ROTARY(x)), learned(x)
        assert not (x * 2).view(torch.int32).any()  # the caller still flushes
    finally:
        torch.set_flush_denormal(False)
    assert torch.equal(turned.view(torch.int32), kept.view(torch.int32))
    assert not added.view(torch.int32).any()


@pytest.mark.skipif(not team.parallel_for(), reason="torch's threads cannot be borrowed here")
def test_a_known_call_follows_torchs_threads(monkeypatch):
    x, before, asked, borrow = torch.ones(4096, 32), torch.get_num_threads(), [], team.borrow
    monkeypatch.setattr(cores, "count", lambda: 4)
    monkeypatch.setattr(cores, "cgroup_quota", lambda: None)
    monkeypatch.setattr(team, "borrow", lambda count: (asked.append(count), borrow(count))[1])
    try:
        with fresh_dispatcher():
            for count in (2, 1, 3):
                torch.set_num_threads(count)
                asked.clear()
                repeated(lambda: SINUSOIDAL(x))
                assert set(asked) == {count}
    finally:
        torch.set_num_threads(before)


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
@pytest.mark.parametrize("fork", ["os.fork", "ctypes.PyDLL(None).fork"])
def test_a_forked_child_repeats_no_call_on_its_parents_threads(fork):
    code = f"""
        import ctypes, os, signal, torch, sinpe_fast.torch as st
        torch.set_num_threads(2)
        module, x = st.SinusoidalEncoding(64), torch.ones(4096, 64)
        expected = [module(x).numpy().tobytes() for _ in range(4)][0]
        if (child := {fork}()) == 0:
            signal.alarm(60)
            os._exit(any(module(x).numpy().tobytes() != expected for _ in range(3)))
        print(os.waitpid(child, 0)[1])
    """
    assert run_python(code) == "0"


def test_a_repeat_tells_autograd_of_a_write_in_place():
    weight, x = torch.ones(3, 32, requires_grad=True), torch.ones(3, 32)
    repeated(lambda: ROPE(x, out=x))
    loss = (weight * x).sum()
    with counting_python() as in_python:
        ROPE(x, out=x)
    assert not in_python
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_repeats_and_refusals_leak_no_object():
    x = torch.ones(2, 3, 32)

    def calls():
        ROTARY.qk(x, x, IDS), ROPE.tables([1, 2]), sp.add(x, out=x, x_scale=0.5), st.alibi(2, 3)
        with contextlib.suppress(ValueError):
            ROTARY(x, IDS << 60)

    for _ in range(9):
        calls()
    gc.collect()
    before = sys.getallocatedblocks()
    for _ in range(2000):
        calls()
    gc.collect()
    assert sys.getallocatedblocks() - before < 500


RESULTS = {
    "module": lambda x: SINUSOIDAL(x),
    "trained module": lambda x: ROTARY(x.clone().requires_grad_()).detach(),
    "qk": lambda x: ROTARY.qk(x, x)[1],
    "on NumPy": lambda x: sp.add(x, backend="numpy"),
    "strided": lambda x: ROPE(x.repeat(1, 2)[:, ::2]),
    "empty": lambda x: ROPE(x[:0]),
    "learned": lambda x: sp.learned.add(x, x),
    "tables": lambda x: ROPE.tables(IDS, dtype=x.dtype)[0],
    "encode": lambda x: sp.encode(IDS, 8, dtype=x.dtype),
    "st.encode": lambda x: st.encode(IDS, 8, dtype=x.dtype),
    "encode_points": lambda x: sp.encode_points(IDS.T, 8, dtype=x.dtype),
    "alibi": lambda x: st.alibi(2, 3, dtype=x.dtype),
    "periodic": lambda x: sp.periodic(IDS, 24),
    "positions": lambda x: sp.positions_from_mask(IDS > 2),
    "buckets": lambda x: sp.relative_buckets(IDS),
    "resize": lambda x: sp.learned.resize(x, 3, 5),
}


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("name", RESULTS)
def test_a_result_is_an_ordinary_tensor(name, dtype):
    with fresh_dispatcher():
        for _ in range(4):  # from Python, and then from the runner
            result = RESULTS[name](torch.randn(3, 32, dtype=dtype))
            values = result.flatten().tolist()
            assert result._base is None
            assert result.resize_(5000)[: len(values)].tolist() == values
            assert result.untyped_storage().nbytes() >= result.nbytes


@pytest.mark.parametrize("x_scale", [1, 2.5, 1e5])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16], ids=str)
def test_a_repeat_saves_no_tensor_for_its_gradient(dtype, x_scale):
    """So its result can serve two losses, as that of a first call can."""
    module, x = st.SinusoidalEncoding(8, x_scale=x_scale), torch.zeros(3, 8, dtype=dtype)
    upstream, x = torch.rand(3, 8, dtype=dtype) / 9, x.requires_grad_()
    result = repeated(lambda: module(x))
    for _ in range(2):
        assert torch.equal(torch.autograd.grad(result, x, upstream)[0], upstream * x_scale)
