"""A feature as a Polars expression. The oracle is the call on a NumPy array."""

import pickle
import re

import numpy as np
import polars as pl
import pytest

import sinpe_fast as sp
from sinpe_fast import frames
from sinpe_fast._frames import core
from support import assert_same_bits

EVENTS = pl.DataFrame({"user": [1, 2, 1, 2, 1], "t": [5, 6, 9, None, 30]})
CYCLE = frames.Periodic("t", 24, harmonics=2)


def cycle(values):
    return sp.periodic(values, 24, harmonics=2, missing="nan")


@pytest.fixture(params=["eager", "in-memory", "streaming"])
def run(request):
    if request.param == "eager":
        return lambda query: query(EVENTS)
    return lambda query: query(EVENTS.lazy()).collect(engine=request.param)


@pytest.mark.parametrize("feature", [CYCLE, frames.Sinusoidal("t", 3, into="v")])
def test_it_gives_what_with_features_gives(run, feature):
    result = run(lambda frame: frame.with_columns(feature.expr()))
    expected = frames.with_features(EVENTS, feature)
    assert (result.schema, result.rows()) == (expected.schema, expected.rows())


def polars_shares_functions():
    """An older Polars calls anybody's function again for each use of its result."""
    calls = []
    step = pl.col("t").map_batches(lambda t: calls.append(t) or t, pl.Int64, is_elementwise=True)
    EVENTS.lazy().select(a=step + 1, b=step + 2).collect(engine="in-memory")
    return len(calls) == 1


@pytest.mark.skipif(not polars_shares_functions(), reason="this Polars shares no call")
def test_it_computes_once(run, monkeypatch):
    rows, compute = [], core.Request.compute

    def noting(request, feature, values):
        rows.append(len(values))
        return compute(request, feature, values)

    monkeypatch.setattr(core.Request, "compute", noting)
    result = run(lambda frame: frame.select(CYCLE.expr()))
    assert_same_bits(result.to_numpy(), cycle([5, 6, 9, None, 30]))
    assert sum(rows) == len(EVENTS)


@pytest.mark.parametrize(
    "expression",
    [CYCLE.expr(pl.col("t").diff().over("user")), CYCLE.expr(pl.col("t").diff()).over("user")],
    ids=["around", "within"],
)
def test_a_gap_in_a_window(run, expression):
    result = run(lambda frame: frame.select(expression))
    assert result.columns == list(CYCLE.names)
    assert_same_bits(result.to_numpy(), cycle([None, None, 4, None, 21]))


def test_it_works_where_an_elementwise_expression_does(run):
    grouped = run(lambda frame: frame.group_by("user").agg(CYCLE.expr()).sort("user"))
    assert grouped["t_24_cos2"][0].to_list() == cycle([5, 9, 30])[:, 3].tolist()
    kept = run(lambda frame: frame.filter(pl.any_horizontal(CYCLE.expr() == 1)))
    assert kept["t"].to_list() == [6, 30]
    constant = run(lambda frame: frame.with_columns(CYCLE.expr(pl.lit(6)) * 2))
    assert constant["t_24_sin1"].to_list() == [2] * 5
    assert run(lambda frame: frame.head(0).select(CYCLE.expr())).shape == (0, 4)


def test_unix_times():
    feature = frames.Periodic("t", "day", epoch="ms")
    result = pl.DataFrame({"t": [1517966773840]}).select(feature.expr()).to_numpy()
    assert_same_bits(result, sp.periodic(np.array([1517966773840], "M8[ms]"), "day"))


@pytest.mark.parametrize("name", ["*", "^.*$"])
def test_a_name_is_no_pattern(name):
    frame = pl.DataFrame({name: [6], "other": [0]})
    assert frame.select(frames.Periodic(name, 24).expr()).rows() == [(1, 0)]


def test_it_pickles_by_public_names():
    stored = pickle.dumps(CYCLE.expr())
    assert set(re.findall(rb"sinpe_fast[.\w]*", stored)) == {b"sinpe_fast.frames"}
    assert EVENTS.select(pickle.loads(stored)).equals(EVENTS.select(CYCLE.expr()))


def test_what_it_refuses():
    with pytest.raises(TypeError, match="values is 't'; pass a Polars expression"):
        CYCLE.expr("t")
    with pytest.raises(TypeError, match="column is 0, but Polars' names are text"):
        frames.Periodic(0, 24).expr()
    with pytest.raises(TypeError, match="column 't' holds lists.*with_features"):
        pl.DataFrame({"t": [[1]]}).select(CYCLE.expr())
    with pytest.raises(TypeError, match="column 't' holds text"):
        pl.DataFrame({"t": ["1"]}).select(CYCLE.expr())
