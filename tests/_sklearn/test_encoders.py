import datetime
import pickle

import dateutil.tz
import mpmath
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks, get_tags
from statsmodels.datasets import co2

import sinpe_fast as sp
from sinpe_fast import frames
from sinpe_fast.sklearn import PeriodicEncoder, SinusoidalEncoder
from support import ROOT, STORED, assert_same_bits, largest_error

DATES = pd.to_datetime(["2024-03-01 06:00", "2024-03-01 00:00", "2024-03-03 00:30"])
IN_TOKYO = DATES.tz_localize("UTC").tz_convert("Asia/Tokyo")
HOURS = [6, 0, 48.5]


@pytest.fixture
def frame():
    return pd.DataFrame(
        {"id": [2**53 - 1, 2, 3], "when": DATES, "wait": DATES - DATES[1], "x": HOURS}
    )


each_encoder = pytest.mark.parametrize("kind", [PeriodicEncoder, SinusoidalEncoder])


@each_encoder
@pytest.mark.parametrize("options", [{}, {"dtype": "float64", "missing": "zero"}])
def test_estimator_checks(monkeypatch, kind, options):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # without it, one check skips itself
    results = estimator_checks.check_estimator(kind(4, **options))
    assert {result["status"] for result in results} == {"passed"}


@pytest.mark.parametrize(
    "check",
    [
        "check_dataframe_column_names_consistency",
        "check_get_feature_names_out_error",
        "check_global_output_transform_pandas",
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_set_output_transform_polars",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
    ],
)
@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@each_encoder
def test_feature_name_checks(check, kind):
    getattr(estimator_checks, check)(kind.__name__, kind(4))


def test_mixed_columns(frame):
    result = SinusoidalEncoder(6, unit="h", preset="marian").fit_transform(frame)
    blocks = [
        sp.encode(column, 6, preset="marian") for column in (frame["id"], HOURS, HOURS, HOURS)
    ]
    assert_same_bits(result, np.hstack(blocks))


@pytest.mark.parametrize(
    ("column", "origin"),
    [
        (DATES.as_unit("s"), "2024-02-29"),
        (DATES.as_unit("ns"), datetime.date(2024, 2, 29)),
        (pd.Series(DATES.to_pydatetime(), dtype=object), np.array("2024-02-29", "M8[D]")),
        (pd.Series(DATES, dtype=pd.ArrowDtype(pa.timestamp("us"))), pd.Period("2024-02-29")),
        (IN_TOKYO, pd.Timestamp("2024-02-29 01:00", tz="Europe/Paris")),
        (IN_TOKYO, "2024-02-29T01:00+01"),
    ],
)
def test_dates_in_any_form(column, origin):
    encoder = SinusoidalEncoder(4, unit="h", origin=origin, dtype="float64")
    expected = sp.encode(np.add(HOURS, 24), 4, dtype="float64")
    assert_same_bits(encoder.fit_transform(pd.DataFrame({"when": column})), expected)
    assert_same_bits(encoder.fit_transform(np.asarray(column)[:, None]), expected)


def test_the_origin_learned_in_fit_is_kept(frame):
    fresh = SinusoidalEncoder(4, unit="h").fit(frame)
    stored = pickle.loads((ROOT / "tests/stored/encoder-1.pickle").read_bytes())
    for encoder in (fresh, stored):
        assert_same_bits(encoder.transform(frame[2:]), fresh.transform(frame)[2:])
        assert encoder.origins_ == [None, np.datetime64("2024-03-01"), None, None]


def test_in_a_pipeline(frame):
    columns = ColumnTransformer(
        [("t", SinusoidalEncoder(3, unit="h", preset="musicgen"), ["when"])]
    )
    pipeline = make_pipeline(columns, Ridge(1e-6)).set_output(transform="pandas")
    assert pipeline.fit(frame, [1, 2, 3]).predict(frame) == pytest.approx([1, 2, 3], abs=0.01)
    assert list(pipeline[0].transform(frame)) == ["t__when_cos0", "t__when_sin0", "t__when_zero"]


