"""The memory of a large result is used again only when nothing refers to it."""

import copy
import ctypes
import gc
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import sinpe_fast as sp
from sinpe_fast._compute.machine import recycling
from support import assert_same_bits, run_python

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Windows keeps no memory")
ROWS = 16384  # 32 MiB at width 512


@pytest.fixture(autouse=True)
def _nothing_idle():
    gc.collect()
    recycling._idle.clear()


def idle_mib():
    return sum(block.nbytes for block in recycling._idle) >> 20


def test_a_loop_gets_one_block_and_the_right_values():
    first = sp.table(ROWS + 99, 512).ctypes.data
    assert (idle_mib(), first % (2 << 20)) == (34, 0)
    for options in ({"start": 5}, {"preset": "fairseq", "dtype": "float16"}):
        dim = 1025 if "dtype" in options else 512  # its last column is zeros, over older values
        result = sp.table(ROWS, dim, **options)
        assert (result.ctypes.data, idle_mib()) == (first, 0)
        assert_same_bits(result, sp.table(ROWS, dim, out=np.empty_like(result), **options))
        del result


class Subclass(np.ndarray):
    pass


HOLDERS = {
    "view": lambda a: a[-1],
    "view of views": lambda a: a.T[::2].T.view(np.int32)[-1:],
    "subclass": lambda a: a.view(Subclass)[-1],
    "base": lambda a: a.base,
    "base of base": lambda a: a.base.base,
    "memoryview": lambda a: memoryview(a)[-1:],
    "frombuffer": lambda a: np.frombuffer(a.data, np.uint8)[-9:],
    "as_strided": lambda a: np.lib.stride_tricks.as_strided(a, (9,), (4,)),
    "dlpack": np.from_dlpack,
    "capsule": lambda a: a.__dlpack__(),
    "ctypes": lambda a: a.ctypes.data_as(ctypes.POINTER(ctypes.c_float)),
    "iterator": lambda a: a.flat,
    "pickle buffer": pickle.PickleBuffer,
}


@pytest.mark.parametrize("name", HOLDERS)
def test_whatever_refers_to_a_result_keeps_its_memory(name):
    result = sp.table(ROWS, 512)
    address, holder = result.ctypes.data, HOLDERS[name](result)
    del result
    gc.collect()
    assert idle_mib() == 0
    other = sp.table(ROWS, 512, start=7)
    assert other.ctypes.data != address
    del holder
    gc.collect()
    assert [block.ctypes.data for block in recycling._idle] == [address]


def test_a_finalizer_in_a_cycle_still_sees_the_result():
    seen = []

    class Cycle:
        def __del__(self):
            sp.table(ROWS, 512, start=7)
            seen.append(self.result[-1].copy())

    cycle = Cycle()
    cycle.result, cycle.me = sp.table(ROWS, 512), cycle
    del cycle
    gc.collect()
    assert_same_bits(seen[0], sp.encode(ROWS - 1, 512))


def test_copies_have_memory_of_their_own():
    result = sp.table(ROWS, 512)
    twins = copy.copy(result), copy.deepcopy(result), pickle.loads(pickle.dumps(result))
    with pytest.raises(TypeError, match="one owner"):
        copy.copy(result.base.base)
    del result
    sp.table(ROWS, 512, start=7)
    for twin in twins:
        assert_same_bits(twin[-1], sp.encode(ROWS - 1, 512))


def test_concurrent_callers_never_share_a_block():
    def is_right(start):
        result = sp.table(ROWS, 512, start=start)
        sp.table(ROWS, 512, start=-start)
        return np.array_equal(result[::999], sp.encode(np.arange(0, ROWS, 999) + start, 512))

    with ThreadPoolExecutor(4) as callers:
        assert all(callers.map(is_right, range(1, 41)))


@pytest.mark.parametrize(("setting", "kept"), [("", 128), ("70", 64), ("31", 0), ("0", 0)])
def test_what_is_kept_is_bounded(monkeypatch, setting, kept):
    monkeypatch.setenv("SINPE_KEEP_MIB", setting)
    results = [sp.table(ROWS, 512) for _ in range(6)]
    results.clear()
    assert idle_mib() == kept


def test_switching_it_off_drops_what_was_kept(monkeypatch):
    alive = sp.table(ROWS, 512)
    sp.table(ROWS, 512)
    monkeypatch.setenv("SINPE_KEEP_MIB", "0")
    sp.table(3 * ROWS, 512)
    del alive
    assert idle_mib() == 0
    monkeypatch.setenv("SINPE_KEEP_MIB", "lots")
    with pytest.raises(ValueError, match="SINPE_KEEP_MIB is 'lots'"):
        sp.table(ROWS, 512)


def test_a_small_result_does_not_pin_a_huge_block():
    sp.table(3 * ROWS, 512)
    small = sp.table(ROWS, 512)
    assert (idle_mib(), small.nbytes >> 20) == (96, 32)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_system_can_take_idle_memory_back():
    code = f"""
        import ctypes, mmap, pathlib, numpy as np, sinpe_fast as sp
        def resident_mib():
            pages = pathlib.Path("/proc/self/statm").read_text().split()[1]
            return int(pages) * mmap.PAGESIZE >> 20
        def reclaim():  # MADV_PAGEOUT does at once what pressure would
            ctypes.CDLL(None).madvise(ctypes.c_void_p(address), ctypes.c_size_t(32 << 20), 21)
        address = sp.table({ROWS}, 512).ctypes.data
        before = resident_mib()
        reclaim()
        print(before - resident_mib() >= 24)
        sp.table({ROWS}, 512)
        again = sp.table({ROWS}, 512, start=3)
        reclaim()  # pages written since they were marked must stay
        print(again.ctypes.data == address, np.array_equal(again, sp.table({ROWS}, 512, start=3)))
    """
    assert run_python(code).split() == ["True"] * 3


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_and_its_parent_share_nothing():
    code = f"""
        import os, numpy as np, sinpe_fast as sp
        kept = sp.table({ROWS}, 512)
        sp.table({ROWS}, 512)
        if (child := os.fork()) == 0:
            inherited = len(sp._compute.machine.recycling._idle)
            del kept
            mine = sp.table({ROWS}, 512, start=7)
            os._exit(inherited or not np.array_equal(mine[-1], sp.encode({ROWS} + 6, 512)))
        print(os.waitpid(child, 0)[1], np.array_equal(kept, sp.table({ROWS}, 512)))
    """
    assert run_python(code) == "0 True"


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(("limit", "field"), [("RLIMIT_AS", 0), ("RLIMIT_DATA", 5)])
def test_nothing_is_kept_under_a_limit(limit, field):
    code = f"""
        import pathlib, resource, numpy as np, sinpe_fast as sp
        sp.table(4, 4)
        pages = int(pathlib.Path("/proc/self/statm").read_text().split()[{field}])
        most = pages * resource.getpagesize() + (200 << 20)
        resource.setrlimit(resource.{limit}, (most, most))
        sp.table(3 * {ROWS}, 512, threads=1)
        print(np.empty(150 << 20, np.uint8).nbytes >> 20, len(sp._compute.machine.recycling._idle))
    """
    assert run_python(code) == "150 0"


def test_a_result_may_outlive_our_modules():
    code = f"import os, sinpe_fast as sp; os.held = sp, sp.table({ROWS}, 512)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, timeout=300)
    assert (done.returncode, done.stderr) == (0, b"")
