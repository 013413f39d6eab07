"""What a release stored through scikit-learn, Dask and torch still opens."""

import pickle
import sys

import cloudpickle
import dill
import numpy as np
import pytest
import torch

import sinpe_fast as sp
import sinpe_fast.torch  # registers the operators
from support import STORED, assert_same_bits, random_array

ROPE = sp.Rope(8, gain=1.5)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_a_function_transformer():
    transformer = pickle.loads((STORED / "transformer-1.pickle").read_bytes())
    assert_same_bits(transformer.transform(np.arange(3)), sp.table(3, 6))


def test_the_tasks_of_a_dask_graph():
    tasks = pickle.loads((STORED / "dask-tasks-1.pickle").read_bytes())
    x, positions = random_array((1, 3, 8)), np.arange(3).reshape(1, 3, 1)
    mask = tasks["mask"](np.array([0, 1, 1])).reshape(1, 3, 1)
    assert_same_bits(tasks["add"](x, positions - 1, mask), sp.add(x, mask=[0, 1, 1], x_scale=2))
    assert_same_bits(tasks["rope"](x, positions), ROPE(x, inverse=True))
    weights = np.arange(40.0).reshape(5, 8)
    assert_same_bits(tasks["learned"](x, positions), sp.learned.add(x, weights))


@pytest.mark.parametrize("pickler", [cloudpickle, dill], ids=lambda module: module.__name__)
@pytest.mark.filterwarnings("ignore:can't resolve package")  # dill did not store __package__
def test_picklers_that_copy_a_class_method(pickler):
    fresh = pickler.dumps(sp.Rope.from_config)
    assert b"sinpe_fast._" not in fresh
    copies = [fresh]
    if sys.version_info[:2] == (3, 11):  # the file holds that version's bytecode
        copies.append((STORED / f"from-config-1.{pickler.__name__}").read_bytes())
    for data in copies:
        assert pickler.loads(data)({"head_dim": 4, "rope_theta": 7}) == sp.Rope(4, base=7)


def test_a_checkpoint_under_an_allow_list():
    with torch.serialization.safe_globals([sp.Rope]):
        assert torch.load(STORED / "checkpoint-1.pt", weights_only=True) == {"rope": ROPE}


def test_an_exported_program():
    program = torch.export.load(STORED / "exported-1.pt2").module()
    x, positions = random_array((2, 5, 8)), [4, 0, 1, 8, 2]
    added, turned, learned = program(torch.from_numpy(x), torch.tensor(positions))
    assert_same_bits(added.numpy(), sp.add(x, positions=positions, x_scale=2))
    assert_same_bits(turned.numpy(), ROPE(x, start=5))
    assert_same_bits(learned.detach().numpy(), sp.add(x, positions=positions))


@pytest.mark.parametrize(
    "schema",
    [
        "add(Tensor x, str spec, Tensor? positions, Tensor? starts, SymInt start, SymInt axis, "
        "Tensor? mask, float x_scale)",
        "rotate(Tensor x, str spec, Tensor? positions, Tensor? starts, SymInt start, SymInt axis, "
        "bool backward, bool divide)",
        "learned_rows(Tensor x, SymInt length, Tensor? positions, Tensor? starts, SymInt start, "
        "SymInt axis, Tensor? mask)",
    ],
)
def test_the_operators_keep_their_schemas(schema):
    operator = getattr(torch.ops.sinpe_fast, schema.partition("(")[0])
    assert str(operator.default._schema) == f"sinpe_fast::{schema} -> Tensor"
