"""What a release stored through scikit-learn, Dask and torch still opens."""

import io
import pickle
import re
import sys

import cloudpickle
import dill
import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch

import sinpe_fast as sp
import sinpe_fast.torch as st
from sinpe_fast import frames, portable
from support import STORED, assert_same_bits, random_array, run_python

ROPE = sp.Rope(8, gain=1.5)
AXIAL = sp.Rope.axial([2, 6], base=100)
POINTS = np.array([[0.0, 1], [2, 3], [5, 4]])
EVENTS = pd.DataFrame({"when": pd.to_datetime(["2024-03-30 05:00Z", "2024-03-31 16:00Z"])})
FEATURES = (
    frames.Periodic("when", "day", tz="Europe/Berlin"),
    frames.Sinusoidal("when", 4, unit="D"),
)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_a_function_transformer():
    transformer = pickle.loads((STORED / "transformer-1.pickle").read_bytes())
    assert_same_bits(transformer.transform(np.arange(3)), sp.table(3, 6))


def test_the_tasks_of_a_dask_graph():
    tasks = pickle.loads((STORED / "dask-tasks-1.pickle").read_bytes())
    x, positions = random_array((1, 3, 8)), np.arange(3).reshape(1, 3, 1)
    mask = tasks["mask"](np.array([0, 1, 1])).reshape(1, 3, 1)
    assert_same_bits(tasks["add"](x, positions - 1, mask), sp.add(x, mask=[0, 1, 1], x_scale=2))
    assert_same_bits(tasks["rope"](x, positions), ROPE(x, inverse=True))
    weights = np.arange(40.0).reshape(5, 8)
    assert_same_bits(tasks["learned"](x, positions), sp.learned.add(x, weights))


def test_the_tasks_of_a_dask_graph_of_format_2():
    tasks = pickle.loads((STORED / "dask-tasks-2.pickle").read_bytes())
    x, ids = random_array((1, 3, 8)), np.arange(3)
    features = sp.periodic(ids, [24, 7], harmonics=[2, 1], origin=3, dtype="float64")
    assert_same_bits(tasks["periodic"](ids), features)
    assert_same_bits(tasks["encode"](ids), sp.encode(ids, 6, preset="whisper"))
    assert_same_bits(tasks["encode_points"](POINTS), sp.encode_points(POINTS, 8, preset="mae"))
    assert_same_bits(tasks["tables"](POINTS)[1], AXIAL.tables(points=POINTS)[1])
    positions, mask = ids.reshape(1, 3, 1), tasks["mask"](np.array([0, 1, 1])).reshape(1, 3, 1)
    added = sp.add(x, mask=[0, 1, 1], x_scale=2, base=50)
    assert_same_bits(tasks["add"](x, positions - 1, mask), added)
    assert_same_bits(tasks["points"](x, POINTS[None]), AXIAL(x, points=POINTS, inverse=True))
    assert_same_bits(tasks["shift"](x, positions), AXIAL.shift(x, ids))
    weights = np.arange(40.0).reshape(5, 8)
    assert_same_bits(tasks["learned"](x, positions), sp.learned.add(x, weights))


def test_dask_arrays_of_format_4():
    stored, x = (
        pickle.loads((STORED / "dask-arrays-4.pickle").read_bytes()),
        random_array((2, 3, 8)),
    )
    expected = {
        "add": sp.add(x, mask=[0, 1, 1], x_scale=2),
        "points": AXIAL(x, points=POINTS),
        "shift": ROPE.shift(x, 4),
        "learned": sp.learned.add(x, np.arange(40.0).reshape(5, 8)),
        "encode": sp.table(3, 6),
        "tables": AXIAL.tables(points=POINTS)[1],
        "periodic": sp.periodic(np.arange(3), 24),
    }
    for name, array in expected.items():
        assert_same_bits(stored[name].compute(), array)


@pytest.mark.parametrize("pickler", [cloudpickle, dill], ids=lambda module: module.__name__)
def test_methods_of_format_4(pickler):
    stored = pickler.loads((STORED / f"methods-4.{pickler.__name__}").read_bytes())
    x = torch.from_numpy(random_array((3, 8)))
    assert (stored["package"], stored["add"]) == (sp, sp.add)
    assert stored["from_config"]({"head_dim": 4, "rope_theta": 7}) == sp.Rope(4, base=7)
    assert stored["axial"]([2, 6], base=100) == AXIAL
    assert torch.equal(stored["qk"](x, x, points=POINTS)[1], AXIAL(x, points=POINTS))
    assert torch.equal(stored["forward"](x), ROPE(x))


