"""The modules on the CPU: tensors that the runner reads, and torch's threads."""

import functools
import gc
import itertools
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import sinpe_fast as sp
from sinpe_fast._compute.machine import cores
from sinpe_fast._compute.planning import dispatch, recipes, sweeps
from sinpe_fast.torch import RotaryEmbedding, SinusoidalEncoding
from support import (
    DTYPES,
    ISAS,
    array,
    assert_same_bits,
    fresh_dispatcher,
    repeated,
    run_python,
    running_on,
)

ROPE = sp.Rope(64)
ROTARY = RotaryEmbedding(ROPE)
needs_torchs_threads = pytest.mark.skipif(
    sys.platform != "linux" or torch.__version__ < "2.10", reason="they cannot be borrowed here"
)


def heads(samples, count, length, dim=64, dtype=torch.float32):
    """Return the view that attention passes."""
    return torch.randn(samples, length, count, dim).to(dtype).transpose(1, 2)


def assert_turned(rope, turned, xs, positions=None, **keywords):
    for result, x in zip(turned, xs, strict=True):
        assert result.is_contiguous()
        expected = rope(array(x), positions=positions, backend="numpy", **keywords)
        assert_same_bits(array(result), expected)


@pytest.fixture(params=[1, 2, 5])
def torchs_threads(request, monkeypatch):
    """Share even tiny sweeps among so many threads."""
    before = torch.get_num_threads()
    monkeypatch.setattr(cores, "count", lambda: request.param)
    monkeypatch.setattr(cores, "cgroup_quota", lambda: None)
    monkeypatch.setattr(recipes, "TEAM_VALUES", 1)
    torch.set_num_threads(request.param)
    with fresh_dispatcher():
        yield
    torch.set_num_threads(before)


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("dtype", DTYPES)
def test_every_form_gives_the_bits_of_numpy(torchs_threads, isa, dtype):
    kind = getattr(torch, dtype.name)
    ropes = [
        ROPE,
        sp.Rope(128, pairing="interleaved"),
        sp.Rope(128, gain=1.2),
        sp.Rope(10, rotary_dim=6),
    ]
    with running_on(f"cython-{isa}"):
        for rope, (samples, length) in itertools.product(ropes, [(1, 1), (3, 1), (2, 7), (1, 331)]):
            fused = heads(samples, 10, length, rope.head_dim, kind)
            ids = torch.randint(10**6, (samples, length))
            for q, k in [(fused[:, :7], fused[:, 7:]), (fused.contiguous(), fused[:, :1])]:
                turn = functools.partial(RotaryEmbedding(rope).qk, q, k, ids)
                for turned in (turn(), turn(), turn()):  # by Python, and then by the runner
                    assert_turned(rope, turned, (q, k), ids.numpy())
            x, mask = fused[:, :1].expand(-1, 3, -1, -1), ids % 3 > 0
            add = functools.partial(SinusoidalEncoding(rope.head_dim, x_scale=1.5), x, mask=mask)
            expected = sp.add(array(x), x_scale=1.5, mask=mask.numpy(), backend="numpy")
            for added in (add(), repeated(add)):
                assert_same_bits(array(added), expected)


@pytest.mark.parametrize("torchs_threads", [3, 8, 32], indirect=True)
@pytest.mark.parametrize("shape", [(7, 5, 9, 32), (5, 3, 33, 8), (5, 47, 16), (3, 9, 2, 128)])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_streaming_parts_too_short_for_a_block(torchs_threads, monkeypatch, shape, dtype):
    monkeypatch.setattr(dispatch, "STREAM_BYTES", 0)
    monkeypatch.setattr(sweeps, "_CACHED_BYTES", 0)
    rope, x = sp.Rope(shape[-1]), torch.randn(shape, dtype=dtype)
    for view in (x, x.transpose(-2, -3)):
        assert_turned(rope, [RotaryEmbedding(rope)(view)], [view])
        assert_same_bits(array(SinusoidalEncoding(shape[-1])(view)), sp.add(array(view)))


