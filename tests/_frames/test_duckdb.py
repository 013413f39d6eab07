"""A result is an ordinary relation in the user's own database."""

import contextlib
import gc

import duckdb
import numpy as np
import pyarrow as pa
import pytest

import sinpe_fast as sp
from sinpe_fast import frames
from sinpe_fast._frames import core

QUARTERS = frames.Periodic("i", 4)
ROWS = [(1, 1, 0), (2, 0, -1), (3, -1, 0), (4, 0, 1)]


@pytest.fixture
def db():
    with duckdb.connect() as connection:
        yield connection.execute("CREATE TABLE t AS SELECT range::INT i FROM range(1, 5)").cursor()


def extended(db, query="FROM t", *features, **keywords):
    return frames.with_features(db.sql(query), *(features or [QUARTERS]), connection=db, **keywords)


def functions(db):
    """A feature has two: its own, and one under the name that views of format 4 call."""
    return len(db.sql("FROM duckdb_functions() WHERE function_name LIKE 'sinpe%'").fetchall())


def test_a_result_can_be_stored_joined_and_united(db):
    result = extended(db)
    result.create("f")
    result.insert_into("f")
    assert db.table("f").fetchall() == ROWS * 2
    assert sorted(result.join(db.table("t"), "i").fetchall()) == ROWS
    assert len(result.union(db.table("f")).fetchall()) == 12


def test_the_connection_is_found_or_asked_for(db):
    if duckdb.__version__.startswith("1."):
        with pytest.raises(TypeError, match="connection is None; pass the one that made"):
            frames.with_features(db.table("t"), QUARTERS)
    else:
        assert frames.with_features(db.table("t"), QUARTERS).fetchall() == ROWS
    with pytest.raises(ValueError, match="another database"):
        frames.with_features(db.table("t"), frames.Periodic("i", 5), connection=duckdb.connect())
    with pytest.raises(TypeError, match="connection is 'a.db'"):
        frames.with_features(db.table("t"), QUARTERS, connection="a.db")


def test_a_table_that_changes_gives_right_values_or_an_error(db):
    result = extended(db)
    db.execute("CREATE OR REPLACE TABLE t AS SELECT 9 other, i::BIGINT i FROM t")
    assert result.fetchall() == ROWS
    db.execute("ALTER TABLE t ALTER i TYPE VARCHAR; CREATE TABLE d (t TIMESTAMP)")
    with pytest.raises(duckdb.Error, match="holds text"):
        result.project("#2").fetchall()
    daily = extended(db, "FROM d", frames.Periodic("t", "day"))
    db.execute("CREATE OR REPLACE TABLE d AS SELECT now() t")
    with pytest.raises(duckdb.Error, match="holds instants"):
        daily.project("#2").fetchall()


def test_other_columns_never_leave(db):
    db.execute("""
        CREATE TABLE u AS SELECT 1 i, * EXCLUDE (varchar), ['{"a":  1}'::JSON] j,
        union_value(b := uuid())::UNION(a TEXT, b UUID) tagged FROM test_all_types()
    """)
    result = extended(db, "FROM u")
    assert result.types[:-2] == db.table("u").types
    as_text = "COLUMNS(*)::VARCHAR, union_tag(tagged)"
    own = result.project("* EXCLUDE (i_4_sin1, i_4_cos1)")
    assert own.project(as_text).fetchall() == db.table("u").project(as_text).fetchall()


def test_the_users_settings_hold(db, tmp_path):
    db.execute("SET TimeZone = 'Asia/Tokyo'; SET enable_external_access = false")
    assert extended(db).project("current_setting('TimeZone')").fetchall()[0] == ("Asia/Tokyo",)
    with pytest.raises(duckdb.PermissionException):
        extended(db).write_csv(str(tmp_path / "a.csv"))


def test_a_loop_gets_every_row(db):
    result = extended(db, "SELECT range i FROM range(300001)")
    assert sum(map(len, pa.RecordBatchReader.from_stream(result))) == 300001


def test_calls_and_cursors_share_their_functions(db):
    with db.cursor() as first:
        extended(first)
    gc.collect()
    for _ in range(3):
        assert extended(db.cursor(), "FROM t", frames.Periodic("i", 4)).fetchall() == ROWS
    assert functions(db) == 2


def test_features_that_print_alike_stay_apart(db):
    features = [frames.Periodic("i", 4, origin=np.array(x)) for x in (1.0, 1 + 2.0**-40)]
    assert repr(features[0]) == repr(features[1])
    sines = [extended(db, "SELECT 1 i", feature).fetchall()[0][1] for feature in features]
    assert sines == [0, pytest.approx(-np.pi / 2 * 2.0**-40, abs=1e-18)]


