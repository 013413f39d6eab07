"""A plan is shared by the calls that it fits, and by no other; values are checked every time."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sinpe_fast as sp
from sinpe_fast._compute.machine import executor
from sinpe_fast._compute.planning import recipes
from support import assert_same_bits, fresh_dispatcher, random_array, read_only


def test_a_decoding_loop_makes_one_plan():
    x = random_array((2, 4, 1, 16))
    with fresh_dispatcher(), mock.patch.object(recipes, "Recipe", wraps=recipes.Recipe) as made:
        for step in range(5):
            rope = sp.Rope(16, base=100 + step)
            rope(x, start=step), rope(x, start=[step, 9]), rope(x, positions=[[step], [0.5]])
        assert made.call_count == 1


@pytest.mark.parametrize(
    ("good", "bad", "message"),
    [
        ({"positions": [1, 2]}, {"positions": [1, 2**60]}, r"positions\[1\]"),
        ({"axis": 0}, {"axis": False}, "axis must be an integer"),
        ({"axis": 0}, {"axis": 0.0}, "axis must be an integer"),
        ({"out": np.ones((2, 4))}, {"out": read_only(np.ones((2, 4)))}, "read-only"),
    ],
)
def test_a_good_call_does_not_excuse_a_bad_one(good, bad, message):
    for call in (sp.add, sp.Rope(4)):
        call(np.ones((2, 4)), **good)
        with pytest.raises((TypeError, ValueError), match=message):
            call(np.ones((2, 4)), **bad)


def test_equal_scales_of_either_sign_keep_it():
    x = np.ones((1, 2))
    for scale in (0.0, -0.0):
        assert_same_bits(sp.add(x, mask=[0], x_scale=scale), x * scale)


@given(st.lists(st.integers(0, 9), min_size=1, max_size=4), st.integers(1, 99), st.integers(1, 5))
def test_boxes_cover_each_cell_once(shape, most, grain):
    visits = np.zeros(shape, int)
    for box in executor.boxes(tuple(shape), most, grain):
        assert 0 < visits[box].size <= most
        visits[box] += 1
    assert (visits == 1).all()
