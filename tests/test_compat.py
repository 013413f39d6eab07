"""Pickles that a release wrote still open, and new ones name public modules only."""

import operator
import pickle
import re

import numpy as np
import pytest

import sinpe_fast as sp
from support import STORED, assert_same_bits, public_calls, random_array, run_python


def load(name):
    return pickle.loads((STORED / name).read_bytes())


def test_functions_and_plans_of_format_1_open():
    stored = load("calls-1.pickle")
    assert len(stored["names"]) == 27
    for name, value in stored["names"].items():
        assert value == operator.attrgetter(name)(sp)
    assert_same_bits(stored["partial"]([3]), sp.encode([3], 6, preset="whisper"))
    assert_same_bits(stored["method"]([3])[1], sp.Rope(8, gain=1.5).tables([3])[1])
    assert type(stored["plan"]) is sp.Plan
    assert stored["plan"][:4] == ("numpy", "direct", "generic", 1)


@pytest.mark.parametrize(("file", "count"), [("calls-2.pickle", 34), ("calls-4.pickle", 40)])
def test_functions_methods_and_plans_of_later_formats_open(file, count):
    stored, rope, x = load(file), sp.Rope.axial([2, 6], base=100), random_array((3, 8))
    assert len(stored["names"]) == count
    for name, value in stored["names"].items():
        assert value == operator.attrgetter(name)(sp)
    methods, points = stored["methods"], [[0, 1], [2, 3], [5, 4]]
    assert_same_bits(methods["__call__"](x, points=points), rope(x, points=points))
    assert_same_bits(methods["qk"](x, x, points=points)[1], rope(x, points=points))
    assert_same_bits(methods["shift"](x, 4), rope.shift(x, 4))
    assert_same_bits(methods["tables"](points=points)[1], rope.tables(points=points)[1])
    assert type(stored["plan"]) is sp.Plan
    assert stored["plan"][:4] == ("numpy", "direct", "generic", 1)


def test_prepared_conventions_open():
    for prepared in (load("prepared-2.pickle"), load("calls-4.pickle")["prepared"]):
        sp.jit.encode(12.5, prepared, row := np.empty(7, np.float32))
        assert_same_bits(row, sp.encode(12.5, 7, preset="whisper"))


def test_they_open_before_the_package_is_imported():
    code = f"""
        import pickle
        with open({str(STORED / "calls-1.pickle")!r}, "rb") as file:
            print(pickle.load(file)["partial"](0))
    """
    assert run_python(code) == "[0. 0. 0. 1. 1. 1.]"


@pytest.mark.parametrize("protocol", [0, 2, 5])
def test_new_pickles_name_public_modules_only(protocol):
    rope = sp.Rope(8)
    values = [*public_calls().values(), sp.explain(4, 4), rope, rope.tables, sp, sp.learned]
    for value in values:
        data = pickle.dumps(value, protocol)
        assert not re.search(rb"sinpe_fast[.\w]*\._", data)
        if value != rope.tables:
            assert pickle.loads(data) == value


@pytest.mark.parametrize("before", ["sys.modules['torch'] = MagicMock()", "import torch", ""])
def test_a_stand_in_for_torch_does_no_harm(tmp_path, before):
    (tmp_path / "torch.py").touch()
    code = f"import sys; from unittest.mock import MagicMock\n{before}\nimport sinpe_fast, torch"
    assert run_python(code + "; print('done')", cwd=tmp_path) == "done"
