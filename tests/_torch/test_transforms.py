"""Under every transform and tracer, a result or derivative is right or refused."""

import copy
import pickle

import mpmath
import numpy as np
import pytest
import torch
import torch.utils.checkpoint
from torch import func
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx

import sinpe_fast as sp
import sinpe_fast.torch as st
from support import DTYPES, assert_same_bits, run_python, true_row

pytestmark = pytest.mark.filterwarnings("ignore:.*(torch.jit|get_attr Node|does not reference)")

DOUBLE = torch.float64
RADIANS = 1e4 ** (-torch.arange(4, dtype=DOUBLE) / 4)
SINUSOID = st.SinusoidalEncoding(8, x_scale=1.5, layout="sin_cos")
ROTARY = st.RotaryEmbedding(sp.Rope(8, gain=1.5, axes=[0, 1, 1, 0]))
X = torch.randn(2, 3, 8, dtype=DOUBLE, generator=torch.Generator().manual_seed(0))
T = torch.tensor([0.5, -7.25, 31.0], dtype=DOUBLE)


def sinusoid(t):
    return torch.cat([(t[..., None] * RADIANS).sin(), (t[..., None] * RADIANS).cos()], -1)


def turned(x, per_pair, gain=1.5):
    (u, v), angles = x.chunk(2, -1), per_pair * RADIANS
    cos, sin = angles.cos(), angles.sin()
    return gain * torch.cat([u * cos - v * sin, u * sin + v * cos], -1)


#: Our call and the textbook's, each of x and the positions.
CALLS = {
    "encode": (
        lambda x, t: x * st.encode(t, 8, layout="sin_cos", dtype=DOUBLE),
        lambda x, t: x * sinusoid(t),
    ),
    "add": (SINUSOID, lambda x, t: 1.5 * x + sinusoid(t)),
    "turn": (ROTARY, lambda x, t: turned(x, t[:, None])),
    "inverse": (
        lambda x, t: ROTARY(x, t, inverse=True),
        lambda x, t: turned(x, -t[:, None], 1 / 1.5),
    ),
    "qk at points": (
        lambda x, t: sum(ROTARY.qk(x, x[:1], points=torch.stack([t, t * t], -1))),
        lambda x, t: turned(x + x[:1], torch.stack([t, t * t, t * t, t], -1)),
    ),
    "shift": (ROTARY.shift, lambda x, t: turned(x, t[:, None], 1)),
}


def loss(call):
    return lambda x, t: call(x, t).pow(3).sum()


def by_dual_tensors(call, x, t):
    with forward_ad.dual_level():
        duals = forward_ad.make_dual(x, x.cos()), forward_ad.make_dual(t, t.cos())
        return forward_ad.unpack_dual(call(*duals)).tangent


def by_autograd_twice(call, x, t):
    inputs = x.clone().requires_grad_(), t.clone().requires_grad_()
    first = torch.autograd.grad(loss(call)(*inputs), inputs, create_graph=True)
    return first, torch.autograd.grad(first[0].sum() + first[1].sum(), inputs)


TRANSFORMS = {
    "jvp to x": lambda f, x, t: func.jvp(lambda x: f(x, t), (x,), (x.cos(),)),
    "jvp to positions": lambda f, x, t: func.jvp(lambda t: f(x, t), (t,), (t.cos(),)),
    "grad": lambda f, x, t: func.grad(loss(f), (0, 1))(x, t),
    "vmap": lambda f, x, t: func.vmap(lambda *a: f(*a))(
        torch.stack([x, -x]), torch.stack([t, t + 1])
    ),
    "hessian": lambda f, x, t: func.hessian(loss(f), 1)(x, t),
    "forward twice": lambda f, x, t: func.jacfwd(func.jacfwd(loss(f), 1), 1)(x, t),
    "reverse over forward": lambda f, x, t: func.jacrev(func.jacfwd(loss(f), 1), (0, 1))(x, t),
    "linearize": lambda f, x, t: func.linearize(f, x, t)[1](x.cos(), t.cos()),
    "functionalize": lambda f, x, t: func.functionalize(f)(x, t),
    "make_fx": lambda f, x, t: make_fx(lambda x, t: f(x, t))(-x, -t)(x, t),
    "jvp of make_fx": lambda f, x, t: func.jvp(make_fx(lambda x, t: f(x, t))(x, t), (x, t), (x, t)),
    "jit.trace": lambda f, x, t: torch.jit.trace(lambda x, t: f(x, t), (-x, -t))(x, t),
    "dual tensors": by_dual_tensors,
    "autograd twice": by_autograd_twice,
    "checkpoint": lambda f, x, t: by_autograd_twice(
        lambda x, t: torch.utils.checkpoint.checkpoint(f, x, t, use_reentrant=False), x, t
    ),
}


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("name", CALLS)
def test_transforms_agree_with_the_textbook(name, transform):
    ours, theirs = (TRANSFORMS[transform](call, X, T) for call in CALLS[name])
    torch.testing.assert_close(ours, theirs, rtol=1e-10, atol=1e-10)


