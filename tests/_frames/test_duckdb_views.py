"""A stored view finds its function once the call of `with_features` is repeated."""

import datetime
import math
import re
import shutil
import zoneinfo

import dateutil.tz
import duckdb
import numpy as np
import pytest

from sinpe_fast import frames
from sinpe_fast.frames import Periodic, Sinusoidal
from support import STORED, run_python

BERLIN = "Europe/Berlin"
ROW = """
    SELECT 1 i, 1::HUGEINT big, TIMESTAMPTZ '2024-03-31 04:00:00Z' t, TIMESTAMP '2024-03-31 04:00' n
"""


class Plain(datetime.tzinfo):
    """Its repr holds its address."""

    def __init__(self, hours=2):
        self.hours = hours

    def utcoffset(self, moment):
        return datetime.timedelta(hours=self.hours)

    def dst(self, moment):
        return datetime.timedelta(0)


class Printed(Plain):
    def __repr__(self):
        return "Printed()"


def extended(db, *features, query=ROW, **keywords):
    return frames.with_features(db.sql(query), *features, connection=db, **keywords)


def features_in(relation):
    return relation.project("* EXCLUDE (i, big, t, n)").fetchall()[0]


def view(db, name):
    return features_in(db.sql(f'FROM "{name}"'))


def name_of(feature, **keywords):
    with duckdb.connect() as db:
        return re.search(r"sinpe_fast_\w+", extended(db, feature, **keywords).sql_query())[0]


def test_the_names_never_change():
    """Views hold them."""
    features = [
        Periodic("i", [4, 0.25], harmonics=[2, 1], origin=0.5, missing="zero"),
        Periodic("t", ["day", "15min"], tz=BERLIN, origin="2024-01-01T00:00Z", into="v"),
        Periodic("n", "week", tz=dateutil.tz.tzstr("CET-1CEST,M3.5.0,M10.5.0/3"), assume_utc=True),
        Periodic("t", "day", tz="+02:00", missing="raise"),
        Sinusoidal("big", 5, preset="whisper"),
        Sinusoidal("n", 2, unit="min", origin="2024-01-01", frequencies=[0.5]),
    ]
    assert [name_of(feature).removeprefix("sinpe_fast_") for feature in features] == [
        "c472646d011861dc12873031",
        "94839b9f951414a1a6086713",
        "5447656b87124f0fae85fb51",
        "680d043599ed00f481608322",
        "0c0f6b1c9412df975f72aa64",
        "7c9519d8bf3593369be0b7c0",
    ]


def test_a_name_follows_from_the_values_alone():
    def daily(tz, **keywords):
        return name_of(Periodic("t", "day", tz=tz), **keywords)

    berlin = daily(BERLIN)
    assert berlin == daily(zoneinfo.ZoneInfo(BERLIN)) == daily(dateutil.tz.gettz(BERLIN))
    assert berlin == daily(BERLIN, threads=1, backend="numpy")
    assert berlin == name_of(Periodic("t", ("day",), harmonics=np.array([1]), tz=BERLIN))
    assert berlin != daily(BERLIN, dtype="float64")
    assert daily("+02:00") == daily(Plain()) == daily(Printed()) != daily(Printed(3))
    rules = [dateutil.tz.tzstr(f"CET-1CEST,M3.5.0/{hour},M10.5.0/3") for hour in (2, 3)]
    assert len({berlin, *map(daily, rules)}) == 3


def test_a_zone_that_knows_only_some_years():
    class Recent(Plain):
        def utcoffset(self, moment):
            return {2024: datetime.timedelta(hours=2)}[moment.year]

    with duckdb.connect() as db:
        assert features_in(extended(db, Periodic("t", "day", tz=Recent()))) == (1, 0)


def test_views_in_another_process(tmp_path):
    with duckdb.connect(tmp_path / "a.db") as db:
        for _ in range(2):  # each transaction is too old to see its function
            db.begin().sql("SELECT abs(1)").fetchall()
            result = extended(db, Periodic("i", 4), threads=2, backend="numpy")
            db.rollback()
        db.begin().sql("SELECT abs(1)").fetchall()
        result = frames.with_features(result, Periodic("t", "day", tz=Plain()), connection=db)
        result.aggregate("sum(i_4_sin1), sum(t_day_sin1)").create_view("v")
        db.commit()
    code = """
        import datetime, duckdb
        from sinpe_fast import frames

        class Zone(datetime.tzinfo):
            utcoffset = lambda *_: datetime.timedelta(hours=2)
            dst = lambda *_: datetime.timedelta(0)

        with duckdb.connect("a.db", read_only=True) as db:
            db.execute("SET enable_progress_bar = false")  # a slow query would print it
            db.begin().sql("SELECT abs(1)").fetchall()
            features = frames.Periodic("i", 4), frames.Periodic("t", "day", tz=Zone())
            frames.with_features(db.sql("SELECT 0 i, now() t"), *features, connection=db)
            print(db.sql("FROM v").fetchall())
    """
    assert run_python(code, cwd=tmp_path) == "[(1.0, 1.0)]"


