"""A value depends on its position, convention and dtype alone."""

import functools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sinpe_fast as sp
from sinpe_fast._compute.planning import dispatch
from strategies import splits
from support import (
    BUILDS,
    DTYPES,
    LAYOUTS,
    assert_same_bits,
    awkward_copies,
    random_array,
    read_only,
    rounded,
    running_on,
    split_finely,
)

conventions = st.fixed_dictionaries(
    {
        "dtype": st.sampled_from(DTYPES),
        "layout": st.sampled_from(LAYOUTS),
        "odd": st.sampled_from(["natural", "zero", "round_up"]),
        "base": st.sampled_from([1e4, 5e5, 2.0, 1e60]),
    }
)
dims = st.integers(0, 70) | st.sampled_from([127, 512, 515, 1030])
starts = st.integers(-200, 200) | st.integers(-(2**53), 2**53 - 300)


def one_by_one(positions, dim, **options):
    """Encode on NumPy with a position between any two, so that no run forms."""
    spaced = np.full(2 * len(positions), 0.5)
    spaced[::2] = positions
    return sp.encode(spaced, dim, backend="numpy", **options)[::2]


@settings(max_examples=150)
@given(st.integers(0, 300), dims, starts, conventions, splits)
def test_tables_agree(length, dim, start, options, split):
    expected = one_by_one(np.arange(start, start + length), dim, **options)
    methods = ["auto", "direct"] + ["recurrence"] * (options["dtype"] != np.float64)
    for build in BUILDS:
        with running_on(build), split_finely(*split):
            for method in methods:
                actual = sp.table(length, dim, start=start, method=method, **options)
                assert_same_bits(actual, expected)


@given(
    st.lists(st.tuples(starts | st.floats(-1e6, 1e6), st.integers(1, 90)), min_size=1, max_size=6),
    dims,
    conventions,
    splits,
)
def test_packed_positions_agree(runs, dim, options, split):
    positions = np.concatenate([start + np.arange(length) for start, length in runs])
    expected = one_by_one(positions, dim, **options)
    for build in BUILDS:
        with running_on(build), split_finely(*split):
            assert_same_bits(sp.encode(positions, dim, **options), expected)


def test_near_runs_are_not_taken_for_runs(build):
    positions = np.tile([2.0**53 - 1, 2.0**53, 2.0**53, -1, 1e-20, 0.1, 1.1, 2.1, 5, 5, 4], 999)
    assert_same_bits(sp.encode(positions, 64), one_by_one(positions, 64))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("row", [58, 59, 60, 61, 63])
@pytest.mark.parametrize(
    ("inverse", "size"), [(np.arcsin, 1), (np.arccos, 1), (np.arcsin, 1e-6), (np.arcsin, 1e-30)]
)
def test_the_recurrence_would_be_wrong_without_its_guard(build, layout, row, inverse, size):
    # Every seventh pair has a value in this row that falls halfway between two float32s.
    below = (size * np.linspace(0.1, 0.9, 300)).astype(np.float32)
    targets = below + np.where(np.arange(300) % 7, 0.25, 0.5) * np.spacing(below)
    options = {"frequencies": inverse(targets) / row, "layout": layout}
    direct = sp.table(64, 600, method="direct", **options)
    # In float64 the recurrence takes the same steps, unguarded.
    unguarded = sp.table(64, 600, method="recurrence", dtype="float64", **options)
    assert (unguarded.astype(np.float32) != direct).any()
    assert_same_bits(sp.table(64, 600, method="recurrence", **options), direct)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("turns", [0, 0.25, -0.5, 3.75, 2**27, 2**29])
