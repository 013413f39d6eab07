"""Tensors in the plain functions, and the modules."""

import copy
import os
import pickle

import numpy as np
import pytest
import torch

import sinpe_fast as sp
from sinpe_fast import _caches
from sinpe_fast._compute.machine import cores, pool
from sinpe_fast._torch import routes
from sinpe_fast.torch import LearnedEncoding, RotaryEmbedding, SinusoidalEncoding, encode
from support import DTYPES, ROOT, array, assert_same_bits, kept_bytes, random_array, run_python

ROPE = sp.Rope(16, rotary_dim=12, gain=1.3)
PLACEMENTS = [
    {},
    {"start": 7},
    {"start": torch.tensor([3, 20])},
    {"positions": torch.tensor([[4, 0, 1, 2, 30], [0, 1, 2, 3, 4]])},
]
FAR = [{"start": -3}, {"start": 2**40}, {"positions": [0.1, 0.2, 0.3, 7.7, 1e9]}]
MASK = torch.tensor([[0, 0, 1, 1, 1], [1, 1, 1, 1, 0]])


def tensor(array):
    return torch.from_numpy(array.astype(np.float64)).to(getattr(torch, array.dtype.name))


def modules():
    """Yield each module, the plain call that it must equal, and the keywords that it takes."""
    torch.manual_seed(0)
    masked = [*PLACEMENTS, {"mask": MASK}, {"mask": MASK, "start": 2}]
    options = {"preset": "whisper", "x_scale": 1.7}
    yield SinusoidalEncoding(16, **options), lambda x, **k: sp.add(x, **options, **k), masked + FAR
    yield RotaryEmbedding(ROPE), ROPE, [*PLACEMENTS, *FAR, {"inverse": True}]
    axial = sp.Rope.axial([4, 6, 6], pairing="interleaved")
    points = [{"points": torch.rand(5, 3) * 99}, {"points": torch.randint(99, (2, 5, 3))}]
    yield RotaryEmbedding(axial), axial, PLACEMENTS + points
    learned = LearnedEncoding(32, 16, x_scale=1.7)
    weights = learned.weight.detach().numpy().copy()
    yield learned, lambda x, **k: sp.learned.add(x, weights, x_scale=1.7, **k), masked


each_module = pytest.mark.parametrize("which", range(4))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_tensors_in_tensors_out(dtype):
    x = random_array((2, 5, 16), dtype)
    for call in (
        sp.add,
        ROPE,
        lambda x, **k: sp.learned.add(x, tensor(random_array((9, 16))), **k),
    ):
        assert_same_bits(array(call(tensor(x).transpose(0, 1), axis=0)), call(x).swapaxes(0, 1))
        mine = tensor(x)
        assert call(mine, out=mine) is mine
        assert_same_bits(array(mine), call(x))
    positions = torch.arange(5).to(tensor(x).dtype)
    assert_same_bits(
        array(sp.encode(positions, 8, dtype=positions.dtype)), sp.table(5, 8, dtype=dtype)
    )


def test_kin_return_tensors():
    results = (
        sp.positions_from_mask(MASK),
        sp.positions_from_lengths(torch.tensor([2, 1])),
        sp.encode_points(torch.ones(3, 2), 8),
        sp.learned.resize(torch.ones(4, 2), 4, 6),
        sp.analysis.decode(sp.encode(torch.arange(3), 8)),
        sp.table(2, 2, out=torch.empty(2, 2)),
        *ROPE.tables(torch.arange(3)),
        *ROPE.qk(torch.ones(2, 16), torch.ones(2, 16)),
        ROPE.shift(torch.ones(2, 16), torch.tensor(3)),
    )
    assert {type(result) for result in results} == {torch.Tensor}


def test_tensors_that_need_the_modules():
    for x in (torch.ones(2, 4, requires_grad=True), torch.ones(2, 4, device="meta")):
        with pytest.raises(ValueError, match="sinpe_fast.torch"):
            sp.add(x)
    expanded = torch.ones(1, 2, 4).expand(3, 2, 4)
    with pytest.raises(ValueError, match="overlap"):
        sp.add(expanded, out=expanded)


