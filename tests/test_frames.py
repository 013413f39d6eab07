"""Features as values. tests/_frames runs them on the engines."""

import datetime
import pickle

import numpy as np
import pytest

from sinpe_fast import frames
from support import STORED

FEATURES = [
    frames.Periodic("when", ["day", "week"], harmonics=[2, 0], tz="Europe/Berlin"),
    frames.Periodic("when", ["day", "week"], harmonics=[2, 0], tz="Europe/Paris"),
    frames.Periodic("when", "day", harmonics=2, missing="zero"),
    frames.Periodic("when", "365.25D", origin="2024-01-01", prefix="season"),
    frames.Sinusoidal("gap", 5, preset="whisper"),
    frames.Sinusoidal("gap", 5, preset="whisper", unit="h"),
    frames.Sinusoidal("gap", 2, frequencies=[0.5], origin=datetime.date(2024, 1, 1)),
]


NEWER = [
    frames.Periodic("when", "day", tz="Europe/Berlin", assume_utc=True, into="clock"),
    frames.Sinusoidal("gap", 1, unit="min"),
    frames.Sinusoidal("gap", 1, unit="min", into="gap_sin0"),
]


def test_names():
    assert NEWER[0].names == ("clock",)
    assert FEATURES[0].names == ("when_day_sin1", "when_day_cos1", "when_day_sin2", "when_day_cos2")
    assert FEATURES[3].names[0].startswith("season_")
    assert FEATURES[4].names == ("gap_sin0", "gap_sin1", "gap_cos0", "gap_cos1", "gap_zero")


def test_features_compare_hash_and_pickle():
    copies = pickle.loads(data := pickle.dumps(features := FEATURES + NEWER))
    assert copies == features
    assert len({*features, *copies}) == len(features)
    assert b"sinpe_fast._" not in data
    assert frames.Periodic("t", ["day"], harmonics=[1]) == frames.Periodic("t", "day")


def test_stored_features_open():
    assert pickle.loads((STORED / "features-3.pickle").read_bytes()) == FEATURES
    assert pickle.loads((STORED / "features-4.pickle").read_bytes()) == NEWER


def test_minutes_have_two_names():
    assert frames.Sinusoidal("gap", 1, unit="m") == NEWER[1]


def test_a_feature_cannot_be_changed():
    periods, harmonics = ["day"], np.array([1])
    feature = frames.Periodic("t", periods, harmonics=harmonics)
    periods[0], harmonics[0] = "week", 2
    assert pickle.loads(pickle.dumps(feature)) == frames.Periodic("t", "day")
    for name in ("column", "names", "periods"):
        with pytest.raises(AttributeError):
            setattr(feature, name, 1)


def test_the_repr_makes_the_feature_again():
    for feature in FEATURES + NEWER:
        assert eval(repr(feature), {**vars(frames), "datetime": datetime}) == feature


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: frames.Periodic(["a", "b"], "day"), "column must be a column's name"),
        (lambda: frames.Periodic("t", "dya"), "did you mean 'day'"),
        (lambda: frames.Periodic("t", ["day", "day"]), "name each only once"),
        (lambda: frames.Periodic("t", "day", tz="Europe/Berln"), "Europe/Berln"),
        (lambda: frames.Periodic("t", ["24h", "year"], tz="UTC"), "pass 'day' in its place"),
        (lambda: frames.Periodic("t", "7D", tz="UTC"), "7D follows no wall clock"),
        (lambda: frames.Periodic("t", "day", missing="nan"), "Known: null, zero, raise"),
        (lambda: frames.Periodic("t", "day", harmonic=2), "did you mean 'harmonics'"),
        (lambda: frames.Periodic("t", "day", prefix=1), "prefix must be text"),
        (lambda: frames.Periodic("t", "day", into=1), "into must be text"),
        (lambda: frames.Periodic("t", "day", into=""), "whole name"),
        (lambda: frames.Sinusoidal("t", 2, into="v", prefix="p"), "and no prefix"),
        (lambda: frames.Periodic("t", "day", assume_utc="yes"), "True or False"),
        (lambda: frames.Sinusoidal("t", 0), "dim must be at least 1"),
        (lambda: frames.Sinusoidal("t", 4, unit="month"), "vary in length"),
        (lambda: frames.Sinusoidal("t", 4, frequencies=[1]), "needs 2"),
        (lambda: frames.Sinusoidal("t", 4, origin="now"), "origin must be a date"),
        (lambda: frames.with_features(None), "pass one or more"),
        (lambda: frames.with_features(None, FEATURES), "each as an argument"),
        (lambda: frames.with_features(None, FEATURES[0], dtype="bfloat16"), "no data frame has"),
    ],
)
def test_a_bad_setting_is_refused_when_it_is_given(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
