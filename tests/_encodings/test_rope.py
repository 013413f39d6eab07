import copy
import pickle
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sinpe_fast as sp
from sinpe_fast._compute.planning import dispatch
from strategies import placements, splits
from support import (
    BUILDS,
    DTYPES,
    ROOT,
    assert_same_bits,
    awkward_copies,
    largest_error,
    random_array,
    read_only,
    rounded,
    running_on,
    split_finely,
    working,
)

pairings = st.sampled_from(["half", "interleaved"])


def expected_rotation(x, positions, width, pairing, gain=1.0, inverse=False):
    kind, n = working(x.dtype), width // 2
    exact = sp.encode(positions, width, dtype="float64")
    table = (exact / gain if inverse else exact * gain).astype(kind)
    sin, cos = table[..., 0::2] * (-1 if inverse else 1), table[..., 1::2]
    first = np.arange(n) * (1 if pairing == "half" else 2)
    second = first + (n if pairing == "half" else 1)
    u, v, result = x[..., first].astype(kind), x[..., second].astype(kind), x.copy()
    result[..., first], result[..., second] = u * cos - v * sin, u * sin + v * cos
    return result


@settings(max_examples=300)
@given(
    placements(masks=False),
    st.integers(1, 35) | st.just(64),
    st.sampled_from([0, 0, 1, 19]),
    pairings,
    st.sampled_from([1.0, 1.13]),
    st.booleans(),
    st.sampled_from(DTYPES),
    splits,
)
def test_rope_equals_the_formula(placement, pairs, rest, pairing, gain, inverse, dtype, split):
    shape, keywords, positions, _ = placement
    rope = sp.Rope(2 * pairs + rest, rotary_dim=2 * pairs, pairing=pairing, gain=gain)
    x = read_only(random_array((*shape, rope.head_dim), dtype))
    expected = expected_rotation(x, positions, 2 * pairs, pairing, gain, inverse)
    for build in BUILDS:
        with running_on(build), split_finely(*split):
            assert_same_bits(rope(x, inverse=inverse, **keywords), expected)
            mine = x.copy()
            assert rope(mine, inverse=inverse, out=mine, **keywords) is mine
            assert_same_bits(mine, expected)


@pytest.mark.parametrize(
    ("pairing", "expected"),
    [
        ("interleaved", [-1.142640, 1.922076, 2.959851, 4.029800]),
        ("half", [-1.984111, 1.959901, 2.462378, 4.019800]),
    ],
)
def test_known_values(build, pairing, expected):
    assert sp.Rope(4, pairing=pairing)([[1.0, 2, 3, 4]], start=1)[0] == pytest.approx(
        expected, abs=1e-6
    )


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("pairing", ["half", "interleaved"])
def test_any_memory_layout(build, dtype, pairing):
    x, rope = random_array((2, 3, 5, 75), dtype), sp.Rope(75, rotary_dim=70, pairing=pairing)
    expected = expected_rotation(x, np.arange(5), 70, pairing)
    for source in awkward_copies(x):
        assert_same_bits(rope(source), expected)
        assert_same_bits(rope(x, out=source).astype(dtype), expected)
        source[...] = x
        assert_same_bits(rope(source, out=source).astype(dtype), expected)


@given(st.integers(-(2**50), 2**50), st.integers(-(10**6), 10**6), pairings)
def test_scores_depend_on_the_offset_alone(position, offset, pairing):
    rope, (q, k) = sp.Rope(64, pairing=pairing), random_array((2, 1, 64), np.float64)
    score = np.vdot(rope(q, start=position + offset), rope(k, start=position))
    assert score == pytest.approx(np.vdot(rope(q, start=offset), k), abs=1e-13)


def test_inverse_undoes_the_call():
    rope, x = sp.Rope(16, rotary_dim=8, gain=1.7), random_array((3, 9, 16), np.float64)
    np.testing.assert_allclose(rope(rope(x, start=99), start=99, inverse=True), x, atol=1e-14)


def test_decoding_one_token_matches_the_prefill(build):
    rope, x = sp.Rope(128, base=5e5), random_array((1, 4, 300, 128))
    assert_same_bits(rope(x[:, :, 277:278], start=277), rope(x)[:, :, 277:278])


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_tables(dtype):
    positions = [0, 3, 2**53]
    exact = np.hstack(sp.Rope(16, rotary_dim=8).tables(positions, dtype="float64"))
    assert largest_error(exact, positions, layout="cos_sin") < 5e-16
    tables = sp.Rope(16, rotary_dim=8, gain=1.3).tables(positions, dtype=dtype)
    assert_same_bits(np.hstack(tables), rounded(exact * 1.3, dtype))


def test_frequencies_cannot_be_changed():
    rope = sp.Rope(4, base=100)
    assert rope.frequencies.tolist() == [1, 0.1]
    given = np.array([-0.0, 5e-324])
    assert_same_bits(sp.Rope(4, frequencies=given).frequencies, given)
    with pytest.raises(ValueError, match="read-only"):
        rope.frequencies[0] = 2
    with pytest.raises(AttributeError):
        rope.gain = 2


VARIETIES = [
    sp.Rope(8, base=50, pairing="interleaved", rotary_dim=4, gain=2),
    sp.Rope(8, frequencies=[1, 0.3, 0.1, 0]),
    sp.Rope.from_config({"head_dim": 8, "rope_scaling": {"type": "linear", "factor": 3}}),
]


