"""What an editor shows without running anything, as Jedi reads it."""

import inspect

import jedi
import pytest

import sinpe_fast.frames
import sinpe_fast.sklearn
import sinpe_fast.torch
from support import ROOT, public_calls, undocumented

CALLS = {name: call for name, call in public_calls().items() if name != "Plan"}
for face in (sinpe_fast.torch, sinpe_fast.frames, sinpe_fast.sklearn):
    CALLS |= {f"{face.__name__[11:]}.{name}": getattr(face, name) for name in face.__all__}


@pytest.mark.parametrize("name", CALLS)
def test_completion_shows_every_keyword_with_its_meaning(name):
    code = f"import sinpe_fast.frames, sinpe_fast.torch, sinpe_fast.sklearn\nsinpe_fast.{name}("
    (shown,) = jedi.Script(code, project=jedi.Project(ROOT)).get_signatures()
    names = [parameter.name for parameter in shown.params]
    assert names == list(inspect.signature(CALLS[name]).parameters)
    assert not undocumented(names, shown.docstring(raw=True))