@pytest.fixture
def old(tmp_path):
    """Views that 0.4.0 stored with DuckDB 1.4, over a table `t` that holds ROW.

    Each was made by `create_view`, which there keeps no SQL, and again as "<name> as sql".
    """
    with duckdb.connect(shutil.copy(STORED / "view-names-4.duckdb", tmp_path)) as db:
        yield db


def at(angle):
    return pytest.approx((math.sin(angle), math.cos(angle)), abs=3e-8)


@pytest.mark.parametrize("in_transaction", [False, True])
@pytest.mark.parametrize(
    ("name", "feature", "expected"),
    [
        ("rollback", Periodic("i", 4), (1, 0)),  # its name ends in _1
        ("threads", Periodic("i", 8), at(math.tau / 8)),  # threads=3
        ("zoneinfo", Periodic("t", "day", tz=BERLIN, prefix="a"), (1, 0)),
        ("dateutil", Periodic("t", "day", tz=BERLIN, prefix="b"), (1, 0)),  # and threads=2
        ("printed", Periodic("t", "day", tz=Printed(), prefix="d"), (1, 0)),
    ],
)
def test_a_view_of_format_4(old, name, feature, expected, in_transaction):
    if in_transaction:
        old.begin().sql("SELECT abs(1)").fetchall()
    result = extended(old, feature)
    assert view(old, name) == view(old, f"{name} as sql") == features_in(result) == expected


def test_a_view_of_format_4_with_another_backend(old):
    extended(old, Periodic("big", 4, into="v"), dtype="float64", threads=2)
    assert view(old, "backend") == ((1, 0),)


def test_a_view_of_format_4_whose_zone_was_in_another_season(old):
    pytz = pytest.importorskip("pytz")  # which only pandas 2 brings
    winter = pytz.timezone(BERLIN).localize(datetime.datetime(2024, 1, 1)).tzinfo
    extended(old, Periodic("t", "day", tz=winter, prefix="c"))
    assert view(old, "pytz") == (1, 0)


@pytest.mark.parametrize("periods", [(3, 6), (6, 3)])
@pytest.mark.parametrize("keeps_sql", [False, True])
def test_a_view_of_format_4_that_two_calls_made(old, periods, keeps_sql):
    old.execute(f'DROP VIEW "two calls{"" if keeps_sql else " as sql"}"')
    for period in periods:
        extended(old, Periodic("i", period))
    found = view(old, "two calls as sql" if keeps_sql else "two calls")
    assert (found[:2], found[2:]) == (at(math.tau / 3), at(math.tau / 6))


def test_a_view_of_format_4_that_is_attached_later():
    with duckdb.connect() as db:
        extended(db, Periodic("i", 4))
        db.execute(f"ATTACH '{STORED / 'views-4.duckdb'}' AS stored (READ_ONLY)")
        assert db.sql("FROM stored.v").fetchall() == [(1, 1, 0), (2, 0, -1)]


def test_a_view_of_format_4_over_durations(old):
    extended(old, Sinusoidal("x", 2, unit="h"), query="SELECT INTERVAL 1 DAY x")
    assert view(old, "used unit") == at(1)


def test_views_of_format_4_whose_features_print_alike(old):
    extended(old, Periodic("i", 4, origin=np.array(1.0), prefix="j"))
    with pytest.raises(duckdb.CatalogException):
        view(old, "alike 1")
    extended(old, Periodic("i", 4, origin=np.array(1 + 2.0**-40), prefix="j"))
    assert view(old, "alike 0")[0] == 0
    assert view(old, "alike 1")[0] == pytest.approx(-math.pi / 2 * 2.0**-40, abs=1e-18)


def test_a_view_that_no_call_can_find_is_made_again(old):
    result = extended(old, Periodic("t", "day", tz=Plain(), prefix="e"), query="FROM t")
    with pytest.raises(duckdb.CatalogException):
        view(old, "address")
    result.create_view("address", replace=True)
    assert view(old, "address") == (1, 0)


@pytest.mark.parametrize("in_transaction", [False, True])
@pytest.mark.parametrize(
    ("name", "feature", "expected"),
    [
        ("unused tz", Periodic.as_stored("t", "1D", tz="Asia/Tokyo"), at(math.tau / 6)),
        ("unused offset", Periodic.as_stored("n", "16h", tz="+05:30", assume_utc=True), (-1, 0)),
        ("unused unit", Sinusoidal.as_stored("i", 2, unit="h"), at(1)),
    ],
)
def test_a_view_of_format_4_that_is_now_refused(old, name, feature, expected, in_transaction):
    if in_transaction:
        old.begin().sql("SELECT abs(1)").fetchall()
    extended(old, feature)
    assert view(old, name) == view(old, f"{name} as sql") == expected