def test_autograd_notices_a_write_in_place():
    weight, x = torch.ones(2, 4, requires_grad=True), torch.ones(2, 4)
    loss = (weight * x).sum()
    sp.add(x, out=x)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@each_module
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("device", ["cpu", "lazy"])
def test_modules_give_the_plain_bits(which, dtype, device, lazy_device):
    module, plain, placements = list(modules())[which]
    x = random_array((2, 3, 5, 16), dtype)
    for keywords in placements:
        result = module.to(device)(tensor(x).to(device), **keywords)
        assert result.device.type == device
        assert_same_bits(array(result), plain(x, **keywords))


@pytest.mark.parametrize("device", ["cpu", "lazy"])
@pytest.mark.parametrize("trained", [False, True])
def test_qk_shift_and_positions_per_head(device, trained, lazy_device):
    rope = sp.Rope(16, rotary_dim=12, gain=1.3, axes=[0, 1, 2] * 2)
    module, q, k = RotaryEmbedding(rope), random_array((2, 4, 5, 16)), random_array((2, 2, 5, 16))
    on_device = [tensor(x).to(device).requires_grad_(trained) for x in (q, k)]
    for keywords in (*PLACEMENTS, {"points": torch.rand(2, 5, 3)}):
        for result, x in zip(module.qk(*on_device, **keywords), (q, k), strict=True):
            assert_same_bits(array(result), rope(x, **keywords))
    per_head = torch.randint(99, (2, 2, 5))
    assert_same_bits(array(module(on_device[1], per_head)), rope(k, positions=per_head))
    for by in (-3, 0.1, torch.tensor(7), [1, 2, 3, 4, 5], per_head):
        assert_same_bits(array(module.shift(on_device[1], by)), rope.shift(k, by))


def test_gradients_of_qk_and_shift():
    module = RotaryEmbedding(sp.Rope(8, gain=1.3, axes=[0, 1, 1, 0]))
    q, k = (torch.randn(1, n, 3, 8, dtype=torch.float64, requires_grad=True) for n in (4, 2))
    points, by = torch.randint(99, (3, 2)), torch.randint(99, (1, 2, 3))
    assert torch.autograd.gradcheck(lambda q, k: module.qk(q, k, points=points), (q, k))
    assert torch.autograd.gradcheck(lambda k: module.shift(k, by), k)


def test_q_and_k_on_different_devices(lazy_device):
    x, rope = torch.randn(2, 3, 8), sp.Rope(8)
    for turned in RotaryEmbedding(rope).qk(x.to(lazy_device), x):
        assert_same_bits(array(turned), rope(x.numpy()))


@pytest.mark.parametrize("devices", [("meta", "cpu"), ("cpu", "meta")])
def test_one_of_q_and_k_on_the_meta_device(devices):
    x = torch.randn(2, 3, 16)
    turned = RotaryEmbedding(ROPE).qk(*map(x.to, devices))
    assert tuple(each.device.type for each in turned) == devices
    assert torch.equal(turned[devices.index("cpu")], ROPE(x))


@each_module
def test_the_result_of_a_transposed_x_is_contiguous(which):
    module, _, placements = list(modules())[which]
    for keywords in placements:
        assert module(torch.randn(5, 2, 16).transpose(0, 1), **keywords).is_contiguous()


def test_rows_are_kept_on_the_device(lazy_device, monkeypatch):
    module, uploads, upload = SinusoidalEncoding(6, base=123), [], torch.from_numpy
    before = pickle.dumps(module)
    monkeypatch.setattr(torch, "from_numpy", lambda a: (uploads.append(len(a)), upload(a))[1])
    for length in (5, 5, 5, 100, 100, 7):
        result = module(torch.zeros(length, 6, device=lazy_device))
        assert_same_bits(array(result), sp.table(length, 6, base=123))
    assert uploads == [5, 8, 100, 128]
    assert pickle.dumps(module) == before


def test_rows_that_were_kept_in_inference_mode_serve_in_training(monkeypatch):
    monkeypatch.setattr(routes, "choose", lambda *_: routes.Route.DEVICE)  # lazy lacks that mode
    module, x = RotaryEmbedding(sp.Rope(6, base=321)), torch.ones(5, 6)
    with torch.inference_mode():
        for _ in range(2):
            module(x)
    trained = x.clone().requires_grad_()
    module(trained).sum().backward()
    torch.testing.assert_close(trained.grad, module.rope(x, inverse=True))


