"""Fourier features of coordinates, against mpmath and against each model's own formula."""

import itertools
import re

import numpy as np
import pytest

import sinpe_fast as sp
from sinpe_fast._backends import registry
from sinpe_fast._spec.arrangement import arrange
from support import (
    DTYPES,
    ORDERS,
    ROOT,
    WAVES,
    assert_same_bits,
    awkward_copies,
    peak_bytes,
    random_array,
    read_only,
    repeated,
    rounded,
    split_finely,
    true_fourier,
    usual_fourier,
)

POINTS, BANDS = 9 * random_array((2, 21, 3)), 2.0 ** np.arange(4)
#: Rows, axes and bands that reach columns, rows, short runs, and runs longer than the lanes.
SIZES = [(1, 1, 1), (40, 1, 1), (300, 3, 10), (5, 3, 10), (33, 1, 172), (17, 60, 3), (3, 2, 600)]
SIZES += [(2, 700, 2), (50, 5, 1), (20, 40, 8)]


@pytest.mark.parametrize("size", [1e-9, 1, 2e6, 1e12, 2**52])
@pytest.mark.parametrize("phase", [0, 3, 1e15])
def test_float64_is_within_its_bound(size, phase):
    rng = np.random.default_rng(0)
    points, (frequencies, phases) = rng.uniform(-size, size, (40, 2)), rng.uniform(-1, 1, (2, 2, 6))
    found = sp.fourier(points, frequencies, phases=phase * phases, dtype="float64")
    assert np.abs(found - true_fourier(points, frequencies, phase * phases)).max() < 1e-15


def test_factors_of_any_size_are_exact():
    points, frequencies = [[1e300, 3e-300, 1e308, 5e-324]], [[7e-295], [1e305], [0.0], [1e308]]
    found = sp.fourier(points, frequencies, dtype="float64")
    assert np.abs(found - true_fourier(points, frequencies)).max() < 1e-15


def test_times_in_seconds_keep_their_phase():
    times, frequencies = np.float32([[1_999_993]]), np.float32(10 ** -np.linspace(0, 9, 172))
    exact = true_fourier(times.astype(float), frequencies.astype(float), waves="cos")
    assert np.abs(np.cos(times * frequencies) - exact).max() > 0.01
    assert np.abs(sp.fourier(times, frequencies, waves="cos") - exact).max() < 3.1e-8


@pytest.mark.parametrize("channels", ORDERS)
@pytest.mark.parametrize("waves", WAVES)
def test_every_order(channels, waves):
    for inputs, shape in itertools.product([None, "first", "last"], [(4,), (3, 4)]):
        frequencies, phases = random_array((2, *shape), np.float64)
        words = {"waves": waves, "channels": channels, "inputs": inputs}
        found = sp.fourier(POINTS, frequencies, phases=phases, dtype="float64", **words)
        expected = usual_fourier(np, POINTS.astype(float), frequencies, phases, **words)
        np.testing.assert_allclose(found, expected, rtol=0, atol=2e-14)


