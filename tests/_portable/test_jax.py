"""JAX: the portable face under its transforms, and the plain calls' refusal of tracers."""

import functools
import gc
import weakref

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import export

import portable_suite as suite
import sinpe_fast as sp
from sinpe_fast import portable
from support import assert_same_bits, largest_error, random_array, run_python, usual_fourier

X, ROPE = random_array((2, 3, 8)), sp.Rope(8)
IDS, REALS = np.array([0, 1, 1]), np.float32([0.5, 2, 4])
FAR = np.int32([131_071, -9, 16_000_000])
RADIANS = np.float32(ROPE.frequencies)


class TestJax(suite.Suite):
    asarray = staticmethod(jnp.asarray)


def assert_close(result, exact, bound=2e-6):
    np.testing.assert_allclose(np.asarray(result, float), exact, rtol=0, atol=bound)


@pytest.mark.parametrize("keywords", [*suite.PLACEMENTS, {"mask": suite.MASK, "start": 4}])
def test_every_argument_may_be_traced(keywords):
    traced = {name: value for name, value in keywords.items() if name != "axis"}
    add = jax.jit(lambda x, traced: portable.add(x, axis=keywords.get("axis", -2), **traced))
    with jax.numpy_rank_promotion("raise"):
        assert_close(add(suite.X, traced), sp.add(suite.X, **keywords))


@pytest.mark.parametrize(
    ("x_axes", "token_axes"),
    [
        (("d",), ("d",)),
        (("d", None, "m"), ("d", "m")),
        ((), ("d",)),
        (("m",), ("d",)),
        ((None, None, None, "m"), ()),
    ],
    ids=str,
)
def test_under_an_explicit_mesh_the_result_is_sharded_as_x(x_axes, token_axes):
    code = f"""
        import functools, jax, numpy as np, sinpe_fast as sp
        from jax.sharding import AxisType, PartitionSpec
        from sinpe_fast import portable
        mesh = jax.make_mesh((2, 2), ("d", "m"), axis_types=(AxisType.Explicit,) * 2)
        (getattr(jax, "set_mesh", None) or jax.sharding.set_mesh)(mesh)
        def put(a, axes):
            return jax.device_put(a, jax.NamedSharding(mesh, PartitionSpec(*axes[: a.ndim])))
        rope = sp.Rope.axial([2, 2], pairing="interleaved", head_dim=8)
        x, ids = np.ones((2, 2, 4, 8), "f4"), np.int32([[5, 0, 99_999, 3], [1, 2, 3, 4]])
        turn, sharded = functools.partial(portable.rotate, rope), put(x, {x_axes})
        for ours, plain, keywords in [
            (turn, rope, dict(positions=ids)),
            (turn, rope, dict(points=np.stack([ids, -ids], -1) / 2)),
            (portable.add, sp.add, dict(start=ids[:, 2], mask=ids % 2 * 1.0)),
        ]:
            given = {{name: put(value, {token_axes}) for name, value in keywords.items()}}
            result = jax.jit(lambda x, given: ours(x, **given))(sharded, given)
            error = np.abs(np.asarray(result) - plain(x, **keywords)).max()
            print(result.sharding.is_equivalent_to(sharded.sharding, 4) and error < 2e-6)
        result = jax.jit(lambda ids: portable.encode(ids, 7, odd="zero"))(put(ids, {token_axes}))
        print(np.abs(np.asarray(result) - sp.encode(ids, 7, odd="zero")).max() < 2e-6)
    """
    flags = "--xla_force_host_platform_device_count=4"
    assert run_python(code, XLA_FLAGS=flags).split() == ["True"] * 4


def test_a_constant_x_and_a_list_of_tracers():
    turn = jax.jit(lambda p: portable.rotate(ROPE, X, positions=[p, 1, p + 2]))
    assert_close(turn(99_999), ROPE(X, positions=[99_999, 1, 100_001]))
    assert_close(jax.jit(lambda p: portable.encode([p], 8))(7), sp.encode([7], 8))
    assert_close(portable.rotate(ROPE, jnp.asarray(X)), ROPE(X))  # no tracer was kept


def test_the_bound_survives_xla():
    result = jax.jit(lambda ids: portable.encode(ids, 64))(FAR)
    assert largest_error(np.asarray(result), FAR.tolist()) < suite.BOUND


