"""No result depends on the floating-point mode of the caller, or of an earlier call."""

import platform
import sys

import pytest

from support import BACKENDS, run_python

#: For glibc: the index of the control word among fenv_t's 32-bit words, and its bits by mode.
CONTROL = {
    "x86_64": (7, {"down": 1 << 13, "up": 2 << 13, "zero": 3 << 13, "ftz": 1 << 15, "daz": 1 << 6}),
    "aarch64": (0, {"up": 1 << 22, "down": 2 << 22, "zero": 3 << 22, "ftz": 1 << 24}),
}
WORD, MODES = CONTROL.get(platform.machine() if sys.platform == "linux" else None, (0, {}))
if sys.platform == "win32":  # the bits of _controlfp
    MODES = {"down": 1 << 8, "up": 2 << 8, "zero": 3 << 8, "ftz": 3 << 24, "daz": 2 << 24}
pytestmark = pytest.mark.skipif(not MODES, reason="knows how glibc and Windows set the mode")

PROGRAM = """
import ctypes, pickle, sys, zlib, numpy as np, numba
tiny, reals = np.full((8, 512, 256), 1e-40, "f4"), np.array([1e-40, 0.1, 7.7], "f4")
x = (np.arange(tiny.size).reshape(tiny.shape) % 1999 / 333).astype("f4")
yarn = {"head_dim": 256, "max_position_embeddings": 99, "rope_theta": 1e4}
yarn["rope_scaling"] = {"type": "yarn", "factor": 3}
odd = 1.7  # read before the mode changes

libc = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)
state = (ctypes.c_uint32 * 32)()
def control(flip=0):
    if sys.platform == "win32":
        return libc._controlfp(libc._controlfp(0, 0) ^ flip, 0x03000300)
    libc.fegetenv(state)
    state[WORD] ^= flip
    libc.fesetenv(state)
    return state[WORD] >> 6  # less the flags that arithmetic raises

def digests():
    rope = pickle.loads(pickle.dumps(sp.Rope.from_config(yarn)))
    results = (
        sp.add(tiny, mask=np.zeros(512, bool)), sp.add(x, x_scale=odd), rope(x), rope(tiny[:1, :1]),
        *rope.tables(reals), sp.Rope(8, base=odd).frequencies, sp.encode(reals, 8),
        sp.table(4096, 256, dtype="float64"), sp.grid((3, 9), 8, step=odd),
        sp.encode_points(reals, 6), sp.fourier(reals, [odd], phases=[odd], inputs="last"),
        sp.alibi(12, 9), sp.alibi_slopes(12, max_bias=odd),
        sp.learned.add(x, x[0]), sp.learned.resize(x[0], 512, 70), sp.analysis.wavelengths(8),
        sp.analysis.shift(x[0], 3), sp.analysis.decode(x[0]), sp.analysis.similarity(reals, 8),
    )
    return [zlib.crc32(result) for result in results]

mode = control(BITS)
# Cached bytecode would hide a constant that is read in the wrong mode.
former = sys.pycache_prefix, sys.dont_write_bytecode
sys.pycache_prefix, sys.dont_write_bytecode = "nowhere", True
import sinpe_fast as sp
sys.pycache_prefix, sys.dont_write_bytecode = former
sp._compute.machine.cores.count = lambda: 4
first = digests()
try:
    sp.table(-1, 4)
except ValueError:
    assert control() == mode
control(BITS)
print(first, digests())
"""


def run(bits, **environment):
    return run_python(f"WORD, BITS = {WORD}, {bits}\n{PROGRAM}", **environment)


@pytest.fixture(scope="module")
def expected():
    return run(0)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("mode", MODES)
def test_results_during_and_after_another_mode(expected, backend, mode):
    assert run(MODES[mode], SINPE_BACKEND=backend) == expected
