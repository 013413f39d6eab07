"""Run the code of docs/frames.md, in a process of its own, and check what it gives."""

import runpy

import datasets
import numpy as np
import pandas as pd
import pytest
from torch.utils.data import DataLoader

import sinpe_fast as sp
from sinpe_fast import frames
from support import ROOT, assert_same_bits, examples_in, run_python

CALENDAR = {"periods": ["day", "week"], "harmonics": [4, 3]}


def write_events(path, rows):
    seconds = np.random.default_rng(0).permutation(rows) * 37
    when = pd.to_datetime(1_700_000_000 + seconds, unit="s", utc=True).as_unit("us")
    events = pd.DataFrame({"id": range(rows), "user": seconds % 101, "when": when})
    events.to_parquet(path, row_group_size=100_000)
    return events


def calendar_of(events):
    return sp.periodic(events["when"].dt.tz_convert("Europe/Berlin"), missing="nan", **CALENDAR)


@pytest.fixture
def run(tmp_path):
    (tmp_path / "page.py").write_text(examples_in("docs/frames.md"))
    settings = {"HF_HOME": tmp_path / "hf", "RAY_USAGE_STATS_ENABLED": 0}
    return lambda code, **own: run_python(code, cwd=tmp_path, **settings, **own).splitlines()[-1]


@pytest.mark.parametrize("engine", ["polars", "duckdb"])
@pytest.mark.parametrize("unit", ["us", "ns"])
def test_the_event_log(run, tmp_path, engine, unit):
    """Some times tie or are missing, some gaps span a clock change, and the file is shuffled."""
    random, rows = np.random.default_rng(0), 100_000
    ticks = random.choice(random.integers(2 * 10**13, size=300), rows)
    when = pd.Series(pd.to_datetime(17 * 10**14 + ticks, unit="us", utc=True).as_unit("us"))
    events = pd.DataFrame({"id": range(rows), "user": random.integers(500, size=rows)})
    events["when"] = when.mask(events["id"] % 50 == 0)
    if unit == "ns":
        events["when"] += np.timedelta64(999, "ns")
    events.sample(frac=1, random_state=0).to_parquet(tmp_path / "in.parquet", index=False)
    run(f"import page; page.with_{engine}('in.parquet', 'out.parquet')", TZ="Europe/Berlin")
    found = pd.read_parquet(tmp_path / "out.parquet").sort_values("id")
    past = events.sort_values(["when", "id"]).groupby("user")["when"]
    ranks, gaps = past.cumcount().sort_index(), past.diff().sort_index()
    # DuckDB 1 itself drops the nanoseconds of a zoned column as it reads the file.
    assert found["when"].dt.floor("us").tolist() == events["when"].dt.floor("us").tolist()
    assert_same_bits(found.filter(regex="^when_").to_numpy(), calendar_of(found))
    assert_same_bits(found.filter(regex="^rank_").to_numpy(), sp.encode(ranks, 8))
    waits, ticks = (
        found.filter(regex="^gap_").to_numpy(),
        gaps.dropna().dt.as_unit("us").astype("int64"),
    )
    assert np.isnan(waits[gaps.isna()]).all()
    assert_same_bits(waits[gaps.notna()], sp.encode(ticks, 16, base=1e6, scale=1e-6))


def test_a_zone_for_each_event(run):
    found = run("""
        import pandas as pd, page, pytest
        when = pd.to_datetime(["2024-01-06 05:00Z", "2024-01-06 11:00Z"] * 2 + [None])
        zones = ["Europe/Berlin", None, "Etc/GMT+5", "America/Toronto", "Europe/Berlin"]
        events = pd.DataFrame({"when": when, "zone": zones}, [3, 3, 1, 1, 3])
        result = page.in_own_zones(events)
        assert result[["when", "zone"]].equals(events)
        coded = page.in_own_zones(events.astype({"zone": "category"}))
        assert coded.iloc[:, 2:].equals(result.iloc[:, 2:])
        assert page.in_own_zones(events[:0]).shape == (0, 4)
        with pytest.raises(ValueError, match="Europe/Berlim"):
            page.in_own_zones(events.assign(zone="Europe/Berlim"))
        print(result["when_day_sin1"].tolist())
    """)
    assert found == "[1.0, nan, 0.0, 1.0, nan]"