@pytest.mark.parametrize("name", ["when", "wait", "x"])
def test_a_missing_value_names_its_column_and_row(frame, name):
    encoder = SinusoidalEncoder(4).fit(frame)
    frame.loc[2, name] = None
    for call in (encoder.transform, encoder.fit):
        with pytest.raises(ValueError, match=f"column '{name}' has a missing value .* in row 2"):
            call(frame)


def test_months_and_arrow_tables(frame):
    months = np.array([["2020-01"], ["2020-03"]], "M8[M]")
    assert_same_bits(SinusoidalEncoder(4, unit="D").fit_transform(months), sp.encode([0, 60], 4))
    encoder = SinusoidalEncoder(4)
    assert_same_bits(encoder.fit_transform(pa.table(frame)), encoder.fit_transform(frame))


def test_other_mistakes(frame):
    with pytest.raises(ValueError, match="origin must be a date"):
        SinusoidalEncoder(4, origin="20200101").fit(frame)
    with pytest.raises(ValueError, match="'x0' has a missing value .* in row 1"):
        SinusoidalEncoder(4).fit(np.ma.masked_equal([[1], [2]], 2))
    with pytest.raises(ValueError, match="mixes dates and durations"):
        SinusoidalEncoder(4).fit([[datetime.date(2020, 1, 1)], [datetime.timedelta(1)]])
    with pytest.raises(ValueError, match="is 9007199254740993"):
        SinusoidalEncoder(4).fit(np.array([[2**53 + 1]], object))
    with pytest.raises(TypeError, match="'when' holds numbers, but held dates"):
        SinusoidalEncoder(4).fit(frame).transform(frame.assign(when=1))
    with pytest.raises(TypeError, match="'x'.*parse it first"):
        SinusoidalEncoder(4).fit(frame.assign(x="a"))
    with pytest.raises(ValueError, match="unknown unit 'M'.*PeriodicEncoder"):
        SinusoidalEncoder(4, unit="M").fit(frame)
    with pytest.raises(ValueError, match="origin must be a date"):
        SinusoidalEncoder(4, origin=5).fit(frame)
    with pytest.raises(ValueError, match="too far from 1500"):
        SinusoidalEncoder(4, origin="1500-01-01").fit(pd.DataFrame({"t": DATES.as_unit("ns")}))


def test_periodic_features_and_their_names(frame):
    periods, local = ["day", datetime.timedelta(minutes=90)], DATES.tz_localize("Asia/Kolkata")
    table = frame[["when", "wait"]].assign(when=local)
    expected = np.hstack([sp.periodic(table[name], periods, harmonics=[2, 1]) for name in table])
    encoder = PeriodicEncoder(periods, harmonics=[2, 1])
    for given in (table, pl.from_pandas(table), pa.table(table), table.to_numpy().tolist()):
        assert_same_bits(encoder.fit_transform(given), expected)
    result = encoder.set_output(transform="polars").fit_transform(pl.from_pandas(table))
    assert result.columns[:6] == [
        *(f"when_day_{part}" for part in ("sin1", "cos1", "sin2", "cos2")),
        *("when_90min_sin1", "when_90min_cos1"),
    ]
    names = PeriodicEncoder([24.0, 365.25]).fit(frame[["x"]]).get_feature_names_out()
    assert names[::2].tolist() == ["x_24_sin1", "x_365.25_sin1"]


def test_a_periodic_encoder_pickles_as_its_settings(frame):
    fresh = PeriodicEncoder(["day", "year"], harmonics=[4, 2], missing="zero").fit(frame[["when"]])
    before = pickle.dumps(fresh)
    expected = fresh.transform(frame[["when"]])
    assert pickle.dumps(fresh) == before
    assert b"sinpe_fast.sklearn._" not in before
    stored = pickle.loads((STORED / "periodic-encoder-2.pickle").read_bytes())
    assert_same_bits(stored.transform(frame[["when"]]), expected)


