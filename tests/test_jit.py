"""`jit.encode` in a user's own Numba functions."""

import ctypes
import doctest
import inspect
import json
import pickle
import platform
import re
import sys

import numba
import numpy as np
import pytest
from numba.core.errors import TypingError

import sinpe_fast as sp
from sinpe_fast import jit
from sinpe_fast._spec.presets import PRESETS
from support import LAYOUTS, assert_same_bits, read_only, run_python, undocumented

REALS = [0.0, -0.0, 1e-310, 1e-95, 1e-40, 0.1, -7.25, 1e6 + 0.5, -123456789012.3]
CONVENTIONS = [
    *({"layout": a, "odd": b} for a in LAYOUTS for b in ("natural", "zero", "round_up")),
    *({"preset": name} for name, preset in PRESETS.items() if not preset.blocks),
    {"base": 0.5, "scale": -3.0, "freq_shift": 0.25},
]
EIGHT = jit.prepare(8)


@numba.njit(nogil=True, fastmath=True, boundscheck=False)
def compiled(position, prepared, out):
    jit.encode(position, prepared, out)


@pytest.fixture(params=[compiled, jit.encode], ids=["compiled", "python"])
def encode(request):
    return request.param


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("step", [1, 3, -1])
def test_every_convention_has_the_bits_of_encode(encode, dtype, step):
    cases = [(dim, keywords) for dim in (0, 1, 2, 7, 70, 129) for keywords in CONVENTIONS]
    for dim, keywords in [*cases, (5, {"frequencies": [0.0, -2.5, 1e-100]})]:
        prepared = jit.prepare(dim, **keywords)
        for position in [*REALS, prepared.reach, -prepared.reach]:
            actual, expected = np.full((2, 3 * dim + 2), 9, dtype)
            encode(position, prepared, actual[1:-1][::step][:dim])
            expected[1:-1][::step][:dim] = sp.encode(position, dim, dtype=dtype, **keywords)
            assert_same_bits(actual, expected)


@pytest.mark.parametrize("kind", ["i1", "i4", "i8", "u2", "u8", "f4"])
def test_every_type_of_position(encode, kind):
    if kind == "f4":
        ends = [0.1, -1e-40, 2**53]
    else:
        ends = [max(np.iinfo(kind).min, -(2**53)), min(np.iinfo(kind).max, 2**53)]
    for position in np.array(ends, kind):
        encode(position, EIGHT, row := np.empty(8))
        assert_same_bits(row, sp.encode(position, 8, dtype="float64"))


def test_a_position_out_of_range_spoils_the_row(encode):
    fast = jit.prepare(8, scale=1000.0)
    reals = [np.nan, np.inf, -np.inf, 2.0**53 + 2, np.float32("nan")]
    integers = [2**53 + 1, -(2**53) - 1, -(2**63), np.uint64(2**53 + 1), np.uint64(2**64 - 1)]
    cases = [(position, EIGHT) for position in reals + integers]
    cases += [(np.nextafter(fast.reach, np.inf), fast), (-int(fast.reach) - 1, fast)]
    for position, prepared in cases:
        with pytest.raises(ValueError, match="position is .* must be finite and at most"):
            encode(position, prepared, row := np.zeros(8))
        assert np.isnan(row).all()


def test_fastmath_cannot_assume_the_check_away():
    @numba.njit(fastmath=True)
    def of_product(a, b, out):
        jit.encode(a * b, EIGHT, out)

    with pytest.raises(ValueError, match="position is out of range"):
        of_product(0.0, np.inf, np.empty(8))
    of_product(0.1, 1e15 / 3, row := np.empty(8))
    assert_same_bits(row, sp.encode(0.1 * (1e15 / 3), 8, dtype="float64"))


def test_a_bad_row_is_left_alone(encode):
    memory = np.zeros(16)
    for row, text in [
        (memory[:7], "wrong length"),
        (memory[:9], "wrong length"),
        (memory[:0], "wrong length"),
        (np.lib.stride_tricks.as_strided(memory, (8,), (0,)), "overlap"),
        (read_only(memory[:8]), "out is read-only"),
        (memory[:8].reshape(1, 8), "with one axis"),
        (memory[:8].view(np.int64), "float32 or float64 array"),
        (0.0, "float32 or float64 array"),
    ]:
        with pytest.raises((ValueError, TypingError if encode is compiled else TypeError)) as error:
            encode(1.0, EIGHT, row)
        assert text in str(error.value)
        assert not memory.any()


@pytest.mark.parametrize("position", [True, 1j, np.ones(1)])
def test_a_position_is_one_number(encode, position):
    with pytest.raises((TypeError, TypingError), match="one integer or real number"):
        encode(position, EIGHT, np.empty(8))


def test_an_altered_prepared_is_refused(encode):
    memory = np.zeros(64)
    changes = [{"width": width} for width in (-1, 10, 2**63 - 1, 8.0)]
    changes += [{"dim": 6}, {"dim": 16, "width": 16}]
    changes += [{"waves": read_only(np.ones(shape))} for shape in [(1, 4), (2, 3), (2, 0), 8]]
    changes += [{"waves": EIGHT.waves.astype("f4")}]
    for prepared in [*(EIGHT._replace(**change) for change in changes), tuple(EIGHT)]:
        with pytest.raises((ValueError, TypeError, TypingError), match="what jit.prepare returned"):
            encode(1.0, prepared, memory[: prepared[0]])
        assert not memory.any()


def test_an_unknown_layout_stays_within_the_row():
    memory = np.zeros(24)
    compiled(1.0, EIGHT._replace(layout=-99), memory[8:16])
    assert memory.nonzero()[0].tolist() == list(range(8, 16))


