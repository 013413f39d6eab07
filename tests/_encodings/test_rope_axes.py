"""RoPE with several axes."""

import pickle

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sinpe_fast as sp
from strategies import as_points, placements, splits
from support import (
    BUILDS,
    DTYPES,
    STORED,
    assert_same_bits,
    awkward_copies,
    largest_error,
    peak_bytes,
    random_array,
    rounded,
    running_on,
    split_finely,
)


def axis_by_axis(x, points, axes, settings, **keywords):
    """Turn x by each coordinate with a plain Rope, and keep the pairs that follow it."""
    plain, result, pairs = sp.Rope(**settings), x.copy(), np.arange(len(axes))
    first = pairs if plain.pairing == "half" else 2 * pairs
    second = first + (len(axes) if plain.pairing == "half" else 1)
    for axis in set(axes):
        channels = np.r_[first[np.equal(axes, axis)], second[np.equal(axes, axis)]]
        result[..., channels] = plain(x, positions=points[..., axis], **keywords)[..., channels]
    return result


@settings(max_examples=150)
@given(
    placements(masks=False, starts=False),
    st.lists(st.integers(0, 3), min_size=1, max_size=40) | st.just([0, 1, 2] * 100),
    st.sampled_from([0, 3]),
    st.sampled_from(["half", "interleaved"]),
    st.sampled_from([1.0, 1.13]),
    st.booleans(),
    st.sampled_from(DTYPES),
    splits,
)
def test_each_pair_follows_its_axis(placement, axes, rest, pairing, gain, inverse, dtype, split):
    shape, keywords, _, _ = placement
    points, width = as_points(keywords.pop("positions"), max(axes) + 1), 2 * len(axes)
    plain = {"head_dim": width + rest, "rotary_dim": width, "pairing": pairing, "gain": gain}
    rope, x = sp.Rope(**plain, axes=axes), random_array((*shape, width + rest), dtype)
    expected = axis_by_axis(x, points, axes, plain, inverse=inverse, **keywords)
    for build in BUILDS:
        with running_on(build), split_finely(*split):
            assert_same_bits(rope(x, points=points, inverse=inverse, **keywords), expected)
            mine = x.copy()
            rope(mine, points=points, inverse=inverse, out=mine, **keywords)
            assert_same_bits(mine, expected)


def test_axial_tables_are_exact(build):
    widths, points = (4, 10, 6), [[0, 1e-310, -3], [2**53, 0.1, 10**15], [7, -(2**40), 1e6 + 0.5]]
    cos, sin = sp.Rope.axial(widths, base=500).tables(points=points, dtype="float64")
    edges = np.cumsum([0, *widths]) // 2
    for axis, coordinates in enumerate(zip(*points, strict=True)):
        pairs = slice(edges[axis], edges[axis + 1])
        block = np.hstack([cos[:, pairs], sin[:, pairs]])
        assert largest_error(block, coordinates, base=500, layout="cos_sin") < 5e-16


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_tables_round_once(build, dtype):
    """There are enough values for some to fail the shortcut's guard."""
    rope = sp.Rope(128, axes=[0, 1] * 32)
    points = np.random.default_rng(0).uniform(-1, 1, (30, 100, 2)) * [1e3, 1e9]
    exact = np.stack([sp.Rope(128).tables(points[..., a], dtype="float64") for a in (0, 1)])
    expected = np.where(np.arange(64) % 2, exact[1], exact[0])
    assert_same_bits(np.stack(rope.tables(points=points, dtype=dtype)), rounded(expected, dtype))


def test_axial_settings():
    rope = sp.Rope.axial([2, 6], base=8, pairing="interleaved", head_dim=11)
    assert (rope.axes, rope.head_dim, rope.rotary_dim) == ((0, 1, 1, 1), 11, 8)
    assert rope.frequencies.tolist() == [1, 1, 0.5, 0.25]
    assert eval(repr(rope), {"Rope": sp.Rope}) == rope
    assert sp.Rope(8).axes is None
    turned = sp.Rope.axial([2, 2])([[1.0, 1, 0, 0]], points=[[2, 3]])
    expected = [f(angle) for f in (mpmath.cos, mpmath.sin) for angle in (2, 3)]
    assert turned[0] == pytest.approx(expected, abs=1e-15)


