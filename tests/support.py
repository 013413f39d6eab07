"""Oracles and helpers that many tests share."""

import contextlib
import itertools
import operator
import os
import re
import subprocess
import sys
import textwrap
import tracemalloc
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import ml_dtypes
import mpmath
import numpy as np

import sinpe_fast as sp
from sinpe_fast import _caches
from sinpe_fast._backends import registry
from sinpe_fast._backends.native import baseline
from sinpe_fast._compute.machine import cores, executor
from sinpe_fast._compute.planning import costs, dispatch, recipes
from sinpe_fast._compute.running.entry import Outcome

ROOT = Path(__file__).parent.parent
STORED = ROOT / "tests/stored"
DTYPES = [np.dtype(kind) for kind in (np.float32, np.float64, np.float16, ml_dtypes.bfloat16)]
BACKENDS = ["cython", "numba", "numpy"]
LAYOUTS = ["interleaved", "sin_cos", "cos_sin"]
ISAS = registry.INSTRUCTION_SETS[: baseline.cpu_level() + 1]
ORDERS = [" ".join(words) for words in itertools.permutations(["band", "wave", "axis"])]
WAVES = ["sin cos", "cos sin", "sin", "cos"]
BUILDS = [*(f"cython-{isa}" for isa in ISAS), "numba", "numpy"]


def assert_same_bits(actual, expected):
    """Compare as integers, which tells -0 from +0. Any NaN matches any other."""
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    bits = f"u{actual.itemsize}"
    with np.errstate(all="ignore"):
        both_nan = (actual != actual) & (expected != expected)
    np.testing.assert_array_equal(actual.view(bits)[~both_nan], expected.view(bits)[~both_nan])


def array(tensor):
    """Copy a tensor's values by torch's own means."""
    dtype = next(dtype for dtype in DTYPES if f"torch.{dtype.name}" == str(tensor.dtype))
    return tensor.detach().cpu().double().numpy().astype(dtype)


def rounded(values, dtype):
    """Apply the rounding rule to float64 values."""
    with np.errstate(over="ignore"):
        return values if dtype == np.float64 else values.astype(np.float32).astype(dtype)


def working(dtype):
    return np.float64 if dtype == np.float64 else np.float32


