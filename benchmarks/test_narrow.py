"""Narrow rows: each call makes about as many values at every width."""

import pytest

import sinpe_fast as sp
from cases import NARROW_VALUES, NARROW_WIDTHS, embeddings, narrow_positions


def encode(width, **options):
    positions = narrow_positions(width)
    return lambda: sp.encode(positions, width, **options)


def encode_points(width, **options):
    points = narrow_positions(width, axes=(2,))
    return lambda: sp.encode_points(points, width, **options)


def table(width, **options):
    return lambda: sp.table(NARROW_VALUES // width, width, **options)


def add(width, **options):
    x = embeddings((NARROW_VALUES // (1024 * width), 1024, width))
    return lambda: sp.add(x, **options)


def rope(width, **options):
    x = embeddings((NARROW_VALUES // (4096 * width), 4, 1024, width))
    turn = sp.Rope(width, rotary_dim=width - width % 2)
    return lambda: turn(x, **options)


CALLS = {"encode": encode, "encode_points": encode_points, "table": table, "add": add, "RoPE": rope}
VARIANTS = {
    **{call: (call, {}) for call in CALLS},
    **{f"{call}, Numba": (call, {"backend": "numba"}) for call in CALLS},
    **{f"{call}, sin_cos": (call, {"layout": "sin_cos"}) for call in ("encode", "table")},
    "encode, one thread": ("encode", {"threads": 1}),
}


@pytest.mark.parametrize("width", NARROW_WIDTHS)
@pytest.mark.parametrize("label", VARIANTS)
def test_narrow(measure, width, label):
    call, options = VARIANTS[label]
    measure(f"width {width}", label, CALLS[call](width, **options))
