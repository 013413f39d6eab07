"""The pages that need only the package. tests/pipelines/test_manual.py runs the others."""

import re
import tomllib

import pytest

import sinpe_fast as sp
from sinpe_fast._interop.extras import OLDEST
from support import ROOT, examples_in, printed_in, run_python


@pytest.mark.parametrize("page", ["models", "configs", "periodic", "mathematics", "numba"])
def test_a_page_prints_what_it_shows(page, tmp_path):
    page = f"docs/{page}.md"
    assert run_python(examples_in(page), cwd=tmp_path) == printed_in(page)


def test_every_public_name_exists():
    assert all(getattr(sp, name) for name in dir(sp))


@pytest.mark.parametrize(
    ("missing", "code", "extra"),
    [
        ("torch", "import sinpe_fast.torch", "torch"),
        ("sklearn", "import sinpe_fast.sklearn", "sklearn"),
        ("ml_dtypes", "import sinpe_fast as sp; sp.table(1, 1, dtype='bfloat16')", "bfloat16"),
        ("matplotlib", "from sinpe_fast._cli import main; sys.exit(main(['plot']))", "plot"),
    ],
)
def test_a_missing_extra_names_what_to_install(missing, code, extra):
    with pytest.raises(AssertionError, match=rf'pip install "\.\[{extra}\]"'):
        run_python(f"import sys; sys.modules[{missing!r}] = None; {code}")


def test_the_oldest_versions_are_the_same_everywhere():
    reference = (ROOT / "docs/reference/system.md").read_text("utf-8")
    assert f"| library | {' | '.join(OLDEST)} |" in reference
    assert f"| oldest | {' | '.join(OLDEST.values())} |" in reference
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = " ".join(" ".join(each) for each in project["optional-dependencies"].values())
    floors = dict(re.findall(r"([\w-]+)(?:\[\w+\])?>=([\d.]+)", extras))
    assert {name: f"{floors[name]}.0" for name in floors if name in OLDEST} == {
        name: OLDEST[name] for name in ("dask", "scikit-learn", "torch")
    }
