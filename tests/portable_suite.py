"""Tests of `sinpe_fast.portable` that every array library must pass. A subclass names one."""

import numpy as np
import pytest

import sinpe_fast as sp
from sinpe_fast import portable
from sinpe_fast._spec.presets import PRESETS
from support import ORDERS, WAVES, largest_error, random_array

BOUND = 4.2e-7
LIMIT = 2**24
X = random_array((2, 3, 5, 16))
IDS = np.int32([[0, -255, 256, 65_536, LIMIT - 1], [131_071, 1, -LIMIT + 1, 999_999, 65_535]])
MASK = np.int32([[0, 0, 1, 1, 1], [1, 1, 0, 1, 0]])
PLACEMENTS = [
    {},
    {"start": -2},
    {"start": LIMIT - 5},
    {"start": np.array(70_000, np.int32)},
    {"start": np.int32([3, 1_000_000])},
    {"start": np.uint8([254, 0])},
    {"positions": IDS},
    {"positions": IDS[1], "start": np.int32([0, 0])},
    {"positions": np.int8([-128, 127, 0, 1, 2])},
    {"positions": np.stack([IDS, -IDS, IDS // 2], 1)},
    {"positions": IDS[1].astype(np.float32) / 8},
    {"positions": IDS[:, :3], "axis": 1},
    {"positions": IDS[:, :3].T, "axis": 0},
]
YARN = {"type": "yarn", "factor": 8, "original_max_position_embeddings": 64}
ROPES = [
    sp.Rope(16, base=5e5),
    sp.Rope(16, rotary_dim=10, pairing="interleaved", gain=0.7),
    sp.Rope.from_config({"head_dim": 16, "rope_theta": 1e4, "rope_scaling": YARN}),
    sp.Rope(16, rotary_dim=12, axes=[0, 1, 2] * 2),
    sp.Rope.axial([4, 6, 6], pairing="interleaved"),
]


class Suite:
    #: Turns a NumPy array into one of the library's.
    asarray = None

    def given(self, keywords):
        return {k: self.asarray(v) if type(v) is np.ndarray else v for k, v in keywords.items()}

    def values(self, result):
        assert type(result) is type(self.asarray(X))
        return np.from_dlpack(result)

    def assert_close(self, result, exact, bound):
        assert self.values(result).dtype == np.float32
        np.testing.assert_allclose(self.values(result), exact, rtol=0, atol=bound)
        assert tuple(result.shape) == exact.shape

    def test_the_bound_holds_at_every_size(self):
        positions = np.random.default_rng(0).integers(1 - LIMIT, LIMIT, 20_000, np.int32)
        positions[:2000] >>= np.arange(2000, dtype=np.int32) % 24
        result = portable.encode(self.asarray(positions), 128)
        self.assert_close(result, sp.encode(positions, 128, dtype="float64"), BOUND)
        assert largest_error(self.values(result)[-8:], positions[-8:].tolist()) < BOUND

    @pytest.mark.parametrize("preset", [name for name in PRESETS if not PRESETS[name].blocks])
    def test_presets(self, preset):
        exact = sp.encode(IDS, 10, preset=preset, dtype="float64")
        self.assert_close(portable.encode(self.asarray(IDS), 10, preset=preset), exact, BOUND)

    @pytest.mark.parametrize("layout", ["interleaved", "sin_cos", "cos_sin"])
    @pytest.mark.parametrize("odd", ["natural", "zero", "round_up"])
    def test_odd_widths(self, layout, odd):
        for dim, positions in ((7, IDS), (1, IDS), (0, IDS), (7, IDS[:0]), (7, IDS[0, 3, ...])):
            exact = sp.encode(positions, dim, layout=layout, odd=odd, dtype="float64")
            result = portable.encode(self.asarray(positions), dim, layout=layout, odd=odd)
            self.assert_close(result, exact, BOUND)

    @pytest.mark.parametrize("keywords", [*PLACEMENTS, {"mask": MASK[0] > 0, "start": 9}])
    def test_add(self, keywords):
        masks = [{}, {"mask": MASK}] if {"axis", "mask"}.isdisjoint(keywords) else [{}]
        for mask in masks:
            exact = sp.add(X.astype(np.float64), x_scale=0.25, **keywords, **mask)
            result = portable.add(self.asarray(X), x_scale=0.25, **self.given(keywords | mask))
            self.assert_close(result, exact, 1.5 * BOUND)

    @pytest.mark.parametrize("rope", ROPES, ids=range(len(ROPES)))
    def test_rotate(self, rope):
        points = np.stack([IDS, IDS // 3, -IDS], -1)
        more = [{"points": points}, {"points": points[0].astype(np.float32) / 4}] * bool(rope.axes)
        for keywords in (*PLACEMENTS, {"positions": IDS, "inverse": True}, *more):
            result = portable.rotate(rope, self.asarray(X), **self.given(keywords))
            self.assert_close(result, rope(X.astype(np.float64), **keywords), 8 * BOUND)
        for keywords in ({"positions": IDS}, *more):
            exact = rope.tables(**keywords, dtype="float64")
            for pair in zip(portable.tables(rope, **self.given(keywords)), exact, strict=True):
                self.assert_close(*pair, 1.5 * BOUND)

    def test_values_from_python_are_not_rounded_on_their_way(self):
        x, zeros = self.asarray(X[0, 0] * 0), np.zeros((5, 16))
        positions = [0.1, 1e6 + 0.3, -77_777.7, LIMIT - 0.4, 3]
        exact = sp.add(zeros, positions=positions)
        self.assert_close(portable.add(x, positions=positions), exact, 1.5 * BOUND)
        for far in ({"positions": [2**32 + 1] * 5}, {"start": 2**32}, {"start": [2**32]}):
            assert np.isnan(self.values(portable.add(x, **far))).all()

    @pytest.mark.parametrize(
        ("keywords", "is_lost"),
        [
            ({"positions": np.int32([LIMIT - 1, LIMIT, -LIMIT, -(2**31), 0])}, [0, 1, 1, 1, 0]),
            ({"positions": np.uint32([1, 2**32 - 1, 2**31, 2, 3])}, [0, 1, 1, 0, 0]),
            ({"positions": np.float32([np.nan, np.inf, LIMIT, -1e30, 0.5])}, [1, 1, 1, 1, 0]),
            ({"start": LIMIT - 3}, [0, 0, 0, 1, 1]),
            ({"start": np.uint32([2**32 - 2])}, [1] * 5),
            ({"start": np.int32([2**31 - 2])}, [1] * 5),
            ({"positions": IDS[0], "start": np.int32([1])}, [1] * 5),
            ({"positions": np.float32([np.nan, 1e30, 2, 3, 4]), "mask": MASK[0]}, [0] * 5),
        ],
    )
    def test_a_token_out_of_range_is_nan(self, keywords, is_lost):
        lost = np.isnan(self.values(portable.add(self.asarray(X[0, 0]), **self.given(keywords))))
        assert lost.all(1).tolist() == lost.any(1).tolist() == is_lost

    def test_a_mask_of_other_values_gives_no_plausible_value(self):
        x, mask = self.asarray(X[0, 0]), self.asarray(np.float32([1, 0, -1e9, 0.5, 1]))
        if type(x) is np.ndarray:  # this one can be read
            with pytest.raises(ValueError, match=r"mask\[2\]"):
                portable.add(x, mask=mask)
        else:
            lost = np.isnan(self.values(portable.add(x, mask=mask)))
            assert lost.all(1).tolist() == [0, 0, 1, 1, 0]

    def test_a_mask_of_floats_that_is_zero_throughout_gives_no_plausible_value(self):
        x, pads = self.asarray(X), np.zeros((2, 5), np.float32)
        self.assert_close(portable.add(x, mask=self.asarray(pads.astype(np.int32))), X, 0)
        if type(x) is not np.ndarray:
            assert np.isnan(self.values(portable.add(x, mask=self.asarray(pads)))).all()
        pads[1, 2] = 1
        self.assert_close(portable.add(x, mask=self.asarray(pads)), sp.add(X, mask=pads), 2 * BOUND)

    @pytest.mark.parametrize("scale", [1, 3, 1e3, -1e6, 1e9, 1e15, 2**53])
    def test_real_positions_at_any_scale(self, scale):
        rng, most = np.random.default_rng(0), min(LIMIT - 1, 2**53 / abs(scale))
        positions = np.float32(
            rng.uniform(-0.99, 0.99, 4000) * most * 10 ** rng.uniform(-9, 0, 4000)
        )
        result = portable.encode(self.asarray(positions), 16, scale=scale)
        bound = 1e-6 + 2e-7 * np.ceil(np.log(abs(scale)) / np.log(256))
        self.assert_close(result, sp.encode(positions, 16, scale=scale, dtype="float64"), bound)
        assert largest_error(self.values(result)[:8], positions[:8].tolist(), scale=scale) < bound

    def test_reals_from_python_keep_their_digits_at_a_large_scale(self):
        positions, x = [0.1, -1e6 - 0.3, 1e-9, 0, 7], self.asarray(X[0, 0] * 0)
        exact = sp.encode(positions, 16, scale=1e9, dtype="float64")
        self.assert_close(portable.add(x, positions=positions, scale=1e9), exact, 2e-6)

    @pytest.mark.parametrize("gain", [1, 1.25])
    def test_values_stay_within_the_gain_and_zero_has_no_sign(self, gain):
        rope = sp.Rope(128, frequencies=[0, *np.pi / 2 / np.arange(1, 64)], gain=gain)
        ids = np.random.default_rng(0).integers(1 - LIMIT, LIMIT, 4000, np.int32)
        for positions in (ids, np.float32(ids // 4 + 0.5), np.float32([-0.0])):
            for table in map(self.values, portable.tables(rope, self.asarray(positions))):
                assert np.abs(table).max() <= gain
                assert not np.signbit(table[table == 0]).any()

    @pytest.mark.parametrize("scale", [1, 2**43, 2**53 / 255.7, 1e9, 2**53 / 1.6, 2**53])
    def test_both_sides_of_the_last_position(self, scale):
        reach = np.nextafter(min(2**53 / scale, LIMIT), 0)
        last = np.float32(reach)
        last = last if float(last) <= reach else np.nextafter(last, np.float32(0))
        ends = np.float32([last, np.nextafter(last, np.float32(np.inf))])
        for inside, outside in (ends, np.int32([reach, int(reach) + 1])):
            positions = np.array([inside, -inside, outside, -outside])
            result = self.values(portable.encode(self.asarray(positions), 2, scale=scale))
            assert largest_error(result[:2], positions[:2].tolist(), scale=scale) < 2.5e-6
            assert np.isnan(result[2:]).all()

    def test_one_coordinate_out_of_range_loses_its_whole_token(self):
        points = self.asarray(np.int32([[1, 2, 3], [1, LIMIT, 3]]))
        for table in portable.tables(ROPES[3], points=points):
            assert np.isnan(self.values(table)).sum(1).tolist() == [0, 6]

    def test_an_angle_past_the_exact_range_is_nan(self):
        result = self.values(portable.encode(self.asarray(np.int32([999, 1025])), 2, scale=2**43))
        assert largest_error(result[:1], [999], scale=2**43) < BOUND
        assert np.isnan(result[1]).all()

    @pytest.mark.parametrize(
        ("keywords", "error", "message"),
        [
            ({"positions": IDS[:, :4]}, ValueError, r"positions has shape \(2, 4\)"),
            ({"positions": MASK > 0}, TypeError, "positions must be integers or real numbers"),
            ({"positions": IDS, "start": 1}, ValueError, "both positions and start"),
            ({"mask": MASK.T}, ValueError, "mask has shape"),
            ({"start": np.int32([1, 2, 3])}, ValueError, "start has shape"),
            ({"start": np.float32([1, 2])}, TypeError, "start must be integers"),
            ({"start": 0.5}, TypeError, "start must be an integer"),
            ({"axis": -1}, ValueError, "is the channel axis"),
            ({"x_scale": 1e39}, ValueError, "beyond float32"),
            ({"preset": "wisper"}, ValueError, "did you mean 'whisper'"),
        ],
    )
    def test_bad_arguments(self, keywords, error, message):
        with pytest.raises(error, match=message):
            portable.add(self.asarray(X), **self.given(keywords))

    def test_bad_arrays(self):
        with pytest.raises(TypeError, match="x has dtype .*int32"):
            portable.add(self.asarray(IDS))
        with pytest.raises(ValueError, match="needs a sequence axis"):
            portable.add(self.asarray(X[0, 0, 0]))
        with pytest.raises(ValueError, match="must be head_dim=8"):
            portable.rotate(sp.Rope(8), self.asarray(X))
        with pytest.raises(TypeError, match="rope must be a sinpe_fast.Rope"):
            portable.rotate(self.asarray(X), ROPES[0])
        with pytest.raises(ValueError, match="this Rope's 3 coordinates"):
            portable.tables(ROPES[3], points=self.asarray(IDS))
        with pytest.raises(TypeError, match="positions"):
            portable.tables(ROPES[0])

    @pytest.mark.parametrize("channels", ORDERS)
    def test_fourier_in_every_order(self, channels):
        points, frequencies, phases = X[0, :, :, :3], X[1, 0, :3, :4], X[1, 1, 0, :4]
        for waves, inputs in zip(WAVES, ["first", None, "last", None], strict=True):
            words = {"channels": channels, "waves": waves, "inputs": inputs}
            for bands in (frequencies, frequencies[0]):
                given = self.asarray(points.copy()), self.asarray(bands.copy())
                found = portable.fourier(*given, phases=self.asarray(phases.copy()), **words)
                exact = sp.fourier(points, bands, phases=phases, dtype="float64", **words)
                np.testing.assert_allclose(self.values(found), exact, rtol=0, atol=6e-7)

    @pytest.mark.parametrize("size", [1, 3e6, 1e15])
    def test_fourier_is_accurate_at_any_angle(self, size):
        rng = np.random.default_rng(0)
        times, (bands, phases) = rng.uniform(0, size, (999, 1)), rng.uniform(-1, 1, (2, 40))
        times, bands, phases = (each.astype(np.float32) for each in (times, bands, 99 * phases))
        found = portable.fourier(self.asarray(times), self.asarray(bands), phases=phases)
        exact = sp.fourier(times, bands, phases=phases, dtype="float64")
        assert np.abs(self.values(found) - exact).max() < 6e-7
        assert np.abs(self.values(found)).max() <= 1

    def test_fourier_keeps_digits_that_float32_lacks(self):
        times, bands = np.int32([[2**31 - 1], [-(2**31)], [16_777_217], [3]]), [0.1, 1e-3 * np.pi]
        found = portable.fourier(self.asarray(times), bands, phases=[1e6 + 0.1, 0])
        exact = sp.fourier(times, bands, phases=[1e6 + 0.1, 0], dtype="float64")
        assert np.abs(self.values(found) - exact).max() < 6e-7 + 2**-45 * 0.1 * 2**31

    def test_fourier_gives_nan_only_to_a_bad_coordinate(self):
        points = np.float32([[np.nan, -0.0], [1, np.inf], [2**53, 2**52]])
        found = self.values(portable.fourier(self.asarray(points), [1], channels="axis wave band"))
        assert np.isnan(found).tolist() == np.repeat([[1, 0], [0, 1], [1, 0]], 2, 1).tolist()
        assert not np.signbit(found[0, 2])
