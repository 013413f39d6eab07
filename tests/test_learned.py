"""Learned tables. tests/upstream compares `resize` with torch."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sinpe_fast as sp
from sinpe_fast._encodings import bicubic
from strategies import placements, splits
from support import (
    BUILDS,
    DTYPES,
    assert_same_bits,
    awkward_copies,
    peak_bytes,
    random_array,
    running_on,
    split_finely,
    working,
)


@given(placements(in_table=True), st.sampled_from(DTYPES), st.sampled_from(DTYPES), splits)
def test_add_gathers_and_adds(placement, dtype, weights_dtype, split):
    shape, keywords, positions, real = placement
    x, weights = random_array((*shape, 19), dtype), random_array((101, 19), weights_dtype, 1)
    kind = working(dtype)
    scaled = x.astype(kind) * kind(1.7)
    total = scaled + weights[positions.astype(int)].astype(kind)
    expected = np.where(real[..., None], total, scaled).astype(dtype)
    for build in BUILDS:
        with running_on(build), split_finely(*split):
            assert_same_bits(sp.learned.add(x, weights, x_scale=1.7, **keywords), expected)


def test_weights_of_any_layout_or_inside_out(build):
    x, weights = random_array((9, 19)), random_array((9, 19), seed=1)
    for copy in (weights[None], *awkward_copies(weights)):
        assert_same_bits(sp.learned.add(x, copy), x + weights)
    expected = x + x[::-1]
    with split_finely(1, 100):
        assert_same_bits(sp.learned.add(x, x[::-1], out=x), expected)


@pytest.mark.parametrize("dim", [40, 48])  # staged, and in registers
def test_a_nan_weight_stays_nan_in_bfloat16(build, dim):
    weights = np.full((1, dim), 0x7FFFFFFF, np.uint32).view(np.float32)
    assert np.isnan(sp.learned.add(np.zeros((1, dim), DTYPES[3]), weights).astype("f4")).all()


def test_pads_need_no_row():
    x, weights = np.zeros((4, 1)), np.array([[1.0], [2.0]])
    assert sp.learned.add(x, weights, mask=[0, 1, 1, 0]).ravel().tolist() == [0, 1, 2, 0]
    result = sp.learned.add(x, weights, mask=[0, 1, 1, 0], positions=[-1, 1, 0, 9])
    assert result.ravel().tolist() == [0, 2, 1, 0]


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"start": 3}, ValueError, "is 5; learned tables cannot extrapolate"),
        ({"start": -1}, ValueError, "cannot extrapolate"),
        ({"positions": [0, -1, 2]}, ValueError, r"positions\[1\] is -1; learned tables cannot"),
        ({"positions": [0, 5, 2]}, ValueError, "holds positions 0 to 4"),
        ({"start": [0, 3]}, ValueError, "cannot extrapolate"),
        ({"positions": [0, 0.5, 2]}, TypeError, "must be integers"),
        ({"weights": np.ones((5, 3))}, ValueError, "width 4"),
        ({"weights": np.ones((0, 4))}, ValueError, "at least one row"),
        ({"weights": np.ones(4)}, ValueError, "weights has shape"),
        ({"weights": np.ones((5, 4), int)}, TypeError, "weights has dtype"),
    ],
)
def test_bad_add(keywords, error, message):
    x = np.ones((2, 3, 4))
    with pytest.raises(error, match=message):
        sp.learned.add(x, **({"weights": np.ones((5, 4))} | keywords), out=x)
    assert (x == 1).all()


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_resize_keeps_the_prefix_and_a_same_size_grid(dtype):
    weights = random_array((1, 2 + 12, 5), dtype)
    assert_same_bits(sp.learned.resize(weights, (3, 4), (3, 4), prefix=2), weights)
    larger = sp.learned.resize(weights, (3, 4), (5, 6), prefix=2)
    assert larger.shape == (1, 32, 5)
    assert_same_bits(larger[:, :2], weights[:, :2])


def test_resize_with_antialiasing_reproduces_a_ramp():
    result = sp.learned.resize(np.arange(20.0)[:, None], 20, 40, antialias=True)
    assert result[4:-4, 0] == pytest.approx(np.arange(4, 36) / 2 - 0.25)


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        (((3, 3), (2, 2)), "has 12 rows.*needs 9"),
        (((3, 4), 5), "one axis, or two"),
        ((12, 0), "at least 1"),
    ],
)
def test_bad_resize(shapes, message):
    with pytest.raises(ValueError, match=message):
        sp.learned.resize(np.ones((12, 2)), *shapes)


@pytest.mark.parametrize("antialias", [False, True])
@pytest.mark.parametrize(
    ("old", "new", "dim"),
    [
        ((1, 10000), (10000, 1), 16),
        ((10000, 1), (1, 10000), 16),
        ((14, 14), (64, 64), 768),
        (512, 2**20, 1),
    ],
)
def test_resize_takes_little_more_memory_than_its_result(old, new, dim, antialias):
    weights = np.ones((np.prod(old), dim), np.float32)
    out = np.empty((np.prod(new), dim), np.float32)
    call = lambda: sp.learned.resize(weights, old, new, antialias=antialias, out=out)  # noqa: E731
    assert peak_bytes(call) < 8 << 20
    np.testing.assert_allclose(out, 1, rtol=1e-6)


def test_resize_gives_the_same_bits_in_any_tiles_and_in_place(monkeypatch):
    weights = random_array((1 + 6 * 9, 3), np.float64)
    expected = sp.learned.resize(weights, (6, 9), (9, 6), prefix=1)
    monkeypatch.setattr(bicubic, "_TILE_VALUES", 7)
    assert_same_bits(sp.learned.resize(weights, (6, 9), (9, 6), prefix=1, out=weights), expected)
