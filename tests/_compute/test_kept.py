"""Rows that are kept between calls change no bit, and are never the caller's to change."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest

import sinpe_fast as sp
from sinpe_fast._compute.running.tables import SinusoidTable
from support import (
    BACKENDS,
    DTYPES,
    assert_same_bits,
    fresh_dispatcher,
    kept_bytes,
    random_array,
    run_python,
    working,
)

IDS = np.array([[9, 0, 3, 3, 30], [1, 2, 3, 4, 5]])
PLACEMENTS = [
    {},
    {"start": 27},
    {"start": [3, 20]},
    {"start": -2},
    {"positions": IDS},
    {"positions": IDS.astype(np.uint8)[0]},
    {"positions": IDS - 1},
    {"positions": IDS + 0.5},
    {"positions": np.stack([IDS, IDS + 7, IDS], 1)},
]


@pytest.fixture
def computed():
    """Start with no rows, and list how many each later computation makes."""
    counts, rows = [], SinusoidTable.rows

    def counting(table, positions, *rest):
        counts.append(len(positions))
        return rows(table, positions, *rest)

    with fresh_dispatcher(), mock.patch.object(SinusoidTable, "rows", counting):
        yield counts


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_later_calls_give_the_bits_of_the_first(build, dtype):
    x, mask = random_array((2, 3, 5, 32), dtype), IDS % 2
    half, neighbours = sp.Rope(32, gain=1.3), sp.Rope(32, gain=1.3, pairing="interleaved")
    calls = [
        half,
        neighbours,
        sp.Rope(32, gain=1.4),
        sp.Rope(32, rotary_dim=16),
        lambda x, **k: half(x, inverse=True, **k),
        lambda x, **k: half.shift(x, k.get("positions", 4)),
        lambda x, **k: half.qk(x, x[:, ::-1], **k)[1],
        lambda x, **k: sp.add(x, x_scale=1.7, mask=mask, **k),
        sp.add,
        lambda x, **k: sp.add(x, layout="cos_sin", **k),
        lambda x, **k: sp.add(x, scale=2, **k),
    ]
    cases = [(call, keywords) for keywords in PLACEMENTS for call in calls]
    expected = []
    for call, keywords in cases:
        with fresh_dispatcher():
            expected.append(call(x, **keywords))
    for (call, keywords), first in 2 * list(zip(cases, expected, strict=True)):
        assert_same_bits(call(x, **keywords), first)


def test_rows_are_kept_from_the_second_call_and_grow_by_doubling(computed):
    for length in (200, 200, 200, 7, 256, 300, 300, 512):
        result = sp.add(np.zeros((length, 64), np.float32))
        assert_same_bits(result, sp.table(length, 64))
    assert computed == [200, 256, 300, 512]


def test_equal_ropes_share_their_rows(computed):
    for _ in range(5):
        sp.Rope(64)(np.ones((100, 64)))
    assert computed == [100, 128]


def test_a_decoding_loop_comes_to_find_its_rows(computed):
    rope, x = sp.Rope(64), np.ones((1, 64))
    for step in range(1100, 2000):
        rope(x, start=step)
    assert computed[-1] == 2048
    assert len(computed) < 20


def test_a_few_far_tokens_keep_nothing(computed):
    for start in (20_000, 20_001, 10**9, 10**9):
        sp.Rope(64)(np.ones((1, 64), np.float32), start=start)
    assert computed == [1] * 4


def test_rows_stop_at_the_last_position_in_range():
    x, scale = np.zeros((5, 2)), 2.0**53 / 4.5
    for _ in range(3):
        assert_same_bits(sp.add(x, scale=scale), sp.table(5, 2, scale=scale, dtype="float64"))
    with pytest.raises(ValueError, match="at most 4"):
        sp.add(x, start=1, scale=scale)


def test_a_forced_backend_reads_no_rows_of_another(computed):
    sp.add(np.ones((100, 62)), backend="numba")  # a first compile empties the cache
    computed.clear()
    for backend in BACKENDS:
        for _ in range(3):
            sp.add(np.ones((100, 64)), backend=backend)
    assert computed == [100, 128] * len(BACKENDS)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_no_result_is_a_kept_row(dtype):
    rope, x = sp.Rope(8), np.zeros((8, 8), dtype)
    expected = sp.table(8, 8, dtype=dtype)
    for _ in range(3):
        results = sp.add(x), rope(x), sp.table(8, 8, dtype=working(dtype)), *rope.tables(range(8))
        assert_same_bits(results[0], expected)
        assert (results[1] == 0).all()
        for result in results:
            result[...] = np.nan


def test_kept_rows_stay_within_the_budget():
    x = np.zeros((4096, 1024), np.float32)

    def keep_16_mib(i):
        for _ in range(2):
            sp.add(x, base=2 + i, out=x)

    with fresh_dispatcher():
        assert 64 << 20 < kept_bytes(keep_16_mib, 12) < 128 << 20


def test_more_tables_than_fit_do_not_evict_each_other(computed):
    x = np.zeros((4097, 512), np.float32)
    for turn in range(6):
        computed.clear()
        for base in range(2, 9):
            sp.add(x, base=base, out=x)
        assert turn < 3 or sum(computed) == 2 * 4097


def test_threads_that_grow_the_rows_at_once():
    table = sp.table(3000, 32)

    def check(i):
        length = 1 + i * 7 % 3000
        assert_same_bits(sp.add(np.zeros((length, 32), np.float32)), table[:length])

    with fresh_dispatcher(), ThreadPoolExecutor(8) as callers:
        list(callers.map(check, range(600), timeout=300))


@pytest.mark.skipif(not hasattr(os, "fork") or sys.platform == "darwin", reason="needs fork")
def test_a_forked_child_reads_and_grows_the_rows():
    code = """
        import os, signal, numpy as np, sinpe_fast as sp
        right = lambda n: (sp.add(np.zeros((n, 512), "f4")) == sp.table(n, 512)).all()
        assert right(2000) and right(2000)
        if (child := os.fork()) == 0:
            signal.alarm(60)
            os._exit(not all(map(right, (2000, 5000, 5000, 5000))))
        print(os.waitpid(child, 0)[1], right(2000))
    """
    assert run_python(code) == "0 True"
