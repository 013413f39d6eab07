"""What attention needs of RoPE: q and k at once, and a cache that moves."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sinpe_fast as sp
from sinpe_fast._backends import numpy as numpy_kernels
from strategies import as_points, placements, splits
from support import (
    BUILDS,
    DTYPES,
    assert_same_bits,
    fresh_dispatcher,
    random_array,
    running_on,
    split_finely,
)

ROPE = sp.Rope(10, rotary_dim=8, gain=1.25, axes=[0, 1, 1, 0])
dtypes = st.sampled_from(DTYPES)


@settings(max_examples=200)
@given(placements(masks=False), st.booleans(), dtypes, dtypes, st.integers(0, 3), splits)
def test_qk_has_the_bits_of_two_calls(placement, by_points, q_dtype, k_dtype, heads, split):
    shape, keywords, _, _ = placement
    axis, k_shape = keywords["axis"] % (len(shape) + 1), list(shape)
    if len(shape) > 2 and np.ndim(keywords.get("positions")) < 3:
        k_shape[[a for a in range(len(shape)) if a != axis][-1]] = heads
    positions = keywords.get("positions")
    looks_like_ids = np.ndim(positions) >= 3 and len(positions) == 2  # refused as positions
    if positions is not None and (by_points or looks_like_ids):
        keywords["points"] = as_points(keywords.pop("positions"), 2)
    q, k = random_array((*shape, 10), q_dtype), random_array((*k_shape, 10), k_dtype, seed=1)
    expected = ROPE(q, **keywords), ROPE(k, **keywords)
    for build in BUILDS:
        with running_on(build), split_finely(*split):
            mine = q.copy(), k.copy()
            written = ROPE.qk(*mine, out=mine, **keywords)
            assert list(map(id, written)) == list(map(id, mine))
            for pair in (ROPE.qk(q, k, **keywords), mine):
                assert_same_bits(pair[0], expected[0])
                assert_same_bits(pair[1], expected[1])


@pytest.mark.parametrize("length", [1, 300, 30_000])
def test_qk_computes_each_row_of_the_table_once(length):
    q, k, rope = np.ones((1, 2, length, 64)), np.ones((1, 1, length, 64)), sp.Rope(64)
    with fresh_dispatcher(), mock.patch.object(numpy_kernels, "direct") as direct:
        direct.side_effect = lambda out, *_: out.fill(0)
        rope.qk(q, k, backend="numpy")
    assert sum(len(call.args[0]) for call in direct.call_args_list) == length


def test_one_key_head_may_lack_its_axis():
    q, k = random_array((2, 4, 5, 10)), random_array((2, 5, 10))
    assert_same_bits(ROPE.qk(q, k, start=[3, 9])[1], ROPE(k, start=[3, 9]))


def test_qk_in_place_in_a_fused_projection():
    fused = random_array((2, 7, 6, 10))
    q, k, expected = fused[:, :, :4], fused[:, :, 4:5], fused.copy()
    expected[:, :, :5] = ROPE(fused[:, :, :5], axis=1)
    ROPE.qk(q, k, axis=1, out=(q, k))
    assert_same_bits(fused, expected)


def test_qk_into_each_others_memory():
    q, k = random_array((2, 2, 5, 10))
    expected = ROPE(q), ROPE(k)
    ROPE.qk(q, k, out=(k, q))
    assert_same_bits(np.stack([k, q]), np.stack(expected))


def test_a_shifted_cache_keeps_its_size(build):
    keys = random_array((2, 3, 9, 10), np.float64)
    moved = ROPE.shift(ROPE(keys, start=100), -40)
    np.testing.assert_allclose(moved, ROPE(keys, start=60), rtol=0, atol=2e-15)
    points = as_points(np.arange(9), 2)
    moved = ROPE.shift(ROPE(keys, points=points), 0.5)
    np.testing.assert_allclose(moved, ROPE(keys, points=points + 0.5), rtol=0, atol=2e-15)


@given(placements(masks=False, starts=False), dtypes, splits)
def test_shift_turns_as_a_rope_without_gain(placement, dtype, split):
    shape, keywords, _, _ = placement
    x, plain, axis = random_array((*shape, 10), dtype), sp.Rope(10, rotary_dim=8), keywords["axis"]
    with split_finely(*split):
        assert_same_bits(ROPE.shift(x, keywords["positions"], axis=axis), plain(x, **keywords))
        expected = plain(x, positions=[-7] * x.shape[axis], axis=axis)
        assert ROPE.shift(x, -7, axis=axis, out=x) is x
        assert_same_bits(x, expected)


def test_a_pruned_cache_has_positions_per_head(build):
    rope, keys = sp.Rope(10, rotary_dim=8, gain=1.25), random_array((2, 3, 50, 10))
    kept = np.sort(np.random.default_rng(0).random((2, 3, 50)).argsort()[..., :20])
    pruned, expected = (np.take_along_axis(a, kept[..., None], 2) for a in (keys, rope(keys)))
    assert_same_bits(rope(pruned, positions=kept), expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda q, k: ROPE.qk(q, k[..., :8], out=(q, k)), "k has shape.*head_dim=10"),
        (lambda q, k: ROPE.qk(q, k.astype(int)), "k has dtype"),
        (lambda q, k: ROPE.qk(q, k[:, :, :1]), "q has 5 tokens and k has 1"),
        (lambda q, k: ROPE.qk(q, k, axis=1), "q has 4 tokens and k has 2"),
        (lambda q, k: ROPE.qk(q, k, out=q), "out must be a pair"),
        (lambda q, k: ROPE.qk(q, k, out=(q, k[:1])), "out has shape"),
        (lambda q, k: ROPE.qk(q, k, out=(q, q[:, :2])), "overlap"),
        (lambda q, k: ROPE.qk(q, k, positions=np.ones((1, 4, 5)), out=(q, k)), "but k of shape"),
        (lambda q, k: ROPE.qk(q, k[:1], start=[1, 2], out=(q, k[:1])), "start has shape"),
        (lambda q, k: ROPE.qk(q, k, reverse=True), r"Rope.qk\(\) got an unknown keyword"),
        (lambda q, k: ROPE(q, positions=np.ones((1, 3, 5))), r"broadcast to \(2, 4, 5\)"),
        (lambda q, k: ROPE(q, positions=np.ones((1, 2, 4, 5))), "positions has shape"),
        (lambda q, k: ROPE(q[0], positions=np.ones((1, 4, 5))), "positions has shape"),
        (lambda q, k: ROPE.shift(k, np.nan, out=k), "by is nan"),
        (lambda q, k: ROPE.shift(k, None), "by is None"),
        (lambda q, k: ROPE.shift(k, [1, 2], out=k), r"by has shape \(2,\)"),
    ],
)
def test_bad_input(call, message):
    q, k = np.ones((2, 4, 5, 10)), np.ones((2, 2, 5, 10))
    with pytest.raises((ValueError, TypeError), match=message):
        call(q, k)
    assert (q == 1).all()
    assert (k == 1).all()