@pytest.mark.parametrize("encoder", [PeriodicEncoder("day"), SinusoidalEncoder(4)], ids=type)
def test_dates_with_and_without_a_zone_do_not_mix(encoder):
    naive, zoned = (pd.DataFrame({"when": d}) for d in (DATES, DATES.tz_localize("Asia/Tokyo")))
    for fitted, given in ((naive, zoned), (zoned, naive)):
        with pytest.raises(TypeError, match="'when' holds dates with.* a time zone, but held"):
            encoder.fit(fitted).transform(given)
    with pytest.raises(TypeError, match="without a time zone"):
        encoder.transform(pl.from_pandas(naive))


@pytest.mark.parametrize(("missing", "filler"), [("nan", np.nan), ("zero", 0)])
@pytest.mark.parametrize(("kind", "setting"), [(PeriodicEncoder, "day"), (SinusoidalEncoder, 2)])
def test_missing_values_can_be_filled(frame, kind, setting, missing, filler):
    whole = frame[["when", "wait"]]
    holed, expected = whole.copy(), kind(setting).fit_transform(whole)
    holed.loc[0, "when"], expected[0, :2] = None, filler
    encoder = kind(setting, missing=missing)
    assert_same_bits(encoder.fit_transform(holed), expected)
    assert_same_bits(encoder.transform(whole.assign(when=np.nan))[:1], expected[:1])


@pytest.mark.parametrize("unit", ["us", "ms", "s", "h", "W"])
@pytest.mark.parametrize("convention", [{}, {"layout": "cos_sin", "scale": 3, "odd": "zero"}])
def test_timestamps_are_not_rounded(unit, convention):
    ticks = np.random.default_rng(0).integers(-17 * 10**17, 17 * 10**17, 3000)
    ticks[:4] = 17 * 10**17, 17 * 10**17 + 100, -1, 0
    stamps, per_unit = (
        ticks.view("M8[ns]")[:, None],
        np.timedelta64(1, unit) // np.timedelta64(1, "ns"),
    )
    wide, single = (
        SinusoidalEncoder(5, unit=unit, origin="1970", dtype=dtype, **convention).fit_transform(
            stamps
        )
        for dtype in ("float64", "float32")
    )
    with mpmath.workdps(60):
        counts = [mpmath.mpf(int(tick)) / int(per_unit) for tick in ticks[:40]]
    assert largest_error(wide[:40], counts, **convention) < 1e-15
    assert_same_bits(single, wide.astype(np.float32))
    if unit == "us" and not convention:
        assert wide[:2, 0] == pytest.approx([0.43036, 0.51833], abs=1e-5)


def test_a_count_past_2_to_the_53_is_refused():
    with pytest.raises(ValueError, match="is 9007199254740993"):
        SinusoidalEncoder(2, unit="ns").fit(np.array([[2**53 + 1]], "m8[ns]"))


def test_a_failed_fit_leaves_the_earlier_one_whole():
    naive, zoned = pd.DataFrame({"a": DATES}), pd.DataFrame({"a": DATES.tz_localize("Asia/Tokyo")})
    encoder = SinusoidalEncoder(2).fit(naive)
    before = pickle.dumps(encoder)
    with pytest.raises(ValueError, match="missing value"):
        encoder.fit(zoned.shift())
    assert pickle.dumps(encoder) == before


@pytest.mark.parametrize(
    "table",
    [
        np.array([["24"]]),
        np.array([[b"24"]]),
        np.array([[1], ["24"]], object),
        np.array([[datetime.date(2024, 3, 1)], ["2024-03-02"]], object),
        pd.DataFrame({"a": ["24"]}, dtype="category"),
        pl.DataFrame({"a": ["24"]}),
    ],
)
@each_encoder
def test_text_is_refused(kind, table):
    with pytest.raises(TypeError, match="parse it first"):
        kind(4).fit(table)


