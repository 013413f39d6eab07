"""Periodic features: 34 columns for each value."""

import numpy as np
import pytest

import sinpe_fast as sp
from cases import (
    HARMONICS,
    STAMPS,
    fill_on_all_threads,
    irregular_stamps,
    minute_stamps,
    naive_calendar,
)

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


def calendar(values, **options):
    periods, counts = list(HARMONICS), list(HARMONICS.values())
    return lambda: sp.periodic(values, periods, harmonics=counts, **options)


@pytest.mark.parametrize("rows", [1, 64])
def test_few_dates(race, rows):
    stamps = irregular_stamps(rows)
    calls = {"auto": calendar(stamps), "NumPy": lambda: naive_calendar(stamps)}
    np.testing.assert_allclose(calls["auto"](), calls["NumPy"](), atol=1e-6)
    race(f"periodic {rows}", calls)


@pytest.mark.parametrize("rows", [2000, STAMPS])
@pytest.mark.parametrize("label", ["no zone", "zoned", "zoned, one 9999-12-31"])
def test_zones(measure, rows, label):
    pa, stamps = pytest.importorskip("pyarrow"), irregular_stamps(rows)
    if "9999" in label:
        stamps[rows // 2] = np.datetime64("9999-12-31")
    zone = None if label == "no zone" else "Europe/Berlin"
    measure(f"periodic zones {rows:,}", label, calendar(pa.array(stamps, pa.timestamp("us", zone))))


@pytest.mark.parametrize("holder", ["NumPy", "NumPy, column-major out", "Arrow", "Polars"])
@pytest.mark.parametrize("label", ["none", "1%"])
def test_nulls(measure, holder, label):
    values = irregular_stamps(STAMPS)
    if label == "1%":
        values[np.random.default_rng(1).random(STAMPS) < 0.01] = np.datetime64("NaT", "us")
    if holder == "Arrow":
        values = pytest.importorskip("pyarrow").array(values)
    if holder == "Polars":
        values = pytest.importorskip("polars").Series(values)
    out = np.empty((STAMPS, 34), np.float32, "F") if "out" in holder else None
    measure(f"periodic nulls, {holder}", label, calendar(values, missing="nan", out=out))


@pytest.mark.parametrize("count", [10, 100, 1000])
def test_many_periods(measure, count):
    values, periods = np.arange(STAMPS // 100), list(range(2, count + 2))
    measure("periodic, many periods", f"{count} periods", lambda: sp.periodic(values, periods))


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
