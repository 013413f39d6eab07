import itertools
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sinpe_fast as sp
from sinpe_fast import analysis
from support import DTYPES

far = st.integers(-(2**40), 2**40)
dims = st.integers(1, 40).map(lambda pairs: 2 * pairs)
presets = st.sampled_from(["vaswani", "marian", "whisper", "musicgen", "flux_timestep"])


def test_wavelengths():
    wavelengths = analysis.wavelengths(512)
    assert (wavelengths[0], round(wavelengths[-1])) == (2 * np.pi, 60611)
    assert analysis.wavelengths(9, preset="whisper")[-1] == pytest.approx(2 * np.pi * 1e4)


@given(far, far, dims, presets)
def test_rotations_compose(j, k, dim, preset):
    m_j, m_k, m_sum = analysis.rotation([j, k, j + k], dim, preset=preset)
    np.testing.assert_allclose(m_j @ m_k, m_sum, rtol=0, atol=2e-15)


@given(far, far, dims)
def test_a_rotation_acts_on_sin_and_cos(position, k, dim):
    before, after = sp.encode([position, position + k], dim, dtype="float64").reshape(2, -1, 2, 1)
    np.testing.assert_allclose(analysis.rotation(k, dim) @ before, after, rtol=0, atol=2e-15)


@given(far, far, dims, presets)
def test_shift_and_similarity_equal_direct_encoding(position, k, dim, preset):
    dim += preset == "musicgen"  # its zero column leaves the pairs whole
    before, after = sp.encode([position, position + k], dim, dtype="float64", preset=preset)
    np.testing.assert_allclose(analysis.shift(before, k, preset=preset), after, rtol=0, atol=2e-15)
    assert analysis.similarity(k, dim, preset=preset) == pytest.approx(before @ after, abs=1e-13)
    assert np.abs(before).max() <= 1


def test_shift_broadcasts_and_keeps_the_dtype():
    shifted = analysis.shift(sp.table(3, 8), [10, 20, 30])
    assert shifted.dtype == np.float32
    np.testing.assert_allclose(shifted, sp.encode([10, 21, 32], 8), atol=2e-7)


@pytest.mark.parametrize(("length", "dim"), [(2, 8), (300, 2), (400, 4), (200, 64)])
def test_min_distance_equals_a_search_of_all_pairs(length, dim):
    table = sp.table(length, dim, dtype="float64")
    distances = np.linalg.norm(table[:, None] - table, axis=-1)[np.triu_indices(length, 1)]
    assert analysis.min_distance(length, dim) == pytest.approx(distances.min(), rel=1e-9)


def test_min_distance_keeps_its_precision_across_blocks():
    assert analysis.min_distance(400_000, 2) == pytest.approx(2 * abs(np.sin(312689 / 2)), rel=1e-9)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize(
    ("dim", "options"),
    [(128, {}), (8, {}), (4, {}), (2, {}), (33, {"preset": "musicgen"}), (16, {"scale": -0.5})],
)
def test_decode_recovers_every_position_up_to_the_longest_wavelength(dtype, dim, options):
    positions = np.arange(int(analysis.wavelengths(dim, **options).max()) + 1)
    decoded = analysis.decode(sp.encode(positions, dim, dtype=dtype, **options), **options)
    assert np.abs(decoded - positions).max() < 0.01


def test_decode_takes_reals_and_noise():
    positions = np.array([[0, 0.25, 1], [3, 54000.5, 54410]])
    encodings = sp.encode(positions, 128, dtype="float64")
    np.testing.assert_allclose(analysis.decode(encodings), positions, rtol=0, atol=1e-10)
    for seed in range(8):
        noise = np.random.default_rng(seed).normal(0, 0.02, encodings.shape)
        np.testing.assert_allclose(analysis.decode(encodings + noise), positions, rtol=0, atol=0.1)


@pytest.mark.parametrize("dim", [512, 2048])
def test_decode_gives_nan_for_what_it_cannot_read(dim):
    noise = np.random.default_rng(0).normal(size=(100, dim))
    for encodings in (sp.encode([70000, -9000, 10**6], dim), noise, np.zeros(dim)):
        assert np.isnan(analysis.decode(encodings)).all()


@pytest.mark.parametrize("dim", [8, 64, 128, 512, 2048])
def test_decode_keeps_what_it_reads_rightly_through_heavy_noise(dim, monkeypatch):
    random = np.random.default_rng(0)
    positions = random.uniform(0, 6000, 200)
    exact, noise = sp.encode(positions, dim), random.normal(size=(200, dim))
    spikes = 1000 * (np.arange(dim) == dim // 2)
    inputs = [exact + 0.5 * noise, exact + 1.5 * noise, exact / 99, exact + spikes, np.sign(exact)]
    checked = analysis.decode(inputs)
    monkeypatch.setattr(analysis, "_agrees", lambda *_: True)
    is_right = np.abs((unchecked := analysis.decode(inputs)) - positions) < 1
    assert is_right.sum() > 200
    np.testing.assert_array_equal(checked[is_right], unchecked[is_right])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: analysis.wavelengths(5), "without its cosine"),
        (lambda: analysis.rotation(np.inf, 4), "k is inf"),
        (lambda: analysis.shift(np.ones((3, 4)), [1, 2]), "k has shape"),
        (lambda: analysis.min_distance(1, 4), "length must be at least 2"),
        (lambda: analysis.decode([0.0, np.nan]), r"encodings\[1\] is nan"),
        (lambda: analysis.decode([0.0, 1.0], scale=0), "every frequency is zero"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_decode_takes_steps_in_proportion_to_the_width():
    def steps(dim):
        encodings, lines = sp.encode(np.arange(100, 2100), dim), itertools.count()

        def count(*_):
            next(lines)
            return count

        analysis.decode(encodings[:1])
        before = sys.gettrace()
        sys.settrace(count)
        try:
            analysis.decode(encodings)
        finally:
            sys.settrace(before)
        return next(lines)

    assert steps(2560) < 10.5 * steps(256)