@pytest.mark.parametrize("size", SIZES, ids=str)
def test_every_build_and_dtype_has_the_same_bits(build, size):
    rng, (rows, axes, bands) = np.random.default_rng(1), size
    points = rng.integers(-4000, 4000, (rows, axes)) / rng.choice([1, 64, 7.3], (rows, axes))
    points[rng.random(points.shape) < 0.05] = 0
    points[rows // 2, 0] = np.nan if rows > 4 else -0.0
    frequencies = rng.choice([np.pi, -1.3, 1e-9, 0, 2.0**20], (axes, bands))
    for i, (channels, waves) in enumerate(itertools.product(ORDERS, WAVES)):
        given = points.astype("f4" if i % 5 else "f8"), frequencies
        phases = None if i % 7 < 3 else rng.uniform(-9, 9, bands)
        keywords = {"channels": channels, "waves": waves, "phases": phases}
        keywords["inputs"] = [None, "first", "last"][i % 3]
        wide = sp.fourier(*given, dtype="float64", backend="numpy", **keywords)
        for dtype in DTYPES:
            assert_same_bits(sp.fourier(*given, dtype=dtype, **keywords), rounded(wide, dtype))


@pytest.mark.parametrize("waves", WAVES)
@pytest.mark.parametrize("quarters", range(4))
def test_the_shortcut_keeps_the_bits_of_millions_of_values(build, waves, quarters):
    """One value in about 2^19 is in doubt, so a margin that is too small shows only in many."""
    rng = np.random.default_rng(quarters)
    kernels = registry.probe(build.partition("-")[0]).kernels
    rows = 1500 if build.startswith("cython") else 20
    for axes, count in ((1, 300), (30, 8)):
        points = rng.uniform(-1, 1, (rows, axes)) * 10.0 ** rng.integers(-9, 11, (rows, axes))
        bands = rng.uniform(-3, 3, (2, axes, count)) * (rng.random((2, axes, count)) < 0.8)
        arrangement = arrange((waves, "band wave axis", None), points, *bands)
        wide, single = (np.empty((rows, arrangement.width), dtype) for dtype in ("f8", "f4"))
        kernels.fourier(wide, points, bands, arrangement.layout(quarters), 0)
        kernels.fourier(single, points, bands, arrangement.layout(quarters), 1)
        assert_same_bits(single, rounded(wide, single.dtype))
        turned = true_fourier(points[:1], bands[0], bands[1] + quarters * np.pi / 2, waves=waves)
        np.testing.assert_allclose(wide[:1], turned, rtol=0, atol=2e-15)


@pytest.mark.parametrize("waves", WAVES)
@pytest.mark.parametrize("size", [1, 2**20, 2**33, 1e-25, 1e-40, 1e-60, 1e-100])
def test_the_shortcut_keeps_the_bits_of_a_grid_and_of_tiny_angles(build, waves, size):
    points = size * np.arange(-600, 600).reshape(-1, 2) / 8
    for count, phase in itertools.product((5, 60), (0, -1e-50, np.pi / 2, -np.pi)):
        frequencies = np.pi * np.resize([1, -2, 0, 4, 0.5], count)
        keywords = {"phases": np.full(count, phase), "waves": waves, "channels": "wave axis band"}
        wide = sp.fourier(points, frequencies, dtype="float64", **keywords)
        assert_same_bits(sp.fourier(points, frequencies, **keywords), rounded(wide, DTYPES[0]))


@pytest.mark.parametrize("rows", [1, 50])
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf, 2.0**53, -1e300])
def test_a_bad_coordinate_spoils_only_its_own_channels(build, rows, bad):
    points = random_array((rows, 3), np.float64)
    expected = sp.fourier(points, BANDS, channels="axis band wave")
    points[-1, 1], expected[-1, 8:16] = bad, np.nan
    for given in (points, points.tolist()):
        assert_same_bits(sp.fourier(given, BANDS, channels="axis band wave"), expected)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_the_limit_on_angles(build, dtype):
    def is_nan(point, frequency, phase=0.0):
        found = sp.fourier([[point]], [frequency, 1e-20], phases=[phase, 0], dtype=dtype)
        assert (found[0, 2:] == found[0, 2:]).all()
        return (found[0, :2] != found[0, :2]).tolist()

    assert is_nan(2.0**53 - 1, 1) == is_nan(2.0**52, 1, 2.0**52 - 1) == [False, False]
    for angle in [(2.0**52, -2), (2.0**52, 1, 2.0**52), (2.0**60, 1, -(2.0**60)), (0, np.inf)]:
        assert is_nan(*angle) == [True, True]
    assert is_nan(1, np.nan) == is_nan(1, 1, np.nan) == is_nan(1, 1, np.inf) == [True, True]


def test_a_zero_is_positive_but_a_copied_one_is_not(build):
    found = sp.fourier(np.full((40, 1), -0.0), [-1, 1e-310], inputs="last")
    assert_same_bits(found, np.tile(np.float32([0, 1, 0, 1, -0.0]), (40, 1)))


