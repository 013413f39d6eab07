"""The runner repeats calls in C, with Python's bits, and leaves every error to Python."""

import itertools
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest

import sinpe_fast as sp
from call_sequences import PLAIN_CALLS, Arguments, check_sequence, outcome
from sinpe_fast import _caches
from sinpe_fast._compute.machine import cores, pool
from sinpe_fast._compute.running import handover
from support import (
    DTYPES,
    ISAS,
    assert_same_bits,
    counting_python,
    fresh_dispatcher,
    kept_bytes,
    peak_bytes,
    random_array,
    repeated,
    running_on,
)


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("name", PLAIN_CALLS)
def test_sequences_of_similar_calls(name, isa):
    def make_outcome(case, seed):
        return outcome(PLAIN_CALLS[name], Arguments(case, seed))

    with running_on(f"cython-{isa}"):
        shares = [check_sequence(f"{name} {isa} {i}", make_outcome) for i in range(10)]
    assert np.mean(shares) > 0.25, "so few calls reached the runner that this proves little"


ROPE, AXIAL = sp.Rope(32), sp.Rope.axial([8, 24])
IDS = np.array([[7, 3, 900], [0, 1, 2]])
#: Forms that real programs use. Each must be a repeat, whatever the dtype.
FORMS = {
    "start": lambda x, **k: ROPE(x, start=5, **k),
    "a NumPy start": lambda x, **k: ROPE(x, start=np.int64(5), **k),
    "starts by sample": lambda x, **k: ROPE(x, start=IDS[:, 0], **k),
    "int64 ids": lambda x, **k: ROPE(x, positions=IDS, **k),
    "int32 ids": lambda x, **k: ROPE(x, positions=IDS.astype(np.int32), **k),
    "a list": lambda x, **k: ROPE(x, positions=[4, 1, 2], **k),
    "a range": lambda x, **k: ROPE(x, positions=range(3), **k),
    "reals": lambda x, **k: ROPE(x, positions=IDS / 3, **k),
    "far": lambda x, **k: ROPE(x, start=10**6, **k),
    "negative": lambda x, **k: ROPE(x, start=-1, inverse=True, **k),
    "points": lambda x, **k: AXIAL(x, points=np.stack([IDS, -IDS], -1), **k),
    "a view": lambda x, **k: ROPE(x.swapaxes(1, 2)[:, ::-1], axis=1, **k),
    "channels first": lambda x, **k: sp.add(x.swapaxes(2, 3).copy().swapaxes(2, 3), **k),
    "one channel": lambda x, **k: ROPE(np.broadcast_to(x[..., :1], x.shape), **k),
    "out": lambda x, **k: ROPE(x, out=np.empty_like(x), **k),
    "in place": lambda x, **k: ROPE(y := x.copy(), out=y, **k),
    "qk": lambda x, **k: ROPE.qk(x[:, :3], x[:, 3:], start=9, **k)[1],
    "qk in place": lambda x, **k: ROPE.qk(*(y := np.split(x.copy(), [3], 1)), out=y, **k)[1],
    "shift": lambda x, **k: ROPE.shift(x, -4, **k),
    "tables": lambda x, **k: ROPE.tables(IDS, dtype=x.dtype, **k)[1],
    "add": lambda x, **k: sp.add(x, x_scale=np.sqrt(32), preset="whisper", **k),
    "a mask": lambda x, **k: sp.add(x, mask=IDS > 1, start=[3, 4], **k),
    "frequencies": lambda x, **k: sp.add(x, frequencies=np.arange(16.0), **k),
    "learned": lambda x, **k: sp.learned.add(x, x[0, 0], positions=[2, 0, 1], **k),
    "table": lambda x, **k: sp.table(3, 7, start=-1, dtype=x.dtype, **k),
    "encode": lambda x, **k: sp.encode(IDS / 3, 7, dtype=x.dtype, **k),
    "alibi": lambda x, **k: sp.alibi(12, 40, 70, causal=True, dtype=x.dtype, **k),
}


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("name", FORMS)
def test_the_runner_takes_the_usual_forms(name, dtype):
    x = random_array((2, 4, 3, 32), dtype)
    expected = FORMS[name](x, backend="numpy")
    for _ in range(8):  # by now the rows are kept
        FORMS[name](x)
    assert_same_bits(repeated(lambda: FORMS[name](x)), expected)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("shape", [(2, 75, 96), (3, 2, 33, 6), (1, 2), (700, 600), (2, 140_000)])
