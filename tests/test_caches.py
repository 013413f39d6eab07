"""All the caches together stay within the bytes that the docs promise."""

import numpy as np
import pytest

import sinpe_fast as sp
from sinpe_fast import _caches
from support import kept_bytes, peak_bytes

DIM = 4096
WAVES = np.linspace(0.1, 1, DIM // 2)
CALLS = {
    "scales": lambda i: sp.encode([1.0], DIM, scale=1 + i / 7),
    "frequencies": lambda i: sp.table(1, DIM, frequencies=WAVES + i),
    "lengths with equal frequencies": lambda i: sp.table(i, DIM, frequencies=WAVES),
    "add": lambda i: sp.add(np.ones((1, DIM)), frequencies=WAVES + i),
    "ropes": lambda i: sp.Rope.axial((DIM, 2), base=2 + i),
    "periods": lambda i: sp.periodic([1.0], list(range(2 + i, 400 + i))),
    "plans": lambda i: [sp.add(np.ones((i + 1, n, 2))) for n in range(1, 20)],
    "slopes": lambda i: sp.alibi_slopes(4 * DIM, max_bias=1 + i),
}


@pytest.mark.parametrize("name", CALLS)
def test_the_caches_share_one_budget(name, monkeypatch):
    monkeypatch.setattr(_caches, "_MOST_BYTES", 3 << 18)
    assert kept_bytes(CALLS[name], 24) < 1 << 20


def test_the_widest_encoding_fits_and_is_prepared_once():
    sp.encode([1.0], 1 << 20, scale=3)
    assert peak_bytes(lambda: sp.table(2, 1 << 20, scale=3)) < 12 << 20  # preparing takes 50 MiB