@pytest.mark.parametrize("pickler", [cloudpickle, dill], ids=lambda module: module.__name__)
@pytest.mark.filterwarnings("ignore:can't resolve package")  # dill did not store __package__
def test_picklers_that_copy_a_class_method(pickler):
    fresh = pickler.dumps({"axial": sp.Rope.axial, "from_config": sp.Rope.from_config})
    assert not re.search(rb"sinpe_fast[.\w]*\._", fresh)
    copies, config = [fresh], {"head_dim": 4, "rope_theta": 7}
    if sys.version_info[:2] == (3, 11):  # the files hold that version's bytecode
        copies.append((STORED / f"class-methods-2.{pickler.__name__}").read_bytes())
        oldest = pickler.loads((STORED / f"from-config-1.{pickler.__name__}").read_bytes())
        assert oldest(config) == sp.Rope(4, base=7)
    for methods in map(pickler.loads, copies):
        assert methods["from_config"](config) == sp.Rope(4, base=7)
        assert methods["axial"]([2, 6], base=100) == AXIAL


def test_a_checkpoint_under_an_allow_list():
    with torch.serialization.safe_globals([sp.Rope]):
        assert torch.load(STORED / "checkpoint-1.pt", weights_only=True) == {"rope": ROPE}


@pytest.mark.parametrize("first", ["torch", "sinpe_fast"])
def test_an_old_checkpoint_opens_whichever_is_imported_first(first):
    code = f"""
        import {first}, torch, sinpe_fast as sp
        with torch.serialization.safe_globals([sp.Rope, sp.Plan]):
            stored = torch.load({str(STORED / "checkpoint-2.pt")!r}, weights_only=True)
        print(stored["rope"] == sp.Rope.axial([2, 6], base=100), type(stored["plan"]) is sp.Plan)
    """
    assert run_python(code) == "True True"


def test_a_checkpoint_of_format_4():
    with torch.serialization.safe_globals([sp.Rope, sp.Plan]):
        stored = torch.load(STORED / "checkpoint-4.pt", weights_only=True)
    assert (stored["rope"], type(stored["plan"])) == (AXIAL, sp.Plan)


def test_a_new_checkpoint_under_an_allow_list():
    torch.save(values := [AXIAL, sp.explain(2, 4)], file := io.BytesIO())
    file.seek(0)
    with torch.serialization.safe_globals([sp.Rope, sp.Plan]):
        assert torch.load(file, weights_only=True) == values


def test_modules_and_functions_of_format_2():
    stored = torch.load(STORED / "modules-2.pt", weights_only=False)
    x = torch.from_numpy(random_array((2, 3, 8)))
    assert torch.equal(stored["rotary"](x, points=POINTS), AXIAL(x, points=POINTS))
    assert torch.equal(stored["qk"](x, x, points=POINTS)[1], AXIAL(x, points=POINTS))
    added = sp.add(x, frequencies=[1, 0.5, 0.25, 0.125], x_scale=2)
    assert torch.equal(stored["sinusoidal"](x), added)
    stored["learned"].reset_parameters()
    assert torch.equal(stored["learned"](x), sp.add(x, preset="marian"))
    assert (stored["encode"], stored["patch"], stored["table"]) == (st.encode, st.patch, sp.table)


@pytest.mark.parametrize("file", [f"patched-model-{number}.pt" for number in (2, 4, 5)])
def test_a_patched_model_and_its_handle(file):
    stored = torch.load(STORED / file, weights_only=False)
    model, ids = stored["model"], stored["ids"]

    def rotary_output():
        return model.model.rotary_emb(torch.ones(1), ids)[0]

    assert not isinstance(rotary_output(), torch.Tensor)
    torch.testing.assert_close(model(ids).logits, stored["logits"])
    its_own = None if file.endswith("5.pt") else False  # the default when it was stored
    assert st.patch(model).patched == st.patch(model, portable=its_own).patched
    stored["handle"].remove()
    assert isinstance(rotary_output(), torch.Tensor)
    torch.testing.assert_close(model(ids).logits, stored["logits"])


