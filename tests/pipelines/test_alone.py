"""Each face works where its own library is the only one installed, at sizes that take threads."""

import pytest

from support import run_python

LIBRARIES = {"dask", "duckdb", "jax", "numba", "pandas", "polars", "pyarrow", "sklearn", "torch"}
FRAME = "from sinpe_fast import frames; f = frames.Periodic('i', 7, harmonics=4); "
ROWS = "{'i': np.arange(300_000)}"
#: The libraries that each case may import, and code whose `found` should be about `exact`.
CASES = {
    "jax": (
        {"jax"},
        "import jax; from sinpe_fast import portable; x = np.ones((2, 9, 2048), 'f4');"
        "rope = sp.Rope(2048); exact = rope(sp.add(x));"
        "found = jax.jit(lambda x: portable.rotate(rope, portable.add(x)))(x)",
    ),
    "array API": (
        set(),
        "import array_api_strict as xp; from sinpe_fast import portable;"
        "found = np.from_dlpack(portable.encode(xp.arange(9), 2048)); exact = sp.table(9, 2048)",
    ),
    "numpy": (
        set(),
        "from sinpe_fast import portable;"
        "found, exact = portable.encode(np.arange(999), 2048), sp.table(999, 2048)",
    ),
    "torch": (
        {"torch"},
        "import torch, sinpe_fast.torch as st; x = torch.zeros(999, 2048);"
        "found = [st.SinusoidalEncoding(2048, portable=p)(x).numpy() for p in (None, True)];"
        "exact = [sp.table(999, 2048)] * 2",
    ),
    "sklearn": (
        {"sklearn"},
        "from sinpe_fast.sklearn import SinusoidalEncoder; exact = sp.table(999, 2048);"
        "found = SinusoidalEncoder(2048).fit_transform(np.arange(999)[:, None])",
    ),
    "dask": (
        {"dask"},
        "import dask.array as da;"
        "found, exact = sp.encode(da.arange(999), 2048).compute(), sp.table(999, 2048)",
    ),
    "pandas": (
        {"pandas"},
        FRAME + f"import pandas; found = frames.with_features(pandas.DataFrame({ROWS}), f)"
        "['i_7_sin1']",
    ),
    "polars": (
        {"polars"},
        FRAME + f"import polars; found = frames.with_features(polars.LazyFrame({ROWS}), f)"
        ".collect()['i_7_sin1'].to_numpy()",
    ),
    "pyarrow": (
        {"pyarrow"},
        FRAME + f"import pyarrow; found = frames.with_features(pyarrow.table({ROWS}), f)"
        "['i_7_sin1'].to_numpy()",
    ),
    "duckdb": (
        {"duckdb", "pyarrow"},
        FRAME + "import duckdb; db = duckdb.connect(); rows = db.sql('FROM range(300000) t(i)');"
        "found = frames.with_features(rows, f, connection=db).fetchnumpy()['i_7_sin1']",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_a_face_needs_no_other_library(name):
    own, code = CASES[name]
    program = f"""
        import sys
        from importlib.machinery import PathFinder as finder

        class Absent:
            def find_spec(self, name, path=None, target=None):
                if name.partition(".")[0] not in {sorted(LIBRARIES - own)}:
                    return finder.find_spec(name, path, target)

        sys.meta_path[sys.meta_path.index(finder)] = absent = Absent()
        absent.find_distributions = finder.find_distributions
        import numpy as np, sinpe_fast as sp
        exact = np.sin(np.arange(300_000) % 7 * 2 * np.pi / 7)
        {code}
        print(np.abs(np.asarray(found) - exact).max() < 3e-6, {LIBRARIES - own} & set(sys.modules))
    """
    assert run_python(program) == "True set()"
