"""The integer arithmetic behind the frequencies, against mpmath."""

from unittest import mock

import mpmath
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import sinpe_fast as sp
from sinpe_fast._spec import conventions, frequencies, wide

positives = st.floats(5e-324, 1e308) | st.floats(0.5, 2)


def nearest(value):
    with mpmath.workprec(53):
        return float(+value)


@given(positives)
def test_logarithms_are_correctly_rounded(x):
    with mpmath.workprec(400):
        assert wide.log(x) == nearest(mpmath.log(x))


@given(st.floats(1, 1e9), st.sampled_from([2.0, 1.5, 128 / 126]))
def test_powers_are_correctly_rounded(x, exponent):
    with mpmath.workprec(400):
        assert wide.power(x, exponent) == nearest(mpmath.power(x, exponent))


@given(
    st.floats(0.01, 1e30),
    st.integers(3, 300) | st.just(8192),
    st.sampled_from([0.0, 1.0, 0.1, -2.0]),
    st.sampled_from([1.0, 1000.0, -0.3]),
)
def test_both_parts_of_each_frequency_are_correctly_rounded(base, dim, shift, scale):
    found = conventions.sinusoid(conventions.Convention(base, freq_shift=shift, scale=scale), dim)
    radians = found.radians
    with mpmath.workprec(400):
        for k in np.unique(np.linspace(0, len(radians) - 1, 20).astype(int)).tolist():
            true = scale * mpmath.power(base, -k / (mpmath.mpf(dim) / 2 - shift))
            high = nearest(turns := true / (2 * mpmath.pi))
            assert found.waves[:2, k].tolist() == [high, nearest(turns - high)]
            assert radians[k] == nearest(true)


@given(
    st.floats(1, 1e9) | st.floats(1, 1e308),
    st.integers(1, 300) | st.just(8192),
    st.sampled_from([0.0, 0.1, -2.0, 0.5 - 1e-9]),
)
def test_a_ladder_from_c_has_the_bits_of_pythons(base, width, shift):
    sp.table(1, 2, backend="cython")  # this loads the kernels
    waves, reach = frequencies.prepare(frequencies.ladder(base, width, shift))
    with mock.patch.object(frequencies, "powers", None):
        from_c = frequencies.prepare_ladder(base, width, shift)
    assert (from_c[0].tobytes(), from_c[1]) == (waves.tobytes(), reach)