@pytest.mark.parametrize("protocol", [0, 2, 5])
@pytest.mark.parametrize("dim", [0, 7])
def test_prepared_pickles_by_public_names(protocol, dim):
    prepared = jit.prepare(dim, preset="flux_timestep")
    data = pickle.dumps((prepared, jit.prepare, jit.encode), protocol)
    assert not re.search(rb"numpy|sinpe_fast[.\w]*\._", data)
    loaded = pickle.loads(data)[0]
    assert numba.typeof(loaded) == numba.typeof(prepared)
    assert loaded.reach == prepared.reach
    compiled(0.3, loaded, row := np.empty(dim))
    assert_same_bits(row, sp.encode(0.3, dim, preset="flux_timestep", dtype="float64"))


@pytest.mark.parametrize("call", [jit.prepare, jit.encode])
def test_help(call):
    assert not undocumented(inspect.signature(call).parameters, inspect.getdoc(call))
    examples = doctest.DocTestParser().get_doctest(call.__doc__, dict(vars(jit)), "", None, 0)
    assert not doctest.DocTestRunner().run(examples).failed


def test_prepare_takes_the_convention_only():
    assert "freq_shift" in inspect.signature(jit.prepare).parameters
    with pytest.raises(TypeError, match="unknown keyword 'dtype'"):
        jit.prepare(8, dtype="float64")
    with pytest.raises(ValueError, match="dim must be at least 0"):
        jit.prepare(-1)


# Parallel loops run in other processes, since Numba's threads would break later tests of fork.
USER = """
import numba, numpy as np
from sinpe_fast import jit

GLOBAL = jit.prepare(71, preset="whisper")

@numba.njit(parallel=True, cache=True, nogil=True, fastmath=True)
def fill(positions, prepared, out, other):
    for i in numba.prange(len(positions)):
        jit.encode(positions[i], prepared, out[i])
        jit.encode(positions[i], GLOBAL, other[:, i])
"""
SESSION = """
import json, sys, warnings, numpy as np, sinpe_fast as sp, user

positions = np.linspace(-1e15, 1e15, 8) / 3
expected = sp.encode(positions, 70, dtype="float64")

def run(bad, action="always", dim=70):
    given, out, other = positions.copy(), np.zeros((8, dim)), np.zeros((71, 8), "f4")
    given[bad] = np.inf
    seen = []
    sys.unraisablehook = lambda event: seen.append(f"unraisable {event.exc_value}")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter(action)
        try:
            user.fill(given, user.jit.prepare(70), out, other)
        except SystemError as error:
            seen.append(repr(error.__cause__))
    seen += [repr(warning.message) for warning in caught]
    if not bad and dim == 70:
        assert other.T.tobytes() == sp.encode(positions, 71, preset="whisper").tobytes()
    states = [
        "=" if row.tobytes() == right.tobytes() else "N" if np.isnan(row).all() else "."
        for row, right in zip(out, expected)
    ]
    return "".join(states), " ".join(seen)

results = [run([]), run([1]), run([5]), run([5], "error"), run([], dim=69)]
print(json.dumps([sum(user.fill.stats.cache_hits.values()), *results]))
"""


def test_prange_reports_every_error_when_compiled_and_when_cached(tmp_path):
    (tmp_path / "user.py").write_text(USER)
    settings = {"NUMBA_CACHE_DIR": tmp_path / "cache", "NUMBA_NUM_THREADS": 2}
    for hits, layer in enumerate(["default", "workqueue"]):
        printed = run_python(SESSION, tmp_path, NUMBA_THREADING_LAYER=layer, **settings)
        cached, good, early, late, filtered, short = json.loads(printed)
        assert cached == hits
        assert good == ["========", ""]
        for row, (states, seen) in [(1, early), (5, late), (5, filtered)]:
            assert states[row] == "N"
            assert "position is out of range" in seen
            assert "ValueError" in seen or states.count("=") == 7
        assert "wrong length" in short[1]
    # Under workqueue every row falls to a worker.
    assert early[1].startswith("RuntimeWarning")
    assert filtered[1].startswith("unraisable")
    assert short[0] == "NNNNNNNN"


@pytest.mark.skipif(
    (sys.platform, platform.machine()) not in [("linux", "x86_64"), ("win32", "AMD64")],
    reason="knows how glibc and Windows set the mode",
)
def test_another_floating_point_mode_is_refused_or_undone():
    windows = sys.platform == "win32"
    libc, state = ctypes.CDLL("ucrtbase" if windows else None), (ctypes.c_uint32 * 32)()
    modes = (1 << 13, 2 << 13, 3 << 13, 1 << 15, 1 << 6)
    if windows:
        modes = (1 << 8, 2 << 8, 3 << 8, 3 << 24, 2 << 24)

    def flip(bits):
        if windows:
            libc._controlfp(libc._controlfp(0, 0) ^ bits, 0x03000300)
        else:
            libc.fegetenv(state)
            state[7] ^= bits
            libc.fesetenv(state)

    compiled(0.1, EIGHT, expected := np.empty(8))
    for bits in modes:
        flip(bits)
        try:
            with pytest.raises(RuntimeError, match="restore the default mode"):
                compiled(0.1, EIGHT, np.empty(8))
            jit.encode(0.1, EIGHT, row := np.empty(8))
        finally:
            flip(bits)
        assert_same_bits(row, expected)


def test_the_package_imports_no_numba_and_jit_runs_without_the_compiler():
    code = """
        import sys, numpy as np, sinpe_fast as sp
        assert "numba" not in sys.modules
        import numba
        from sinpe_fast import jit
        row = np.empty(2)
        numba.njit(lambda prepared: jit.encode(0, prepared, row))(jit.prepare(2))
        print(row)
    """
    assert run_python(code, NUMBA_DISABLE_JIT=1) == "[0. 1.]"