def random_array(shape, dtype=np.float32, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def true_row(
    position, dim, base=10000, layout="interleaved", freq_shift=0, odd="natural", scale=1,
    frequencies=None,
):  # fmt: skip
    """Return one encoding as mpmath numbers, straight from the formula."""
    width = {"natural": dim, "zero": dim - dim % 2, "round_up": dim + dim % 2}[odd]
    pairs = (width + 1) // 2
    with mpmath.workdps(60):
        if frequencies is None:
            span = mpmath.mpf(width) / 2 - freq_shift
            frequencies = [mpmath.mpf(base) ** (-k / span) if k else 1 for k in range(pairs)]
        angles = [mpmath.mpf(position) * mpmath.mpf(scale) * w for w in frequencies]
        sines = [mpmath.sin(angle) for angle in angles]
        cosines = [mpmath.cos(angle) for angle in angles][: dim // 2]
    if layout == "interleaved":
        row = [None] * (len(sines) + len(cosines))
        row[0::2], row[1::2] = sines, cosines
    else:
        row = sines + cosines if layout == "sin_cos" else cosines + sines
    return row + [mpmath.mpf(0)] * (dim - len(row))


def usual_fourier(
    xp, points, frequencies, phases=None, waves="sin cos", channels="band wave axis", inputs=None
):
    """Return Fourier features from the formula, one channel at a time, in any array library."""
    sizes = {"axis": points.shape[-1], "band": frequencies.shape[-1], "wave": len(waves.split())}
    columns = []
    for index in np.ndindex(*(sizes[word] for word in channels.split())):
        at = dict(zip(channels.split(), index, strict=True))
        own = at["axis"], at["band"]
        angle = points[..., at["axis"]] * frequencies[own[-frequencies.ndim :]]
        angle = angle if phases is None else angle + phases[own[-phases.ndim :]]
        columns.append(getattr(xp, waves.split()[at["wave"]])(angle))
    copies = [points[..., axis] for axis in range(sizes["axis"])]
    return xp.stack(copies * (inputs == "first") + columns + copies * (inputs == "last"), -1)


def true_fourier(points, frequencies, phases=None, **words):
    """Do as `usual_fourier` in mpmath, and round the result to float64."""
    exact = np.frompyfunc(mpmath.mpf, 1, 1)
    waves = {name: np.frompyfunc(getattr(mpmath, name), 1, 1) for name in ("sin", "cos")}
    with mpmath.workdps(60):
        given = [a if a is None else exact(np.asarray(a)) for a in (points, frequencies, phases)]
        return usual_fourier(SimpleNamespace(stack=np.stack, **waves), *given, **words).astype(
            float
        )


def largest_error(values, positions, **convention):
    errors = [0.0]
    for row, position in zip(values, positions, strict=True):
        truth = true_row(position, len(row), **convention)
        errors += [float(abs(t - float(v))) for v, t in zip(row, truth, strict=True)]
    assert np.isfinite(errors).all()
    return max(errors)


@contextlib.contextmanager
def fresh_dispatcher():
    _caches.clear()
    try:
        yield
    finally:
        _caches.clear()


@contextlib.contextmanager
def counting_python():
    """List the calls that Python makes, and so the runner does not. Each gives one outcome."""
    made = []
    with mock.patch.object(Outcome, "__iter__", lambda self: (made.append(1), iter(self[:]))[1]):
        yield made


def repeated(call):
    """Return a call's result, once the runner has taken the call over."""
    for _ in range(3):  # Python plans the call, and then keeps its rows
        call()
    with counting_python() as made:
        result = call()
    assert not made, "the runner declined"
    return result


@contextlib.contextmanager
def running_on(build):
    """Make one backend, and one build of the Cython backend, the default."""
    backend, _, isa = build.partition("-")
    with (
        mock.patch.dict(os.environ, SINPE_BACKEND=backend, SINPE_ISA=isa),
        mock.patch.dict(registry._outcomes, clear=True),
        fresh_dispatcher(),
    ):
        assert not isa or registry.probe("cython").isa == isa
        yield


@contextlib.contextmanager
def split_finely(threads, piece_bytes):
    """Spread even tiny jobs over several threads and many pieces."""
    with (
        dispatch.following(costs.always_threaded()),
        mock.patch.dict(os.environ, SINPE_NUM_THREADS=str(threads)),
        mock.patch.object(cores, "count", return_value=threads),
        mock.patch.object(executor, "PIECE_BYTES", piece_bytes),
        mock.patch.object(recipes, "_TABLE_BYTES", piece_bytes),
    ):
        yield


def awkward_copies(array):
    """Yield arrays equal to this one, each laid out in memory in its own way."""
    yield np.asfortranarray(array)
    for axis in range(array.ndim):
        yield np.flip(np.flip(array, axis).copy(), axis)
        yield np.repeat(array, 2, axis)[(slice(None),) * axis + (slice(None, None, 2),)]
    if array.dtype.kind != "V":  # bfloat16 has one byte order
        yield array.astype(array.dtype.newbyteorder())
    for offset in (1, array.itemsize):  # misaligned for the element, then only for a vector
        moved = np.ndarray(array.shape, array.dtype, np.empty(array.nbytes + offset, "u1"), offset)
        moved[...] = array
        yield moved


def read_only(array):
    view = array.view()
    view.flags.writeable = False
    return view


def run_python(code, cwd=None, **environment):
    """Run code in a new interpreter, with a time limit, and return what it printed."""
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code)],
        env=os.environ | {key: str(value) for key, value in environment.items()},
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def peak_bytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def kept_bytes(call, count):
    """Return the most memory that is still held after any of `call(1)` to `call(count)`."""
    call(0)  # this imports and loads what the others need
    tracemalloc.start()
    try:
        most = 0
        for i in range(1, count + 1):
            call(i)
            most = max(most, tracemalloc.get_traced_memory()[0])
        return most
    finally:
        tracemalloc.stop()


def public_calls():
    """Return every public function, class and method of the core, by name."""
    names = [
        *sp.__all__,
        *(f"Rope.{n}" for n in ["__call__", "axial", "from_config", "qk", "shift", "tables"]),
    ]
    names += [f"{part}.{n}" for part in ("analysis", "learned") for n in getattr(sp, part).__all__]
    found = {name: operator.attrgetter(name)(sp) for name in names}
    return {name: value for name, value in found.items() if callable(value)}


def examples_in(page, section=None):
    """Return the Python blocks of a Markdown page, or of one section, as one program."""
    text = (ROOT / page).read_text("utf-8")
    if section:
        text = text.partition(f"\n## {section}\n")[2].partition("\n## ")[0]
    blocks = re.findall(r"^```python\n(.*?)^```", text, re.M | re.S)
    assert blocks, f"{page} has no example"
    return "\n".join(blocks)


def printed_in(page):
    """Return what a Markdown page shows its examples to print."""
    blocks = re.findall(r"^```text\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.M | re.S)
    assert blocks, f"{page} shows no result"
    return "".join(blocks).strip()


def run_command(*arguments, **keywords):
    command = [sys.executable, "-m", "sinpe_fast", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **keywords)


def assert_one_line_failure(done, text):
    assert done.returncode != 0
    assert done.stderr.count("\n") == 1, done.stderr
    assert text in done.stderr


def undocumented(names, text):
    """Return the arguments that a docstring neither lists nor speaks of."""
    prose = text.partition("\nExamples\n")[0]
    pattern = r"^(\w+, )*{0}(, \w+)*$|`{0}`|``.*\b{0}\b.*``"
    return [n for n in names if n != "self" and not re.search(pattern.format(n), prose, re.M)]
