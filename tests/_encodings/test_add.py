"""`add`, and the helpers that number tokens."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sinpe_fast as sp
from strategies import placements, splits
from support import (
    BACKENDS,
    BUILDS,
    DTYPES,
    assert_same_bits,
    awkward_copies,
    random_array,
    read_only,
    running_on,
    split_finely,
    working,
)


def expected_sum(x, positions, real=True, x_scale=1.0, **convention):
    kind = working(x.dtype)
    with np.errstate(all="ignore"):
        scaled = x.astype(kind) * kind(x_scale)
        total = scaled + sp.encode(positions, x.shape[-1], dtype=kind, **convention)
        return np.where(np.asarray(real)[..., None], total, scaled).astype(x.dtype)


@settings(max_examples=300)
@given(
    placements(),
    st.integers(0, 40) | st.just(131),
    st.sampled_from(DTYPES),
    st.sampled_from([1.0, 22.627416997969522, -0.1]),
    st.sampled_from(["vaswani", "musicgen"]),
    splits,
)
def test_add_equals_the_formula(placement, dim, dtype, x_scale, preset, split):
    shape, keywords, positions, real = placement
    x = read_only(random_array((*shape, dim), dtype))
    options = {"x_scale": x_scale, "preset": preset}
    expected = expected_sum(x, positions, real, **options)
    assert_same_bits(sp.add(x, **keywords, **options), expected)
    for build in BUILDS:
        with running_on(build), split_finely(*split):
            assert_same_bits(sp.add(x, **keywords, **options), expected)
            copy = x.copy()
            assert sp.add(copy, out=copy, **keywords, **options) is copy
            assert_same_bits(copy, expected)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_any_memory_layout(build, dtype):
    x = random_array((2, 3, 5, 37), dtype)
    expected = expected_sum(x, np.arange(5))
    for source in awkward_copies(x):
        assert_same_bits(sp.add(source), expected)
        for out in awkward_copies(x):
            assert_same_bits(sp.add(source, out=out).astype(dtype), expected)
        assert_same_bits(sp.add(source, out=source).astype(dtype), expected)
    assert_same_bits(sp.add(np.broadcast_to(x[0], x.shape))[1], expected[0])


@pytest.mark.parametrize("dtype", DTYPES[2:], ids=str)
@pytest.mark.parametrize("x_scale", [1.0, 0.5, 1.5, 1.0004883, 3e-5, 777.7])
@pytest.mark.parametrize("dim", [1, 64])  # the scalar and the vector conversions
def test_every_half_value_is_loaded_and_rounded_right(build, dtype, x_scale, dim):
    x = np.arange(2**16, dtype=np.uint16).view(dtype).reshape(-1, dim)
    pads = np.zeros(len(x), bool)
    assert_same_bits(sp.add(x, mask=pads, x_scale=x_scale), expected_sum(x, 0, pads, x_scale))
    assert_same_bits(sp.add(x, x_scale=x_scale), expected_sum(x, np.arange(len(x)), True, x_scale))


@pytest.mark.parametrize(
    ("source", "target"),
    [
        (np.s_[:-1], np.s_[1:]),
        (np.s_[1:], np.s_[:-1]),
        (np.s_[::-1], np.s_[:]),
        (np.s_[:], np.s_[:]),
    ],
)
def test_an_overlapping_out_gets_the_right_result(build, source, target):
    buffer = random_array((300, 16))
    expected = sp.add(buffer[source].copy())
    with split_finely(2, 500):
        assert_same_bits(sp.add(buffer[source], out=buffer[target]), expected)


def test_positions_may_live_inside_x():
    x = random_array((300, 16))
    expected = sp.add(x, positions=x[::-1, 0].copy())
    with split_finely(2, 500):
        assert_same_bits(sp.add(x, positions=x[::-1, 0], out=x), expected)


def test_the_batch_axis_is_not_taken_for_the_sequence():
    x = np.zeros((3, 3, 4), np.float32)
    assert_same_bits(sp.add(x, axis=0), sp.add(x, axis=1).swapaxes(0, 1))
    assert_same_bits(sp.add(x, axis=0)[:, 0], sp.table(3, 4))


def test_left_padding():
    mask = [0, 0, 1, 1, 1]
    assert sp.positions_from_mask(mask).tolist() == [0, 0, 0, 1, 2]
    assert sp.positions_from_mask([mask, mask], start=[2, 5]).tolist() == [
        [0, 0, 2, 3, 4],
        [0, 0, 5, 6, 7],
    ]
    x = np.full((5, 4), -0.0, np.float32)
    result = sp.add(x, mask=mask, start=2, preset="fairseq")
    assert_same_bits(result, np.vstack([x[:2], sp.table(3, 4, start=2, preset="fairseq")]))
    odd_pads = [np.nan, -np.inf, 2, 3, 4]
    assert_same_bits(sp.add(x, mask=mask, positions=odd_pads, preset="fairseq"), result)


def test_packed_sequences_restart():
    assert sp.positions_from_lengths([3, 1, 1, 0, 2]).tolist() == [0, 1, 2, 0, 0, 0, 1]
    assert sp.positions_from_lengths(np.array([200, 200], np.uint8), start=2)[-1] == 201
    assert sp.positions_from_lengths([2, 1], start=[5, -1]).tolist() == [5, 6, -1]
    assert sp.positions_from_lengths([]).shape == (0,)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("per_sample", [False, True])
def test_no_large_table_is_built(backend, per_sample):
    x = np.zeros((2, 32768, 256), np.float32)
    start = [0, 10**6] if per_sample else np.int64(0)
    sp.add(x[:, :3], backend=backend)
    tracemalloc.start()
    try:
        sp.add(x, start=start, out=x, backend=backend, threads=1)
        assert tracemalloc.get_traced_memory()[1] < 12 << 20  # one sample's table takes 32 MiB
    finally:
        tracemalloc.stop()
    assert_same_bits(x[0], sp.table(32768, 256))


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        (
            {"mask": [1, 1]},
            ValueError,
            r"mask has shape \(2,\).*needs \(3,\) or \(1, 3\) or \(2, 3",
        ),
        ({"mask": [1, 2, 0]}, ValueError, r"mask\[1\] is 2"),
        ({"mask": [1, np.nan, 0]}, ValueError, r"mask\[1\] is nan"),
        ({"positions": np.zeros((3, 2))}, ValueError, "positions has shape"),
        ({"positions": 1}, ValueError, "positions has shape"),
        ({"positions": [0, 1, np.inf]}, ValueError, r"positions\[2\] is inf"),
        ({"positions": [0, 1, 2], "start": 1}, ValueError, "both positions and start=1"),
        ({"start": [1, 2, 3]}, ValueError, "start has shape"),
        ({"start": [0.5, 1]}, TypeError, "start must be integers"),
        ({"start": [0, 2**53]}, ValueError, r"token\[1, 2\] is 9007199254740994"),
        ({"start": [0, 2**63 - 1]}, ValueError, r"start\[1\] is 9223"),
        ({"start": 10**30, "mask": [1, 1, 1]}, ValueError, "start is 1000"),
        ({"axis": -1}, ValueError, "channel axis"),
        ({"axis": 2}, ValueError, "channel axis"),
        ({"axis": 3}, ValueError, "x has 3 axes"),
        ({"x_scale": np.nan}, ValueError, "x_scale must be finite"),
        ({"x_scale": 1e39}, ValueError, "beyond float32"),
        ({"dtype": "float64"}, TypeError, "unknown keyword 'dtype'"),
        ({"preset": "wisper"}, ValueError, "did you mean 'whisper'"),
        ({"preset": "mae"}, ValueError, "call grid"),
    ],
)
def test_bad_input_leaves_x_untouched(keywords, error, message):
    x = np.ones((2, 3, 4), np.float32)
    with pytest.raises(error, match=message):
        sp.add(x, out=x, **keywords)
    assert (x == 1).all()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: sp.add(np.ones((2, 2), np.int32)), TypeError, "x has dtype int32"),
        (lambda: sp.add(np.ones(4)), ValueError, "needs a sequence axis"),
        (lambda: sp.positions_from_lengths([2, -1]), ValueError, r"lengths\[1\] is -1"),
        (lambda: sp.positions_from_lengths([1.5]), TypeError, "lengths must be integers"),
        (lambda: sp.positions_from_lengths([[1]]), ValueError, "pass a vector"),
        (lambda: sp.positions_from_lengths([2**53] * 2048), MemoryError, "needs"),
        (lambda: sp.positions_from_mask(1), ValueError, "needs a sequence axis"),
        (lambda: sp.positions_from_mask([-1]), ValueError, r"mask\[0\] is -1"),
    ],
)
def test_other_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()
