"""A few steps of the experiment behind docs/choosing.md."""

import re
import shutil
import subprocess
import sys

from support import ROOT


def test_a_short_run_learns_and_writes_its_page(tmp_path):
    page = shutil.copy(ROOT / "docs/choosing.md", tmp_path / "page.md")
    options = ["--steps=20", "--seeds=1", "--held-out=1024", f"--page={page}"]
    subprocess.run([sys.executable, ROOT / "benchmarks/extrapolation.py", *options], check=True)
    text = page.read_text("utf-8")
    scores = [float(score) for score in re.findall(r"([\d.]+) ± 0.00", text)]
    assert "took 20 steps" in text
    assert len(scores) == 5 * 4
    assert all(2 < score < 7 for score in scores)  # guessing costs 8 bits
    assert page.with_suffix(".png").stat().st_size
