"""Presets, grids and points."""

import numpy as np
import pytest

import sinpe_fast as sp
from support import DTYPES, assert_same_bits, awkward_copies, largest_error, split_finely


def coordinates(shape):
    return np.array(list(np.ndindex(*shape))).reshape(-1, len(shape))


def test_known_preset_values():
    expected = [0.841471, 0.000100, 0.540302, 1.0]
    assert sp.encode(1, 4, preset="whisper") == pytest.approx(expected, abs=1e-6)
    assert sp.encode(1, 2, preset="whisper") == pytest.approx(expected[::2], abs=1e-6)
    assert sp.grid((2, 3), 4, preset="mae")[2] == pytest.approx(
        [0.909297, -0.416147, 0, 1], abs=1e-6
    )


def test_a_keyword_overrides_its_preset():
    assert_same_bits(
        sp.table(9, 8, preset="whisper", freq_shift=0), sp.table(9, 8, preset="marian")
    )
    own = sp.encode([3], 4, preset="flux_timestep", frequencies=[0.5, 0.25], dtype="float64")
    assert largest_error(own, [3], layout="cos_sin", frequencies=[500, 250]) < 5e-16


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_blocks_follow_order_widths_and_step(build, dtype):
    shape, step = (3, 4, 5), (0.5, -2, 1 / 3)
    points = coordinates(shape) * step
    blocks = [sp.encode(points[:, a], w, dtype=dtype) for a, w in ((2, 7), (0, 4), (1, 9))]
    options = {"order": (2, 0, 1), "widths": (7, 4, 9), "dtype": dtype}
    with split_finely(3, 200):
        result = sp.grid(shape, 20, step=step, prefix=2, **options)
    assert_same_bits(result, np.vstack([np.zeros((2, 20), dtype), np.hstack(blocks)]))
    assert_same_bits(sp.encode_points(points, 20, **options), result[2:])


@pytest.mark.parametrize("shape", [(5,), (2, 3), (2, 3, 4), (2, 1, 2, 3), (0, 3)])
@pytest.mark.parametrize("dim", [0, 1, 3, 8, 13])
@pytest.mark.parametrize("preset", ["vaswani", "musicgen"])
def test_the_default_split_is_cut_to_fit(shape, dim, preset):
    points, width = coordinates(shape), 2 * int(np.ceil(dim / (2 * len(shape))))
    expected = np.hstack([sp.encode(axis, width, preset=preset) for axis in points.T])[:, :dim]
    assert_same_bits(sp.grid(shape, dim, preset=preset), expected)
    assert_same_bits(sp.encode_points(points, dim, preset=preset), expected)


def test_out_of_any_layout():
    expected, points = sp.grid((3, 4), 10), coordinates((3, 4))
    for out in awkward_copies(np.zeros_like(expected)):
        assert sp.grid((3, 4), 10, out=out) is out
        assert_same_bits(out.astype(np.float32), expected)
        out[...] = 0
        assert sp.encode_points(points, 10, out=out) is out
        assert_same_bits(out.astype(np.float32), expected)
    assert_same_bits(sp.encode_points([2, 3], 10), expected[-1])


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"preset": "mae"}, ValueError, "cannot split dim=6; use a multiple of 4"),
        ({"preset": "cogvideox"}, ValueError, "is for 3 axes"),
        ({"preset": "dit_timestep"}, ValueError, "call encode with it, or .* 'mae'"),
        ({"order": (0, 0)}, ValueError, "each axis from 0 to 1 once"),
        ({"widths": (4, 4)}, ValueError, "sum to dim=6"),
        ({"widths": (8, -2)}, ValueError, r"widths\[1\] must be at least 0"),
        ({"step": (1, 2, 3)}, ValueError, "step has 3 values"),
        ({"step": np.nan}, ValueError, "step must be finite"),
        ({"step": (1, 1e300)}, ValueError, "step times the last index of axis 1"),
        ({"prefix": -1}, ValueError, "prefix must be at least 0"),
        ({"shape": (2, 1.5)}, TypeError, r"shape\[1\] must be an integer"),
        ({"shape": ()}, ValueError, "at least one axis"),
    ],
)
def test_bad_grids(keywords, error, message):
    out = np.ones((6, 6), np.float32)
    with pytest.raises(error, match=message):
        sp.grid(**({"shape": (2, 3), "dim": 6} | keywords), out=out)
    assert (out == 1).all()


def test_bad_points():
    out = np.ones((2, 8), np.float32)
    with pytest.raises(ValueError, match=r"points\[1, 1\] is nan"):
        sp.encode_points([[0, 0], [0, np.nan]], 8, out=out)
    assert (out == 1).all()
    with pytest.raises(ValueError, match="must hold the coordinates"):
        sp.encode_points(1.0, 8)