def test_points_of_any_type_and_strides(build):
    points = np.arange(-60, 66).reshape(POINTS.shape)
    expected = sp.fourier(points.astype(float), BANDS, inputs="first")
    kinds = ["i1", "i2", "i4", ">i8", "f2", ">f4", np.longdouble, DTYPES[3], object]
    for given in [
        *map(points.astype, kinds),
        *awkward_copies(points.astype("f4")),
        points.tolist(),
    ]:
        for frequencies in (BANDS, [1, 2, 4, 8], BANDS.astype("f2")[::-1].copy()[::-1]):
            assert_same_bits(sp.fourier(given, frequencies, inputs="first"), expected)
    assert_same_bits(sp.fourier(points[0, 0], BANDS, inputs="first"), expected[0, 0])


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_any_out_in_any_pieces(build, dtype):
    expected = sp.fourier(POINTS, BANDS, inputs="last", dtype=dtype)
    inside = np.zeros((2, 21, 40), dtype)
    for out in [*awkward_copies(np.zeros_like(expected)), inside[..., 5:32]]:
        with split_finely(3, 500):
            assert sp.fourier(POINTS, BANDS, inputs="last", dtype=dtype, out=out) is out
        assert_same_bits(out.astype(dtype), expected)
    assert not inside[..., :5].any()
    assert not inside[..., 32:].any()


def test_inputs_may_lie_in_out():
    out = random_array((50, 24))
    for _ in range(3):
        points, frequencies = out.reshape(-1)[:150].reshape(50, 3), out[1, :4]
        expected = sp.fourier(points.copy(), frequencies.copy())
        assert_same_bits(sp.fourier(points, frequencies, out=out), expected)


def test_nothing_to_compute():
    assert sp.fourier(np.empty((0, 3)), BANDS, inputs="first").shape == (0, 27)
    assert sp.fourier(POINTS, []).shape == (2, 21, 0)
    assert_same_bits(sp.fourier(POINTS, [], inputs="first"), POINTS)


def test_new_frequencies_need_no_new_plan():
    frequencies, phases = [0.5, 2.0], np.zeros((3, 2), "f4")

    def call():
        frequencies[0] += 1
        phases[1] += 1
        return sp.fourier(POINTS, frequencies, phases=phases)

    found = repeated(call)
    assert_same_bits(found, sp.fourier(POINTS, frequencies, phases=phases, backend="numpy"))


@pytest.mark.parametrize("shape", [(3_000_000, 1), (20_000, 100)])
def test_memory_stays_near_the_result(shape):
    points = np.ones(shape, np.int32)
    assert peak_bytes(lambda: sp.fourier(points, [1.0], threads=1)) < 2 * points.nbytes + (16 << 20)


