"""A library that is too old is refused by name, with the version that is needed."""

import importlib
import sys

import pytest

import sinpe_fast as sp
from sinpe_fast import frames, portable
from sinpe_fast._interop.extras import OLDEST

FEATURE = frames.Periodic("i", 4)


def patch_a_model(transformers):
    import sinpe_fast.torch as st

    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 2, "vocab_size": 9}
    st.patch(transformers.LlamaModel(transformers.LlamaConfig(**sizes, num_hidden_layers=1)))


CALLS = {
    "pandas": lambda pd: frames.with_features(pd.DataFrame({"i": [1]}), FEATURE),
    "polars": lambda pl: frames.with_features(pl.LazyFrame({"i": [1]}), FEATURE),
    "pyarrow": lambda pa: frames.with_features(pa.table({"i": [1]}), FEATURE),
    "duckdb": lambda duckdb: frames.with_features(duckdb.sql("SELECT 1 AS i"), FEATURE),
    "jax": lambda jax: portable.rotate(sp.Rope(2), jax.numpy.ones((1, 2))),
    "transformers": patch_a_model,
}


@pytest.mark.parametrize("name", CALLS)
def test_a_call_names_the_version_that_it_needs(name, monkeypatch):
    CALLS[name](importlib.import_module(name))
    monkeypatch.setattr(sys.modules[name], "__version__", "0.5.9rc1")
    with pytest.raises(ImportError, match=f"{name} {OLDEST[name]} or later .* not 0.5.9rc1"):
        CALLS[name](sys.modules[name])


def test_the_encoders_name_it_on_import(monkeypatch):
    monkeypatch.setattr("sklearn.__version__", "1.5.2")
    monkeypatch.delitem(sys.modules, "sinpe_fast.sklearn", raising=False)
    with pytest.raises(ImportError, match="scikit-learn 1.6.0 or later .* not 1.5.2"):
        importlib.import_module("sinpe_fast.sklearn")