@needs_torchs_threads
def test_large_calls_start_no_thread_of_ours():
    code = """
        import threading, torch, sinpe_fast as sp, sinpe_fast.torch as st
        torch.set_num_threads(2)
        for shape in [(1, 2048, 9, 64), (1, 2048, 32, 128), (5, 700, 3, 128)] * 2:
            rope, x = sp.Rope(shape[3]), torch.randn(shape).transpose(1, 2)
            q, k = st.RotaryEmbedding(rope).qk(x, x[:, :2], start=9)
            assert torch.equal(q, rope(x, start=9, backend="numpy")) and torch.equal(k, q[:, :2])
        print([thread.name for thread in threading.enumerate()])
    """
    assert run_python(code) == "['MainThread']"


RUN = torch.arange(5) + 1000


@pytest.mark.parametrize(
    "ids",
    [
        RUN,
        RUN[None] - 1002,
        RUN.expand(3, 5),
        RUN.repeat(3, 1),
        RUN.repeat(3, 1).T.contiguous().T,
        RUN.repeat_interleave(2)[::2],
        torch.arange(10)[::2],
        RUN[:1].expand(5),
        RUN.int(),
        RUN.double(),
        RUN.flip(0),
        torch.stack([RUN, RUN, RUN + 1]),
        *(RUN.repeat(3, 1) + torch.eye(15, dtype=torch.int64)[i].view(3, 5) for i in (0, 4, 14)),
        torch.arange(5) + 2**53 - 4,
        torch.arange(5) - 2**53,
        torch.arange(5).view(torch.float64),  # its bits count up
    ],
)
def test_ids_that_are_nearly_a_run(ids):
    q, k = heads(3, 4, 5), heads(3, 2, 5)
    for _ in range(3):
        assert_turned(ROPE, ROTARY.qk(q, k, ids), (q, k), ids.numpy())


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"positions": torch.arange(5) + 2**53 - 3}, r"positions\[4\] is 9007199254740993"),
        ({"positions": torch.arange(5) + (2**63 - 3)}, r"positions\[3\] is -9223372036854775808"),
        ({"positions": torch.arange(6)}, "positions has shape"),
        ({"positions": RUN.expand(2, 5)}, "positions has shape"),
        ({"positions": RUN.expand(1, 4, 5)}, "but k of shape"),
        ({"positions": RUN, "start": 1}, "both positions and start"),
    ],
)
def test_a_run_is_checked_as_any_ids_are(keywords, message):
    q, k = heads(3, 4, 5), heads(3, 2, 5)
    repeated(lambda: ROTARY.qk(q, k, RUN + 10**6))
    with pytest.raises(ValueError, match=message):
        ROTARY.qk(q, k, **keywords)


def cut_short(x, nbytes):
    x = x.clone()
    x.untyped_storage().resize_(nbytes)
    return x


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda x: cut_short(x, 0), "holds no values"),
        (lambda x: cut_short(x, x.nbytes - 1), "holds no values"),
    ],
)
def test_a_known_form_is_still_checked(spoil, message):
    arguments = heads(1, 4, 5), heads(1, 2, 5), RUN
    ROTARY.qk(*arguments)
    for i, name in enumerate(("q", "k", "positions")):
        with pytest.raises((TypeError, ValueError), match=f"^{name} .*{message}"):
            ROTARY.qk(*arguments[:i], spoil(arguments[i]), *arguments[i + 1 :])


@pytest.mark.parametrize("trained", [False, True])
@pytest.mark.parametrize("view", [lambda x: x, lambda x: x[:, 1:, :, ::2], lambda x: x[:0]])
def test_a_negated_view_is_read_and_leaves_the_recipe_right(view, trained):
    x = view(heads(2, 4, 5)).requires_grad_(trained)
    rope, ids = sp.Rope(x.shape[-1]), torch._neg_view(RUN)
    with fresh_dispatcher():
        turned = [RotaryEmbedding(rope)(given, ids) for given in (torch._neg_view(x), x)]
    assert_turned(rope, turned, (-x, x), -RUN.numpy())
    with pytest.raises(ValueError, match="out is a negated view"):
        rope(x.detach(), out=torch._neg_view(x.detach()))


