"""Bad input to `table` and `encode` gets a clear error before anything is written."""

import collections

import numpy as np
import pytest

import sinpe_fast as sp
from support import assert_same_bits, read_only


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"length": -1}, ValueError, "length must be at least 0, got -1"),
        ({"length": 2.5}, TypeError, "length must be an integer, got 2.5"),
        ({"dim": -4}, ValueError, "dim must be at least 0"),
        ({"dim": True}, TypeError, "dim must be an integer"),
        ({"start": 0.5}, TypeError, "start must be an integer"),
        ({"start": 2**53}, ValueError, "the last of 4 positions"),
        ({"start": -(10**400)}, ValueError, "start is -1000"),
        ({"base": 0}, ValueError, "base must be positive"),
        ({"base": np.nan}, ValueError, "base must be finite"),
        ({"base": 10**400}, ValueError, "base must be finite"),
        ({"base": "10"}, TypeError, "base must be a real number"),
        ({"base": 1e-300}, ValueError, "frequency 1 comes to"),
        ({"scale": np.inf}, ValueError, "scale must be finite"),
        ({"scale": 1j}, TypeError, "scale must be a real number"),
        ({"scale": 2.0**52}, ValueError, "an angle of 2"),
        ({"freq_shift": 3}, ValueError, "freq_shift is 3.0, but width 6 needs it below 3"),
        ({"frequencies": [1, 2]}, ValueError, "has 2 values, but width 6 needs 3"),
        ({"frequencies": [1, np.nan, 2]}, ValueError, r"frequencies\[1\] is nan"),
        ({"frequencies": [[1, 2, 3]]}, ValueError, "must be a vector"),
        ({"frequencies": [1, 2, 3], "base": 10000.0}, ValueError, "frequencies replaces base"),
        ({"layout": "sincos"}, ValueError, "did you mean 'sin_cos'"),
        ({"odd": []}, ValueError, "unknown odd"),
        ({"method": "fast"}, ValueError, "unknown method 'fast'"),
        ({"dtype": "int32"}, ValueError, "unsupported dtype 'int32'"),
        ({"dtype": "floaty"}, ValueError, "unsupported dtype"),
        ({"backend": "cuda"}, ValueError, "unknown backend 'cuda'"),
        ({"threads": 0}, ValueError, "threads must be at least 1"),
        ({"bsae": 2}, TypeError, "unknown keyword 'bsae'; did you mean 'base'"),
    ],
)
def test_bad_table_arguments(keywords, error, message):
    out = np.full((4, 6), 7, np.float32)
    with pytest.raises(error, match=message):
        sp.table(**({"length": 4, "dim": 6} | keywords), out=out)
    assert (out == 7).all()


def test_an_equal_good_value_does_not_excuse_a_bad_one():
    sp.table(2, 2, threads=1)
    with pytest.raises(TypeError, match="threads must be an integer"):
        sp.table(2, 2, threads=1.0)


@pytest.mark.parametrize(
    ("positions", "error", "message"),
    [
        ([0, np.nan], ValueError, r"positions\[1\] is nan"),
        ([[0, 1], [-np.inf, 2]], ValueError, r"positions\[1, 0\] is -inf"),
        (np.inf, ValueError, "positions is inf"),
        (np.r_[np.zeros(9000), np.nan], ValueError, r"positions\[9000\] is nan"),
        (np.array([0, np.inf], np.float16), ValueError, r"positions\[1\] is inf"),
        ([0, 2**53 + 1], ValueError, r"positions\[1\] is 9007199254740993"),
        ([0.5, 2**53 + 1], ValueError, r"positions\[1\] is 9007199254740993"),
        ([0, 10**30], ValueError, r"positions\[1\] is 1000"),
        (np.array([2**64 - 1], np.uint64), ValueError, r"positions\[0\] is 18446"),
        (np.array([-(2**63)]), ValueError, r"positions\[0\] is -9223"),
        ([1, None], TypeError, r"positions\[1\] is None"),
        (["1"], TypeError, "must be integers or real numbers"),
        ([1j], TypeError, "complex"),
        ([True], TypeError, "bool"),
        (np.array([1], "m8[s]"), TypeError, "divide time differences"),
        (np.ma.masked_equal([1, 2], 2), ValueError, "masked elements"),
    ],
)
def test_bad_positions(positions, error, message):
    out = np.full((*np.shape(positions), 4), 7, np.float32)
    with pytest.raises(error, match=message):
        sp.encode(positions, 4, out=out)
    assert (out == 7).all()