def test_within_transactions(db):
    for _ in range(4):
        db.begin()
        db.execute("INSERT INTO t VALUES (1)")
        assert extended(db).fetchall() == [*ROWS, ROWS[0]]
        db.rollback()
    assert extended(db).fetchall() == ROWS
    assert functions(db) == 2


def test_a_transaction_older_than_another_cursors_function(db):
    early = db.cursor().begin()
    early.sql("SELECT abs(i) FROM t").fetchall()
    assert extended(db).fetchall() == extended(early).fetchall() == ROWS
    early.commit()


def test_two_open_transactions_both_keep_their_writes(db):
    first, second = db.cursor().begin(), db.cursor().begin()
    second.execute("INSERT INTO t VALUES (1)")
    assert extended(first).fetchall() == extended(db).fetchall() == ROWS
    assert extended(second).fetchall() == [*ROWS, ROWS[0]]
    first.commit(), second.commit()
    assert extended(db).fetchall() == [*ROWS, ROWS[0]]


def test_a_later_filter_computes_no_row_that_a_join_has_dropped(db):
    db.execute("INSERT INTO t VALUES (NULL); CREATE TABLE u AS SELECT 1 i")
    strict = frames.Periodic("i", 4, missing="raise")
    result = extended(db, "SELECT t.i FROM t JOIN u USING (i)", strict)
    assert result.filter("i_4_sin1 > 0").fetchall() == ROWS[:1]


@pytest.mark.parametrize("end", ["commit", "rollback"])
def test_a_result_outlives_the_transaction_that_it_was_made_in(db, end):
    begin(db)
    result, twins = extended(db), extended(db, "SELECT 7 a, 8 a, 1 i")
    assert (result.fetchall(), twins.fetchall()) == (ROWS, [(7, 8, 1, 1, 0)])
    getattr(db, end)()
    assert result.fetchall() == ROWS


def begin(db):
    """Start a transaction that has used a function, and so cannot see any newer one."""
    db.begin().sql("SELECT abs(i) FROM t").fetchall()


def open_rows(db, count):
    first = db.execute(f"FROM range({count})").fetchmany(1)
    return lambda: len(first + db.fetchall())


def open_batches(db, count):
    relation = db.sql(f"FROM range({count})")
    old = duckdb.__version__.startswith("1.4.")
    reader = (relation.fetch_arrow_reader if old else relation.to_arrow_reader)(1000)
    first = reader.read_next_batch()
    return lambda: len(first) + len(reader.read_all())


@pytest.mark.parametrize("in_transaction", [False, True])
@pytest.mark.parametrize("start", [open_rows, open_batches])
@pytest.mark.parametrize("on_default", [False, True])
def test_an_open_result_stays_whole(db, start, in_transaction, on_default):
    db = duckdb.default_connection() if on_default else db
    new = frames.Periodic(f"{start.__name__}_{in_transaction}", 4)
    query = f"SELECT 1 i, 1 {new.column}"
    extended(db, query)
    if in_transaction:
        db.begin()
    finish = start(db, 300_000)
    known = extended(db, query, threads=1)
    with pytest.raises(RuntimeError, match="has an open result.*Read it to its end first"):
        extended(db, query, new)
    assert finish() == 300_000
    assert known.fetchall() == extended(db, query, new).fetchall() == [(1, 1, 1, 0)]
    if in_transaction:
        db.commit()


def test_a_result_on_another_cursor_is_no_obstacle(db):
    finish = open_rows(db.cursor(), 300_000)
    assert extended(db).fetchall() == ROWS
    assert finish() == 300_000


def test_unread_rows_of_a_statement_stay(db):
    db.execute("SELECT 7")
    extended(db)
    assert db.fetchall() == [(7,)]
    begin(db)
    db.execute("INSERT INTO t FROM range(5000) RETURNING i")
    with contextlib.suppress(RuntimeError):
        extended(db, "FROM t", frames.Periodic("i", 5))
    assert len(db.fetchall()) == 5000


@pytest.mark.parametrize("look", [str, len, lambda r: r.df(), lambda r: r.describe().fetchall()])
def test_a_look_at_a_relation_leaves_no_result_open(db, look):
    look(relation := db.sql("SELECT range + 1 i FROM range(300000)"))
    assert frames.with_features(relation, QUARTERS, connection=db).limit(4).fetchall() == ROWS


def test_each_result_keeps_its_own_threads_and_backend(db, monkeypatch):
    used, compute = [], core.Request.compute
    asked = [("numpy", 1), ("auto", None), ("auto", 2)]
    results = [extended(db, backend=backend, threads=threads) for backend, threads in asked]

    def noting(request, *arguments):
        used.append(request.execution[:2])
        return compute(request, *arguments)

    monkeypatch.setattr(core.Request, "compute", noting)
    assert [result.fetchall() for result in results] == [ROWS] * 3
    assert used == asked


