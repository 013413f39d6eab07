"""`st.fourier` on every route, against the plain call and against torch's own derivatives."""

import functools
import itertools

import numpy as np
import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck
from torch.fx.experimental.proxy_tensor import make_fx

import sinpe_fast as sp
import sinpe_fast.torch as st
from sinpe_fast._interop import team
from support import (
    DTYPES,
    ORDERS,
    WAVES,
    array,
    assert_same_bits,
    random_array,
    repeated,
    usual_fourier,
)

WORDS = {"channels": "wave axis band", "waves": "cos sin", "inputs": "last"}
close = functools.partial(torch.testing.assert_close, rtol=1e-11, atol=1e-11)


def factors(dtype=torch.float64, trained=True, shapes=((2, 5, 3), (4,), (3, 4))):
    arrays = [3 * random_array(shape, seed=i) for i, shape in enumerate(shapes)]
    return [torch.from_numpy(each).to(dtype).requires_grad_(trained) for each in arrays]


def ours(points, frequencies, phases, **keywords):
    keywords = {"dtype": points.dtype, **WORDS, **keywords}
    return st.fourier(points, frequencies, phases=phases, **keywords)


def usual(*given, **words):
    return usual_fourier(torch, *given, **WORDS | words)


def plain(points, frequencies, phases, **keywords):
    keywords = {"dtype": points.dtype, **WORDS, **keywords}
    return sp.fourier(array(points), array(frequencies), phases=array(phases), **keywords)


def gradients(call, given):
    result = call(*given)
    return torch.autograd.grad(
        result, given, torch.from_numpy(random_array(result.shape)).to(result)
    )


@pytest.fixture(autouse=True)
def _new_compiler():
    torch.compiler.reset()


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("device", ["cpu", "lazy"])
@pytest.mark.parametrize("trained", [False, True])
def test_the_plain_bits_on_any_device(dtype, device, trained, lazy_device):
    points, *rest = factors(torch.float32, trained)
    for _ in range(3):
        found = ours(points.to(device), *rest, dtype=getattr(torch, dtype.name))
        assert (found.device.type, found.requires_grad) == (device, trained)
        assert_same_bits(array(found), plain(points, *rest, dtype=dtype))


def test_gradients_come_back_from_another_device(lazy_device):
    found = gradients(lambda points, *rest: ours(points.to("lazy"), *rest), factors())
    close(found, gradients(usual, factors()))


def test_meta_tensors_and_torchs_defaults():
    points, *rest = factors()
    assert ours(points.to("meta"), *rest).shape == (2, 5, 27)
    with pytest.raises(ValueError, match="frequencies is on the meta device"):
        ours(points, rest[0].to("meta"), None)
    with torch.device("meta"):
        assert st.fourier([[1.0]], [1.0]).is_meta
    torch.set_default_dtype(torch.float64)
    try:
        assert st.fourier(points.float(), [1.0]).dtype == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize("rows", [64, 20_000])
@pytest.mark.parametrize("trained", [False, True])
def test_parameters_that_change_in_every_step_are_repeated_in_c(rows, trained):
    times, layer = 2e6 * torch.rand(rows, 1), torch.nn.Linear(1, 20).requires_grad_(trained)

    def step():
        layer.weight.data += 0.01
        return st.fourier(times, layer.weight.T, phases=layer.bias, waves="cos")

    needs_python = rows > 64 and not team.parallel_for()  # to wake threads of our own
    found = step() if needs_python else repeated(step)
    words = {"channels": "band wave axis", "waves": "cos", "inputs": None}
    assert found.requires_grad == trained
    assert_same_bits(array(found), plain(times, layer.weight.T, layer.bias, **words))


@pytest.mark.parametrize(("channels", "waves"), list(itertools.product(ORDERS, WAVES)))
def test_gradients_in_every_order(channels, waves):
    for inputs, bands in zip([None, "first", "last"], [(4,), (3, 4), (3, 1)], strict=True):
        words = {"channels": channels, "waves": waves, "inputs": inputs}
        given = factors(shapes=((5, 3), bands, bands[-1:]))
        for _ in range(3):
            found = gradients(functools.partial(ours, **words), given)
            close(found, gradients(functools.partial(usual, **words), given))


@pytest.mark.parametrize("portable", [None, True])
def test_both_modes_to_the_second_order(portable):
    given, call = factors(shapes=((2, 2), (2,), (2, 2))), functools.partial(ours, portable=portable)
    assert gradcheck(call, given, check_forward_ad=True, check_batched_grad=True)
    assert gradgradcheck(call, given, check_fwd_over_rev=True, check_batched_grad=True)


