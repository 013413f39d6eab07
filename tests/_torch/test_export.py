"""Exported models run without this package, at any length and far out."""

import numpy as np
import pytest
import torch
from torch.export import Dim

import sinpe_fast as sp
import sinpe_fast.torch as st
from support import assert_same_bits, run_python

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")

FAR = 131_072


class Model(torch.nn.Module):
    def __init__(self, portable=None):
        super().__init__()
        self.sinusoid = st.SinusoidalEncoding(16, preset="whisper", x_scale=1.7)
        self.learned = st.LearnedEncoding(400, 16, init="sinusoidal")
        self.rotary = st.RotaryEmbedding(sp.Rope(16, base=5e5))
        self.axial = st.RotaryEmbedding(
            sp.Rope(16, rotary_dim=12, pairing="interleaved", gain=1.3, axes=[0, 1] * 3)
        )
        for module in self.modules():
            module.portable = portable

    def forward(self, x, positions, mask, t):
        points = torch.stack([positions, positions // 3], -1)
        return (
            self.sinusoid(x, positions),
            self.sinusoid(x, mask=mask, start=FAR),
            self.sinusoid(x, start=positions[:, 0]),
            self.learned(x),
            self.learned(x, positions % 400, mask=mask),
            self.rotary(x, start=FAR),
            self.rotary(x, start=x.shape[2]),
            *self.rotary.qk(x, x[:, :1], positions),
            self.rotary.shift(x, -40),
            self.rotary(x.half(), positions).float(),
            self.axial(x, points=points, inverse=True),
            st.encode(t, 7, preset="flux_timestep", portable=self.portable),
            st.encode(positions, 16, portable=self.portable),
        )


def inputs(batch, length, first):
    generator = torch.Generator().manual_seed(length)
    x = torch.randn(batch, 3, length, 16, generator=generator)
    positions = first + torch.arange(length) + 5 * torch.arange(batch)[:, None]
    mask = (torch.rand(batch, length, generator=generator) < 0.7).long()
    return x, positions, mask, torch.rand(batch, generator=generator)


BATCH, LENGTH = Dim("batch"), Dim("length")
SHAPES = {0: BATCH, 2: LENGTH}, {0: BATCH, 1: LENGTH}, {0: BATCH, 1: LENGTH}, {0: BATCH}
EXAMPLE = inputs(2, 8, 0)


def with_export(model, path, strict=False):
    program = torch.export.export(model, EXAMPLE, dynamic_shapes=SHAPES, strict=strict)
    torch.export.save(program, path)
    return "import torch; model = torch.export.load(path).module()" + RUN_IN_TORCH


def with_trace(model, path):
    torch.jit.save(torch.jit.trace(model, EXAMPLE), path)
    return "import torch; model = torch.jit.load(path)" + RUN_IN_TORCH


def with_onnx(model, path):
    torch.onnx.export(model.eval(), EXAMPLE, path, dynamic_shapes=SHAPES, dynamo=True)
    return RUN_IN_ONNX


def with_traced_onnx(model, path):
    names = ["x", "positions", "mask", "t"]
    axes = {n: {a: d.__name__ for a, d in s.items()} for n, s in zip(names, SHAPES, strict=True)}
    torch.onnx.export(model, EXAMPLE, path, input_names=names, dynamic_axes=axes, dynamo=False)
    return RUN_IN_ONNX


RUN_IN_TORCH = """
run = lambda arrays: [y.detach().numpy() for y in model(*map(torch.from_numpy, arrays))]
"""
RUN_IN_ONNX = """
import onnxruntime
session = onnxruntime.InferenceSession(path)
run = lambda arrays: session.run(None, {i.name: a for i, a in zip(session.get_inputs(), arrays)})
"""
EXPORTERS = {
    "export": with_export,
    "strict export": lambda model, path: with_export(model, path, strict=True),
    "trace": with_trace,
    "onnx": with_onnx,
    "traced onnx": with_traced_onnx,
}


@pytest.mark.parametrize("portable", [None, False])
@pytest.mark.parametrize("exporter", EXPORTERS)
def test_the_file_runs_without_the_package(exporter, portable, tmp_path):
    path = str(tmp_path / ("model.onnx" if "onnx" in exporter else "model.pt2"))
    code = f"import sys, numpy; sys.modules['sinpe_fast'] = None; path = {path!r}\n"
    code += EXPORTERS[exporter](Model(portable), path)
    last = 2**40 if portable is False else 2**24 - 19
    cases = [inputs(2, 1, FAR), inputs(1, 300, FAR), inputs(4, 4, last)]
    for i, case in enumerate(cases):
        np.savez(tmp_path / f"in{i}.npz", *case)
        code += f"numpy.savez('out{i}.npz', *run(list(numpy.load('in{i}.npz').values())))\n"
    run_python(code, cwd=tmp_path)
    recorded = Model(portable is None)  # the form that the file should hold
    for i, case in enumerate(cases):
        with np.load(tmp_path / f"out{i}.npz") as results, torch.no_grad():
            for j, (result, expected) in enumerate(
                zip(results.values(), recorded(*case), strict=True)
            ):
                if "onnx" in exporter:
                    np.testing.assert_allclose(result, expected, rtol=0, atol=1e-6, err_msg=str(j))
                else:
                    assert_same_bits(result, expected.numpy())


@pytest.mark.parametrize("strict", [False, True])
def test_a_float64_tensor_records_the_float64_graph(strict):
    class Wide(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.sinusoid, self.rotary = st.SinusoidalEncoding(4), st.RotaryEmbedding(sp.Rope(4))

        def forward(self, x, ids):
            reals, points = ids.double() + 0.25, torch.stack([ids, -ids], -1)
            return (
                *(module(x.double(), ids) for module in self.children()),
                *(module(x, reals) for module in self.children()),
                self.rotary.shift(x, reals),
                st.encode(reals, 4),
                st.encode(ids, 4, dtype="float64"),
                st.encode_points(points.double(), 4),
            )

    x, ids = torch.randn(3, 4), torch.arange(3)
    program = torch.export.export(Wide(), (x, ids), strict=strict).module()
    torch.testing.assert_close(program(x, ids + 2**40), Wide()(x, ids + 2**40), rtol=0, atol=0)


@pytest.mark.parametrize("portable", [None, False])
def test_a_mask_that_the_kernels_refuse_gives_no_plausible_value(portable):
    x, module = torch.ones(4, 16), st.SinusoidalEncoding(16, portable=portable)
    program = torch.export.export(module, (x,), {"mask": torch.ones(4)}).module()
    assert program(x, mask=torch.tensor([1, 0, -1e9, 1])).isnan().all(1).tolist() == [0, 0, 1, 0]
    assert program(x, mask=torch.zeros(4)).isnan().all()


def test_what_the_kernels_refuse_gives_no_plausible_value():
    x, module = torch.ones(4, 16), st.SinusoidalEncoding(16, portable=False)
    for positions in ([0, 2**53 + 1, -(2**63), 2**53], [0, torch.inf, 1e17, 2.0**53]):
        program = torch.export.export(module, (x, torch.tensor(positions) * 0)).module()
        assert program(x, torch.tensor(positions)).isnan().all(1).tolist() == [0, 1, 1, 0]
    module = st.LearnedEncoding(9, 16, portable=False)
    program = torch.export.export(module, (x, torch.arange(4))).module()
    for outside in (-1, 9):
        with pytest.raises(IndexError):
            program(x, torch.tensor([0, 1, 2, outside]))


def test_an_exported_program_keeps_its_derivatives():
    class Timesteps(torch.nn.Module):
        def forward(self, t):
            return st.encode(t, 2, frequencies=np.ones(1))

    program = torch.export.export(Timesteps(), (torch.zeros(1),)).module()
    _, tangent = torch.func.jvp(program, (torch.tensor([0.5]),), (torch.ones(1),))
    assert tangent[0].tolist() == pytest.approx([0.877583, -0.479426], abs=1e-6)


def test_an_exported_program_compiles_to_the_same_bits():
    module = st.RotaryEmbedding(sp.Rope(16), portable=False)
    example = torch.randn(8, 16), 2**40 + torch.arange(8)
    compiled = torch.compile(torch.export.export(module, example).module())
    assert torch.equal(compiled(*example), module(*example))


def test_script_names_the_alternatives():
    for module in Model().children():
        with pytest.raises(TypeError, match="use torch.export.export"):
            torch.jit.script(torch.nn.Sequential(module))
    with pytest.raises(TypeError, match="cannot compile sinpe_fast"):
        torch.jit.script(st.alibi)
    with pytest.raises(Exception, match="use torch.export.export"):

        @torch.jit.script
        def embed(t):
            return st.encode(t, 8)
