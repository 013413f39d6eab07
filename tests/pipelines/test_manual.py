"""The scripts in examples/, and the pages that need other libraries."""

import re

import pytest

from support import ROOT, examples_in, printed_in, run_python


@pytest.mark.parametrize(
    "page", ["README.md", *(f"docs/{n}.md" for n in ("frames", "pipelines", "pytorch", "runtimes"))]
)
def test_a_page_prints_what_it_shows(page, tmp_path):
    assert run_python(examples_in(page), cwd=tmp_path) == printed_in(page)


@pytest.mark.parametrize(
    "page", [*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")], ids=lambda p: p.name
)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


@pytest.fixture
def run(tmp_path):
    return lambda name: run_python((ROOT / "examples" / name).read_text("utf-8"), cwd=tmp_path)


def test_properties(run, tmp_path):
    assert "length 5.6569, the root of 32" in run("properties.py")
    assert (tmp_path / "properties.png").read_bytes().startswith(b"\x89PNG")


def test_each_encoding_helps_the_transformer(run):
    without, *others = map(int, re.findall(r"(\d+)%", run("transformer.py")))
    assert len(others) == 4
    assert min(others) > without + 20


def test_fourier_features_fit_the_image(run, tmp_path):
    without, usual, ours = map(float, re.findall(r"error is ([\d.]+)", run("fit_image.py")))
    assert max(ours, usual) < 0.6 * without
    assert (tmp_path / "fit_image.png").read_bytes().startswith(b"\x89PNG")


def test_the_event_log_ends_in_a_batch(run):
    assert run("event_log.py").startswith("pe: (32, 20, 128) of torch.float32")


def test_the_season_improves_the_forecast(run):
    trend, with_season = map(float, re.findall(r"([\d.]+) ppm", run("forecast.py")))
    assert with_season < 0.7 * trend