def test_ragged_positions():
    with pytest.raises(ValueError, match="positions must be a rectangular array"):
        sp.encode([[1], [1, 2]], 4)


@pytest.mark.parametrize(
    ("out", "error", "message"),
    [
        (np.empty((4, 5), np.float32), ValueError, r"shape \(4, 5\), but .* \(4, 6\)"),
        (np.empty((4, 6)), ValueError, "dtype float64, but the result has dtype float32"),
        (np.empty((4, 6), np.int32), ValueError, "dtype int32"),
        (read_only(np.empty((4, 6), np.float32)), ValueError, "read-only"),
        (np.ndarray((4, 6), np.float32, bytearray(99), 0, (4, 4)), ValueError, "overlap"),
        ([[0] * 6] * 4, TypeError, "out must be a NumPy array"),
    ],
)
def test_bad_out(out, error, message):
    with pytest.raises(error, match=message):
        sp.table(4, 6, out=out)


@pytest.mark.parametrize("shape", [(10**12, 512), (1, 10**14), (10**30, 10**30), (2**32, 2**32)])
def test_an_impossible_size_names_its_bytes(shape):
    with pytest.raises(MemoryError, match=f"needs {shape[0] * shape[1] * 4} bytes"):
        sp.table(*shape)


ROW = np.ma.masked_equal([1, 0, 1], 0)
HIDDEN = np.ma.array(1, mask=True)


@pytest.mark.parametrize(
    "call",
    [
        lambda x: sp.encode([ROW, ROW], 4),
        lambda x: sp.encode(([[1, 2, 3], ROW],), 4),
        lambda x: sp.encode([1, np.ma.masked], 4),
        lambda x: sp.encode(collections.UserList([ROW]), 4),
        lambda x: sp.encode(type("Variable", (), {"__array__": lambda *_, **__: ROW})(), 4),
        lambda x: sp.add(x, positions=[ROW]),
        lambda x: sp.add(x, mask=[ROW]),
        lambda x: sp.add([np.ma.masked_equal(x, 1)]),
        lambda x: sp.add(x, start=HIDDEN),
        lambda x: sp.add(x, start=[HIDDEN]),
        lambda x: sp.add(x, x_scale=HIDDEN),
        lambda x: sp.table(3, 4, start=HIDDEN),
        lambda x: sp.table(HIDDEN, 4),
        lambda x: sp.grid(ROW, 6),
        lambda x: sp.Rope(6, frequencies=list(ROW)),
        lambda x: sp.positions_from_lengths(list(ROW)),
    ],
)
def test_masked_values_are_refused_wherever_they_hide(call):
    with pytest.raises(ValueError, match="has masked elements"):
        call(np.ones((3, 4)))


def test_masked_arrays_with_nothing_masked_are_read():
    whole = np.ma.array([0, 1, 2], mask=False)
    assert_same_bits(sp.encode([whole], 4)[0], sp.table(3, 4, start=np.ma.array(0)))


def test_a_mask_of_boolean_objects():
    assert sp.positions_from_mask(np.array([False, True, True], object)).tolist() == [0, 0, 1]
    with pytest.raises(TypeError, match=r"mask\[1\] is None"):
        sp.positions_from_mask([True, None])


@pytest.mark.parametrize("bad", [np.nan, np.inf, -1e300])
def test_one_bad_position_among_millions(bad):
    positions = np.zeros(3_000_000)
    positions[2_500_001] = bad
    with pytest.raises(ValueError, match=r"positions\[2500001\] is"):
        sp.encode(positions, 2)