@pytest.mark.parametrize("dim", [34, 66])
def test_scattered_positions_on_rounding_boundaries(build, layout, turns, dim):
    # At each position, the first pair has a value about halfway between two float32s.
    below = np.geomspace(1e-42, 0.99, 3000).astype(np.float32)
    angles = np.arcsin(below + 0.5 * np.spacing(below).astype(np.float64))
    positions = np.concatenate([angles, np.arccos(np.sin(angles)), [0]]) + 2 * np.pi * turns
    exact = sp.encode(positions, dim, layout=layout, dtype="float64")
    assert_same_bits(sp.encode(positions, dim, layout=layout), exact.astype(np.float32))


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("every", [1, 40])
def test_harmonics_on_rounding_boundaries(build, order, every):
    # In many rows of a patch or in a few, the ninth sine is about halfway between two float32s.
    below = np.linspace(0.001, 0.9, 8000).astype(np.float32)
    targets = below + np.where(np.arange(8000) % every, 0.25, 0.5) * np.spacing(below)
    values, out = np.arcsin(targets) / (18 * np.pi), np.empty((8000, 20), np.float32, order)
    exact = sp.periodic(values, 1, harmonics=10, dtype="float64")
    assert_same_bits(sp.periodic(values, 1, harmonics=10, out=out), exact.astype(np.float32))


def test_millions_of_scattered_values_agree(build):
    rng = np.random.default_rng(0)
    positions = rng.uniform(-1, 1, 20000) * 2.0 ** rng.integers(-10, 33, 20000)
    exact = sp.encode(positions, 600, dtype="float64", backend="cython")
    assert np.array_equal(sp.encode(positions, 600), exact.astype(np.float32))


def test_millions_of_values_agree(build):
    direct = sp.table(16384, 1024, start=10**6, method="direct", backend="cython")
    assert np.array_equal(sp.table(16384, 1024, start=10**6, method="recurrence"), direct)


def test_offset_rows_equal_the_full_table(build):
    assert_same_bits(sp.table(3, 16, start=2), sp.table(5, 16)[2:])


def test_very_wide_rows(build):
    assert_same_bits(sp.table(9, 20001, method="recurrence"), one_by_one(range(9), 20001))


@pytest.mark.parametrize("dtype", [*"bBhHiIlLefdg", DTYPES[3], object], ids=str)
def test_positions_of_any_dtype(dtype):
    assert_same_bits(sp.encode(np.arange(100).astype(dtype), 6), sp.table(100, 6))


@pytest.mark.parametrize("shape", [(), (0,), (3, 0, 2), (7,), (2, 3, 5), (3, 3000)])
def test_positions_of_any_shape_and_layout(build, shape):
    positions = np.arange(np.prod(shape, dtype=int), dtype=np.float64).reshape(shape)
    expected = sp.table(positions.size, 6).reshape(*shape, 6)
    for copy in (read_only(positions), *(awkward_copies(positions) if shape else [0, np.int8(0)])):
        assert_same_bits(sp.encode(copy, 6), expected)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("shape", [(1,), (70,), (3, 4, 9)])
@pytest.mark.parametrize("odd", ["natural", "zero"])
def test_out_of_any_layout(build, dtype, shape, odd):
    positions = np.arange(np.prod(shape)).reshape(shape)
    expected = sp.encode(positions, 37, dtype=dtype, odd=odd)
    for out in awkward_copies(np.full_like(expected, 7)):
        with split_finely(2, 1000):
            assert sp.encode(positions, 37, dtype=dtype, odd=odd, out=out) is out
        assert_same_bits(out.astype(dtype), expected)


def test_a_strided_out_leaves_its_neighbours_alone(build):
    canvas = np.full((72, 40), 7, np.float32)
    sp.table(70, 37, out=canvas[1:-1, 1:-2])
    assert_same_bits(canvas, np.pad(sp.table(70, 37), ((1, 1), (1, 2)), constant_values=7))
    sp.encode(3, 20, out=canvas[0, ::2])
    assert_same_bits(canvas[0, ::2], sp.encode(3, 20))


def test_positions_may_live_inside_out(build):
    out = np.arange(600.0).reshape(100, 6)
    expected = sp.encode(out[::-1, 0].copy(), 6, dtype="float64")
    with split_finely(2, 100):
        assert_same_bits(sp.encode(out[::-1, 0], 6, dtype="float64", out=out), expected)


def test_results_belong_to_the_caller():
    first = sp.table(4, 4)
    kept = first.copy()
    first[:] = 0
    assert_same_bits(sp.table(4, 4), kept)


