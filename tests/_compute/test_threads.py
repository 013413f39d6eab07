"""Thread counts, the pool, forks, concurrent callers and working memory."""

import functools
import os
import sys
import threading
import time
import tracemalloc
import weakref
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import sinpe_fast as sp
from sinpe_fast._compute.machine import cores, pool
from support import BACKENDS, DTYPES, LAYOUTS, fresh_dispatcher, random_array, run_python

needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")


@pytest.fixture
def eight_cpus(monkeypatch):
    monkeypatch.setattr(cores, "count", lambda: 8)
    monkeypatch.setattr(cores, "cgroup_quota", lambda: None)


@pytest.mark.parametrize(
    ("environment", "keyword", "expected"),
    [
        ({}, None, 8),
        ({}, 3, 3),
        ({}, 99, 8),
        ({"SINPE_NUM_THREADS": "5", "OMP_NUM_THREADS": "2"}, None, 5),
        ({"SINPE_NUM_THREADS": "5"}, 6, 6),
        ({"OMP_NUM_THREADS": "4,3,2"}, None, 4),
        *(({"OMP_NUM_THREADS": junk}, None, 8) for junk in ("", "many", "0", "-2", "²")),
    ],
)
def test_thread_count(eight_cpus, monkeypatch, environment, keyword, expected):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    assert sp.explain(131072, 512, threads=keyword).threads == expected


