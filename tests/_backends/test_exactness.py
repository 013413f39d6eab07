"""Values against mpmath, and the rounding rule."""

import decimal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sinpe_fast as sp
from support import DTYPES, LAYOUTS, assert_same_bits, largest_error, rounded

BOUND = 5e-16


def test_float64_is_exact_out_to_the_limit(build):
    rng = np.random.default_rng(0)
    positions = [0, 1, -1, 355, 2**53, -(2**53), 2**53 - 1, 6134899525417045]
    positions += [int(rng.integers(2 ** (e - 1), 2**e)) for e in range(1, 54)]
    positions += rng.integers(2**52, 2**53, 100).tolist()
    assert largest_error(sp.encode(positions, 32, dtype="float64"), positions) < BOUND


def test_real_positions_are_exact(build):
    positions = [0.5, -0.1, 999.999, 1e-5, 1e-100, 5e-324, 2.0**51 + 0.5, np.pi]
    assert largest_error(sp.encode(positions, 32, dtype="float64"), positions) < BOUND


@given(
    position=st.integers(-(2**40), 2**40) | st.floats(-1e12, 1e12),
    dim=st.integers(1, 24),
    convention=st.fixed_dictionaries(
        {
            "base": st.floats(0.5, 1e12),
            "layout": st.sampled_from(LAYOUTS),
            "freq_shift": st.sampled_from([0, 1, 0.5, -2]),
            "odd": st.sampled_from(["natural", "zero", "round_up"]),
            "scale": st.floats(-1000, 1000),
        }
    ),
)
def test_every_convention_is_exact(position, dim, convention):
    values = sp.encode([position], dim, dtype="float64", **convention)
    assert largest_error(values, [position], **convention) < BOUND


def test_explicit_frequencies_are_taken_as_exact(build):
    frequencies = np.array([1, 0.1, -3.7, 0, 1e-200], np.float32)
    positions = [1, 10**14]
    values = sp.encode(positions, 10, frequencies=frequencies, scale=2.5, dtype="float64")
    assert largest_error(values, positions, frequencies=frequencies.tolist(), scale=2.5) < BOUND


def test_the_callers_decimal_and_numpy_settings_do_not_matter():
    with (
        decimal.localcontext(prec=3, traps=list(decimal.getcontext().traps)),
        np.errstate(all="raise"),
    ):
        values = sp.encode([2**50, 1e-90], 6, base=1234.5, dtype="float64", backend="numpy")
    assert largest_error(values, [2**50, 1e-90], base=1234.5) < BOUND


@pytest.mark.parametrize("start", [0, -70, 2**53 - 199])
def test_float64_recurrence_stays_within_its_bound(build, start):
    values = sp.table(200, 9, start=start, dtype="float64", method="recurrence")
    assert largest_error(values, range(start, start + 200)) < 1e-13


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("base", [1e4, 1e9, 1e44])  # the large ones reach every type's subnormals
def test_one_rounding_rule(build, dtype, base):
    exact = sp.table(700, 130, start=-200, base=base, dtype="float64")
    assert_same_bits(sp.table(700, 130, start=-200, base=base, dtype=dtype), rounded(exact, dtype))


@pytest.mark.parametrize("dtype", DTYPES[2:], ids=str)
def test_ties_between_half_values_round_to_even(build, dtype):
    # Each sine is a float32 on, or next to, the midpoint of two half values.
    neighbours = np.arange(0x3000, 0x3041, dtype=np.uint16).view(dtype).astype(np.float32)
    ties = (neighbours[:-1] + neighbours[1:]) / 2
    sines = np.concatenate([ties, -ties, np.nextafter(ties, 0), np.nextafter(ties, 1)])
    frequencies = np.arcsin(sines.astype(np.float64))
    row = sp.encode(1, 2 * len(sines), frequencies=frequencies, dtype=dtype)
    assert_same_bits(row[::2], sines.astype(dtype))


@pytest.mark.parametrize("method", ["direct", "recurrence"])
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_values_are_bounded_and_zeros_positive(build, dtype, method):
    frequencies = [np.pi / 2, -np.pi / 4, np.pi / 8, 0.0, -1e-310]
    values = sp.table(999, 10, start=-37, frequencies=frequencies, dtype=dtype, method=method)
    assert np.abs(values).max() == 1
    assert_same_bits(values[37], np.array([0, 1] * 5, dtype))
    assert_same_bits(values[:, 6:], np.tile(np.array([0, 1, 0, 1], dtype), (999, 1)))
    assert_same_bits(sp.encode(-0.0, 4, dtype=dtype), np.array([0, 1, 0, 1], dtype))


@pytest.mark.parametrize(
    ("position", "dim", "channels", "expected"),
    [
        (1, 5, slice(None), [0.841471, 0.540302, 0.025116, 0.999685, 0.000631]),
        (1, 3, slice(None), [0.841471, 0.540302, 0.002154]),
        (1, 1, slice(None), [0.841471]),
        (131071, 128, 2, -0.207331),
        (-3, 8, slice(2), [-0.141120, -0.989992]),
    ],
)
def test_known_values(build, position, dim, channels, expected):
    assert sp.table(1, dim, start=position)[0, channels] == pytest.approx(expected, abs=1e-6)


def test_half_precision_tells_far_neighbours_apart(build):
    column = sp.table(2, 8, start=2048, dtype="float16")[:, 0]
    assert column.tolist() == pytest.approx([-0.3131, 0.6300], abs=3e-4)
