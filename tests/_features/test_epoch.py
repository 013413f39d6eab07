"""Numbers that are Unix times give what their instants give."""

import pickle
from decimal import Decimal
from fractions import Fraction

import dask.array as da
import numpy as np
import pandas as pd
import pytest

import sinpe_fast as sp
from sinpe_fast import frames, sklearn
from sinpe_fast._columns import epochs, reading
from support import assert_same_bits

PER_DAY = {"D": 1, "s": 86400, "ms": 86400 * 10**3, "us": 86400 * 10**6, "ns": 86400 * 10**9}
OPTIONS = {"periods": ["day", "week", "year", "90min"], "harmonics": 2, "tz": "Europe/Berlin"}


def counts_and_dates(unit):
    counts = np.random.default_rng(0).integers(-9000 * PER_DAY[unit], 30000 * PER_DAY[unit], 200)
    return counts, pd.Series(counts.view(f"M8[{unit}]")).dt.tz_localize("UTC")


def test_an_earthquake():
    assert sp.periodic(1517966773840, "day", epoch="ms") == pytest.approx([0.367, 0.930], abs=5e-4)


@pytest.mark.parametrize("unit", PER_DAY)
def test_counts_give_the_bits_of_their_dates(unit):
    counts, dates = counts_and_dates(unit)
    expected = sp.periodic(dates, **OPTIONS)
    decimals = [Decimal(count) for count in counts.tolist()]
    for values in (counts, counts.tolist(), decimals, pd.Series(counts, dtype="Int64")):
        assert_same_bits(sp.periodic(values, epoch=unit, **OPTIONS), expected)
    late = counts > 0
    assert_same_bits(sp.periodic(counts[late].astype("u8"), epoch=unit, **OPTIONS), expected[late])


@pytest.mark.parametrize("unit", PER_DAY)
def test_a_real_is_rounded_to_the_nearest_microsecond(unit):
    length = Fraction(PER_DAY["us"], PER_DAY[unit])
    halves = [float((k + Fraction(1, 2)) / length) for k in range(-200, 200)]
    reals = [*halves, *np.random.default_rng(1).uniform(-2e4, 2e4, 200) * PER_DAY[unit]]
    found = epochs.as_instants("x", reading.read("x", np.array(reals)), unit).values
    assert found.dtype == "M8[us]"
    assert found.view(np.int64).tolist() == [round(Fraction(real) * length) for real in reals]


@pytest.mark.parametrize(
    "values",
    [[21600, None], [21600.0, np.nan], [Decimal("21600.0000001"), None], [21600, -(2**63)]],
)
def test_missing_values(values):
    assert sp.periodic(values, "day", epoch="s", missing="zero").tolist() == [[1, 0], [0, 0]]
    with pytest.raises(ValueError, match=r"values\[1\] is missing"):
        sp.periodic(values, "day", epoch="s")


@pytest.mark.parametrize("far", [np.inf, 1e30, 2**70, np.uint64(2**63)])
def test_a_count_that_is_no_date_is_refused(far):
    with pytest.raises(ValueError, match=r"values\[1\] is .* too far from 1970"):
        sp.periodic(np.array([far - far if far != np.inf else 0, far]), "day", epoch="s")


def test_refusals():
    with pytest.raises(TypeError, match=r"epoch='D', 's', 'ms', 'us' or 'ns'.*20050101.*parsed"):
        sp.periodic([200501010600], "day")
    with pytest.raises(TypeError, match="holds dates, and no numbers"):
        sp.periodic(np.zeros(0, "M8[s]"), "day", epoch="s")
    with pytest.raises(TypeError, match="the period 24 does not fit"):
        sp.periodic([1], 24, epoch="s")
    with pytest.raises(ValueError, match="epoch"):
        frames.Sinusoidal("t", 4, epoch="h")
    with pytest.raises(ValueError, match="only one of origin and values has a time zone"):
        sp.periodic([1], "14D", epoch="s", origin="2024-01-05")


def test_dask_arrays():
    counts, dates = counts_and_dates("ms")
    lazy = sp.periodic(da.from_array(counts, 64), epoch="ms", **OPTIONS)
    assert_same_bits(lazy.compute(), sp.periodic(dates, **OPTIONS))


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("Periodic", OPTIONS),
        ("Sinusoidal", {"dim": 6, "unit": "h"}),
        ("Sinusoidal", {"dim": 6, "unit": "D", "origin": "2020-01-01T00:00Z"}),
    ],
)
def test_features_and_encoders(kind, options):
    counts, dates = (pd.DataFrame({"t": values}) for values in counts_and_dates("ms"))
    plain, unix = (getattr(frames, kind)("t", **options, epoch=unit) for unit in (None, "ms"))
    assert "epoch" not in repr(plain)
    assert plain != unix == pickle.loads(pickle.dumps(unix))
    found, expected = frames.with_features(counts, unix), frames.with_features(dates, plain)
    assert_same_bits(found.iloc[:, 1:].to_numpy(), expected.iloc[:, 1:].to_numpy())
    encoder = getattr(sklearn, f"{kind}Encoder")
    fitted = encoder(**options, epoch="ms").fit(counts)
    assert_same_bits(fitted.transform(counts), encoder(**options).fit_transform(dates))
    assert_same_bits(fitted.transform(counts.astype(float)), fitted.transform(counts))