@each_encoder
def test_booleans_and_long_doubles_are_numbers(kind):
    for table in ([[True]], pl.DataFrame({"a": [True]}), np.ones((1, 1), np.longdouble)):
        assert_same_bits(kind(4).fit_transform(table), kind(4).fit_transform([[1]]))


@each_encoder
def test_text_in_a_buffer_is_no_number(kind):
    with pytest.raises(TypeError, match="pass a number or a time"):
        kind(4).fit(pd.DataFrame({"a": [bytearray(b"24")]}))


def test_a_duration_needs_a_unit():
    with pytest.raises(ValueError, match="timedelta64, whose unit has no fixed length"):
        SinusoidalEncoder(2, unit="h").fit(np.array([[3]]).view("m8"))


def test_a_unit_or_an_origin_that_no_column_uses_is_refused(frame):
    with pytest.raises(TypeError, match="unit is 'h', but column 'id' holds numbers"):
        SinusoidalEncoder(2, unit="h").fit(frame[["id", "x"]])
    with pytest.raises(TypeError, match="'wait' holds durations.*leave origin out"):
        SinusoidalEncoder(2, origin="2024-03-01").fit(frame[["wait", "x"]])
    found = SinusoidalEncoder(1, unit="h", origin="2024-03-01").fit_transform(frame[["x", "when"]])
    np.testing.assert_allclose(found, np.sin([HOURS, HOURS]).T, atol=1e-7)


def test_a_unit_does_not_make_dates_of_integers():
    """They may be Unix times or, as the second is, the digits of a date."""
    for number in (1517966773840, 200501010600):
        with pytest.raises(TypeError, match="leave unit out.*epoch=.*must be parsed"):
            SinusoidalEncoder(2, unit="ms").fit([[number]])
    dates = np.array([[1517966773840]], "M8[ms]")
    assert PeriodicEncoder("day").fit_transform(dates)[0] == pytest.approx([0.367, 0.93], abs=5e-4)


def test_an_origin_has_a_zone_exactly_if_the_dates_do():
    zoned = pd.DataFrame({"t": [pd.Timestamp("2024-07-01 06:00", tz="Europe/Berlin")]})
    with pytest.raises(ValueError, match="column 't' has one, and origin has none"):
        SinusoidalEncoder(2, origin="2024-07-01T06:00").fit(zoned)
    encoder = SinusoidalEncoder(2, origin="2024-07-01T06:00+02:00")
    assert encoder.fit_transform(zoned).tolist() == [[0, 1]]
    with pytest.raises(ValueError, match="origin has one, and column 'u' has none"):
        encoder.fit(zoned.assign(u=DATES[0]))


def test_a_period_as_the_origin_stands_for_its_start():
    frame = pd.DataFrame({"m": pd.PeriodIndex(["2024-01"], freq="M")})
    settings = {"unit": "D", "origin": pd.Period("2024-01")}
    assert SinusoidalEncoder(2, **settings).fit_transform(frame).tolist() == [[0, 1]]
    result = frames.with_features(frame, frames.Sinusoidal("m", 2, **settings))
    assert result.iloc[0, 1:].tolist() == [0, 1]


def test_an_origin_is_a_date_in_iso_form():
    dates = np.array([["2024"]], "M8[D]")
    for origin in ("-0044-03-15", "0800-12-25"):
        encoder = SinusoidalEncoder(2, unit="D", origin=origin).fit(dates)
        assert encoder.origins_ == [np.datetime64(origin)]
    for origin in ("today", "now", "", b"2024-03", "800-12-25", "2024-03 "):
        with pytest.raises(ValueError, match="origin must be a date"):
            SinusoidalEncoder(2, origin=origin).fit(dates)