@pytest.mark.parametrize("waves", WAVES)
def test_the_fifth_derivative(waves):
    def fifth(call):
        points, *rest = given = factors()
        value = call(points, *rest, waves=waves).square().sum()
        for _ in range(4):
            value = torch.autograd.grad(value, points, create_graph=True)[0].sum()
        return torch.autograd.grad(value, given)

    torch.testing.assert_close(fifth(ours), fifth(usual), rtol=1e-9, atol=1e-7)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_gradients_are_summed_in_float32_even_under_autocast(dtype):
    given = factors(torch.float32)
    with torch.autocast("cpu", torch.bfloat16):
        found = torch.autograd.grad(ours(*given, dtype=dtype).float().sum(), given)
    wide = factors()
    for mine, exact in zip(found, torch.autograd.grad(usual(*wide).sum(), wide), strict=True):
        torch.testing.assert_close(mine, exact.float(), rtol=1e-5, atol=1e-5)


def test_a_bad_coordinate_spoils_no_other_gradient():
    given = factors(shapes=((5, 3), (3, 4), (3, 4)))
    given[0].data[1, 2] = torch.inf
    close(gradients(ours, given), gradients(usual, given), equal_nan=True)


def test_integer_times_single_points_and_empty_batches():
    _, frequencies, phases = factors()
    for points in (torch.arange(6).view(2, 3), torch.arange(3), torch.ones(0, 3)):
        found = gradients(functools.partial(ours, points, dtype="float64"), [frequencies, phases])
        close(found, gradients(functools.partial(usual, points.double()), [frequencies, phases]))


def test_backward_keeps_only_the_three_arrays():
    given, saved = factors(), []
    with torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t) or t, lambda t: t):
        result = ours(*given)
    assert [t.data_ptr() for t in saved] == [t.data_ptr() for t in given]
    result.mul_(2).sum().backward()  # so the result may be overwritten
    close([t.grad for t in given], list(torch.autograd.grad(2 * usual(*given).sum(), given)))


def test_frequencies_made_in_inference_mode_or_held_in_a_list():
    points, frequencies, phases = factors()
    with torch.inference_mode():
        frozen = frequencies.clone()
    expected = gradients(usual, [points, frequencies, phases])
    for _ in range(3):
        close(gradients(lambda p: ours(p, frozen, phases.tolist()), [points])[0], expected[0])
        close(gradients(lambda f: ours(points, list(f), phases), [frequencies])[0], expected[1])


@pytest.mark.parametrize("argument", range(3))
def test_torch_func(argument):
    given, func = factors(trained=False, shapes=((2, 3), (4,), (3, 4))), torch.func
    for transform in (func.jacrev, func.jacfwd, func.hessian):
        close(transform(ours, argument)(*given), transform(usual, argument)(*given))
    batch = torch.stack([given[argument], 2 * given[argument]], -1)
    batched = [batch if i == argument else each for i, each in enumerate(given)]
    axes = tuple(-1 if i == argument else None for i in range(3))
    found = func.vmap(ours, axes)(*batched)
    close(found, func.vmap(usual, axes)(*batched))
    assert_same_bits(array(found[0]), plain(*given))

    empty = [each[..., :0] if i == argument else each for i, each in enumerate(batched)]
    assert func.vmap(ours, axes)(*empty).shape == (0, 2, 27)

    def per_sample(call):
        return func.vmap(func.grad(lambda *a: call(*a).sum(), (0, 1, 2)), axes)(*batched)

    close(per_sample(ours), per_sample(usual))


@pytest.mark.parametrize("compiler", ["aot_eager", "inductor"])
def test_compiled_at_any_length(compiler):
    compiled = torch.compile(ours, backend=compiler, fullgraph=True)
    for rows in (5, 9, 14):
        given = factors(shapes=((rows, 3), (4,), (3, 4)))
        assert_same_bits(array(compiled(*given)), plain(*given))
        close(gradients(compiled, given), gradients(usual, given))


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("portable", [None, True])
@pytest.mark.parametrize("frequencies", [[1, 2], [0.1, 3e4], np.array([0.1, 3e4])], ids=str)
def test_constants_under_the_compiler(frequencies, portable, dynamic):
    def call(points):
        return st.fourier(points, frequencies, phases=frequencies, portable=portable)

    points = torch.rand(5, 3)
    found = torch.compile(call, backend="aot_eager", fullgraph=True, dynamic=dynamic)(points)
    exact = sp.fourier(points, frequencies, phases=frequencies)
    torch.testing.assert_close(found, exact, rtol=0, atol=6e-7 if portable else 0)