def test_a_patched_model_that_was_stored_without_a_record_follows_an_edit():
    stored = torch.load(STORED / "patched-model-4.pt", weights_only=False)
    rotary, ids = stored["model"].model.rotary_emb, stored["ids"]
    assert not isinstance(rotary(torch.ones(1), ids)[0], torch.Tensor)
    rotary.inv_freq /= 4
    assert isinstance(rotary(torch.ones(1), ids)[0], torch.Tensor)


def test_an_exported_program_of_format_2():
    program = torch.export.load(STORED / "exported-2.pt2").module()
    x, points = torch.from_numpy(random_array((2, 5, 8))), torch.arange(10.0).view(5, 2)
    turned, learned = program(x, points)
    assert torch.equal(turned, AXIAL(x, points=points))
    assert torch.equal(learned, sp.add(x, preset="marian"))


def test_portable_modules_and_a_portable_patch_of_format_4():
    modules = torch.load(STORED / "modules-4.pt", weights_only=False)
    x = torch.from_numpy(random_array((3, 8)))
    for module, plain in zip(modules, (sp.add, ROPE, sp.add), strict=True):
        assert module.portable
        torch.testing.assert_close(module(x), plain(x))
    ropes = pickle.loads((STORED / "patched-ropes-4.pickle").read_bytes())
    assert ropes.portable
    assert ropes.angles(torch.arange(3)[None], None).whole.rope == sp.Rope(8, base=100)


def test_plain_modules_and_functions_of_format_4():
    stored = torch.load(STORED / "plain-modules-4.pt", weights_only=False)
    x = torch.from_numpy(random_array((3, 2, 8)))
    assert torch.equal(stored["rotary"](x, points=POINTS), AXIAL(x, points=POINTS, axis=0))
    assert torch.equal(stored["sinusoidal"](x), sp.add(x, x_scale=2))
    assert stored["sinusoidal"].portable is stored["rotary"].portable is False
    assert torch.equal(stored["bias"](1)[:, 0, 0], stored["bias"].weight[0])
    assert len(stored["names"]) == 8
    assert all(value is getattr(st, name) for name, value in stored["names"].items())


def test_an_exported_program_of_format_4():
    x, ids = torch.from_numpy(random_array((2, 5, 8))), torch.tensor([4, 0, 1, 800, 2])
    added, turned = torch.export.load(STORED / "exported-4.pt2").module()(x, ids)
    torch.testing.assert_close(added, sp.add(x, positions=ids, x_scale=2))
    assert torch.equal(turned, ROPE(x[:1], positions=ids))


def test_a_graph_of_operators_of_format_4():
    """`make_fx` records the operators, with their specs."""
    x, ids = torch.from_numpy(random_array((2, 5, 8))), torch.tensor([4, 0, 1, 800, 2])
    expected = (
        *ROPE.qk(x, x[:1], positions=ids),
        ROPE(x, start=3, inverse=True),
        sp.add(x, positions=ids, x_scale=2),
        sp.encode(ids, 6),
    )
    graph = pickle.loads((STORED / "graph-4.pickle").read_bytes())
    torch.testing.assert_close(graph(x, ids), expected, rtol=0, atol=0)


def test_modules_and_functions_of_format_3():
    stored = torch.load(STORED / "modules-3.pt", weights_only=False)
    x, fresh = (
        torch.from_numpy(random_array((2, 3, 8))),
        st.RelativeBias(2, buckets=8, max_distance=20),
    )
    fresh.load_state_dict(stored["state"])
    for bias in (stored["bias"], fresh):
        assert torch.equal(bias(30), stored_bias(30))
    assert torch.equal(stored["sinusoidal"](x), sp.add(x, x_scale=2))
    assert torch.equal(stored["rotary"](x), ROPE(x))
    assert torch.equal(stored["learned"](x), sp.add(x))
    assert (stored["alibi"], stored["encode_points"]) == (st.alibi, st.encode_points)


def stored_bias(length):
    offsets = torch.arange(length) - torch.arange(length)[:, None]
    buckets = sp.relative_buckets(offsets, buckets=8, max_distance=20)
    return torch.arange(16.0).view(8, 2)[buckets].permute(2, 0, 1)


