"""Arguments that could mean two things are refused, on a first call and on a repeat."""

import functools

import numpy as np
import pytest

import sinpe_fast as sp
from sinpe_fast import portable
from support import DTYPES, assert_same_bits, random_array, repeated

X = random_array((2, 3, 8))
WITH_A_MASK = {
    "add": lambda mask: sp.add(X, mask=mask),
    "learned": lambda mask: sp.learned.add(X, X[0], mask=mask),
    "portable": lambda mask: portable.add(X, mask=mask),
    "numbering": sp.positions_from_mask,
}
M_ROPE = sp.Rope(8, axes=[0, 1, 2, 0])
HEADS = random_array((3, 3, 5, 8))
IDS = np.arange(45).reshape(3, 3, 5)


@pytest.mark.parametrize("name", WITH_A_MASK)
def test_a_mask_of_floats_that_is_zero_throughout(name):
    masks = [np.zeros((2, 3), dtype) for dtype in DTYPES]
    for mask in (*masks, -masks[0], [0.0] * 3, np.zeros(3).astype(object)):
        with pytest.raises(ValueError, match="additive mask.*pass booleans"):
            WITH_A_MASK[name](mask)


def test_a_repeat_refuses_it_too():
    mask = np.ones((2, 3), np.float32)
    repeated(lambda: sp.add(X, mask=mask))
    mask[...] = 0
    with pytest.raises(ValueError, match="additive mask"):
        sp.add(X, mask=mask)


def test_masks_that_leave_no_doubt():
    for mask in (np.zeros(3, bool), np.zeros((2, 3), int), [0, 0, 0]):
        assert_same_bits(sp.add(X, mask=mask), X)
    one_is_all_pads = sp.add(X, mask=np.float32([[0, 0, 0], [1, 1, 1]]))
    assert_same_bits(one_is_all_pads, np.stack([X[0], sp.add(X[1])]))
    assert sp.add(X[:, :0], mask=np.zeros((2, 0))).shape == (2, 0, 8)


@pytest.mark.parametrize("ids", [IDS, IDS[:, :1], IDS.tolist(), [[range(5)]] * 3], ids=range(4))
def test_the_ids_of_m_rope_are_no_positions(ids):
    repeated(functools.partial(sp.Rope(8), HEADS, positions=np.array(ids)))  # these are by head
    for call in (
        lambda: M_ROPE(HEADS, positions=ids),
        lambda: M_ROPE.qk(HEADS, HEADS, positions=ids),
        lambda: M_ROPE.tables(ids),
        lambda: portable.rotate(M_ROPE, HEADS, positions=ids),
        lambda: portable.tables(M_ROPE, ids),
    ):
        with pytest.raises(ValueError, match="first axis of 3.*pass points="):
            call()


def test_other_positions_still_serve_a_rope_with_axes():
    for ids in (IDS[:, 0], IDS[:1]):
        assert_same_bits(M_ROPE(HEADS, positions=ids), sp.Rope(8)(HEADS, positions=ids))
    repeated_ids = np.repeat(IDS[..., None], 3, -1)  # the cure that the message gives
    assert_same_bits(M_ROPE(HEADS, points=repeated_ids), sp.Rope(8)(HEADS, positions=IDS))
