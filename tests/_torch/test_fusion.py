"""Inductor fuses the rotation of a few tokens, with the kernels' bits and errors."""

import collections

import pytest
import torch
from torch._inductor import config

import sinpe_fast as sp
import sinpe_fast.torch as st
from support import array, assert_same_bits

ROPES = {
    "half": sp.Rope(32),
    "interleaved, partial": sp.Rope(32, pairing="interleaved", rotary_dim=12, gain=1.3),
}
AXIAL = st.RotaryEmbedding(sp.Rope.axial([8, 24]))
IDS = torch.tensor([[7, 3, 10**9], [0, -1, 2]])


@pytest.fixture
def operators():
    """Count our operators in the graphs that Inductor compiles."""
    found = collections.Counter()

    def count(graph):
        names = (str(node.target) for node in graph.nodes)
        found.update(name.split(".")[1] for name in names if name.startswith("sinpe_fast"))

    torch.compiler.reset()
    with (
        config.patch(post_grad_custom_post_pass=count, fx_graph_cache=False),
        torch._functorch.config.patch(enable_autograd_cache=False),
    ):
        yield found


def assert_same(results, expected):
    for result, right in zip(results, expected, strict=True):
        assert result.is_contiguous()
        assert_same_bits(array(result), array(right))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("name", ROPES)
def test_layers_share_their_rows_and_keep_every_rounding(name, dtype, operators):
    module = st.RotaryEmbedding(ROPES[name])

    def layers(q, k, ids):
        for _ in range(3):
            q, k = module.qk(q * 2.5, k, ids)
        return q * 1.5, k

    q, k = (torch.randn(2, 3, heads, 32).to(dtype).transpose(1, 2) for heads in (4, 2))
    q[0, 0, 0, :4] = torch.tensor([0.0, -0.0, torch.inf, 1e-40])
    assert_same(torch.compile(layers, fullgraph=True)(q, k, IDS), layers(q, k, IDS))
    assert operators == {"rows": 1}


def test_each_placement_gets_its_own_rows(operators):
    module, by_first = (st.RotaryEmbedding(ROPES["half"], axis=axis) for axis in (-2, 0))

    def calls(x, ids):
        before = module(x, ids)
        ids = ids.clone().add_(5)
        return (
            before,
            module(x, ids),
            module(x, ids[0]),
            module(x, ids / 3, inverse=True),
            module(x, start=4),
            module(x, start=5),
            module(x[0], start=5),
            module(x, start=ids[:, 0]),
            module(x, start=ids[0, 0]),
            by_first(x.transpose(0, 1), ids),
            module.shift(x, -2),
            AXIAL(x, points=torch.stack([ids, -ids], -1)),
        )

    x = torch.randn(2, 3, 32)
    assert_same(torch.compile(calls, fullgraph=True)(x, IDS), calls(x, IDS))
    assert set(operators) == {"rows"}


def test_decoding_compiles_once_for_all_starts_and_batches(operators):
    module = st.RotaryEmbedding(ROPES["half"])
    compiled = torch.compile(lambda x, start: module(x, start=start), dynamic=True, fullgraph=True)
    for samples, start in ((2, 5), (3, 6), (7, 10**7)):
        x = torch.randn(samples, 4, 1, 32)
        assert_same([compiled(x, start)], [module(x, start=start)])
    assert operators == {"rows": 1}
    with pytest.raises(ValueError, match="start is 9007199254740993"):
        compiled(x, 2**53 + 1)


def test_gradients_have_the_kernels_bits(operators):
    module = st.RotaryEmbedding(ROPES["interleaved, partial"])
    x, upstream = torch.randn(2, 3, 32, requires_grad=True), torch.randn(2, 3, 32)
    calls = torch.compile(module, fullgraph=True), module
    assert_same(*(torch.autograd.grad(call(x, IDS), x, upstream) for call in calls))
    assert set(operators) == {"rows"}


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"positions": IDS << 40}, ValueError, r"positions\[0, 2\] is"),
        ({"positions": IDS / 0}, ValueError, r"positions\[1, 0\] is nan"),
        ({"positions": IDS > 0}, TypeError, "positions must be integers"),
        ({"positions": IDS, "start": IDS[:, 0]}, ValueError, "both positions and start"),
        ({"positions": IDS[:, :2]}, ValueError, r"positions has shape \(2, 2\), but x of shape"),
    ],
)
def test_errors_are_the_kernels(keywords, error, message, operators):
    compiled = torch.compile(st.RotaryEmbedding(ROPES["half"]), fullgraph=True)
    with pytest.raises(error, match=message):
        compiled(torch.randn(2, 4, 3, 32), **keywords)


@pytest.mark.parametrize(
    ("length", "settings"),
    [
        (20_000, {}),
        (3, {"cpp.enable_unsafe_math_opt_flag": True}),
        (3, {"cpp.enable_floating_point_contract_flag": "fast"}),
    ],
)
def test_the_operator_stays_where_fusing_would_be_slower_or_inexact(length, settings, operators):
    module, x = st.RotaryEmbedding(ROPES["half"]), torch.randn(length, 32)
    with config.patch(settings):
        assert_same([torch.compile(module, fullgraph=True)(x)], [module(x)])
    assert operators == {"turn": 1}