def test_the_example_pads_awkward_histories(tmp_path):
    example = runpy.run_path(str(ROOT / "examples/event_log.py"))
    log = [(9, 1, 5000), (8, 1, 5000), (7, 1, None), (6, 1, 2000), (5, 2, 0), (4, None, 1)]
    log += [(10 + i, 3, 1000 * i * i) for i in range(25)]
    table = pd.DataFrame(log[::-1], columns=["id", "user", "when"], dtype="Int64")
    table.to_parquet(tmp_path / "log.parquet")
    histories = example["read_histories"](tmp_path / "log.parquet")
    (batch,) = example["batches"](histories, 8, shuffle=False)
    seconds = [[2, 5, 5], [0], [i * i for i in range(5, 25)]]
    gaps = [[None, 3, 0], [None], [2 * i - 1 for i in range(5, 25)]]
    for user, (times, waits) in enumerate(zip(seconds, gaps, strict=True)):
        assert batch["padding"][user].tolist() == [i >= len(times) for i in range(20)]
        in_berlin = np.array(times, "M8[s]") + np.timedelta64(1, "h")
        expected = {
            "pe": sp.table(len(times), 128),
            "calendar": sp.periodic(in_berlin, ["day", "week"]),
            "waited": sp.encode([wait or 0 for wait in waits], 16, base=1e8),
        }
        expected["waited"][[wait is None for wait in waits]] = 0
        for name, values in expected.items():
            assert_same_bits(batch[name][user, : len(times)].numpy(), values)
            assert not batch[name][user, len(times) :].any()


def test_a_file_in_batches(run, tmp_path):
    events = write_events(tmp_path / "in.parquet", 2_000_000)
    peak = run("""
        import tracemalloc, pyarrow as pa, page
        pa.set_memory_pool(pool := pa.proxy_memory_pool(pa.default_memory_pool()))
        tracemalloc.start()
        page.with_arrow("in.parquet", "out.parquet")
        print(tracemalloc.get_traced_memory()[1] + pool.max_memory())
        pa.set_memory_pool(pa.system_memory_pool())
    """)
    found = pd.read_parquet(tmp_path / "out.parquet").filter(regex="^when_").to_numpy()
    assert_same_bits(found, calendar_of(events))
    assert int(peak) < found.nbytes / 4


@pytest.mark.parametrize(
    "code",
    [
        """
        import datasets, page
        page.with_datasets(datasets.Dataset.from_parquet("in.parquet")).to_parquet("out.parquet")
        """,
        """
        import ray, page
        ray.init("local", num_cpus=2, include_dashboard=False, _node_ip_address="127.0.0.1",
                 object_store_memory=100 << 20)
        page.with_ray(ray.data.read_parquet("in.parquet")).write_parquet("out.parquet")
        """,
    ],
    ids=["datasets", "ray"],
)
def test_a_map_over_arrow_batches(run, tmp_path, code):
    events = write_events(tmp_path / "in.parquet", 5000)
    run(code)
    found = pd.read_parquet(tmp_path / "out.parquet").sort_values("id")
    assert_same_bits(found.filter(regex="^when_").to_numpy(), calendar_of(events))


def test_vectors_reach_a_torch_batch_through_a_dataset():
    dataset = datasets.Dataset.from_dict({"rank": [0, 1, 2, 3, None]}).with_format("arrow")
    feature = frames.Sinusoidal("rank", 512, into="pe")
    dataset = dataset.map(lambda batch: frames.with_features(batch, feature), batched=True)
    assert (dataset.features["pe"].length, dataset.with_format(None)[4]["pe"]) == (512, None)
    batch = next(iter(DataLoader(dataset.with_format("torch"), batch_size=4)))
    assert_same_bits(batch["pe"].numpy(), sp.table(4, 512))
