"""Real positions at narrow widths: the float32 formula, and our scikit-learn encoder."""

import numpy as np
import pytest
import torch

import sinpe_fast as sp
from cases import NARROW_WIDTHS, THREADS, narrow_positions
from sinpe_fast.sklearn import SinusoidalEncoder

each_width = pytest.mark.parametrize("width", NARROW_WIDTHS)


@each_width
@pytest.mark.parametrize("library", [np, torch], ids=["NumPy", "torch"])
@pytest.mark.parametrize("one_sine", [False, True], ids=["usual", "one_sine"])
def test_float32_formula(measure, width, library, one_sine):
    """Both write sines, then cosines: the layout that suits them best."""
    torch.set_num_threads(THREADS)
    single, cosines = narrow_positions(width).astype(np.float32), width // 2
    ladder = (1e4 ** (-np.arange(0, width, 2) / width)).astype(np.float32)
    phases = np.float32([0] * len(ladder) + [np.pi / 2] * cosines)
    inputs = single[:, None], ladder, np.r_[ladder, ladder[:cosines]], phases
    positions, ladder, doubled, phases = map(library.asarray, inputs)

    def usual():
        angles = positions * ladder
        return library.concatenate((library.sin(angles), library.cos(angles[:, :cosines])), 1)

    def with_one_sine():
        angles = positions * doubled
        angles += phases
        return library.sin(angles, out=angles)

    label = f"float32 {'NumPy' if library is np else 'torch'}" + ", one sine" * one_sine
    exact = sp.encode(single[-512:], width, layout="sin_cos", dtype="float64")
    measure(f"width {width}", label, with_one_sine if one_sine else usual, exact)


@each_width
def test_encoder(measure, width):
    column = narrow_positions(width, axes=(1,))
    encoder = SinusoidalEncoder(width).fit(column)
    measure(f"width {width}", "SinusoidalEncoder", lambda: encoder.transform(column))
