"""`alibi`, `RelativeBias` and `encode_points`: on each device, compiled and exported."""

import inspect
import io
import pickle

import numpy as np
import pytest
import torch
from torch.export import Dim
from torch.nn.functional import scaled_dot_product_attention

import sinpe_fast as sp
import sinpe_fast.torch as st
from support import DTYPES, array, assert_same_bits, examples_in, random_array, undocumented

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")

each_dtype = pytest.mark.parametrize("dtype", DTYPES, ids=str)
each_device = pytest.mark.parametrize("device", ["cpu", "lazy"])
LENGTHS = [(7, 7), (3, 200), (1, 5), (0, 4), (0, 0)]


def offsets(queries, keys):
    return torch.arange(keys) - torch.arange(keys - queries, keys)[:, None]


@each_dtype
@each_device
@pytest.mark.parametrize("causal", [False, True])
def test_alibi_has_the_plain_bits(dtype, device, causal, lazy_device):
    options = {"causal": causal, "max_bias": 3.3}
    for lengths in (*LENGTHS, (2, 140_000)):  # float16 stops at its lowest in the last
        bias = st.alibi(12, *lengths, dtype=getattr(torch, dtype.name), device=device, **options)
        assert bias.device.type == device
        assert bias.is_contiguous()
        assert_same_bits(array(bias), sp.alibi(12, *lengths, dtype=dtype, **options))


def test_alibi_in_attention():
    q, k, v = torch.from_numpy(random_array((3, 2, 4, 6, 8)))
    scores = q @ k.mT / 8**0.5 + 4.0 ** -torch.arange(1, 5)[:, None, None] * offsets(6, 6)
    expected = scores.masked_fill(offsets(6, 6) > 0, -torch.inf).softmax(-1) @ v
    for first in (0, 4):
        bias = st.alibi(4, 6 - first, 6, causal=True)
        result = scaled_dot_product_attention(q[:, :, first:], k, v, bias)
        torch.testing.assert_close(result, expected[:, :, first:])


@each_dtype
@each_device
@pytest.mark.parametrize("bidirectional", [False, True])
def test_relative_bias_is_a_look_up(dtype, device, bidirectional, lazy_device):
    options = {"buckets": 12, "max_distance": 50, "bidirectional": bidirectional}
    module = st.RelativeBias(3, **options).to(getattr(torch, dtype.name))
    weight = array(module.weight)
    for lengths in LENGTHS:
        bias = module.to(device)(*lengths)
        assert bias.device.type == device
        assert bias.is_contiguous()
        buckets = sp.relative_buckets(offsets(*lengths), **options).numpy()
        assert_same_bits(array(bias), weight[buckets].transpose(2, 0, 1))


