"""Tables: every backend, method and thread count, beside naive NumPy and the floor."""

import itertools
import random

import numpy as np
import pytest

import sinpe_fast as sp
from cases import (
    LARGE_TABLES,
    TABLES,
    THREADS,
    VARIED_TABLES,
    fill,
    fill_on_all_threads,
    last_rows,
    name,
    timesteps,
)
from sinpe_fast._cli.naive import naive_table
from support import ISAS, running_on

each_table = pytest.mark.parametrize("shape", TABLES, ids=name)


@each_table
@pytest.mark.parametrize(
    "label", ["auto", "one thread", "fill", "fill, all threads", "naive NumPy"]
)
def test_table(measure, shape, label):
    length, dim = shape
    call = {
        "auto": lambda: sp.table(length, dim),
        "one thread": lambda: sp.table(length, dim, threads=1),
        "fill": lambda: fill(shape),
        "fill, all threads": lambda: fill_on_all_threads(shape),
        "naive NumPy": lambda: naive_table(length, dim),
    }[label]
    measure(f"table {name(shape)}", label, call, None if "fill" in label else last_rows(*shape))


@each_table
@pytest.mark.parametrize("method", ["direct", "recurrence"])
@pytest.mark.parametrize(
    ("backend", "threads"),  # the dispatcher never gives NumPy a second thread
    [*itertools.product(["cython", "numba"], sorted({1, THREADS})), ("numpy", 1)],
)
@pytest.mark.usefixtures("forced_threads")
def test_forced(measure, shape, backend, method, threads):
    length, dim = shape
    measure(
        f"table {name(shape)}",
        f"{backend} {method} t{threads}",
        lambda: sp.table(length, dim, backend=backend, method=method, threads=threads),
        last_rows(*shape),
    )


@each_table
@pytest.mark.parametrize("threads", [1, 2])
def test_numpy_threads(measure, shape, threads):
    """As a user gets them: `threads` is a limit, which `test_forced` overrides."""
    options = {"backend": "numpy", "threads": threads}
    measure(
        f"table {name(shape)}", f"numpy, threads={threads}", lambda: sp.table(*shape, **options)
    )


@pytest.mark.parametrize("label", ["table", "fill"])
def test_a_cached_table_without_avx512(measure, label):
    calls = {"table": lambda: sp.table(512, 512, threads=1), "fill": lambda: fill((512, 512))}
    with running_on(f"cython-{ISAS[:2][-1]}"):
        measure("one thread on AVX2, 512x512", label, calls[label])


@pytest.mark.parametrize("backend", ["cython", "numba"])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("call", ["table", "encode"])
def test_rows_and_columns(measure, backend, order, call):
    """`encode` takes real positions, which form no run."""
    out, positions = np.ones((2048, 512), np.float32, order), timesteps(2048)
    options = {"out": out, "backend": backend, "threads": 1}
    calls = {
        "table": lambda: sp.table(2048, 512, **options),
        "encode": lambda: sp.encode(positions, 512, **options),
    }
    measure(f"one thread, {call} 2048x512", f"{backend}, order {order}", calls[call])


@pytest.mark.parametrize("shape", LARGE_TABLES, ids=name)
def test_into_out(measure, shape):
    out = fill(shape)
    call = lambda: sp.table(*shape, out=out)  # noqa: E731
    measure(f"table {name(shape)}", "into out", call, last_rows(*shape))


@pytest.mark.parametrize("shape", LARGE_TABLES, ids=name)
def test_first_table(measure_first, shape):
    setup = f"import sinpe_fast as sp; sp.table(8, {shape[1]})"
    measure_first(f"table {name(shape)}", "first call", setup, f"result = sp.table{shape}")


def packed(length):
    lengths = np.random.default_rng(0).integers(10, 300, length)
    return sp.positions_from_lengths(lengths)[:length]


VARIANTS = {
    "plain": {},
    "sin_cos": {"layout": "sin_cos"},
    "cos_sin": {"layout": "cos_sin"},
    "base 500,000": {"base": 5e5},
    "start 10^12": {"start": 10**12},
    "float16": {"dtype": "float16"},
    "bfloat16": {"dtype": "bfloat16"},
    "float64": {"dtype": "float64"},
    "one thread": {"threads": 1},
}


@pytest.mark.parametrize("shape", VARIED_TABLES, ids=name)
@pytest.mark.parametrize("label", [*VARIANTS, "width 4096", "width 64", "odd width", "packed"])
def test_variants(measure, shape, label):
    """Each makes about as many values as the plain table; none may fall off a cliff."""
    length, dim = shape
    width = {"width 4096": 4096, "width 64": 64, "odd width": dim - 1}.get(label, dim)
    rows, options, positions = length * dim // width, VARIANTS.get(label, {}), packed(length)
    calls = {"packed": lambda: sp.encode(positions, dim)}
    call = calls.get(label, lambda: sp.table(rows, width, **options))
    measure(f"variants {name(shape)}", label, call)


@pytest.mark.parametrize("shape", VARIED_TABLES, ids=name)
@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_half_types_without_avx512(measure, shape, dtype):
    with running_on(f"cython-{ISAS[:2][-1]}"):
        measure(f"avx2 {name(shape)}", dtype, lambda: sp.table(*shape, dtype=dtype))


_random = random.Random(0)  # shared, so that no pass repeats the bases of another


@pytest.mark.parametrize("width", [128, 4096])
def test_a_new_base(measure, width):
    """Each base is unrelated to the last, so that nothing kept from that one can serve it."""
    sp.table(1, 2)  # as in any decoding loop, the kernels are in use
    measure(f"base {width}", "auto", lambda: sp.Rope(width, base=10 ** _random.uniform(2, 9)))


def test_start_up(measure_first, monkeypatch, tmp_path):
    # An installed package has its bytecode cached; the warm-up call sees to that here.
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    monkeypatch.setenv("PYTHONPYCACHEPREFIX", str(tmp_path))
    statement = "import sinpe_fast; sinpe_fast.table(128, 64)"
    measure_first("start-up", "auto", "import numpy", statement)