def test_minutes():
    found = SinusoidalEncoder(2, unit="min").fit_transform(np.array([[120]], "m8[s]"))
    assert_same_bits(found, sp.encode([2], 2))


@pytest.mark.filterwarnings("ignore:.*are constant")  # each date is at the same hour
def test_dates_that_lose_their_zone_in_serving():
    zoned = pd.DataFrame({"t": pd.to_datetime(["2024-03-30 05:00Z", "2024-03-31 04:00Z"])})
    naive = zoned.apply(lambda column: column.dt.tz_localize(None))
    encoder = PeriodicEncoder("day", tz="Europe/Berlin", assume_utc=True)
    for fitted, served in ((zoned, naive), (naive, zoned)):
        assert clone(encoder).fit(fitted).transform(served).tolist() == [[1, 0]] * 2
    with pytest.raises(ValueError, match="pass 'day' in its place"):
        encoder.set_params(periods="1D").fit(naive)


def test_what_the_periodic_encoder_does_not_guess():
    assert PeriodicEncoder(4).fit_transform([[np.int64(2**60 + 1), 1.0]]).tolist() == [[1, 0] * 2]
    with pytest.raises(TypeError, match="parse it first"):
        PeriodicEncoder(24).fit(pd.DataFrame({"a": ["20240101"]}))
    with pytest.raises(ValueError, match="each only once"):
        PeriodicEncoder([24, 24.0]).fit([[1]])
    nulls = PeriodicEncoder("day", missing="zero").fit(pd.DataFrame({"a": [np.nan]}))
    assert nulls.transform(pd.DataFrame({"a": DATES[:1]})).tolist() == [[1, 0]]


@pytest.mark.filterwarnings("ignore:.*are constant")  # each date is at the same hour
def test_a_feed_that_changes_zone_after_fitting():
    stamps = pd.DataFrame(
        {"when": pd.date_range("2025-01-06 06:00", periods=2, tz="America/New_York")}
    )
    in_utc = stamps.apply(lambda column: column.dt.tz_convert("UTC"))
    assert in_utc.when[0].hour == 11
    encoder = PeriodicEncoder("day").fit(stamps)
    for given in (stamps, in_utc, pl.from_pandas(in_utc), pa.table(in_utc), in_utc.astype(object)):
        assert encoder.transform(given).tolist() == [[1, 0]] * 2
    fixed = PeriodicEncoder("day", tz="America/New_York").fit(in_utc)
    assert fixed.transform(in_utc).tolist() == [[1, 0]] * 2


@pytest.mark.parametrize("served", ["UTC", "Asia/Kolkata", "-03:00", None])
def test_each_column_follows_the_zone_that_it_was_fitted_on(served):
    instants = pd.date_range("2024-01-01", periods=60, freq="151h", tz="UTC")
    fitted = pd.DataFrame(
        {z: instants.tz_convert(z) for z in ("Europe/Berlin", "UTC", "Asia/Tokyo")}
    )
    encoder = PeriodicEncoder("day", assume_utc=served is None).fit(fitted[:1])
    found = encoder.transform(pd.DataFrame(dict.fromkeys(fitted, instants.tz_convert(served))))
    angles = np.stack([fitted[zone].dt.hour * np.pi / 12 for zone in fitted], 1)
    np.testing.assert_allclose(found[:, 0::2], np.sin(angles), atol=1e-7)
    np.testing.assert_allclose(found[:, 1::2], np.cos(angles), atol=1e-7)