def test_text_puts_every_axis_at_its_position():
    rope, x = sp.Rope(12, axes=[0, 0, 1, 2, 1, 2], gain=1.2), random_array((2, 3, 5, 12))
    expected = rope(x, points=np.arange(7, 12)[:, None].repeat(3, 1))
    assert_same_bits(rope(x, start=7), expected)
    assert_same_bits(rope(x, positions=range(7, 12)), expected)
    assert_same_bits(sp.Rope(12, gain=1.2)(x, start=7), expected)


def test_points_in_any_memory_layout(build):
    rope, x = sp.Rope.axial([4, 4, 8]), random_array((2, 3, 5, 16))
    for points in (random_array((2, 5, 3), np.float64), random_array((2, 3, 5, 3), np.float64)):
        for twin in awkward_copies(points):
            assert_same_bits(rope(x, points=twin), rope(x, points=points))
            assert_same_bits(rope.tables(points=twin)[1], rope.tables(points=points)[1])


def test_points_inside_out_are_read_first():
    rope, x = sp.Rope.axial([2, 2]), random_array((3000, 4), np.float64)
    expected = rope(x, points=x[::-1, :2].copy())
    with split_finely(2, 64):
        assert_same_bits(rope(x, points=x[::-1, :2], out=x), expected)


def test_working_memory_stays_flat():
    x, points = np.ones((1 << 19, 32), np.float32), np.ones((1 << 19, 2), np.int32)
    assert peak_bytes(lambda: sp.Rope.axial([16, 16])(x, points=points, out=x, threads=1)) < 4 << 20


def test_pickles():
    ropes = [sp.Rope(8, axes=[0, 2, 1, 0], gain=2), sp.Rope.axial([2, 4], base=50, head_dim=8)]
    assert pickle.loads((STORED / "ropes-2.pickle").read_bytes()) == ropes
    assert pickle.loads(pickle.dumps(ropes)) == ropes
    assert len({*ropes, sp.Rope(8, gain=2), sp.Rope(8, axes=[0, 1, 2, 0], gain=2)}) == 4
    assert sp.Rope(8).__getstate__()["format"] == 1  # so an earlier release can still read it


AXIAL = sp.Rope.axial([4, 4])
POINTS = np.ones((3, 2))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: sp.Rope(8)(x, points=POINTS, out=x), "this Rope has one axis"),
        (lambda x: sp.Rope(8).tables(points=POINTS), "this Rope has one axis"),
        (lambda x: AXIAL(x, points=POINTS, positions=[1, 2, 3]), "both positions and points"),
        (lambda x: AXIAL(x, points=POINTS, start=1, out=x), "both points and start=1"),
        (lambda x: AXIAL(x, points=POINTS.T, out=x), r"shape \(2, 3\).*2 coordinates"),
        (lambda x: AXIAL.tables(points=5), "2 coordinates"),
        (lambda x: AXIAL.tables(), "positions is None"),
        (lambda x: AXIAL(x, points=POINTS[:2]), r"needs \(3, 2\) or \(1, 3, 2\)"),
        (lambda x: AXIAL(x, points=POINTS * [1, np.nan], out=x), r"points\[0, 1\] is nan"),
        (lambda x: AXIAL(x, points=[[0, 2**53 + 1]] * 3), r"points\[0, 1\]"),
        (lambda x: sp.Rope(8, axes=[0, 1]), "each of the 4 pairs"),
        (lambda x: sp.Rope(8, axes=2), "each of the 4 pairs"),
        (lambda x: sp.Rope(4, axes=[0, -1]), "integers from 0"),
        (lambda x: sp.Rope(4, axes=[0, 10**9]), "to 65535"),
        (lambda x: sp.Rope(4, axes=[0, 0.5]), "axes must be integers"),
        (lambda x: sp.Rope.axial([4, 3]), "use even ones"),
        (lambda x: sp.Rope.axial([4, 0]), r"widths\[1\] must be at least 2"),
        (lambda x: sp.Rope.axial([]), "a width for each axis"),
        (lambda x: sp.Rope.axial({4, 6}), "has no order"),
        (lambda x: AXIAL(x, positions=np.ones((2, 1, 3))), "pass points="),
        (lambda x: sp.Rope.axial(8), "a width for each axis"),
        (lambda x: sp.Rope.axial([4, 10**12]), "past the limit"),
        (lambda x: sp.Rope.axial([4, 4], head_dim=6), "widths sum to 8"),
    ],
)
def test_bad_input(call, message):
    x = np.ones((3, 8), np.float32)
    with pytest.raises((ValueError, TypeError), match=message):
        call(x)
    assert (x == 1).all()
