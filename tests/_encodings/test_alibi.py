import tracemalloc

import numpy as np
import pytest

import sinpe_fast as sp
from support import DTYPES, assert_same_bits, awkward_copies, rounded, split_finely


def test_slopes_when_heads_is_no_power_of_two():
    slopes = sp.alibi_slopes(12)
    assert slopes[:8].tolist() == [2.0**-i for i in range(1, 9)]
    assert slopes[8:] == pytest.approx([0.707107, 0.353553, 0.176777, 0.088388], abs=1e-6)
    slopes[:] = 0
    assert sp.alibi_slopes(12, dtype="float64")[8] == 0.5**0.5


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize(("queries", "keys"), [(7, 7), (3, 9), (1, 5), (0, 4), (0, 0)])
@pytest.mark.parametrize("causal", [False, True])
def test_bias_equals_the_formula(dtype, queries, keys, causal):
    i, j = np.arange(keys - queries, keys)[:, None], np.arange(keys)
    bias = sp.alibi_slopes(5, max_bias=3, dtype="float64")[:, None, None] * -abs(i - j)
    expected = rounded(np.where(causal & (j > i), -np.inf, bias), dtype)
    options = {"causal": causal, "max_bias": 3, "dtype": dtype}
    with split_finely(2, 40):
        assert_same_bits(sp.alibi(5, queries, keys, **options), expected)
    assert_same_bits(sp.alibi(5, queries, keys, view=True, **options), expected)
    for out in (np.empty_like(expected), *awkward_copies(np.ones_like(expected))):
        assert sp.alibi(5, queries, keys, out=out, **options) is out
        assert_same_bits(out.astype(dtype), expected)


def test_a_view_takes_megabytes():
    tracemalloc.start()
    try:
        bias = sp.alibi(32, 131072, view=True)
        assert tracemalloc.get_traced_memory()[1] < 48 << 20
    finally:
        tracemalloc.stop()
    assert bias.shape == (32, 131072, 131072)
    assert bias[31, -1, 0] == -131071 / 256
    assert not bias.flags.writeable


def test_float16_stops_at_its_most_negative_value():
    bias = sp.alibi(8, 2, 200_000, causal=True, dtype="float16")
    assert bias[0, 0, 0] == -65504
    assert np.isinf(bias).sum() == 8


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: sp.alibi(2, 5, 4), ValueError, "at least as many keys"),
        (lambda: sp.alibi(0, 5), ValueError, "heads must be at least 1"),
        (lambda: sp.alibi(2, 5, max_bias=np.nan), ValueError, "max_bias"),
        (lambda: sp.alibi(2, 5, causal="yes"), TypeError, "causal must be True or False"),
        (lambda: sp.alibi(1, 1, view=True, out=np.empty((1, 1, 1))), ValueError, "only one"),
        (lambda: sp.alibi(32, 10**7), MemoryError, "needs 12800000000000000 bytes"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()
