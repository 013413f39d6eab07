"""A kernel refuses a code that it does not know, and leaves its result as it was."""

from types import SimpleNamespace

import numpy as np
import pytest

from sinpe_fast._backends import contract, registry
from sinpe_fast._backends.native import baseline

WAVES, TABLE, ROWS = np.ones((4, 2)), np.ones((3, 4)), np.arange(3, dtype=np.intp)
ADD = SimpleNamespace(kernel="add", scale=1.0)
ROTATE = SimpleNamespace(kernel="rotate", pairing=contract.SIN_COS)

#: What each kernel takes between `out`, of shape (3, 4), and the element.
ARGUMENTS = {
    "direct": (range(3), WAVES, contract.SIN_COS),
    "recurrence": (range(3), WAVES, contract.SIN_COS),
    "at_points": (np.ones((3, 1)), WAVES, np.zeros(2, np.intp)),
    "harmonics": (np.ones((1, 2, 3), np.int64), np.array([2], np.int64)),
    "add": (TABLE, TABLE, ROWS, ADD),
    "rotate": (TABLE, TABLE, ROWS, ROTATE),
}


@pytest.fixture
def kernels(build):
    return registry.probe(build.partition("-")[0]).kernels


def assert_refused(message, kernel, *arguments):
    out = np.full((3, 4), 7.0)
    with pytest.raises(ValueError, match=message):
        kernel(out, *arguments)
    assert (out == 7).all()


@pytest.mark.parametrize("element", [-1, 99])
@pytest.mark.parametrize("name", ARGUMENTS)
def test_an_unknown_element_is_refused(kernels, name, element):
    assert_refused(f"unknown element {element}", getattr(kernels, name), *ARGUMENTS[name], element)


@pytest.mark.parametrize("name", ["direct", "recurrence"])
def test_an_unknown_layout_is_refused(kernels, name):
    kernel = getattr(kernels, name)
    assert_refused("unknown layout 99", kernel, range(3), WAVES, 99, contract.FLOAT64)


@pytest.mark.parametrize("pairing", [-1, contract.COS_SIN, 99])
def test_an_unknown_pairing_is_refused(kernels, pairing):
    operation = SimpleNamespace(kernel="rotate", pairing=pairing)
    arguments = TABLE, TABLE, ROWS, operation, contract.FLOAT64
    assert_refused(f"unknown pairing {pairing}", kernels.rotate, *arguments)


def test_cython_refuses_an_unknown_kernel():
    operation = SimpleNamespace(kernel="scale", scale=1.0, pairing=contract.SIN_COS)
    arguments = TABLE, TABLE, ROWS, operation, contract.FLOAT64
    assert_refused("unknown kernel 'scale'", baseline.add, *arguments)