def test_gradients():
    to_x = jax.grad(lambda x: (portable.rotate(ROPE, x, positions=FAR) * X).sum())(jnp.asarray(X))
    assert_close(to_x, ROPE(X, positions=FAR, inverse=True))
    for t in (1e6 + 0.5, -3.0, 0.0):
        encode, exact = lambda t: portable.encode(t, 8, layout="sin_cos"), sp.encode(t, 8)
        sin, cos = exact[0::2], exact[1::2]
        for derivative in (jax.jacfwd, jax.jacrev):
            assert_close(derivative(encode)(t), np.r_[cos * RADIANS, -sin * RADIANS])
        assert_close(jax.hessian(encode)(t), -np.r_[sin, cos] * np.tile(RADIANS, 2) ** 2)


def test_the_position_of_a_pad_spoils_no_gradient():
    loss = lambda x, t: portable.add(x, positions=t, mask=[0, 1, 1]).sum()  # noqa: E731
    to_x, to_t = jax.grad(loss, (0, 1))(X, np.float32([np.nan, 1, 2]))
    assert (to_x == 1).all()
    assert to_t[0] == 0 != to_t[1]


def test_vmap_and_scan():
    turn = lambda x, start: portable.rotate(ROPE, x, start=start)  # noqa: E731
    exact = ROPE(X, start=FAR[:2])
    assert_close(jax.vmap(turn)(X, FAR[:2]), exact)
    assert_close(jax.lax.scan(lambda _, each: (0, turn(*each)), 0, (X, FAR[:2]))[1], exact)


def test_an_export_runs_at_any_length_without_the_package(tmp_path):
    def model(x, ids):
        return portable.rotate(ROPE, portable.add(x, start=x.shape[1]), positions=ids)

    (length,) = export.symbolic_shape("length")
    shapes = jax.ShapeDtypeStruct((2, length, 8), "f4"), jax.ShapeDtypeStruct((length,), "i4")
    (tmp_path / "model").write_bytes(export.export(jax.jit(model))(*shapes).serialize())
    np.savez(tmp_path / "in.npz", X, FAR)
    code = """
        import sys, numpy as np; sys.modules["sinpe_fast"] = None
        from jax import export
        model = export.deserialize(bytearray(open("model", "rb").read()))
        np.save("out.npy", model.call(*np.load("in.npz").values()))
    """
    run_python(code, cwd=tmp_path)
    assert_close(np.load(tmp_path / "out.npy"), ROPE(sp.add(X, start=3), positions=FAR))


def test_float64_needs_jaxs_switch():
    with pytest.raises(ValueError, match="jax_enable_x64"):
        portable.encode(jnp.asarray(FAR), 8, dtype="float64")
    jax.config.update("jax_enable_x64", True)
    try:
        result = portable.encode(jnp.asarray(FAR + 0.1), 8, dtype=jnp.float64)
    finally:
        jax.config.update("jax_enable_x64", False)
    assert_close(result, sp.encode(FAR + 0.1, 8, dtype="float64"), 1e-15)


def test_arrays_of_64_bits_once_x64_is_off():
    ids, reals = np.array([5, -9, 2**32 + 1]), FAR + 0.1
    jax.config.update("jax_enable_x64", True)
    try:
        wide_ids, wide_reals, x = jnp.asarray(ids), jnp.asarray(reals), jnp.asarray(X)
        starts, mask = jnp.asarray(ids[:2]), jnp.asarray(IDS)
    finally:
        jax.config.update("jax_enable_x64", False)
    encoded = portable.encode(wide_ids, 8)
    assert isinstance(encoded, jax.Array)
    assert_close(encoded, np.r_[sp.encode(ids[:2], 8), np.full((1, 8), np.nan)])
    assert_close(portable.rotate(ROPE, x, positions=wide_reals), ROPE(X, positions=reals))
    assert_close(portable.add(x, start=starts, mask=mask), sp.add(X, start=ids[:2], mask=IDS))


def test_derivatives_at_a_large_scale_and_where_a_value_is_clipped():
    for t, scale in ((0.37, 1e6), (0.0, 1e9), (-2.0, np.pi / 4)):
        exact = sp.encode(np.float32(t), 2, scale=scale)
        encode = functools.partial(portable.encode, dim=2, scale=scale)
        assert_close(jax.jacrev(encode)(t) / scale, [exact[1], -exact[0]])
        assert_close(jax.hessian(encode)(t) / scale**2, -exact)


