"""What help() and `inspect` show of the public names."""

import doctest
import inspect

import numpy as np
import pytest

import sinpe_fast as sp
from support import public_calls, undocumented

CALLS = public_calls()
CONVENTION = {"preset", "base", "layout", "freq_shift", "odd", "scale", "frequencies"}


@pytest.mark.parametrize("name", sorted(CALLS.keys() - {"Plan"}))
def test_every_keyword_is_shown_with_its_meaning(name):
    parameters = inspect.signature(CALLS[name]).parameters
    assert all(p.kind is not p.VAR_KEYWORD for p in parameters.values())
    assert not undocumented(parameters, inspect.getdoc(CALLS[name]))


def test_the_signature_shows_the_keywords_that_work():
    shown = inspect.signature(sp.encode).parameters
    assert set(shown) == CONVENTION | {"positions", "dim", "out", "dtype", "backend", "threads"}
    defaults = {name: p.default for name, p in shown.items() if p.kind is p.KEYWORD_ONLY}
    assert (sp.encode(1, 4, **defaults) == sp.encode(1, 4)).all()
    assert list(inspect.signature(sp.Rope(4)).parameters)[-2:] == ["backend", "threads"]


@pytest.mark.parametrize("name", CALLS)
def test_the_source_can_be_read(name):
    short = name.rpartition(".")[2]
    opening = f"class {short}" if inspect.isclass(CALLS[name]) else f"def {short}("
    assert opening in inspect.getsource(CALLS[name])


@pytest.mark.parametrize("name", [name for name in CALLS if ">>>" in CALLS[name].__doc__])
def test_the_examples_run(name):
    scope = {"np": np, name.rpartition(".")[2]: CALLS[name], "grid": sp.grid, "Rope": sp.Rope}
    examples = doctest.DocTestParser().get_doctest(CALLS[name].__doc__, scope, name, None, 0)
    assert not doctest.DocTestRunner().run(examples).failed


@pytest.mark.parametrize("name", sorted(CALLS.keys() - {"Plan", "backends"}))
def test_a_mistyped_keyword_is_answered_with_the_real_ones(name):
    real = [key for key in inspect.signature(CALLS[name]).parameters if key != "self"]
    with pytest.raises(TypeError, match=f"unknown keyword '{real[-1]}x'") as caught:
        CALLS[name](**{real[-1] + "x": 1})
    assert str(caught.value).endswith(f"did you mean {real[-1]!r}? Known: {', '.join(real)}")