def test_pickles_of_format_1_open():
    assert pickle.loads((ROOT / "tests/stored/ropes-1.pickle").read_bytes()) == VARIETIES


@pytest.mark.parametrize("rope", VARIETIES, ids=repr)
def test_pickles_are_whole_and_stable(rope):
    x, before = random_array((5, 8), np.float64), pickle.dumps(rope)
    expected = rope(x, start=2**50)
    assert pickle.dumps(rope) == before
    for twin in (pickle.loads(before), copy.deepcopy(rope)):
        assert {twin} == {rope}
        assert twin != sp.Rope(8)
        assert_same_bits(twin(x, start=2**50), expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: sp.Rope(7), "head_dim is 7.*even rotary_dim"),
        (lambda x: sp.Rope(8, rotary_dim=3), "rotary_dim is 3"),
        (lambda x: sp.Rope(8, rotary_dim=10), "at most head_dim=8"),
        (lambda x: sp.Rope(8, pairing="neox"), "unknown pairing"),
        (lambda x: sp.Rope(8, gain=0), "gain must be positive"),
        (lambda x: sp.Rope(8, frequencies=[1]), "needs 4"),
        (lambda x: sp.Rope(2, frequencies=[1], base=1e4), "replaces base"),
        (lambda x: sp.Rope(4)(x, out=x), "last axis must be head_dim=4"),
        (lambda x: sp.Rope(8)(x, positions=[1], out=x), "positions has shape"),
        (lambda x: sp.Rope(8)(x, axis=-1), "channel axis"),
        (lambda x: sp.Rope(8)(x, start=2**53), "the last of 3 positions"),
        (lambda x: sp.Rope(8)(x[0]), "needs a sequence axis"),
        (lambda x: sp.Rope(8).tables([np.nan]), r"positions\[0\] is nan"),
    ],
)
def test_bad_input(call, message):
    x = np.ones((3, 8), np.float32)
    with pytest.raises(ValueError, match=message):
        call(x)
    assert (x == 1).all()


@pytest.mark.parametrize("pairing", ["half", "interleaved"])
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_narrow_heads_in_long_sequences(build, pairing, dtype):
    for width in (2, 4, 6, 8, 10, 14):
        rope, x = sp.Rope(width, pairing=pairing), random_array((2, 3, 333, width), dtype)
        expected = expected_rotation(x, np.arange(333), width, pairing)
        assert_same_bits(rope(x), expected)
        by_token = x.swapaxes(1, 2).copy()
        assert_same_bits(rope(by_token, axis=1).swapaxes(1, 2), expected)
        assert_same_bits(rope(by_token, axis=1, out=by_token).swapaxes(1, 2), expected)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize(("head", "width"), [(128, 128), (96, 32), (10, 10), (1200, 1200)])
def test_the_transposed_views_of_attention(build, dtype, head, width):
    x = random_array((2, 37, 5, head), dtype)[:, :, :3].swapaxes(1, 2)  # of a fused projection
    x[0, 0, :4, 0] = np.nan, np.inf, -0.0, 1e-39
    x.view(f"u{x.itemsize}")[1, 1, 1, 1] = np.iinfo(f"u{x.itemsize}").max  # a NaN, all bits set
    positions = np.random.default_rng(0).integers(0, 999, (2, 1, 37))
    with np.errstate(all="ignore"):
        expected = expected_rotation(x, positions, width, "half")
    assert_same_bits(sp.Rope(head, rotary_dim=width)(x, positions=positions), expected)
    with split_finely(2, 5000), mock.patch.object(dispatch, "STREAM_BYTES", 1):
        assert_same_bits(sp.Rope(head, rotary_dim=width)(x, positions=positions), expected)
        assert_same_bits(sp.add(x), sp.add(x.copy()))


@pytest.mark.parametrize("dtype", DTYPES[2:], ids=str)
@pytest.mark.parametrize("pairing", ["half", "interleaved"])
@pytest.mark.parametrize("width", [32, 40])  # whole vectors, and a rest after them
def test_every_half_value_is_turned_and_rounded_right(build, dtype, pairing, width):
    values = np.random.default_rng(0).permutation(2**16).astype(np.uint16).view(dtype)
    x = np.resize(values, (2**16 // width + 1, width))
    with np.errstate(all="ignore"):
        expected = expected_rotation(x, np.arange(len(x)), width, pairing, 1.13)
    assert_same_bits(sp.Rope(width, pairing=pairing, gain=1.13)(x), expected)


def test_a_table_that_is_read_in_several_stretches(build):
    x, rope = random_array((3, 2500, 128)), sp.Rope(128)
    for _ in range(3):  # the later calls find their rows kept
        assert_same_bits(rope(x, threads=1), expected_rotation(x, np.arange(2500), 128, "half"))


def test_qk_turns_back_as_two_calls_do():
    rope, q, k = sp.Rope(8, gain=1.5), random_array((2, 4, 3, 8)), random_array((2, 1, 3, 8))
    for inverse in (False, True, False, True):
        for found, x in zip(rope.qk(q, k, start=5, inverse=inverse), (q, k), strict=True):
            assert_same_bits(found, rope(x, start=5, inverse=inverse))
    with pytest.raises(TypeError, match="inverse must be True or False"):
        rope.qk(q, k, inverse=1)
