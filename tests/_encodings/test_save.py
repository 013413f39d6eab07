"""`save_table`, and what happens when a write goes wrong."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import sinpe_fast as sp
from support import assert_one_line_failure, assert_same_bits, run_command, run_python

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals, limits and terminals")
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")


@pytest.fixture
def earlier(tmp_path):
    path = tmp_path / "table.npy"
    path.write_bytes(b"earlier")
    return path


@pytest.mark.parametrize("shape", [(0, 4), (4, 0), (5, 3), (9000, 513)])
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_the_file_holds_the_table(earlier, shape, dtype):
    options = {"start": -7, "dtype": dtype, "preset": "fairseq"}
    sp.save_table(earlier, *shape, **options)
    assert_same_bits(np.load(earlier), sp.table(*shape, **options))
    assert list(earlier.parent.iterdir()) == [earlier]


@posix
def test_a_link_and_its_targets_mode_survive(earlier):
    earlier.chmod(0o640)
    link = earlier.with_name("link.npy")
    link.symlink_to(earlier)
    sp.save_table(link, 2, 2)
    assert link.is_symlink()
    assert (earlier.stat().st_mode & 0o777, np.load(earlier).shape) == (0o640, (2, 2))


def test_refusals_leave_the_earlier_file(earlier):
    with pytest.raises(ValueError, match="cannot describe dtype bfloat16"):
        sp.save_table(earlier, 4, 4, dtype="bfloat16")
    with pytest.raises(FileNotFoundError, match="does not exist; create it"):
        sp.save_table(earlier.parent / "no" / "t.npy", 4, 4)
    with pytest.raises(OSError, match="needs 2048000000000000000 bytes"):
        sp.save_table(earlier, 10**15, 512)
    with pytest.raises(TypeError, match="path must be a file name"):
        sp.save_table(3, 4, 4)
    assert [path.read_bytes() for path in earlier.parent.iterdir()] == [b"earlier"]


@posix
def test_a_write_that_fails_midway(earlier):
    import resource

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10 << 20, 10 << 20))

    done = run_command("table", 20000, 512, "-o", earlier, preexec_fn=limit_file_size)
    assert_one_line_failure(done, "nothing was written or replaced")
    assert [path.read_bytes() for path in earlier.parent.iterdir()] == [b"earlier"]


#: The child stops before its file is complete, so a signal is in time however late it is sent.
STALL = "import os, time; os.fsync = lambda _: time.sleep(300); "


def wait_for_a_write(process, target):
    """The file being written is a hidden one, or on Linux has no name but its descriptor's."""
    while True:
        assert process.poll() is None
        with contextlib.suppress(OSError):
            for path in (*target.parent.glob(".*"), *Path(f"/proc/{process.pid}/fd").glob("*")):
                if path.resolve().parent == target.parent and path.stat().st_size:
                    return
        time.sleep(0.005)


@linux
@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL"])
def test_a_killed_program_leaves_nothing(earlier, name):
    code = f"import sinpe_fast as sp; sp.save_table({str(earlier)!r}, 500000, 512, backend='numpy')"
    with subprocess.Popen([sys.executable, "-c", STALL + code]) as process:
        wait_for_a_write(process, earlier)
        process.send_signal(signal.Signals[name])
    assert process.returncode == -signal.Signals[name]  # no handler caught it
    assert [path.read_bytes() for path in earlier.parent.iterdir()] == [b"earlier"]


@posix
@pytest.mark.parametrize("missing", ["O_TMPFILE", "link"])
def test_systems_without_unnamed_files(earlier, monkeypatch, missing):
    if missing == "link":
        monkeypatch.setattr(os, "link", mock.Mock(side_effect=PermissionError))
    else:
        monkeypatch.delattr(os, missing, raising=False)
    earlier.chmod(0o604)
    sp.save_table(earlier, 9, 4)
    assert_same_bits(np.load(earlier), sp.table(9, 4))
    assert (list(earlier.parent.iterdir()), earlier.stat().st_mode & 0o777) == ([earlier], 0o604)


@posix
def test_the_owner_survives_and_setuid_does_not(earlier):
    owner = (1234, 5678) if os.geteuid() == 0 else (os.geteuid(), os.getgroups()[-1])
    os.chown(earlier, *owner)
    earlier.chmod(0o6750)
    sp.save_table(earlier, 2, 2)
    found = earlier.stat()
    assert (found.st_uid, found.st_gid, found.st_mode & 0o7777) == (*owner, 0o750)


@posix
def test_another_group_gains_nothing(earlier, monkeypatch):
    earlier.chmod(0o664)
    monkeypatch.setattr(os, "fstat", lambda _: mock.Mock(st_gid=earlier.stat().st_gid + 1))
    sp.save_table(earlier, 2, 2)
    assert earlier.stat().st_mode & 0o777 == 0o644


@posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_signal_during_the_write(earlier, name):
    code = STALL + "from sinpe_fast._cli import main; raise SystemExit(main())"
    command = [sys.executable, "-c", code, "table", "500000", "512", "-o", earlier]
    with subprocess.Popen(
        [*command, "--backend", "numpy"],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a shell may ignore it
    ) as process:
        wait_for_a_write(process, earlier)
        process.send_signal(signal.Signals[name])
        message = process.communicate(timeout=60)[1]
    assert earlier.read_bytes() == b"earlier"
    if name != "SIGKILL":
        assert message == f"sinpe-fast: stopped by {name}; nothing was written or replaced\n"
        assert process.returncode == 128 + signal.Signals[name]
        assert list(earlier.parent.iterdir()) == [earlier]


@posix
def test_the_progress_bar_shows_on_a_terminal_only(earlier, capsys, monkeypatch):
    sp.save_table(earlier, 9000, 512, progress=True)
    assert capsys.readouterr().err == ""
    screen, device = os.openpty()
    with os.fdopen(device, "w") as terminal, os.fdopen(screen, "rb", 0) as shown:
        monkeypatch.setattr(sys, "stderr", terminal)
        sp.save_table(earlier, 9000, 512, progress=True)
        text = b""
        while not text.endswith(b"\n"):
            text += shown.read(4096)
    assert b" 45% of 9000 rows" in text
    assert b"100% of 9000 rows" in text


@linux
def test_two_gibibytes_take_little_memory(earlier):
    code = f"""
        import pathlib, sinpe_fast as sp
        sp.save_table({str(earlier)!r}, 2**20, 512)
        print(pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    """
    try:
        assert int(run_python(code)) < 256 << 10
        last_rows = np.load(earlier, mmap_mode="r")[-3:]
        assert_same_bits(last_rows, sp.table(3, 512, start=2**20 - 3))
    finally:
        earlier.unlink()
