import pytest

import sinpe_fast as sp
from digests import DIGESTS, ENCODINGS, digests
from support import largest_error


def test_the_bits_are_those_pinned(build):
    assert digests(build.partition("-")[0]) == DIGESTS


@pytest.mark.parametrize("name", ENCODINGS)
def test_the_pinned_values_are_exact(name):
    positions, dim, convention = ENCODINGS[name]
    values = sp.encode(positions, dim, dtype="float64", **convention)
    assert largest_error(values, positions, **convention) < 5e-16