def test_a_dtype_is_not_taken_for_another_of_its_size():
    ROTARY(torch.ones(5, 64), torch.zeros(5, dtype=torch.uint8))
    with pytest.raises(TypeError, match="positions .* dtype .*uint4"):
        ROTARY(torch.ones(5, 64), torch.zeros(5, dtype=torch.uint8).view(torch.uint4))


def test_a_misaligned_tensor():
    x = torch.frombuffer(bytearray(1 + 4 * 320), dtype=torch.float32, offset=1).view(5, 64)
    x.copy_(aligned := torch.randn(5, 64))
    assert torch.equal(ROTARY(aligned), ROTARY(x))


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_call_keeps_no_tensor_alive(dtype):
    kind = getattr(torch, dtype.name)
    q = heads(1, 4, 5, dtype=kind)
    given = [weakref.ref(q), weakref.ref(q.untyped_storage())]
    ROTARY.qk(q, q, RUN)
    turned = ROTARY.qk(q, q, RUN)
    del q
    assert [reference() for reference in given] == [None, None]
    given = list(map(weakref.ref, turned))
    del turned
    assert [reference() for reference in given] == [None, None]


def test_calls_leak_no_object():
    q = heads(1, 4, 5)
    ROTARY.qk(q, q, RUN.flip(0))
    gc.collect()
    before = sys.getallocatedblocks()
    for _ in range(3000):
        ROTARY.qk(q, q, RUN.flip(0))
    assert sys.getallocatedblocks() - before < 500


def test_on_another_backend():
    q, k = heads(2, 4, 5, dtype=torch.bfloat16), heads(2, 1, 5).requires_grad_()
    with running_on("numpy"):
        turned = ROTARY.qk(q, k, RUN)
        (gradient,) = torch.autograd.grad(turned[1], k, k)
    assert_turned(ROPE, turned, (q, k), RUN.numpy())
    assert_turned(ROPE, [gradient], [k], RUN.numpy(), inverse=True)


def test_concurrent_callers(torchs_threads):
    xs = [heads(2, 4, 300) for _ in range(8)]
    with ThreadPoolExecutor(4) as callers:
        results = list(callers.map(lambda i: ROTARY(xs[i % 8], start=i), range(64), timeout=300))
    for i, result in enumerate(results):
        assert_turned(ROPE, [result], [xs[i % 8]], start=i)


def test_threads_that_flush_subnormals_change_no_bit_and_keep_their_mode():
    code = """
        import numpy as np, torch, sinpe_fast as sp, sinpe_fast.torch as st
        x = np.full((8, 512, 64), 1e-40, np.float32)
        torch.set_num_threads(2), torch.set_flush_denormal(True)
        flushes = lambda: not (torch.from_numpy(x) * 2).view(torch.int32).any()
        print(flushes())  # this starts the threads, in the caller's mode
        turned = st.RotaryEmbedding(sp.Rope(64))(torch.from_numpy(x)).numpy()
        print(turned.tobytes() == sp.Rope(64)(x).tobytes(), turned.view("i4")[-1].any(), flushes())
    """
    assert run_python(code).split() == ["True"] * 4


