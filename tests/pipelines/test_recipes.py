"""Run the code of docs/pipelines.md, in a process of its own, and check what it gives."""

import numpy as np
import pytest

import sinpe_fast as sp
from support import assert_same_bits, examples_in, run_command, run_python


@pytest.fixture
def run(tmp_path):
    # A module on disk, because spawned workers must import the recipes.
    page = examples_in("docs/pipelines.md")
    (tmp_path / "recipes.py").write_text(page)
    (tmp_path / "workers.py").write_text(page[: page.index("sp.save_table")])
    # The recipes print too, so a test's own answer is the last line.
    return lambda code: run_python(code, cwd=tmp_path, HF_HOME=tmp_path / "hf").split("\n")[-1]


def test_memory_mapped_file(run, tmp_path):
    run("import recipes")
    assert_same_bits(np.load(tmp_path / "table.npy"), sp.table(10_000, 64))
    assert_same_bits(np.load(tmp_path / "embeddings.npy")[3], 1 + sp.table(10_000, 64))


@pytest.mark.parametrize("start_method", ["fork", "spawn"])
def test_dataloader(run, start_method):
    code = f"""
        import torch, sinpe_fast as sp, workers
        sp.table(8192, 512)  # the parent's pool is running when it forks
        data = [torch.randn(2000 + 99 * i, 256) for i in range(8)]
        loader = workers.make_loader(data, multiprocessing_context={start_method!r}, timeout=200)
        rows = [(row, real) for batch, mask in loader for row, real in zip(batch, mask)]
        print(sum(
            row[real].numpy().tobytes() == sp.add(x.numpy()).tobytes() and not row[~real].any()
            for x, (row, real) in zip(data, rows)
        ))
    """
    assert run(code) == "8"


def test_datasets_map_hits_its_cache_on_a_second_run(run, tmp_path):
    run("""
        import datasets, numpy as np
        rows = [np.full((n, 6), n, np.float32) for n in (3, 1, 7, 2, 5, 4)]
        datasets.Dataset.from_dict({"embeddings": rows}).save_to_disk("data")
    """)
    code = """
        import datasets, numpy as np, sinpe_fast as sp, workers
        source = datasets.load_from_disk("data")
        mapped = workers.preprocess(source)
        for before, after in zip(source["embeddings"], mapped["embeddings"], strict=True):
            assert np.float32(after).tobytes() == sp.add(np.float32(before)).tobytes()
        from sinpe_fast import analysis, learned
        rope = sp.Rope(6)
        def count(row):  # a script's function is pickled with the modules that it mentions
            rope(learned.add(analysis.shift(row["embeddings"], 1), sp.table(9, 6)))
            return {"n": sp.explain(131072, 512).threads}
        threads = source.map(count, num_proc=2)
        print(len(mapped), set(threads["n"]))
    """
    cached = []
    for _ in range(2):
        assert run(code) == "6 {1}"
        cached.append({path: path.stat().st_mtime_ns for path in tmp_path.glob("data/cache-*")})
    assert len(cached[0]) == 4
    assert cached[0] == cached[1]


def test_a_scheduler_by_address(run):
    code = """
        import distributed, numpy as np, sinpe_fast as sp, workers
        cluster = distributed.LocalCluster(n_workers=2, host="127.0.0.1", dashboard_address=None)
        with cluster:
            mean = workers.mean_on_cluster(cluster.scheduler_address)
        print(np.allclose(mean, 8 + sp.table(4096, 64, dtype="float64").mean(axis=0), atol=1e-3))
    """
    assert run(code) == "True"


@pytest.mark.parametrize(("name", "opening"), [("a.png", b"\x89PNG"), ("a.svg", b"<?xml")])
def test_plot(tmp_path, name, opening):
    done = run_command("plot", 40, 17, "--preset", "musicgen", "-o", tmp_path / name)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / name).read_bytes().startswith(opening)
