"""A column-major result has the bits of a row-major one, and is written where it is."""

import numpy as np
import pytest

import sinpe_fast as sp
from sinpe_fast._compute.machine import memory
from sinpe_fast._compute.planning import dispatch
from support import DTYPES, LAYOUTS, assert_same_bits, split_finely

RNG = np.random.default_rng(0)
POSITIONS = np.r_[np.arange(-300.0, 1400), RNG.uniform(-1e4, 1e4, 600), 0, 1e-310, 2.0**53]
DATES = np.r_[RNG.integers(-(2**33), 2**33, 700), np.arange(324) * 900].astype("M8[s]")


def assert_fills_columns(call, expected):
    """Try a whole block, then a slice of a larger one in either direction."""
    rows, width = expected.shape
    assert_same_bits(call(np.empty((width, rows), expected.dtype).T), expected)
    for step in 1, -1:
        canvas = np.full((width + 2, rows + 7), 7, expected.dtype).T
        out = canvas[3:-4, 1:-1][:, ::step]
        assert_same_bits(call(out), expected)
        out[...] = 7
        assert (canvas == 7).all()


@pytest.fixture(params=["cached", "streamed"])
def _stores(request, monkeypatch, build):
    if request.param == "streamed":
        monkeypatch.setattr(dispatch, "STREAM_BYTES", 1)


@pytest.mark.usefixtures("_stores")
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("dim", [1, 2, 3, 9, 64, 131])
def test_encodings(dtype, dim):
    for layout, odd in zip(LAYOUTS * 2, ["natural"] * 3 + ["zero"] * 3, strict=True):
        options = {"dim": dim, "dtype": dtype, "layout": layout, "odd": odd}
        expected = sp.encode(POSITIONS, backend="numpy", **options)
        assert_fills_columns(lambda out, o=options: sp.encode(POSITIONS, out=out, **o), expected)
        for rows, method in (33, "auto"), (100, "direct"), (1024, "auto"):
            table = options | {"length": rows, "start": -300, "method": method}
            assert_fills_columns(lambda out, o=table: sp.table(out=out, **o), expected[:rows])


@pytest.mark.usefixtures("_stores")
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("rows", [1, 65, 1024])
@pytest.mark.parametrize("harmonics", [1, [4, 3, 10], [70, 1, 31]], ids=str)
def test_periodic_features(dtype, rows, harmonics):
    def features(out, **options):
        periods = ["day", "week", "year"]
        return sp.periodic(
            DATES[:rows], periods, harmonics=harmonics, dtype=dtype, out=out, **options
        )

    assert_fills_columns(features, features(None, backend="numpy"))


def test_pieces_of_any_height(build):
    expected = sp.encode(POSITIONS[:333], 70)
    for piece_bytes in 1, 5000:
        with split_finely(2, piece_bytes):
            assert_fills_columns(lambda out: sp.encode(POSITIONS[:333], 70, out=out), expected)


def test_a_float64_recurrence_drifts_as_it_does_in_rows(build):
    options = {"dtype": "float64", "method": "recurrence"}
    expected = sp.table(200, 128, **options)
    assert_fills_columns(lambda out: sp.table(200, 128, out=out, **options), expected)


def test_which_forms_are_column_major():
    block = np.empty((4, 9), np.float32).T
    for array in block, block[2:5], block[:, ::-2]:
        assert memory.form(array).is_column_major
    swapped = block.astype(block.dtype.newbyteorder())
    for array in block.T, block[::2], block[::-1], block[:, 0], block[..., None], swapped:
        assert not memory.form(array).is_column_major
