"""Numba's disk cache, and Ctrl-C while it loads."""

import shutil
import sys
from pathlib import Path

import pytest

import sinpe_fast as sp
from support import run_python

# A learned table needs only the `add` kernel, which is the quickest to compile.
CACHE_HITS = """
import numpy as np, sinpe_fast as sp
from sinpe_fast._backends.numba import kernels
x = np.arange(24.0).reshape(3, 8)
assert (sp.learned.add(x, x, backend="numba") == 2 * x).all()
(kernel,) = kernels._compiled.values()
print(len(kernel.stats.cache_hits), kernel.stats.cache_path is not None)
"""


@pytest.fixture
def package(tmp_path):
    ignored = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(Path(sp.__file__).parent, tmp_path / "sinpe_fast", ignore=ignored)


def flip_a_bit(data):
    middle = len(data) // 2
    return data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :]


def test_a_damaged_cache_is_replaced(tmp_path):
    assert run_python(CACHE_HITS, NUMBA_CACHE_DIR=tmp_path) == "0 True"
    for pattern, damage in ("*.nbi", lambda data: b"junk"), ("*.nbc", flip_a_bit):
        assert run_python(CACHE_HITS, NUMBA_CACHE_DIR=tmp_path) == "1 True"
        (file,) = tmp_path.rglob(pattern)
        file.write_bytes(damage(file.read_bytes()))
        assert run_python(CACHE_HITS, NUMBA_CACHE_DIR=tmp_path) == "0 True"
    assert run_python(CACHE_HITS, NUMBA_CACHE_DIR=tmp_path) == "1 True"


def test_the_cache_notices_a_change_in_any_source(package):
    assert run_python(CACHE_HITS, cwd=package.parent) == "0 True"
    assert run_python(CACHE_HITS, cwd=package.parent) == "1 True"
    for name in ("arithmetic", "contract", "numba/elements"):
        source = package / "_backends" / f"{name}.py"
        source.write_text(source.read_text() + "# changed\n")
        assert run_python(CACHE_HITS, cwd=package.parent) == "0 True"


def test_it_works_with_nowhere_to_cache(package):
    # Files stand where the cache folders would go, which stops even root.
    blocked = package / "_backends" / "numba" / "__pycache__"
    blocked.touch()
    folders = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], blocked)
    # On Windows, Numba asks the system for the user's cache folder and reads no variable.
    code = f"import numba.misc.appdirs as dirs; dirs._get_win_folder = lambda _: {str(blocked)!r}"
    assert run_python(code + CACHE_HITS, cwd=package.parent, **folders) == "0 False"


@pytest.mark.skipif(sys.platform == "win32", reason="needs pthread_kill")
# The first loads with Numba, and the second with its first compile.
@pytest.mark.parametrize("module", ["numba.core.typeconv", "numba.cpython.charseq"])
def test_the_call_after_ctrl_c_works(module):
    code = f"""
        import signal, sys, threading, time, sinpe_fast as sp
        signal.signal(signal.SIGINT, signal.default_int_handler)
        class Presser:
            def find_spec(self, name, *_):
                if name == {module!r}:
                    sys.meta_path.remove(self)
                    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
                    time.sleep(0.2)
        sys.meta_path.insert(0, Presser())
        try:
            sp.table(3, 4, backend="numba")
        except KeyboardInterrupt:
            print((sp.table(3, 4, backend="numba") == sp.table(3, 4)).all())
    """
    assert run_python(code) == "True"


def test_threads_that_share_a_heap_share_no_scratch_memory():
    """glibc gives each thread a heap of its own, which hides a buffer that is freed too soon."""
    code = """
        import numpy as np, sinpe_fast as sp
        from concurrent.futures import ThreadPoolExecutor
        positions = np.arange(400_000)
        for call in (
            lambda i, **how: sp.table(8000, 512, start=i, **how),
            lambda i, **how: sp.encode(positions + i, 6, **how),
            lambda i, **how: sp.periodic(positions + i, [24, 7.5], harmonics=3, **how),
            lambda i, **how: sp.periodic((positions + i).astype("M8[D]"), ["month"], **how),
        ):
            expected = [call(i, backend="numpy") for i in range(4)]
            def is_right(i):
                return (call(i, backend="numba", threads=1) == expected[i]).all()
            with ThreadPoolExecutor(4) as callers:
                print(all(callers.map(is_right, [0, 1, 2, 3] * 8)))
    """
    assert run_python(code, MALLOC_ARENA_MAX=1).split() == ["True"] * 4