def test_qk_is_one_operator_in_a_compiled_graph():
    torch.compiler.reset()
    module, called = RotaryEmbedding(ROPE), []

    def listing(graph, _):
        called.extend(str(node.target) for node in graph.graph.nodes)
        return graph

    q, k = (torch.randn(1, 5, n, 16).transpose(1, 2).requires_grad_() for n in (4, 2))
    torch.compile(module.qk, fullgraph=True, backend=listing)(q, k, start=3)
    assert [name for name in called if "sinpe" in name] == ["sinpe_fast.turn_qk.default"]
    results = [call(q, k, start=3) for call in (torch.compile(module.qk), module.qk)]
    torch.testing.assert_close(*results, rtol=0, atol=0)
    gradients = [torch.autograd.grad(result, (q, k), (q, k)) for result in results]
    torch.testing.assert_close(*gradients, rtol=0, atol=0)


@each_module
def test_gradients(which):
    module, _, placements = list(modules())[which]
    x = torch.randn(2, 5, 16, dtype=torch.float64, requires_grad=True)
    names = [name for name, _ in module.double().named_parameters()]
    for keywords in placements[2:]:

        def call(x, *weights, keywords=keywords):
            return torch.func.functional_call(
                module, dict(zip(names, weights, strict=True)), x, keywords
            )

        assert torch.autograd.gradcheck(call, (x, *module.parameters()), fast_mode=True)
        assert torch.autograd.gradgradcheck(call, (x, *module.parameters()), fast_mode=True)


@each_module
@pytest.mark.filterwarnings("ignore:There is a performance drop")
def test_forward_mode_and_transforms(which):
    module, _, placements = list(modules())[which]
    x = torch.randn(2, 5, 16)

    def call(x):
        return module(x, **placements[3])

    expected = torch.autograd.functional.jacobian(call, x)
    assert expected.any()
    torch.testing.assert_close(torch.func.jacfwd(call)(x), expected)
    torch.testing.assert_close(torch.func.jacrev(call)(x), expected)
    with torch.autograd.forward_ad.dual_level():
        dual = torch.autograd.forward_ad.make_dual(x, x)
        tangent = torch.autograd.forward_ad.unpack_dual(call(dual)).tangent
        torch.testing.assert_close(tangent, torch.tensordot(expected, x, 3))
        with pytest.raises(ValueError, match="sinpe_fast.torch"):
            sp.add(dual)


@each_module
def test_compile(which):
    torch.compiler.reset()
    module, plain, placements = list(modules())[which]
    compiled = torch.compile(module, fullgraph=True)
    cases = [(5, keywords) for keywords in (*placements[2:5], placements[-1])]
    for length, keywords in cases + [(length, {"start": length}) for length in (3, 4, 6)]:
        x = torch.randn(2, length, 16, requires_grad=True)
        result, weight = compiled(x, **keywords), torch.randn(x.shape)
        assert_same_bits(array(result), plain(array(x), **keywords))
        inputs = (x, *module.parameters())
        eager = torch.autograd.grad(module(x, **keywords), inputs, weight)
        torch.testing.assert_close(torch.autograd.grad(result, inputs, weight), eager)


@each_module
def test_autocast_and_meta(which):
    module, plain, _ = list(modules())[which]
    linear = torch.nn.Linear(16, 16)
    with torch.autocast("cpu", torch.bfloat16):
        hidden = linear(torch.randn(2, 5, 16))
        result = module(hidden)
    assert_same_bits(array(result), plain(array(hidden)))
    result.sum().backward()
    assert linear.weight.grad.abs().sum() > 0
    assert module.to("meta")(torch.empty(2, 5, 16, device="meta")).shape == (2, 5, 16)


@pytest.mark.parametrize("which", range(3))
def test_fixed_modules_have_no_state_and_survive_half(which):
    module, plain, _ = list(modules())[which]
    assert not module.state_dict()
    x = random_array((3, 16))
    for twin in (module.half(), copy.deepcopy(module), pickle.loads(pickle.dumps(module))):
        assert_same_bits(array(twin(tensor(x), start=10**6)), plain(x, start=10**6))


def test_modules_saved_in_format_1_open():
    sinusoid, rotary, learned = torch.load(ROOT / "tests/stored/modules-1.pt", weights_only=False)
    x = random_array((3, 16))
    assert_same_bits(array(sinusoid(tensor(x))), sp.add(x, preset="whisper", x_scale=1.7))
    assert_same_bits(array(rotary(tensor(x))), ROPE(x))
    assert_same_bits(array(learned(tensor(x))), sp.add(x, preset="marian"))
    LearnedEncoding(4, 16).load_state_dict(learned.state_dict())