@pytest.mark.parametrize("served", ["+02:00", "UTC", "Europe/Berlin"])
def test_a_fixed_offset_does_not_say_which_clock_to_follow(served):
    winter = pd.DataFrame({"t": pd.to_datetime(["2024-01-01T06:00+01:00"])})
    summer = pd.DataFrame({"t": pd.to_datetime(["2024-07-01T06:00+02:00"]).tz_convert(served)})
    encoder = PeriodicEncoder("day", missing="zero").fit(winter)
    assert encoder.transform(winter).tolist() == [[1, 0]]
    with pytest.raises(ValueError, match=r"'t' has the time zone .* had \+01:00 in fit.*tz="):
        encoder.transform(summer)
    assert encoder.transform(summer.shift()).tolist() == [[0, 0]]
    assert encoder.set_params(tz="Europe/Berlin").fit(winter).transform(summer).tolist() == [[1, 0]]
    assert PeriodicEncoder("16h").fit(winter).transform(summer).shape == (1, 2)  # it needs no clock


def test_a_zone_that_cannot_be_found_by_name_is_not_followed():
    zone = dateutil.tz.tzstr("CET-1CEST,M3.5.0,M10.5.0/3")
    rows = [[datetime.datetime(2024, 7, 1, 6, tzinfo=zone)]]
    encoder = PeriodicEncoder("day").fit(rows)
    assert encoder.transform(rows).tolist() == [[1, 0]]
    with pytest.raises(ValueError, match="has the time zone UTC.*tz="):
        encoder.transform([[rows[0][0].astimezone(datetime.UTC)]])


@pytest.mark.parametrize("encoder", [PeriodicEncoder(7, dtype="int8"), SinusoidalEncoder(dtype=[])])
def test_a_bad_dtype_waits_for_fit(encoder):
    assert "dtype" in repr(encoder)
    assert encoder._repr_html_()
    assert get_tags(encoder).transformer_tags
    with pytest.raises(ValueError, match="unsupported dtype"):
        encoder.fit([[1]])


@pytest.mark.parametrize("encoder", [PeriodicEncoder([7, 24]), SinusoidalEncoder(6)])
@pytest.mark.parametrize("output", ["pandas", "polars"])
def test_a_frame_gets_the_arrays_bits(encoder, output):
    values = np.arange(200.0).reshape(100, 2)
    expected = clone(encoder).fit_transform(values)
    assert expected.flags.c_contiguous
    result = clone(encoder).set_output(transform=output).fit_transform(values)
    assert_same_bits(result.to_numpy(), expected)


def test_polars_gets_no_columns_of_objects():
    encoder = PeriodicEncoder(7, dtype="bfloat16").set_output(transform="polars")
    with pytest.raises(ValueError, match="Polars has no dtype bfloat16"):
        encoder.fit_transform([[1]])


@pytest.mark.filterwarnings("ignore:.*are constant")  # each date is at the same hour
def test_offsets_on_either_side_of_a_clock_change_are_one_zone():
    texts = "2024-03-30T06:00+01:00", "2024-03-31T06:00+02:00", "2024-03-31T04:00Z"
    rows = [[datetime.datetime.fromisoformat(text)] for text in texts]
    encoder = PeriodicEncoder("day").fit(rows[:2])
    assert encoder.zones_ == [("+01:00", "+02:00")]
    for batch in (rows[:1], rows[:2]):
        assert encoder.transform(batch).tolist() == [[1, 0]] * len(batch)
    for batch in (rows[2:], rows):
        with pytest.raises(ValueError, match=r"zone UTC, but had \+01:00 and \+02:00 in fit.*tz="):
            encoder.transform(batch)


def test_the_sinusoidal_encoder_carries_no_trend_forward():
    """These are the figures in docs/pipelines.md."""
    weeks = co2.load().data.dropna().rename_axis("when").reset_index()
    weeks["days"] = (weeks["when"] - weeks["when"].min()).dt.days
    past, future, errors = weeks[weeks["when"] < "1997"], weeks[weeks["when"] >= "1997"], []
    for step, column in [("passthrough", "days"), (SinusoidalEncoder(16, unit="D"), "when")]:
        model = make_pipeline(step, Ridge()).fit(past[[column]], past["co2"])
        errors.append(np.abs(model.predict(future[[column]]) - future["co2"]).mean())
    assert errors == pytest.approx([3.6, 19], rel=0.03)
