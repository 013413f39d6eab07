"""Many callers at once. .ci/portability repeats this on a Python without the GIL."""

import mmap
import sysconfig
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import sinpe_fast as sp
from sinpe_fast import _caches
from sinpe_fast._compute.machine import memory, recycling
from support import BACKENDS, assert_same_bits, random_array, run_python, split_finely

CALLERS = 8


@pytest.mark.parametrize("backend", BACKENDS)
def test_first_calls_may_come_together_and_leave_the_gil_off(backend):
    code = f"""
        import sys, threading, sinpe_fast as sp
        from concurrent.futures import ThreadPoolExecutor
        barrier = threading.Barrier({CALLERS})
        def first(_):
            barrier.wait()
            return sp.table(300, 64, backend={backend!r}).tobytes()
        with ThreadPoolExecutor({CALLERS}) as callers:
            print(len(set(callers.map(first, range({CALLERS})))))
        print(getattr(sys, "_is_gil_enabled", lambda: True)())
    """
    has_gil = not sysconfig.get_config_var("Py_GIL_DISABLED")
    assert run_python(code).split() == ["1", str(has_gil)]


@pytest.mark.parametrize("backend", BACKENDS)
def test_callers_share_the_caches_the_pool_and_the_kept_memory(backend, monkeypatch):
    rope, x = sp.Rope(32), random_array((2, 40, 32))

    def calls(i, backend):
        return [
            sp.table(70 + i, 32, scale=1 + i, backend=backend),
            sp.add(x[:, i:], base=2 + i, backend=backend),
            rope(x[:, i:], start=i, inverse=i % 2 == 0, backend=backend),
            sp.periodic(np.arange(99 + i), 24, backend=backend),
        ]

    def call_and_compare(caller):
        barrier.wait()
        for step in range(40):
            i = (caller + step) % len(expected)
            for ours, right in zip(calls(i, backend), expected[i], strict=True):
                assert_same_bits(ours, right)

    expected, barrier = [calls(i, "numpy") for i in range(12)], threading.Barrier(CALLERS)
    # The caches are emptied again and again, and even small results take kept blocks.
    monkeypatch.setattr(_caches, "_MOST_BYTES", 100_000)
    monkeypatch.setattr(memory, "RECYCLED_BYTES", 4096)
    monkeypatch.setattr(recycling, "_HUGE_PAGE", mmap.PAGESIZE)
    with split_finely(3, 2048), ThreadPoolExecutor(CALLERS) as callers:
        list(callers.map(call_and_compare, range(CALLERS)))