def test_channels_that_are_not_adjacent(shape, dtype):
    x, rope = random_array(shape, dtype), sp.Rope(shape[-1], rotary_dim=max(shape[-1] - 32, 2))
    views = np.asfortranarray(x), x.swapaxes(-1, -2).copy().swapaxes(-1, -2), x[..., ::-1]
    for view, call in itertools.product(views, (sp.add, rope)):
        expected = call(view, backend="numpy")
        for _ in range(3):
            assert_same_bits(call(view), expected)


def test_a_new_base_and_a_new_position_need_no_new_repeat():
    x = random_array((1, 4, 1, 32))
    with (
        fresh_dispatcher(),
        mock.patch.object(handover, "of_sweep", wraps=handover.of_sweep) as made,
    ):
        for step in range(5):
            rope = sp.Rope(32, base=100 + step, gain=1 + step)
            turned = repeated(lambda: rope(x, start=5000 + step))  # noqa: B023
            assert_same_bits(turned, rope(x, start=5000 + step, backend="numpy"))
        assert made.call_count == 1


def test_alibi_needs_no_new_repeat_as_its_keys_grow():
    repeated(lambda: sp.alibi(6, 1, 1))
    with counting_python() as in_python:
        biases = [sp.alibi(6, 1, keys) for keys in range(1, 99)]
    assert not in_python
    for keys, bias in enumerate(biases, 1):
        assert_same_bits(bias, sp.alibi(6, 1, keys, view=True).copy())


def test_a_repeat_holds_neither_its_rope_nor_its_arrays():
    rope, x = sp.Rope(32, base=12345), np.ones((3, 32))
    before = sys.getrefcount(rope), sys.getrefcount(x)
    repeated(lambda: rope(x, out=x))
    assert (sys.getrefcount(rope), sys.getrefcount(x)) == before


def test_lengths_that_all_differ_stay_within_the_budget(monkeypatch):
    monkeypatch.setattr(_caches, "_MOST_BYTES", 3 << 18)
    x = np.ones((400, 32))
    assert kept_bytes(lambda i: [ROPE(x[: i + 1]) for _ in range(2)], 399) < 1 << 20


def test_a_repeat_follows_the_default_backend(monkeypatch):
    x = np.ones((3, 32))
    repeated(lambda: ROPE(x))
    monkeypatch.setenv("SINPE_BACKEND", "gpu")
    with pytest.raises(ValueError, match="unknown SINPE_BACKEND 'gpu'"):
        ROPE(x)


def test_a_repeat_follows_the_thread_limit(monkeypatch):
    x, used, run = np.ones((2048, 512), np.float32), [], pool.run
    monkeypatch.setattr(cores, "count", lambda: 4)
    monkeypatch.setattr(cores, "cgroup_quota", lambda: None)
    monkeypatch.setattr(pool, "run", lambda *given: (used.append(given[2]), run(*given)))
    with fresh_dispatcher():
        for name in ("SINPE_NUM_THREADS", "OMP_NUM_THREADS"):
            monkeypatch.setenv(name, "1")
            repeated(lambda: sp.add(x))
            monkeypatch.delenv(name)
            used.clear()
            sp.add(x), sp.add(x)
            assert used == [2, 2]
        monkeypatch.setenv("SINPE_NUM_THREADS", "many")
        with pytest.raises(ValueError, match="SINPE_NUM_THREADS is 'many'"):
            sp.add(x)


def test_threads_repeat_one_form_while_the_cache_is_emptied():
    xs = [random_array((2, 5, 32), seed=i) for i in range(8)]
    expected = [ROPE(x, start=100 * i, backend="numpy") for i, x in enumerate(xs)]

    def check(i):
        for step in range(300):
            if step % 50 == i:
                _caches.clear()
            assert ROPE(xs[i], start=100 * i).tobytes() == expected[i].tobytes()

    with ThreadPoolExecutor(8) as callers:
        list(callers.map(check, range(8), timeout=300))


@pytest.mark.parametrize("axes", [14, 15, 16, 17, 30])
def test_arrays_of_many_axes(axes):
    x, ids = random_array((*[1] * (axes - 2), 3, 32)), np.arange(3).reshape(*[1] * (axes - 1), 3)
    for _ in range(3):
        assert_same_bits(ROPE(x).reshape(3, 32), ROPE(x.reshape(3, 32)))
        assert_same_bits(sp.encode(ids, 4).reshape(3, 4), sp.table(3, 4))


def test_tables_of_many_points_take_little_more_than_their_result():
    points = np.arange(2 * 300_000).reshape(-1, 2)
    AXIAL.tables(points=points[:9])
    assert peak_bytes(lambda: AXIAL.tables(points=points[:200_000])) < 200_000 * 32 * 4 + (8 << 20)
