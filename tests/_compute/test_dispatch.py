"""The choice of backend and method, and life without a backend."""

import pytest

import sinpe_fast as sp
from support import BACKENDS, ISAS, run_python

NO_EXTENSION = "import sys; sys.modules['sinpe_fast._backends.native.baseline'] = None\n"


def test_every_backend_is_present():
    assert list(sp.backends()) == BACKENDS


def test_the_default_plan():
    plan = sp.explain(8192, 1024)
    assert (plan.backend, plan.method, plan.isa) == ("cython", "recurrence", ISAS[-1])
    assert "built-in rule" in plan.reason
    assert sp.explain(8192, 1024, dtype="float64").method == "direct"
    assert sp.explain(1, 512).method == "direct"
    assert sp.explain(128, 64).threads == 1


def test_the_environment_sets_the_default_backend(monkeypatch):
    monkeypatch.setenv("SINPE_BACKEND", "numpy")
    assert sp.explain(64, 64).backend == "numpy"
    assert sp.explain(64, 64, backend="auto").backend == "cython"
    monkeypatch.setenv("SINPE_BACKEND", "gpu")
    with pytest.raises(ValueError, match="unknown SINPE_BACKEND 'gpu'"):
        sp.table(4, 4)


def test_the_environment_caps_the_instruction_set():
    code = "import sinpe_fast as sp; print(sp.explain(64, 64).isa)"
    assert run_python(code, SINPE_ISA="baseline") == "baseline"
    with pytest.raises(AssertionError, match="SINPE_ISA is 'mmx'"):
        run_python(code, SINPE_ISA="mmx")


def test_import_and_a_table_load_nothing_heavy():
    loaded = run_python("import sys, sinpe_fast as sp; sp.table(4096, 512); print(*sys.modules)")
    heavy = {"numba", "llvmlite", "torch", "dask", "sklearn", "pandas", "matplotlib", "ml_dtypes"}
    assert not heavy & set(loaded.split())


def test_without_the_extension_auto_warns_once_and_carries_on():
    printed = run_python(
        NO_EXTENSION
        + """
import warnings, pytest, sinpe_fast as sp
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    sp.table(4, 4), sp.table(512, 512), sp.encode([0.5], 4)
print(len(caught), "numba" in sys.modules, sp.explain(512, 512).backend)
print(sp.explain(10**8, 512).backend, *sp.backends())
sp.table(4, 4, backend="numba")
print(sp.explain(512, 512).backend)
with pytest.raises(ImportError, match="native.baseline.*install a C compiler"):
    sp.table(4, 4, backend="cython")
"""
    )
    assert printed.splitlines() == ["1 False numpy", "numba numba numpy", "numba"]


@pytest.mark.parametrize("error", ["ImportError", "OSError"])
def test_a_broken_numba_is_reported_only_when_named(tmp_path, error):
    (tmp_path / "numba.py").write_text(f"raise {error}('Numba needs an older NumPy')")
    printed = run_python(
        NO_EXTENSION
        + """
import pytest, sinpe_fast as sp
print(sp.explain(10**8, 512).backend, *sp.backends())
with pytest.raises(ImportError, match="Numba needs an older NumPy.*pip install"):
    sp.table(4, 4, backend="numba")
""",
        cwd=tmp_path,
    )
    assert printed == "numpy numpy"


def test_numba_is_warm_only_once_its_kernel_has_compiled():
    printed = run_python(
        NO_EXTENSION
        + """
import numpy as np, pytest, sinpe_fast as sp
sp.table(0, 4, backend="numba"), sp.explain(512, 512, backend="numba")
with pytest.raises(ValueError):
    sp.encode([np.nan], 4, backend="numba")
print(sp.explain(512, 512).backend)
sp.learned.add(np.ones((3, 4), "f4"), np.ones((3, 4)), backend="numba")  # another kernel
print(sp.explain(512, 512).backend)
sp.table(4, 4, backend="numba")
print(sp.explain(512, 512).backend)
"""
    )
    assert printed.split() == ["numpy", "numpy", "numba"]


def test_another_backend_never_loads_the_extension():
    code = "import sys, sinpe_fast as sp; sp.Rope(4), sp.table(2, 2); print(*sys.modules)"
    assert "_backends.native" not in run_python(code, SINPE_BACKEND="numpy", SINPE_ISA="mmx")
