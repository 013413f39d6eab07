"""pandas, Arrow and Polars data as positions and masks."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import sinpe_fast as sp
from sinpe_fast.sklearn import SinusoidalEncoder
from support import assert_same_bits


def dictionary(values):
    return pa.chunked_array([pa.array(values).dictionary_encode()])


COLUMNS = [
    pd.Series,
    pd.Index,
    lambda v: pd.Series(v, dtype="Int64"),
    lambda v: pd.Series(v, dtype="category"),
    lambda v: pd.Series(pd.arrays.ArrowExtensionArray(dictionary(v))),
    pa.array,
    lambda v: pa.chunked_array([v[:1], v[1:]]),
    dictionary,
    lambda v: pa.chunked_array([pa.array(part).dictionary_encode() for part in (v[:1], v[1:])]),
    pl.Series,
]
TABLES = [
    lambda v: pa.table({"a": dictionary(v), "b": [1, 2, 3]}),
    lambda v: pa.table({"a": dictionary(v), "b": [1, 2, 3]}).to_pandas(),
    lambda v: pd.DataFrame({"a": v, "b": [1, 2, 3]}, dtype="Int8").astype({"a": "category"}),
    lambda v: pl.DataFrame({"a": v, "b": [1, 2, 3]}),
]


@pytest.mark.parametrize("wrap", COLUMNS)
def test_columns_are_positions(wrap):
    x = np.zeros((3, 4), np.float32)
    assert_same_bits(sp.encode(wrap([0, 1, 2]), 4), sp.table(3, 4))
    assert_same_bits(sp.add(x, positions=wrap([0, 1, 2])), sp.table(3, 4))
    with pytest.raises((ValueError, TypeError), match=r"positions\[1\] is"):
        sp.encode(wrap([5, None, 7]), 4)
    with pytest.raises((ValueError, TypeError), match=r"positions\[0, 1\] is"):
        sp.encode([wrap([5, None, 7])], 4)


@pytest.mark.parametrize("wrap", TABLES)
def test_tables_are_points(wrap):
    expected = sp.encode_points([[5, 1], [6, 2], [7, 3]], 8)
    assert_same_bits(sp.encode_points(wrap([5, 6, 7]), 8), expected)
    assert_same_bits(SinusoidalEncoder(4).fit_transform(wrap([5, 6, 7])), expected)
    with pytest.raises((ValueError, TypeError), match=r"points\[1, 0\] is (nan|<NA>)"):
        sp.encode_points(wrap([5, None, 7]), 8)
    with pytest.raises(ValueError, match="'a' has a missing value .* in row 1"):
        SinusoidalEncoder(4).fit(wrap([5, None, 7]))


def test_the_encoder_refuses_a_list_of_masked_rows():
    with pytest.raises(ValueError, match="has masked elements"):
        SinusoidalEncoder(4).fit([np.ma.masked_equal([1, 2], 2)])


@pytest.mark.parametrize(
    "wrap",
    [
        lambda v: pd.array(v, dtype="boolean"),
        lambda v: pd.Series(v, dtype="boolean"),
        lambda v: pd.DataFrame([v], dtype="boolean"),
        lambda v: pd.Series(v, dtype="bool[pyarrow]"),
        dictionary,
        pl.Series,
    ],
)
def test_nullable_booleans_are_masks(wrap):
    assert sp.positions_from_mask(wrap([False, True, True])).ravel().tolist() == [0, 0, 1]
    with pytest.raises((ValueError, TypeError), match=r"mask\[(0, )?1\] is"):
        sp.positions_from_mask(wrap([True, None, True]))
