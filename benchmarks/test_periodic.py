"""Periodic features: 34 columns for each value."""

import numpy as np
import pytest

import sinpe_fast as sp
from cases import HARMONICS, STAMPS, fill_on_all_threads, minute_stamps

OPTIONS = {
    "one thread": {"threads": 1},
    "Numba": {"backend": "numba"},
    "float64": {"dtype": "float64"},
}


@pytest.mark.parametrize("rows", [STAMPS // 10, STAMPS])
@pytest.mark.parametrize(
    "label", ["auto", *OPTIONS, "shuffled", "real numbers", "fill, all threads"]
)
def test_periodic(measure, rows, label):
    values, periods = minute_stamps(rows), list(HARMONICS)
    if label == "shuffled":
        np.random.default_rng(0).shuffle(values)
    if label == "real numbers":
        values, periods = np.arange(rows) / 60, [24, 168, 8765.82]
    options = {"harmonics": list(HARMONICS.values()), **OPTIONS.get(label, {})}
    calls = {"fill, all threads": lambda: fill_on_all_threads((rows, 34))}
    measure(
        f"periodic {rows:,}",
        label,
        calls.get(label, lambda: sp.periodic(values, periods, **options)),
    )


@pytest.mark.parametrize("backend", ["cython", "numba"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_rows_and_columns(measure, backend, order):
    values = np.random.default_rng(0).permutation(minute_stamps(STAMPS))
    out = np.ones((STAMPS, 34), np.float32, order)
    options = {"harmonics": list(HARMONICS.values()), "backend": backend, "threads": 1}
    measure(
        f"one thread, shuffled periodic {STAMPS:,}",
        f"{backend}, order {order}",
        lambda: sp.periodic(values, list(HARMONICS), out=out, **options),
    )