def test_relative_bias_has_derivatives_in_both_modes():
    module = st.RelativeBias(2, buckets=6, max_distance=4).double()
    call = lambda weight: torch.func.functional_call(module, {"weight": weight}, (3, 7))  # noqa: E731
    assert torch.autograd.gradcheck(call, module.weight, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(call, module.weight)


def test_relative_bias_stores_its_weight_and_no_private_name():
    module = st.RelativeBias(2, max_distance=64, bidirectional=False)
    assert {name: w.shape for name, w in module.state_dict().items()} == {"weight": (32, 2)}
    assert b"sinpe_fast._" not in pickle.dumps(module)
    twin = pickle.loads(pickle.dumps(module))
    assert repr(twin) == "RelativeBias(2, buckets=32, max_distance=64, bidirectional=False)"
    assert torch.equal(twin(3, 90), module(3, 90))


POINT_OPTIONS = [
    (0, {}),
    (3, {"layout": "cos_sin"}),
    (13, {"layout": "sin_cos", "base": 30}),
    (16, {"preset": "cogvideox"}),
    (9, {"order": [2, 0, 1], "widths": [5, 0, 4], "odd": "zero", "scale": 3}),
    (12, {"frequencies": [1.0, 2.0]}),
]


@each_dtype
@each_device
@pytest.mark.parametrize(("dim", "options"), POINT_OPTIONS)
def test_points_have_the_plain_bits(dtype, device, dim, options, lazy_device):
    points = 1000 * random_array((2, 4, 3))
    expected = sp.encode_points(points, dim, dtype=dtype, **options)
    for is_trained in (False, True):
        given = torch.from_numpy(points).to(device).requires_grad_(is_trained)
        result = st.encode_points(given, dim, dtype=dtype, **options)
        assert result.device.type == device
        assert_same_bits(array(result), expected)
    assert_same_bits(
        array(st.encode_points(points.tolist(), dim, dtype=dtype, **options)), expected
    )


@pytest.mark.parametrize(("dim", "options"), POINT_OPTIONS[1:])
def test_derivatives_to_points(dim, options):
    points = torch.from_numpy(random_array((2, 3), np.float64)).requires_grad_()
    call = lambda points: st.encode_points(points, dim, dtype=torch.float64, **options)  # noqa: E731
    assert torch.autograd.gradcheck(call, points, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(call, points, check_fwd_over_rev=True)


def test_the_meta_device_given_or_by_default():
    with torch.device("meta"):
        by_default = st.alibi(2, 3, 5, dtype="bfloat16"), st.RelativeBias(2).bfloat16()(3, 5)
    points = torch.empty(2, 3, 2, device="meta")
    given = st.alibi(2, 3, 5, dtype="bfloat16", device="meta")
    for result in (*by_default, given, st.encode_points(points, 5, dtype="bfloat16")):
        assert (result.is_meta, result.shape, result.dtype) == (True, (2, 3, 5), torch.bfloat16)


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder, self.decoder = st.RelativeBias(3), st.RelativeBias(3, bidirectional=False)

    def forward(self, points, cache):
        queries, keys = points.shape[0], cache.shape[0]
        return (
            self.encoder(queries),
            self.decoder(queries, keys),
            st.encode_points(points, 8, preset="mae", base=50.0, portable=False),
            st.encode_points(points, 7, order=(1, 0), portable=False),
            st.alibi(12, queries, dtype=points.dtype, device=points.device),
            st.alibi(12, queries, keys, causal=True, max_bias=5.0, dtype=torch.float16),
        )


def inputs(queries, keys):
    return torch.from_numpy(1000 * random_array((queries, 2))), torch.empty(keys)


def assert_all_same_bits(results, expected):
    for result, truth in zip(results, expected, strict=True):
        assert_same_bits(array(result), array(truth))


def test_compiled_at_any_length():
    torch.compiler.reset()
    model = Model()
    compiled = torch.compile(model, fullgraph=True, dynamic=True)
    for step, lengths in enumerate([(5, 9), (6, 300), (40, 41)]):
        points, cache = inputs(*lengths)
        leaves = points.requires_grad_(), *model.parameters()
        with torch.compiler.set_stance("fail_on_recompile" if step else "default"):
            ours, theirs = compiled(points, cache), model(points, cache)
        assert_all_same_bits(ours, theirs)
        losses = (sum(y.double().exp().sum() for y in ys[:4]) for ys in (ours, theirs))
        torch.testing.assert_close(*(torch.autograd.grad(loss, leaves) for loss in losses))


def test_compiled_alibi_in_bfloat16_follows_its_settings():
    torch.compiler.reset()
    compiled = torch.compile(st.alibi, fullgraph=True)
    for heads, max_bias in ((12, 8.0), (5, 3.3)):
        options = {"max_bias": max_bias, "dtype": torch.bfloat16}
        assert_same_bits(
            array(compiled(heads, 2, 999, **options)), sp.alibi(heads, 2, 999, **options)
        )


SHAPES = {0: Dim("queries")}, {0: Dim("keys")}


def exported(model, how):
    strict = how == "strict"
    program = torch.export.export(model, inputs(5, 9), dynamic_shapes=SHAPES, strict=strict)
    assert "ops.sinpe_fast" not in program.graph_module.code
    torch.export.save(program, file := io.BytesIO())
    return torch.export.load(io.BytesIO(file.getvalue())).module()


@pytest.mark.parametrize("how", ["export", "strict", "trace"])
def test_exported_at_any_length(how):
    model = Model()
    program = exported(model, how) if how != "trace" else torch.jit.trace(model, inputs(5, 9))
    for lengths in ((1, 1), (1, 300), (200, 200)):
        assert_all_same_bits(program(*inputs(*lengths)), model(*inputs(*lengths)))


def test_onnx_at_any_length():
    program = torch.onnx.export(model := Model().eval(), inputs(5, 9), dynamic_shapes=SHAPES)
    for lengths in ((1, 300), (200, 200)):
        results = program(*inputs(*lengths))
        torch.testing.assert_close(tuple(results), model(*inputs(*lengths)), rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: st.alibi(2, 5, 4), ValueError, "queries is 5 and keys is 4"),
        (lambda: st.alibi(0, 5, device="meta"), ValueError, "heads must be at least 1"),
        (lambda: st.alibi(2, 5, causal=1, device="meta"), TypeError, "causal must be True or"),
        (lambda: st.alibi(2, 5, dtype=torch.int32), ValueError, "unsupported dtype"),
        (lambda: st.RelativeBias(2)(5, 4), ValueError, "at least as many keys"),
        (lambda: st.RelativeBias(2)(2.0), TypeError, "queries must be an integer"),
        (lambda: st.RelativeBias(0), ValueError, "heads must be at least 1"),
        (lambda: st.RelativeBias(2, max_distance=8), ValueError, "max_distance is 8"),
        (lambda: st.encode_points(None, 4), TypeError, "points is None"),
        (lambda: st.encode_points(torch.ones(()), 4), ValueError, "must hold the coordinates"),
        (lambda: st.encode_points([[0, np.nan]], 4), ValueError, r"points\[..., 1\]\[0\] is nan"),
        (lambda: st.encode_points([[0, 1]], 4, widths=[2, 3]), ValueError, "sum to dim=4"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize(
    "call", [st.alibi, st.encode_points, st.RelativeBias, st.RelativeBias.forward]
)
def test_every_argument_is_explained(call):
    assert not undocumented(inspect.signature(call).parameters, inspect.getdoc(call))


def recipe(section):
    exec(examples_in("docs/pytorch.md", section), names := {"torch": torch, "sp": sp, "st": st})
    return names


@torch.no_grad()
def test_the_flex_attention_recipe():
    attend = recipe("Biases on attention scores")["alibi_attention"]
    q, k, v = torch.from_numpy(random_array((3, 1, 12, 160, 16)))
    for call, queries in ((attend, 160), (attend, 3), (torch.compile(attend, dynamic=False), 160)):
        bias = st.alibi(12, queries, 160, causal=True)
        expected = scaled_dot_product_attention(q[:, :, -queries:], k, v, bias)
        torch.testing.assert_close(call(q[:, :, -queries:], k, v), expected)


def test_points_in_the_order_of_the_nerf_paper():
    points = torch.from_numpy(random_array((50, 3), np.float64)).requires_grad_()
    angles = points[..., None] * torch.pi * 2 ** torch.arange(10)
    paper = torch.stack([angles.sin(), angles.cos()], -1).flatten(1).float()
    ours = st.encode_points(points, 60, frequencies=[2**k * torch.pi for k in range(10)])
    torch.testing.assert_close(ours, paper, rtol=0, atol=1e-7)
    slopes = (torch.autograd.grad(y.sum(), points) for y in (ours, paper))
    torch.testing.assert_close(*slopes, rtol=0, atol=1e-3)  # of up to 4,000, in float32


def test_the_sam_recipe():
    from transformers import SamVisionConfig
    from transformers.models.sam.modeling_sam import SamPositionalEmbedding

    sam = SamPositionalEmbedding(SamVisionConfig()).double()
    sam.positional_embedding.data = torch.from_numpy(random_array((2, 128), np.float64))
    points = torch.from_numpy(random_array((1, 1, 9, 2), np.float64) % 1)
    ours = recipe("Fourier features")["gaussian_features"](points, sam.positional_embedding)
    torch.testing.assert_close(ours, sam(points).float(), rtol=0, atol=1e-7)


def largest_allocation(call):
    with torch.profiler.profile(profile_memory=True) as profile:
        call()
    return max(event.cpu_memory_usage for event in profile.events())


def test_a_long_bias_takes_memory_in_proportion_to_its_size():
    module = st.RelativeBias(1, buckets=320, max_distance=800)
    assert largest_allocation(lambda: module(1, 10**6)) < 20 << 20
    assert largest_allocation(lambda: st.alibi(8, 1, 10**7, device="meta")) < 1 << 20
    assert st.alibi(2, 10**9, device="meta").shape == (2, 10**9, 10**9)