def test_a_result_is_live_and_takes_more_features(db):
    result = extended(db)
    result = frames.with_features(result, frames.Periodic("i", 4, into="v"), connection=db)
    db.execute("INSERT INTO t SELECT 4 FROM range(400000)")
    assert str(result.types[-1]) == "FLOAT[2]"
    assert result.aggregate("count(*), sum(i_4_cos1 * v[2])").fetchall() == [(400004, 400002)]


def test_columns_of_one_name(db):
    result = extended(db, "SELECT 7 a, 8 a, 2 I, 1 i")
    assert result.fetchall() == [(7, 8, 2, 1, 1, 0)]


@pytest.mark.parametrize(
    "kind", ["DATE", "TIMESTAMP", "TIMESTAMP_S", "TIMESTAMP_NS", "TIMESTAMPTZ"]
)
def test_infinity_is_missing(db, kind):
    query = f"SELECT unnest(['infinity', '-infinity'])::{kind} t"
    result = extended(db, query, frames.Periodic("t", "1h"))
    assert result.project("#2, #3").fetchall() == [(None, None)] * 2


def test_instants_in_nanoseconds(db):
    db.register("n", pa.table({"t": pa.array([5 * 3600 * 10**9, None], pa.timestamp("ns", "UTC"))}))
    result = extended(db, "FROM n", frames.Periodic("t", "day", tz="Europe/Berlin"))
    assert result.project("#2, #3").fetchall() == [(1, 0), (None, None)]
    with pytest.raises(ValueError, match="holds instants"):
        extended(db, "FROM n", frames.Periodic("t", "day"))


@pytest.mark.parametrize("lossless", [False, True])
@pytest.mark.parametrize(
    ("value", "period"),
    [
        ("TIMESTAMP '2024-03-02 06:00' - TIMESTAMP '2024-01-01'", "day"),
        ("-INTERVAL '3000018 hours'", "day"),
        ("TIME '06:00'", "day"),
        ("TIMETZ '06:00:00+02'", "day"),
        ("sum(1)", 4),
        ("(1::HUGEINT << 126) + 1", 4),
        ("(1::UHUGEINT << 127) + 1", 4),
        ("0.25::DECIMAL(4, 2)", 1),
    ],
)
def test_intervals_times_and_wide_numbers(db, lossless, value, period):
    db.execute(f"SET arrow_lossless_conversion = {lossless}")
    result = extended(
        db, f"SELECT unnest([x, NULL]) x FROM (SELECT {value} x)", frames.Periodic("x", period)
    )
    assert result.project("#2, #3").fetchall() == [(1, 0), (None, None)]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELECT today() t, 1 T_DAY_SIN1", "'t_day_sin1' is taken"),
        ("SELECT uuid() t", "column 't' has dtype UUID"),
        ("SELECT INTERVAL 1 MONTH t", "interval of months"),
    ],
)
def test_what_is_refused(db, query, message):
    with pytest.raises((TypeError, ValueError, duckdb.Error), match=message):
        extended(db, query, frames.Periodic("t", "day")).fetchall()


@pytest.mark.parametrize("most", [4, 128])
def test_many_columns_are_taken_from_narrower_structs(monkeypatch, most):
    monkeypatch.setattr("sinpe_fast._frames.duckdb.relations._MOST_FIELDS", most)
    db = duckdb.connect()
    relation = db.sql("SELECT 3 i, [4, NULL]::INT[2] pair")
    features = frames.Sinusoidal("i", 131), frames.Sinusoidal("pair", 5)
    vector = frames.Sinusoidal("i", 2, into="v")
    result = frames.with_features(relation, *features, vector, connection=db)
    assert result.columns == ["i", "pair", *features[0].names, *features[1].names, "v"]
    pairs = [(value, None) for value in sp.encode(4, 5)]
    assert result.fetchall() == [(3, (4, None), *sp.encode(3, 131), *pairs, (*sp.encode(3, 2),))]


def test_the_widest_vector():
    db = duckdb.connect()
    widest, wider = (frames.Sinusoidal("i", dim, into="v") for dim in (100_000, 100_001))
    result = frames.with_features(db.sql("SELECT 1 i"), widest, connection=db)
    assert str(result.types[1]) == "FLOAT[100000]"
    with pytest.raises(ValueError, match="into is 'v', a vector of 100001 .* at most 100,000"):
        frames.with_features(db.sql("SELECT 1 i"), wider, connection=db)