def test_exported_biases_of_format_3():
    relative, alibi = torch.export.load(STORED / "exported-3.pt2").module()(torch.ones(30))
    assert torch.equal(relative, stored_bias(30))
    assert_same_bits(alibi.numpy(), sp.alibi(2, 30, causal=True))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_encoders_of_format_3():
    stored = pickle.loads((STORED / "encoders-3.pickle").read_bytes())
    assert stored["periodic"].transform(EVENTS).tolist() == [[1, 0], [-1, 0]]
    days = [0, 35 / 24]  # from the first date that it was fitted on
    np.testing.assert_allclose(
        stored["sinusoidal"].transform(EVENTS), sp.encode(days, 4), atol=1e-7
    )


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_encoders_of_format_4():
    stored = pickle.loads((STORED / "encoders-4.pickle").read_bytes())
    in_utc = EVENTS.assign(when=EVENTS["when"].dt.tz_localize(None))
    assert stored["periodic"].transform(in_utc).tolist() == [[1, 0], [-1, 0]]
    np.testing.assert_allclose(
        stored["sinusoidal"].transform(EVENTS), sp.encode([0, 35 / 24], 4), atol=1e-7
    )


@pytest.mark.parametrize("file", ["dask-frame-3.pickle", "dask-frame-4.pickle"])
def test_a_dask_frame(file):
    stored = pickle.loads((STORED / file).read_bytes())
    pd.testing.assert_frame_equal(stored.compute(), frames.with_features(EVENTS, *FEATURES))


def test_the_steps_of_a_lazy_polars_frame_of_format_3():
    """Polars stores a plan in a format of its own version, with these functions inside."""
    steps, events = (
        pickle.loads((STORED / "polars-steps-3.pickle").read_bytes()),
        pl.from_pandas(EVENTS),
    )
    for step, feature in zip(steps, FEATURES, strict=True):
        expected = frames.with_features(events, feature).drop("when")
        assert step(events["when"]).struct.unnest().equals(expected)


def test_the_steps_of_a_lazy_polars_frame_of_format_4():
    daily, vector = pickle.loads((STORED / "polars-steps-4.pickle").read_bytes())
    when = pl.from_pandas(EVENTS)["when"]
    assert daily(when).struct.unnest().rows() == [(1, 0), (-1, 0)]
    assert_same_bits(vector(when).to_numpy()[1:], sp.encode([19813 + 2 / 3], 4))


def test_a_duckdb_view_of_format_4():
    code = f"""
        import duckdb
        from sinpe_fast import frames
        with duckdb.connect({str(STORED / "views-4.duckdb")!r}, read_only=True) as db:
            db.execute("SET enable_progress_bar = false")  # a slow query would print it
            frames.with_features(db.sql("SELECT 0 i"), frames.Periodic("i", 4), connection=db)
            print(db.sql("FROM v").fetchall())
    """
    assert run_python(code) == "[(1, 1.0, 0.0), (2, 0.0, -1.0)]"


UNIX_TIMES = [1711774800, 1711900800]  # the instants of EVENTS
DAYS = sp.encode([19812 + 5 / 24, 19813 + 2 / 3], 4)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_features_and_encoders_of_format_5():
    stored, times = pickle.loads((STORED / "features-5.pickle").read_bytes()), {"t": UNIX_TIMES}
    daily, vector, zoned, once_refused = stored["features"]
    found = frames.with_features(pl.DataFrame(times), daily, vector)
    assert found.select(daily.names).rows() == [(1, 0), (-1, 0)]
    assert_same_bits(found["pe"].to_numpy(), DAYS)
    assert zoned == FEATURES[0]
    elapsed = frames.with_features(EVENTS, once_refused)[[*once_refused.names]].to_numpy()
    assert_same_bits(elapsed, sp.periodic(EVENTS["when"], "1D"))
    assert stored["periodic"].transform(pd.DataFrame(times)).tolist() == [[1, 0], [-1, 0]]
    assert stored["in_berlin"].transform(EVENTS).tolist() == [[1, 0], [-1, 0]]
    found = stored["sinusoidal"].transform(pd.DataFrame(times))
    np.testing.assert_allclose(found, sp.encode([0, 35 / 24], 4), atol=1e-7)