FORKING = """
import ctypes, os, signal, numpy as np, torch
torch.set_num_threads(2)
x = np.random.default_rng(0).standard_normal((32, 1024, 64), np.float32)
def turns_right():
    import sinpe_fast as sp, sinpe_fast.torch as st
    turned = st.RotaryEmbedding(sp.Rope(64))(torch.from_numpy(x)).numpy()
    return np.array_equal(turned, sp.Rope(64)(x, backend="numpy"))
def plain_call_works():
    import sinpe_fast as sp
    return sp.Rope(64)(torch.from_numpy(x)).shape == x.shape
def torch_works():
    return np.array_equal(torch.from_numpy(x).neg().numpy(), -x)
assert {parent}()
if (child := {fork}()) == 0:
    signal.alarm(60)
    os._exit(not {child}())
print(os.waitpid(child, 0)[1], {parent}())
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
@pytest.mark.parametrize(
    ("parent", "fork", "child"),
    [
        ("turns_right", "os.fork", "turns_right"),
        ("turns_right", "os.fork", "torch_works"),
        ("turns_right", "ctypes.PyDLL(None).fork", "turns_right"),
        ("plain_call_works", "ctypes.PyDLL(None).fork", "torch_works"),
        ("torch_works", "os.fork", "turns_right"),  # the child is the first to import the package
    ],
)
def test_a_fork_hangs_nobody(parent, fork, child):
    assert run_python(FORKING.format(parent=parent, fork=fork, child=child)) == "0 True"


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
@pytest.mark.parametrize("at_first", [False, True])
def test_a_fork_leaves_torchs_threads_in_their_mode(at_first):
    code = f"""
        import os, numpy as np, torch, sinpe_fast as sp, sinpe_fast.torch as st
        tiny = torch.from_numpy(np.full(1 << 20, 1e-40, np.float32))
        torch.set_num_threads(2), torch.set_flush_denormal({at_first})
        st.RotaryEmbedding(sp.Rope(64))(torch.ones(32, 1024, 64))
        torch.set_flush_denormal(not {at_first})
        os.waitpid(os.fork() or os._exit(0), 0)
        tiny * 2
        torch.set_flush_denormal({at_first})
        print(np.count_nonzero((tiny * 2).numpy().view("i4")))
    """
    assert int(run_python(code)) == (0 if at_first else 1 << 20)


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
@pytest.mark.parametrize("setting", [{"OMP_DYNAMIC": "true"}, {"OMP_THREAD_LIMIT": 2}], ids=str)
def test_a_fork_with_a_team_that_is_short_of_threads(setting):
    code = """
        import os, torch, sinpe_fast as sp, sinpe_fast.torch as st
        rotary, x = st.RotaryEmbedding(sp.Rope(64)), torch.ones(32, 1024, 64)
        for count in (2, 7, 3, 16, 5) * 4:
            torch.set_num_threads(count)
            before = rotary(x), x / 3
            os.waitpid(os.fork() or os._exit(0), 0)
            assert all(map(torch.equal, before, (rotary(x), x / 3)))
        print((x / 0).min())
    """
    assert run_python(code, **setting) == "tensor(inf)"


def test_q_and_k_train_as_after_two_calls():
    leaves = [heads(1, n, 5).requires_grad_() for n in (4, 2)]
    turned = ROTARY.qk(*(leaf.exp() for leaf in leaves), RUN)
    for result, leaf in zip(turned, leaves, strict=True):
        result.mul_(3).sum().backward()  # the first must not free the graph of the second
        (expected,) = torch.autograd.grad(3 * ROTARY(leaf.exp(), RUN).sum(), leaf)
        assert torch.equal(leaf.grad, expected)
    turned = ROTARY.qk(leaves[0], leaves[1].detach(), RUN)
    assert [result.requires_grad for result in turned] == [True, False]


def test_ids_that_change_before_the_backward_pass_are_refused():
    q, ids = heads(1, 4, 5).requires_grad_(), RUN.clone()
    turned, _ = ROTARY.qk(q, q, ids)
    ids += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        turned.sum().backward()


def test_gradients_that_are_more_than_their_memory():
    q, upstream = heads(1, 4, 5).requires_grad_(), torch.randn(3, 1, 4, 5, 64)

    def gradient(given, **keywords):
        return torch.autograd.grad(ROTARY.qk(q, q, RUN)[0], q, given, **keywords)[0]

    expected = ROTARY(upstream.flatten(0, 1), RUN, inverse=True).view(upstream.shape)
    assert torch.equal(gradient(upstream, is_grads_batched=True), expected)
    assert torch.equal(gradient(torch._neg_view(upstream[0])), -expected[0])
    assert not gradient(torch._efficientzerotensor(q.shape)).any()