@pytest.mark.parametrize("transform", ["jvp to x", "jvp to positions", "grad", "vmap"])
@pytest.mark.parametrize("name", ["encode", "add", "qk at points"])
def test_compiled_transforms(name, transform):
    torch.compiler.reset()
    (ours, theirs), run = CALLS[name], TRANSFORMS[transform]
    compiled = torch.compile(lambda x, t: run(ours, x, t), fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(compiled(X, T), run(theirs, X, T), rtol=1e-10, atol=1e-10)


@pytest.mark.parametrize("transform", ["jvp to x", "vmap", "functionalize", "make_fx", "jit.trace"])
def test_a_learned_table(transform):
    module, rows = st.LearnedEncoding(9, 8).double(), torch.tensor([0, 0, 0])
    calls = module, lambda x, t: x + module.weight[t]
    module.requires_grad_(False)
    torch.testing.assert_close(*(TRANSFORMS[transform](call, X, rows) for call in calls))
    with pytest.raises(TypeError, match="must be integers"):
        TRANSFORMS[transform](module, X, T)


def test_the_derivative_that_flow_models_take():
    _, tangent = func.jvp(lambda t: st.encode(t, 2), (torch.tensor(0.5),), (torch.tensor(1.0),))
    assert tangent.tolist() == pytest.approx([0.877583, -0.479426], abs=1e-6)


CONVENTIONS = [
    {},
    {"layout": "cos_sin", "odd": "zero", "freq_shift": 1, "scale": 1000},
    {"layout": "sin_cos", "odd": "round_up", "base": 50},
]


@pytest.mark.parametrize("convention", CONVENTIONS)
@pytest.mark.parametrize("dim", [1, 6, 7])
def test_encode_far_out(dim, convention):
    t = torch.tensor(2.0**40 + 0.5, dtype=DOUBLE)
    slope = func.jacfwd(lambda t: st.encode(t, dim, dtype=DOUBLE, **convention))(t)
    step = mpmath.mpf(2) ** -50
    with mpmath.workdps(60):
        rows = (true_row(t.item() + sign * step, dim, **convention) for sign in (1, -1))
        expected = [float((a - b) / (2 * step)) for a, b in zip(*rows, strict=True)]
    assert slope.tolist() == pytest.approx(expected, abs=1e-11)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("convention", CONVENTIONS)
def test_encode_has_the_plain_bits_on_every_route(dtype, convention):
    t, options = torch.tensor([[0, -3, 0.1], [1e9, 999, 1e-40]]), {"dtype": dtype, **convention}
    expected = sp.encode(t.numpy(), 7, **options)

    class Encoder(torch.nn.Module):
        def forward(self, t):
            return st.encode(t, 7, portable=False, **options)

    traced = torch.export.export(Encoder(), (torch.ones(2, 3),)).module()
    for result in (
        st.encode(t, 7, **options),
        st.encode(t.tolist(), 7, **options),
        st.encode(t.clone().requires_grad_(), 7, **options),
        traced(t),
    ):
        assert str(result.dtype) == f"torch.{dtype.name}"
        assert_same_bits(result.detach().double().numpy().astype(dtype), expected)
    assert st.encode(t.to("meta"), 7).shape == (2, 3, 7)


@pytest.mark.parametrize("dynamic", [None, True])
def test_compiled_encode_follows_its_settings(dynamic):
    torch.compiler.reset()
    compiled = torch.compile(
        lambda t, dim, base: st.encode(t, dim, base=base), fullgraph=True, dynamic=dynamic
    )
    for dim, base in ((4, 10.0), (6, 10.0), (8, 20.0), (8, 30.0)):
        assert_same_bits(compiled(T, dim, base).numpy(), sp.encode(T.numpy(), dim, base=base))
    ours, theirs = T.clone().requires_grad_(), T.clone().requires_grad_()
    compiled(ours, 8, 1e4).sum().backward()
    sinusoid(theirs).sum().backward()
    torch.testing.assert_close(ours.grad, theirs.grad, rtol=0, atol=1e-6)


@pytest.mark.parametrize("transform", ["jvp to positions", "grad", "vmap"])
def test_bad_positions_are_refused_under_transforms(transform):
    with pytest.raises(ValueError, match=r"positions\[.*is nan"):
        TRANSFORMS[transform](SINUSOID, X, T * torch.nan)


@pytest.mark.parametrize(
    "transform", ["jvp to positions", "grad", "vmap", "linearize", "make_fx", "jit.trace"]
)
@pytest.mark.parametrize(
    "call",
    [
        lambda x, t: sp.encode(t, 8),
        lambda x, t: sp.add(x, positions=t),
        lambda x, t: sp.Rope(8).tables(t)[0],
    ],
)
def test_the_plain_calls_refuse_and_point_to_what_works(call, transform):
    with pytest.raises((TypeError, ValueError), match="`encode` of sinpe_fast.torch"):
        TRANSFORMS[transform](call, X, T)


def test_a_traced_length_is_not_frozen():
    with pytest.raises(TypeError, match="length is being traced"):
        torch.jit.trace(lambda x: x + torch.from_numpy(sp.table(x.shape[1], 8)), X)


def test_compiling_the_plain_calls_in_a_new_process():
    code = """
        import numpy as np, torch, sinpe_fast as sp
        def calls(x, t):
            table = torch.from_numpy(sp.table(len(t), 8))
            rope = sp.Rope.axial([4, 4])
            parts = sp.add(x * 2), sp.encode(t, 8), rope(x, positions=t), *rope.qk(x, x), table
            return sum(parts) + sp.learned.add(x, table) + sp.analysis.shift(x, 2)
        compiled = torch.compile(calls, backend="eager")
        for length in (3, 3, 5, 6):
            x, t = torch.randn(length, 8), torch.rand(length)
            assert torch.equal(compiled(x, t), calls(x, t))
        print("done")
    """
    assert run_python(code) == "done"


@pytest.mark.parametrize(
    "step",
    [
        lambda n: [2**31 + n],
        lambda n: [[2**52 + n]],
        lambda n: [n + 0.1],
        lambda n: range(2**31 + n, 2**31 + n + 1),
        lambda n: np.array([2**31 + n]),
    ],
)
def test_python_positions_under_the_compiler(step):
    """With `fullgraph`, a recompile for each step would raise."""
    torch.compiler.reset()
    compiled, x = torch.compile(SINUSOID, fullgraph=True), X[:, :1]
    for n in range(12):
        assert torch.equal(compiled(x, step(n)), SINUSOID(x, step(n)))


@pytest.mark.parametrize(
    "make", [lambda: st.SinusoidalEncoding(8), lambda: st.LearnedEncoding(9, 8)]
)
def test_a_compiled_module_copies_as_itself(make):
    module = make()
    module.compile(backend="eager")
    expected = module(X)
    for twin in (copy.deepcopy(module), pickle.loads(pickle.dumps(module))):
        twin.x_scale = 2.0
        torch.testing.assert_close(twin(X), expected + X)


@pytest.mark.parametrize(
    "call",
    [
        lambda value: st.encode(T, 8, base=value),
        lambda value: st.encode(T, 2, frequencies=value[None]),
        lambda value: st.encode(T, 4, frequencies=[1.0, value]),
        lambda value: sp.Rope(2, frequencies=value[None])(X[..., :2]),
        lambda value: sp.encode(T, 8, scale=value),
        lambda value: sp.add(X, x_scale=value),
        lambda value: sp.Rope(8, gain=value)(X),
    ],
)
def test_a_setting_that_needs_a_derivative_is_refused(call):
    value = torch.tensor(2.0)
    for transform in (func.grad, func.jacfwd):
        with pytest.raises(ValueError, match="none flow to a setting"):
            transform(lambda value: call(value).sum())(value)
    assert call(value).isfinite().all()


each_tracer = pytest.mark.parametrize(
    "trace", [lambda f, x: torch.jit.trace(f, x), lambda f, x: make_fx(f)(x)], ids=["jit", "fx"]
)


@each_tracer
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning")
def test_a_graph_holds_what_was_written_to_out(trace, dtype):
    def call(x):
        rows, q = torch.zeros(4, 8, dtype=dtype), torch.ones(3, 8, dtype=dtype)
        sp.table(3, 8, dtype=dtype, out=rows[1:])
        q, k = sp.Rope(8).qk(q, q, out=(q, torch.empty_like(q)))
        return x + rows[1:] + q + sp.add(k)

    assert torch.equal(trace(call, X)(-X), call(-X))


@each_tracer
@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning")
def test_constants_may_be_recorded(trace):
    def call(x):
        table = torch.as_tensor(sp.table(3, x.shape[-1]))
        return (
            x
            + table
            + sp.encode(T, 8)
            + sp.encode(torch.arange(3) * 2, 8)
            + st.encode(T, x.shape[-1])
        )

    torch.testing.assert_close(trace(call, X)(-X), call(-X))
    for frozen in (lambda x: sp.encode(x.sum() + 1, 8), lambda x: sp.encode(torch.rand(3), 8)):
        with pytest.raises(TypeError, match="being traced"):
            trace(frozen, X)


def test_a_symbolic_start_is_not_frozen():
    with pytest.raises(TypeError, match="start is being traced"):
        make_fx(lambda x: sp.table(1, 8, start=x.shape[1]), tracing_mode="symbolic")(X)


@pytest.mark.parametrize("dtype", [torch.int64, torch.int32])
def test_a_trace_of_integers_takes_reals(dtype):
    traced = torch.jit.trace(lambda t: st.encode(t, 8, portable=False), T.to(dtype))
    assert torch.equal(traced(T), st.encode(T, 8))
    by_default = torch.jit.trace(lambda t: st.encode(t, 8), T.to(dtype))
    torch.testing.assert_close(by_default(T), st.encode(T, 8), rtol=0, atol=1e-6)
    rotary, x = st.RotaryEmbedding(sp.Rope(8)), torch.ones(len(T), 8)
    turn = torch.jit.trace(rotary, (x, T.to(dtype)))
    torch.testing.assert_close(turn(x, T), rotary(x, T), rtol=0, atol=2e-6)


@pytest.mark.parametrize("transform", ["jvp to positions", "autograd twice", "jit.trace"])
def test_a_list_of_tensors(transform):
    ours, theirs = CALLS["turn"]
    run = TRANSFORMS[transform]
    torch.testing.assert_close(run(lambda x, t: ours(x, list(t.unbind())), X, T), run(theirs, X, T))


def test_a_plain_calls_result_is_new_in_each_run_of_a_graph():
    constant, a = torch.arange(3.0), torch.full((3, 4), 2.0)

    class InPlace(torch.nn.Module):
        def forward(self, a):
            return sp.encode(constant, 4).add_(a) * 1

    programs = [
        torch.export.export(InPlace(), (a,)).module(),
        make_fx(InPlace())(a),
        torch.func.functionalize(InPlace()),
    ]
    for program in programs * 2:
        assert torch.equal(program(a), sp.encode(constant, 4) + a)