def test_a_changed_frequency_array_is_read_again():
    frequencies = np.array([1.0])
    sp.table(2, 2, frequencies=frequencies)
    frequencies *= 2
    assert_same_bits(sp.table(2, 2, frequencies=frequencies), sp.encode([0, 2], 2))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_narrow_width(build, layout):
    rng = np.random.default_rng(0)
    lone = np.r_[rng.uniform(-1e4, 1e4, 600), rng.integers(0, 24, 99), 1e-310, 2.0**53, 1e12]
    positions = np.r_[np.arange(-300.0, 333), lone]
    for dim in range(1, 67):
        exact = sp.encode(positions, dim, dtype="float64", layout=layout, backend="numpy")
        for dtype in DTYPES:
            expected, canvas = rounded(exact, dtype), np.full((len(exact), dim + 2), 7, dtype)
            sp.encode(positions, dim, dtype=dtype, layout=layout, out=canvas[:, 1:-1])
            assert_same_bits(canvas[:, 1:-1], expected)
            assert (canvas[:, [0, -1]] == 7).all()
            assert_same_bits(sp.encode(positions, dim, dtype=dtype, layout=layout), expected)
            table = sp.table(633, dim, start=-300, dtype=dtype, layout=layout)
            assert_same_bits(table, expected[:633])


@pytest.mark.parametrize(("inverse", "size"), [(np.arcsin, 1), (np.arccos, 1), (np.arcsin, 1e-9)])
def test_narrow_runs_on_rounding_boundaries(build, inverse, size):
    # At position 77, each pair has a value about halfway between two float32s.
    below = (size * np.linspace(0.1, 0.9, 1500)).astype(np.float32)
    for targets in (below + 0.5 * np.spacing(below).astype(np.float64)).reshape(-1, 15):
        options = {"frequencies": inverse(targets) / 77}
        exact = sp.table(100, 30, dtype="float64", **options)
        assert_same_bits(sp.table(100, 30, **options), exact.astype(np.float32))


@pytest.mark.parametrize("frequency", [-(2.0**53) / 20.5, 2.0**53 / 20.5, -(2.0**29)])
def test_narrow_runs_at_the_largest_frequencies(build, frequency):
    positions, options = np.tile(np.arange(-20, 21), 9), {"frequencies": [frequency]}
    assert_same_bits(sp.encode(positions, 2, **options), one_by_one(positions, 2, **options))


@pytest.mark.parametrize("dim", [2, 7, 34])
def test_millions_of_narrow_values_agree(build, dim):
    rows = 4_000_000 // dim
    for positions in (np.arange(rows) - 9999, np.random.default_rng(0).uniform(-1e6, 1e6, rows)):
        exact = sp.encode(positions, dim, dtype="float64", backend="cython")
        assert np.array_equal(sp.encode(positions, dim), exact.astype(np.float32))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("dim", [2, 6, 32, 100, 544])
@pytest.mark.parametrize("offset", [0, 1, 8])
def test_streaming_stores_change_no_bit(build, monkeypatch, dtype, dim, offset):
    x, rope = random_array((2, 301, dim), dtype), sp.Rope(dim)
    calls = [functools.partial(sp.add, x, mask=x[..., 0] > -2), functools.partial(rope, x)]
    positions = np.r_[np.arange(500), np.arange(102) / 3].reshape(2, 301)
    calls += [functools.partial(sp.encode, positions, dim, dtype=dtype, layout=k) for k in LAYOUTS]
    expected = [call() for call in calls]
    memory = np.full(x.size + 200, 7, dtype)
    first = -memory.ctypes.data % 64 // memory.itemsize + offset
    out = memory[first : first + x.size].reshape(x.shape)
    monkeypatch.setattr(dispatch, "STREAM_BYTES", 1)
    with split_finely(2, 50_000):
        for call, result in zip(calls, expected, strict=True):
            assert_same_bits(call(out=out), result)
    assert (np.r_[memory[:first], memory[first + x.size :]] == 7).all()