def test_a_bfloat16_transformer_decodes_as_it_prefills():
    rope, length, first = sp.Rope(16), 12, 1_000_000
    weights = jnp.asarray(random_array((2, 3, 32, 32)) / 4, jnp.bfloat16)
    tokens = jnp.asarray(random_array((length, 32), seed=1), jnp.bfloat16)

    @jax.jit
    def run(x, cache, at, first):
        x = portable.add(x, start=first + at)
        visible = jnp.arange(length) <= at + jnp.arange(len(x))[:, None]
        for layer in range(2):
            q, k, v = (x @ weights[layer]).reshape(3, -1, 2, 16)
            q, k = (portable.rotate(rope, each, start=first + at, axis=0) for each in (q, k))
            new = jnp.stack([k, v])[None]
            cache = jax.lax.dynamic_update_slice(cache, new, (layer, 0, at, 0, 0))
            scores = jnp.einsum("qhd,khd->hqk", q, cache[layer, 0]) / 16
            shares = jax.nn.softmax(jnp.where(visible, scores, -jnp.inf))
            x = x + jnp.einsum("hqk,khd->qhd", shares, cache[layer, 1]).reshape(-1, 32) / 4
        return x, cache

    empty = cache = jnp.zeros((2, 2, length, 2, 16), jnp.bfloat16)
    prefill, steps = run(tokens, empty, 0, first)[0], []
    for at in range(length):
        step, cache = run(tokens[at : at + 1], cache, at, first)
        steps.append(step)
    assert prefill.dtype == jnp.bfloat16
    assert_close(jnp.concatenate(steps), np.asarray(prefill, float), 2**-5)  # one step at size 4
    assert jnp.abs(run(tokens, empty, 0, first + 1)[0] - prefill).max() > 0.5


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
        with pytest.raises(TypeError, match=rf"^{name} is traced by JAX.*sinpe_fast\.portable"):
            attempt()


def test_other_errors_are_left_as_they_are():
    with pytest.raises(ValueError, match="length must be at least 0"):
        jax.jit(lambda x: x + sp.table(-1, 8))(X)


def test_fourier_traced_and_differentiated():
    given = 3e6 * random_array((999, 2)), random_array((2, 5), seed=1), random_array(5, seed=2)

    def features(points, frequencies, phases):
        return portable.fourier(points, frequencies, phases=phases, inputs="first")

    exact = sp.fourier(given[0], given[1], phases=given[2], inputs="first", dtype="float64")
    for call in (jax.jit(features), jax.jit(jax.vmap(features, (0, None, None)))):
        assert np.abs(call(*given) - exact).max() < 6e-7
    assert np.abs(jax.jit(lambda f: features(given[0], f, given[2]))(given[1]) - exact).max() < 6e-7
    near = jnp.asarray(given[0][:3] / 3e6), *map(jnp.asarray, given[1:])
    found = jax.jit(jax.hessian(lambda *a: features(*a).sum(), (0, 1, 2)))(*near)
    usual = jax.hessian(lambda *a: usual_fourier(jnp, *a, inputs="first").sum(), (0, 1, 2))(*near)
    for mine, its in zip(jax.tree.leaves(found), jax.tree.leaves(usual), strict=True):
        np.testing.assert_allclose(mine, its, rtol=1e-5, atol=1e-5)


def test_fourier_refuses_an_angle_whose_digits_it_lacks():
    found = portable.fourier(jnp.float32([[2**33], [2**35]]), [0.3])
    assert np.isnan(found).tolist() == [[False, False], [True, True]]
    unsigned = np.uint32([[2**31 - 1], [4_000_000_000]])
    found = portable.fourier(jnp.asarray(unsigned), [1.0])
    assert np.abs(found[0] - sp.fourier(unsigned, [1.0])[0]).max() < 1e-6
    assert np.isnan(found[1]).all()
    whole = portable.fourier(jnp.int32([[2**30]]), [64])  # float32 holds both
    assert np.abs(whole - sp.fourier([[2**30]], [64])).max() < 6e-7
