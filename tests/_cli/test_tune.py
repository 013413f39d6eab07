"""`sinpe-fast tune`, and how the dispatcher treats its profile."""

import itertools
import json
import subprocess
import sys
import zlib
from types import SimpleNamespace

import pytest

import sinpe_fast as sp
from sinpe_fast._backends.numba import kernels as numba_kernels
from sinpe_fast._cli import main, timing
from sinpe_fast._compute.machine import cores
from sinpe_fast._compute.planning import costs, dispatch, profile
from support import (
    ROOT,
    assert_one_line_failure,
    assert_same_bits,
    fresh_dispatcher,
    run_command,
    run_python,
)


@pytest.fixture(autouse=True)
def _new_process_state(tmp_path, monkeypatch):
    monkeypatch.setenv("SINPE_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(dispatch, "_rule", None)
    monkeypatch.setattr(numba_kernels, "_compiled", {})
    with fresh_dispatcher():
        yield


def save_with_slow_cython():
    slow = dict.fromkeys(costs.KERNELS, costs.Cost(1.0, 2.0, 0))
    profile.save(costs.BUILT_IN | {"cython": slow})


def test_tune_saves_a_profile_that_changes_no_result(tmp_path):
    run_python("""
        from sinpe_fast._cli import main, timing
        timing.share_of_cores = lambda *_: 1.0  # as on an idle machine, whatever else is running
        raise SystemExit(main(["tune"]))
    """)
    (path,) = tmp_path.iterdir()
    assert f"tuning profile {path}" in sp.explain(512, 512).reason
    assert dispatch.rule()[0] != costs.BUILT_IN
    assert_same_bits(sp.table(4096, 512), sp.table(4096, 512, backend="numpy", method="direct"))
    assert run_command("tune", "--reset").returncode == 0
    assert not path.exists()


def test_tune_on_a_busy_machine_saves_nothing(tmp_path):
    spin = [sys.executable, "-c", "import time\nwhile time.process_time() < 120: pass"]
    others = [subprocess.Popen(spin) for _ in range(2 * cores.count())]
    try:
        assert_one_line_failure(run_command("tune"), "the machine is busy")
    finally:
        for process in others:
            process.kill()
            process.wait()
    assert not list(tmp_path.iterdir())


def test_tune_notices_a_load_that_starts_midway(tmp_path, monkeypatch, capsys):
    shares = itertools.chain([1.0], itertools.repeat(0.7))
    monkeypatch.setattr(timing, "share_of_cores", lambda *_: next(shares))
    assert main(["tune"]) == 1
    assert "got 70% of the CPU time" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("share", [1.0, 0.5])
def test_the_share_of_cores_is_cpu_time_over_the_time_asked_for(monkeypatch, share):
    readings = []  # each reading of the wall clock advances it by a second

    def wall_time():
        readings.append(None)
        return len(readings)

    clock = SimpleNamespace(perf_counter=wall_time, process_time=lambda: 2 * share * len(readings))
    monkeypatch.setattr(timing, "time", clock)
    assert timing.share_of_cores(2, 100) == pytest.approx(share, rel=0.05)


def test_numba_is_taken_where_it_wins_and_its_start_up_is_repaid():
    save_with_slow_cython()
    assert (sp.explain(8192, 512).backend, sp.explain(8192, 512).threads) == ("cython", 1)
    assert sp.explain(10**8, 512).backend == "numba"
    sp.table(8, 8, backend="numba")
    assert sp.explain(8192, 512).backend == "numba"
    assert sp.explain(8192, 512, dtype="float16").backend == "cython"  # not compiled yet


@pytest.mark.parametrize(
    ("old", "new", "word"),
    [
        ('"cpu": "', '"cpu": "another ', "stale"),
        ('"format": 1', '"format": 99', "stale"),
        ("{", "", "unreadable"),
        ('"numba"', '"other"', "unreadable"),
        ('"value_ns": 2.0', '"value_ns": NaN', "unreadable"),
        ('"value_ns": 2.0', '"value_ns": "fast"', "unreadable"),
        ('"thread_values": 0', '"thread_values": -1', "unreadable"),
        ('"thread_values": 0', '"thread_values": 0.5', "unreadable"),
    ],
)
def test_a_stale_or_corrupt_profile_falls_back(old, new, word):
    save_with_slow_cython()
    path = profile.path()
    path.write_text(path.read_text().replace(old, new))
    plan = sp.explain(10**8, 512)
    assert plan.backend == "cython"
    assert f"built-in rule ({path} is {word})" in plan.reason


def test_an_unwritable_folder_leaves_the_built_in_rule(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("SINPE_CACHE_DIR", str(tmp_path / "file" / "cache"))
    assert_one_line_failure(run_command("tune"), "set SINPE_CACHE_DIR")
    assert "built-in rule" in sp.explain(512, 512).reason


def test_a_profile_of_format_1_opens():
    stored = json.loads((ROOT / "tests/stored/profile-1.json").read_text())
    key = {"format": 1, "version": "0.1.0", "cpu": profile._cpu_model(), "isa": None}
    name = f"profile-{zlib.crc32(repr(key).encode()):08x}.json"  # as those releases named it
    profile.path().with_name(name).write_text(json.dumps(stored | key))
    figures, _ = dispatch.rule()
    assert figures["numba"]["add"]._asdict() == stored["costs"]["numba"]["add"]