def test_a_transform_under_the_compiler_and_make_fx():
    given = factors(trained=False)
    jacobian = torch.compile(torch.func.jacfwd(ours), backend="aot_eager", fullgraph=True)
    close(jacobian(*given), torch.func.jacfwd(usual)(*given))
    graph, others = make_fx(lambda *a: ours(*a))(*given), [2 * each for each in given]
    assert_same_bits(array(graph(*others)), plain(*others))


def test_the_operator_is_sound():
    settings = "sin cos", "band wave axis", "first", 1, torch.float64, None, None
    torch.library.opcheck(torch.ops.sinpe_fast.fourier.default, (*factors(), *settings))


class Times(torch.nn.Module):
    def __init__(self, dtype, portable):
        super().__init__()
        self.frequencies, self.phases = map(torch.nn.Parameter, factors(dtype)[1:])
        self.portable = portable

    def forward(self, points):
        return ours(points, self.frequencies, self.phases, portable=self.portable)


@pytest.mark.parametrize("way", ["export", "strict", "trace"])
@pytest.mark.parametrize("portable", [None, False])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_exported_at_any_length(way, portable, dtype):
    module, example = Times(dtype, portable), (torch.ones(4, 3, dtype=dtype),)
    if way == "trace":
        program = torch.jit.trace(module, example)
    else:
        shapes = ({0: torch.export.Dim("rows")},)
        program = torch.export.export(
            module, example, dynamic_shapes=shapes, strict=way == "strict"
        )
        program = program.module()
    is_portable = portable is None and dtype == torch.float32
    assert "sinpe_fast." not in program.code
    points = 3e6 * factors(dtype, trained=False, shapes=[(9, 3)])[0]
    points[0, 0] = 1e20
    with torch.no_grad():
        tolerance = 6e-7 if is_portable else 0
        torch.testing.assert_close(
            program(points), module(points), rtol=0, atol=tolerance, equal_nan=True
        )


def test_the_portable_form_keeps_its_accuracy_in_inductor():
    points, *rest = factors(torch.float32, trained=False, shapes=((999, 3), (4,), (3, 4)))
    found = torch.compile(functools.partial(ours, portable=True), fullgraph=True)(
        1e6 * points, *rest
    )
    torch.testing.assert_close(found, ours(1e6 * points, *rest), rtol=0, atol=6e-7)


@pytest.mark.parametrize("portable", [None, True])
def test_bad_input_is_named_on_every_route(portable):
    points, frequencies, _ = factors(trained=False)
    for call in (
        ours,
        torch.compile(ours, backend="eager"),
        torch.func.vmap(ours, (0, None, None)),
    ):
        with pytest.raises(ValueError, match=r"phases has shape \(3,\)"):
            call(points, frequencies, frequencies[:3], portable=portable)
        with pytest.raises(ValueError, match="channels is 'band'"):
            call(points, frequencies, None, channels="band", portable=portable)
        with pytest.raises(TypeError, match="frequencies must be integers or real"):
            call(points, frequencies > 0, None, portable=portable)
    with pytest.raises(ValueError, match="points requires gradients.*`fourier`"):
        sp.fourier(factors()[0], frequencies)


@pytest.mark.parametrize("given", [torch.tensor([1.0, 2.0]), np.array([1.0, 2.0])], ids=type)
@pytest.mark.parametrize("name", ["encode", "encode_points"])
def test_an_array_of_frequencies_under_the_compiler_points_to_fourier(name, given):
    def call(points):
        return getattr(st, name)(points, 4, frequencies=given)

    points = torch.rand(3, 1)
    with pytest.raises(Exception, match="frequencies is an array or a tensor.* call fourier"):
        torch.compile(call, backend="eager", fullgraph=True)(points)
    torch.compiler.reset()
    assert torch.equal(torch.compile(call, backend="eager")(points), call(points))


@pytest.mark.parametrize("way", ["eager", "compiled", "portable"])
def test_qk_turns_back(way):
    rope, (q, k) = sp.Rope(8, gain=1.5), factors(shapes=((1, 4, 3, 8), (1, 2, 3, 8)))
    module = st.RotaryEmbedding(rope, portable=way == "portable")
    qk = torch.compile(module.qk, fullgraph=True) if way == "compiled" else module.qk
    for _ in range(3):
        close(qk(*module.qk(q, k, start=7), start=7, inverse=True), (q, k))
    found = gradients(lambda q, k: torch.cat(qk(q, k, inverse=True), 1), [q, k])
    each = functools.partial(module, inverse=True)
    close(found, gradients(lambda q, k: torch.cat([each(q), each(k)], 1), [q, k]))
