"""What format 4 stored with a setting that is now refused gives the values that it gave then.

The files hold those values, as that release computed them from `EVENTS`.
"""

import copy
import datetime
import functools
import json
import pickle

import cloudpickle
import dill
import duckdb
import joblib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone

import sinpe_fast as sp
from sinpe_fast import frames
from support import STORED

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")

NAIVE = pd.to_datetime(["2024-03-30 05:00", "2024-03-31 04:00"]).as_unit("us")
EVENTS = pd.DataFrame(
    {"naive": NAIVE, "zoned": NAIVE.tz_localize("UTC").tz_convert("Europe/Berlin"), "n": [3, 30]}
)
COPIES = {
    "as stored": lambda value: value,
    "deepcopy": copy.deepcopy,
    **{
        module.__name__: lambda value, module=module: module.loads(module.dumps(value))
        for module in (pickle, cloudpickle, dill)
    },
}


def load(name):
    return pickle.loads((STORED / f"refused-{name}-4.pickle").read_bytes())


@pytest.fixture(params=COPIES)
def again(request):
    return COPIES[request.param]


def test_features_and_the_steps_of_lazy_polars_frames(again):
    stored = again(load("features"))
    assert len(stored["features"]) == 11
    for name, feature in stored["features"].items():
        assert repr(feature) == stored["reprs"][name]  # a DuckDB view depends on it
        expected = stored["values"][name]
        assert frames.with_features(EVENTS, feature).iloc[:, 3:].to_numpy().tolist() == expected
        lazy = frames.with_features(pl.from_pandas(EVENTS).lazy(), feature)
        assert again(lazy).collect()[:, 3:].to_numpy().tolist() == expected
        struct = stored["steps"][name](pl.from_pandas(EVENTS)[feature.column])
        assert struct.struct.unnest().to_numpy().tolist() == expected


def test_an_unpickler_written_in_python():
    assert (
        joblib.load(STORED / "refused-features-4.pickle")["features"]
        == load("features")["features"]
    )


def test_the_old_values_are_what_the_old_rules_say():
    values = load("features")["values"]
    for name, hours in {"unit": [3, 30], "naive origin": [-1, 22], "zoned origin": [0, 23]}.items():
        np.testing.assert_allclose(values[name], np.c_[np.sin(hours), np.cos(hours)], atol=1e-7)


def test_a_dask_frame(again):
    expected = np.hstack(list(load("features")["values"].values()))
    assert again(load("dask-frame")).compute().iloc[:, 3:].to_numpy().tolist() == expected.tolist()


def test_dask_arrays(again):
    arrays, values = again(load("dask-arrays")), load("features")["values"]
    assert len(arrays) == 6
    for name, array in arrays.items():
        assert array.compute().tolist() == values[name]


def test_a_duckdb_view():
    daily = frames.Periodic.as_stored("t", "1D", tz="Europe/Berlin")
    counted = frames.Sinusoidal.as_stored("n", 2, unit="h")
    with duckdb.connect(STORED / "refused-view-4.duckdb", read_only=True) as db:
        frames.with_features(db.sql("SELECT now() t, 0 n"), daily, counted, connection=db)
        assert db.sql("FROM v").fetchall() == [(0, 1, 0, 0, 1)]


def test_fitted_encoders(again):
    stored = again(load("encoders"))
    assert len(stored["encoders"]) == 13
    for name, encoder in stored["encoders"].items():
        table = EVENTS[list(encoder.feature_names_in_)]
        for fitting in (clone(encoder), encoder):  # a new fit is a new call
            with pytest.raises((TypeError, ValueError), match="^tz is|^unit is|origin"):
                fitting.fit(table)
        assert encoder.transform(table).tolist() == stored["values"][name]
        assert len(encoder.get_feature_names_out()) == len(stored["values"][name][0])


def test_fitted_encoders_keep_their_clocks():
    stored, in_utc = load("encoders"), EVENTS["zoned"].dt.tz_convert("UTC")
    assert stored["berlin"].transform(in_utc.to_frame()).tolist() == [[1, 0]] * 2
    texts = "2024-03-30T06:00+01:00", "2024-03-31T06:00+02:00"
    rows = [[datetime.datetime.fromisoformat(text)] for text in texts]
    for batch in (rows, rows[:1]):
        assert stored["offsets"].transform(batch).tolist() == [[1, 0]] * len(batch)
    with pytest.raises(ValueError, match="UTC, but had mixed offsets"):
        stored["offsets"].transform([[in_utc[0]]])


def test_the_same_settings_are_refused_in_a_new_call(again):
    for text in load("features")["reprs"].values():
        with pytest.raises((TypeError, ValueError), match="^tz is|^unit is|origin"):
            frames.with_features(EVENTS, again(eval(text, vars(frames).copy())))


def test_a_call_that_looks_like_a_stored_one_is_refused():
    written = {"column": "t", "periods": "1D", "harmonics": 1, "tz": "UTC", "missing": "null"}
    read = json.loads(json.dumps(written))
    for call in (functools.partial(frames.Periodic, **written), lambda: frames.Periodic(**read)):
        with pytest.raises(ValueError, match="pass 'day'"):
            call()


def test_a_users_partial_over_a_config_is_refused():
    config = json.loads('{"column": "t", "periods": "1D", "tz": "UTC", "missing": "null"}')
    make = functools.partial(frames.Periodic, **config)
    for call in (make, pickle.loads(pickle.dumps(make)), lambda: frames.Periodic(**config)):
        with pytest.raises(ValueError, match="pass 'day'"):
            call()


def test_a_new_dask_array_is_refused():
    lazy = load("dask-arrays")["one day"][:, 0].astype("i8").astype("M8[s]")
    with pytest.raises(ValueError, match="pass 'day'"):
        sp.periodic(lazy, "1D", tz="Europe/Berlin", assume_utc=True)


def test_a_stored_feature_keeps_the_checks_that_it_had():
    feature = load("features")["features"]["naive origin"]
    with pytest.raises(TypeError, match="leave origin out"):
        frames.with_features(pa.table({"zoned": [1]}), feature)
