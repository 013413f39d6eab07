import os

import numpy as np
import pytest

import sinpe_fast as sp
from support import BACKENDS, ISAS, assert_one_line_failure, assert_same_bits, run_command


def test_info_lists_the_backends(monkeypatch):
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    monkeypatch.setenv("SINPE_NUM_THREADS", "1")
    lines = dict(line.split(None, 1) for line in run_command("info").stdout.splitlines())
    assert lines["cython"] == f"usable, instruction set {ISAS[-1]}"
    assert "unusable (ImportError: NUMBA_DISABLE_JIT is set" in lines["numba"]
    assert lines["threads"] == "at most 1, set by SINPE_NUM_THREADS"


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("", {}),
        ("--preset whisper --dtype float16", {"preset": "whisper", "dtype": "float16"}),
        ("--start -5 --base 99 --freq-shift 1", {"start": -5, "base": 99, "freq_shift": 1}),
        ("--layout cos_sin --odd zero --scale 2", {"layout": "cos_sin", "odd": "zero", "scale": 2}),
        ("--frequencies 1 0.5 0.25 --threads 1", {"frequencies": [1, 0.5, 0.25]}),
    ],
)
def test_table_writes_the_table(tmp_path, flags, options):
    done = run_command("table", 70, 5, "-o", tmp_path / "t.npy", *flags.split())
    assert (done.returncode, done.stderr) == (0, "")
    assert "cython" in done.stdout
    assert_same_bits(np.load(tmp_path / "t.npy"), sp.table(70, 5, **options))


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        ("", "required"),
        ("tabel", "invalid choice"),
        ("table 4 4", "-o"),
        ("table 4.5 4 -o t.npy", "invalid int value"),
        ("table -4 4 -o t.npy", "length must be at least 0"),
        ("table 4 4 -o t.npy --base 0", "base must be positive"),
        ("table 4 4 -o t.npy --preset wisper", "did you mean 'whisper'"),
        ("table 4 4 -o t.npy --dtype bfloat16", "cannot describe dtype bfloat16"),
        ("table 4 4 -o no/t.npy", "does not exist"),
        ("table 4 4 -o .", "not a regular file"),
        ("table 1000000000000000 512 -o t.npy", "needs 2048000000000000000 bytes"),
        ("plot -o p.pgf", "unknown picture format"),
        ("bench --size -1 4", "length must be at least 0"),
    ],
)
def test_mistakes_get_one_line(tmp_path, arguments, text):
    assert_one_line_failure(run_command(*arguments.split(), cwd=tmp_path), text)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("setting", ["SINPE_NUM_THREADS", "SINPE_BACKEND", "SINPE_ISA"])
def test_a_bad_setting_leaves_the_old_file(tmp_path, setting):
    (path := tmp_path / "t.npy").write_text("old")
    done = run_command("table", 4, 4, "-o", path, env=os.environ | {setting: "0"})
    assert_one_line_failure(done, setting)
    assert path.read_text() == "old"


def test_a_report_that_cannot_be_printed_is_no_failure(tmp_path):
    path, environment = tmp_path / "é.npy", os.environ | {"PYTHONIOENCODING": "ascii"}
    done = run_command("table", 4, 4, "-o", path, env=environment)
    assert (done.returncode, done.stderr) == (0, "")
    assert_same_bits(np.load(path), sp.table(4, 4))


def test_bench_reports_every_backend_and_method():
    lines = run_command("bench", "--size", 100, 33).stdout.splitlines()
    errors = {line[:24].strip(): float(line.split()[-1]) for line in lines if line[:2] == "  "}
    ours = {f"{backend} {method}" for backend in BACKENDS for method in ("direct", "recurrence")}
    assert set(errors) == ours | {"auto", "naive NumPy"}
    assert all(0 < error <= 3e-8 for error in errors.values())