@pytest.mark.parametrize(
    ("changes", "error", "text"),
    [
        ({"waves": "sincos"}, ValueError, "unknown waves 'sincos'; did you mean 'sin cos'"),
        ({"waves": ("sin", "cos")}, ValueError, "Known: sin cos, cos sin, sin, cos"),
        ({"waves": "sin sin"}, ValueError, "unknown waves"),
        ({"channels": "band axis"}, ValueError, "is 'band axis'.*such as 'band wave axis'"),
        ({"channels": "band band wave axis"}, ValueError, "channels is"),
        ({"channels": None}, ValueError, "channels is None"),
        ({"inputs": True}, ValueError, "unknown inputs True. Known: first, last"),
        ({"points": 3.0}, ValueError, r"shape \(\), .* points\[..., None\]"),
        ({"points": np.ones((2, 0))}, ValueError, r"shape \(2, 0\)"),
        ({"points": POINTS > 0}, TypeError, "points must be integers or real numbers"),
        ({"points": np.full(POINTS.shape, 2**53 + 1)}, ValueError, r"points\[0, 0, 0\] is 9007"),
        ({"frequencies": 2.0}, ValueError, r"pass \[frequencies\]"),
        ({"frequencies": np.ones((4, 3))}, ValueError, r"\(4, 3\).* need \(bands,\), or \(3, b"),
        ({"frequencies": BANDS + 1j}, TypeError, "frequencies must be integers or real"),
        ({"points": POINTS[..., :1], "frequencies": BANDS[:, None]}, ValueError, "frequencies.T"),
        ({"phases": [1.0]}, ValueError, r"phases has shape \(1,\).* need \(4,\), or \(3, 4\)"),
        ({"dtype": "int8"}, ValueError, "unsupported dtype"),
        ({"dtype": "float64"}, ValueError, "out has dtype float32"),
        ({"waves": "sin"}, ValueError, r"out has shape .* \(2, 21, 12\)"),
        ({"out": read_only(np.zeros((2, 21, 24), "f4"))}, ValueError, "read-only"),
        ({"frequencies": np.ones(2**18)}, ValueError, "channels is 1572864, past the limit"),
        ({"points": np.ones(2**16 + 1)}, ValueError, "axes in points is 65537, past the limit"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(changes, error, text):
    out = np.zeros((2, 21, 24), "f4")
    good = {"points": np.ones(POINTS.shape, int), "frequencies": BANDS, "out": out}
    repeated(lambda: sp.fourier(**good))
    out[...] = 7
    with pytest.raises(error, match=text):
        sp.fourier(**good | changes)
    assert (out == 7).all()


def test_a_result_past_memory_is_refused():
    with pytest.raises(MemoryError, match="bytes"):
        sp.fourier(np.broadcast_to(1.0, (2**40, 3)), BANDS)


# Each formula follows the model's source. `x` is (points, axes).


def _nerf(x, bands):
    return np.hstack([x, *(wave(x * 2**k) for k in range(bands) for wave in (np.sin, np.cos))])


def _mip_nerf(x, bands):
    scaled = (x[:, None, :] * 2.0 ** np.arange(bands)[:, None]).reshape(len(x), -1)
    return np.hstack([x, np.sin(np.hstack([scaled, scaled + np.pi / 2]))])


def _pytorch3d(x, bands, factor=1):
    scaled = (factor * x[:, :, None] * 2.0 ** np.arange(bands)).reshape(len(x), -1)
    return np.hstack([np.sin(np.hstack([scaled, scaled + np.pi / 2])), x])


def _tiny_cuda_nn(x, bands):
    j = np.arange(x.shape[1] * bands * 2)
    return np.sin(np.ldexp(x[:, j // (2 * bands)], j // 2 % bands) * np.pi + j % 2 * np.pi / 2)


def _tabular(x, weight):
    angles = 2 * np.pi * weight * x[:, :, None]
    return np.concatenate([np.cos(angles), np.sin(angles)], -1).reshape(len(x), -1)


def test_the_models_in_the_manual():
    x, learned = random_array((9, 3), np.float64), random_array((3, 5), np.float64, seed=1)
    weight, bias = learned[:1].T, learned[1]
    models = {
        "NeRF": (x, _nerf(x, 5)),
        "mip-NeRF": (x, _mip_nerf(x, 5)),
        "PyTorch3D": (x, _pytorch3d(x, 5)),
        "nerfstudio": (x, _pytorch3d(x, 5, 2 * np.pi)),
        "tiny-cuda-nn": (x, _tiny_cuda_nn(x, 5)),
        "TGN": (x[:, :1], np.cos(x[:, :1] @ weight.T + bias)),
        "periodic": (x, _tabular(x, learned)),
    }
    page = (ROOT / "docs/models.md").read_text("utf-8")
    section = page.partition("\n## Fourier features")[2].partition("\n## ")[0]
    rows = re.findall(r"^\| ([\w-]+).*? \| `(.*?)` \| `(.*?)` \|$", section, re.M)
    assert [row[0] for row in rows] == list(models)
    for name, frequencies, keywords in rows:
        points, expected = models[name]
        names = {"sp": sp, "x": points, "k": np.arange(5), "pi": np.pi, "bias": bias}
        names["weight"] = weight if name == "TGN" else learned
        found = eval(f"sp.fourier(x, {frequencies}, {keywords}, dtype='float64')", names)
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-13, err_msg=name)