def test_a_sinusoidal_start():
    module = LearnedEncoding(9, 8, init="sinusoidal", preset="marian")
    assert_same_bits(array(module.weight), sp.table(9, 8, preset="marian"))
    assert module.weight.requires_grad


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: LearnedEncoding(2, 4)(x), ValueError, "cannot extrapolate"),
        (lambda x: LearnedEncoding(9, 4)(x, [0, -1, 2]), ValueError, "cannot extrapolate"),
        (lambda x: LearnedEncoding(9, 4, base=5), ValueError, "init='sinusoidal'"),
        (lambda x: SinusoidalEncoding(8)(x), ValueError, "last axis of 8"),
        (lambda x: SinusoidalEncoding(4)(x.long()), TypeError, "x has dtype"),
        (lambda x: SinusoidalEncoding(4)(x, start=0.5), TypeError, "start must be an integer"),
        (lambda x: SinusoidalEncoding(4)(x, mask=x[:, 0].requires_grad_()), ValueError, "detach"),
        (lambda x: SinusoidalEncoding(4)(x, start=2**70), ValueError, "start is 1180"),
        (lambda x: SinusoidalEncoding(4)(x, [1, 0.5, 2**53 + 1]), ValueError, r"positions\[2\]"),
        (lambda x: SinusoidalEncoding(4)(x.numpy()), TypeError, "x must be a tensor"),
        (lambda x: RotaryEmbedding(sp.Rope(4))(x, inverse="no"), TypeError, "True or False"),
        (lambda x: RotaryEmbedding(4), TypeError, "must be a sinpe_fast.Rope"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call(torch.ones(3, 4))


@pytest.mark.parametrize(
    "call",
    [
        lambda x, n: (sp.add(x, positions=n, out=x), ROPE(x, start=n[:1])),
        lambda x, n: (sp.learned.add(x, x, mask=n > 0), sp.encode([n, n], 4)),
        lambda x, n: (sp.analysis.decode(x), sp.Rope(6, frequencies=n)),
        lambda x, n: (SinusoidalEncoding(16)(x, n), SinusoidalEncoding(16)(x, start=n[:1])),
        lambda x, n: (RotaryEmbedding(ROPE)(x, start=n[0]), LearnedEncoding(9, 16)(x, n)),
    ],
)
@pytest.mark.filterwarnings("ignore:The number of elements in the out tensor")
def test_reading_a_tensor_leaves_it_resizable(call):
    x, numbers = torch.ones(3, 16), torch.arange(3)
    call(x, numbers)
    assert torch.arange(500, out=numbers)[-1] == 499
    assert x.resize_(500, 16).shape == (500, 16)


def test_views_of_tensors_are_read_where_they_lie():
    whole = torch.randn(7, 9, 40)
    for x in (whole[2:, 1::3, 5:21], whole[3, :, :16].expand(2, 9, 16), whole[7:, :, :16]):
        assert_same_bits(array(ROPE(x)), ROPE(array(x)))
    with torch.inference_mode():
        assert_same_bits(array(sp.add(torch.nn.Parameter(whole))), sp.add(array(whole)))


def with_storage_of(nbytes):
    x = torch.ones(9, 4)[2:]
    x.untyped_storage().resize_(nbytes)
    return x


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda x: torch.nested.nested_tensor([x, x[:1]]), "x is a nested tensor"),
        (lambda x: torch.nested.nested_tensor([x, x[:1]], layout=torch.jagged), "x is a nested"),
        (lambda x: torch.masked.masked_tensor(x, x > 0), "x is a masked tensor"),
        (lambda x: x.to_sparse(), "to_dense"),
        (lambda x: x.to(torch.float8_e5m2), "x has dtype"),
        (lambda x: torch._subclasses.FakeTensorMode().from_tensor(x), "holds no values"),
        (lambda x: with_storage_of(0), "holds no values"),
        (lambda x: with_storage_of(40), "holds no values"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*prototype stage")
def test_special_tensors_get_our_errors(make, message):
    x, own_tensor = make(torch.ones(3, 4)), message.startswith(("x is", "to_dense"))
    for call in (sp.add, *[SinusoidalEncoding(4), LearnedEncoding(9, 4)] * own_tensor):
        with pytest.raises((TypeError, ValueError), match=message):
            call(x)


def test_flushing_subnormals_changes_no_bit():
    x = np.full((4, 512, 512), 1e-40, np.float32)
    pads, module = torch.zeros(512, dtype=torch.bool), SinusoidalEncoding(512)
    assert torch.set_flush_denormal(True)
    try:
        during = sp.add(x, mask=pads), module(torch.from_numpy(x), mask=pads).numpy()
        assert not (x * 2).view(np.int32).any()  # the caller still flushes
    finally:
        torch.set_flush_denormal(False)
    for result in (*during, sp.add(x, mask=pads)):
        assert_same_bits(result, x)


@pytest.mark.parametrize(
    "call",
    [
        lambda x, **k: sp.add(x, **k),
        lambda x, **k: sp.add(x.numpy(), out=x, **k),
        lambda x, **k: sp.learned.add(x, np.ones((4096, 512)), **k),
        lambda x, **k: sp.Rope(512)(x, **k),
        lambda x, **k: sp.Rope(512).qk(x, x, **k),
        lambda x, **k: sp.Rope(512).tables(x[:, 0], **k),
        lambda x, **k: sp.encode(x[:, 0], 512, **k),
        lambda x, **k: sp.encode_points(x[:, :2], 512, **k),
        lambda x, **k: sp.table(4096, 512, out=x, **k),
        lambda x, **k: sp.grid((64, 64), 512, out=x, **k),
        lambda x, **k: sp.analysis.rotation(x[:, 0], 512, **k),
        lambda x, **k: SinusoidalEncoding(512, **k)(x),
    ],
)
def test_calls_on_tensors_stay_within_torchs_threads(call, monkeypatch):
    used, run, before = [], pool.run, torch.get_num_threads()
    monkeypatch.setattr(cores, "count", lambda: 4)
    monkeypatch.setattr(
        pool, "run", lambda *arguments: (used.append(arguments[2]), run(*arguments))
    )
    torch.set_num_threads(1)
    _caches.clear()  # with kept rows, one thread would not pass through the pool
    try:
        call(torch.ones(4096, 512))
        assert set(used) == {1}
        call(torch.ones(4096, 512), threads=2)
        assert max(used) == 2
    finally:
        torch.set_num_threads(before)


def test_a_tensor_keeps_its_results_memory():
    x = torch.ones(32, 512, 512)
    row = sp.add(x)[31, 511].detach()
    expected = row.clone()
    sp.add(x, x_scale=5), sp.add(x, x_scale=6)
    assert torch.equal(row, expected)


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="needs CPU affinity")
@pytest.mark.parametrize("given", [1, 2])
def test_threads_use_the_cores_given_when_openmp_pins_the_caller(given):
    cpus = sorted(os.sched_getaffinity(0))[:given]
    code = f"""
        import os, threading
        os.sched_setaffinity(0, {cpus})
        import torch, sinpe_fast as sp
        torch.ones(1 << 20).sum()
        meeting = threading.Barrier({len(cpus)}, timeout=60)
        sp._compute.machine.pool.run(lambda _: meeting.wait(), {cpus}, {len(cpus)})
        helpers = [t.native_id for t in threading.enumerate() if t.name == "sinpe_fast"]
        assert all(os.sched_getaffinity(helper) == {set(cpus)} for helper in helpers)
        print(len(os.sched_getaffinity(0)), sp.explain(8192, 512, threads=2).threads)
    """
    assert run_python(code, OMP_PROC_BIND="true") == f"1 {len(cpus)}"


@pytest.mark.parametrize("trained", [False, True])
@pytest.mark.parametrize("name", ["positions", "start", "mask"])
def test_an_argument_left_on_the_meta_device_is_refused(name, trained):
    x, rotary = torch.ones(2, 5, 16, requires_grad=trained), RotaryEmbedding(ROPE)
    given = {name: torch.ones(2 if name == "start" else 5, dtype=torch.int64, device="meta")}
    calls = [SinusoidalEncoding(16), LearnedEncoding(9, 16)]
    calls += [rotary, lambda x, **k: rotary.qk(x, x, **k)] * (name != "mask")
    for call in calls:
        with pytest.raises(ValueError, match=f"{name} is on the meta device"):
            call(x, **given)


def test_the_cache_of_encode_shares_the_budget(monkeypatch):
    monkeypatch.setattr(_caches, "_MOST_BYTES", 3 << 19)
    assert kept_bytes(lambda i: encode(torch.ones(1), 4096, scale=1 + i), 12) < 2 << 20
