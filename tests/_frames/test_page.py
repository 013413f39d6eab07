"""Run the code of docs/frames.md, in a process of its own, and check what it gives."""

import datasets
import numpy as np
import pandas as pd
import pytest
from torch.utils.data import DataLoader

import sinpe_fast as sp
from sinpe_fast import frames
from support import assert_same_bits, examples_in, run_python

CALENDAR = {"periods": ["day", "week"], "harmonics": [4, 3]}


def write_events(path, rows):
    seconds = np.random.default_rng(0).permutation(rows) * 37
    when = pd.to_datetime(1_700_000_000 + seconds, unit="s", utc=True).as_unit("us")
    events = pd.DataFrame({"id": range(rows), "user": seconds % 101, "when": when})
    events.to_parquet(path, row_group_size=100_000)
    return events


def calendar_of(events):
    return sp.periodic(events["when"].dt.tz_convert("Europe/Berlin"), **CALENDAR)


@pytest.fixture
def run(tmp_path):
    (tmp_path / "page.py").write_text(examples_in("docs/frames.md"))
    settings = {"HF_HOME": tmp_path / "hf", "RAY_USAGE_STATS_ENABLED": 0}
    return lambda code: run_python(code, cwd=tmp_path, **settings).splitlines()[-1]


@pytest.mark.parametrize("engine", ["polars", "duckdb"])
def test_the_event_log(run, tmp_path, engine):
    events = write_events(tmp_path / "in.parquet", 200_000)
    run(f"import page; page.with_{engine}('in.parquet', 'out.parquet')")
    found = pd.read_parquet(tmp_path / "out.parquet").sort_values("id")
    past = events.sort_values("when").groupby("user")["when"]
    ranks, gaps = past.cumcount().sort_index(), past.diff().sort_index()
    assert_same_bits(found.filter(regex="^when_").to_numpy(), calendar_of(events))
    assert_same_bits(found.filter(regex="^rank_").to_numpy(), sp.encode(ranks, 8))
    seconds, waits = gaps.dt.total_seconds(), found.filter(regex="^gap_").to_numpy()
    assert np.isnan(waits[ranks == 0]).all()
    assert_same_bits(waits[ranks > 0], sp.encode(seconds.dropna(), 16, base=1e6))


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