def test_dask_graphs_of_format_5():
    stored = pickle.loads((STORED / "dask-5.pickle").read_bytes())
    features = sp.fourier(POINTS, [1, 0.1], phases=[0, 1], inputs="last")
    assert_same_bits(stored["fourier"].compute(), features)
    assert stored["periodic"].compute().tolist() == [[1, 0], [-1, 0]]
    assert_same_bits(stored["add"].compute(), sp.add(np.zeros((1, 3, 4), "f4"), mask=[0, 1, 1]))
    assert stored["frame"].compute()["t_day_sin1"].tolist() == [[1, -1], []]


def test_the_steps_of_polars_of_format_5():
    in_expr, vector, of_lists = pickle.loads((STORED / "polars-steps-5.pickle").read_bytes())
    assert in_expr(pl.Series("t", UNIX_TIMES)).struct.unnest().rows() == [(1, 0), (-1, 0)]
    assert_same_bits(vector(pl.Series("t", UNIX_TIMES)).to_numpy(), DAYS)
    assert of_lists(pl.Series("t", [UNIX_TIMES])).struct.unnest().rows() == [([1, -1], [0, 0])]


def test_duckdb_views_of_format_5():
    code = f"""
        import duckdb
        from sinpe_fast import frames
        daily = frames.Periodic("t", "day", tz="Europe/Berlin", epoch="s")
        with duckdb.connect({str(STORED / "views-5.duckdb")!r}, read_only=True) as db:
            db.execute("SET enable_progress_bar = false")
            for sql, feature in ("0 i", frames.Periodic("i", 4)), ("0 t", daily), ("[0] t", daily):
                frames.with_features(db.sql(f"SELECT {{sql}}"), feature, connection=db)
            views = "numbers", "unix", "lists"
            print([db.sql(f"FROM {{view}}").fetchall()[0][1] for view in views])
    """
    assert run_python(code) == "[1.0, 1.0, [1.0, -1.0]]"


def test_modules_functions_and_operators_of_format_5():
    stored, points = torch.load(STORED / "modules-5.pt", weights_only=False), torch.rand(3, 2)
    x = torch.from_numpy(random_array((2, 3, 8)))
    assert torch.equal(stored["sinusoidal"](x), sp.add(x, x_scale=2))
    assert torch.equal(stored["rotary"](x), ROPE(x))
    assert stored["rotary"].portable is None
    assert stored["functions"] == [sp.fourier, st.fourier, portable.fourier]
    graph, (bands, phases) = (
        pickle.loads((STORED / "graph-5.pickle").read_bytes()),
        torch.rand(2, 2),
    )
    expected = sp.fourier(points, bands, phases=phases, inputs="last"), sp.fourier(points, bands)
    torch.testing.assert_close(graph(points, bands, phases), expected, rtol=0, atol=0)


def test_an_exported_program():
    program = torch.export.load(STORED / "exported-1.pt2").module()
    x, positions = random_array((2, 5, 8)), [4, 0, 1, 8, 2]
    added, turned, learned = program(torch.from_numpy(x), torch.tensor(positions))
    assert_same_bits(added.numpy(), sp.add(x, positions=positions, x_scale=2))
    assert_same_bits(turned.numpy(), ROPE(x, start=5))
    assert_same_bits(learned.detach().numpy(), sp.add(x, positions=positions))


@pytest.mark.parametrize(
    "schema",
    [
        "add(Tensor x, str spec, Tensor? positions, Tensor? starts, SymInt start, SymInt axis, "
        "Tensor? mask, float x_scale)",
        "rotate(Tensor x, str spec, Tensor? positions, Tensor? starts, SymInt start, SymInt axis, "
        "bool backward, bool divide)",
        "turn(Tensor x, str spec, str by, Tensor? positions, Tensor? starts, SymInt start, "
        "SymInt axis, bool backward, bool divide)",
        "encode(Tensor positions, str spec, ScalarType dtype)",
        "table(Tensor places, str spec, str by, bool divide, ScalarType dtype)",
        "learned_rows(Tensor x, SymInt length, Tensor? positions, Tensor? starts, SymInt start, "
        "SymInt axis, Tensor? mask)",
    ],
)
def test_the_operators_keep_their_schemas(schema):
    operator = getattr(torch.ops.sinpe_fast, schema.partition("(")[0])
    assert str(operator.default._schema) == f"sinpe_fast::{schema} -> Tensor"
