"""The examples in the README, the docs and the docstrings. tests/pipelines runs the rest."""

import pytest

import sinpe_fast as sp
from support import examples_in, run_python


@pytest.mark.parametrize(
    "page",
    ["README.md", "docs/models.md", "docs/configs.md", "docs/periodic.md", "docs/mathematics.md"],
)
def test_page(page, tmp_path):
    assert run_python(examples_in(page) + "\nprint('done')", cwd=tmp_path).endswith("done")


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
