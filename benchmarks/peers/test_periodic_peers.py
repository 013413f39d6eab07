"""Calendar features for a million minute stamps: 4 daily, 3 weekly and 10 yearly harmonics."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.preprocessing import FunctionTransformer
from statsmodels.tsa.deterministic import CalendarFourier

import sinpe_fast as sp
from cases import HARMONICS, STAMPS, irregular_stamps, minute_stamps, naive_calendar
from sinpe_fast.sklearn import PeriodicEncoder

DAY = 86400 * 10**9


def with_numpy(column, angles_in=np.float64):
    """It reduces in integers, and fills whole columns, which suits it best."""
    stamps = column.dt.tz_localize(None).to_numpy()
    ticks, years = stamps.view(np.int64), stamps.astype("M8[Y]")
    first, last = (edge.astype("M8[ns]").view(np.int64) for edge in (years, years + 1))
    phases = (
        ticks % DAY / DAY,
        (ticks + 3 * DAY) % (7 * DAY) / (7 * DAY),
        (ticks - first) / (last - first),
    )
    features = np.empty((sum(HARMONICS.values()), 2, len(ticks)), np.float32)
    rows, angles = iter(features), np.empty(len(ticks), angles_in)
    for phase, count in zip(phases, HARMONICS.values(), strict=True):
        phase = phase.astype(angles_in, copy=False)
        for harmonic in range(1, count + 1):
            sines, cosines = next(rows)
            np.multiply(phase, 2 * np.pi * harmonic, out=angles)
            np.sin(angles, out=sines), np.cos(angles, out=cosines)
    return features.reshape(-1, len(ticks)).T


def with_polars(frame):
    when = pl.col("when").dt.replace_time_zone(None)
    day = pl.col("wall").dt.epoch("ns") % DAY / DAY
    phases = {
        "week": (pl.col("wall").dt.weekday() - 1 + day) / 7,
        "year": (pl.col("wall").dt.ordinal_day() - 1 + day)
        / (365 + pl.col("wall").dt.is_leap_year().cast(pl.Int32)),
    }
    features = [
        getattr(pl.col(name) * (2 * np.pi * harmonic), part)()
        .cast(pl.Float32)
        .alias(f"{name}{part}{harmonic}")
        for name, count in HARMONICS.items()
        for harmonic in range(1, count + 1)
        for part in ("sin", "cos")
    ]
    return frame.lazy().select(wall=when).select(day=day, **phases).select(features).collect()


def with_statsmodels(column):
    index = pd.DatetimeIndex(column).tz_localize(None)
    terms = map(CalendarFourier, ("D", "W", "YE"), HARMONICS.values())
    return pd.concat([term.in_sample(index) for term in terms], axis=1)


@pytest.mark.parametrize("shape", [("naive",), ("zoned",)], ids=lambda shape: shape[0])
@pytest.mark.parametrize(
    "label", ["auto", "PeriodicEncoder", "NumPy", "NumPy, float32 angles", "Polars", "statsmodels"]
)
def test_calendar_features(measure, shape, label):
    column = pd.Series(minute_stamps(STAMPS), name="when")
    if shape == ("zoned",):
        column = column.dt.tz_localize("UTC").dt.tz_convert("Europe/Berlin")
    frame, polars_frame = column.to_frame(), pl.from_pandas(column).to_frame()
    settings = {"periods": list(HARMONICS), "harmonics": list(HARMONICS.values())}
    encoder = PeriodicEncoder(**settings).fit(frame)
    call = {
        "auto": lambda: sp.periodic(column, **settings),
        "PeriodicEncoder": lambda: encoder.transform(frame),
        "NumPy": lambda: with_numpy(column),
        "NumPy, float32 angles": lambda: with_numpy(column, np.float32),
        "Polars": lambda: with_polars(polars_frame),
        "statsmodels": lambda: with_statsmodels(column),
    }[label]
    exact = sp.periodic(column[-2000:], dtype="float64", **settings)
    measure(f"calendar {shape[0]}", label, call, exact)


def test_one_zoned_row(race):
    def formula(frame):
        return naive_calendar(frame["when"].dt.tz_localize(None).to_numpy())

    when = pd.Series(irregular_stamps(1000)).dt.tz_localize("UTC").dt.tz_convert("Europe/Berlin")
    frame = when.to_frame("when")
    ours = PeriodicEncoder(list(HARMONICS), harmonics=list(HARMONICS.values())).fit(frame)
    usual, row = FunctionTransformer(formula).fit(frame), frame[-1:]
    np.testing.assert_allclose(ours.transform(row), usual.transform(row), atol=1e-6)
    calls = {
        "PeriodicEncoder": lambda: ours.transform(row),
        "FunctionTransformer": lambda: usual.transform(row),
    }
    race("encoder, one zoned row", calls)