def test_a_bad_thread_setting_is_named(monkeypatch):
    monkeypatch.setenv("SINPE_NUM_THREADS", "many")
    with pytest.raises(ValueError, match="SINPE_NUM_THREADS is 'many'"):
        sp.table(8192, 512)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"cpu.max": "150000 100000"}, 2),
        ({"cpu.max": "max 100000"}, 8),
        ({"cpu.max": "junk"}, 8),
        ({"a/cpu.max": "300000 100000", "a/b/cpu.max": "max 100000"}, 3),
        ({"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 8),
    ],
)
def test_container_quota(tmp_path, monkeypatch, files, expected):
    for name, text in (files | {"membership": "0::/a/b"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    quota = cores.cgroup_quota(tmp_path, tmp_path / "membership")
    monkeypatch.setattr(cores, "count", lambda: 8)
    monkeypatch.setattr(cores, "cgroup_quota", lambda: quota)
    assert sp.explain(131072, 512).threads == expected


@pytest.mark.parametrize("start_method", [pytest.param("fork", marks=needs_fork), "spawn"])
def test_workers_default_to_one_thread(start_method):
    code = f"""
        import multiprocessing, sinpe_fast as sp
        with multiprocessing.get_context({start_method!r}).Pool(1) as pool:
            print(pool.apply(sp.explain, (131072, 512)).threads)
    """
    assert run_python(code, OMP_NUM_THREADS=2) == "1"


THREADED = """
import os, threading, zlib, sinpe_fast as sp
from sinpe_fast._compute.machine import cores
cores.count = lambda: 4
def digest():
    return zlib.crc32(sp.table(4096, 512, threads=4))
"""


@needs_fork
@pytest.mark.parametrize("backend", BACKENDS)
def test_children_run_threaded_after_a_fork_mid_call(backend):
    code = """
expected = zlib.crc32(sp.table(4096, 512, backend="numpy"))
def keep_busy():
    while True:
        digest()
threading.Thread(target=keep_busy, daemon=True).start()
for _ in range(5):
    if (child := os.fork()) == 0:
        os._exit(digest() != expected or threading.active_count() < sp.explain(4096, 512).threads)
    print(os.waitpid(child, 0)[1], digest() == expected, flush=True)
os._exit(0)
"""
    assert run_python(THREADED + code, SINPE_BACKEND=backend).splitlines() == ["0 True"] * 5


def varied_calls():
    """Yield calls that differ in shape, convention and positions; many share a plan."""
    rng = np.random.default_rng(0)
    for i in range(24):
        length, dim = int(rng.choice([1, 5, 300, 2100])), int(rng.choice([6, 64, 512]))
        x = random_array((2, length, dim), DTYPES[i % 2], seed=i)
        positions, mask = rng.integers(0, 10 ** (i % 9 + 1), (2, length)), x[..., 0] > 0
        convention = {"base": 100.0 + i, "layout": LAYOUTS[i % 3]}
        rope = sp.Rope(dim, base=100.0 + i, gain=1 + i % 2, pairing=("half", "interleaved")[i % 2])
        yield functools.partial(sp.table, length, dim, start=i, **convention)
        yield functools.partial(sp.encode, positions, dim, **convention)
        yield functools.partial(sp.add, x, start=[i, 7], mask=mask, x_scale=i, **convention)
        yield functools.partial(rope, x, positions=positions)
        yield functools.partial(rope, x, start=i, inverse=i % 3 == 0)


@pytest.mark.parametrize("backend", BACKENDS)
def test_concurrent_callers_get_their_own_results(backend, eight_cpus):
    calls = list(varied_calls())
    expected = [zlib.crc32(call(backend="numpy", threads=1)) for call in calls]

    def wrong_results(seed):
        order = np.random.default_rng(seed).permutation(len(calls))
        return [i for i in order if zlib.crc32(calls[i](backend=backend)) != expected[i]]

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with fresh_dispatcher(), ThreadPoolExecutor(4) as callers:
            assert list(callers.map(wrong_results, range(8), timeout=300)) == [[]] * 8
    finally:
        sys.setswitchinterval(interval)


@pytest.mark.skipif(sys.platform == "win32", reason="needs pthread_kill")
@pytest.mark.parametrize("presses", [1, 5])
def test_ctrl_c_waits_until_no_thread_is_writing(presses):
    code = f"""
        import signal, threading, time
        from sinpe_fast._compute.machine import pool
        signal.signal(signal.SIGINT, signal.default_int_handler)
        meeting, written = threading.Barrier(2, timeout=60), []
        left = threading.Event()
        def task(piece):
            meeting.wait()
            if threading.current_thread() is threading.main_thread():
                left.set()
            elif left.wait(60):
                for _ in range({presses}):
                    time.sleep(0.05)  # by now the caller is waiting for this thread
                    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
                time.sleep(0.2)
                written.append(piece)
        try:
            pool.run(task, range(2), 2)
        except KeyboardInterrupt:
            print(len(written))
        pool.run(lambda piece: meeting.wait(), range(2), 2)  # the helper is still there
    """
    assert run_python(code) == "1"


def test_a_table_can_be_made_while_the_interpreter_exits():
    code = "import atexit; atexit.register(lambda: print(digest() == digest()))"
    assert run_python(THREADED + code) == "True"


def test_the_pool_runs_pieces_at_the_same_time():
    meeting, seen = threading.Barrier(3, timeout=60), []
    pool.run(lambda piece: seen.append((meeting.wait(), piece)), range(3), 3)
    assert sorted(piece for _, piece in seen) == [0, 1, 2]


@pytest.mark.parametrize("failing", [0, 1])
def test_an_error_reaches_the_caller_after_all_work_has_stopped(failing):
    meeting, finished = threading.Barrier(2, timeout=60), []

    def task(piece):
        meeting.wait()
        if piece == failing:
            raise KeyError(piece)
        time.sleep(0.05)
        finished.append(piece)

    with pytest.raises(KeyError):
        pool.run(task, range(2), 2)
    assert finished == [1 - failing]


def test_the_pool_keeps_no_result_alive():
    result = weakref.ref(sp.table(8192, 512))
    assert result() is None


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(("length", "dim"), [(4_000_000, 2), (16384, 1024)])
def test_working_memory_is_bounded(backend, length, dim):
    out = np.empty((length, 2 * dim), np.float32)
    positions = np.arange(length, dtype=np.int32)[::-1]
    sp.table(3, dim, backend=backend)
    tracemalloc.start()
    try:
        sp.table(length, dim, out=out[:, :dim], backend=backend, threads=1)
        sp.encode(positions, dim, out=out[:, ::2], backend=backend, threads=1)
        assert tracemalloc.get_traced_memory()[1] < 16 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("imports", ["sinpe_fast, threadpoolctl", "threadpoolctl, sinpe_fast"])
def test_threadpoolctl_holds_us_unless_told_otherwise(imports):
    code = f"""
        import os, threading, {imports}
        sinpe_fast._compute.machine.cores.count = lambda: 8
        sinpe_fast._compute.machine.cores.cgroup_quota = lambda: None
        def show(**keywords):
            print(sinpe_fast.explain(131072, 512, **keywords).threads)
        with threadpoolctl.threadpool_limits(1):
            sinpe_fast.table(8192, 512)
            print(threading.active_count())
            show(), show(threads=3)
            os.environ["SINPE_NUM_THREADS"] = "5"
            show()
            del os.environ["SINPE_NUM_THREADS"]
        show()
        with threadpoolctl.threadpool_limits(4):
            with threadpoolctl.threadpool_limits(2):
                show()
            show()
        show()
    """
    assert run_python(code).split() == ["1", "1", "3", "5", "8", "2", "4", "8"]
