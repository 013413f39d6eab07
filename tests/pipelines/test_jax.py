"""JAX: the recipes of docs/pipelines.md, and the refusal of tracers."""

import gc
import weakref

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import sinpe_fast as sp
from support import assert_same_bits, examples_in, largest_error, random_array

X, ROPE = random_array((2, 3, 8)), sp.Rope(8)
IDS, REALS = np.array([0, 1, 1]), np.float32([0.5, 2, 4])


@pytest.fixture(scope="module")
def recipes():
    exec(examples_in("docs/pipelines.md", section="JAX"), names := {})
    return names


def test_a_table_as_a_constant(recipes):
    x = random_array((2, 100, 64))
    assert_same_bits(np.asarray(recipes["add_encoding"](x)), sp.add(x))
    assert (jax.grad(lambda x: recipes["add_encoding"](x).sum())(x) == 1).all()


def test_an_index_past_the_end_is_clamped_unless_it_is_filled(recipes):
    table, positions = sp.table(2048, 64), jnp.array([5, 2048, -1])
    assert_same_bits(np.asarray(jnp.asarray(table)[positions]), table[[5, 2047, 2047]])
    rows = np.asarray(recipes["look_up"](positions))
    assert_same_bits(rows[0], table[5])
    assert np.isnan(rows[1:]).all()


def test_traced_positions_through_a_callback(recipes):
    encode, positions = recipes["encode_traced"], np.float32([[0.5, -3], [131071, 1e7]])
    for result in (encode(positions), jax.vmap(encode)(positions)):
        assert_same_bits(np.asarray(result), sp.encode(positions, 64))
        assert largest_error(np.asarray(result[1]), positions[1].tolist()) < 6e-8
    with pytest.raises(ValueError, match="do not support JVP"):
        jax.grad(lambda t: encode(t).sum())(positions)


def test_concrete_arrays_are_read():
    assert_same_bits(ROPE(jnp.asarray(X), positions=jnp.asarray(IDS)), ROPE(X, positions=IDS))


def test_a_rope_can_be_referred_to_weakly():
    reference = weakref.ref(rope := sp.Rope(6, base=77))
    assert reference() is rope
    del rope
    gc.collect()
    assert reference() is None


TRACED = [
    ("x", ROPE, X),
    ("x", sp.add, X),
    ("k", lambda v: ROPE.qk(X, v), X),
    ("by", lambda v: ROPE.shift(X, v), 2.0),
    ("positions", lambda v: sp.encode(v, 8), REALS),
    ("positions", lambda v: sp.encode([[1.0, v]], 8), 2.0),
    ("positions", lambda v: ROPE(X, positions=v), IDS),
    ("positions", ROPE.tables, REALS),
    ("points", lambda v: sp.encode_points(v, 6), REALS),
    ("start", lambda v: ROPE(X, start=v), 3),
    ("start", lambda v: sp.table(2, 8, start=v), 3),
    ("mask", lambda v: sp.add(X, mask=v), IDS),
    ("mask", sp.positions_from_mask, IDS),
    ("lengths", sp.positions_from_lengths, IDS),
    ("offsets", sp.relative_buckets, IDS),
    ("values", lambda v: sp.periodic(v, 24), REALS),
    ("periods", lambda v: sp.periodic(REALS, v), 24.0),
    ("weights", lambda v: sp.learned.add(X, v), X[0]),
    ("weights", lambda v: sp.learned.resize(v, 3, 5), X[0]),
    ("length", lambda v: sp.table(v, 8), 3),
    ("shape", lambda v: sp.grid((2, v), 8), 3),
    ("step", lambda v: sp.grid((2, 2), 8, step=v), 0.5),
    ("causal", lambda v: sp.alibi(2, 3, causal=v), True),
    ("base", lambda v: sp.table(2, 8, base=v), 10.0),
    ("x_scale", lambda v: sp.add(X, x_scale=v), 2.0),
    ("frequencies", lambda v: sp.Rope(6, frequencies=v), REALS),
    ("out", lambda v: sp.add(X, out=v), X),
]


@pytest.mark.parametrize(("name", "call", "value"), TRACED, ids=[case[0] for case in TRACED])
def test_a_tracer_is_refused_by_name(name, call, value):
    attempts = [lambda: jax.jit(call)(value), lambda: jax.vmap(call)(jnp.asarray(value)[None])]
    if np.asarray(value).dtype.kind == "f":
        attempts.append(lambda: jax.grad(call)(value))
    for attempt in attempts:
        with pytest.raises(TypeError, match=rf"^{name} is traced by JAX.*jax\.pure_callback"):
            attempt()


def test_other_errors_are_left_as_they_are():
    with pytest.raises(ValueError, match="length must be at least 0"):
        jax.jit(lambda x: x + sp.table(-1, 8))(X)
